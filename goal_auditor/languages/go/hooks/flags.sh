#!/bin/sh
# Stands in for go on PATH, and restores the hook to a GOFLAGS that was replaced.
read -r real <"$0.real"
[ -n "${GOAL_AUDITOR_LOGS-}" ] || exec "$real" "$@"
case ${GOFLAGS-} in
*-exec=*) ;;
*) export GOFLAGS="${GOFLAGS-} $GOAL_AUDITOR_GOFLAGS" ;;
esac
exec "$real" "$@"
