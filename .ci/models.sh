#!/bin/sh
# BusyBox, to show that the auditor's tools work on the smallest images. Needs root on Debian.
set -eu

command -v busybox >/dev/null && exit
apt-get update -qq
DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends busybox
