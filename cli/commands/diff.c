#include "server/analysis/diff.h"

#include <unistd.h>

#include "cli/command.h"
#include "cli/source.h"
#include "cli/text/stack_lists.h"

static bool is_snapshot_id(const char *word)
{
    return *word && !word[strspn(word, "0123456789")] && access(word, F_OK) != 0;
}

static struct lh_error *compare_files(struct invocation *call, const Lh__DiffQuery *query,
                                      Lh__DiffReply **reply)
{
    LH_AUTO(lh_fleet_deinit) struct lh_fleet before = {0};
    LH_AUTO(lh_fleet_deinit) struct lh_fleet after = {0};
    LH_TRY(source_read(call, &call->words.items[0], 1, &before));
    if (call->words.count == 1)
        return diff_over_time(&call->arena, &before, query, reply);
    LH_TRY(source_read(call, &call->words.items[1], 1, &after));
    return diff_between(&call->arena, &before, &after, query, reply);
}

static struct lh_error *compare(struct invocation *call, bool has_ids, Lh__DiffReply **reply)
{
    Lh__DiffQuery query = LH__DIFF_QUERY__INIT;
    query.select = &call->shared.select;
    query.limit = call->shared.limit;
    LH_PB_SET(&query, kind, call->shared.kind);
    if (has_ids) {
        query.before_id = call->words.items[0];
        query.after_id = call->words.items[1];
    } else if (call->words.count) {
        return compare_files(call, &query, reply);
    }
    Lh__Answer *answer;
    LH_TRY(source_ask(&call->arena, QUERY(DIFF, diff, &query), &answer));
    *reply = answer->diff;
    return NULL;
}

static struct lh_error *run_diff(struct invocation *call)
{
    size_t ids = 0;
    for (size_t i = 0; i < call->words.count; i++)
        ids += is_snapshot_id(call->words.items[i]);
    if (ids == 1)
        return lh_error_new(LH_USAGE, "a snapshot id can be compared only with a second id");
    Lh__DiffReply *reply;
    LH_TRY(compare(call, ids > 0, &reply));
    if (call->shared.json)
        return screen_json(&call->out, &reply->base);
    stack_list_print_diff(reply, call->shared.frames, &call->out);
    command_notes(call, reply->notes, reply->n_notes);
    return NULL;
}

const struct command diff_command = {
    .name = "diff",
    .words_usage = "[A B | FILE]",
    .summary = "Show which stacks grew or shrank",
    .description = "A and B are two ids from 'leakhound snapshot', or two files of snapshot lines. "
                   "Otherwise it compares each process's first and last snapshots in the time "
                   "range, or in FILE.",
    .examples = {{"Two snapshots", "leakhound diff 41 57"},
                 {"A day's change", "leakhound diff --service checkout --since 1d"},
                 {"Two files", "leakhound diff monday.jsonl friday.jsonl"}},
    .max_words = 2,
    .takes = TAKES_SELECTION | TAKES_KIND | TAKES_LIMIT | TAKES_FRAMES | TAKES_JSON,
    .run = run_diff,
};
