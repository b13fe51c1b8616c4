#include "cli/names/module_search.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "agent/collect/debug_files.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/text.h"
#include "cli/files/file_walk.h"
#include "proto/debug_links.h"
#include "proto/executable.h"
#include "proto/module_id.h"

struct given_files {
    const char *with_dwarf, *without_dwarf;
};

/// -1 unless it is a regular file with a build-id.
static int open_identified(const char *path, struct lh_module_id *id)
{
    int fd = open_regular_file(path);
    if (fd >= 0 && !lh_build_id_of_file(fd, id))
        lh_close(&fd);
    return fd;
}

/// The first of the paths that has `id`, or -1. A path may be NULL.
static int open_first(const char *const *paths, size_t count, const char *id)
{
    for (size_t i = 0; i < count; i++) {
        struct lh_module_id found;
        int fd = open_identified(paths[i], &found);
        if (fd >= 0 && strcmp(found.text, id) == 0)
            return fd;
        lh_close(&fd);
    }
    return -1;
}

static struct lh_debug_links links_of(int fd)
{
    struct lh_debug_links links = {0};
    if (fd >= 0)
        lh_error_free(lh_debug_links_of_file(fd, &links));
    return links;
}

static bool is_binary(const char *path)
{
    LH_AUTO(lh_close) int fd = open_regular_file(path);
    struct lh_segments segments;
    return fd >= 0 && lh_executable_segments(fd, &segments) && segments.header.e_type != ET_CORE;
}

static struct lh_error *list_binary(struct module_search *search, const char *path, bool is_named)
{
    struct given_binary binary = {lh_arena_strdup(&search->arena, path), is_named};
    LH_TRY_ALLOC(binary.path && LH_PUSH(&search->arena, &search->binaries, binary));
    return NULL;
}

static struct lh_error *index_file(void *context, const struct walked_file *file)
{
    struct module_search *search = context;
    struct lh_module_id id;
    LH_AUTO(lh_close) int fd = open_identified(file->path, &id);
    bool has_code = is_binary(file->path);
    if (has_code)
        LH_TRY(list_binary(search, file->path, file->is_named));
    if (fd < 0 && (has_code || !file->is_named))
        return NULL;
    if (fd < 0 && access(file->path, R_OK))
        return lh_error_errno(errno, "cannot read %s", file->path);
    if (fd < 0)
        return lh_error_new(LH_MALFORMED, "%s is not an ELF file with a build-id", file->path);
    struct lh_map_entry *entry = lh_map_insert(&search->given, lh_hash_text(0, id.text));
    LH_TRY_ALLOC(entry);
    if (!entry->pointer)
        LH_TRY_ALLOC(entry->pointer = LH_NEW(&search->arena, struct given_files, 1));
    struct given_files *files = entry->pointer;
    const char **path = links_of(fd).has_dwarf ? &files->with_dwarf : &files->without_dwarf;
    if (!*path)
        LH_TRY_ALLOC(*path = lh_arena_strdup(&search->arena, file->path));
    return NULL;
}

struct lh_error *module_search_init(struct module_search *search, const struct invocation *call,
                                    const char *core_path)
{
    *search = (struct module_search){.core_path = core_path};
    for (size_t i = 0; i < call->shared.symbols.count; i++)
        LH_TRY(lh_error_wrap(file_walk(call->shared.symbols.items[i], index_file, search),
                             "--symbols"));
    return NULL;
}

void module_search_deinit(struct module_search *search)
{
    lh_map_deinit(&search->given);
    lh_arena_deinit(&search->arena);
}

static struct given_files given_for(const struct module_search *search, const char *id)
{
    const struct given_files *files = lh_map_get(&search->given, lh_hash_text(0, id));
    return files ? *files : (struct given_files){0};
}

const char *module_search_beside(struct module_search *search, const char *path, const char *suffix)
{
    int folder_len = (int)(lh_base_name(search->core_path) - search->core_path);
    return lh_arena_printf(&search->arena, "%.*s%s%s", folder_len, search->core_path,
                           lh_base_name(path), suffix);
}

static int open_debug(struct module_search *search, const struct debug_search *usual)
{
    const char *paths[] = {given_for(search, usual->id).with_dwarf,
                           module_search_beside(search, usual->binary.path, ".debug"),
                           module_search_beside(search, usual->binary.path, "")};
    int fd = debug_search_open(usual);
    for (size_t i = 0; i < LH_COUNT(paths) && !links_of(fd).has_dwarf; i++) {
        int other = open_first(&paths[i], 1, usual->id);
        if (other >= 0) {
            lh_close(&fd);
            fd = other;
        }
    }
    return fd;
}

/// `usual` has the file with the DWARF as its binary.
static int open_shared(struct module_search *search, const struct debug_search *usual)
{
    struct lh_debug_links links = links_of(usual->binary.fd);
    if (!*links.shared_id.text)
        return -1;
    struct given_files given = given_for(search, links.shared_id.text);
    const char *paths[] = {given.with_dwarf, given.without_dwarf,
                           module_search_beside(search, links.shared_path, "")};
    int fd = debug_search_open_shared(usual);
    return fd >= 0 ? fd : open_first(paths, LH_COUNT(paths), links.shared_id.text);
}

const char *module_absence(const char *path)
{
    if (access(path, F_OK) && errno != EACCES)
        return "it is not on this machine";
    return access(path, R_OK) ? "you may not read it" : "the file there is of another build";
}

void module_search_add_debug(struct module_search *search, const struct lh_module *module,
                             struct symbol_files *files)
{
    struct debug_search usual = {.arena = &search->arena,
                                 .debug_folder = SYSTEM_DEBUG_FOLDER,
                                 .id = module->id,
                                 .binary = {.fd = files->binary, .path = module->path}};
    if (!links_of(files->binary).has_dwarf)
        files->debug = open_debug(search, &usual);
    if (files->debug >= 0)
        usual.binary.fd = files->debug;
    files->shared_debug = open_shared(search, &usual);
}

struct found_module module_search_open(struct module_search *search, const struct lh_module *module)
{
    struct found_module found = {.files = {-1, -1, -1}};
    struct symbol_files *files = &found.files;
    if (strchr(module->id, '-')) {
        found.absence = "it has no build-id to tell the right file by";
        return found;
    }
    struct given_files given = given_for(search, module->id);
    const char *paths[] = {module->path, module_search_beside(search, module->path, ""),
                           given.without_dwarf, given.with_dwarf};
    files->binary = open_first(paths, LH_COUNT(paths), module->id);
    module_search_add_debug(search, module, files);
    if (files->binary < 0 && files->debug < 0)
        found.absence = module_absence(module->path);
    return found;
}

void found_module_close(struct found_module *found)
{
    lh_close(&found->files.binary);
    lh_close(&found->files.debug);
    lh_close(&found->files.shared_debug);
}
