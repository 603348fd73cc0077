#!/bin/sh
# Starts a binary for `go test -exec`, and logs a test binary's folder, verbose output and status.
logs=${GOAL_AUDITOR_LOGS-}
case "${logs:+$1}" in *.test) ;; *) exec "$@" ;; esac
unset GOAL_AUDITOR_LOGS
case ":${GOAL_AUDITOR_GO_FOLDERS-$PWD}:" in *":$PWD:"*) ;; *) exit 0 ;; esac

binary=$1 log=$logs/go.$$
shift
[ -z "${GOAL_AUDITOR_GO_RUN-}" ] || set -- "$@" "-test.run=$GOAL_AUDITOR_GO_RUN"
"$binary" -test.v=true "$@" >"$logs.$$" 2>&1
status=$?
cat "$logs.$$"
{ printf '%s\n' "$PWD"; cat "$logs.$$"; printf '\nexit %s\n' "$status"; } >"$log"
exit "$status"
