#include "server/jobs/module_files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "proto/module_id.h"
#include "server/jobs/fetch.h"

enum { MOST_NODES_ASKED = 3, STORED_PIECE_BYTES = 4 * LH_MIB };

static void close_parts(struct open_module *open)
{
    for (size_t part = 0; part < MODULE_FILE_PARTS; part++)
        lh_close(&open->fds[part]);
}

void module_files_deinit(struct module_files *files)
{
    for (size_t i = 0; i < MODULE_FILES_KEPT_OPEN; i++)
        if (files->open[i].id)
            close_parts(&files->open[i]);
}

static struct lh_error *create_scratch_file(const struct module_files *files, int *fd)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    char *path = lh_arena_printf(&arena, "%s/module.XXXXXX", files->scratch_folder);
    LH_TRY_ALLOC(path);
    *fd = mkostemp(path, O_CLOEXEC);
    if (*fd < 0)
        return lh_error_errno(errno, "cannot create a file in %s", files->scratch_folder);
    unlink(path);
    return NULL;
}

static struct lh_error *restore_parts(struct module_files *files, unsigned parts,
                                      struct open_module *open)
{
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_read(files->store, &tx));
    for (unsigned part = 0; part < MODULE_FILE_PARTS; part++) {
        if (parts & 1U << part) {
            LH_TRY(create_scratch_file(files, &open->fds[part]));
            LH_TRY(store_copy_file(&tx, open->id, (Lh__FilePart)part, open->fds[part]));
        }
    }
    return NULL;
}

/// A commit for each piece, so that a large file does not hold up the agents' reports.
static struct lh_error *save_part(struct module_files *files, const struct open_module *open,
                                  Lh__FilePart part)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    uint64_t file_bytes = (uint64_t)LH_MAX(0, lseek(open->fds[part], 0, SEEK_END));
    uint8_t *data = LH_NEW(&arena, uint8_t, LH_MIN(file_bytes, STORED_PIECE_BYTES));
    LH_TRY_ALLOC(data);
    for (uint64_t position = 0; position < file_bytes; position += STORED_PIECE_BYTES) {
        struct lh_bytes piece = {data, LH_MIN(file_bytes - position, STORED_PIECE_BYTES)};
        LH_TRY(lh_read_at(open->fds[part], position, data, piece.len));
        LH_AUTO(transaction_end) struct transaction tx = {0};
        LH_TRY(store_begin_write(files->store, &tx));
        LH_TRY(store_add_file_piece(&tx, open->id, part, position, piece));
        LH_TRY(transaction_commit(&tx));
    }
    return NULL;
}

/// `links` is what the file says of further ones; a file too damaged to say names none.
static struct lh_error *fetch_part(struct module_files *files, const struct fetch *fetch,
                                   struct open_module *open, struct lh_debug_links *links)
{
    int *fd = &open->fds[fetch->part];
    LH_TRY(create_scratch_file(files, fd));
    struct lh_error *err = fetch_file(files->roster, fetch, *fd);
    if (err) {
        lh_close(fd);
        return err;
    }
    struct lh_debug_links found;
    err = lh_debug_links_of_file(*fd, &found);
    if (!err)
        *links = found;
    lh_error_free(err);
    return NULL;
}

/// A file that the node lacks, or has wrong, leaves the others usable. Being cut off does not.
static struct lh_error *fetch_extra_part(struct module_files *files, const struct fetch *fetch,
                                         struct open_module *open, struct lh_debug_links *links)
{
    struct lh_error *err = fetch_part(files, fetch, open, links);
    if (!err || err->code == LH_UNAVAILABLE)
        return err;
    lh_log_error(err->code == LH_NOT_FOUND ? LH_LOG_DEBUG : LH_LOG_WARNING, err,
                 "%s: the debug file of %s", fetch->node, fetch->module_id);
    return NULL;
}

static struct lh_error *fetch_parts(struct module_files *files, const char *node,
                                    const char *module_id, struct open_module *open)
{
    struct fetch fetch = {node, module_id, LH__FILE_PART__BINARY, module_id};
    struct lh_debug_links links = {0};
    struct lh_error *no_binary = fetch_part(files, &fetch, open, &links);
    if (no_binary && no_binary->code == LH_UNAVAILABLE)
        return no_binary;
    fetch.part = LH__FILE_PART__DEBUG;
    struct lh_error *err = links.has_dwarf ? NULL : fetch_extra_part(files, &fetch, open, &links);
    if (!err && no_binary && open->fds[LH__FILE_PART__DEBUG] < 0)
        return no_binary;
    lh_error_free(no_binary);
    struct lh_module_id shared_id = links.shared_id;
    if (err || !*shared_id.text)
        return err;
    fetch = (struct fetch){node, module_id, LH__FILE_PART__SHARED_DEBUG, shared_id.text};
    return fetch_extra_part(files, &fetch, open, &links);
}

static struct lh_error *fetch_from_any(struct module_files *files,
                                       const struct stored_module *module, struct open_module *open)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    LH_AUTO(transaction_end) struct transaction tx = {0};
    node_names nodes = {0};
    LH_TRY(store_begin_read(files->store, &tx));
    LH_TRY(store_list_module_nodes(&tx, &arena, module->id, &nodes));
    transaction_end(&tx);
    struct lh_error *err = lh_error_new(LH_UNAVAILABLE, "no node that has it is connected");
    for (size_t i = 0, asked = 0; err && i < nodes.count && asked < MOST_NODES_ASKED; i++) {
        if (!roster_is_connected(files->roster, nodes.items[i]))
            continue;
        asked++;
        lh_error_free(err);
        close_parts(open);
        err = lh_error_wrap(fetch_parts(files, nodes.items[i], module->module_id, open),
                            "fetching it from %s", nodes.items[i]);
    }
    return err;
}

static struct lh_error *fetch_and_save(struct module_files *files, struct stored_module *module,
                                       struct open_module *open)
{
    LH_TRY(fetch_from_any(files, module, open));
    unsigned parts = 0;
    for (unsigned part = 0; part < MODULE_FILE_PARTS; part++) {
        if (open->fds[part] >= 0) {
            LH_TRY(save_part(files, open, (Lh__FilePart)part));
            parts |= 1U << part;
        }
    }
    module->parts = parts;
    return NULL;
}

/// The module's own slot, or else the one that has gone unused longest.
static struct open_module *slot_for(struct module_files *files, int64_t id)
{
    struct open_module *stalest = files->open;
    for (struct open_module *slot = stalest; slot < files->open + MODULE_FILES_KEPT_OPEN; slot++) {
        if (slot->id == id)
            return slot;
        if (slot->last_use < stalest->last_use)
            stalest = slot;
    }
    return stalest;
}

struct lh_error *module_files_get(struct module_files *files, struct stored_module *module,
                                  struct symbol_files *descriptors)
{
    struct open_module *slot = slot_for(files, module->id);
    if (slot->id != module->id || !module->parts) {
        struct open_module opened = {.id = module->id, .fds = {-1, -1, -1}};
        struct lh_error *err = module->parts ? restore_parts(files, module->parts, &opened)
                                             : fetch_and_save(files, module, &opened);
        if (err) {
            close_parts(&opened);
            return err;
        }
        if (slot->id)
            close_parts(slot);
        *slot = opened;
    }
    slot->last_use = ++files->uses;
    *descriptors = (struct symbol_files){.binary = slot->fds[LH__FILE_PART__BINARY],
                                         .debug = slot->fds[LH__FILE_PART__DEBUG],
                                         .shared_debug = slot->fds[LH__FILE_PART__SHARED_DEBUG]};
    return NULL;
}
