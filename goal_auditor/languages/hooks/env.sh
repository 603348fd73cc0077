#!/bin/sh
# Stands in for env on PATH. Until a test runner has started, `env -i` keeps the variables that load the
# hooks.
read -r real <"$0.real"
case ${GOAL_AUDITOR_LOGS:+${1-}} in -i | - | --ignore-environment) ;; *) exec "$real" "$@" ;; esac
case ${2-} in -*) exec "$real" "$@" ;; esac
shift
while IFS= read -r variable; do
    case $variable in
    PATH=* | _=*) ;;
    GOAL_AUDITOR_* | *="$GOAL_AUDITOR_HOOKS"* | *=*[:=]"$GOAL_AUDITOR_HOOKS"*) set -- "$variable" "$@" ;;
    esac
done <<VARIABLES
$("$real")
VARIABLES
exec "$real" -i "$@"
