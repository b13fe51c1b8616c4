// `why`, from the CLI to real processes and their cores. One node allows it and the other has the
// defaults.
#include "base/text.h"
#include "tests/support/real_fleet.h"

enum { KIND_BYTES = 1024 * 4096 };

static struct real_fleet fleet;
static struct real_node open_node, shut_node;

static int set_up(LH_UNUSED void **state)
{
    fleet = real_fleet_start(NULL);
    open_node = real_node_join(&fleet, "open", "--interval 200ms --allow-why --allow-dump");
    shut_node = real_node_join(&fleet, "shut", "");
    return 0;
}

/// With no probe if `sample_bytes` is 0.
static struct child start(const struct real_node *node, const char *service, int sample_bytes,
                          const char *program, const char *argument)
{
    const char *const *argv = WORDS(test_built(test_text("tests/%s_subject", program)), argument);
    struct child subject = sample_bytes ? real_node_run_probed(node, service, sample_bytes, argv)
                                        : real_node_run(node, service, argv);
    wait_until(*child_output(&subject));
    return subject;
}

static json_t *why(const struct child *subject)
{
    return cli_ask(fleet.home, WORDS("why", "--node", "open", "--pid",
                                     test_text("%d", subject->pid), "--limit", "0"));
}

static int64_t number_at(json_t *value, const char *path)
{
    return json_integer_value(cli_at(value, path));
}

static json_t *stack_where(json_t *reply, const char *path, const char *text)
{
    json_t *stacks = cli_at(reply, "stacks");
    for (size_t i = 0; i < json_array_size(stacks); i++)
        if (lh_text_equal(cli_text(json_array_get(stacks, i), path), text))
            return json_array_get(stacks, i);
    fail_msg("no stack has %s at %s", text, path);
    return NULL;
}

static json_t *stack_of(json_t *reply, const char *function)
{
    return stack_where(reply, "frames.0.function", function);
}

/// A stale word on a stack may hold a few of the lost blocks.
static void assert_attic_totals(json_t *reply)
{
    assert_in_range(number_at(reply, "lost_bytes"), 19 * KIND_BYTES / 10, 21 * KIND_BYTES / 10);
    assert_string_equal(cli_text(reply, "holders.0.root"), "shelves");
    assert_in_range(number_at(reply, "holders.0.retained_bytes"), 9 * KIND_BYTES / 10,
                    11 * KIND_BYTES / 10);
    assert_true(number_at(reply, "cycles.0.count") > 500);
    assert_true(json_is_false(cli_at(reply, "partial")));
}

static void assert_attic(json_t *reply)
{
    assert_attic_totals(reply);
    json_t *kept = stack_of(reply, "fill_shelves"), *dropped = stack_of(reply, "drop_boxes");
    assert_int_equal(number_at(kept, "lost_bytes"), 0);
    assert_string_equal(cli_text(kept, "held_by.0.root"), "shelves");
    assert_true(number_at(dropped, "lost_bytes") > 9 * number_at(dropped, "held_bytes"));
    assert_true(json_is_false(cli_at(dropped, "in_cycle")));
    json_t *tied = stack_of(reply, "tie_boxes");
    assert_true(json_is_true(cli_at(tied, "in_cycle")));
    assert_string_equal(cli_text(tied, "cycle.members.0.frames.0.function"), "tie_boxes");
}

TEST(exact_process_and_its_core_give_the_same_answer)
{
    struct child attic = start(&open_node, "exact", 1, "attic", NULL);
    json_t *live = why(&attic);
    assert_attic(live);
    assert_string_equal(cli_text(live, "mode"), "exact");
    assert_int_equal(number_at(stack_of(live, "fill_shelves"), "held_by.0.bytes"), KIND_BYTES);
    assert_true(number_at(live, "pause_us") > 0);

    char *core = test_text("%s/attic.core", test_folder());
    cli_ask(fleet.home, WORDS("dump", "--service", "exact", "--output", core));
    assert_int_equal(child_wait(&attic), 0);
    json_t *dumped = cli_ask(test_folder(), WORDS("why", core));
    assert_attic(dumped);
    assert_int_equal(number_at(dumped, "live_bytes"), number_at(live, "live_bytes"));
    assert_true(json_is_null(cli_at(dumped, "pause_us")));
}

TEST(sampled_process_has_counted_totals_and_estimated_stacks)
{
    struct child attic = start(&open_node, "sampled", 16384, "attic", NULL);
    json_t *reply = why(&attic);
    assert_attic(reply);
    assert_string_equal(cli_text(reply, "mode"), "sampled");
    assert_int_equal(child_wait(&attic), 0);
}

TEST(process_with_no_probe_has_named_holders_but_no_stacks)
{
    // No probed process has yet shown the server this program.
    struct child embrace = start(&open_node, "bare", 0, "embrace", NULL);
    json_t *reply = why(&embrace);
    assert_string_equal(cli_text(reply, "mode"), "off");
    assert_int_equal(json_array_size(cli_at(reply, "stacks")), 0);
    assert_string_equal(cli_text(reply, "holders.0.root"), "chat::rooms");
    assert_contains(cli_text(reply, "cycles.0.members.0.blocks.type"), "chat::S");
    assert_int_equal(child_wait(&embrace), 0);
}

TEST(shared_pointers_in_a_cycle_are_named_by_type)
{
    struct child embrace = start(&open_node, "chat", 1, "embrace", NULL);
    json_t *reply = why(&embrace);
    json_t *sessions = stack_where(reply, "type", "chat::Session");
    assert_true(json_is_true(cli_at(sessions, "in_cycle")));
    assert_int_equal(json_array_size(cli_at(sessions, "cycle.members")), 2);
    assert_true(number_at(stack_where(reply, "lost_owner.type", "chat::Session"), "lost_bytes") >
                900000);

    struct child text = cli_run(fleet.home, WORDS("why", "--service", "chat", "--type", "Room"));
    assert_contains(child_errors(&text), "Pausing chat (pid ");
    assert_contains(child_output(&text), "in 500 blocks of chat::Room, which keep 488 KiB more");
    assert_contains(child_output(&text), "held by chat::rooms\n");
    assert_lacks(child_output(&text), "Session");
    assert_int_equal(child_wait(&embrace), 0);
}

static const char *leak_of(const char *service)
{
    json_t *finding =
        cli_at(cli_ask(fleet.home, WORDS("leaks", "--service", service)), "findings.0");
    return lh_text_equal(cli_text(finding, "frames.0.function"), "stack_box")
               ? cli_text(finding, "id")
               : NULL;
}

TEST(finding_picks_the_process_that_has_it_and_keeps_its_stacks)
{
    struct child calm = start(&open_node, "drip", 4096, "attic", NULL);
    struct child attic = start(&open_node, "drip", 4096, "attic", "drip");
    const char *id;
    wait_until((id = leak_of("drip")));
    json_t *reply = cli_ask(fleet.home, WORDS("why", id));
    assert_int_equal(number_at(reply, "pid"), attic.pid);
    assert_string_equal(cli_text(reply, "finding_id"), id);
    assert_int_equal(number_at(reply, "stacks_total"), 1);
    assert_int_equal(number_at(reply, "selected.lost_bytes"), 0);
    assert_string_equal(cli_text(stack_of(reply, "stack_box"), "held_by.0.root"), "pile");
    child_wait(&attic);
    child_wait(&calm);
}

static void assert_refused(const char *const *words, int status, const char *reason)
{
    struct child cli = cli_run(fleet.home, words);
    assert_contains(child_errors(&cli), reason);
    assert_lacks(child_errors(&cli), "Pausing");
    assert_int_equal(cli.status, status);
}

TEST(refusals_come_before_any_pause_and_say_what_to_do)
{
    struct child shut = start(&shut_node, "private", 1, "attic", NULL);
    assert_refused(WORDS("why", "--service", "private"), 1, "set 'allow-why = yes'");
    struct child attic = start(&open_node, "hurried", 1, "attic", NULL);
    assert_refused(WORDS("why", "--service", "hurried", "--max-pause", "1ms"), 1,
                   "--max-pause is 1 ms");
    assert_refused(WORDS("why", "--service", "hurried", "--max-pause", "0s"), 2,
                   "--max-pause must");
    assert_refused(WORDS("why", "--service", "absent"), 1, "no running process matches");
    assert_refused(WORDS("why"), 2, "--pid or --service");
    assert_refused(WORDS("why", "hurried"), 2, "neither a file nor a finding's id");
    assert_refused(WORDS("why", test_built("tests/attic_subject")), 1, "attic_subject");
    assert_int_equal(child_wait(&attic), 0);
    assert_int_equal(child_wait(&shut), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(exact_process_and_its_core_give_the_same_answer),
        cmocka_unit_test(sampled_process_has_counted_totals_and_estimated_stacks),
        cmocka_unit_test(process_with_no_probe_has_named_holders_but_no_stacks),
        cmocka_unit_test(shared_pointers_in_a_cycle_are_named_by_type),
        cmocka_unit_test(finding_picks_the_process_that_has_it_and_keeps_its_stacks),
        cmocka_unit_test(refusals_come_before_any_pause_and_say_what_to_do),
    };
    return cmocka_run_group_tests(tests, set_up, NULL);
}
