#include "agent/collect/fetch.h"

#include <errno.h>
#include <sys/stat.h>

#include "agent/collect/reach.h"
#include "base/file.h"
#include "base/text.h"

enum { PIECE_BYTES = 128 * LH_KIB }; // it is in memory twice as it is sent

struct search {
    struct lh_arena *arena;
    const char *debug_folder;
    const char *id;
    struct module_file binary;
};

static bool is_the_binary(const struct search *search, int fd)
{
    struct stat file, binary;
    return search->binary.fd >= 0 && fstat(fd, &file) == 0 &&
           fstat(search->binary.fd, &binary) == 0 && file.st_dev == binary.st_dev &&
           file.st_ino == binary.st_ino;
}

/// Only a build-id ties two files together. A digest would also match a file that the process's
/// user could not read.
static bool is_build_id(const char *id)
{
    return strlen(id) > 2 && lh_module_id_is_valid(id) && !strchr(id, '-');
}

/// The first of the paths, as the process or else the agent finds it, that has `id`; or -1.
static int open_first(const struct search *search, const char *const *paths, size_t count,
                      const char *id)
{
    for (size_t i = 0; is_build_id(id) && i < 2 * count; i++) {
        const char *path = paths[i / 2];
        LH_AUTO(lh_close) int pin = path ? reach_pin(i % 2 ? 0 : search->binary.pid, path) : -1;
        int fd = reach_open(pin);
        struct lh_module_id found = {""};
        if (fd >= 0 && !is_the_binary(search, fd))
            lh_error_free(lh_module_id_of_file(fd, &found));
        if (lh_text_equal(found.text, id))
            return fd;
        lh_close(&fd);
    }
    return -1;
}

static const char *path_by_build_id(const struct search *search, const char *id)
{
    if (!is_build_id(id))
        return NULL;
    return lh_arena_printf(search->arena, "%s/.build-id/%.2s/%s.debug", search->debug_folder, id,
                           id + 2);
}

/// PREFIX, the folder of `path`, MIDDLE and NAME. NULL if `path` is.
static const char *beside(const struct search *search, const char *prefix, const char *path,
                          const char *middle, const char *name)
{
    if (!path)
        return NULL;
    int folder_len = (int)(lh_base_name(path) - path);
    return lh_arena_printf(search->arena, "%s%.*s%s%s", prefix, folder_len, path, middle, name);
}

static void read_links(int fd, struct lh_debug_links *links)
{
    struct lh_error *err = fd < 0 ? NULL : lh_debug_links_of_file(fd, links);
    if (fd < 0 || err)
        *links = (struct lh_debug_links){0};
    lh_error_free(err);
}

static int open_debug(const struct search *search)
{
    struct lh_debug_links links;
    read_links(search->binary.fd, &links);
    const char *paths[7] = {path_by_build_id(search, search->id)};
    size_t count = 1;
    const char *names[] = {search->binary.path, reach_true_path(search->arena, search->binary.fd)};
    for (size_t i = 0; *links.debug_name && i < LH_COUNT(names); i++) {
        paths[count++] = beside(search, "", names[i], "", links.debug_name);
        paths[count++] = beside(search, "", names[i], ".debug/", links.debug_name);
        paths[count++] = beside(search, search->debug_folder, names[i], "", links.debug_name);
    }
    return open_first(search, paths, count, search->id);
}

static int open_shared_of(const struct search *search, int fd)
{
    struct lh_debug_links links;
    read_links(fd, &links);
    const char *paths[] = {
        *links.shared_path == '/'
            ? links.shared_path
            : beside(search, "", reach_true_path(search->arena, fd), "", links.shared_path),
        path_by_build_id(search, links.shared_id.text),
    };
    return open_first(search, paths, LH_COUNT(paths), links.shared_id.text);
}

static int open_shared(const struct search *search)
{
    int fd = open_shared_of(search, search->binary.fd);
    if (fd >= 0)
        return fd;
    LH_AUTO(lh_close) int debug = open_debug(search);
    return open_shared_of(search, debug);
}

static struct lh_error *read_piece(int fd, uint64_t offset, struct lh_arena *arena,
                                   Lh__FilePiece *piece)
{
    struct stat file;
    if (fstat(fd, &file))
        return lh_error_errno(errno, "cannot size it");
    lh__file_piece__init(piece);
    piece->file_bytes = (uint64_t)file.st_size;
    offset = LH_MIN(offset, piece->file_bytes);
    piece->data.len = LH_MIN(piece->file_bytes - offset, (uint64_t)PIECE_BYTES);
    LH_TRY_ALLOC(piece->data.data = LH_NEW(arena, uint8_t, piece->data.len));
    return lh_read_at(fd, offset, piece->data.data, piece->data.len);
}

struct lh_error *fetch_piece(struct modules *modules, const char *debug_folder,
                             const Lh__FetchCommand *command, struct lh_arena *arena,
                             Lh__FilePiece *piece)
{
    struct search search = {.arena = arena, .debug_folder = debug_folder, .id = command->module};
    LH_TRY(modules_open(modules, command->module, &search.binary));
    LH_AUTO(lh_close) int binary = search.binary.fd;
    LH_AUTO(lh_close) int other = -1;
    const char *what = "binary";
    if (command->part == LH__FILE_PART__DEBUG) {
        other = open_debug(&search);
        what = "debug file";
    } else if (command->part == LH__FILE_PART__SHARED_DEBUG) {
        other = open_shared(&search);
        what = "dwz file";
    } else if (command->part != LH__FILE_PART__BINARY) {
        return lh_error_new(LH_UNSUPPORTED, "this agent knows no file part %d", command->part);
    }
    int fd = command->part == LH__FILE_PART__BINARY ? binary : other;
    if (fd < 0)
        return lh_error_new(LH_NOT_FOUND, "this node has no %s for %s", what, search.binary.path);
    return lh_error_wrap(read_piece(fd, command->offset, arena, piece), "the %s for %s", what,
                         search.binary.path);
}
