#include "server/jobs/findings/pace.h"
#include "tests/support/check.h"

enum { TICK_MS = 250 };

struct load {
    int services, processes;
    int64_t interval_ms, cpu_ms, silent_from_ms;
    bool is_followed;
};

/// Counts each service's judgements in an hour. Snapshots come evenly over the interval.
static void count_judgements(struct load load, int *counts)
{
    LH_AUTO(pace_deinit) struct pace pace = {0};
    int64_t sent = 0;
    for (int64_t now_ms = TICK_MS; now_ms < LH_HOUR_MS; now_ms += TICK_MS) {
        int64_t due = LH_MIN(now_ms, load.silent_from_ms) * load.processes / load.interval_ms;
        for (int i = 0; due > sent && i < load.services; i++)
            assert_ok(pace_add_snapshots(&pace, (char[]){(char)('a' + i), '\0'}, due - sent));
        sent = due;
        struct paced_service *service = pace_next(&pace, now_ms);
        if (!service)
            continue;
        counts[service->name[0] - 'a']++;
        now_ms += load.cpu_ms;
        struct judgement_cost cost = {1000 * load.cpu_ms, load.processes, load.is_followed};
        pace_judged(&pace, service, cost, now_ms);
    }
}

TEST(a_service_is_judged_once_for_each_round_of_its_snapshots)
{
    int alone = 0, fleet = 0;
    count_judgements((struct load){1, 1, LH_SECOND_MS, 0, INT64_MAX, false}, &alone);
    count_judgements((struct load){1, 1000, LH_MINUTE_MS, 0, INT64_MAX, false}, &fleet);
    assert_in_range(alone, 3590, 3600);
    assert_in_range(fleet, 58, 64);
}

TEST(costly_services_take_turns_within_the_share_of_cpu)
{
    int counts[20] = {0};
    count_judgements((struct load){20, 500, LH_MINUTE_MS, LH_SECOND_MS, INT64_MAX, true}, counts);
    int fair = 3600 * PACE_CPU_PERCENT / 100 / 20;
    for (size_t i = 0; i < LH_COUNT(counts); i++)
        assert_in_range(counts[i], fair - 1, fair);
}

TEST(a_silent_service_is_looked_at_ever_more_rarely_and_only_for_its_findings)
{
    int followed = 0, healthy = 0;
    count_judgements((struct load){1, 1, LH_SECOND_MS, 0, 10 * LH_SECOND_MS, true}, &followed);
    count_judgements((struct load){1, 1, LH_SECOND_MS, 0, 10 * LH_SECOND_MS, false}, &healthy);
    assert_int_equal(healthy, 10);
    assert_in_range(followed, 14, 20);
}

TEST(new_names_make_only_the_services_with_findings_due_and_only_once)
{
    LH_AUTO(pace_deinit) struct pace pace = {0};
    for (int is_followed = 0; is_followed < 2; is_followed++) {
        assert_ok(pace_add_snapshots(&pace, is_followed ? "leaky" : "sound", 1));
        pace_judged(&pace, pace_next(&pace, 1), (struct judgement_cost){0, 9, is_followed}, 1);
    }
    assert_null(pace_next(&pace, 2));
    pace_hasten_followed(&pace);
    struct paced_service *due = pace_next(&pace, 2);
    assert_string_equal(due->name, "leaky");
    pace_judged(&pace, due, (struct judgement_cost){0, 9, true}, 2);
    assert_null(pace_next(&pace, 3));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_service_is_judged_once_for_each_round_of_its_snapshots),
        cmocka_unit_test(costly_services_take_turns_within_the_share_of_cpu),
        cmocka_unit_test(a_silent_service_is_looked_at_ever_more_rarely_and_only_for_its_findings),
        cmocka_unit_test(new_names_make_only_the_services_with_findings_due_and_only_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
