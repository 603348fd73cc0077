# Runs in a service's side box, whose runner leaves background processes alive.
#
#   service.sh start|alive|log COMMAND READY
#
# A server may stay in the foreground, or put itself in the background and exit with 0.
state=/tmp/.service
shell=${BASH:-/bin/sh}

is_ready() {
    "$shell" -c "$1" >$state/ready 2>&1
}

case $1 in
start)
    mkdir -p $state
    (
        "$shell" -c "$2"
        echo $? >$state/status
    ) >$state/log 2>&1 &
    tries=0
    until is_ready "$3"; do
        if [ -s $state/status ]; then
            read -r status <$state/status
            [ "$status" = 0 ] || exit "$status"
        fi
        if [ $((tries += 1)) -lt 25 ]; then sleep 0.02; else sleep 0.25; fi
    done
    ;;
alive)
    [ ! -s $state/status ] || is_ready "$3"
    ;;
log)
    tail -c 8000 $state/log
    [ ! -s $state/ready ] || { printf '\nready: ' && tail -n 2 $state/ready; }
    ;;
esac
