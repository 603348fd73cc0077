# What the host can ask of a box. POSIX shell and core utilities only, so that any image serves.
#
# Each request carries a fresh random token, and its reply ends with "TOKEN STATUS". A token is
# written only once every process of the project is dead, so none of them can learn or forge it.

exec 2>/dev/null
shell=$(command -v bash || command -v sh)
detach=$(command -v setsid)
# A background job inherits ignored SIGINT and SIGQUIT, which tests of signal handling notice.
defaults=
env --default-signal true && defaults=--default-signal
waiter=
lasting=

reply() {
    printf '%s %s\n' "$1" "$2"
}

# Succeeds if there was anything to kill.
kill_all() {
    [ -z "$lasting" ] && kill -9 -1
}

# keep TOKEN: for a service's side box. From now on nothing is killed, so a reply can be forged.
keep() {
    lasting=yes
    reply "$1" 0
}

# Kill everything but this shell, and collect the remains so that they free their process ids.
settle() {
    waiter= tries=0
    while kill_all && [ $((tries += 1)) -lt 50000 ]; do jobs >/dev/null; done
}

# enter TOKEN DIRECTORY
enter() {
    cd "$2" 2>&1
    reply "$1" $?
}

# run TOKEN DIRECTORY COMMAND NAME=VALUE...
# The command runs in the background, so that this shell still hears `stop` and the end of input.
run() {
    token=$1 directory=$2 command=$3
    shift 3
    (
        trap : HUP INT QUIT TERM USR1 USR2
        # Opening the output afresh keeps a command's O_NONBLOCK from outliving it.
        (cd -P "$directory" && exec $detach env $defaults -i "$@" "$shell" -c "$command") \
            </dev/null >>/proc/self/fd/1 2>&1
        status=$?
        kill_all
        reply "$token" $status
    ) &
    waiter=$!
}

# Collect orphans, as an init must, and answer for a waiter that the command has killed.
# If the waiter has answered for itself, the host has that answer first and drops this one.
poll() {
    jobs >/dev/null
    if [ -n "$waiter" ] && ! kill -0 "$waiter"; then
        settle
        reply "$token" 137
    fi
}

# stop TOKEN: also precedes every other request, which so starts in an empty box.
stop() {
    settle
    reply "$1" 0
}

# fetch TOKEN PATH BYTES
fetch() {
    [ -f "$2" ] && head -c "$3" "$2" </dev/null
    reply "$1" $?
}

# exists TOKEN PATH
exists() {
    [ -e "$2" ] || [ -L "$2" ]
    reply "$1" $?
}

# gauges TOKEN [disk]: what the box's control groups have counted, and perhaps the free space.
gauges() {
    for gauge in memory.events memory/memory.oom_control pids.events pids/pids.events; do
        [ -r "/sys/fs/cgroup/$gauge" ] || continue
        while read -r line; do echo "$gauge $line"; done <"/sys/fs/cgroup/$gauge"
    done
    [ -z "${2-}" ] || df -Pk . /tmp /var/tmp /dev/shm </dev/null
    reply "$1" 0
}

# edit TOKEN BYTES: the host's script follows the request.
edit() {
    script=$(head -c "$2") || exit
    (set -e; eval "$script") </dev/null 2>&1
    reply "$1" $?
    script=
}

# unpack TOKEN BYTES DIRECTORY: a tar archive follows the request, and is read to its end whatever fails.
unpack() {
    head -c "$2" | { mkdir -m 700 "$3" && tar -xmf - -C "$3"; status=$?; cat >/dev/null; exit $status; } 2>&1
    reply "$1" $?
}

# The rest serves edit scripts.

# Clear the way for a directory. A link is removed, never followed.
way() {
    if [ -L "$1" ] || { [ -e "$1" ] && [ ! -d "$1" ]; }; then rm -f "$1"; fi
}

# Open a directory that its owner has made read-only.
unlock() {
    if [ -d "$1" ] && ! { [ -w "$1" ] && [ -x "$1" ]; }; then chmod u+rwx "$1" 2>/dev/null || :; fi
}

remove() {
    rm -rf "$@" 2>/dev/null && return
    for path; do
        if [ -d "$path" ] && [ ! -L "$path" ]; then chmod -R u+rwx "$path"; fi
    done
    rm -rf "$@"
}
