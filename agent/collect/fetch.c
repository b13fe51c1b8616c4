#include "agent/collect/fetch.h"

#include <errno.h>
#include <sys/stat.h>

#include "agent/collect/debug_files.h"
#include "base/file.h"
#include "proto/control.h"

struct lh_error *fetch_piece_of(int fd, uint64_t offset, struct lh_arena *arena,
                                Lh__FilePiece *piece)
{
    struct stat file;
    if (fstat(fd, &file))
        return lh_error_errno(errno, "cannot size it");
    lh__file_piece__init(piece);
    piece->file_bytes = (uint64_t)file.st_size;
    offset = LH_MIN(offset, piece->file_bytes);
    piece->data.len = LH_MIN(piece->file_bytes - offset, (uint64_t)LH_FILE_PIECE_BYTES);
    LH_TRY_ALLOC(piece->data.data = LH_NEW(arena, uint8_t, piece->data.len));
    return lh_read_at(fd, offset, piece->data.data, piece->data.len);
}

struct lh_error *fetch_piece(struct modules *modules, const char *debug_folder,
                             const Lh__FetchCommand *command, struct lh_arena *arena,
                             Lh__FilePiece *piece)
{
    struct debug_search search = {
        .arena = arena, .debug_folder = debug_folder, .id = command->module};
    LH_TRY(modules_open(modules, command->module, &search.binary));
    LH_AUTO(lh_close) int binary = search.binary.fd;
    LH_AUTO(lh_close) int other = -1;
    const char *what = "binary";
    if (command->part == LH__FILE_PART__DEBUG) {
        other = debug_search_open(&search);
        what = "debug file";
    } else if (command->part == LH__FILE_PART__SHARED_DEBUG) {
        other = debug_search_open_shared(&search);
        what = "dwz file";
    } else if (command->part != LH__FILE_PART__BINARY) {
        return lh_error_new(LH_UNSUPPORTED, "this agent knows no file part %d", command->part);
    }
    int fd = command->part == LH__FILE_PART__BINARY ? binary : other;
    if (fd < 0)
        return lh_error_new(LH_NOT_FOUND, "this node has no %s for %s", what, search.binary.path);
    return lh_error_wrap(fetch_piece_of(fd, command->offset, arena, piece), "the %s for %s", what,
                         search.binary.path);
}
