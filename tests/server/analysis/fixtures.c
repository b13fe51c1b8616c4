#include "tests/server/analysis/fixtures.h"

#include "base/hash.h"

static const char *cut_at(char *text, char mark)
{
    char *at = strrchr(text, mark);
    if (!at)
        return NULL;
    *at = '\0';
    return at + 1;
}

static struct lh_frame parse_frame(char *text)
{
    struct lh_frame frame = {.function = text};
    frame.module = frame.module_id = cut_at(text, '@');
    const char *line = cut_at(text, '#');
    frame.line = line ? strtoul(line, NULL, 10) : 0;
    if (*text == '?') {
        frame.function = NULL;
        frame.function_start = strtoull(text + 1, &text, 16);
        frame.offset = frame.function_start + strtoull(text, NULL, 16);
        frame.has_offset = true;
    }
    return frame;
}

uint64_t fixture_stack(struct lh_fleet *fleet, const char *frames)
{
    uint64_t id = lh_hash_text(0, frames);
    if (lh_map_get(&fleet->stacks, id))
        return id;
    LH_VECTOR(struct lh_frame) parsed = {0};
    char *rest = lh_arena_strdup(&fleet->arena, frames);
    struct lh_stack *stack = LH_NEW(&fleet->arena, struct lh_stack, 1);
    assert_true(rest && stack);
    while (rest && *rest)
        assert_true(LH_PUSH(&fleet->arena, &parsed, parse_frame(strsep(&rest, ";"))));
    *stack = (struct lh_stack){.frames = parsed.items, .depth = parsed.count};
    assert_true(lh_map_put(&fleet->stacks, id, stack));
    return id;
}

struct lh_history *fixture_process(struct lh_fleet *fleet, const char *node, int64_t pid)
{
    struct lh_history process = {.node = node,
                                 .service = "shop",
                                 .pid = pid,
                                 .started_unix_ms = EPOCH_UNIX_MS,
                                 .observed_since_unix_ms = EPOCH_UNIX_MS};
    assert_true(LH_PUSH(&fleet->arena, &fleet->processes, process));
    return &fleet->processes.items[fleet->processes.count - 1];
}

struct lh_snapshot *fixture_snapshot(struct lh_fleet *fleet, struct lh_history *process,
                                     double age_s, const struct lh_row *rows, size_t count)
{
    struct lh_row *copy = lh_arena_copy(&fleet->arena, rows, count * sizeof *rows);
    assert_non_null(copy);
    assert_ok(lh_rows_normalize(&fleet->arena, copy, &count));
    int64_t age_ms = (int64_t)(1000 * age_s);
    struct lh_snapshot snapshot = {.time_unix_ms = process->observed_since_unix_ms + age_ms,
                                   .age_ms = age_ms,
                                   .sample_bytes = 1,
                                   .rows = copy,
                                   .row_count = count};
    assert_true(LH_PUSH(&fleet->arena, &process->snapshots, snapshot));
    return &process->snapshots.items[process->snapshots.count - 1];
}

struct lh_snapshot *fixture_holdings(struct lh_fleet *fleet, double age_s,
                                     const struct holding *holdings)
{
    LH_VECTOR(struct lh_row) rows = {0};
    for (; holdings->frames; holdings++) {
        struct lh_row row = {.stack = fixture_stack(fleet, holdings->frames),
                             .kind = holdings->kind,
                             .live_bytes = holdings->bytes,
                             .live_count = holdings->count,
                             .samples = holdings->count};
        assert_true(LH_PUSH(&fleet->arena, &rows, row));
    }
    struct lh_history *process = &fleet->processes.items[fleet->processes.count - 1];
    return fixture_snapshot(fleet, process, age_s, rows.items, rows.count);
}
