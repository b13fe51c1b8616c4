// What a node adds to the store in a day, before anything is thinned. It has no target.
#include "base/units.h"
#include "tests/bench/fleet/fill.h"
#include "tests/bench/fleet/load.h"
#include "tests/bench/fleet/parts.h"

enum { NODES = 20, HEAPS = 2 };

static int64_t bytes_after(int64_t snapshots, size_t bystanders)
{
    const char *path = load_store_path(test_folder());
    struct store *store = NULL;
    assert_ok(store_open(path, &store));
    assert_ok(fill_store(store, (struct fill_plan){.service = "shop",
                                                   .processes = NODES,
                                                   .snapshots = snapshots,
                                                   .interval_ms = LH_MINUTE_MS,
                                                   .first_age_ms = 3 * LH_DAY_MS,
                                                   .distinct_heaps = HEAPS,
                                                   .bystanders = bystanders}));
    struct transaction tx;
    int64_t bytes = 0;
    assert_ok(store_begin_read(store, &tx));
    assert_ok(store_size(&tx, &bytes));
    transaction_end(&tx);
    store_close(store);
    assert_int_equal(remove(path), 0);
    return bytes;
}

/// Less the first report, which brings the stacks and the processes.
static int64_t bytes_a_day(size_t bystanders)
{
    return (bytes_after(1 + LH_DAY_MS / LH_MINUTE_MS, bystanders) - bytes_after(1, bystanders)) /
           NODES;
}

void disk_part(LH_UNUSED void **state)
{
    int64_t probed = bytes_a_day(0), all = bytes_a_day(NODE_BYSTANDERS);
    printf("A node's day, at a snapshot a minute: %s\n", lh_format_size(all).text);
    printf("  the probed process and the node's counters   %s\n", lh_format_size(probed).text);
    printf("  counters of %d other processes              %s\n", NODE_BYSTANDERS,
           lh_format_size(all - probed).text);
    assert_in_range(probed, 1, all - 1);
}
