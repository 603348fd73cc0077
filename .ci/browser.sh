#!/usr/bin/env bash
# Installs what the report tests need: Chromium, and the SARIF schema from Microsoft's npm package. Needs npm.
set -euo pipefail
cd "$(dirname "$0")/.."
tools="$PWD/.tools"
export PATH="$tools/bin:$PATH"

package="@microsoft/jest-sarif@1.0.0-beta.0"
if [ "$(cat "$tools/sarif/installed" 2>/dev/null)" != "$package" ]; then
    mkdir -p "$tools/sarif"
    archive=$(npm pack --silent --pack-destination "$tools/sarif" "$package")
    tar -xzf "$tools/sarif/$archive" -C "$tools/sarif" --strip-components=1
    echo "$package" >"$tools/sarif/installed"
fi

command -v chromium >/dev/null || .ci/apt.sh chromium fonts-dejavu-core
