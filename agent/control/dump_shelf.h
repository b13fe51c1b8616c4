// The dumps that a node keeps, in a private folder: dump-NAME.facts from the moment that one is
// ordered, and dump-NAME.core.zst once it is whole. It touches no other files there, and is given
// the time. One thread.
#pragma once

#include <limits.h>

#include "proto/dump.h"

enum { SHELF_USUAL_DUMPS = 4, SHELF_MOST_FAILURES = 16 };

struct shelf_config {
    const char *folder; // must outlive the shelf
    int64_t keep_ms;
    int64_t most_dumps; // of people's, and as many of triggers'
};

/// Zeroed but for its config, it is empty and not yet open.
struct shelf {
    struct shelf_config config;
    bool is_open;
    int lock;
    LH_VECTOR(Lh__Dump *) dumps; // oldest first; each is valid until the next change
};

void shelf_deinit(struct shelf *shelf);

/// Makes the folder, and takes up what an earlier agent left. Does nothing if it is open.
LH_MUST_USE struct lh_error *shelf_open(struct shelf *shelf, int64_t now_unix_ms);

/// NULL if it has none of that name.
const Lh__Dump *shelf_find(const struct shelf *shelf, const char *name);

struct shelf_path {
    char text[PATH_MAX];
};

struct shelf_path shelf_core_path(const struct shelf *shelf, struct lh_dump_name name);

/// LH_LIMIT if one more would be refused.
LH_MUST_USE struct lh_error *shelf_check_room(const struct shelf *shelf, bool is_for_trigger);

/// Copies the facts of a dump that is about to be taken. The shelf must be open.
LH_MUST_USE struct lh_error *shelf_begin(struct shelf *shelf, const Lh__Dump *dump);

/// Ends a dump that was being taken: with what was made, or else with why it was not.
void shelf_conclude(struct shelf *shelf, const char *name, const Lh__Inspection *made,
                    const char *failure, int64_t now_unix_ms);

/// Drops triggers' dumps, oldest first, while there are too many or they take more of the disk than
/// they leave free. The newest stays.
void shelf_thin(struct shelf *shelf, int64_t free_bytes);

void shelf_remove(struct shelf *shelf, const char *name);

/// Drops what has expired, and the files that belong to no dump.
void shelf_sweep(struct shelf *shelf, int64_t now_unix_ms);

/// INT64_MAX if nothing is to expire.
int64_t shelf_next_expiry_unix_ms(const struct shelf *shelf);
