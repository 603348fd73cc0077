#!/bin/sh
# Runs the example agent on a scratch copy of the example project.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp "$here"/project/*.py "$work"
cd "$work"

if [ -z "${ANTHROPIC_API_KEY:-}${OPENAI_API_KEY:-}${PI_GOAL_AUDITOR_PROVIDER:-}${PI_GOAL_AUDITOR_MODEL:-}" ]; then
    echo "No API key is set, so this demo audits on evidence alone: the tests and a contract. Set ANTHROPIC_API_KEY or OPENAI_API_KEY to add a model." >&2
    set -- --no-model "$@"
fi
goal='Make slugify() drop punctuation and collapse spaces, so that "Hello,  world!" becomes hello-world'
goal-auditor run "$goal" --contract "$here/contract.yaml" "$@" -- "$here/agent.sh"
