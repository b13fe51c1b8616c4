#include "server/cluster/outgoing.h"
#include "tests/support/check.h"

static Lh__Command command_to_disable(const char *unit, uint64_t id)
{
    Lh__Command command = LH__COMMAND__INIT;
    command.id = id;
    command.body_case = LH__COMMAND__BODY_DISABLE;
    command.disable = (char *)unit;
    return command;
}

static Lh__Parcel *take(struct outgoing *outgoing)
{
    Lh__Parcel *parcel;
    assert_ok(
        lh_pb_unpack(test_arena(), &lh__parcel__descriptor, outgoing_first(outgoing), &parcel));
    outgoing_pop(outgoing);
    return parcel;
}

TEST(a_command_to_many_is_there_once_in_each_parcel)
{
    enum { NODES = 100000 };
    LH_AUTO(outgoing_deinit) struct outgoing outgoing = {0};
    for (uint64_t id = 0; id < NODES; id++) {
        Lh__Command command = command_to_disable("shop.service", id);
        assert_ok(outgoing_add_command(&outgoing, "some-node", &command, 5));
    }
    assert_in_range(outgoing.parcels.count, 2, 3);
    uint64_t id = 0;
    while (outgoing.parcels.count) {
        const Lh__Parcel *parcel = take(&outgoing);
        for (size_t i = 0; i < parcel->n_commands; i++) {
            assert_int_equal(parcel->commands[i]->id, id++);
            assert_int_equal(parcel->commands[i]->has_command, i == 0);
        }
    }
    assert_int_equal(id, NODES);
    assert_int_equal(outgoing.bytes, 0);
}

TEST(a_parcel_that_is_being_sent_changes_no_more)
{
    LH_AUTO(outgoing_deinit) struct outgoing outgoing = {0};
    Lh__Command first = command_to_disable("a", 1), other = command_to_disable("b", 2);
    assert_ok(outgoing_add_command(&outgoing, "east", &first, 5));
    assert_ok(outgoing_add_command(&outgoing, "west", &other, 5));
    size_t bytes = outgoing_first(&outgoing).len;
    assert_ok(outgoing_add_command(&outgoing, "north", &other, 5));
    assert_int_equal(outgoing_first(&outgoing).len, bytes);
    assert_true(take(&outgoing)->commands[1]->has_command);
    assert_true(take(&outgoing)->commands[0]->has_command);
}

TEST(what_waits_is_bounded)
{
    LH_AUTO(outgoing_deinit) struct outgoing outgoing = {0};
    Lh__FilePiece piece = LH__FILE_PIECE__INIT;
    piece.data.len = MOST_OUTGOING_BYTES / 4;
    piece.data.data = LH_NEW(test_arena(), uint8_t, piece.data.len);
    Lh__CommandResult result = LH__COMMAND_RESULT__INIT;
    result.piece = &piece;
    for (int i = 0; i < 3; i++)
        assert_ok(outgoing_add_result(&outgoing, &result));
    assert_fails(outgoing_add_result(&outgoing, &result), LH_LIMIT, "48 MiB wait already");
    outgoing_pop(&outgoing);
    assert_ok(outgoing_add_result(&outgoing, &result));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_command_to_many_is_there_once_in_each_parcel),
        cmocka_unit_test(a_parcel_that_is_being_sent_changes_no_more),
        cmocka_unit_test(what_waits_is_bounded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
