// The ids of each node's running processes, in memory. The index of a large fleet's processes is
// far larger than the database's cache, so a report would otherwise read pages only to find them.
//
// An id changes only when its process is removed, which any server may do. So a list counts only
// while its node's row has the random stamp that was written as it was read. One thread.
#pragma once

#include "base/map.h"
#include "server/store/store.h"

enum { DIRECTORY_MOST_PROCESSES = 4096, DIRECTORIES_MOST_PROCESSES = 4 << 20 };

struct directory;

/// Zeroed, it is empty.
struct directories {
    struct lh_map by_node;
    size_t process_count;
};

/// It may be used again.
void directories_deinit(struct directories *all);

struct stamped_node {
    int64_t number;
    const char *name;
    int64_t stamp; // as its row has it
};

/// Reads the list if need be. It is NULL if there is no room, and lasts until the next call.
LH_MUST_USE struct lh_error *store_open_directory(struct transaction *tx, struct directories *all,
                                                  struct stamped_node node,
                                                  struct directory **directory);

/// 0 if it is not listed, which says nothing of the store. `directory` may be NULL.
int64_t directory_find(const struct directory *directory, uint64_t key);

/// The store has a process that it lacks, so it will be read again. `directory` may be NULL.
void directory_note_gap(struct directory *directory);

/// Must come before a process is removed.
LH_MUST_USE struct lh_error *store_void_directory(struct transaction *tx, int64_t process);
