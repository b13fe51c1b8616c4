// Any names can be written in every format, and none changes the bytes that are read back.
#include <stdlib.h>

#include "server/formats/export/export.h"
#include "tests/fuzz/format_fuzz.h"

enum { MOST_FRAMES = 200 };

/// A zero byte ends a name. One that begins with 1 ends its stack, and with 2 is only a module.
static struct lh_weighing weighing_of(struct lh_arena *arena, char *text, size_t len)
{
    struct lh_weighing weighing = {
        .subject = text, .after_unix_ms = 1790000000000, .is_diff = len % 2};
    struct lh_frame *frames = LH_NEW(arena, struct lh_frame, MOST_FRAMES);
    struct lh_stack *stack = NULL;
    for (size_t at = 0, i = 0; frames && at < len && i < MOST_FRAMES; i++) {
        char *name = text + at;
        at += strlen(name) + 1;
        if (!stack) {
            stack = LH_NEW(arena, struct lh_stack, 1);
            struct lh_weighed_stack weighed = {
                .stack = stack, .before.bytes = weighing.is_diff, .after = {1000, 1}};
            if (!stack || !LH_PUSH(arena, &weighing.stacks, weighed))
                abort();
            stack->frames = &frames[i];
        }
        frames[i] = (struct lh_frame){.function = *name == 2 ? NULL : name,
                                      .module = name + (*name == 2),
                                      .file = name,
                                      .inlined = i % 2};
        stack->depth++;
        stack = *name == 1 ? NULL : stack;
    }
    return weighing;
}

static void check_total(const char *reader, struct lh_bytes file, int64_t bytes)
{
    LH_AUTO(lh_fleet_deinit) struct lh_fleet fleet = {0};
    if (!fuzz_read(reader, file, &fleet) || fleet.processes.count != 1)
        abort();
    const struct lh_history *process = fleet.processes.items;
    if (lh_snapshot_live_bytes(&process->snapshots.items[process->snapshots.count - 1],
                               LH__KIND__HEAP) != bytes)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct {
        const char *writer, *reader;
    } formats[] = {{"pprof", "pprof"},
                   {"folded", "folded"},
                   {"umdh", "umdh-diff"},
                   {"svg", NULL},
                   {"csv", NULL}};
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    char *text = size ? lh_arena_copy(&arena, data, size) : NULL;
    if (!text)
        return 0;
    struct lh_weighing weighing = weighing_of(&arena, text, size);
    for (size_t i = 0; i < LH_COUNT(formats); i++) {
        const struct export_format *format;
        Lh__ExportReply *reply;
        if (export_format_named(formats[i].writer, &format) ||
            export_reply(&arena, format, &weighing, &reply))
            abort();
        if (formats[i].reader && !weighing.is_diff)
            check_total(formats[i].reader, lh_bytes_of_pb(reply->contents),
                        1000 * (int64_t)weighing.stacks.count);
    }
    return 0;
}
