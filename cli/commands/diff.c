#include "server/analysis/diff.h"

#include <unistd.h>

#include "base/calendar.h"
#include "cli/command.h"
#include "cli/file_notes.h"
#include "cli/source.h"
#include "cli/text/stack_lists.h"
#include "proto/pb.h"
#include "server/analysis/selection.h"

struct settings {
    char *from_version, *to_version;
};

static const struct settings defaults = {0};

static const struct lh_option options[] = {
    {"from-version", "VERSION", LH_OPTION_TEXT, offsetof(struct settings, from_version),
     "Compare this version's mean process"},
    {"to-version", "VERSION", LH_OPTION_TEXT, offsetof(struct settings, to_version),
     "with this version's, at the same age"},
};

static bool is_snapshot_id(const char *word)
{
    return *word && !word[strspn(word, "0123456789")] && access(word, F_OK) != 0;
}

static struct lh_error *read_side(struct invocation *call, char *path, struct lh_fleet *fleet)
{
    size_t ended;
    LH_TRY(source_read(call, &path, 1, fleet));
    return selection_prefer_running(fleet, &ended);
}

static struct lh_error *settle_times(struct invocation *call, Lh__DiffReply *reply)
{
    if (!reply->has_before_time_unix_ms || !reply->has_after_time_unix_ms)
        return NULL;
    int64_t room_ms = LH_LATEST_UNIX_MS - reply->before_time_unix_ms;
    if (call->shared.every_ms)
        reply->after_time_unix_ms =
            reply->before_time_unix_ms + LH_MIN(call->shared.every_ms, room_ms);
    if (reply->after_time_unix_ms < reply->before_time_unix_ms)
        LH_TRY_ALLOC(LH_PB_SAY(&call->arena, reply, notes,
                               "The second file is dated before the first; they are compared in "
                               "the order given."));
    return NULL;
}

static struct lh_error *compare_two_files(struct invocation *call, Lh__DiffQuery *query,
                                          Lh__DiffReply **reply)
{
    LH_AUTO(lh_fleet_deinit) struct lh_fleet before = {0};
    LH_AUTO(lh_fleet_deinit) struct lh_fleet after = {0};
    LH_TRY_ALLOC(call->held_notes = LH_NEW(&call->arena, struct file_notes, 1));
    LH_TRY(read_side(call, call->words.items[0], &before));
    LH_TRY(read_side(call, call->words.items[1], &after));
    LH_TRY(file_notes_say(call, call->held_notes));
    query->kind = call->shared.kind;
    LH_TRY(diff_between(&call->arena, &before, &after, query, reply));
    return settle_times(call, *reply);
}

static struct lh_error *compare_files(struct invocation *call, Lh__DiffQuery *query,
                                      Lh__DiffReply **reply)
{
    if (call->words.count == 2 && !query->from_version)
        return compare_two_files(call, query, reply);
    LH_AUTO(lh_fleet_deinit) struct lh_fleet fleet = {0};
    LH_TRY(source_read(call, call->words.items, call->words.count, &fleet));
    query->kind = call->shared.kind;
    return query->from_version ? diff_versions(&call->arena, &fleet, &fleet, query, reply)
                               : diff_over_time(&call->arena, &fleet, query, reply);
}

static struct lh_error *compare(struct invocation *call, bool has_ids, Lh__DiffReply **reply)
{
    const struct settings *settings = call->settings;
    Lh__DiffQuery query = LH__DIFF_QUERY__INIT;
    query.select = &call->shared.select;
    query.limit = call->shared.limit;
    LH_PB_SET(&query, kind, call->shared.kind);
    LH_PB_SET(&query, by, call->shared.by);
    query.from_version = settings->from_version;
    query.to_version = settings->to_version;
    if (has_ids) {
        query.before_id = call->words.items[0];
        query.after_id = call->words.items[1];
    }
    LH_TRY(diff_check(&query));
    if (!has_ids && call->words.count)
        return compare_files(call, &query, reply);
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
    if (ids && (ids != 2 || call->words.count != 2))
        return lh_error_new(LH_USAGE, "a snapshot id can be compared only with a second id");
    LH_TRY(source_check_paths(call->words.items, call->words.count));
    Lh__DiffReply *reply;
    LH_TRY(compare(call, ids > 0, &reply));
    if (call->shared.json)
        return screen_json(&call->out, &reply->base);
    if (reply->by == LH__GROUPING__STACK)
        stack_list_print_diff(reply, call->shared.frames, &call->out);
    else
        LH_TRY(stack_list_tabulate_diff(&call->arena, reply, &call->out));
    command_notes(call, reply->notes, reply->n_notes);
    return NULL;
}

const struct command diff_command = {
    .name = "diff",
    .words_usage = "[A B | FILE...]",
    .summary = "Show which stacks grew or shrank",
    .description =
        "A and B are two ids from 'leakhound snapshot', or two files: cores, snapshot lines, "
        "folded stacks, or what UMDH, SOS, pprof, jemalloc or gperftools wrote. Otherwise it "
        "compares each process's first and last snapshots in the time range or in the FILEs, or "
        "else two versions. A change that sampling alone could explain is marked 'within noise'.",
    .examples = {{"Two snapshots", "leakhound diff 41 57"},
                 {"A day's change", "leakhound diff --service checkout --since 1d"},
                 {"What a release changed",
                  "leakhound diff --service shop --from-version 7 --to-version 8"},
                 {"Two files", "leakhound diff monday.jsonl friday.jsonl"}},
    .max_words = ANY_WORDS,
    OWN_OPTIONS(options, defaults),
    .takes = TAKES_SELECTION | TAKES_KIND | TAKES_BY | TAKES_LIMIT | TAKES_FRAMES | TAKES_SYMBOLS |
             TAKES_FILES | TAKES_JSON,
    .run = run_diff,
};
