#include "tests/agent/control/inspect/inspecting.h"

#include <inttypes.h>
#include <zstd.h>

#include "agent/collect/proc/procfs.h"
#include "agent/control/inject/threads.h"
#include "base/file.h"

struct watched start_inspected(const char *first_step)
{
    return start_unprobed("inspected_subject", NULL, first_step);
}

struct inspection_order order_scan(pid_t pid)
{
    struct proc_stat stat;
    assert_ok(proc_read_stat(pid, &stat));
    return (struct inspection_order){.pid = pid,
                                     .start_ticks = stat.start_ticks,
                                     .max_pause_ms = LH_MINUTE_MS,
                                     .most_stacks = 100};
}

struct inspection_order order_dump(pid_t pid)
{
    struct inspection_order order = order_scan(pid);
    order.dump_path = test_text("%s/core.zst", test_folder());
    return order;
}

struct lh_error *try_order(const struct inspection_order *order)
{
    return inspection_run(test_arena(), order, &(Lh__Inspection *){NULL});
}

Lh__Inspection *carry_out(const struct inspection_order *order)
{
    Lh__Inspection *inspection = NULL;
    struct lh_error *error = inspection_run(test_arena(), order, &inspection);
    if (error && strstr(error->message, "Yama")) {
        print_message("skipped: %s\n", error->message);
        skip();
    }
    assert_ok(error);
    return inspection;
}

static struct lh_bytes decompress(const char *path, const Lh__DumpFile *file)
{
    struct lh_bytes packed;
    assert_ok(lh_file_read(test_arena(), path, LH_GIB, &packed));
    assert_int_equal(packed.len, file->compressed_bytes);
    size_t len = ZSTD_getFrameContentSize(packed.data, packed.len);
    assert_int_equal(len, file->core_bytes);
    uint8_t *data = LH_NEW_UNSET(test_arena(), uint8_t, len);
    assert_non_null(data);
    assert_int_equal(ZSTD_decompress(data, len, packed.data, packed.len), len);
    return (struct lh_bytes){data, len};
}

struct dump take_dump(pid_t pid)
{
    struct inspection_order order = order_dump(pid);
    struct dump dump = {.inspection = carry_out(&order), .path = order.dump_path};
    dump.bytes = decompress(dump.path, dump.inspection->dump);
    assert_ok(core_read(test_arena(), dump.bytes, &dump.core));
    assert_false(dump.core.is_cut);
    return dump;
}

struct child start_inspector(pid_t pid, const char *folder, int64_t max_pause_ms)
{
    return child_start(WORDS(test_built("libexec/leakhound/leakhound-inspect"),
                             test_text("--pid=%d", pid), test_text("--dump=%s/core.zst", folder),
                             test_text("--max-pause-ms=%" PRId64, max_pause_ms)),
                       (struct child_options){0});
}

size_t count_threads_in(pid_t pid, char state)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    thread_list threads;
    assert_ok(threads_list(&arena, pid, &threads));
    size_t count = 0;
    for (size_t i = 0; i < threads.count; i++)
        count += threads.items[i].state == state;
    return count;
}

void assert_runs_freely(struct watched *subject)
{
    thread_list threads;
    assert_ok(threads_list(test_arena(), subject->child.pid, &threads));
    for (size_t i = 0; i < threads.count; i++) {
        assert_int_equal(threads.items[i].tracer, 0);
        assert_null(strchr("tT", threads.items[i].state));
    }
    step(subject, "keep");
}
