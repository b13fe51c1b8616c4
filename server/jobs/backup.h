// The one copy of an SQLite store that a client is reading, in a file with no name. Its job drops a
// copy that has been abandoned. Any thread.
#pragma once

#include <pthread.h>

#include "server/jobs/runner.h"

#define BACKUP_JOB "backup"

struct backup {
    struct store *store;
    const char *scratch_folder;
    pthread_mutex_t lock;
    int fd;
    uint64_t id;
    int64_t bytes, last_use_boot_ms;
};

#define BACKUP_INIT                                                                                \
    {                                                                                              \
        .lock = PTHREAD_MUTEX_INITIALIZER, .fd = -1                                                \
    }

void backup_deinit(struct backup *backup);

LH_MUST_USE struct lh_error *backup_make(struct backup *backup, const Lh__BackupQuery *query,
                                         const atomic_bool *is_cancelled, Lh__BackupReply *reply);

LH_MUST_USE struct lh_error *backup_read(struct backup *backup, struct lh_arena *arena,
                                         const Lh__BackupPieceQuery *query,
                                         Lh__BackupPieceReply *reply);

/// Its `own` is the struct backup.
job_step_fn backup_step;
