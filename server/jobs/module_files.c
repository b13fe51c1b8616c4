#include "server/jobs/module_files.h"

#include "base/file.h"
#include "base/log.h"
#include "proto/symbol_file.h"
#include "server/jobs/fetch.h"
#include "server/jobs/file_keeping.h"

enum { MOST_NODES_ASKED = 3, PART_COUNT = LH__FILE_PART__SHARED_DEBUG + 1 };

/// What one node has given, by FilePart.
struct haul {
    const struct job_context *job;
    const struct stored_module *module;
    struct lh_arena arena;
    const char *node;
    int fds[PART_COUNT];
    Lh__SymbolFile files[PART_COUNT];
};

static void close_parts(struct haul *haul)
{
    for (size_t part = 0; part < PART_COUNT; part++)
        lh_close(&haul->fds[part]);
}

static void haul_deinit(struct haul *haul)
{
    close_parts(haul);
    lh_arena_deinit(&haul->arena);
}

void module_files_deinit(struct module_files *files)
{
    for (size_t i = 0; i < MODULE_FILES_KEPT_OPEN; i++)
        if (files->open[i].number)
            lh_close(&files->open[i].fd);
}

static struct lh_error *fetch_part(struct haul *haul, Lh__FilePart part, const char *id)
{
    const struct module_files *files = haul->job->own;
    Lh__SymbolFile *file = &haul->files[part];
    lh__symbol_file__init(file);
    int *fd = &haul->fds[part];
    LH_TRY(create_scratch_file(files->scratch_folder, fd));
    struct fetch fetch = {haul->node, haul->module->module_id, part, id};
    struct lh_error *err = fetch_file(haul->job->roster, &fetch, *fd);
    if (err) {
        lh_close(fd);
        return err;
    }
    file->id = (char *)id;
    file->name = (char *)haul->module->name;
    file->source = (char *)haul->node;
    LH_PB_SET(file, origin, LH__SYMBOL_FILE__ORIGIN__NODE);
    // A damaged file is kept too: the symbolizer says what is wrong, and any sound one outdoes it.
    lh_error_free(lh_symbol_file_describe(&haul->arena, *fd, file));
    if (part == LH__FILE_PART__SHARED_DEBUG)
        file->form = LH__SYMBOL_FILE__FORM__DWZ;
    else if (file->form == LH__SYMBOL_FILE__FORM__DWZ)
        file->form = LH__SYMBOL_FILE__FORM__BINARY;
    return NULL;
}

/// A file that the node lacks, or has wrong, leaves the others usable. Being cut off does not.
static struct lh_error *fetch_extra_part(struct haul *haul, Lh__FilePart part, const char *id)
{
    struct lh_error *err = fetch_part(haul, part, id);
    if (!err || err->code == LH_UNAVAILABLE)
        return err;
    lh_log_error(err->code == LH_NOT_FOUND ? LH_LOG_DEBUG : LH_LOG_WARNING, err,
                 "%s: the debug file of %s", haul->node, haul->module->module_id);
    return NULL;
}

static struct lh_error *fetch_parts(struct haul *haul)
{
    const char *id = haul->module->module_id;
    struct lh_error *no_binary = fetch_part(haul, LH__FILE_PART__BINARY, id);
    if (no_binary && no_binary->code == LH_UNAVAILABLE)
        return no_binary;
    const Lh__SymbolFile *best = &haul->files[LH__FILE_PART__BINARY];
    struct lh_error *err =
        best->grade & LH_GRADE_DWARF ? NULL : fetch_extra_part(haul, LH__FILE_PART__DEBUG, id);
    if (haul->fds[LH__FILE_PART__DEBUG] >= 0)
        best = &haul->files[LH__FILE_PART__DEBUG];
    else if (!err && no_binary)
        return no_binary;
    lh_error_free(no_binary);
    if (err || !best->dwz_id)
        return err;
    return fetch_extra_part(haul, LH__FILE_PART__SHARED_DEBUG, best->dwz_id);
}

static struct lh_error *fetch_from_any(struct haul *haul)
{
    LH_AUTO(transaction_end) struct transaction tx = {0};
    node_names nodes = {0};
    LH_TRY(store_begin_read(haul->job->store, &tx));
    LH_TRY(store_list_module_nodes(&tx, &haul->arena, haul->module->id, &nodes));
    transaction_end(&tx);
    struct lh_error *err = lh_error_new(
        LH_UNAVAILABLE, nodes.count ? "no node that has it is connected" : "no node has it");
    for (size_t i = 0, asked = 0; err && i < nodes.count && asked < MOST_NODES_ASKED; i++) {
        if (!roster_is_connected(haul->job->roster, nodes.items[i]))
            continue;
        asked++;
        lh_error_free(err);
        close_parts(haul);
        haul->node = nodes.items[i];
        err = lh_error_wrap(fetch_parts(haul), "fetching it from %s", haul->node);
    }
    return err;
}

static struct lh_error *fetch_and_keep(const struct job_context *job, struct stored_module *module)
{
    LH_AUTO(haul_deinit) struct haul haul = {.job = job, .module = module, .fds = {-1, -1, -1}};
    LH_TRY(fetch_from_any(&haul));
    for (size_t part = 0; part < PART_COUNT; part++)
        if (haul.fds[part] >= 0)
            LH_TRY(keep_file(job->store, haul.fds[part], &haul.files[part], job->is_stopping));
    module->is_fetched = true;
    // Addresses that were named before, of this module or by this dwz file, may now be due again.
    runner_wake(job->runner, job->name);
    return NULL;
}

/// The file's own slot, or else the one that has gone unused longest.
static struct open_file *slot_for(struct module_files *files, int64_t number)
{
    struct open_file *stalest = files->open;
    for (struct open_file *slot = stalest; slot < files->open + MODULE_FILES_KEPT_OPEN; slot++) {
        if (slot->number == number)
            return slot;
        if (slot->last_use < stalest->last_use)
            stalest = slot;
    }
    return stalest;
}

static struct lh_error *borrow(const struct job_context *job, int64_t number, int *borrowed)
{
    struct module_files *files = job->own;
    *borrowed = -1;
    if (!number)
        return NULL;
    struct open_file *slot = slot_for(files, number);
    if (slot->number != number) {
        int fd = -1;
        struct lh_error *err = open_stored_file(job->store, files->scratch_folder, number, &fd);
        if (err) {
            lh_close(&fd);
            return err;
        }
        if (slot->number)
            lh_close(&slot->fd);
        *slot = (struct open_file){.number = number, .fd = fd};
    }
    slot->last_use = ++files->uses;
    *borrowed = slot->fd;
    return NULL;
}

static struct lh_error *find(struct store *store, struct lh_arena *arena, const char *id,
                             struct build_files *stored)
{
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_read(store, &tx));
    return store_find_build_files(&tx, arena, id, stored);
}

struct lh_error *module_files_get(const struct job_context *job, struct stored_module *module,
                                  struct symbol_files *descriptors)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    struct build_files stored;
    LH_TRY(find(job->store, &arena, module->module_id, &stored));
    bool has_any = stored.binary.number || stored.debug.number;
    bool has_all = stored.grade & LH_GRADE_DWARF && !stored.lacking_dwz_id;
    if (!has_any || (!has_all && !module->is_fetched)) {
        struct lh_error *err = fetch_and_keep(job, module);
        if (err && !has_any)
            return err;
        lh_log_error(LH_LOG_DEBUG, err, "better files for %s", module->name);
        LH_TRY(find(job->store, &arena, module->module_id, &stored));
    }
    LH_TRY(borrow(job, stored.binary.number, &descriptors->binary));
    LH_TRY(borrow(job, stored.debug.number, &descriptors->debug));
    return borrow(job, stored.dwz.number, &descriptors->shared_debug);
}
