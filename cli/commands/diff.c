#include "server/analysis/diff.h"

#include "cli/files/compared_files.h"
#include "cli/files/source.h"
#include "cli/remote/remote.h"
#include "cli/text/stack_lists.h"
#include "proto/question.h"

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

static struct lh_error *compare_files(struct invocation *call, Lh__DiffQuery *query,
                                      Lh__DiffReply **reply)
{
    LH_AUTO(compared_files_deinit) struct compared_files files = {0};
    LH_TRY(compared_files_read(call, query, &files));
    LH_TRY(diff_between(&call->arena, &files.before, files.later, query, reply));
    return compared_files_settle_diff(call, &files, *reply);
}

static struct lh_error *compare(struct invocation *call, bool has_ids, Lh__DiffReply **reply)
{
    const struct settings *settings = call->settings;
    Lh__DiffQuery query = LH__DIFF_QUERY__INIT;
    query.select = &call->shared.select;
    query.limit = call->shared.limit;
    query.kind = call->shared.kind;
    query.has_kind = call->shared.is_kind_given;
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
    LH_TRY(remote_ask(call, LH_QUERY(DIFF, diff, &query), &answer));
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
