// The nodes that have joined, by name.
#pragma once

#include "proto/pb.h"
#include "server/store/store.h"

/// `*is_new` is false if the name was taken already, other than by an import.
LH_MUST_USE struct lh_error *store_add_node(struct transaction *tx, const char *name, bool *is_new);

/// Adds the node if need be. The hello must have been checked.
LH_MUST_USE struct lh_error *store_greet_node(struct transaction *tx, const char *name,
                                              const Lh__Hello *hello, int64_t now_unix_ms);

LH_MUST_USE struct lh_error *store_hear_node(struct transaction *tx, const char *name,
                                             const Lh__Report *report, int64_t now_unix_ms);

/// Those with the selection's name and labels, in order of name. `connected` is left false.
LH_MUST_USE struct lh_error *store_list_nodes(struct transaction *tx, struct lh_arena *arena,
                                              const Lh__Selection *select, Lh__NodesReply *list);

/// The same, with those that are known only from imported files.
LH_MUST_USE struct lh_error *store_list_known_nodes(struct transaction *tx, struct lh_arena *arena,
                                                    const Lh__Selection *select,
                                                    Lh__NodesReply *list);
