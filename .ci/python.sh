#!/usr/bin/env bash
# Installs git, bubblewrap and Python where they are missing, and makes .venv.
set -euo pipefail
cd "$(dirname "$0")/.."

command -v git >/dev/null || .ci/apt.sh git
[ "$(uname)" != Linux ] || command -v bwrap >/dev/null || .ci/apt.sh bubblewrap
[ ! -x .venv/bin/pip ] || exit 0

suitable() {
    for python in python3 python3.14 python3.13 python3.12 python3.11; do
        "$python" -c 'import ensurepip, sys; sys.exit(not (3, 11) <= sys.version_info < (3, 15))' 2>/dev/null && return
    done
    return 1
}
# Ubuntu 22.04's own Python is 3.10.
suitable || { .ci/apt.sh python3-venv ca-certificates && suitable; } || { .ci/apt.sh python3.11-venv && suitable; }
"$python" -m venv .venv
