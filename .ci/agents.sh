#!/usr/bin/env bash
# Installs the five real agents that the tests drive, into .tools/. Needs Node 22.19 or later, and npm.
set -euo pipefail
cd "$(dirname "$0")/.."
tools="$PWD/.tools"
home="$tools/agents"
mkdir -p "$tools/bin" "$home"
export PATH="$tools/bin:$PATH"

packages=(
    @earendil-works/pi-coding-agent@1.10.0
    @anthropic-ai/claude-code@2.1.358
    @openai/codex@0.177.3
    opencode-ai@1.19.5
    @google/gemini-cli@0.72.0
)
if [ "$(cat "$home/installed" 2>/dev/null)" != "${packages[*]}" ]; then
    echo '{"private": true}' >"$home/package.json"
    npm install --prefix "$home" --no-audit --no-fund --ignore-scripts --loglevel=error "${packages[@]}"
    echo "${packages[*]}" >"$home/installed"
fi

link() {
    [ -x "$home/node_modules/$2" ] || { echo "$1 was not installed: there is no $2" >&2; exit 1; }
    ln -sfn "../agents/node_modules/$2" "$tools/bin/$1"
}

# No install script ran, so the two native programs are taken from their platform's package.
platform=$(node -p 'process.platform + "-" + process.arch')
link pi .bin/pi
link codex .bin/codex
link gemini .bin/gemini
link claude "@anthropic-ai/claude-code-$platform/claude"
link opencode "opencode-$platform/bin/opencode"
