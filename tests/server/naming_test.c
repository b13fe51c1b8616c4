// The binary that these tests hand to the server is this very program.
#include <fcntl.h>
#include <link.h>
#include <signal.h>

#include "base/file.h"
#include "proto/module_id.h"
#include "server/store/database/database.h"
#include "tests/server/site.h"

enum { PIECE_BYTES = 16 * LH_KIB, PIECES_A_ROUND = 8 };

static struct site site;
static struct lh_module_id own_id;
static struct lh_bytes own_file;
static const struct lh_module module = {own_id.text, "/opt/shop/bin/shop"};

static int set_up(LH_UNUSED void **state)
{
    site = site_start();
    LH_AUTO(lh_close) int fd = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
    assert_ok(lh_module_id_of_file(fd, &own_id));
    assert_ok(lh_file_read(test_arena(), "/proc/self/exe", LH_GIB, &own_file));
    return 0;
}

static int tear_down(LH_UNUSED void **state)
{
    site_stop(&site);
    return 0;
}

static int note_load_bias(struct dl_phdr_info *program, LH_UNUSED size_t size, void *bias)
{
    *(uintptr_t *)bias = program->dlpi_addr;
    return 1;
}

static void report_heap_at(struct fake_agent *agent, int64_t pid, int (*function)(void **))
{
    uintptr_t bias = 0;
    dl_iterate_phdr(note_load_bias, &bias);
    Lh__Report *report = report_new();
    report_add_process(report, (uint64_t)pid, pid, "shop");
    uint64_t stack = report_add_stack(report, &module, (uintptr_t)function - bias);
    report_add_snapshot(report, (uint64_t)pid, NULL, snapshot_of(1, stack, 1000));
    agent->serves_files = true;
    fake_agent_report(agent, report);
}

static Lh__Command *expect_fetch(struct fake_agent *agent, Lh__FilePart part, size_t offset)
{
    Lh__Command *command = fake_agent_expect(agent, LH__ENVELOPE__BODY_COMMAND)->command;
    assert_string_equal(command->fetch->module, own_id.text);
    assert_int_equal(command->fetch->part, part);
    assert_int_equal(command->fetch->offset, offset);
    return command;
}

static void answer_fetch(struct fake_agent *agent, const Lh__Command *command, struct lh_bytes file,
                         size_t most_bytes)
{
    size_t offset = command->fetch->offset;
    Lh__FilePiece piece = LH__FILE_PIECE__INIT;
    piece.file_bytes = file.len;
    piece.data = lh_pb_of_bytes(
        (struct lh_bytes){file.data + offset, LH_MIN(file.len - offset, most_bytes)});
    Lh__CommandResult result = LH__COMMAND_RESULT__INIT;
    result.id = command->id;
    result.piece = &piece;
    fake_agent_answer(agent, &result);
}

/// After the first piece, it answers none of a round until it has been asked for them all.
static void serve(struct fake_agent *agent, struct lh_bytes file, Lh__FilePart part)
{
    for (size_t asked = 0, most = 1; asked < file.len; most = PIECES_A_ROUND) {
        Lh__Command *commands[PIECES_A_ROUND];
        size_t count = 0;
        for (; count < most && asked < file.len; asked += PIECE_BYTES)
            commands[count++] = expect_fetch(agent, part, asked);
        while (count)
            answer_fetch(agent, commands[--count], file, PIECE_BYTES);
    }
}

static Lh__Frame *frame_of(int64_t pid)
{
    Lh__Query *query = query_of(LH__QUERY__BODY_TOP);
    LH_PB_SET(query->top->select, pid, pid);
    Lh__TopReply *top = site_ask(&site, query)->top;
    assert_int_equal(top->n_stacks, 1);
    return top->stacks[0]->frames[0];
}

static const char *symbol_problem(void)
{
    Lh__StatusReply *status = site_ask(&site, query_of(LH__QUERY__BODY_STATUS))->status;
    for (size_t i = 0; i < status->n_problems; i++)
        if (strstr(status->problems[i]->what, "Symbols"))
            return status->problems[i]->what;
    return NULL;
}

/// Sends an empty report, so as to answer any fetch "not found".
static const char *symbol_problem_with(struct fake_agent *agent)
{
    agent->serves_files = false;
    fake_agent_report(agent, report_new());
    return symbol_problem();
}

static void put_off_retries_for_ever(void)
{
    struct database *database = NULL;
    assert_ok(database_open(site.database, true, &database));
    assert_ok(database_script(database, "UPDATE module SET retry_ms = 999999999999999"));
    database_close(database);
}

TEST(binary_is_fetched_once_and_names_later_stacks_with_no_agent_there)
{
    struct fake_agent agent = fake_agent_start(&site, "a", NULL);
    report_heap_at(&agent, 1, set_up);
    serve(&agent, own_file, LH__FILE_PART__BINARY);
    Lh__Frame *frame = frame_of(1);
    assert_string_equal(frame->function, "set_up");
    assert_string_equal(frame->module, "shop");
    assert_contains(frame->file, "naming_test.c");

    site_restart(&site, SIGTERM);
    fake_agent_connect(&agent);
    report_heap_at(&agent, 2, tear_down);
    fake_agent_stop(&agent);
    assert_string_equal(frame_of(2)->function, "tear_down");
}

TEST(file_with_another_build_id_is_refused_and_names_arrive_late_from_another_node)
{
    struct lh_bytes other_file;
    assert_ok(lh_file_read(test_arena(), "/bin/true", LH_GIB, &other_file));
    struct fake_agent wrong = fake_agent_start(&site, "wrong", NULL);
    report_heap_at(&wrong, 1, set_up);
    serve(&wrong, other_file, LH__FILE_PART__BINARY);
    wait_until(symbol_problem_with(&wrong));
    assert_contains(symbol_problem(), "the file has the id");
    fake_agent_stop(&wrong);
    assert_null(frame_of(1)->function);

    struct fake_agent right = fake_agent_start(&site, "right", NULL);
    report_heap_at(&right, 2, set_up);
    serve(&right, own_file, LH__FILE_PART__BINARY);
    assert_string_equal(frame_of(1)->function, "set_up");
    assert_null(symbol_problem());
    fake_agent_stop(&right);
}

TEST(file_with_a_short_piece_in_its_middle_is_refused)
{
    struct lh_bytes file = {own_file.data, (size_t)3 * PIECE_BYTES};
    struct fake_agent agent = fake_agent_start(&site, "a", NULL);
    report_heap_at(&agent, 1, set_up);
    for (size_t i = 0; i < 3; i++)
        answer_fetch(&agent, expect_fetch(&agent, LH__FILE_PART__BINARY, i * PIECE_BYTES), file,
                     PIECE_BYTES - (i == 1));
    wait_until(symbol_problem_with(&agent));
    assert_contains(symbol_problem(), "do not add up");
    fake_agent_stop(&agent);
}

TEST(stored_binary_is_not_replaced_by_another_node)
{
    struct fake_agent first = fake_agent_start(&site, "first", NULL);
    report_heap_at(&first, 1, set_up);
    serve(&first, own_file, LH__FILE_PART__BINARY);
    assert_string_equal(frame_of(1)->function, "set_up");
    fake_agent_stop(&first);

    struct fake_agent later = fake_agent_start(&site, "later", NULL);
    report_heap_at(&later, 2, tear_down);
    assert_string_equal(frame_of(2)->function, "tear_down");
    fake_agent_report(&later, report_new());
    assert_null(later.early_command);
    fake_agent_stop(&later);
}

TEST(node_that_returns_is_asked_at_once_however_long_it_was_away)
{
    struct fake_agent agent = fake_agent_start(&site, "a", NULL);
    report_heap_at(&agent, 1, set_up);
    fake_agent_stop(&agent);
    wait_until(symbol_problem());
    put_off_retries_for_ever();

    fake_agent_connect(&agent);
    Lh__Report *report = report_new();
    report->inventory = &(Lh__Inventory)LH__INVENTORY__INIT;
    report->inventory->n_processes = 1;
    report->inventory->processes = &(uint64_t){1};
    fake_agent_report(&agent, report);
    serve(&agent, own_file, LH__FILE_PART__BINARY);
    assert_string_equal(frame_of(1)->function, "set_up");
    fake_agent_stop(&agent);
}

TEST(corrupt_binary_leaves_module_and_offset_and_says_why)
{
    // The build-id's note is at the start, so this passes for the module.
    struct lh_bytes cut = {own_file.data, 4 * LH_KIB};
    struct fake_agent agent = fake_agent_start(&site, "a", NULL);
    report_heap_at(&agent, 1, set_up);
    serve(&agent, cut, LH__FILE_PART__BINARY);
    wait_until(symbol_problem_with(&agent));
    fake_agent_stop(&agent);
    Lh__Frame *frame = frame_of(1);
    assert_null(frame->function);
    assert_string_equal(frame->module, "shop");
    assert_contains(frame->offset, "0x");
}

#define WITH_SERVER(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_SERVER(binary_is_fetched_once_and_names_later_stacks_with_no_agent_there),
        WITH_SERVER(file_with_another_build_id_is_refused_and_names_arrive_late_from_another_node),
        WITH_SERVER(file_with_a_short_piece_in_its_middle_is_refused),
        WITH_SERVER(stored_binary_is_not_replaced_by_another_node),
        WITH_SERVER(node_that_returns_is_asked_at_once_however_long_it_was_away),
        WITH_SERVER(corrupt_binary_leaves_module_and_offset_and_says_why),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
