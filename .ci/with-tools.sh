#!/usr/bin/env bash
# Installs every real part that the tests use, and runs a command beside a private Docker engine.
set -euo pipefail
cd "$(dirname "$0")/.."
export PATH="$PWD/.venv/bin:$PWD/.tools/bin:$PATH"

# The engine, the network namespaces and the tests that change user all need root.
[ "$(id -u)" = 0 ] || exec sudo --preserve-env env "PATH=$PATH" "$PWD/.ci/with-tools.sh" "$@"

.ci/tools.sh
echo "Starting Docker" >&2
trap '.ci/docker.sh stop' EXIT
engine=$(.ci/docker.sh start)
eval "$engine"
"$@"
