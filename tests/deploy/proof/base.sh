#!/usr/bin/env bash
# usage: base.sh RELEASE MIRROR. Makes $PROOF_BASE: the smallest system that boots.
set -euo pipefail
# shellcheck source=tests/deploy/proof/common.sh
. "$(dirname "$0")/common.sh"

root=$PROOF_WORK/base
silently debootstrap --variant=minbase --include=systemd,systemd-sysv,dbus "$1" "$root" "$2"
echo force-unsafe-io >"$root/etc/dpkg/dpkg.cfg.d/proof"
: >"$root/etc/machine-id"
tar -c --numeric-owner --one-file-system --exclude='./dev/*' --exclude='*.deb' \
    -f "$PROOF_WORK/base.tar" -C "$root" .
mv "$PROOF_WORK/base.tar" "$PROOF_BASE"
