#!/usr/bin/env bash
# A client that writes each order into the text of its script, where it should pass an argument.
# Redis caches every script that it has seen. The sessions beside them are only replaced.
set -euo pipefail

printf -v note '%03000d' 0
for ((round = 0; round < 3000; round++)); do
    for ((order = 0; order < 20; order++)); do
        echo "EVAL \"return redis.call('SET', 'order', '$round-$order-$note')\" 0"
        echo "SET session:$order $note"
    done
    sleep 0.5
done | redis-cli >/dev/null
