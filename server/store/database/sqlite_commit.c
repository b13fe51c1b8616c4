#include "server/store/database/sqlite_commit.h"

#include <stdint.h>
#include <string.h>

#include "base/macros.h"

enum { PIECE_BYTES = 96 * LH_KIB }; // SQLite writes less than 128 KiB at once

/// Stands in for the methods of the log's file. Whatever looks at the file first writes the piece.
struct gathering {
    sqlite3_io_methods methods;
    const sqlite3_io_methods *real;
    sqlite3_int64 offset;
    int len;
    uint8_t *piece;
};

static struct gathering *gathering_of(sqlite3_file *log)
{
    return (struct gathering *)log->pMethods;
}

static int write_piece(sqlite3_file *log)
{
    struct gathering *gathering = gathering_of(log);
    int len = gathering->len;
    gathering->len = 0;
    return len ? gathering->real->xWrite(log, gathering->piece, len, gathering->offset) : SQLITE_OK;
}

static int on_write(sqlite3_file *log, const void *data, int len, sqlite3_int64 offset)
{
    struct gathering *gathering = gathering_of(log);
    if (offset != gathering->offset + gathering->len || len > PIECE_BYTES - gathering->len) {
        int status = write_piece(log);
        if (status || len > PIECE_BYTES)
            return status ? status : gathering->real->xWrite(log, data, len, offset);
        gathering->offset = offset;
    }
    memcpy(gathering->piece + gathering->len, data, (size_t)len);
    gathering->len += len;
    return SQLITE_OK;
}

static int on_read(sqlite3_file *log, void *data, int len, sqlite3_int64 offset)
{
    int status = write_piece(log);
    return status ? status : gathering_of(log)->real->xRead(log, data, len, offset);
}

static int on_sync(sqlite3_file *log, int flags)
{
    int status = write_piece(log);
    return status ? status : gathering_of(log)->real->xSync(log, flags);
}

static int on_size(sqlite3_file *log, sqlite3_int64 *size)
{
    int status = write_piece(log);
    return status ? status : gathering_of(log)->real->xFileSize(log, size);
}

static int on_truncate(sqlite3_file *log, sqlite3_int64 size)
{
    int status = write_piece(log);
    return status ? status : gathering_of(log)->real->xTruncate(log, size);
}

int sqlite_commit_gathered(sqlite3 *sqlite)
{
    sqlite3_file *log = NULL;
    sqlite3_file_control(sqlite, "main", SQLITE_FCNTL_JOURNAL_POINTER, (void *)&log);
    // On other devices SQLite pads the log after the sync.
    if (!log || !log->pMethods ||
        !(log->pMethods->xDeviceCharacteristics(log) & SQLITE_IOCAP_POWERSAFE_OVERWRITE))
        return sqlite3_exec(sqlite, "COMMIT", NULL, NULL, NULL);
    uint8_t piece[PIECE_BYTES];
    struct gathering gathering = {*log->pMethods, log->pMethods, .piece = piece};
    gathering.methods.xWrite = on_write;
    gathering.methods.xRead = on_read;
    gathering.methods.xSync = on_sync;
    gathering.methods.xFileSize = on_size;
    gathering.methods.xTruncate = on_truncate;
    log->pMethods = &gathering.methods;
    // A piece is left over only after a failure. The lock is gone by then, so it is never written.
    int status = sqlite3_exec(sqlite, "COMMIT", NULL, NULL, NULL);
    if (log->pMethods == &gathering.methods)
        log->pMethods = gathering.real;
    return status;
}
