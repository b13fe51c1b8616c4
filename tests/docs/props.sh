#!/usr/bin/env bash
# Fills the current folder with the files that the manual's examples name.
# Usage: props.sh SUBJECT PID RECEIVER_URL, where PID runs SUBJECT on the node web-1 of a fleet.
set -euo pipefail
subject=$1 pid=$2

for program in myserver shop soak-test replay-requests; do
    ln -s "$subject" $program
done
mkdir -p build release/2.4.0 image umdh logs dumps
cp "$subject" build/shop
cp "$subject" release/2.4.0/shop
echo "$3/slack" >slack-url.txt

leakhound dump --node web-1 --pid "$pid" --output shop.core
ln shop.core core
ln shop.core core.4211
leakhound backup monday.db
leakhound export --pid "$pid" --output shop.pprof
leakhound export --service checkout --version 1 --output a.jsonl
leakhound export --service checkout --version 2 --output b.jsonl

# umdh_log DAY: a process that leaks 64 KiB a day.
umdh_log() {
    printf '// UMDH: version 10.0: Logtime 2026-03-%02d 09:00 - Machine=win-7 - PID=4120\n' "$1"
    printf '//  400000 10000 C:\\billing.exe\n'
    printf '%X bytes in 0x%X allocations (@ 0x40) by: BackTrace1\n\t400100\n' \
        $(($1 * 65536)) $(($1 * 1024))
}

for day in {10..21}; do
    umdh_log "$day" | tee "umdh/$day.log" "logs/$day.log" >"shop-$day.log"
    bytes=$((day * 65536))
    printf 'main;bill %d\n' $bytes >"dumps/$day.folded"
    {
        printf '+ %d ( %d - 0) 1 allocs BackTrace1\n\tbilling!Bill+3\n' $bytes $bytes
        printf '+ 999 ( 999 - 0) 1 allocs BackTrace2\n\tbilling!Start+3\n'
        echo "Total increase == $((bytes + 999)) requested + 0 overhead = $((bytes + 999))"
    } >"named-$day.txt"
done
umdh_log 2 | tee before.log >monday.log
umdh_log 3 | tee after.log >tuesday.log
umdh_log 6 | gzip >friday.log.gz
printf 'heap_v2/524288\n  t*: 2: 8192 [0: 0]\n@ 0x401000\n  t*: 2: 8192 [0: 0]\n' >jeprof.4211.0.heap

# counter_log OBJECT PRIVATE_BYTES PID, by their headings
counter_log() {
    printf '"(PDH-CSV 4.0) (UTC)(0)","\\\\WEB\\%s(shop)\\%s","\\\\WEB\\%s(shop)\\%s"\n' \
        "$1" "$2" "$1" "$3"
    for minute in {10..40}; do
        echo "\"09/16/2026 07:$minute:00.000\",\"$((minute << 22))\",\"4120\""
    done
}
counter_log Process 'Private Bytes' 'ID Process' >perfmon.csv
counter_log Proces 'Bajty prywatne' 'Identyfikator procesu' >perf.csv
