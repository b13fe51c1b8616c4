// The pieces of an import that is still arriving. They wait here, and not in a server's memory, so
// that any server can take the next one.
#pragma once

#include "base/buffer.h"
#include "server/store/store.h"

/// One that is sent again replaces itself.
LH_MUST_USE struct lh_error *store_add_import_piece(struct transaction *tx, uint64_t upload,
                                                    uint64_t offset, struct lh_bytes piece,
                                                    int64_t now_unix_ms);

/// Appends pieces to an empty buffer until it has `len` bytes. LH_NOT_FOUND if they do not add up.
LH_MUST_USE struct lh_error *store_join_import_pieces(struct transaction *tx, uint64_t upload,
                                                      uint64_t len, struct lh_buffer *joined);

LH_MUST_USE struct lh_error *store_drop_import_pieces(struct transaction *tx, uint64_t upload);

/// Drops some of those whose sender went away.
LH_MUST_USE struct lh_error *store_collect_import_pieces(struct transaction *tx,
                                                         int64_t now_unix_ms, bool *has_more);
