#!/usr/bin/env bash
# What the parts of the proof share.

step() { printf '\n== %s (%d s)\n' "$*" "$SECONDS"; }

fail() {
    printf 'prove: %s\n' "$*" >&2
    exit 1
}

# Shows a command's output only if it fails.
silently() {
    local output
    output=$("$@" 2>&1) || fail "$* failed:"$'\n'"$output"
}

# await WHAT COMMAND...: repeats the command until it succeeds, for up to five minutes.
await() {
    local output deadline=$((SECONDS + 300))
    until output=$("${@:2}" 2>&1); do
        ((SECONDS < deadline)) || fail "gave up waiting for $1: $output"
        sleep 1
    done
}

# This process's cgroups in those hierarchies in which systemd keeps track of units.
cgroup_parents() {
    local top=/sys/fs/cgroup unified named
    unified=$(sed -n 's/^0:://p' /proc/self/cgroup)
    named=$(sed -n 's/^[0-9]*:name=systemd://p' /proc/self/cgroup)
    [[ ! -e $top/cgroup.controllers ]] || echo "$top$unified"
    [[ ! -e $top/unified/cgroup.controllers ]] || echo "$top/unified$unified"
    [[ ! -e $top/systemd/tasks ]] || echo "$top/systemd$named"
}

# A /run of our own keeps namespaces' names and nspawn's files off this machine, and this machine's
# systemd out of the proof. /etc/resolv.conf may lead there.
hide_run() {
    cat /etc/resolv.conf >"$PROOF_WORK/resolv.conf"
    mount -t tmpfs -o mode=755 tmpfs /run
}

# make_root NAME: a fresh copy of the base, which reaches registries as this machine does.
make_root() {
    local root=$PROOF_WORK/$1
    mkdir "$root"
    tar -x --numeric-owner -f "$PROOF_BASE" -C "$root"
    echo "$1" >"$root/etc/hostname"
    echo "127.0.0.1 localhost $1" >"$root/etc/hosts"
    cp --remove-destination "$PROOF_WORK/resolv.conf" "$root/etc/"
    apt-config dump Acquire::http Acquire::https >"$root/etc/apt/apt.conf.d/50proof"
    [[ ! -d /usr/local/share/ca-certificates ]] ||
        cp -RL /usr/local/share/ca-certificates "$root/usr/local/share/"
}

# nspawn NAME ARGUMENT...: the calling shell becomes systemd-nspawn, in a cgroup of that root's own.
nspawn() {
    local parent parents
    mapfile -t parents < <(cgroup_parents)
    for parent in "${parents[@]}"; do
        mkdir -p "$parent/$PROOF_CGROUP/$1-$BASHPID"
        echo 0 >"$parent/$PROOF_CGROUP/$1-$BASHPID/cgroup.procs"
    done
    exec systemd-nspawn --quiet --directory "$PROOF_WORK/$1" --machine "$1" --register=no \
        --keep-unit --link-journal=no --resolv-conf=off --timezone=off --console=pipe "${@:2}"
}

# inside NAME [NSPAWN_OPTION...] COMMAND...: in a root that is not booted, on this machine's network.
inside() {
    local name passed=()
    for name in http_proxy https_proxy no_proxy; do
        [[ -z ${!name:-} ]] || passed+=("--setenv=$name=${!name}")
    done
    (nspawn "$1" --as-pid2 --setenv=DEBIAN_FRONTEND=noninteractive "${passed[@]}" "${@:2}") </dev/null
}
