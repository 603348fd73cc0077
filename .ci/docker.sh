#!/bin/sh
# A private Docker engine with the sandbox image, for tests. Needs root on Debian, and no registry.
#
#   eval "$(.ci/docker.sh start)"
#   .ci/docker.sh stop
#
# The engine leaves the machine's networking alone, so it has no bridge.
set -eu

top=$(cd "$(dirname "$0")/.." && pwd)
home=${GOAL_AUDITOR_CI_DOCKER:-/var/tmp/goal-auditor-docker}
base=goal-auditor-base:bookworm
minimal=goal-auditor-minimal:busybox
image=goal-auditor-sandbox:1
PATH=$PATH:/usr/sbin:/sbin
export DOCKER_HOST="unix://$home/docker.sock" DOCKER_BUILDKIT=0

install() {
    set -- debootstrap busybox-static
    command -v dockerd >/dev/null || set -- docker.io "$@"
    "$top/.ci/apt.sh" "$@"
}

answers() {
    docker version >/dev/null 2>&1
}

launch() {
    answers && return
    # After a reboot, the recorded process id belongs to some other process.
    running || rm -f "$home/pid"
    echo "{\"deprecated-key-path\": \"$home/key.json\"}" >"$home/daemon.json"
    # Later engines know no such key, and have no key file to misplace.
    dockerd --version | grep -q 'version 20\.' || echo '{}' >"$home/daemon.json"
    setsid dockerd --config-file "$home/daemon.json" --data-root "$home/data" --exec-root "$home/exec" \
        --pidfile "$home/pid" -H "$DOCKER_HOST" --cgroup-parent=/goal-auditor-test \
        --iptables=false --ip6tables=false --bridge=none --ip-forward=false --ip-masq=false \
        </dev/null >"$home/log" 2>&1 9>&- &
    for _ in $(seq 240); do
        answers && return
        sleep 0.5
    done
    tail -20 "$home/log"
    exit 1
}

running() {
    [ -f "$home/pid" ] && grep -qsF "$home/pid" "/proc/$(cat "$home/pid")/cmdline"
}

import_base() {
    docker image inspect "$base" >/dev/null 2>&1 && return
    if [ ! -x "$home/base/usr/bin/apt-get" ] || [ -d "$home/base/debootstrap" ]; then
        rm -rf --one-file-system "$home/base"
        debootstrap --variant=minbase bookworm "$home/base"
    fi
    # A package mirror may be signed by an authority that only this machine trusts.
    mkdir -p "$home/base/usr/local/share"
    [ ! -d /usr/local/share/ca-certificates ] || cp -R /usr/local/share/ca-certificates "$home/base/usr/local/share"
    echo force-unsafe-io >"$home/base/etc/dpkg/dpkg.cfg.d/unsafe-io"
    tar -C "$home/base" --exclude='./var/cache/apt/archives/*.deb' -c . | docker import - "$base"
    rm -rf --one-file-system "$home/base"
}

# An image with a shell and little else, and no C library in common with the host.
import_minimal() {
    docker image inspect "$minimal" >/dev/null 2>&1 && return
    mkdir -p "$home/minimal/bin"
    for name in $(/bin/busybox --list); do ln -sf busybox "$home/minimal/bin/$name"; done
    cp --remove-destination /bin/busybox "$home/minimal/bin/busybox"
    tar -C "$home/minimal" -c . | docker import -c 'ENV FROM_IMAGE=yes' -c 'VOLUME /data' \
        -c 'ENTRYPOINT ["/bin/false"]' -c 'CMD ["unused"]' -c 'USER 1234' - "$minimal"
}

case ${1:-} in
start)
    mkdir -p "$home"
    {
        flock 9
        install
        launch
        import_base
        import_minimal
        docker build --quiet --network host --build-arg "BASE=$base" -t "$image" - <"$top/Dockerfile"
    } >&2 9>"$home/lock"
    echo "export DOCKER_HOST=$DOCKER_HOST"
    ;;
stop)
    running || exit 0
    kill "$(cat "$home/pid")"
    for _ in $(seq 120); do
        running || exit 0
        sleep 0.5
    done
    echo "The engine did not stop; see $home/log" >&2
    exit 1
    ;;
*)
    echo "usage: $0 start|stop" >&2
    exit 2
    ;;
esac
