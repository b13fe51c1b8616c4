#include "cli/names/profile_names.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/hash.h"
#include "base/text.h"
#include "cli/files/file_walk.h"
#include "cli/names/binary_fit.h"
#include "proto/frames.h"
#include "proto/module_id.h"
#include "server/formats/format.h"

/// One file of one profile.
struct lookup {
    struct profile_names *names;
    struct reading *reading;
    const struct mapped_file *file;
    int64_t profile_unix_ms;
    const char *refused_path, *refusal; // of the first binary that was there
};

void profile_names_deinit(struct profile_names *names)
{
    module_search_deinit(&names->search);
    lh_map_deinit(&names->known);
}

static bool is_later(struct timespec time, int64_t unix_ms)
{
    return (double)time.tv_sec * 1000 + (double)time.tv_nsec / 1e6 >= (double)unix_ms + 1;
}

/// A small edit may move no call, so at its own path a binary that has changed since is not taken.
static const char *staleness(const struct lookup *lookup, const struct stat *status)
{
    if (lookup->file->is_deleted)
        return "it was replaced while the process ran";
    return is_later(status->st_mtim, lookup->profile_unix_ms) ? "it is newer than the profile"
                                                              : NULL;
}

/// Leaves `binary` at -1 unless the file at `path` can be the one that was mapped.
static struct lh_error *try_binary(struct lookup *lookup, const char *path, bool is_given,
                                   int *binary)
{
    const struct mapped_file *file = lookup->file;
    LH_AUTO(lh_close) int fd = open_regular_file(path);
    struct stat status, own;
    if (fd < 0 || fstat(fd, &status))
        return NULL;
    bool is_at_own_path = !is_given && stat(file->path, &own) == 0 && own.st_dev == status.st_dev &&
                          own.st_ino == status.st_ino;
    struct lh_segments segments;
    bool is_the_same = status.st_ino == file->inode && !file->is_deleted &&
                       !is_later(status.st_ctim, lookup->profile_unix_ms) &&
                       lh_executable_segments(fd, &segments);
    const char *refusal = is_the_same ? NULL : binary_misfit(fd, file);
    if (!refusal && is_at_own_path)
        refusal = staleness(lookup, &status);
    if (refusal) {
        if (!lookup->refusal && strcmp(lh_base_name(path), lh_base_name(file->path)) == 0) {
            lookup->refused_path = path;
            lookup->refusal = refusal;
        }
        return NULL;
    }
    if ((*binary = fcntl(fd, F_DUPFD_CLOEXEC, 0)) < 0)
        return lh_error_errno(errno, "cannot keep %s open", path);
    if (is_the_same)
        return NULL;
    return reading_warn(lookup->reading,
                        "names come from %s, whose size and calls fit; with no build-id in the "
                        "profile, it may still be of another build",
                        path);
}

static struct lh_error *find_by_fit(struct lookup *lookup, int *binary)
{
    struct module_search *search = &lookup->names->search;
    const char *path = lookup->file->path;
    for (size_t i = 0; *binary < 0 && i < search->binaries.count; i++) {
        const struct given_binary *given = &search->binaries.items[i];
        if (given->is_named || strcmp(lh_base_name(given->path), lh_base_name(path)) == 0)
            LH_TRY(try_binary(lookup, given->path, true, binary));
    }
    const char *others[] = {path, module_search_beside(search, path, "")};
    for (size_t i = 0; *binary < 0 && i < LH_COUNT(others); i++)
        LH_TRY(try_binary(lookup, others[i], false, binary));
    return NULL;
}

static struct lh_error *explain_absence(const struct lookup *lookup, const char *absence)
{
    const char *name = lh_base_name(lookup->file->path);
    if (lookup->refusal)
        return reading_warn(lookup->reading,
                            "no names for %s from %s: %s; give the binary that ran with --symbols",
                            name, lookup->refused_path, lookup->refusal);
    return reading_warn(lookup->reading,
                        "no names for %s: %s; put it beside the profile, or give it with --symbols",
                        lookup->file->path, absence);
}

static uint64_t key_of(const struct lh_frame *module, uint64_t address)
{
    return lh_hash_add(lh_hash_text(lh_hash_text(0, module->module_id), module->module), address);
}

/// Makes each of the addresses known, if only by its module and offset.
static struct lh_error *learn(struct lookup *lookup, struct symbol_files files,
                              struct lh_frame unnamed, const uint64_t *addresses, size_t count)
{
    static const Lh__Location unknown = LH__LOCATION__INIT;
    struct lh_arena *arena = &lookup->names->search.arena;
    struct symbol_result result = {0};
    struct lh_error *failure = symbolize(arena, files, addresses, count, &result), *err = NULL;
    if (failure || result.warning)
        err = reading_warn(lookup->reading, "%s for %s: %s",
                           failure ? "no names" : "names may be missing", lookup->file->path,
                           failure ? failure->message : result.warning);
    Lh__Location **locations = failure ? NULL : result.locations;
    lh_error_free(failure);
    LH_TRY(err);
    struct lh_stack *parts = LH_NEW(arena, struct lh_stack, count);
    LH_TRY_ALLOC(parts && (unnamed.module = lh_arena_strdup(arena, unnamed.module)) &&
                 (unnamed.module_id = lh_arena_strdup(arena, unnamed.module_id)));
    for (size_t i = 0; i < count; i++) {
        unnamed.offset = addresses[i];
        LH_TRY(
            lh_frames_of_location(arena, unnamed, locations ? locations[i] : &unknown, &parts[i]));
        LH_TRY_ALLOC(lh_map_put(&lookup->names->known, key_of(&unnamed, addresses[i]), &parts[i]));
    }
    return NULL;
}

static struct lh_error *name_from(struct lookup *lookup, struct symbol_files files, const char *id)
{
    const struct mapped_file *file = lookup->file;
    const struct lh_map *known = &lookup->names->known;
    struct lh_frame unnamed = {
        .module = lh_base_name(file->path), .module_id = id, .has_offset = true};
    struct lh_segments segments;
    lh_executable_segments(files.binary >= 0 ? files.binary : files.debug, &segments);
    uint64_t *fresh = LH_NEW(&lookup->reading->scratch, uint64_t, file->calls.count), address;
    LH_TRY_ALLOC(fresh);
    size_t fresh_count = 0, placed = 0;
    for (size_t i = 0; i < file->calls.count; i++)
        if (binary_address_of(&segments, &file->calls.items[i], &address) &&
            !lh_map_find(known, key_of(&unnamed, address)))
            fresh[fresh_count++] = address;
    if (fresh_count)
        LH_TRY(learn(lookup, files, unnamed, fresh, fresh_count));
    for (size_t i = 0; i < file->calls.count; i++)
        if (binary_address_of(&segments, &file->calls.items[i], &address)) {
            *file->calls.items[i].frames =
                *(struct lh_stack *)lh_map_get(known, key_of(&unnamed, address));
            placed++;
        }
    return placed ? NULL : explain_absence(lookup, "what was found has no code at its addresses");
}

static struct lh_error *name_by_build_id(struct lookup *lookup)
{
    struct lh_module module = {lookup->file->build_id, lookup->file->path};
    LH_AUTO(found_module_close)
    struct found_module found = module_search_open(&lookup->names->search, &module);
    return found.absence ? explain_absence(lookup, found.absence)
                         : name_from(lookup, found.files, module.id);
}

static struct lh_error *name_by_fit(struct lookup *lookup)
{
    const char *path = lookup->file->path;
    LH_AUTO(found_module_close) struct found_module found = {.files = {-1, -1, -1}};
    LH_TRY(find_by_fit(lookup, &found.files.binary));
    if (found.files.binary < 0)
        return explain_absence(lookup, module_absence(path));
    struct lh_module_id id;
    LH_TRY(lh_error_wrap(lh_module_id_of_file(found.files.binary, &id), "%s", path));
    module_search_add_debug(&lookup->names->search, &(struct lh_module){id.text, path},
                            &found.files);
    return name_from(lookup, found.files, id.text);
}

static struct lh_error *name_calls(struct binaries *binaries, struct reading *reading,
                                   int64_t profile_unix_ms, const struct mapped_file *file)
{
    struct profile_names *names = LH_CONTAINER_OF(binaries, struct profile_names, binaries);
    if (*file->path == '[') // the kernel's code, which is in no file
        return NULL;
    if (!names->has_search)
        LH_TRY(module_search_init(&names->search, names->call, ""));
    names->has_search = true;
    names->search.core_path = reading->hints->path ?: "";
    struct lookup lookup = {
        .names = names, .reading = reading, .file = file, .profile_unix_ms = profile_unix_ms};
    return file->build_id ? name_by_build_id(&lookup) : name_by_fit(&lookup);
}

struct profile_names profile_names_for(const struct invocation *call)
{
    return (struct profile_names){.binaries = {name_calls}, .call = call};
}
