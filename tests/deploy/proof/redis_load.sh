#!/usr/bin/env bash
# A client that writes each order into the text of its script, where it should pass an argument.
# Redis caches every script that it has seen. The sessions beside them are only replaced.
set -euo pipefail

items=$(seq -s , 250)
for ((round = 0; round < 3000; round++)); do
    for ((order = 0; order < 20; order++)); do
        script="local items = {$items} return redis.call('SET', 'order', #items + $round.$order)"
        echo "EVAL \"$script\" 0"
        echo "SET session:$order $items"
    done
    sleep 0.5
done | redis-cli >/dev/null
