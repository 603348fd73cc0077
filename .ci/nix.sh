#!/bin/sh
# Installs Nix, with which tests/isolation/test_flake.py evaluates the flake.
set -eu
command -v nix >/dev/null && exit
apt-get update -qq >&2
DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends nix-bin >&2
