# Runs on the host in a private mount namespace, builds the throwaway layers, and becomes bwrap.
#
#   stage.sh MEGABYTES [join FILE | overlay DIRECTORY | copy DIRECTORY | empty DIRECTORY]... -- BWRAP...
#
# The layers are numbered from 0 and appear as /sys/N/view. Covering /sys, which a box never
# sees, means that nothing is created on the host and so nothing can be left there. Each service
# that $SERVICES names gets scratch space in /sys/services/NAME.
set -e
megabytes=$1
shift
while [ "$1" = join ]; do
    echo 0 >"$2"
    shift 2
done

mount -n -t tmpfs -o "size=${megabytes}m,mode=755,nosuid,nodev" goal-auditor /sys
cd /sys
mkdir -m 1777 tmp shm var-tmp
printf '127.0.0.1 localhost %s\n::1 localhost\n' "$SERVICES" >hosts
for service in $SERVICES; do
    mkdir -p "services/$service"
    mkdir -m 1777 "services/$service/tmp" "services/$service/shm" "services/$service/var-tmp"
done

overlay() {
    mkdir $1/upper $1/work
    options=lowerdir=/sys/$1/lower,upperdir=/sys/$1/upper,workdir=/sys/$1/work,$OVERLAY_OPTIONS
    mount -n -t overlay -o "$options" goal-auditor $1/view
}

# Before Linux 6.6 an unprivileged overlay on tmpfs mounts, but cannot remake a removed directory.
if [ "$1" = overlay ] && [ "$OVERLAY_OPTIONS" = userxattr ]; then
    mkdir -p trial/lower/directory trial/view
    overlay trial
    rmdir trial/view/directory
    mkdir trial/view/directory
fi

layer=0
while [ "$1" != -- ]; do
    mkdir $layer $layer/view
    if [ "$1" = copy ]; then
        # What the user may not read would be unreadable through an overlay too.
        errors=$(cp -RP --preserve=mode,timestamps "$2/." $layer/view 2>&1) ||
            if printf '%s\n' "$errors" | grep -v 'Permission denied$'; then exit 1; fi
    elif [ "$1" = overlay ]; then
        # The link keeps commas and colons in the path out of the mount options.
        ln -s "$2" $layer/lower
        overlay $layer
    fi
    layer=$((layer + 1))
    shift 2
done
shift
exec "$@"
