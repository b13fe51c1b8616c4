#include "cli/text/symbols.h"

#include "base/text.h"
#include "cli/command.h"
#include "cli/names/symbol_tree.h"
#include "cli/remote/remote.h"
#include "cli/remote/symbol_upload.h"
#include "proto/question.h"

static struct lh_error *run_add(struct invocation *call)
{
    Lh__SymbolsAddReport report = LH__SYMBOLS_ADD_REPORT__INIT;
    LH_TRY(symbol_tree_survey(&call->arena, &call->words, &report));
    bool has_any = symbols_count_outcome(&report, LH__ADDED_FILE__OUTCOME__ADDED);
    if (has_any)
        LH_TRY(symbol_upload(call, &report));
    if (call->shared.json) {
        LH_TRY(screen_json(&call->out, &report.base));
    } else {
        LH_TRY(symbols_print_added(&call->arena, &report, &call->out));
        command_notes(call, report.notes, report.n_notes);
    }
    LH_TRY(screen_flush(&call->out));
    size_t failed = symbols_count_outcome(&report, LH__ADDED_FILE__OUTCOME__FAILED);
    if (failed)
        return lh_error_new(LH_FAILED, "%zu file%s could not be added", failed, lh_plural(failed));
    return has_any ? NULL : lh_error_new(LH_NOT_FOUND, "found no file with symbols and a build-id");
}

static struct lh_error *run_list(struct invocation *call)
{
    Lh__SymbolsListQuery query = LH__SYMBOLS_LIST_QUERY__INIT;
    query.match = call->words.count ? call->words.items[0] : NULL;
    query.limit = call->shared.limit;
    Lh__Answer *answer;
    LH_TRY(remote_ask(call, LH_QUERY(SYMBOLS_LIST, symbols_list, &query), &answer));
    if (call->shared.json)
        return screen_json(&call->out, &answer->symbols_list->base);
    if (!answer->symbols_list->n_builds)
        screen_say(&call->err,
                   "The server has no %sfile. 'leakhound symbols add PATH' uploads some.",
                   query.match ? "such " : "");
    return symbols_print_list(&call->arena, answer->symbols_list, &call->out);
}

static struct lh_error *run_missing(struct invocation *call)
{
    Lh__SymbolsMissingQuery query = LH__SYMBOLS_MISSING_QUERY__INIT;
    query.select = &call->shared.select;
    query.limit = call->shared.limit;
    LH_PB_SET(&query, all, call->shared.all);
    Lh__Answer *answer;
    LH_TRY(remote_ask(call, LH_QUERY(SYMBOLS_MISSING, symbols_missing, &query), &answer));
    const Lh__SymbolsMissingReply *reply = answer->symbols_missing;
    if (call->shared.json)
        return screen_json(&call->out, &reply->base);
    symbols_print_missing(reply, &call->out);
    if (!reply->n_modules && reply->live_bytes)
        screen_say(&call->out, "No module of these stacks lacks symbols.");
    command_notes(call, reply->notes, reply->n_notes);
    return NULL;
}

static const struct command add_command = {
    .name = "symbols add",
    .words_usage = "PATH...",
    .summary = "Upload debug files, unstripped binaries or a build tree",
    .description = "A folder is searched to any depth, and the best file of each build-id is sent "
                   "unless the server has as good a one. Stored stacks have their new names when "
                   "it returns. A file may have up to 4 GiB, and is kept for at least 90 days, "
                   "even if no node runs it yet. It needs an operator.",
    .examples = {{"In CI, before the binaries are stripped", "leakhound symbols add build/"},
                 {"One debug file", "leakhound symbols add checkout.debug"}},
    .min_words = 1,
    .max_words = ANY_WORDS,
    .takes = TAKES_JSON,
    .run = run_add,
};

static const struct command list_command = {
    .name = "symbols list",
    .words_usage = "[NAME]",
    .summary = "List the files that the server has for each build",
    .description = "The newest come first, with where each came from and what names it gives. "
                   "NAME is part of a module's name, or the start of a build-id.",
    .examples = {{"Did the release's symbols arrive?", "leakhound symbols list checkout"}},
    .max_words = 1,
    .takes = TAKES_LIMIT | TAKES_JSON,
    .run = run_list,
};

static const struct command missing_command = {
    .name = "symbols missing",
    .summary = "List the modules whose frames lack names or lines",
    .description = "It reads the latest snapshot of each running process, or of the ended ones if "
                   "none is running. The module with the most live bytes comes first, with its "
                   "build-id, the reason and the remedy.",
    .examples = {{"For one service", "leakhound symbols missing --service checkout"}},
    .takes = TAKES_SELECTION | TAKES_ALL | TAKES_LIMIT | TAKES_JSON,
    .run = run_missing,
};

const struct command symbols_command = {
    .name = "symbols",
    .summary = "Give the server debug files, and see which it lacks",
    .description = "The server fetches binaries and installed debug files from the nodes by "
                   "itself. For stripped programs, upload theirs, or start it with --debuginfod.",
    SUBCOMMANDS(&add_command, &list_command, &missing_command),
};
