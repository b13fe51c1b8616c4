#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/calendar.h"
#include "base/file.h"
#include "cli/command.h"
#include "cli/source.h"

/// A file that gets its name only once it is whole.
struct draft {
    const char *folder;
    int fd;
    char *passing_name; // only where the file system cannot do without one
};

static void draft_deinit(struct draft *draft)
{
    if (draft->passing_name)
        unlink(draft->passing_name);
    lh_close(&draft->fd);
}

static struct lh_error *check_absent(const char *path)
{
    struct stat status;
    if (lstat(path, &status) == 0)
        return lh_error_new(LH_USAGE, "%s exists; a backup needs the name of a new file", path);
    return errno == ENOENT ? NULL : lh_error_errno(errno, "cannot create %s", path);
}

static struct lh_error *draft_open(struct lh_arena *arena, const char *path, struct draft *draft)
{
    if (!*path || path[strlen(path) - 1] == '/' || strcmp(path, "-") == 0)
        return lh_error_new(LH_USAGE, "'%s' is not the name of a file", path);
    LH_TRY(check_absent(path));
    char *copy = lh_arena_strdup(arena, path);
    char *passing_name = lh_arena_printf(arena, "%s.partial-XXXXXX", path);
    LH_TRY_ALLOC(copy && passing_name);
    draft->folder = dirname(copy);
    draft->fd = open(draft->folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
    if (draft->fd < 0 && (draft->fd = mkostemp(passing_name, O_CLOEXEC)) >= 0)
        draft->passing_name = passing_name;
    return draft->fd < 0 ? lh_error_errno(errno, "cannot create %s", path) : NULL;
}

static struct lh_error *draft_publish(struct draft *draft, const char *path)
{
    if (fsync(draft->fd))
        return lh_error_errno(errno, "cannot write %s", path);
    LH_TRY(check_absent(path));
    char by_number[32];
    snprintf(by_number, sizeof by_number, "/proc/self/fd/%d", draft->fd);
    if (draft->passing_name ? rename(draft->passing_name, path)
                            : linkat(AT_FDCWD, by_number, AT_FDCWD, path, AT_SYMLINK_FOLLOW))
        return lh_error_errno(errno, "cannot create %s", path);
    draft->passing_name = NULL;
    LH_AUTO(lh_close) int folder = open(draft->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder >= 0 && fsync(folder) && errno != EINVAL)
        return lh_error_errno(errno, "%s may not be on the disk", path);
    return NULL;
}

static struct lh_error *download(struct lh_client *client, const Lh__BackupReply *made, int fd)
{
    Lh__BackupPieceQuery query = LH__BACKUP_PIECE_QUERY__INIT;
    query.copy = made->copy;
    while (query.offset < made->bytes) {
        LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
        Lh__Answer *answer;
        LH_TRY(lh_client_ask(client, &arena, QUERY(BACKUP_PIECE, backup_piece, &query), &answer));
        struct lh_bytes piece = lh_bytes_of_pb(answer->backup_piece->data);
        if (!piece.len || (int64_t)piece.len > made->bytes - query.offset)
            return lh_error_new(LH_MALFORMED, "the pieces do not add up to the copy's size");
        LH_TRY(lh_write_all(fd, piece));
        query.offset += (int64_t)piece.len;
    }
    return NULL;
}

static void release_client(struct lh_client **client)
{
    lh_client_destroy(*client);
}

static struct lh_error *run_backup(struct invocation *call)
{
    char *path = call->words.items[0];
    LH_AUTO(draft_deinit) struct draft draft = {.folder = ".", .fd = -1};
    LH_TRY(draft_open(&call->arena, path, &draft));
    Lh__BackupQuery query = LH__BACKUP_QUERY__INIT;
    query.has_room_bytes = true;
    LH_TRY(lh_free_space(draft.folder, &query.room_bytes));
    LH_AUTO(release_client) struct lh_client *client = NULL;
    LH_TRY(source_connect(&call->arena, &client));
    Lh__Answer *answer;
    LH_TRY(lh_client_ask(client, &call->arena, QUERY(BACKUP, backup, &query), &answer));
    Lh__BackupReply *made = answer->backup;
    LH_TRY(lh_error_wrap(download(client, made, draft.fd), "%s was not made", path));
    LH_TRY(draft_publish(&draft, path));
    made->has_copy = false;
    made->file = path;
    if (call->shared.json)
        return screen_json(&call->out, &made->base);
    screen_say(&call->out, "Saved the store as of %s to %s (%s).",
               lh_format_local_time(made->time_unix_ms).text, path,
               lh_format_size(made->bytes).text);
    screen_say(&call->err, "Keep it secret: it has the key of the fleet's certificate authority. "
                           "'leakhound-server --restore FILE' restores it.");
    return NULL;
}

const struct command backup_command = {
    .name = "backup",
    .words_usage = "FILE",
    .summary = "Copy the server's store to a new file on this machine",
    .description = "The copy is of one moment, and agents go on reporting meanwhile. It needs an "
                   "operator, and a store in SQLite; PostgreSQL has pg_dump.",
    .examples = {{"Keep a copy", "leakhound backup leakhound-monday.db"}},
    .min_words = 1,
    .max_words = 1,
    .takes = TAKES_JSON,
    .run = run_backup,
};
