#include "server/jobs/naming.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "server/hub/deadline.h"
#include "server/jobs/effort.h"
#include "server/jobs/module_files.h"

enum {
    OFFSETS_PER_RUN = 1 << 16,
    FIRST_RETRY_MS = 2 * LH_SECOND_MS,
    MOST_RETRY_DOUBLINGS = 9,
    IDLE_PASS_MS = 10 * LH_MINUTE_MS,
    MAX_PROBLEM_BYTES = 512,
};

struct naming {
    struct module_files files;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    uint64_t passes_wanted, passes_done;
    uint64_t awaited_pass; // the last that a query waits for
    atomic_bool is_stopping;
};

/// For a file that can never be read: its addresses stay as module+offset, and are not tried again.
static struct lh_error *name_nothing(struct lh_arena *arena, const module_offsets *offsets,
                                     struct symbol_result *result)
{
    LH_TRY_ALLOC(result->locations = LH_NEW(arena, Lh__Location *, offsets->count));
    for (size_t i = 0; i < offsets->count; i++) {
        LH_TRY_ALLOC(result->locations[i] = lh_pb_new(arena, &lh__location__descriptor));
        result->locations[i]->offset = offsets->items[i];
    }
    return NULL;
}

static struct lh_error *look_up(struct naming *naming, struct lh_arena *arena,
                                struct stored_module *module, const module_offsets *offsets,
                                struct symbol_result *result)
{
    struct symbol_files files;
    LH_TRY(module_files_get(&naming->files, module, &files));
    struct lh_error *err = symbolize(arena, files, offsets->items, offsets->count, result);
    bool blames_file =
        err && (err->code == LH_MALFORMED || err->code == LH_UNSUPPORTED || err->code == LH_LIMIT);
    if (!blames_file)
        return err;
    result->warning = lh_arena_strdup(arena, err->message);
    lh_error_free(err);
    return name_nothing(arena, offsets, result);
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

/// Names up to OFFSETS_PER_RUN of the module's addresses, and saves how that went.
static struct lh_error *name_some(struct naming *naming, struct lh_arena *pass_arena,
                                  struct stored_module *module, bool *has_more)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    LH_AUTO(transaction_end) struct transaction tx = {0};
    module_offsets offsets = {0};
    LH_TRY(store_begin_read(naming->files.store, &tx));
    LH_TRY(store_list_unnamed_offsets(&tx, &arena, module->id, OFFSETS_PER_RUN, &offsets));
    transaction_end(&tx);

    struct symbol_result result = {0};
    struct lh_error *failure = look_up(naming, &arena, module, &offsets, &result);
    size_t named = failure ? 0 : offsets.count;
    note_outcome(pass_arena, module, failure ? failure->message : result.warning, failure != NULL);
    lh_error_free(failure);
    *has_more = named == OFFSETS_PER_RUN;

    LH_TRY(store_begin_write(naming->files.store, &tx));
    for (size_t i = 0; i < named; i++)
        LH_TRY(store_name_location(&tx, module->id, result.locations[i]));
    LH_TRY(store_update_module(&tx, module));
    return transaction_commit(&tx);
}

/// Lowers `*next_unix_ms` to when a module is next due.
static struct lh_error *run_pass(struct naming *naming, int64_t *next_unix_ms)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    LH_AUTO(transaction_end) struct transaction tx = {0};
    stored_modules modules = {0};
    LH_TRY(store_begin_read(naming->files.store, &tx));
    LH_TRY(store_list_unnamed_modules(&tx, &arena, &modules));
    transaction_end(&tx);
    for (size_t i = 0; i < modules.count; i++) {
        struct stored_module *module = &modules.items[i];
        for (bool is_due = module->retry_unix_ms <= lh_now_unix_ms();
             is_due && !naming->is_stopping;)
            LH_TRY(name_some(naming, &arena, module, &is_due));
        if (module->retry_unix_ms)
            *next_unix_ms = LH_MIN(*next_unix_ms, module->retry_unix_ms);
    }
    return NULL;
}

static void *run_thread(void *argument)
{
    struct naming *naming = argument;
    pthread_setname_np(pthread_self(), "naming");
    pthread_mutex_lock(&naming->lock);
    while (!naming->is_stopping) {
        uint64_t pass = naming->passes_wanted;
        pthread_mutex_unlock(&naming->lock);
        int64_t next_unix_ms = lh_now_unix_ms() + IDLE_PASS_MS, began_us = effort_us();
        lh_log_error(LH_LOG_ERROR, run_pass(naming, &next_unix_ms), "naming stacks");
        int64_t rest_ms = next_unix_ms - lh_now_unix_ms();
        struct timespec deadline = deadline_in(LH_MAX(rest_ms, 0));
        struct timespec soonest = deadline_in(effort_rest_ms(began_us));
        pthread_mutex_lock(&naming->lock);
        naming->passes_done = pass;
        pthread_cond_broadcast(&naming->changed);
        while (naming->awaited_pass <= pass && !naming->is_stopping &&
               deadline_wait(&naming->changed, &naming->lock, soonest)) {
        }
        while (naming->passes_wanted == pass && !naming->is_stopping &&
               deadline_wait(&naming->changed, &naming->lock, deadline)) {
        }
    }
    pthread_mutex_unlock(&naming->lock);
    return NULL;
}

struct lh_error *naming_create(struct store *store, struct roster *roster,
                               const char *scratch_folder, struct naming **created)
{
    struct naming *naming = malloc(sizeof *naming);
    LH_TRY_ALLOC(naming);
    *naming = (struct naming){
        .files = {.store = store, .roster = roster, .scratch_folder = scratch_folder},
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .passes_wanted = 1};
    deadline_condition_init(&naming->changed);
    int status = pthread_create(&naming->thread, NULL, run_thread, naming);
    if (status) {
        free(naming);
        return lh_error_errno(status, "cannot start a thread");
    }
    *created = naming;
    return NULL;
}

void naming_stop(struct naming *naming)
{
    if (!naming)
        return;
    pthread_mutex_lock(&naming->lock);
    naming->is_stopping = true;
    pthread_cond_broadcast(&naming->changed);
    pthread_mutex_unlock(&naming->lock);
}

void naming_destroy(struct naming *naming)
{
    if (!naming)
        return;
    naming_stop(naming);
    pthread_join(naming->thread, NULL);
    module_files_deinit(&naming->files);
    pthread_cond_destroy(&naming->changed);
    pthread_mutex_destroy(&naming->lock);
    free(naming);
}

void naming_wake(struct naming *naming)
{
    pthread_mutex_lock(&naming->lock);
    naming->passes_wanted++;
    pthread_cond_broadcast(&naming->changed);
    pthread_mutex_unlock(&naming->lock);
}

void naming_settle(struct naming *naming, int64_t timeout_ms)
{
    struct timespec deadline = deadline_in(timeout_ms);
    pthread_mutex_lock(&naming->lock);
    // A pass of its own: the caller may have seen a commit whose wake-up is still to come.
    uint64_t pass = naming->awaited_pass = ++naming->passes_wanted;
    pthread_cond_broadcast(&naming->changed);
    while (naming->passes_done < pass && !naming->is_stopping &&
           deadline_wait(&naming->changed, &naming->lock, deadline)) {
    }
    pthread_mutex_unlock(&naming->lock);
}
