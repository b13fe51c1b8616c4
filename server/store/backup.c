#include "server/store/backup.h"

#include <errno.h>
#include <sqlite3.h>
#include <unistd.h>

#include "server/store/database/driver.h"

enum { PAGES_A_STEP = 1024, FORMAT_VERSIONS_OFFSET = 18 };

static void close_copy(sqlite3 **copy)
{
    sqlite3_close(*copy);
}

static struct lh_error *copy_pages(sqlite3 *source, sqlite3 *copy, const atomic_bool *is_cancelled)
{
    sqlite3_backup *backup = sqlite3_backup_init(copy, "main", source, "main");
    if (!backup)
        return lh_error_new(LH_FAILED, "%s", sqlite3_errmsg(copy));
    int status = SQLITE_OK;
    while (status == SQLITE_OK && !*is_cancelled)
        status = sqlite3_backup_step(backup, PAGES_A_STEP);
    sqlite3_backup_finish(backup);
    if (status == SQLITE_DONE)
        return NULL;
    return lh_error_new(LH_FAILED, "%s",
                        status == SQLITE_OK ? "it was cancelled" : sqlite3_errstr(status));
}

struct lh_error *store_back_up(struct transaction *tx, const char *path, int fd,
                               const atomic_bool *is_cancelled)
{
    LH_AUTO(close_copy) sqlite3 *copy = NULL;
    int status = sqlite3_open_v2(path, &copy, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL);
    if (status == SQLITE_OK)
        status = sqlite3_exec(copy, "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF", NULL,
                              NULL, NULL);
    unlink(path);
    if (status != SQLITE_OK)
        return lh_error_new(LH_FAILED, "%s: %s", path, sqlite3_errstr(status));
    // A read fixes the transaction's moment. Otherwise each commit would start the copy again.
    LH_TRY(database_number(tx->database, "SELECT max(number) FROM migration", NULL, &(int64_t){0}));
    LH_TRY(copy_pages(sqlite_handle(tx->database), copy, is_cancelled));
    // The header came along and says "write-ahead log", which even a reader would have to create.
    static const uint8_t rollback_journal[] = {1, 1};
    if (pwrite(fd, rollback_journal, sizeof rollback_journal, FORMAT_VERSIONS_OFFSET) < 0)
        return lh_error_errno(errno, "cannot write %s", path);
    return NULL;
}
