#!/bin/sh
# Stands in for cargo on PATH. `cargo test` names every test, goes on after a failing target, and is logged.
read -r real <"$0.real"
logs=${GOAL_AUDITOR_LOGS-}
subcommand=
for arg; do
    case $arg in -* | +*) ;; *) subcommand=$arg && break ;; esac
done
case "${logs:+$subcommand}" in test | t) ;; *) exec "$real" "$@" ;; esac
unset GOAL_AUDITOR_LOGS

separator=--
for arg; do
    shift
    case $arg in
    -q | --quiet | --no-fail-fast) ;;
    "$subcommand") set -- "$@" "$arg" --no-fail-fast && subcommand=/ ;;
    --) set -- "$@" "$arg" && separator= ;;
    *) set -- "$@" "$arg" ;;
    esac
done
# shellcheck disable=SC2086
[ -z "${GOAL_AUDITOR_CARGO_FILTERS-}" ] || set -- "$@" $separator $GOAL_AUDITOR_CARGO_FILTERS

printf '%s\n' "$PWD" >"$logs/cargo.$$"
{ "$real" "$@" 2>&1; echo $? >"$logs.$$"; } | tee -a "$logs/cargo.$$"
read -r status <"$logs.$$"
exit "$status"
