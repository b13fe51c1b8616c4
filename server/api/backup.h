// `backup`: has a copy of the store made, and hands it out in pieces.
#pragma once

#include "server/api/api.h"

LH_MUST_USE struct lh_error *answer_backup(const struct asking *asking,
                                           const Lh__BackupQuery *query, Lh__BackupReply **reply);
LH_MUST_USE struct lh_error *answer_backup_piece(const struct asking *asking,
                                                 const Lh__BackupPieceQuery *query,
                                                 Lh__BackupPieceReply **reply);
