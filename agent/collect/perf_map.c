#include "agent/collect/perf_map.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/collect/jit_name.h"
#include "agent/collect/proc/reach.h"
#include "base/file.h"
#include "base/hash.h"

enum {
    CHUNK_BYTES = 64 << 10,
    MOST_LINE_BYTES = 1024,
    MOST_MATCHES = 1 << 25, // or a file whose lines all cover everything could take hours
    CLOCK_SLACK_S = 2,
};

struct perf_map {
    const struct process *process;
    int own_folder; // its /tmp, which is out of reach once it has ended; -1 if that is ours too
    bool shares_folder, is_settled;
    int settled_fd; // -1 for none
    struct lh_arena arena;
    struct lh_map functions; // by a hash of each
    size_t name_bytes;
};

/// One reading of the file.
struct search {
    int fd;
    const struct perf_map_query *queries;
    size_t count, matches_left;
    off_t *name_offsets; // for each query; 0 for none
};

static int pin_folder(pid_t pid)
{
    return open(proc_path(pid, "root/tmp").text, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

/// Follows the process into whichever /tmp it has now.
static void find_folder(struct perf_map *map)
{
    LH_AUTO(lh_close) int folder = pin_folder(map->process->pid);
    struct stat theirs, ours;
    if (folder < 0 || fstat(folder, &theirs) || process_has_ended(map->process))
        return;
    lh_close(&map->own_folder);
    map->shares_folder = stat("/tmp", &ours) == 0 && lh_is_same_file(&ours, &theirs);
    if (!map->shares_folder)
        map->own_folder = fcntl(folder, F_DUPFD_CLOEXEC, 0);
}

struct perf_map *perf_map_create(const struct process *process)
{
    struct perf_map *map = malloc(sizeof *map);
    if (map) {
        *map = (struct perf_map){.process = process, .own_folder = -1, .settled_fd = -1};
        find_folder(map);
    }
    return map;
}

void perf_map_destroy(struct perf_map *map)
{
    if (!map)
        return;
    lh_close(&map->own_folder);
    lh_close(&map->settled_fd);
    lh_map_deinit(&map->functions);
    lh_arena_deinit(&map->arena);
    free(map);
}

size_t perf_map_bytes(const struct perf_map *map)
{
    return map->name_bytes;
}

/// A server may have changed its user since it was first seen.
static bool is_its_user(const struct process *process, uid_t uid)
{
    if (uid == process->user.uid)
        return true;
    struct proc_status now = {.user.uid = process->user.uid};
    lh_error_free(proc_read_status(process->pid, &now));
    return uid == now.user.uid && !process_has_ended(process);
}

/// Gives -1 for a link of either kind, another user's file, or one left by an earlier process.
static int pin_file(struct perf_map *map, struct stat *file)
{
    const struct process *process = map->process;
    find_folder(map);
    if (!map->shares_folder && map->own_folder < 0)
        return -1;
    char path[64];
    snprintf(path, sizeof path, "%sperf-%" PRId64 ".map", map->shares_folder ? "/tmp/" : "",
             process->inner_pid ? process->inner_pid : process->pid);
    int pin = openat(map->own_folder, path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (pin >= 0 && (fstat(pin, file) || !S_ISREG(file->st_mode) || file->st_nlink != 1 ||
                     !file->st_size || !is_its_user(process, file->st_uid) ||
                     file->st_mtime < process->started_unix_ms / 1000 - CLOCK_SLACK_S))
        lh_close(&pin);
    return pin;
}

static int open_file(struct perf_map *map, struct stat *file)
{
    LH_AUTO(lh_close) int pin = pin_file(map, file);
    return pin < 0 ? -1 : reach_open(pin);
}

void perf_map_settle(struct perf_map *map)
{
    map->settled_fd = open_file(map, &(struct stat){0});
    map->is_settled = true;
    lh_close(&map->own_folder);
}

static int settled_file(const struct perf_map *map, struct stat *file)
{
    return map->settled_fd >= 0 && fstat(map->settled_fd, file) == 0 ? map->settled_fd : -1;
}

uint64_t perf_map_stamp(struct perf_map *map)
{
    struct stat file;
    if (map->is_settled)
        return settled_file(map, &file) < 0 ? 0 : reach_stamp(&file);
    LH_AUTO(lh_close) int pin = pin_file(map, &file);
    return pin < 0 ? 0 : reach_stamp(&file);
}

static size_t first_query_from(const struct search *search, uint64_t address)
{
    size_t low = 0, high = search->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (search->queries[middle].address < address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/// `line` ends with a NUL, and lies at `offset` in the file.
static void match_line(struct search *search, const char *line, off_t offset)
{
    char *size_text, *name;
    uint64_t start = strtoull(line, &size_text, 16), size = strtoull(size_text, &name, 16);
    if (*size_text != ' ' || name == size_text || *name != ' ' || start + size < start)
        return;
    for (size_t i = first_query_from(search, start);
         i < search->count && search->queries[i].address < start + size && search->matches_left;
         i++, search->matches_left--)
        search->name_offsets[i] = offset + (name + 1 - line);
}

/// Skips a last line that is still being written, and any that is longer than a chunk.
static void match_lines(struct search *search, off_t file_bytes, char *chunk)
{
    off_t at = LH_MAX(file_bytes - PERF_MAP_MOST_READ_BYTES, 0);
    bool is_within_line = at > 0;
    for (ssize_t len; at < file_bytes && (len = pread(search->fd, chunk, CHUNK_BYTES, at)) > 0;) {
        char *line = chunk;
        for (char *end; (end = memchr(line, '\n', (size_t)(chunk + len - line))); line = end + 1) {
            *end = '\0';
            if (!is_within_line)
                match_line(search, line, at + (line - chunk));
            is_within_line = false;
        }
        is_within_line = line == chunk;
        at += is_within_line ? len : line - chunk;
    }
}

/// Leaves `*function` as it is if there is no room for another name.
static struct lh_error *intern(struct perf_map *map, struct lh_generated parsed,
                               const struct lh_generated **function)
{
    uint64_t key = lh_hash_text(lh_hash_text(parsed.line, parsed.name), parsed.file);
    struct lh_generated *known = lh_map_get(&map->functions, key);
    if (!known) {
        if (map->name_bytes >= PERF_MAP_MOST_NAME_BYTES)
            return NULL;
        LH_TRY_ALLOC(known = lh_arena_copy(&map->arena, &parsed, sizeof parsed));
        LH_TRY_ALLOC(known->name = lh_arena_strdup(&map->arena, parsed.name));
        if (parsed.file)
            LH_TRY_ALLOC(known->file = lh_arena_strdup(&map->arena, parsed.file));
        LH_TRY_ALLOC(lh_map_put(&map->functions, key, known));
        map->name_bytes += 2 * sizeof parsed + lh_generated_bytes(known);
    }
    *function = known;
    return NULL;
}

static struct lh_error *read_name(struct perf_map *map, int fd, off_t offset,
                                  const struct lh_generated **function)
{
    char text[MOST_LINE_BYTES + 1] = "";
    *function = NULL;
    if (!offset || pread(fd, text, MOST_LINE_BYTES, offset) <= 0)
        return NULL;
    text[strcspn(text, "\r\n")] = '\0';
    struct jit_name parsed;
    jit_name_parse(text, &parsed);
    if (!*parsed.name)
        return NULL;
    return intern(
        map, (struct lh_generated){parsed.name, *parsed.file ? parsed.file : NULL, parsed.line},
        function);
}

static int by_address(const void *a, const void *b)
{
    return LH_COMPARE(((const struct perf_map_query *)a)->address,
                      ((const struct perf_map_query *)b)->address);
}

struct lh_error *perf_map_look_up(struct perf_map *map, struct perf_map_query *queries,
                                  size_t count)
{
    struct stat file;
    LH_AUTO(lh_close) int opened = count && !map->is_settled ? open_file(map, &file) : -1;
    int fd = count && map->is_settled ? settled_file(map, &file) : opened;
    if (fd < 0)
        return NULL;
    lh_sort(queries, count, sizeof *queries, by_address);
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
    struct search search = {fd, queries, count, MOST_MATCHES, LH_NEW(&scratch, off_t, count)};
    char *chunk = LH_NEW(&scratch, char, CHUNK_BYTES);
    LH_TRY_ALLOC(search.name_offsets && chunk);
    match_lines(&search, file.st_size, chunk);
    if (!search.matches_left) // later lines went unread, so the names may be out of date
        return NULL;
    const struct lh_generated *function = NULL;
    for (size_t i = 0; i < count; i++) {
        if (!i || search.name_offsets[i] != search.name_offsets[i - 1])
            LH_TRY(read_name(map, fd, search.name_offsets[i], &function));
        if (function)
            *queries[i].answer = function;
    }
    return NULL;
}
