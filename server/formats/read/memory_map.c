#include "server/formats/read/memory_map.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/text.h"
#include "proto/module_id.h"
#include "server/formats/read/scan.h"

enum {
    MOST_ENTRIES = 1 << 16,
    /// Linkers put a program with fixed addresses this low, and loaders put nothing else there.
    HIGHEST_FIXED_START = 0x10000000,
};

void memory_map_deinit(struct memory_map *map)
{
    lh_map_deinit(&map->files_by_path);
}

static bool cut_suffix(struct lh_bytes *text, const char *suffix)
{
    size_t len = strlen(suffix);
    bool has_it = text->len >= len && memcmp(text->data + text->len - len, suffix, len) == 0;
    text->len -= has_it ? len : 0;
    return has_it;
}

/// NULL unless it has the form of a GNU build-id, which Go's own has not.
static struct lh_error *copy_build_id(struct reading *reading, struct lh_bytes text,
                                      const char **build_id)
{
    char *id = input_text(reading->input, &reading->scratch, text);
    LH_TRY_ALLOC(id);
    *build_id = lh_module_id_is_valid(id) && !strchr(id, '-') ? id : NULL;
    return NULL;
}

static struct lh_error *add_file(struct memory_map *map, struct map_entry entry,
                                 struct mapped_file **added)
{
    struct reading *reading = map->reading;
    struct mapped_file *file = *added = LH_NEW(&reading->scratch, struct mapped_file, 1);
    LH_TRY_ALLOC(file && LH_PUSH(&reading->scratch, &map->files, file));
    bool is_fixed = entry.start <= HIGHEST_FIXED_START;
    // A run of code does not tell the bias for sure: lld's lies further in memory than in the file.
    *file = (struct mapped_file){
        .inode = entry.inode,
        .is_deleted = cut_suffix(&entry.path, " (deleted)"),
        .code_from = UINT64_MAX,
        .bias = is_fixed ? 0 : entry.start - entry.file_offset,
        .bias_is_known = is_fixed,
    };
    LH_TRY_ALLOC(file->path = input_text(reading->input, &reading->scratch, entry.path));
    return entry.build_id.len ? copy_build_id(reading, entry.build_id, &file->build_id) : NULL;
}

static struct lh_error *find_or_add_file(struct memory_map *map, struct map_entry entry,
                                         struct mapped_file **file)
{
    uint64_t key = lh_hash_bytes(lh_hash_bytes(entry.inode, entry.path), entry.build_id);
    *file = lh_map_get(&map->files_by_path, key);
    // lld maps the first page again for the code in it. Otherwise that begins another copy.
    if (*file && (entry.file_offset || (entry.is_code && !(*file)->code_to)))
        return NULL;
    LH_TRY(add_file(map, entry, file));
    LH_TRY_ALLOC(lh_map_put(&map->files_by_path, key, *file));
    return NULL;
}

struct lh_error *memory_map_add(struct memory_map *map, struct map_entry entry,
                                const struct mapped_code **code)
{
    struct lh_arena *arena = &map->reading->scratch;
    *code = NULL;
    if (map->files.count >= MOST_ENTRIES || map->code.count >= MOST_ENTRIES)
        return lh_error_new(LH_LIMIT, "the memory map has more than %d files or runs of code",
                            MOST_ENTRIES);
    struct mapped_file *file = NULL;
    if (entry.path.len)
        LH_TRY(find_or_add_file(map, entry, &file));
    if (!entry.is_code)
        return NULL;
    struct mapped_code *added = LH_NEW(arena, struct mapped_code, 1);
    LH_TRY_ALLOC(added && LH_PUSH(arena, &map->code, added));
    *added = (struct mapped_code){entry.start, entry.end, entry.file_offset, file};
    *code = added;
    map->is_sorted = false;
    if (file) {
        file->code_from = LH_MIN(file->code_from, entry.file_offset);
        file->code_to = LH_MAX(file->code_to, entry.file_offset + (entry.end - entry.start));
    }
    return NULL;
}

/// " r-xp 00001000 fe:00 333207   /usr/lib/libz.so.1"
static bool parse_full_entry(struct lh_bytes line, struct map_entry *entry)
{
    struct lh_bytes rights = scan_word(&line);
    if (rights.len != strlen("r-xp") || !scan_hex(&line, &entry->file_offset) ||
        !scan_has(scan_word(&line), ":"))
        return false;
    struct lh_bytes inode = scan_word(&line);
    if (!scan_number(&inode, 10, &entry->inode)) // overlayfs has longer ones
        entry->inode = 0;
    scan_blanks(&line);
    entry->path = line;
    entry->is_code = scan_has(rights, "x");
    return true;
}

/// " $build/server (@1000) 5f3a", where all but the path is optional.
static void parse_brief_entry(struct lh_bytes line, struct map_entry *entry)
{
    scan_blanks(&line);
    entry->path = line;
    entry->is_code = true;
    if (!scan_past(&line, " (@"))
        return;
    entry->path.len -= line.len + strlen(" (@");
    if (scan_hex(&line, &entry->file_offset) && scan_text(&line, ")"))
        entry->build_id = scan_word(&line);
}

static bool parse_entry(struct lh_bytes line, struct map_entry *entry)
{
    if (!scan_hex(&line, &entry->start) || !scan_text(&line, "-") || !scan_hex(&line, &entry->end))
        return false;
    if (!scan_text(&line, ":"))
        return parse_full_entry(line, entry);
    parse_brief_entry(line, entry);
    return true;
}

/// The folders that the brief layout abbreviates: "build=/opt/app" defines "$build".
struct folders {
    struct lh_map by_name;
    struct lh_buffer expanded;
};

static void folders_deinit(struct folders *folders)
{
    lh_map_deinit(&folders->by_name);
    lh_buffer_deinit(&folders->expanded);
}

static struct lh_error *define_folder(struct reading *reading, struct folders *folders,
                                      struct lh_bytes line)
{
    scan_blanks(&line);
    struct lh_bytes name = line;
    if (!scan_past(&line, "="))
        return lh_error_new(LH_MALFORMED, "this is no line of a memory map");
    if (folders->by_name.count >= MOST_ENTRIES)
        return lh_error_new(LH_LIMIT, "the memory map defines more than %d names", MOST_ENTRIES);
    name.len -= line.len + 1;
    uint64_t key = lh_hash_bytes(0, name);
    if (lh_map_find(&folders->by_name, key))
        return NULL;
    char *folder = input_text(reading->input, &reading->scratch, line);
    LH_TRY_ALLOC(folder && lh_map_put(&folders->by_name, key, folder));
    return NULL;
}

static struct lh_error *expand_folder(struct folders *folders, struct lh_bytes *path)
{
    struct lh_bytes rest = *path;
    if (!scan_text(&rest, "$"))
        return NULL;
    struct lh_bytes name = rest;
    if (!scan_past(&rest, "/"))
        return NULL;
    name.len -= rest.len + 1;
    const char *folder = lh_map_get(&folders->by_name, lh_hash_bytes(0, name));
    if (!folder)
        return NULL;
    lh_buffer_truncate(&folders->expanded, 0);
    lh_buffer_printf(&folders->expanded, "%s/", folder);
    lh_buffer_append(&folders->expanded, rest.data, rest.len);
    *path = lh_buffer_bytes(&folders->expanded);
    return lh_buffer_error(&folders->expanded);
}

struct lh_error *memory_map_read(struct memory_map *map)
{
    LH_AUTO(folders_deinit) struct folders folders = {0};
    for (;;) {
        struct lh_bytes line;
        LH_TRY(input_next_line(map->reading->input, &line));
        if (!line.len)
            return NULL;
        struct map_entry entry = {0};
        const struct mapped_code *code;
        if (parse_entry(line, &entry)) {
            LH_TRY(expand_folder(&folders, &entry.path));
            LH_TRY(memory_map_add(map, entry, &code));
        } else {
            LH_TRY(define_folder(map->reading, &folders, line));
        }
    }
}

static int lowest_first(const void *left, const void *right)
{
    const struct mapped_code *const *a = left, *const *b = right;
    return LH_COMPARE((*a)->start, (*b)->start);
}

static int side_of_code(const void *key, const void *item)
{
    uint64_t address = *(const uint64_t *)key;
    const struct mapped_code *code = *(const struct mapped_code *const *)item;
    return address < code->start ? -1 : address >= code->end;
}

const struct mapped_code *memory_map_find(struct memory_map *map, uint64_t address)
{
    if (!map->code.count)
        return NULL;
    if (!map->is_sorted)
        lh_sort(map->code.items, map->code.count, sizeof *map->code.items, lowest_first);
    map->is_sorted = true;
    struct mapped_code **found =
        bsearch(&address, map->code.items, map->code.count, sizeof *found, side_of_code);
    // A mapping of everything only says that its own addresses are the ELF file's.
    return found && (*found)->end != UINT64_MAX ? *found : NULL;
}

const char *memory_map_program(const struct memory_map *map)
{
    for (size_t i = 0; i < map->files.count; i++) {
        const struct mapped_file *file = map->files.items[i];
        const char *name = lh_base_name(file->path);
        if (file->code_to && *name && *name != '[' && !lh_text_ends_with(name, ".so") &&
            !strstr(name, ".so."))
            return name;
    }
    return NULL;
}

struct lh_frame mapped_code_frame(const struct mapped_code *code, uint64_t address)
{
    const struct mapped_file *file = code->file;
    // Generated code lies elsewhere in each run, so its address would only keep stacks apart.
    if (!file)
        return (struct lh_frame){0};
    return (struct lh_frame){.module = lh_base_name(file->path),
                             .module_id = file->bias_is_known ? file->build_id : NULL,
                             .offset = address - file->bias,
                             .has_offset = true};
}
