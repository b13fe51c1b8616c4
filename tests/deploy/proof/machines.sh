#!/usr/bin/env bash
# Roots that are booted with systemd, each in a network namespace that reaches only the others.

subnet=192.0.2
declare -A leaders

# The first machine has the bridge.
connect() {
    local name number=1
    for name; do
        ip netns add "$name"
        ip -n "$name" link set lo up
    done
    ip -n "$1" link add eth0 up type bridge
    ip -n "$1" address add "$subnet.1/24" dev eth0
    for name in "${@:2}"; do
        number=$((number + 1))
        ip -n "$1" link add "$name" up master eth0 type veth peer name eth0 netns "$name"
        ip -n "$name" address add "$subnet.$number/24" dev eth0
        ip -n "$name" link set eth0 up
        echo "$subnet.1 $1" >>"$PROOF_WORK/$name/etc/hosts"
    done
}

# on NAME COMMAND...: as root, with none of this machine's environment.
on() {
    nsenter --all --target "${leaders[$1]}" env -i -C / HOME=/root LANG=C.UTF-8 \
        PATH=/usr/local/bin:/usr/sbin:/usr/bin DEBIAN_FRONTEND=noninteractive "${@:2}"
}

# find_leader NAME NSPAWN_PID
find_leader() {
    leaders[$1]=$(pgrep --parent "$2" --exact systemd)
}

has_booted() {
    [[ $(on "$1" systemctl is-system-running) =~ running|degraded ]]
}

boot() {
    local name
    local -A nspawns
    for name; do
        : >"$PROOF_WORK/$name/etc/resolv.conf"
        nspawn "$name" --boot --network-namespace-path "/run/netns/$name" \
            </dev/null >"$PROOF_WORK/$name.console" 2>&1 &
        nspawns[$name]=$!
    done
    for name; do
        await "$name to start" find_leader "$name" "${nspawns[$name]}"
        find_leader "$name" "${nspawns[$name]}"
        await "$name to boot" has_booted "$name"
    done
}

# unit_property NAME UNIT PROPERTY
unit_property() {
    on "$1" systemctl show --value --property "$3" "$2"
}

show_logs() {
    local name
    for name in "$@"; do
        echo "-- $name"
        tail -n 5 "$PROOF_WORK/$name.console" || true
        [[ -z ${leaders[$name]:-} ]] ||
            on "$name" journalctl --no-pager --lines 25 --unit 'leakhound-*' || true
    done >&2
}
