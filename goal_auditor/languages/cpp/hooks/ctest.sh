#!/bin/sh
# Stands in for ctest on PATH. It logs the tests' commands, how their programs were compiled, and the
# results with each test's whole output, parted by form feeds.
read -r real <"$0.real"
logs=${GOAL_AUDITOR_LOGS-}
[ -n "$logs" ] || exec "$real" "$@"
folder=. report=$logs.$$.xml previous=
for arg; do
    case $arg in -N | --show-only* | --version | --help* | --print-labels | --build-and-test | -S | -D) exec "$real" "$@" ;; esac
    case $previous in --test-dir) folder=$arg ;; --output-junit) report=$arg ;; esac
    previous=$arg
done
case $report in /*) ;; *) report=$folder/$report ;; esac
case $("$real" --help) in *--output-junit*) ;; *) exec "$real" "$@" ;; esac
unset GOAL_AUDITOR_LOGS

{
    "$real" "$@" --show-only=json-v1 2>/dev/null
    printf '\f'
    cat "$folder/compile_commands.json" 2>/dev/null
    printf '\f'
} >"$logs/ctest.$$"
[ -z "${GOAL_AUDITOR_GTEST_FILTER-}" ] || export GTEST_FILTER="$GOAL_AUDITOR_GTEST_FILTER"
"$real" --output-junit "$report" --test-output-size-passed 16000000 --test-output-size-failed 16000000 "$@"
status=$?
cat "$report" >>"$logs/ctest.$$" 2>/dev/null
exit "$status"
