#include "agent/control/dump_shelf.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"

enum { MOST_FACTS_BYTES = 16 * LH_KIB, MOST_FAILURE_BYTES = 400, MOST_FILE_NAME_BYTES = 64 };

static const char prefix[] = "dump-", facts_suffix[] = ".facts", core_suffix[] = ".core.zst";

static struct shelf_path path_of(const struct shelf *shelf, const char *name, const char *suffix)
{
    struct shelf_path path;
    snprintf(path.text, sizeof path.text, "%s/%s%s%s", shelf->config.folder, prefix, name, suffix);
    return path;
}

struct shelf_path shelf_core_path(const struct shelf *shelf, struct lh_dump_name name)
{
    return path_of(shelf, name.text, core_suffix);
}

static size_t index_of(const struct shelf *shelf, const char *name)
{
    size_t at = 0;
    while (at < shelf->dumps.count && !lh_text_equal(shelf->dumps.items[at]->id, name))
        at++;
    return at;
}

const Lh__Dump *shelf_find(const struct shelf *shelf, const char *name)
{
    size_t at = index_of(shelf, name);
    return at < shelf->dumps.count ? shelf->dumps.items[at] : NULL;
}

static void forget(struct shelf *shelf, size_t at)
{
    lh__dump__free_unpacked(shelf->dumps.items[at], NULL);
    for (shelf->dumps.count--; at < shelf->dumps.count; at++)
        shelf->dumps.items[at] = shelf->dumps.items[at + 1];
}

void shelf_deinit(struct shelf *shelf)
{
    while (shelf->dumps.count)
        forget(shelf, shelf->dumps.count - 1);
    free(shelf->dumps.items);
    if (shelf->is_open)
        lh_close(&shelf->lock);
    *shelf = (struct shelf){.config = shelf->config};
}

typedef void file_fn(struct shelf *shelf, const char *name, const char *suffix);

/// Visits the files that are named as a dump's.
static void visit_files(struct shelf *shelf, file_fn *visit)
{
    DIR *folder = opendir(shelf->config.folder);
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (!lh_text_starts_with(entry->d_name, prefix))
            continue;
        const char *rest = entry->d_name + strlen(prefix);
        if (strspn(rest, "0123456789abcdef") != LH_DUMP_NAME_BYTES ||
            rest[LH_DUMP_NAME_BYTES] != '.')
            continue;
        struct lh_dump_name name = {""};
        memcpy(name.text, rest, LH_DUMP_NAME_BYTES);
        visit(shelf, name.text, rest + LH_DUMP_NAME_BYTES);
    }
    closedir(folder);
}

static void remove_if_stray(struct shelf *shelf, const char *name, const char *suffix)
{
    const Lh__Dump *dump = shelf_find(shelf, name);
    if (dump && (dump->state == LH__DUMP__STATE__TAKING || lh_text_equal(suffix, facts_suffix) ||
                 (dump->state == LH__DUMP__STATE__READY && lh_text_equal(suffix, core_suffix))))
        return;
    struct shelf_path path = path_of(shelf, name, suffix);
    if (unlink(path.text) && errno != ENOENT)
        lh_log(LH_LOG_WARNING, "cannot remove %s: %m", path.text);
}

static struct lh_error *save(const struct shelf *shelf, const Lh__Dump *dump)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    struct lh_bytes packed;
    LH_TRY(lh_pb_pack(&arena, &dump->base, &packed));
    return lh_file_replace(path_of(shelf, dump->id, facts_suffix).text, packed, 0600);
}

static void mark_failed(Lh__Dump *dump, const char *why)
{
    dump->state = LH__DUMP__STATE__FAILED;
    dump->has_core_bytes = dump->has_compressed_bytes = dump->has_pause_us = false;
    free(dump->failure);
    dump->failure = strndup(why, LH_MIN(strlen(why), MOST_FAILURE_BYTES));
}

/// It is left out if `packed` is not the facts of a dump of that name.
static struct lh_error *add(struct shelf *shelf, const char *name, struct lh_bytes packed)
{
    LH_TRY_ALLOC(LH_RESERVE(NULL, &shelf->dumps, 1));
    Lh__Dump *dump = lh__dump__unpack(NULL, packed.len, packed.data);
    if (!dump || !lh_text_equal(dump->id, name)) {
        lh__dump__free_unpacked(dump, NULL);
        return lh_error_new(LH_MALFORMED, "its facts are damaged");
    }
    size_t at = shelf->dumps.count++;
    for (; at && shelf->dumps.items[at - 1]->time_unix_ms > dump->time_unix_ms; at--)
        shelf->dumps.items[at] = shelf->dumps.items[at - 1];
    shelf->dumps.items[at] = dump;
    return NULL;
}

static void load(struct shelf *shelf, const char *name, const char *suffix)
{
    if (!lh_text_equal(suffix, facts_suffix))
        return;
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    struct lh_bytes packed;
    struct lh_error *err =
        lh_file_read(&arena, path_of(shelf, name, suffix).text, MOST_FACTS_BYTES, &packed);
    lh_log_error(LH_LOG_WARNING, err ? err : add(shelf, name, packed), "dropping the dump %s",
                 name);
}

static void recover(const struct shelf *shelf, Lh__Dump *dump, int64_t now_unix_ms)
{
    struct stat core;
    const char *failure = NULL;
    if (dump->state != LH__DUMP__STATE__READY && dump->state != LH__DUMP__STATE__FAILED)
        failure = LH_DUMP_STOPPED;
    else if (dump->state == LH__DUMP__STATE__READY &&
             (stat(path_of(shelf, dump->id, core_suffix).text, &core) ||
              core.st_size != dump->compressed_bytes))
        failure = "its file on the node was removed or changed";
    // The clock may have been set back, or the time to keep made shorter.
    int64_t latest_unix_ms = now_unix_ms + shelf->config.keep_ms;
    bool is_renewed = !dump->has_expires_unix_ms || dump->expires_unix_ms > latest_unix_ms;
    if (failure)
        mark_failed(dump, failure);
    if (is_renewed)
        LH_PB_SET(dump, expires_unix_ms, latest_unix_ms);
    if (failure || is_renewed)
        lh_log_error(LH_LOG_WARNING, save(shelf, dump), "the dump %s", dump->id);
}

static struct lh_error *check_folder(const char *folder)
{
    struct stat status;
    if (stat(folder, &status))
        return lh_error_errno(errno, "cannot open %s", folder);
    if (status.st_uid != geteuid() || status.st_mode & (S_IRWXG | S_IRWXO))
        return lh_error_new(LH_DENIED,
                            "other users have access to %s; the dump-folder must be the agent's "
                            "own, with mode 0700",
                            folder);
    return NULL;
}

struct lh_error *shelf_open(struct shelf *shelf, int64_t now_unix_ms)
{
    if (shelf->is_open)
        return NULL;
    if (strlen(shelf->config.folder) > PATH_MAX - MOST_FILE_NAME_BYTES)
        return lh_error_new(LH_LIMIT, "the path of the dump-folder is too long");
    LH_TRY(lh_folder_make(shelf->config.folder));
    LH_TRY(check_folder(shelf->config.folder));
    LH_TRY(lh_error_wrap(lh_file_lock(path_of(shelf, "", "lock").text, &shelf->lock),
                         "cannot claim the dump-folder"));
    shelf->is_open = true;
    visit_files(shelf, load);
    for (size_t i = 0; i < shelf->dumps.count; i++)
        recover(shelf, shelf->dumps.items[i], now_unix_ms);
    shelf_sweep(shelf, now_unix_ms);
    return NULL;
}

struct lh_error *shelf_check_room(const struct shelf *shelf, bool is_for_trigger)
{
    // A trigger's that are ready give way to its next.
    int64_t count = 0;
    for (size_t i = 0; i < shelf->dumps.count; i++) {
        const Lh__Dump *dump = shelf->dumps.items[i];
        if (!!dump->trigger == is_for_trigger)
            count += dump->state == LH__DUMP__STATE__TAKING ||
                     (dump->state == LH__DUMP__STATE__READY && !is_for_trigger);
    }
    if (count < shelf->config.most_dumps)
        return NULL;
    return lh_error_new(LH_LIMIT, "the node has as many dumps %s as its max-dumps allows%s",
                        is_for_trigger ? "under way" : "waiting",
                        is_for_trigger ? "" : "; see 'leakhound dump list', and remove one");
}

struct lh_error *shelf_begin(struct shelf *shelf, const Lh__Dump *dump)
{
    LH_TRY(lh_dump_name_parse(dump->id, &(struct lh_dump_name){""}));
    if (shelf_find(shelf, dump->id))
        return lh_error_new(LH_FAILED, "the node has another dump named %s", dump->id);
    LH_TRY(shelf_check_room(shelf, dump->trigger));
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    struct lh_bytes packed;
    LH_TRY(lh_pb_pack(&arena, &dump->base, &packed));
    LH_TRY(save(shelf, dump));
    return add(shelf, dump->id, packed);
}

static void drop_old_failures(struct shelf *shelf)
{
    size_t failures = 0;
    for (size_t at = shelf->dumps.count; at-- > 0;)
        if (shelf->dumps.items[at]->state == LH__DUMP__STATE__FAILED &&
            ++failures > SHELF_MOST_FAILURES)
            forget(shelf, at);
}

void shelf_conclude(struct shelf *shelf, const char *name, const Lh__Inspection *made,
                    const char *failure, int64_t now_unix_ms)
{
    size_t at = index_of(shelf, name);
    if (at < shelf->dumps.count) {
        Lh__Dump *dump = shelf->dumps.items[at];
        LH_PB_SET(dump, expires_unix_ms, now_unix_ms + shelf->config.keep_ms);
        if (made) {
            dump->state = LH__DUMP__STATE__READY;
            LH_PB_SET(dump, core_bytes, made->dump->core_bytes);
            LH_PB_SET(dump, compressed_bytes, made->dump->compressed_bytes);
            LH_PB_SET(dump, pause_us, made->pause_us);
        } else {
            mark_failed(dump, failure);
        }
        lh_log_error(LH_LOG_WARNING, save(shelf, dump), "the dump %s will not outlast a restart",
                     name);
    }
    shelf_sweep(shelf, now_unix_ms);
}

static bool gives_way(const Lh__Dump *dump)
{
    return dump->trigger && dump->state == LH__DUMP__STATE__READY;
}

void shelf_thin(struct shelf *shelf, int64_t free_bytes)
{
    int64_t count = 0, bytes = 0;
    for (size_t i = 0; i < shelf->dumps.count; i++) {
        count += gives_way(shelf->dumps.items[i]);
        bytes += gives_way(shelf->dumps.items[i]) ? shelf->dumps.items[i]->compressed_bytes : 0;
    }
    for (size_t at = 0; count > 1 && (count > shelf->config.most_dumps || bytes > free_bytes);) {
        const Lh__Dump *dump = shelf->dumps.items[at];
        if (!gives_way(dump)) {
            at++;
            continue;
        }
        lh_log(LH_LOG_INFO, "the dump %s gives way to a later one", dump->id);
        count--;
        bytes -= dump->compressed_bytes;
        free_bytes += dump->compressed_bytes;
        forget(shelf, at);
    }
    visit_files(shelf, remove_if_stray);
}

void shelf_remove(struct shelf *shelf, const char *name)
{
    size_t at = index_of(shelf, name);
    if (at == shelf->dumps.count)
        return;
    forget(shelf, at);
    visit_files(shelf, remove_if_stray);
}

void shelf_sweep(struct shelf *shelf, int64_t now_unix_ms)
{
    for (size_t at = shelf->dumps.count; at-- > 0;) {
        const Lh__Dump *dump = shelf->dumps.items[at];
        if (dump->has_expires_unix_ms && dump->expires_unix_ms <= now_unix_ms) {
            lh_log(LH_LOG_INFO, "the dump %s has expired", dump->id);
            forget(shelf, at);
        }
    }
    drop_old_failures(shelf);
    if (shelf->is_open)
        visit_files(shelf, remove_if_stray);
}

int64_t shelf_next_expiry_unix_ms(const struct shelf *shelf)
{
    int64_t next_unix_ms = INT64_MAX;
    for (size_t i = 0; i < shelf->dumps.count; i++)
        if (shelf->dumps.items[i]->has_expires_unix_ms)
            next_unix_ms = LH_MIN(next_unix_ms, shelf->dumps.items[i]->expires_unix_ms);
    return next_unix_ms;
}
