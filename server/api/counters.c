#include "server/api/counters.h"

#include "base/clock.h"
#include "server/analysis/counter_list.h"
#include "server/api/counter_loading.h"
#include "server/api/snapshot.h"

enum { MOST_SAMPLES = 500, MOST_SAMPLES_IN_ALL = 5000, DEFAULT_WINDOW_MS = 7 * LH_DAY_MS };

struct lh_error *answer_counters(const struct asking *asking, const Lh__CountersQuery *query,
                                 Lh__CountersReply **answer)
{
    LH_AUTO(loaded_deinit) struct loaded loaded = loaded_init();
    if (query->now)
        LH_TRY(sample_counters_now(asking, query->select, &loaded.notes));
    struct counter_plan plan = {
        .choice = {.select = query->select,
                   .running_only = !query->all,
                   .pid_may_have_ended = true},
        .most_samples = MOST_SAMPLES,
        .most_in_all = MOST_SAMPLES_IN_ALL,
        .default_window_ms = DEFAULT_WINDOW_MS,
        .most_owners = query->limit,
    };
    LH_TRY(load_counters(asking, &plan, &loaded));
    LH_TRY(counter_list_make(asking->arena, &loaded.fleet, query, answer));
    Lh__CountersReply *reply = *answer;
    reply->processes_total += loaded.processes_left_out;
    reply->nodes_total += loaded.nodes_left_out;
    reply->truncated |= loaded.processes_left_out || loaded.nodes_left_out;
    for (size_t i = 0; i < loaded.notes.count; i++)
        LH_TRY_ALLOC(LH_PB_ADD(asking->arena, reply, notes, loaded.notes.items[i]));
    return NULL;
}
