#!/usr/bin/env bash
# Takes the place of leakhound and leakhound-server on the PATH of the manual's examples. It runs
# the real program from $BUILT, keeps it on loopback, and fails a command that gives no answer.
set -euo pipefail
name=${0##*/}
real=(setpriv --pdeathsig TERM "$BUILT/$name")

if [[ $name == leakhound-server ]]; then
    exec "${real[@]}" --config /dev/null --listen 127.0.0.1:0 --ready-fd 9 "$@" 9>>"$READY"
fi
case $1 in
up) exec "${real[@]}" "$@" >>"$READY" ;;
exec | run) exec "${real[@]}" "$@" ;;
esac
answer=$(mktemp)
"${real[@]}" "$@" >"$answer"
# A receiver is confirmed on stderr, since stdout is for its secret.
if [[ ! -s $answer && " $* " != *" --output "* && $* != "notify add "* ]]; then
    echo "no answer from: leakhound $*" >&2
    exit 1
fi
cat "$answer"
