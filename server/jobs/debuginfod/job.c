#include "server/jobs/debuginfod/job.h"

#include "base/buffer.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "proto/symbol_file.h"
#include "server/jobs/debuginfod/download.h"
#include "server/jobs/file_keeping.h"
#include "server/jobs/naming.h"
#include "server/store/modules.h"

enum { MOST_DOUBLINGS = 16, MAX_OUTCOME_BYTES = 512, FILE_TIMEOUT_MS = 30 * LH_MINUTE_MS };

struct step {
    const struct job_context *context;
    const struct debuginfod_job *job;
    struct lh_arena *arena;
    /// For each server, why it did not answer in this step, so that it costs only one time-out.
    const char **silences;
};

/// One module's turn.
struct search {
    const struct step *step;
    const struct stored_module *module;
    struct lh_arena arena;
    struct lh_buffer outcome;
    bool has_failed; // as opposed to being told that there is no such file
};

static void search_deinit(struct search *search)
{
    lh_arena_deinit(&search->arena);
    lh_buffer_deinit(&search->outcome);
}

struct lh_error *debuginfod_check_url(const char *url)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    return url_parse(&arena, url, NULL, &(struct url){0});
}

int64_t debuginfod_pause_ms(int64_t tries, bool was_answered)
{
    int64_t first_ms = was_answered ? 10 * LH_MINUTE_MS : 30 * LH_SECOND_MS;
    return LH_MIN(first_ms << LH_MIN(tries - 1, MOST_DOUBLINGS),
                  was_answered ? LH_DAY_MS : LH_HOUR_MS);
}

static struct lh_error *bring(struct search *search, size_t server, const struct url *url,
                              const char *id)
{
    const struct step *step = search->step;
    if (step->silences[server])
        return lh_error_new(LH_UNAVAILABLE, "%s", step->silences[server]);
    LH_AUTO(lh_close) int fd = -1;
    LH_TRY(create_scratch_file(step->job->scratch_folder, &fd));
    struct lh_error *err = download(url, FILE_TIMEOUT_MS, step->context->is_stopping, fd);
    if (err && err->code == LH_UNAVAILABLE) {
        step->silences[server] = lh_arena_strdup(step->arena, err->message);
        if (!*step->context->is_stopping)
            lh_log(LH_LOG_WARNING, "the debuginfod at %s: %s", url->origin, err->message);
    }
    LH_TRY(err);
    Lh__SymbolFile file = LH__SYMBOL_FILE__INIT;
    file.id = (char *)id;
    file.name = (char *)search->module->name;
    file.source = url->origin;
    LH_PB_SET(&file, origin, LH__SYMBOL_FILE__ORIGIN__DEBUGINFOD);
    LH_TRY(vet_file(&search->arena, fd, &file));
    LH_TRY(keep_file(step->context->store, fd, &file, step->context->is_stopping));
    runner_wake(step->context->runner, NAMING_JOB);
    return NULL;
}

/// Asks each server until one gives the file. `what` is "debuginfo" or "executable".
static struct lh_error *ask_for(struct search *search, const char *id, const char *what)
{
    const lh_texts *urls = &search->step->job->urls;
    char *path = lh_arena_printf(&search->arena, "/buildid/%s/%s", id, what);
    LH_TRY_ALLOC(path);
    for (size_t i = 0; i < urls->count; i++) {
        struct url url;
        LH_TRY(url_parse(&search->arena, urls->items[i], path, &url));
        struct lh_error *err = bring(search, i, &url, id);
        if (!err)
            return NULL;
        search->has_failed |= err->code == LH_UNAVAILABLE || err->code == LH_FAILED;
        lh_buffer_printf(&search->outcome, "%s%s from %s: %s", search->outcome.len ? "; " : "",
                         id == search->module->module_id ? what : "dwz file", url.origin,
                         err->message);
        lh_error_free(err);
    }
    return NULL;
}

static struct lh_error *take_stock(struct search *search, struct build_files *files)
{
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_read(search->step->context->store, &tx));
    return store_find_build_files(&tx, &search->arena, search->module->module_id, files);
}

/// What a debuginfod gave once it would give again, however poor.
static bool is_from_debuginfod(const struct build_files *files)
{
    const struct stored_file *best = files->debug.number ? &files->debug : &files->binary;
    return best->shown.origin == LH__SYMBOL_FILE__ORIGIN__DEBUGINFOD &&
           (files->debug.number || files->grade & LH_GRADE_ZSTD_DWARF);
}

static struct lh_error *ask_for_what_lacks(struct search *search)
{
    const char *id = search->module->module_id;
    struct build_files files;
    LH_TRY(take_stock(search, &files));
    if (!(files.grade & LH_GRADE_DWARF) && !is_from_debuginfod(&files)) {
        LH_TRY(ask_for(search, id, "debuginfo"));
        LH_TRY(take_stock(search, &files));
    }
    if (!files.grade && !search->has_failed) {
        LH_TRY(ask_for(search, id, "executable"));
        LH_TRY(take_stock(search, &files));
    }
    return files.lacking_dwz_id ? ask_for(search, files.lacking_dwz_id, "debuginfo") : NULL;
}

static struct lh_error *look_for(const struct step *step, struct stored_module *module)
{
    LH_AUTO(search_deinit) struct search search = {.step = step, .module = module};
    if (lh_is_build_id(module->module_id))
        LH_TRY(ask_for_what_lacks(&search));
    if (*step->context->is_stopping)
        return NULL;
    struct module_search_state *state = &module->search;
    state->outcome =
        search.outcome.len
            ? lh_text_clean_copy(step->arena, lh_buffer_text(&search.outcome), MAX_OUTCOME_BYTES)
            : NULL;
    state->due_unix_ms = lh_now_unix_ms() + debuginfod_pause_ms(++state->tries, !search.has_failed);
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_write(step->context->store, &tx));
    LH_TRY(store_update_module_search(&tx, module));
    return transaction_commit(&tx);
}

/// The settings may have changed since the builds were last asked for.
static struct lh_error *begin(const struct job_context *context, struct debuginfod_job *job)
{
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_write(context->store, &tx));
    LH_TRY(store_restart_module_searches(&tx));
    LH_TRY(transaction_commit(&tx));
    job->has_begun = true;
    return NULL;
}

struct lh_error *debuginfod_step(const struct job_context *context, int64_t now_unix_ms,
                                 int64_t *next_unix_ms)
{
    struct debuginfod_job *job = context->own;
    if (!job->urls.count)
        return NULL;
    if (!job->has_begun)
        LH_TRY(begin(context, job));
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    struct step step = {context, job, &arena, LH_NEW(&arena, const char *, job->urls.count)};
    LH_TRY_ALLOC(step.silences);
    stored_modules modules = {0};
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_read(context->store, &tx));
    LH_TRY(store_list_modules_to_search_for(&tx, &arena, now_unix_ms, &modules));
    transaction_end(&tx);
    for (size_t i = 0; i < modules.count && !*context->is_stopping; i++) {
        LH_TRY(look_for(&step, &modules.items[i]));
        *next_unix_ms = LH_MIN(*next_unix_ms, modules.items[i].search.due_unix_ms);
    }
    return NULL;
}
