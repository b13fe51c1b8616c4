#include "agent/probe/modules.h"

#include <sys/auxv.h>

#include "agent/probe/system.h"

static PROBE_TABLE struct module *modules[LEDGER_MAX_MODULES + 1]; // from 1
static uint16_t module_count;
static PROBE_TABLE char program_path[LEDGER_MAX_PATH_BYTES + 1];

void modules_start(void)
{
    const char *started_as = (const char *)system_auxiliary(AT_EXECFN);
    if (SYSTEM_CALL(readlinkat, -1, "/proc/self/exe", program_path, LEDGER_MAX_PATH_BYTES) <= 0 &&
        started_as)
        memcpy(program_path, started_as, strnlen(started_as, LEDGER_MAX_PATH_BYTES));
}

/// The working directory and a slash, if the path is relative. The vDSO's name is no path.
static struct lh_bytes folder_before(const char *path)
{
    static PROBE_TABLE char folder[LEDGER_MAX_PATH_BYTES];
    long len = *path != '/' && strchr(path, '/') ? SYSTEM_CALL(getcwd, folder, sizeof folder) : 0;
    if (len > 0)
        folder[len - 1] = '/';
    return (struct lh_bytes){(const uint8_t *)folder, len > 0 ? (size_t)len : 0};
}

/// The address alone is not enough: another file may be loaded where an earlier one was.
static bool is_same_file(const struct module *a, const struct module *b)
{
    return a->bias == b->bias && a->base == b->base && a->mark == b->mark &&
           memcmp(a->record.build_id, b->record.build_id, sizeof a->record.build_id) == 0;
}

static uint16_t add_module(const struct module *wanted, const char *path)
{
    if (module_count == LEDGER_MAX_MODULES)
        return 0;
    struct lh_bytes folder = folder_before(path);
    size_t len = strnlen(path, LEDGER_MAX_PATH_BYTES - folder.len);
    struct module *module = system_keep(sizeof *module + folder.len + len);
    if (!module)
        return 0;
    *module = *wanted;
    module->record.path_bytes = (uint32_t)(folder.len + len);
    memcpy(module->path, folder.data, folder.len);
    memcpy(module->path + folder.len, path, len);
    modules[module_count + 1] = module;
    PROBE_STORE(module_count, module_count + 1);
    return module_count;
}

uint16_t modules_number_at(uintptr_t address, struct address_range *segment)
{
    struct image image;
    *segment = (struct address_range){0};
    if (!image_find(address, &image))
        return 0;
    *segment = image_segment_at(&image, address);
    struct lh_bytes build_id = image_gnu_note(&image, NT_GNU_BUILD_ID);
    struct module wanted = {.bias = image.bias,
                            .base = ledger_base(address - image.bias),
                            .mark = build_id.len ? 0 : image_seal(&image, address).mark,
                            .record.build_id_bytes =
                                (uint32_t)LH_MIN(build_id.len, LEDGER_MAX_BUILD_ID_BYTES)};
    if (build_id.len)
        memcpy(wanted.record.build_id, build_id.data, wanted.record.build_id_bytes);
    for (uint16_t number = 1; number <= module_count; number++)
        if (is_same_file(modules[number], &wanted))
            return number;
    return add_module(&wanted, *image.name ? image.name : program_path);
}

uint16_t modules_count(void)
{
    return module_count;
}

const struct module *modules_get(uint16_t number)
{
    return modules[number];
}
