#include "cli/files/core_file.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/calendar.h"
#include "base/file.h"
#include "base/text.h"
#include "cli/names/module_search.h"
#include "proto/frames.h"

bool core_file_is_one(const char *path)
{
    struct stat status;
    // To look into a pipe would use up what it has.
    if (stat(path, &status) || !S_ISREG(status.st_mode))
        return false;
    LH_AUTO(lh_close) int fd = open(path, O_RDONLY | O_CLOEXEC);
    uint8_t start[EI_NIDENT] = {0};
    return fd >= 0 && read(fd, start, sizeof start) > 0 &&
           (memcmp(start, ELFMAG, SELFMAG) == 0 ||
            core_compressor((struct lh_bytes){start, sizeof start}));
}

struct lh_error *core_file_open(struct lh_arena *arena, const char *path, struct core_file *file)
{
    *file = (struct core_file){.path = path};
    LH_AUTO(lh_close) int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status))
        return lh_error_errno(errno, "cannot open %s", path);
    if (!S_ISREG(status.st_mode))
        return lh_error_new(LH_UNSUPPORTED, "%s: it is %s; name a core's file", path,
                            S_ISDIR(status.st_mode) ? "a folder" : "a pipe or a device");
    size_t len = (size_t)status.st_size;
    const uint8_t *data = len ? mmap(NULL, len, PROT_READ, MAP_PRIVATE, fd, 0) : NULL;
    if (data == MAP_FAILED)
        return lh_error_errno(errno, "cannot map %s", path);
    file->bytes = (struct lh_bytes){data, len};
    struct lh_error *err = core_read(arena, file->bytes, &file->core);
    if (err) {
        core_file_close(file);
        return lh_error_wrap(err, "%s", path);
    }
    int64_t changed_unix_s = LH_MIN(LH_MAX(status.st_mtim.tv_sec, 0), LH_LATEST_UNIX_MS / 1000);
    file->time_unix_ms =
        file->core.time_unix_ms ?: changed_unix_s * 1000 + status.st_mtim.tv_nsec / 1000000;
    return NULL;
}

void core_file_close(struct core_file *file)
{
    if (file->bytes.data)
        munmap((void *)file->bytes.data, file->bytes.len);
    *file = (struct core_file){0};
}

struct naming {
    struct invocation *call;
    struct lh_arena *arena;
    const Lh__StackTable *table;
    struct module_search search;
    struct lh_map *parts; // for each module, an offset to its struct lh_stack
    bool lacks_files;
};

static void naming_deinit(struct naming *naming)
{
    for (size_t i = 0; naming->parts && i < naming->table->n_modules; i++)
        lh_map_deinit(&naming->parts[i]);
    module_search_deinit(&naming->search);
}

static struct lh_error *gather_offsets(struct naming *naming)
{
    const Lh__StackTable *table = naming->table;
    LH_TRY_ALLOC(naming->parts = LH_NEW(&naming->search.arena, struct lh_map, table->n_modules));
    for (size_t i = 0; i < table->n_stacks; i++) {
        const Lh__Stack *stack = table->stacks[i];
        for (size_t j = 0; j < stack->n_modules; j++)
            if (stack->modules[j])
                LH_TRY_ALLOC(
                    lh_map_insert(&naming->parts[stack->modules[j] - 1], stack->offsets[j]));
    }
    return NULL;
}

/// Leaves no locations if it cannot, and says why.
static void look_up(struct naming *naming, const struct lh_module *module, const uint64_t *offsets,
                    size_t count, struct symbol_result *result)
{
    struct screen *notes = &naming->call->err;
    LH_AUTO(found_module_close)
    struct found_module found = module_search_open(&naming->search, module);
    struct lh_error *err =
        found.absence ? NULL : symbolize(naming->arena, found.files, offsets, count, result);
    if (found.absence || err) {
        screen_say(notes, "No names for %s: %s.", module->path, err ? err->message : found.absence);
        *result = (struct symbol_result){0};
    } else if (result->warning) {
        screen_say(notes, "Names may be missing for %s: %s.", module->path, result->warning);
    }
    if (found.absence && !strchr(module->id, '-')) {
        screen_say(notes, "Its build-id is %s.", module->id);
        naming->lacks_files = true;
    }
    lh_error_free(err);
}

static struct lh_error *name_module(struct naming *naming, const Lh__Module *module,
                                    struct lh_map *parts)
{
    static const Lh__Location unknown = LH__LOCATION__INIT;
    if (!parts->count)
        return NULL;
    struct lh_arena *arena = naming->arena;
    uint64_t *offsets = LH_NEW(arena, uint64_t, parts->count);
    struct lh_stack *named = LH_NEW(arena, struct lh_stack, parts->count);
    struct lh_frame unnamed = {.module = lh_arena_strdup(arena, lh_base_name(module->path)),
                               .module_id = lh_arena_strdup(arena, module->id),
                               .has_offset = true};
    LH_TRY_ALLOC(offsets && named && unnamed.module && unnamed.module_id);
    size_t count = 0, cursor = 0;
    for (struct lh_map_entry *entry; (entry = lh_map_next(parts, &cursor)); count++) {
        offsets[count] = entry->key;
        entry->pointer = &named[count];
    }
    struct symbol_result result = {0};
    look_up(naming, &(struct lh_module){module->id, module->path}, offsets, count, &result);
    for (size_t i = 0; i < count; i++) {
        unnamed.offset = offsets[i];
        LH_TRY(lh_frames_of_location(arena, unnamed,
                                     result.locations ? result.locations[i] : &unknown, &named[i]));
    }
    return NULL;
}

static struct lh_error *frames_at(void *context, uint32_t module, uint64_t offset,
                                  const struct lh_stack **part)
{
    static const struct lh_frame nameless = {0};
    static const struct lh_stack outside_files = {.frames = &nameless, .depth = 1};
    const struct naming *naming = context;
    *part = module ? lh_map_get(&naming->parts[module - 1], offset) : &outside_files;
    return NULL;
}

struct lh_error *core_file_name_stacks(struct invocation *call, const struct core_file *file,
                                       const Lh__StackTable *table, struct lh_arena *arena,
                                       struct lh_stack **stacks)
{
    LH_AUTO(naming_deinit) struct naming naming = {.call = call, .arena = arena, .table = table};
    LH_TRY(module_search_init(&naming.search, call, file->path));
    struct lh_raw_stack *checked;
    LH_TRY(lh_stack_table_read(&naming.search.arena, table, &checked));
    LH_TRY(gather_offsets(&naming));
    for (size_t i = 0; i < table->n_modules; i++)
        LH_TRY(name_module(&naming, table->modules[i], &naming.parts[i]));
    if (naming.lacks_files)
        screen_say(&call->err, "Put the binaries of that build beside the core, or give a folder "
                               "that has them with --symbols.");
    LH_TRY_ALLOC(*stacks = LH_NEW(arena, struct lh_stack, table->n_stacks));
    for (size_t i = 0; i < table->n_stacks; i++)
        LH_TRY(lh_frames_of_stack(arena, table->stacks[i], frames_at, &naming, &(*stacks)[i]));
    return NULL;
}
