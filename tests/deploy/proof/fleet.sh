#!/usr/bin/env bash
# Rolls the packages out to a server and two nodes as docs/rollout.md says, and takes them off again.
set -euo pipefail
here=$(dirname "$0")
# shellcheck source=tests/deploy/proof/common.sh
. "$here/common.sh"
# shellcheck source=tests/deploy/proof/machines.sh
. "$here/machines.sh"

nodes=(node-1 node-2)
machines=(server "${nodes[@]}")
probe=/usr/lib/libleakhound.so

# An ordinary user on the server's machine, in a login shell.
ada() { on server runuser --login ada --command "$*"; }

# ask WORDS FILTER: jq's answer about the reply, which fails if that is false or null.
ask() { ada "leakhound $1 --json" | jq --exit-status --raw-output "$2"; }

# expect TEXT COMMAND...: it succeeds, and says the text.
expect() {
    local output
    output=$("${@:2}" 2>&1) || fail "${*:2} failed:"$'\n'"$output"
    [[ $output == *"$1"* ]] || fail "${*:2} did not say '$1':"$'\n'"$output"
}

await_node() {
    await "$1 to connect" ask nodes ".nodes[] | select(.node == \"$1\").connected"
}

not() { ! "$@"; }

apt_get() { on "$1" sh -c "apt-get --yes ${*:2}"; }

# The same files under a higher version.
repack() {
    local unpacked=$PROOF_WORK/unpacked version
    version=$(dpkg-deb --field "$1" Version)
    dpkg-deb --raw-extract "$1" "$unpacked"
    sed -i "s/^Version: .*/&+1/; s/(= $version)/(= $version+1)/g" "$unpacked/DEBIAN/control"
    silently dpkg-deb -Znone --build "$unpacked" "$2"
    rm -r "$unpacked"
}

prepare_machines() {
    step "three fresh machines, which have the packages' files and no checkout"
    local name package srv=$PROOF_WORK/server/srv
    for name in "${machines[@]}"; do
        make_root "$name"
    done
    mkdir "$srv/next"
    cp build/package/*.deb build/package/*.tar.gz "$here"/{redis_load.sh,hoard.pl} "$srv"
    for package in "$srv"/*.deb; do
        repack "$package" "$srv/next"
    done
    # The machines will have no way out, so apt fetches now what it may install then.
    silently inside server sh -c \
        'apt-get update && apt-get install --yes --download-only /srv/*.deb redis-server sudo'
    for name in "${nodes[@]}"; do
        rm -r "$PROOF_WORK/$name/var/lib/apt/lists"
        (cd "$PROOF_WORK/server" && cp -a --parents srv var/{lib,cache}/apt "../$name")
    done
    connect "${machines[@]}"
    boot "${machines[@]}"
}

start_server() {
    step "the server"
    silently apt_get server install sudo '/srv/leakhound*.deb'
    expect inactive unit_property server leakhound-server ActiveState
    silently on server systemctl enable --now leakhound-server
    local pid
    pid=$(unit_property server leakhound-server MainPID)
    expect leakhound on server stat --format %U "/proc/$pid"
    expect $'CapBnd:\t0000000000000000' on server cat "/proc/$pid/status"

    on server useradd --create-home --shell /bin/bash ada
    echo 'ada ALL=(ALL) NOPASSWD: ALL' | on server tee /etc/sudoers.d/ada >/dev/null
    # shellcheck disable=SC2016 # her shell expands it
    ada '$(sudo leakhound token --role operator)'
    on server rm /etc/sudoers.d/ada
}

join_nodes() {
    step "two nodes join with the printed command"
    local node command
    command=$(ada leakhound token)
    for node in "${nodes[@]}"; do
        silently apt_get "$node" install '/srv/leakhound-agent_*.deb' redis-server
        if on "$node" dpkg-query --show | grep -E '^lib(pq|sqlite|curl|event|dw)'; then
            fail "the agent brought a library of the server's"
        fi
        on "$node" timeout 120 sh -c "$command"
        expect running unit_property "$node" leakhound-agent SubState
    done
    for node in "${nodes[@]}"; do
        await_node "$node"
    done
    ada leakhound nodes
}

# configure NAME DAEMON LINE
configure() {
    echo "$3" | on "$1" tee --append "/etc/leakhound/$2.conf" >/dev/null
}

reload_server() {
    step "a reload, and one with a bad file"
    local pid
    pid=$(unit_property server leakhound-server MainPID)
    configure server server 'colour = blue'
    expect failed not on server systemctl reload leakhound-server
    on server sed -i 's/^colour = blue/max-query-rate = 100/' /etc/leakhound/server.conf
    on server systemctl reload leakhound-server
    await "the reload" expect max-query-rate on server journalctl --unit leakhound-server
    expect "$pid" unit_property server leakhound-server MainPID
}

# allow NODE KEY
allow() {
    configure "$1" agent "allow-$2 = yes"
    on "$1" systemctl reload leakhound-agent
    await "the reload" expect "allow-$2" on "$1" journalctl --unit leakhound-agent --grep reloaded
}

# add_drop_in NODE NAME
add_drop_in() {
    on "$1" install -D -m 644 -t /etc/systemd/system/leakhound-agent.service.d \
        "/usr/share/leakhound/drop-ins/$2.conf"
    on "$1" systemctl daemon-reload
    on "$1" systemctl restart leakhound-agent
    await_node "$1"
}

attach_under_the_sandbox() {
    step "attach to another user's process, under the unit as it is shipped"
    local select="--node node-1 --service hoard"
    silently on node-1 systemd-run --unit hoard --uid nobody perl /srv/hoard.pl 1000
    await "the process to be seen" ask "counters --now $select" '.series[0]'
    expect allow-attach not ada leakhound attach "$select"
    allow node-1 attach
    allow node-1 seccomp-filter # nspawn has one around the whole machine
    ada leakhound attach "$select" --sample-bytes 16K
}

enable_redis() {
    step "the probe goes into Debian's Redis"
    local node
    for node in "${nodes[@]}"; do
        allow "$node" enable
    done
    expect enable.conf not ada leakhound enable redis-server
    for node in "${nodes[@]}"; do
        configure "$node" agent 'interval = 2s'
        add_drop_in "$node" enable
    done
    ada leakhound enable redis-server --sample-bytes 64K
    for node in "${nodes[@]}"; do
        on "$node" systemctl restart redis-server
        silently on "$node" systemd-run --unit load bash /srv/redis_load.sh
    done
}

redis_leak() {
    ask 'leaks --service redis-server' 'first(.findings[] | select(.verdict == "leak" and
        .nodes_growing == 2 and any(.frames[]; .function == "luaCreateFunction"))).id'
}

find_leak() {
    step "its leak is found"
    await "the leak in Redis" redis_leak
    ada leakhound leaks --service redis-server
}

inspect_hoard() {
    expect Perl_ ada leakhound why --node node-1 --service hoard
    silently ada leakhound dump --node node-1 --service hoard --output hoard.core
    expect Perl_ ada leakhound top hoard.core
    ada rm hoard.core
}

inspect_under_the_sandbox() {
    step "why and dump, without their drop-in and with it"
    allow node-1 why
    allow node-1 dump
    inspect_hoard
    add_drop_in node-1 inspect
    inspect_hoard
}

work_as_an_ordinary_user() {
    step "run, up and demo as an ordinary user"
    expect Perl_ ada leakhound run --sample-bytes 16K -- perl /srv/hoard.pl 3

    ada "leakhound up --interval 1s >up.log 2>&1 & echo \$! >up.pid; wait \$!" &
    local up=$!
    await "up to be ready" ada grep ready up.log
    ada leakhound exec --service hoard -- perl /srv/hoard.pl 3
    await "up to see the program" ask 'ps --all --node server --service hoard' \
        '.processes[0].mode == "sampled"'
    ada kill "$(ada cat up.pid)"
    wait "$up"

    ada mkdir "'my tools'"
    ada "tar -x -f /srv/leakhound-*.tar.gz -C 'my tools' --strip-components 1"
    expect shop.c: ada leakhound demo
    expect Perl_ ada "'my tools/bin/leakhound'" run --sample-bytes 16K -- perl /srv/hoard.pl 3
}

take_snapshot() {
    ask 'snapshot --node node-1 --service redis-server' '.snapshots[0].id'
}

# upgrade NAME UNIT PACKAGES
upgrade() {
    local pid
    pid=$(unit_property "$1" "$2" MainPID)
    silently apt_get "$1" install "/srv/next/$3"
    expect +1 on "$1" dpkg-query --show "$2"
    expect running unit_property "$1" "$2" SubState
    [[ $(unit_property "$1" "$2" MainPID) != "$pid" ]] || fail "$2 was not restarted on $1"
}

upgrade_all() {
    step "an upgrade keeps the data, the logins and the watched processes"
    local node finding before redis
    finding=$(redis_leak)
    before=$(take_snapshot)
    redis=$(unit_property node-1 redis-server MainPID)
    upgrade server leakhound-server '*.deb'
    for node in "${nodes[@]}"; do
        upgrade "$node" leakhound-agent 'leakhound-agent_*.deb'
    done
    expect "$probe (deleted)" on node-1 cat "/proc/$redis/maps"
    expect PONG on node-1 redis-cli ping
    expect 'allow-enable = yes' on node-1 tail /etc/leakhound/agent.conf
    await "node-1 to be back" take_snapshot
    silently ask "diff $before $(take_snapshot)" 'any(.stacks[]; .before_bytes > 0 and
        .delta_bytes > 0 and any(.frames[]; .function == "luaCreateFunction"))'
    expect luaCreateFunction ada leakhound show "$finding" --json
}

remove_agent() {
    step "removal leaves no unit that preloads the probe"
    expect "$probe" unit_property node-1 redis-server Environment
    expect 'redis-server.service will start without' apt_get node-1 remove leakhound-agent
    silently on node-1 test ! -e "$probe" -a ! -e /etc/systemd/system/redis-server.service.d
    [[ $(unit_property node-1 redis-server Environment) != *leakhound* ]] ||
        fail "systemd still has the drop-in"
    expect PONG on node-1 redis-cli ping
    on node-1 systemctl restart redis-server
    expect PONG on node-1 redis-cli ping
    silently apt_get node-1 purge leakhound-agent
    silently on node-1 test ! -e /var/lib/leakhound -a ! -e /etc/leakhound
}

rejoin_from_the_tarball() {
    step "that node joins again, with the tarball's unit"
    on node-1 sh -c \
        'tar -x -f /srv/leakhound-*.tar.gz -C /usr/local --strip-components 1 --no-overwrite-dir'
    on node-1 systemctl daemon-reload
    on node-1 timeout 120 sh -c "$(ada leakhound token --name node-1)"
    expect /usr/local/bin unit_property node-1 leakhound-agent ExecStart
    await_node node-1
}

purge_server() {
    step "a purge of the server keeps its store"
    local finding
    finding=$(ask 'leaks --service redis-server' '.findings[0].id')
    expect 'kept /var/lib/leakhound/server' apt_get server purge leakhound-server
    expect inactive unit_property server leakhound-server ActiveState
    silently apt_get server install '/srv/next/leakhound-server_*.deb'
    silently on server systemctl enable --now leakhound-server
    silently ada leakhound show "$finding"
}

trap '(($? == 0)) || show_logs "${machines[@]}"' EXIT
hide_run
prepare_machines
start_server
join_nodes
reload_server
attach_under_the_sandbox
enable_redis
find_leak
inspect_under_the_sandbox
upgrade_all
work_as_an_ordinary_user
remove_agent
rejoin_from_the_tarball
purge_server
