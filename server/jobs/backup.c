#include "server/jobs/backup.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/random.h"
#include "base/units.h"
#include "server/store/backup.h"

enum {
    PIECE_BYTES = 4 * LH_MIB,
    INGEST_ROOM_BYTES = 64 * LH_MIB, // the log grows while the copy is made
    ABANDONED_MS = 2 * LH_MINUTE_MS,
};

void backup_deinit(struct backup *backup)
{
    lh_close(&backup->fd);
    pthread_mutex_destroy(&backup->lock);
}

static struct lh_error *check_room(const struct backup *backup, const Lh__BackupQuery *query,
                                   int64_t bytes)
{
    if (query->has_room_bytes && query->room_bytes < bytes)
        return lh_error_new(LH_LIMIT, "the backup takes %s, and only %s is free where it is to go",
                            lh_format_size(bytes).text, lh_format_size(query->room_bytes).text);
    int64_t free_bytes = 0;
    LH_TRY(lh_free_space(backup->scratch_folder, &free_bytes));
    if (free_bytes - INGEST_ROOM_BYTES >= bytes)
        return NULL;
    return lh_error_new(LH_LIMIT,
                        "the server needs %s in %s for a passing copy, and only %s is free there",
                        lh_format_size(bytes + INGEST_ROOM_BYTES).text, backup->scratch_folder,
                        lh_format_size(free_bytes).text);
}

static struct lh_error *make(struct backup *backup, const Lh__BackupQuery *query,
                             const atomic_bool *is_cancelled, Lh__BackupReply *reply)
{
    lh_close(&backup->fd);
    reply->time_unix_ms = lh_now_unix_ms();
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_read(backup->store, &tx));
    int64_t bytes = 0;
    LH_TRY(store_size(&tx, &bytes));
    LH_TRY(check_room(backup, query, bytes));
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    char *path = lh_arena_printf(&arena, "%s/backup.XXXXXX", backup->scratch_folder);
    LH_TRY_ALLOC(path);
    int fd = backup->fd = mkostemp(path, O_CLOEXEC);
    if (fd < 0)
        return lh_error_errno(errno, "cannot create a file in %s", backup->scratch_folder);
    LH_TRY(lh_error_wrap(store_back_up(&tx, path, fd, is_cancelled), "copying the store"));
    reply->bytes = backup->bytes = lseek(fd, 0, SEEK_END);
    LH_PB_SET(reply, copy, backup->id = lh_random());
    backup->last_use_boot_ms = lh_now_boot_ms();
    return NULL;
}

struct lh_error *backup_make(struct backup *backup, const Lh__BackupQuery *query,
                             const atomic_bool *is_cancelled, Lh__BackupReply *reply)
{
    if (store_is_shared(backup->store))
        return lh_error_new(LH_UNSUPPORTED,
                            "this server keeps its store in PostgreSQL; back that up with "
                            "'pg_dump --format=custom --file=FILE DATABASE'");
    pthread_mutex_lock(&backup->lock);
    struct lh_error *err = make(backup, query, is_cancelled, reply);
    if (err)
        lh_close(&backup->fd);
    pthread_mutex_unlock(&backup->lock);
    return err;
}

static struct lh_error *read_piece(struct backup *backup, struct lh_arena *arena,
                                   const Lh__BackupPieceQuery *query, ProtobufCBinaryData *piece)
{
    if (backup->fd < 0 || query->copy != backup->id)
        return lh_error_new(LH_NOT_FOUND, "the server has dropped this copy: another backup began, "
                                          "it restarted, or the copy lay unread for minutes");
    if (query->offset < 0 || query->offset >= backup->bytes)
        return lh_error_new(LH_USAGE, "the offset lies outside the copy");
    int64_t left_bytes = backup->bytes - query->offset;
    piece->len = (size_t)LH_MIN(left_bytes, PIECE_BYTES);
    LH_TRY_ALLOC(piece->data = LH_NEW(arena, uint8_t, piece->len));
    LH_TRY(lh_read_at(backup->fd, (uint64_t)query->offset, piece->data, piece->len));
    backup->last_use_boot_ms = lh_now_boot_ms();
    if (left_bytes <= PIECE_BYTES)
        lh_close(&backup->fd);
    return NULL;
}

struct lh_error *backup_read(struct backup *backup, struct lh_arena *arena,
                             const Lh__BackupPieceQuery *query, Lh__BackupPieceReply *reply)
{
    pthread_mutex_lock(&backup->lock);
    struct lh_error *err = read_piece(backup, arena, query, &reply->data);
    pthread_mutex_unlock(&backup->lock);
    return err;
}

struct lh_error *backup_step(const struct job_context *context, LH_UNUSED int64_t now_unix_ms,
                             LH_UNUSED int64_t *next_unix_ms)
{
    struct backup *backup = context->own;
    pthread_mutex_lock(&backup->lock);
    if (lh_now_boot_ms() - backup->last_use_boot_ms > ABANDONED_MS)
        lh_close(&backup->fd);
    pthread_mutex_unlock(&backup->lock);
    return NULL;
}
