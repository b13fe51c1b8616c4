#include "server/jobs/file_keeping.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "proto/module_id.h"
#include "proto/symbol_file.h"
#include "server/symbols/symbolize.h"

enum { STORED_PIECE_BYTES = 4 * LH_MIB };

struct lh_error *create_scratch_file(const char *folder, int *fd)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    char *path = lh_arena_printf(&arena, "%s/module.XXXXXX", folder);
    LH_TRY_ALLOC(path);
    *fd = mkostemp(path, O_CLOEXEC);
    if (*fd < 0)
        return lh_error_errno(errno, "cannot create a file in %s", folder);
    unlink(path);
    return NULL;
}

struct lh_error *open_stored_file(struct store *store, const char *folder, int64_t number, int *fd)
{
    LH_TRY(create_scratch_file(folder, fd));
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_read(store, &tx));
    return store_copy_file(&tx, number, *fd);
}

struct lh_error *vet_file(struct lh_arena *arena, int fd, Lh__SymbolFile *file)
{
    LH_TRY(lh_symbol_file_describe(arena, fd, file));
    struct lh_module_id id;
    if (!lh_build_id_of_file(fd, &id))
        return lh_error_new(LH_MALFORMED, "the file has no build-id");
    if (strcmp(id.text, file->id) != 0)
        return lh_error_new(LH_MALFORMED, "the file has the build-id %s, not %s", id.text,
                            file->id);
    // It is read only through a debug file that refers to it.
    if (file->form == LH__SYMBOL_FILE__FORM__DWZ)
        return NULL;
    struct symbol_result result;
    LH_TRY(symbolize(arena, (struct symbol_files){fd, -1, -1}, NULL, 0, &result));
    file->quality = result.quality;
    file->limitation = (char *)result.warning;
    // DWARF that cannot be read must not keep a sound file out, or put one out.
    if (result.quality < LH__NAME_QUALITY__LINES)
        file->grade &= ~(uint32_t)LH_GRADE_DWARF;
    return NULL;
}

struct lh_error *keep_file(struct store *store, int fd, const Lh__SymbolFile *file,
                           const atomic_bool *is_stopping)
{
    LH_AUTO(transaction_end) struct transaction tx = {0};
    bool is_wanted;
    LH_TRY(store_begin_write(store, &tx));
    LH_TRY(store_wants_file(&tx, file, &is_wanted));
    if (!is_wanted)
        return transaction_commit(&tx);
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    uint8_t *data = LH_NEW_UNSET(&arena, uint8_t, (size_t)LH_MIN(file->bytes, STORED_PIECE_BYTES));
    LH_TRY_ALLOC(data);
    struct arrival arrival = {.origin = file->origin, .source = file->source};
    for (int64_t position = 0; position < file->bytes; position += STORED_PIECE_BYTES) {
        // A commit for each piece, so that a large file does not hold up the agents' reports.
        if (position) {
            LH_TRY(transaction_commit(&tx));
            if (*is_stopping)
                return lh_error_new(LH_UNAVAILABLE, "the server is stopping");
            LH_TRY(store_begin_write(store, &tx));
        }
        struct lh_bytes piece = {data, (size_t)LH_MIN(file->bytes - position, STORED_PIECE_BYTES)};
        LH_TRY(lh_read_at(fd, (uint64_t)position, data, piece.len));
        LH_TRY(store_add_file_piece(&tx, &arrival, position, piece, lh_now_unix_ms()));
    }
    LH_TRY(store_finish_arrival(&tx, &arrival, file, &is_wanted));
    return transaction_commit(&tx);
}
