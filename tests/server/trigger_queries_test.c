// Triggers through a real server, with stand-ins for its agents.
#include <signal.h>

#include "proto/trigger.h"
#include "tests/server/site.h"

static struct site site;

static int set_up(LH_UNUSED void **state)
{
    site = site_start();
    return 0;
}

static int tear_down(LH_UNUSED void **state)
{
    site_stop(&site);
    return 0;
}

static Lh__Query *adding(char *name, const char *label)
{
    Lh__Query *query = query_of(LH__QUERY__BODY_TRIGGER_ADD);
    Lh__Trigger *trigger = query->trigger_add->trigger;
    assert_non_null(trigger->select = lh_pb_new(test_arena(), &lh__selection__descriptor));
    trigger->name = name;
    trigger->cooldown_ms = LH_HOUR_MS;
    LH_PB_SET(trigger, bytes, LH_GIB);
    if (label)
        assert_true(LH_PB_ADD(test_arena(), trigger->select, labels, (char *)label));
    return query;
}

static Lh__Query *removing(char *name)
{
    Lh__Query *query = query_of(LH__QUERY__BODY_TRIGGER_REMOVE);
    query->trigger_remove->name = name;
    return query;
}

static uint64_t add(char *name, const char *label)
{
    return site_ask(&site, adding(name, label))->trigger_add->status->trigger->id;
}

static Lh__TriggerStatus *status_of(char *name)
{
    Lh__Query *query = query_of(LH__QUERY__BODY_TRIGGER_LIST);
    query->trigger_list->name = name;
    return site_ask(&site, query)->trigger_list->triggers[0];
}

static struct lh_error *try_asking(struct lh_client *client, const Lh__Query *query)
{
    Lh__Answer *answer;
    return lh_client_ask(client, test_arena(), query, &answer);
}

/// With `ignored`, it holds none of them, for that reason.
static void report_holding(struct fake_agent *agent, const Lh__TriggerSet *set, char *ignored)
{
    Lh__Report *report = report_new();
    Lh__TriggerHolding holding = LH__TRIGGER_HOLDING__INIT;
    Lh__IgnoredTrigger refusal = LH__IGNORED_TRIGGER__INIT;
    report->triggers = &holding;
    holding.digest = set->digest;
    for (size_t i = 0; i < set->n_triggers; i++) {
        refusal.id = set->triggers[i]->id;
        refusal.reason = ignored;
        assert_true(ignored ? LH_PB_ADD(test_arena(), &holding, ignored, &refusal)
                            : LH_PB_ADD(test_arena(), &holding, held, refusal.id));
    }
    agent->serves_files = true;
    assert_null(fake_agent_report(agent, report)->refused);
}

/// A set may come twice, so it answers only after it has reported.
static Lh__TriggerSet *take_set(struct fake_agent *agent, char *ignored)
{
    Lh__Command *command = fake_agent_expect(agent, LH__ENVELOPE__BODY_COMMAND)->command;
    assert_int_equal(command->body_case, LH__COMMAND__BODY_TRIGGERS);
    report_holding(agent, command->triggers, ignored);
    Lh__CommandResult result = LH__COMMAND_RESULT__INIT;
    result.id = command->id;
    fake_agent_answer(agent, &result);
    return command->triggers;
}

static const Lh__TriggerSet no_triggers = LH__TRIGGER_SET__INIT;

TEST(an_agent_gets_what_selects_its_node_and_a_removal_that_it_missed_across_a_kill)
{
    add("all", NULL);
    add("west-only", "zone=west");
    struct fake_agent west = fake_agent_start(&site, "west", "zone=west");
    struct fake_agent east = fake_agent_start(&site, "east", "zone=east");
    assert_contains(status_of("all")->missing[0]->reason, "said nothing of triggers");
    report_holding(&west, &no_triggers, NULL);
    Lh__TriggerSet *held = take_set(&west, NULL);
    assert_int_equal(held->n_triggers, 2);
    report_holding(&east, &no_triggers, NULL);
    assert_int_equal(take_set(&east, "it is too new")->n_triggers, 1);
    Lh__TriggerStatus *all = status_of("all");
    assert_int_equal(all->nodes_selected, 2);
    assert_int_equal(all->nodes_holding, 1);
    assert_string_equal(all->missing[0]->reason, "its agent ignores it: it is too new");
    assert_int_equal(status_of("west-only")->nodes_selected, 1);

    site_restart(&site, SIGKILL);
    assert_contains(site_ask(&site, removing("west-only"))->trigger_remove->notes[0], "on 1 node ");
    site_restart(&site, SIGKILL);
    fake_agent_connect(&west);
    report_holding(&west, held, NULL);
    held = take_set(&west, NULL);
    assert_int_equal(held->n_triggers, 1);
    assert_string_equal(held->triggers[0]->name, "all");

    add("late", "zone=west");
    while (take_set(&west, NULL)->n_triggers != 2) {
    }
    assert_int_equal(status_of("late")->nodes_holding, 1);
    fake_agent_stop(&west);
    fake_agent_stop(&east);
}

static Lh__Report *report_of_firing(uint64_t trigger_id)
{
    Lh__Report *report = report_new();
    report_add_process(report, 5, 4211, "shop");
    report_add_snapshot(report, 5, NULL, snapshot_of(60, report_add_stack(report, NULL, 0), 4096));
    Lh__FiringReport *firing = lh_pb_new(test_arena(), &lh__firing_report__descriptor);
    assert_true(firing && LH_PB_ADD(test_arena(), report, firings, firing));
    firing->key = 99;
    firing->trigger_id = trigger_id;
    firing->time_unix_ms = INT64_C(4000000000000); // from a clock that is far ahead
    firing->service = test_text("shop\x1b[2J");
    firing->pid = 4211;
    LH_PB_SET(firing, process, 5);
    LH_PB_SET(firing, age_ms, 60 * LH_SECOND_MS);
    return report;
}

TEST(a_firing_that_is_sent_again_after_a_kill_is_stored_once_with_its_snapshot)
{
    uint64_t id = add("big", NULL);
    struct fake_agent agent = fake_agent_start(&site, "node", NULL);
    for (int round = 0; round < 3; round++) {
        Lh__Ack *ack = fake_agent_report(&agent, report_of_firing(id));
        assert_true(ack->n_firings == 1 && ack->firings[0] == 99);
        site_restart(&site, SIGKILL);
        fake_agent_connect(&agent);
    }
    wait_until(!status_of("big")->firings[0]->pending);
    Lh__TriggerStatus *status = status_of("big");
    assert_int_equal(status->firings_total, 1);
    assert_string_equal(status->firings[0]->snapshot_id, "1");
    assert_string_equal(status->firings[0]->service, "shop?[2J");
    assert_true(status->firings[0]->time_unix_ms <= lh_now_unix_ms());

    Lh__Report *bad = report_of_firing(id);
    bad->firings[0]->private_bytes = -1;
    assert_contains(fake_agent_report(&agent, bad)->refused->message, "a firing: a size");
    site_ask(&site, removing("big"));
    add("big", NULL);
    assert_int_equal(fake_agent_report(&agent, report_of_firing(id))->n_firings, 1);
    assert_int_equal(status_of("big")->firings_total, 0);
    fake_agent_stop(&agent);
}

TEST(bad_requests_are_refused_and_change_nothing)
{
    struct lh_client *client = site.operator_client, *viewer;
    assert_contains(site_ask(&site, adding("big", NULL))->trigger_add->notes[0],
                    "No node has joined");
    assert_fails(try_asking(client, adding("big", NULL)), LH_FAILED, "trigger remove big");
    assert_fails(try_asking(client, adding("other", "zone")), LH_USAGE, "--label");
    assert_fails(try_asking(client, removing("bog")), LH_NOT_FOUND,
                 "the triggers are: big; did you mean 'big'?");
    Lh__Query *by_pid = adding("other", NULL);
    LH_PB_SET(by_pid->trigger_add->trigger->select, pid, 4211);
    assert_fails(try_asking(client, by_pid), LH_NOT_FOUND, "No node");

    struct lh_credentials credentials = site_join(&site, "viewer", "ada");
    assert_ok(lh_client_connect(&credentials, &viewer));
    assert_fails(try_asking(viewer, adding("other", NULL)), LH_DENIED, "needs operator");
    assert_fails(try_asking(viewer, removing("big")), LH_DENIED, "needs operator");
    assert_ok(try_asking(viewer, query_of(LH__QUERY__BODY_TRIGGER_LIST)));
    lh_client_destroy(viewer);

    for (int i = 1; i < LH_MAX_TRIGGERS; i++)
        add(test_text("t%d", i), NULL);
    assert_fails(try_asking(client, adding("other", NULL)), LH_LIMIT, "remove one first");
    assert_int_equal(
        site_ask(&site, query_of(LH__QUERY__BODY_TRIGGER_LIST))->trigger_list->n_triggers,
        LH_MAX_TRIGGERS);
}

#define ON_SITE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_SITE(an_agent_gets_what_selects_its_node_and_a_removal_that_it_missed_across_a_kill),
        ON_SITE(a_firing_that_is_sent_again_after_a_kill_is_stored_once_with_its_snapshot),
        ON_SITE(bad_requests_are_refused_and_change_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
