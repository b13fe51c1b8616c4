#include "server/api/triage.h"

#include "base/clock.h"
#include "server/analysis/triage/triage.h"
#include "server/api/counter_loading.h"

enum { MOST_SAMPLES = 256, MOST_SAMPLES_IN_ALL = 400000, MOST_SNAPSHOTS = 32 };

struct lh_error *answer_triage(const struct asking *asking, const Lh__TriageQuery *query,
                               Lh__TriageReply **reply)
{
    struct counter_plan plan = {
        .choice = {.select = query->select, .running_only = true, .pid_may_have_ended = true},
        .most_samples = MOST_SAMPLES,
        .most_in_all = MOST_SAMPLES_IN_ALL,
        .default_window_ms = 7 * LH_DAY_MS,
        .most_snapshots = MOST_SNAPSHOTS};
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
    return loaded_add_notes(&loaded, asking->arena, &(*reply)->notes, &(*reply)->n_notes);
}
