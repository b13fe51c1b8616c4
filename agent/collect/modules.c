#include "agent/collect/modules.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "agent/collect/maps.h"
#include "agent/collect/proc/reach.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

enum { LONGEST_PIN_MS = 10 * LH_MINUTE_MS, LARGEST_DIGESTED_BYTES = 512 * LH_MIB };

struct module {
    struct lh_module named; // with a cleaned path
    struct lh_module_id id;
    size_t user_count;
    bool reported;
    pid_t pid;
    uint64_t stamp; // of the file last found to have this id; it spares a second digest
    int pin;
    int64_t pinned_boot_ms;
    char path[]; // followed by its cleaned copy
};

struct modules {
    LH_VECTOR(struct module *) all; // oldest first
};

struct module_set {
    struct modules *modules;
    pid_t pid;
    struct proc_user user;
    int executable;
    size_t bytes;
    LH_VECTOR(struct module *) used;
};

struct modules *modules_create(void)
{
    return calloc(1, sizeof(struct modules));
}

static void module_destroy(struct module *module)
{
    lh_close(&module->pin);
    free(module);
}

void modules_destroy(struct modules *modules)
{
    if (!modules)
        return;
    for (size_t i = 0; i < modules->all.count; i++)
        module_destroy(modules->all.items[i]);
    free(modules->all.items);
    free(modules);
}

static int pin_executable(pid_t pid)
{
    return reach_pin(0, proc_path(pid, "exe").text);
}

struct module_set *module_set_create(struct modules *modules, const struct process *process)
{
    struct module_set *set = malloc(sizeof *set);
    pid_t pid = process->start_ticks ? process->pid : 0;
    if (set)
        *set = (struct module_set){.modules = modules,
                                   .pid = pid,
                                   .user = process->user,
                                   .executable = pin_executable(pid)};
    return set;
}

static void forget_oldest_unused(struct modules *modules)
{
    size_t unused = 0, kept = 0;
    for (size_t i = 0; i < modules->all.count; i++)
        unused += !modules->all.items[i]->user_count;
    for (size_t i = 0; i < modules->all.count; i++) {
        struct module *module = modules->all.items[i];
        if (!module->user_count && unused-- > MODULES_MOST_UNUSED)
            module_destroy(module);
        else
            modules->all.items[kept++] = module;
    }
    modules->all.count = kept;
}

void module_set_destroy(struct module_set *set)
{
    if (!set)
        return;
    for (size_t i = 0; i < set->used.count; i++)
        set->used.items[i]->user_count--;
    forget_oldest_unused(set->modules);
    lh_close(&set->executable);
    free(set->used.items);
    free(set);
}

size_t module_set_bytes(const struct module_set *set)
{
    return set->bytes;
}

/// Changes whenever the file's contents may have. 0 if there is no file, or it is too large.
static uint64_t stamp_of(int fd, off_t largest_bytes)
{
    struct stat file;
    if (fd < 0 || fstat(fd, &file) || file.st_size > largest_bytes)
        return 0;
    return reach_stamp(&file);
}

/// Opens a pinned file if it has the module's id; otherwise gives -1.
static int open_if_same(struct module *module, int pin)
{
    int fd = reach_open(pin);
    uint64_t stamp = stamp_of(fd, INT64_MAX);
    if (stamp && stamp == module->stamp)
        return fd;
    struct lh_module_id id = {""};
    if (stamp)
        lh_error_free(lh_module_id_of_file(fd, &id));
    if (lh_text_equal(id.text, module->id.text))
        module->stamp = stamp;
    else
        lh_close(&fd);
    return fd;
}

static bool has_id(struct module *module, int pin)
{
    LH_AUTO(lh_close) int fd = open_if_same(module, pin);
    return fd >= 0;
}

/// A search among the files that a process still runs although they have lost their names.
struct nameless {
    pid_t pid;
    struct module *module; // to find by its id; or NULL, and then by either path
    const char *paths[2];
    int pin; // -1 if the file is out of reach, as it is to all but root
};

static bool pin_if_wanted(void *context, const struct mapping *mapping)
{
    struct nameless *search = context;
    if (!mapping->is_code || !mapping->is_deleted ||
        !(search->module || lh_text_equal(mapping->path, search->paths[0]) ||
          lh_text_equal(mapping->path, search->paths[1])))
        return false;
    char name[48];
    snprintf(name, sizeof name, "map_files/%" PRIx64 "-%" PRIx64, mapping->start, mapping->end);
    search->pin = reach_pin(0, proc_path(search->pid, name).text);
    if (!search->module || has_id(search->module, search->pin))
        return true;
    lh_close(&search->pin);
    return false;
}

static int pin_nameless(pid_t pid, struct module *module)
{
    struct nameless search = {.pid = pid, .module = module, .pin = -1};
    maps_search(pid, pin_if_wanted, &search);
    return search.pin;
}

/// With no build-id to check, a file that took the library's place would give it wrong names.
static void repin_if_replaced(const struct module_set *set, const char *path, int *pin)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    struct nameless search = {
        .pid = set->pid, .paths = {path, reach_true_path(&arena, *pin)}, .pin = -1};
    if (!maps_search(set->pid, pin_if_wanted, &search))
        return;
    lh_close(pin);
    *pin = search.pin;
    // The process has mapped it, so only the file's own mode is left to ask.
    if (*pin >= 0 && !reach_may_read(&set->user, *pin))
        lh_close(pin);
}

/// Pins the file that the process means by `path`. `*finder` is the pid in whose view it was
/// found, or -1 for its executable, which is right even if another file has the name by now.
static int pin_named(const struct module_set *set, const char *path, pid_t *finder)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    *finder = -1;
    if (lh_text_equal(reach_true_path(&arena, set->executable), path))
        return fcntl(set->executable, F_DUPFD_CLOEXEC, 0);
    *finder = set->pid;
    int pin = reach_pin(set->pid, path);
    if (pin >= 0)
        return pin;
    *finder = 0;
    return reach_pin(0, path);
}

static struct lh_module_id id_of_contents(const struct modules *modules, int pin, const char *path,
                                          uint64_t *stamp)
{
    *stamp = stamp_of(pin, LARGEST_DIGESTED_BYTES);
    for (size_t i = 0; *stamp && i < modules->all.count; i++)
        if (modules->all.items[i]->stamp == *stamp)
            return modules->all.items[i]->id;
    LH_AUTO(lh_close) int fd = *stamp ? reach_open(pin) : -1;
    struct lh_module_id id;
    struct lh_error *err = fd < 0 ? NULL : lh_module_id_of_file(fd, &id);
    if (fd < 0 || err) {
        id = lh_module_id_of_path(path);
        *stamp = 0;
    }
    lh_error_free(err);
    return id;
}

static struct module *find_or_add(struct modules *modules, const struct lh_module_id *id,
                                  const char *path)
{
    for (size_t i = 0; i < modules->all.count; i++) {
        struct module *known = modules->all.items[i];
        if (strcmp(known->id.text, id->text) == 0 && strcmp(known->path, path) == 0)
            return known;
    }
    size_t size = strlen(path) + 1;
    struct module *module = calloc(1, sizeof *module + 2 * size);
    if (!module || !LH_PUSH(NULL, &modules->all, module)) {
        free(module);
        return NULL;
    }
    memcpy(module->path, path, size);
    lh_text_clean(memcpy(module->path + size, path, size));
    module->id = *id;
    module->named = (struct lh_module){.id = module->id.text, .path = module->path + size};
    module->pin = -1;
    return module;
}

static void keep_pin(struct modules *modules, struct module *module, int *pin)
{
    struct module *oldest = NULL;
    size_t pinned = 0;
    for (size_t i = 0; i < modules->all.count; i++) {
        struct module *other = modules->all.items[i];
        pinned += other->pin >= 0;
        if (other->pin >= 0 && (!oldest || other->pinned_boot_ms < oldest->pinned_boot_ms))
            oldest = other;
    }
    if (oldest && pinned >= MODULES_MOST_PINNED)
        lh_close(&oldest->pin);
    module->pin = *pin;
    module->pinned_boot_ms = lh_now_boot_ms();
    *pin = -1;
}

const struct lh_module *module_set_identify(struct module_set *set, const char *path,
                                            struct lh_bytes build_id)
{
    pid_t finder;
    LH_AUTO(lh_close) int pin = pin_named(set, path, &finder);
    if (!build_id.len && pin >= 0 &&
        (!reach_may_read(&set->user, pin) ||
         (finder >= 0 && !reach_may_find(&set->user, finder, pin))))
        lh_close(&pin);
    if (!build_id.len && finder >= 0)
        repin_if_replaced(set, path, &pin);
    uint64_t stamp = 0;
    struct lh_module_id id = build_id.len ? lh_module_id_of_build_id(build_id)
                                          : id_of_contents(set->modules, pin, path, &stamp);
    struct module *module = find_or_add(set->modules, &id, path);
    if (!module || !LH_PUSH(NULL, &set->used, module))
        return NULL;
    module->user_count++;
    set->bytes += sizeof *module + 2 * strlen(path);
    if (set->pid)
        module->pid = set->pid;
    if (stamp)
        module->stamp = stamp;
    if (module->pin < 0 && build_id.len && !has_id(module, pin)) {
        lh_close(&pin);
        pin = pin_nameless(set->pid, module);
    }
    if (module->pin < 0 && pin >= 0 && (build_id.len || stamp))
        keep_pin(set->modules, module, &pin);
    return &module->named;
}

void module_mark_reported(const struct lh_module *module)
{
    LH_CONTAINER_OF(module, struct module, named)->reported = true;
}

void modules_unpin_old(struct modules *modules, int64_t now_boot_ms)
{
    for (size_t i = 0; i < modules->all.count; i++)
        if (now_boot_ms - modules->all.items[i]->pinned_boot_ms > LONGEST_PIN_MS)
            lh_close(&modules->all.items[i]->pin);
}

static int open_module(struct module *module)
{
    int pins[] = {reach_pin(module->pid, module->path), reach_pin(0, module->path),
                  pin_executable(module->pid)};
    int fd = open_if_same(module, module->pin);
    for (size_t i = 0; i < LH_COUNT(pins); i++) {
        if (fd < 0)
            fd = open_if_same(module, pins[i]);
        lh_close(&pins[i]);
    }
    if (fd >= 0)
        return fd;
    LH_AUTO(lh_close) int pin = pin_nameless(module->pid, module);
    return open_if_same(module, pin);
}

struct lh_error *modules_open(struct modules *modules, const char *id, struct module_file *file)
{
    *file = (struct module_file){.fd = -1};
    for (size_t i = modules->all.count; file->fd < 0 && i-- > 0;) {
        struct module *module = modules->all.items[i];
        if (module->reported && strcmp(module->id.text, id) == 0)
            *file = (struct module_file){open_module(module), module->pid, module->path};
    }
    return file->path ? NULL : lh_error_new(LH_NOT_FOUND, "this node reported no module %.64s", id);
}
