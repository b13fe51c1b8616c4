// Takes what an operator has read from files; see import.proto.
#pragma once

#include "server/api/api.h"

LH_MUST_USE struct lh_error *answer_import_piece(const struct asking *asking,
                                                 const Lh__ImportPieceQuery *query,
                                                 Lh__ImportPieceReply **reply);

LH_MUST_USE struct lh_error *answer_import(const struct asking *asking,
                                           const Lh__ImportQuery *query, Lh__ImportReply **reply);

/// Takes the earlier pieces out of the store, and puts them and `last` in an empty buffer.
LH_MUST_USE struct lh_error *import_join(struct store *store, const Lh__ImportPieceQuery *last,
                                         struct lh_buffer *joined);

/// Takes `err`, and makes a lack of memory LH_LIMIT.
LH_MUST_USE struct lh_error *import_blame_size(struct lh_error *err);
