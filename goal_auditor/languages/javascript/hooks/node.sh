#!/bin/sh
# Stands in for node on PATH. Until a test runner has started, it restores the hook to a NODE_OPTIONS that
# was replaced, and turns watch mode off.
read -r real <"$0.real"
[ -n "${GOAL_AUDITOR_LOGS-}" ] || exec "$real" "$@"
case ${NODE_OPTIONS-} in
*"$GOAL_AUDITOR_NODE_OPTIONS"*) ;;
*) export NODE_OPTIONS="${NODE_OPTIONS-} $GOAL_AUDITOR_NODE_OPTIONS" ;;
esac
case " $* " in *" --test "* | " --watch"*) ;; *) exec "$real" "$@" ;; esac
previous=
for arg; do
    shift
    case $arg in
    --watch | --watch-*) ;;
    *) [ "$previous" = --watch-path ] || set -- "$@" "$arg" ;;
    esac
    previous=$arg
done
exec "$real" "$@"
