#!/usr/bin/env bash
# Installs those of the named Debian packages that are missing. Every use of apt goes through here.
set -euo pipefail

missing=()
for package in "$@"; do
    dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing+=("$package")
done
[ ${#missing[@]} -gt 0 ] || exit 0
if ! command -v apt-get >/dev/null; then
    echo "Install these with your package manager, then try again: ${missing[*]}" >&2
    exit 1
fi
sudo=()
[ "$(id -u)" = 0 ] || sudo=(sudo)

# A new machine often updates itself for its first minutes. apt's own DPkg::Lock::Timeout covers
# neither the lock on the package lists nor the one on the downloads, so this tries again instead.
apt_get() {
    local output deadline=$((SECONDS + 900)) announced=
    until output=$("${sudo[@]}" env LC_ALL=C DEBIAN_FRONTEND=noninteractive apt-get -qq "$@" 2>&1); do
        if [[ $output != *"Could not get lock"* ]] || [ $SECONDS -ge $deadline ]; then
            echo "$output" >&2
            exit 1
        fi
        [ -n "$announced" ] || echo "Another program is using apt. Waiting up to 15 minutes for it." >&2
        announced=yes
        sleep 3
    done
}

echo "Installing ${missing[*]}" >&2
apt_get update
apt_get install -y --no-install-recommends "${missing[@]}"
