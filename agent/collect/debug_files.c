#include "agent/collect/debug_files.h"

#include <sys/stat.h>

#include "agent/collect/proc/reach.h"
#include "base/file.h"
#include "base/text.h"
#include "proto/debug_links.h"

static bool is_the_binary(const struct debug_search *search, int fd)
{
    struct stat file, binary;
    return search->binary.fd >= 0 && fstat(fd, &file) == 0 &&
           fstat(search->binary.fd, &binary) == 0 && lh_is_same_file(&file, &binary);
}

/// Only a build-id ties two files together. A digest would also match a file that the process's
/// user could not read.
static bool is_build_id(const char *id)
{
    return strlen(id) > 2 && lh_module_id_is_valid(id) && lh_is_build_id(id);
}

/// The first of the paths, as the process or else the agent finds it, that has `id`; or -1.
static int open_first(const struct debug_search *search, const char *const *paths, size_t count,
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

static const char *path_by_build_id(const struct debug_search *search, const char *id)
{
    if (!is_build_id(id))
        return NULL;
    return lh_arena_printf(search->arena, "%s/.build-id/%.2s/%s.debug", search->debug_folder, id,
                           id + 2);
}

/// PREFIX, the folder of `path`, MIDDLE and NAME. NULL if `path` is.
static const char *beside(const struct debug_search *search, const char *prefix, const char *path,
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

int debug_search_open(const struct debug_search *search)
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

static int open_shared_of(const struct debug_search *search, int fd)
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

int debug_search_open_shared(const struct debug_search *search)
{
    int fd = open_shared_of(search, search->binary.fd);
    if (fd >= 0)
        return fd;
    LH_AUTO(lh_close) int debug = debug_search_open(search);
    return open_shared_of(search, debug);
}
