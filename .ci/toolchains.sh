#!/usr/bin/env bash
# Puts Node (22.19 or later, which pi needs) and Go in .tools/bin, from conda-forge, unless PATH has them.
set -euo pipefail
cd "$(dirname "$0")/.."
mkdir -p .tools/bin
export PATH="$PWD/.tools/bin:$PATH"

provide() {
    local name=$1 package=$2
    shift 2
    if ! command -v micromamba >/dev/null; then
        echo "The tests need $package. Put it on PATH, or install micromamba, which fetches it." >&2
        exit 1
    fi
    rm -rf ".tools/$name"
    micromamba create --yes --quiet --prefix "$PWD/.tools/$name" --channel conda-forge "$package" >/dev/null
    for program in "$@"; do ln -sfn "../$name/bin/$program" ".tools/bin/$program"; done
}

node -e 'const [a, b] = process.versions.node.split("."); process.exit(a * 100 + +b < 2219 ? 1 : 0)' 2>/dev/null ||
    provide node 'nodejs=24' node npm npx
command -v go >/dev/null || provide go 'go-nocgo=1.26' go gofmt
