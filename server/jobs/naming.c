#include "server/jobs/naming.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "server/jobs/module_files.h"

enum {
    OFFSETS_PER_RUN = 1 << 16,
    FIRST_RETRY_MS = 2 * LH_SECOND_MS,
    MOST_RETRY_DOUBLINGS = 9,
    MAX_PROBLEM_BYTES = 512,
};

/// For a file that can never be read: its addresses stay as module+offset, and are not tried again.
static struct lh_error *name_nothing(struct lh_arena *arena, const struct address_page *page,
                                     struct symbol_result *result)
{
    LH_TRY_ALLOC(result->locations = LH_NEW(arena, Lh__Location *, page->offsets.count));
    for (size_t i = 0; i < page->offsets.count; i++) {
        LH_TRY_ALLOC(result->locations[i] = lh_pb_new(arena, &lh__location__descriptor));
        result->locations[i]->offset = page->offsets.items[i];
    }
    return NULL;
}

static struct lh_error *look_up(const struct job_context *context, struct lh_arena *arena,
                                struct stored_module *module, const struct address_page *page,
                                struct symbol_result *result)
{
    struct symbol_files descriptors;
    LH_TRY(module_files_get(context, module, &descriptors));
    struct lh_error *err =
        symbolize(arena, descriptors, page->offsets.items, page->offsets.count, result);
    bool blames_file =
        err && (err->code == LH_MALFORMED || err->code == LH_UNSUPPORTED || err->code == LH_LIMIT);
    if (!blames_file)
        return err;
    result->warning = lh_arena_strdup(arena, err->message);
    lh_error_free(err);
    return name_nothing(arena, page, result);
}

static void note_outcome(struct lh_arena *arena, struct stored_module *module, const char *problem,
                         bool has_failed)
{
    if (problem && !module->problem)
        lh_log(LH_LOG_INFO, "symbols of %s (%s): %s", module->name, module->module_id, problem);
    module->problem = problem ? lh_text_clean_copy(arena, problem, MAX_PROBLEM_BYTES) : NULL;
    int64_t delay_ms = (int64_t)FIRST_RETRY_MS << LH_MIN(module->failures, MOST_RETRY_DOUBLINGS);
    module->retry_unix_ms = has_failed ? lh_now_unix_ms() + delay_ms : 0;
    module->failures = has_failed ? module->failures + 1 : 0;
}

/// By names first, then by lines.
static size_t worth_of(const Lh__Location *location)
{
    size_t names = 0;
    bool has_line = false;
    for (size_t i = 0; i < location->n_functions; i++) {
        names += location->functions[i]->name != NULL;
        has_line |= location->functions[i]->has_line;
    }
    return 2 * names + has_line;
}

/// Names the next page of the module's addresses, and saves how that went.
static struct lh_error *name_some(const struct job_context *context, struct lh_arena *pass_arena,
                                  struct stored_module *module, struct address_page *page,
                                  bool *has_more)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_read(context->store, &tx));
    LH_TRY(store_list_addresses(&tx, &arena, page));
    transaction_end(&tx);

    struct symbol_result result = {0};
    struct lh_error *failure = look_up(context, &arena, module, page, &result);
    size_t named = failure ? 0 : page->offsets.count;
    *has_more = named == OFFSETS_PER_RUN;
    if (failure || named) {
        note_outcome(pass_arena, module, failure ? failure->message : result.warning,
                     failure != NULL);
        module->quality = result.quality;
    }
    if (!failure && !*has_more)
        module->named_edition = module->edition;
    lh_error_free(failure);

    LH_TRY(store_begin_write(context->store, &tx));
    // Names outlive the file that gave them, so the best file of today may be a poorer one.
    for (size_t i = 0; i < named; i++)
        if (!page->known.items[i] ||
            worth_of(result.locations[i]) >= worth_of(page->known.items[i]))
            LH_TRY(store_name_location(&tx, module->id, result.locations[i]));
    LH_TRY(store_update_module(&tx, module));
    return transaction_commit(&tx);
}

static struct lh_error *name_module(const struct job_context *context, struct lh_arena *pass_arena,
                                    struct stored_module *module)
{
    struct address_page page = {.module = module->id,
                                .most = OFFSETS_PER_RUN,
                                .with_named = module->edition > module->named_edition,
                                .next = INT64_MIN};
    for (bool has_more = true; has_more && !*context->is_stopping;)
        LH_TRY(name_some(context, pass_arena, module, &page, &has_more));
    if (module->quality < LH__NAME_QUALITY__INLINES &&
        module->search.due_unix_ms <= lh_now_unix_ms())
        runner_wake(context->runner, DEBUGINFOD_JOB);
    return NULL;
}

struct lh_error *naming_step(const struct job_context *context, LH_UNUSED int64_t now_unix_ms,
                             int64_t *next_unix_ms)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    LH_AUTO(transaction_end) struct transaction tx = {0};
    stored_modules modules = {0};
    LH_TRY(store_begin_read(context->store, &tx));
    LH_TRY(store_list_unnamed_modules(&tx, &arena, &modules));
    transaction_end(&tx);
    for (size_t i = 0; i < modules.count; i++) {
        struct stored_module *module = &modules.items[i];
        if (module->retry_unix_ms <= lh_now_unix_ms())
            LH_TRY(name_module(context, &arena, module));
        if (module->retry_unix_ms)
            *next_unix_ms = LH_MIN(*next_unix_ms, module->retry_unix_ms);
    }
    return NULL;
}
