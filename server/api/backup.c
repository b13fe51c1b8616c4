#include "server/api/backup.h"

#include "server/jobs/backup.h"

struct lh_error *answer_backup(const struct asking *asking, const Lh__BackupQuery *query,
                               Lh__BackupReply **reply)
{
    LH_TRY_ALLOC(*reply = lh_pb_new(asking->arena, &lh__backup_reply__descriptor));
    return backup_make(asking->api->backup, query, asking->is_cancelled, *reply);
}

struct lh_error *answer_backup_piece(const struct asking *asking, const Lh__BackupPieceQuery *query,
                                     Lh__BackupPieceReply **reply)
{
    LH_TRY_ALLOC(*reply = lh_pb_new(asking->arena, &lh__backup_piece_reply__descriptor));
    return backup_read(asking->api->backup, asking->arena, query, *reply);
}
