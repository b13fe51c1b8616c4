#!/usr/bin/env bash
# usage: clone.sh [REGEX]. The README's two commands, from a clone of HEAD, as a user who has sudo.
set -euo pipefail
# shellcheck source=tests/deploy/proof/common.sh
. "$(dirname "$0")/common.sh"

root=$PROOF_WORK/clone
settings=(--setenv NODE_EXTRA_CA_CERTS=/etc/ssl/certs/ca-certificates.crt)
if command -v npm >/dev/null; then
    settings+=(--setenv "npm_config_registry=$(npm config get registry)")
fi

# The tests bring sandboxes of their own, so nspawn's filter must not stand in for them.
ada() {
    SYSTEMD_SECCOMP=0 inside clone --user ada "${settings[@]}" "$@"
}

hide_run
step "a fresh root with git and sudo"
make_root clone
# It shares this machine's network, where no service that a package starts may listen.
printf '#!/bin/sh\nexit 101\n' | install /dev/stdin "$root/usr/sbin/policy-rc.d"
silently inside clone sh -c 'apt-get update &&
    apt-get install --yes --no-install-recommends git sudo ca-certificates &&
    useradd --create-home --shell /bin/bash ada'
echo 'ada ALL=(ALL) NOPASSWD: ALL' >"$root/etc/sudoers.d/ada"
git -c "safe.directory=$PWD" bundle create --quiet "$root/srv/leakhound.bundle" HEAD
silently ada git clone /srv/leakhound.bundle /home/ada/leakhound

step "./dev demo"
ada --chdir /home/ada/leakhound ./dev demo | tee "$PROOF_WORK/demo"
grep -q 'start_basket .*shop\.c:' "$PROOF_WORK/demo" || fail "the demo did not name its leak"

step "./dev test ${1:-}"
ada --chdir /home/ada/leakhound ./dev test "$@"
changes=$(ada git -C /home/ada/leakhound status --porcelain)
[[ -z $changes ]] || fail "the commands changed the tree: $changes"
