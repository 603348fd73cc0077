#!/usr/bin/env bash
# Installs what the tests of interactive use and of the GitHub Action need: tmux, shellcheck and actionlint.
set -euo pipefail
cd "$(dirname "$0")/.."
mkdir -p .tools/bin
export PATH="$PWD/.tools/bin:$PATH"

.ci/apt.sh tmux shellcheck

version=1.7.12
if [ "$(actionlint -version 2>/dev/null | head -n 1)" != "$version" ]; then
    if ! command -v micromamba >/dev/null; then
        echo "The tests need actionlint $version. Put it on PATH, or install micromamba, which fetches it." >&2
        exit 1
    fi
    rm -rf .tools/actionlint
    micromamba create --yes --quiet --prefix "$PWD/.tools/actionlint" --channel conda-forge "actionlint=$version" >/dev/null
    ln -sfn ../actionlint/bin/actionlint .tools/bin/actionlint
fi
