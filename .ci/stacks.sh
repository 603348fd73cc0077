#!/usr/bin/env bash
# Installs the real tools that the evidence tests run, into .tools/. Needs Node and npm.
set -euo pipefail
cd "$(dirname "$0")/.."
tools="$PWD/.tools"
mkdir -p "$tools/bin"
export PATH="$tools/bin:$PATH"

packages="typescript@7.1.2 eslint@10.17.0 jest@30.5.2 vitest@5.1.2 mocha@12.0.3"
if [ "$(cat "$tools/stacks/installed" 2>/dev/null)" != "$packages" ]; then
    mkdir -p "$tools/stacks"
    echo '{"private": true}' >"$tools/stacks/package.json"
    # shellcheck disable=SC2086
    npm install --prefix "$tools/stacks" --no-audit --no-fund --ignore-scripts --loglevel=error $packages
    echo "$packages" >"$tools/stacks/installed"
fi

# pytest, mypy, ruff and flake8 come with the development environment.
missing=()
command -v make >/dev/null || missing+=(make)
command -v cc >/dev/null || missing+=(gcc libc6-dev)
command -v cargo >/dev/null || missing+=(cargo)
if [ ${#missing[@]} -gt 0 ]; then
    apt-get update -qq
    apt-get install -y -qq --no-install-recommends "${missing[@]}"
fi
