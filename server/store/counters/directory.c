#include "server/store/counters/directory.h"

#include <stdlib.h>

#include "base/random.h"
#include "base/vector.h"
#include "server/store/database/database.h"

enum { ENTRIES_IN_A_LINE = 4, MOST_PREFETCHED = 512 };

struct entry {
    int64_t key, id;
};

struct directory {
    int64_t stamp; // never 0
    bool has_gap;
    size_t count;
    struct entry entries[]; // by key
};

typedef LH_VECTOR(struct entry) entries;

void directories_deinit(struct directories *all)
{
    size_t cursor = 0;
    for (struct lh_map_entry *entry; (entry = lh_map_next(&all->by_node, &cursor));)
        free(entry->pointer);
    lh_map_deinit(&all->by_node);
    all->process_count = 0;
}

static struct lh_error *list_running(struct transaction *tx, struct lh_arena *arena,
                                     const char *node, entries *list)
{
    LH_AUTO(rows_deinit)
    struct rows rows = database_query(
        tx->database,
        "SELECT key, id FROM process INDEXED BY process_running"
        "  WHERE node = $1 AND ended_ms IS NULL AND key IS NOT NULL ORDER BY key LIMIT $2",
        SQL_VALUES(sql_text(node), sql_number(DIRECTORY_MOST_PROCESSES)));
    while (rows_next(&rows)) {
        int64_t key = rows_number(&rows);
        LH_TRY_ALLOC(LH_PUSH(arena, list, (struct entry){key, rows_number(&rows)}));
    }
    return rows_finish(&rows);
}

static struct lh_error *read_directory(struct transaction *tx, struct stamped_node node,
                                       struct directory **read)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
    entries list = {0};
    int64_t stamp = (int64_t)(lh_random() | 1);
    LH_TRY(list_running(tx, &scratch, node.name, &list));
    LH_TRY(database_run(tx->database, "UPDATE node SET directory_stamp = $2 WHERE number = $1",
                        SQL_VALUES(sql_number(node.number), sql_number(stamp))));
    struct directory *directory = malloc(sizeof *directory + list.count * sizeof *list.items);
    LH_TRY_ALLOC(directory);
    *directory = (struct directory){.stamp = stamp, .count = list.count};
    if (list.count)
        memcpy(directory->entries, list.items, list.count * sizeof *list.items);
    *read = directory;
    return NULL;
}

struct lh_error *store_open_directory(struct transaction *tx, struct directories *all,
                                      struct stamped_node node, struct directory **directory)
{
    *directory = NULL;
    struct lh_map_entry *slot = lh_map_insert(&all->by_node, (uint64_t)node.number);
    LH_TRY_ALLOC(slot);
    struct directory *held = slot->pointer;
    if (held && held->stamp == node.stamp && !held->has_gap) {
        // A report's searches would miss the cache one after another.
        for (size_t i = 0; i < LH_MIN(held->count, (size_t)MOST_PREFETCHED); i += ENTRIES_IN_A_LINE)
            __builtin_prefetch(&held->entries[i]);
        *directory = held;
        return NULL;
    }
    all->process_count -= held ? held->count : 0;
    free(held);
    slot->pointer = NULL;
    if (all->process_count >= DIRECTORIES_MOST_PROCESSES)
        return NULL;
    LH_TRY(read_directory(tx, node, directory));
    slot->pointer = *directory;
    all->process_count += (*directory)->count;
    return NULL;
}

int64_t directory_find(const struct directory *directory, uint64_t key)
{
    if (!directory || !directory->count)
        return 0;
    const struct entry *entry = directory->entries;
    for (size_t count = directory->count; count > 1; count -= count / 2)
        entry += entry[count / 2].key <= (int64_t)key ? count / 2 : 0;
    return entry->key == (int64_t)key ? entry->id : 0;
}

void directory_note_gap(struct directory *directory)
{
    if (directory && directory->count < DIRECTORY_MOST_PROCESSES)
        directory->has_gap = true;
}

struct lh_error *store_void_directory(struct transaction *tx, int64_t process)
{
    return database_run(tx->database,
                        "UPDATE node SET directory_stamp = 0 WHERE directory_stamp <> 0"
                        "  AND name = (SELECT node FROM process WHERE id = $1)",
                        SQL_VALUES(sql_number(process)));
}
