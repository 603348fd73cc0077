# The sandbox image. `goal-auditor image build` builds it; so does
#   docker build -t goal-auditor-sandbox:1 .
# It holds tools only: goal-auditor sends its runner in when a container starts.
# BASE is any Debian. One without Node gets Debian's own, which may be too old for current test runners.
ARG BASE=node:24-trixie-slim
FROM ${BASE}

RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
        bash ca-certificates gcc git libc6-dev make procps \
        python-is-python3 python3 python3-pip python3-pytest python3-venv ripgrep \
    && { command -v node || apt-get install -y --no-install-recommends nodejs npm; } \
    && rm -rf /var/lib/apt/lists/*

# All of this system lives under /usr, so a Linux host's own /usr can be mounted in its place.
LABEL goal-auditor.replaceable-system="true"
