// The fleet's binaries: which nodes have them, and how far naming them has got.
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

/// How asking debuginfod servers for a module has gone.
struct module_search_state {
    int64_t due_unix_ms, tries;
    const char *outcome; // NULL if the last try lacked nothing
};

struct stored_module {
    int64_t id;
    const char *module_id, *name;
    bool is_fetched;         // the store has what a node had of it
    Lh__NameQuality quality; // of its latest look-up
    const char *problem;
    int64_t failures, retry_unix_ms;
    int64_t offers; // rises whenever a node or a new file makes it due again
    /// The first rises with each file that it gains. The second is what the first was when all of
    /// its addresses were last looked up.
    int64_t edition, named_edition;
    struct module_search_state search;
};

typedef LH_VECTOR(struct stored_module) stored_modules;

LH_MUST_USE struct lh_error *store_list_modules(struct transaction *tx, struct lh_arena *arena,
                                                stored_modules *list);

/// Those that have gained a file since their addresses were looked up.
LH_MUST_USE struct lh_error *
store_list_outdated_modules(struct transaction *tx, struct lh_arena *arena, stored_modules *list);

/// Those, and those with addresses that have not been looked up, due or not.
LH_MUST_USE struct lh_error *
store_list_unnamed_modules(struct transaction *tx, struct lh_arena *arena, stored_modules *list);

LH_MUST_USE struct lh_error *
store_list_troubled_modules(struct transaction *tx, struct lh_arena *arena, stored_modules *list);

/// Saves how a look-up went. A module that has been offered since it was listed stays due, as the
/// try that failed may not have known of that node or file.
LH_MUST_USE struct lh_error *store_update_module(struct transaction *tx,
                                                 const struct stored_module *module);

/// Those whose names fall short although naming has had its try, and whose search is due. The order
/// varies, so that one file at which a server stalls cannot always come before the others.
LH_MUST_USE struct lh_error *store_list_modules_to_search_for(struct transaction *tx,
                                                              struct lh_arena *arena,
                                                              int64_t now_unix_ms,
                                                              stored_modules *list);

LH_MUST_USE struct lh_error *store_update_module_search(struct transaction *tx,
                                                        const struct stored_module *module);

LH_MUST_USE struct lh_error *store_restart_module_searches(struct transaction *tx);

/// It changes whenever a module has been named again from a better file.
LH_MUST_USE struct lh_error *store_count_renamings(struct transaction *tx, int64_t *count);

typedef LH_VECTOR(const char *) node_names;

/// The most recent reporter first.
LH_MUST_USE struct lh_error *store_list_module_nodes(struct transaction *tx, struct lh_arena *arena,
                                                     int64_t module, node_names *nodes);

/// Addresses of one module, a page at a time.
struct address_page {
    int64_t module, most;
    bool with_named;
    int64_t next; // INT64_MIN for the first page
    LH_VECTOR(uint64_t) offsets;
    LH_VECTOR(const Lh__Location *) known; // for each offset, what it was found to be, or NULL
};

/// Fills the vectors anew, and moves `next` on.
LH_MUST_USE struct lh_error *store_list_addresses(struct transaction *tx, struct lh_arena *arena,
                                                  struct address_page *page);

LH_MUST_USE struct lh_error *store_name_location(struct transaction *tx, int64_t module,
                                                 const Lh__Location *location);
