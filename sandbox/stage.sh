# Runs on the host in a private mount namespace, builds the throwaway layers, and becomes bwrap.
#
#   stage.sh MEGABYTES [join FILE | overlay DIRECTORY | copy DIRECTORY]... -- BWRAP...
#
# The layers are numbered from 0 and appear as /sys/N/view. Covering /sys, which a box never
# sees, means that nothing is created on the host and so nothing can be left there.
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
printf '127.0.0.1 localhost\n::1 localhost\n' >hosts

layer=0
while [ "$1" != -- ]; do
    mkdir $layer $layer/view $layer/upper $layer/work
    if [ "$1" = copy ]; then
        cp -RP --preserve=mode,timestamps "$2/." $layer/view
    else
        # The link keeps commas and colons in the path out of the mount options.
        ln -s "$2" $layer/lower
        options=lowerdir=/sys/$layer/lower,upperdir=/sys/$layer/upper,workdir=/sys/$layer/work
        mount -n -t overlay -o "$options,$OVERLAY_OPTIONS" goal-auditor $layer/view
    fi
    layer=$((layer + 1))
    shift 2
done
shift
exec "$@"
