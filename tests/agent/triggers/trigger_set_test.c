#include "agent/triggers/trigger_set.h"
#include "tests/support/check.h"

static Lh__TriggerSet set_of(size_t count)
{
    static Lh__Selection select = LH__SELECTION__INIT;
    Lh__TriggerSet set = LH__TRIGGER_SET__INIT;
    set.digest = 77;
    for (size_t i = 0; i < count; i++) {
        Lh__Trigger *trigger = lh_pb_new(test_arena(), &lh__trigger__descriptor);
        assert_true(trigger && LH_PB_ADD(test_arena(), &set, triggers, trigger));
        trigger->name = test_text("t%zu", i);
        trigger->select = &select;
        trigger->cooldown_ms = LH_MINUTE_MS;
        LH_PB_SET(trigger, id, i + 1);
        LH_PB_SET(trigger, bytes, LH_GIB);
    }
    return set;
}

TEST(what_it_does_not_know_or_cannot_trust_is_ignored_with_a_reason_and_the_rest_is_held)
{
    Lh__TriggerSet sent = set_of(6);
    sent.triggers[1]->action = (Lh__Trigger__Action)9;
    sent.triggers[2]->cooldown_ms = 0;
    sent.triggers[3]->id = 1;
    sent.triggers[4]->condition = LH__TRIGGER__CONDITION__JUMP;
    LH_AUTO(trigger_set_deinit) struct trigger_set set = {0};
    assert_ok(trigger_set_init(&set, &sent, NULL));
    assert_int_equal(set.holding->digest, 77);
    assert_int_equal(set.holding->n_held, 2);
    assert_string_equal(trigger_set_find(&set, set.holding->held[1])->name, "t5");
    const char *const reasons[] = {"does not know its action", "--cooldown", "no id of its own",
                                   "--within"};
    assert_int_equal(set.holding->n_ignored, LH_COUNT(reasons));
    for (size_t i = 0; i < LH_COUNT(reasons); i++)
        assert_contains(set.holding->ignored[i]->reason, reasons[i]);
    assert_int_equal(set.sent->triggers[1]->action, 9);
}

TEST(a_trigger_that_dumps_is_held_only_where_dumps_are_allowed)
{
    Lh__TriggerSet sent = set_of(2);
    sent.triggers[0]->action = LH__TRIGGER__ACTION__DUMP;
    LH_PB_SET(sent.triggers[0], max_pause_ms, LH_SECOND_MS);
    LH_AUTO(trigger_set_deinit) struct trigger_set allowing = {0};
    LH_AUTO(trigger_set_deinit) struct trigger_set refusing = {0};
    assert_ok(trigger_set_init(&allowing, &sent, NULL));
    assert_int_equal(allowing.held.count, 2);
    assert_ok(trigger_set_init(&refusing, &sent, "not here"));
    assert_int_equal(refusing.held.count, 1);
    assert_string_equal(refusing.holding->ignored[0]->reason, "not here");
}

TEST(too_many_are_refused_whole)
{
    Lh__TriggerSet sent = set_of(LH_MAX_TRIGGERS + 1);
    LH_AUTO(trigger_set_deinit) struct trigger_set set = {0};
    assert_fails(trigger_set_init(&set, &sent, NULL), LH_LIMIT, "at most 64");
    sent.n_triggers--;
    assert_ok(trigger_set_init(&set, &sent, NULL));
    assert_int_equal(set.held.count, LH_MAX_TRIGGERS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(
            what_it_does_not_know_or_cannot_trust_is_ignored_with_a_reason_and_the_rest_is_held),
        cmocka_unit_test(a_trigger_that_dumps_is_held_only_where_dumps_are_allowed),
        cmocka_unit_test(too_many_are_refused_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
