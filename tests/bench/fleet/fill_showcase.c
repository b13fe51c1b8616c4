// Fills a store with the fleet of showcase.h, for a server to be started on.
#include "base/daemon.h"
#include "base/options.h"
#include "base/units.h"
#include "tests/bench/fleet/showcase.h"

static struct lh_error *run(int argc, char **argv)
{
    if (argc < 2 || argc > 3 || *argv[1] == '-')
        return lh_error_new(LH_USAGE, "usage: fill_showcase STATE/leakhound.db [PERCENT_OF_NODES]");
    int64_t percent = 100;
    if (argc == 3)
        LH_TRY(lh_parse_count(argv[2], &percent));
    if (percent > 100)
        return lh_error_new(LH_USAGE, "the share of nodes is at most 100");
    struct store *store = NULL;
    LH_TRY(store_open(argv[1], &store));
    struct lh_error *err = showcase_fill(store, (size_t)percent);
    store_close(store);
    return err;
}

int main(int argc, char **argv)
{
    return lh_exit_status("fill_showcase", run(argc, argv));
}
