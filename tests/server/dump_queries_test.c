// What the server makes of an agent that says the wrong things about its dumps.
#include "proto/dump.h"
#include "tests/server/site.h"
#include "tests/support/cli.h"

static struct site site;
static struct fake_agent agent;

static Lh__Dump ready_dump(void)
{
    Lh__Dump dump = LH__DUMP__INIT;
    dump.id = "0000abcd";
    dump.node = "another";
    dump.service = "shop";
    dump.state = LH__DUMP__STATE__READY;
    LH_PB_SET(&dump, core_bytes, 1000);
    LH_PB_SET(&dump, compressed_bytes, 100);
    return dump;
}

static struct child start(const char *const *words)
{
    return cli_start(test_text("%s/operator", site.state), words);
}

static Lh__Command *answer(Lh__Command__BodyCase expected, Lh__Dump *dump, Lh__FilePiece *piece)
{
    Lh__Command *command = fake_agent_expect(&agent, LH__ENVELOPE__BODY_COMMAND)->command;
    assert_int_equal(command->body_case, expected);
    Lh__CommandResult result = LH__COMMAND_RESULT__INIT;
    result.id = command->id;
    result.dumps = &dump;
    result.n_dumps = dump != NULL;
    result.piece = piece;
    fake_agent_answer(&agent, &result);
    return command;
}

static json_t *list(Lh__Dump dump)
{
    struct child cli = start(WORDS("dump", "list", "--json"));
    answer(LH__COMMAND__BODY_LIST_DUMPS, &dump, NULL);
    assert_int_equal(child_wait(&cli), 0);
    return cli_parse(child_output(&cli));
}

TEST(a_dump_is_listed_under_the_node_that_told_of_it_unless_it_makes_no_sense)
{
    json_t *listed = list(ready_dump());
    assert_string_equal(cli_text(listed, "dumps.0.id"), "east:0000abcd");
    assert_string_equal(cli_text(listed, "dumps.0.node"), "east");
    Lh__Dump wrong[] = {ready_dump(), ready_dump(), ready_dump(), ready_dump()};
    wrong[0].id = "../../ab";
    wrong[1].compressed_bytes = -1;
    wrong[2].time_unix_ms = INT64_MAX;
    wrong[3].state = (Lh__Dump__State)9;
    for (size_t i = 0; i < LH_COUNT(wrong); i++) {
        listed = list(wrong[i]);
        assert_null(cli_at(listed, "dumps.0"));
        assert_contains(cli_text(listed, "unanswered.0.reason"), "makes no sense");
    }
}

static const char *fetch_with_piece_of(size_t len)
{
    char *folder = test_folder();
    struct child cli =
        start(WORDS("dump", "fetch", "east:0000abcd", "--output", test_text("%s/core", folder)));
    Lh__Dump dump = ready_dump();
    answer(LH__COMMAND__BODY_LIST_DUMPS, &dump, NULL);
    uint64_t ticket = answer(LH__COMMAND__BODY_OPEN_DUMP, &dump, NULL)->open_dump->ticket;
    Lh__FilePiece piece = LH__FILE_PIECE__INIT;
    piece.file_bytes = 100;
    piece.data = (ProtobufCBinaryData){len, LH_NEW(test_arena(), uint8_t, len)};
    assert_int_equal(answer(LH__COMMAND__BODY_READ_DUMP, NULL, &piece)->read_dump->ticket, ticket);
    assert_int_equal(child_wait(&cli), 1);
    assert_true(cli_folder_is_empty(folder));
    return child_errors(&cli);
}

TEST(a_piece_of_the_wrong_size_ends_the_download)
{
    assert_contains(fetch_with_piece_of(99), "makes no sense");
    assert_contains(fetch_with_piece_of(2 * (size_t)LH_FILE_PIECE_BYTES), "too large a piece");
}

TEST(a_read_is_bounded)
{
    Lh__Query *query = query_of(LH__QUERY__BODY_DUMP_READ);
    query->dump_read->id = "east:0000abcd";
    query->dump_read->bytes = LH_DUMP_MOST_READ_BYTES + 1;
    assert_fails(ask_as(site.operator_credentials, query), LH_USAGE, "out of range");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_dump_is_listed_under_the_node_that_told_of_it_unless_it_makes_no_sense),
        cmocka_unit_test(a_piece_of_the_wrong_size_ends_the_download),
        cmocka_unit_test(a_read_is_bounded),
    };
    site = site_start();
    agent = fake_agent_start(&site, "east", NULL);
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    fake_agent_stop(&agent);
    site_stop(&site);
    return failures;
}
