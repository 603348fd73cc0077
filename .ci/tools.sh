#!/usr/bin/env bash
# Installs the real programs that the tests drive: from apt, and from conda-forge and npm into .tools/.
# What is already there is kept, so a second run takes a moment. Needs .venv, which python.sh makes.
set -euo pipefail
cd "$(dirname "$0")/.."
tools="$PWD/.tools"
mkdir -p "$tools/bin"
export PATH="$tools/bin:$PATH"

has() {
    command -v "$1" >/dev/null
}

# link NAME PATH: puts a program from under .tools/ in .tools/bin.
link() {
    [ -x "$tools/$2" ] || { echo "$1 was not installed: there is no $tools/$2" >&2; exit 1; }
    ln -sfn "../$2" "$tools/bin/$1"
}

# once INSTALLER FOLDER PACKAGE...: fills .tools/FOLDER, unless it holds exactly these packages.
once() {
    local installer=$1 folder="$tools/$2"
    shift 2
    [ "$(cat "$folder/installed" 2>/dev/null)" != "$*" ] || return 0
    echo "Installing $*" >&2
    rm -rf "$folder"
    mkdir -p "$folder"
    "$installer" "$folder" "$@"
    echo "$*" >"$folder/installed"
}

from_pypi() {
    .venv/bin/pip install --quiet --target "$@"
}

into_a_virtualenv() {
    local folder=$1
    shift
    .venv/bin/python -m venv --without-pip "$folder"
    .venv/bin/pip --python "$folder/bin/python" install --quiet "$@"
}

from_conda_forge() {
    once from_pypi rattler py-rattler==0.30.0
    PYTHONPATH="$tools/rattler" .venv/bin/python .ci/conda.py "$@"
}

from_npm() {
    echo '{"private": true}' >"$1/package.json"
    npm install --no-audit --no-fund --ignore-scripts --loglevel=error --prefix "$@"
}

# For Debian's Python and for the newest, so that the tests can install goal-auditor offline.
locked_wheels() {
    local download=(download --quiet --dest "$1")
    .venv/bin/pip --python "$tools/bin/system-python" "${download[@]}" --constraint requirements.lock . hatchling
    .venv/bin/pip --python "$tools/python/bin/python" "${download[@]}" --requirement wheels.lock
}

downloaded_from_pypi() {
    .venv/bin/pip download --quiet --dest "$@"
}

unpacked_from_npm() {
    local archive
    archive=$(npm pack --silent --pack-destination "$@")
    tar -xzf "$1/$archive" -C "$1" --strip-components=1
}

# Debian's packages. pytest, mypy, ruff and flake8 come with .venv.
wanted=(ca-certificates python3)
has make || wanted+=(make)
has cc || wanted+=(gcc libc6-dev)
has cargo || wanted+=(cargo)
has bats || wanted+=(bats)
has busybox || wanted+=(busybox-static)
has tmux || wanted+=(tmux)
has shellcheck || wanted+=(shellcheck)
has chromium || wanted+=(chromium fonts-dejavu-core)
has nix || wanted+=(nix-bin)
# The samples of these languages build against Debian's own libraries.
wanted+=(maven default-jdk-headless junit4 junit5 libsurefire-java)
wanted+=(libmaven-compiler-plugin-java libmaven-resources-plugin-java)
wanted+=(cmake g++ libgtest-dev ruby-rspec ruby-minitest ruby-bundler rake phpunit)
has pg_ctlcluster || wanted+=(postgresql)
has redis-server || wanted+=(redis-server)
.ci/apt.sh "${wanted[@]}"

# What Debian lacks, or has too old. pi needs Node 22.19.
node_is_recent='const [major, minor] = process.versions.node.split(".").map(Number)
process.exit(major > 22 || (major === 22 && minor >= 19) ? 0 : 1)'
if ! has npm || ! node -e "$node_is_recent" 2>/dev/null; then
    once from_conda_forge node nodejs=24
    for program in node npm npx; do link "$program" "node/bin/$program"; done
    hash -r
fi
if ! has go; then
    once from_conda_forge go go-nocgo=1.26
    for program in go gofmt; do link "$program" "go/bin/$program"; done
fi
once from_conda_forge gradle gradle=9.3
link gradle gradle/bin/gradle
actionlint_version=1.7.12
if [ "$(actionlint -version 2>/dev/null | head -n 1)" != "$actionlint_version" ]; then
    once from_conda_forge actionlint "actionlint=$actionlint_version"
    link actionlint actionlint/bin/actionlint
fi
once from_conda_forge ollama "ollama ==0.24.0 cpu*"
link ollama ollama/bin/ollama

# The newest Python that goal-auditor supports. This build also lacks some functions of `os`.
once from_conda_forge python python=3.14
# Ubuntu 22.04's python3 is too old, and python.sh has put 3.11 beside it.
system_pythons=(/usr/bin/python3.1[1-4])
ln -sfn "${system_pythons[0]}" "$tools/bin/system-python"
once locked_wheels wheels "the wheels of the locks with checksum $(cat requirements.lock wheels.lock | cksum)"

# The JavaScript checks that the evidence tests run, and the SARIF schema from Microsoft's package.
once from_npm stacks typescript@7.1.2 eslint@10.17.0 jest@30.5.2 vitest@5.1.2 mocha@12.0.3 tsx@4.23.16
once from_npm pnpm pnpm@10.34.10
once into_a_virtualenv python-tools tox==4.71.1 nox==2026.12.24 django==5.2.20 poetry==2.5.3
once unpacked_from_npm sarif @microsoft/jest-sarif@1.0.0-beta.0

# What the web back end in the tests of services imports.
once from_pypi web django==5.2.20 'psycopg[binary]==3.3.11' redis==8.2.1

# The tutorial's project, and what a reader installs for it.
once downloaded_from_pypi tutorial --no-binary inflection inflection==0.5.1 pytest setuptools wheel

once from_npm agents \
    @earendil-works/pi-coding-agent@1.10.0 \
    @anthropic-ai/claude-code@2.1.358 \
    @openai/codex@0.177.3 \
    opencode-ai@1.19.5 \
    @google/gemini-cli@0.72.0
for program in pi codex gemini; do link "$program" "agents/node_modules/.bin/$program"; done
# No install script ran, so the two native programs are taken from their platform's package.
platform=$(node -p 'process.platform + "-" + process.arch')
link claude "agents/node_modules/@anthropic-ai/claude-code-$platform/claude"
link opencode "agents/node_modules/opencode-$platform/bin/opencode"
