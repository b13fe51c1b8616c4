// What a heap graph costs at 1 and 10 million objects, on the real runtime. Exits with 1 if the
// inspector takes as much memory as the stream, or parsing more processor time than writing.
#include <poll.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/collect/proc/procfs.h"
#include "agent/managed/gc_dump.h"
#include "base/file.h"
#include "tests/bench/runs.h"
#include "tests/e2e/dotnet/shop.h"

enum { MILLION = 1000000, GRAPH_KEYWORDS = 0x1980001, VERBOSE = 5 };

struct inspected {
    double peak_bytes, cpu_s;
    const Lh__Inspection *inspection;
};

static struct inspected inspect(const struct shop *shop, const char *aim)
{
    struct child inspector =
        child_start(WORDS(test_built("libexec/leakhound/leakhound-inspect"), aim,
                          test_text("--pid=%d", shop->process.pid), "--max-pause-ms=600000",
                          test_text("--start-ticks=%ju", (uintmax_t)shop->process.start_ticks),
                          "--most-stacks=4096"),
                    (struct child_options){0});
    struct rusage used;
    assert_int_equal(wait4(inspector.pid, &inspector.status, 0, &used), inspector.pid);
    assert_string_equal(child_errors(&inspector), "");
    struct lh_bytes packed;
    Lh__Inspection *inspection;
    assert_ok(lh_file_read(test_arena(), inspector.output, LH_GIB, &packed));
    assert_ok(lh_pb_unpack(test_arena(), &lh__inspection__descriptor, packed, &inspection));
    assert_null(inspection->loss);
    return (struct inspected){(double)used.ru_maxrss * LH_KIB,
                              (double)(used.ru_utime.tv_sec + used.ru_stime.tv_sec) +
                                  (double)(used.ru_utime.tv_usec + used.ru_stime.tv_usec) / 1e6,
                              inspection};
}

struct streamed {
    double bytes;
    double walk_s, send_s; // of the runtime's processor time
    double parse_s;        // of ours
};

static double cpu_s(pid_t pid)
{
    return (double)proc_cpu_ns(pid) / 1e9;
}

/// Takes a graph here, with the inspector's parser, to count its bytes.
static struct streamed stream(const struct shop *shop)
{
    struct dotnet_provider provider = {DOTNET_RUNTIME_PROVIDER, GRAPH_KEYWORDS, VERBOSE, NULL};
    struct dotnet_trace trace, stop;
    LH_AUTO(gc_dump_deinit) struct gc_dump dump = {.keeps_objects = true};
    struct nettrace *reader;
    assert_ok(nettrace_create(gc_dump_take, &dump, &reader));
    double began_s = cpu_s(shop->process.pid);
    assert_ok(dotnet_trace_start(shop->process,
                                 &(struct dotnet_order){&provider, 1, .buffer_mib = 1024},
                                 lh_now_boot_ms() + LH_HOUR_MS, &trace));
    struct streamed streamed = {.walk_s = cpu_s(shop->process.pid) - began_s};
    assert_ok(dotnet_trace_ask_stop(&trace, &stop));
    while (!nettrace_has_ended(reader)) {
        static uint8_t piece[64 * LH_KIB];
        assert_int_equal(poll(&(struct pollfd){trace.fd, POLLIN, 0}, 1, LH_MINUTE_MS), 1);
        ssize_t len = read(trace.fd, piece, sizeof piece);
        assert_true(len > 0);
        streamed.bytes += (double)len;
        streamed.parse_s -= cpu_s(getpid());
        assert_ok(nettrace_feed(reader, (struct lh_bytes){piece, (size_t)len}));
        streamed.parse_s += cpu_s(getpid());
    }
    streamed.send_s = cpu_s(shop->process.pid) - began_s - streamed.walk_s;
    assert_null(gc_dump_flaw(&dump, nettrace_lost_events(reader)));
    nettrace_destroy(reader);
    dotnet_trace_close(&trace);
    dotnet_trace_close(&stop);
    return streamed;
}

static const struct part {
    const char *name, *method;
    int objects;
} parts[] = {
    {"tree-1", "Roots.Tree", MILLION},
    {"list-1", "Roots.List", MILLION},
    {"tree-10", "Roots.Tree", 10 * MILLION},
    {"list-10", "Roots.List", 10 * MILLION},
};

static void run_part(void **state)
{
    const struct part *part = *state;
    struct shop shop = shop_start((struct shop_options){0});
    shop_call(&shop, "%s %d", part->method, part->objects);
    struct inspected types = inspect(&shop, "--managed-types");
    struct inspected holdings = inspect(&shop, "--managed-holdings");
    assert_int_equal(holdings.inspection->scan->holdings->groups[0]->live_count, part->objects);
    struct streamed streamed = stream(&shop);
    assert_int_equal(child_wait(&shop.child), 0);
    const Lh__Inspection *inspection = holdings.inspection;
    printf("stream %.1f MiB (buffer planned: %.1f); pause %.2f s (planned: %.2f)\n"
           "peak for types %.1f MiB, for holdings %.1f MiB\n"
           "processor time: the runtime's walk %.3f s and sending %.3f s; parsing %.3f s; the "
           "inspector for types %.3f s, for holdings %.3f s\n",
           streamed.bytes / LH_MIB, (double)inspection->plan->bytes / LH_MIB,
           (double)inspection->pause_us / 1e6, (double)inspection->plan->pause_us / 1e6,
           types.peak_bytes / LH_MIB, holdings.peak_bytes / LH_MIB, streamed.walk_s,
           streamed.send_s, streamed.parse_s, types.cpu_s, holdings.cpu_s);
    expect_at_most("the peak, in streams,", holdings.peak_bytes / streamed.bytes, 1);
    expect_at_most("parsing, in the runtime's time to write,",
                   streamed.parse_s / (streamed.walk_s + streamed.send_s), 1);
    assert_targets_met();
}

int main(int argc, char **argv)
{
    return run_table_of_parts(parts, LH_COUNT(parts), sizeof *parts, run_part, argc, argv);
}
