#include "proto/control.h"
#include "server/hub/roster.h"
#include "tests/support/check.h"

enum { SESSION = 7, OTHER_SESSION = 8 };

static struct roster *roster;

static void drop(LH_UNUSED void *context, struct letter *letter)
{
    letter_destroy(letter);
}

static void ignore(LH_UNUSED void *context, LH_UNUSED struct agent_call *call)
{
}

static struct lh_message *answer_to(uint64_t id, size_t frame_bytes)
{
    struct lh_message *message = calloc(1, sizeof *message);
    assert_non_null(message);
    message->frame_bytes = frame_bytes;
    message->envelope = lh_pb_new(&message->arena, &lh__envelope__descriptor);
    message->envelope->result = lh_pb_new(&message->arena, &lh__command_result__descriptor);
    message->envelope->result->id = id;
    return message;
}

static bool is_exempt(uint64_t session, uint64_t id, size_t frame_bytes)
{
    return roster_take_result(roster, session, answer_to(id, frame_bytes));
}

TEST(only_one_small_answer_to_a_read_of_a_dump_is_exempt_from_the_rate_of_bytes)
{
    Lh__Command read = LH__COMMAND__INIT, find = LH__COMMAND__INIT;
    read.body_case = LH__COMMAND__BODY_READ_DUMP;
    read.read_dump = lh_pb_new(test_arena(), &lh__read_dump_command__descriptor);
    find.body_case = LH__COMMAND__BODY_FIND;
    find.find = lh_pb_new(test_arena(), &lh__process_match__descriptor);
    struct agent_call calls[] = {{.node = "east"}, {.node = "east"}, {.node = "east"}};
    for (size_t i = 0; i < LH_COUNT(calls); i++)
        assert_ok(roster_begin(roster, i ? &read : &find, &calls[i]));
    assert_false(is_exempt(SESSION, calls[0].id, 100));
    assert_false(is_exempt(OTHER_SESSION, calls[1].id, LH_FILE_PIECE_BYTES));
    assert_true(is_exempt(SESSION, calls[1].id, LH_FILE_PIECE_BYTES + 32));
    assert_false(is_exempt(SESSION, calls[1].id, LH_FILE_PIECE_BYTES));
    assert_false(is_exempt(SESSION, calls[2].id, LH_MIB));
    for (size_t i = 0; i < LH_COUNT(calls); i++) {
        roster_end(roster, &calls[i]);
        agent_call_deinit(&calls[i]);
    }
}

TEST(reason_that_an_agent_gives_is_cleaned)
{
    Lh__Command find = LH__COMMAND__INIT;
    LH_AUTO(agent_call_deinit) struct agent_call call = {.node = "east"};
    assert_ok(roster_begin(roster, &find, &call));
    struct lh_message *message = answer_to(call.id, 100);
    Lh__Failure failure = LH__FAILURE__INIT;
    failure.message = test_text("no\033[2J\nway");
    message->envelope->result->failure = &failure;
    roster_take_result(roster, SESSION, message);
    roster_end(roster, &call);
    assert_string_equal(call.error->message, "no?[2J?way");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(
            only_one_small_answer_to_a_read_of_a_dump_is_exempt_from_the_rate_of_bytes),
        cmocka_unit_test(reason_that_an_agent_gives_is_cleaned),
    };
    uv_loop_t loop;
    struct mailbox *mailbox;
    assert_int_equal(uv_loop_init(&loop), 0);
    assert_ok(mailbox_create(&loop, drop, NULL, &mailbox));
    assert_ok(roster_create(mailbox, &roster));
    roster_share(roster, (struct roster_outside){.answered = ignore});
    assert_ok(roster_join(roster, "east", SESSION, false, &(uint64_t){0}));
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    roster_destroy(roster);
    mailbox_close(mailbox);
    uv_run(&loop, UV_RUN_DEFAULT);
    return failures | uv_loop_close(&loop);
}
