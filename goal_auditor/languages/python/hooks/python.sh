#!/bin/sh
# Stands in for a Python program on PATH, and restores the hook to a PYTHONPATH that was replaced.
hooks=${0%/*/*/*}
case ":${PYTHONPATH-}:" in
*":$hooks/python:"*) ;;
*) export PYTHONPATH="${PYTHONPATH:+$PYTHONPATH:}$hooks/python" ;;
esac
read -r real <"$0.real"
# pipx starts its programs with -E, which would ignore PYTHONPATH.
case ${0##*/} in python*) first= ;; *) read -r first <"$real" ;; esac
case $first in '#!/'*/python*' -E') first=${first#??} && exec "${first% -E}" "$real" "$@" ;; esac
exec "$real" "$@"
