// The fleet's binaries: which nodes have them, their files, and how far naming them has got.
#pragma once

#include "proto/pb.h"
#include "server/store/store.h"

/// Records that `node` has the module. One whose files are still lacking becomes due again.
LH_MUST_USE struct lh_error *store_put_module(struct transaction *tx, const char *node,
                                              const Lh__Module *module, int64_t now_unix_ms,
                                              int64_t *id);

/// For a node that is back: those of its modules whose files are still lacking become due again.
LH_MUST_USE struct lh_error *store_offer_modules_again(struct transaction *tx, const char *node,
                                                       bool *any);

struct stored_module {
    int64_t id;
    const char *module_id, *name;
    unsigned parts; // bit N: the file for FilePart N is stored
    const char *problem;
    int64_t failures, retry_unix_ms;
    int64_t offers; // rises whenever a node makes it due again
};

typedef LH_VECTOR(struct stored_module) stored_modules;

/// Those with addresses that have not been looked up, due or not.
LH_MUST_USE struct lh_error *
store_list_unnamed_modules(struct transaction *tx, struct lh_arena *arena, stored_modules *list);

LH_MUST_USE struct lh_error *
store_list_troubled_modules(struct transaction *tx, struct lh_arena *arena, stored_modules *list);

/// Saves `parts`, `problem`, `failures` and `retry_unix_ms`. A module that a node has offered since
/// it was listed stays due, as the try that failed may not have known of that node.
LH_MUST_USE struct lh_error *store_update_module(struct transaction *tx,
                                                 const struct stored_module *module);

typedef LH_VECTOR(const char *) node_names;

/// The most recent reporter first.
LH_MUST_USE struct lh_error *store_list_module_nodes(struct transaction *tx, struct lh_arena *arena,
                                                     int64_t module, node_names *nodes);

typedef LH_VECTOR(uint64_t) module_offsets;

LH_MUST_USE struct lh_error *store_list_unnamed_offsets(struct transaction *tx,
                                                        struct lh_arena *arena, int64_t module,
                                                        int64_t most, module_offsets *offsets);

LH_MUST_USE struct lh_error *store_name_location(struct transaction *tx, int64_t module,
                                                 const Lh__Location *location);

/// Pieces go in order. The one at position 0 discards what was stored of the file before.
LH_MUST_USE struct lh_error *store_add_file_piece(struct transaction *tx, int64_t module,
                                                  Lh__FilePart part, uint64_t position,
                                                  struct lh_bytes piece);

LH_MUST_USE struct lh_error *store_copy_file(struct transaction *tx, int64_t module,
                                             Lh__FilePart part, int to_fd);
