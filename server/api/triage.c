#include "server/api/triage.h"

#include "base/clock.h"
#include "base/units.h"
#include "server/analysis/triage/triage.h"
#include "server/api/counter_loading.h"

enum {
    MOST_SAMPLES = 256,
    MOST_SAMPLES_IN_ALL = 120000, // each takes up to 2 KiB, of the 384 MiB that a query may load
    MOST_OWNERS = 5000,
    MOST_SNAPSHOTS = 32,
    MOST_ROWS = 2000000,
};

struct lh_error *answer_triage(const struct asking *asking, const Lh__TriageQuery *query,
                               Lh__TriageReply **reply)
{
    struct counter_plan plan = {
        .choice = {.select = query->select, .running_only = true, .pid_may_have_ended = true},
        .most_samples = MOST_SAMPLES,
        .most_in_all = MOST_SAMPLES_IN_ALL,
        .default_window_ms = 7 * LH_DAY_MS,
        .most_snapshots = MOST_SNAPSHOTS,
        .most_rows = MOST_ROWS,
        .most_owners = MOST_OWNERS,
        .counts_any_growth = true};
    LH_AUTO(loaded_deinit) struct loaded loaded = loaded_init();
    LH_TRY(load_counters(asking, &plan, &loaded));
    // A service that is down is asked about because of how it went down.
    if (!loaded.fleet.processes.count && query->select->service) {
        loaded_deinit(&loaded);
        loaded = loaded_init();
        plan.choice.running_only = false;
        LH_TRY(load_counters(asking, &plan, &loaded));
    }
    LH_TRY(triage_judge(asking->arena, &loaded.fleet, query, NULL, 0, reply));
    if (loaded.processes_left_out || loaded.nodes_left_out)
        LH_TRY_ALLOC(LH_PB_SAY(asking->arena, *reply, notes,
                               "Left out the %s processes and %s nodes that grew least; select "
                               "fewer to have them judged.",
                               lh_format_count(loaded.processes_left_out).text,
                               lh_format_count(loaded.nodes_left_out).text));
    return loaded_add_notes(&loaded, asking->arena, &(*reply)->notes, &(*reply)->n_notes);
}
