# The first process of a box. It evaluates one line from the host at a time, and the first line
# brings runner.sh. When the host goes, input ends, this shell exits and the kernel ends the box.
#
# It runs from a copy of the shell that may be executed but not read. The kernel then refuses
# other processes of the same user its memory, its file descriptors and ptrace.
set -e
mkdir -p /tmp/.boot
cp /bin/sh /tmp/.boot/sh
chmod 111 /tmp/.boot/sh
exec /tmp/.boot/sh -c 'rm -rf /tmp/.boot; NL="
"; while IFS= read -r request; do eval "$request"; done'
