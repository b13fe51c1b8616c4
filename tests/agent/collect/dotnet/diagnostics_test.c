// The client against a mock of the runtime's socket.
#include <stdio.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/collect/dotnet/nettrace.h"
#include "agent/collect/proc/procfs.h"
#include "base/file.h"
#include "tests/agent/collect/dotnet/finish.h"
#include "tests/agent/collect/dotnet/mock_runtime.h"

enum { TRACE_ID = 0x1234, NOBODY = 65534 };

static const struct dotnet_order order = {.providers = &(struct dotnet_provider){"P", 3, 4, NULL},
                                          .provider_count = 1,
                                          .buffer_mib = 2,
                                          .rundown = true};

static struct mock_runtime mock;
static struct dotnet_trace trace;
static struct nettrace *reader;
static int connection, events;

static struct lh_error *count(LH_UNUSED void *owner, LH_UNUSED const struct nettrace_event *event)
{
    events++;
    return NULL;
}

static int set_up(LH_UNUSED void **state)
{
    mock = mock_runtime_start();
    trace = (struct dotnet_trace)DOTNET_TRACE_INIT;
    connection = -1;
    events = 0;
    assert_ok(nettrace_create(count, NULL, &reader));
    return 0;
}

static int tear_down(LH_UNUSED void **state)
{
    dotnet_trace_close(&trace);
    lh_close(&connection);
    nettrace_destroy(reader);
    mock_runtime_stop(&mock);
    return 0;
}

static int64_t patience(void)
{
    return lh_now_boot_ms() + LH_MINUTE_MS;
}

static struct lh_bytes request(void)
{
    struct lh_bytes command;
    dotnet_trace_close(&trace);
    lh_close(&connection);
    assert_ok(dotnet_trace_request(mock.process, &order, &trace));
    connection = mock_accept(&mock, &command);
    assert_true(connection >= 0);
    return command;
}

static struct lh_error *answer(struct lh_bytes bytes)
{
    bool is_idle;
    assert_ok(lh_write_all(connection, bytes));
    return dotnet_trace_step(&trace, reader, &is_idle);
}

static void check_refusal(enum lh_code code, const char *words)
{
    assert_fails(dotnet_trace_start(mock.process, &order, lh_now_boot_ms() + 10, &trace), code,
                 words);
    assert_int_equal(trace.fd, -1);
}

TEST(order_goes_as_the_protocol_has_it)
{
    static const char wanted[] = "DOTNET_IPC_V1\0\x39\0\2\3\0\0"
                                 "\2\0\0\0\1\0\0\0\1\1\0\0\0"
                                 "\3\0\0\0\0\0\0\0\4\0\0\0\2\0\0\0P\0\0\0\0\0\0\0";
    struct lh_bytes command = request();
    assert_int_equal(command.len, sizeof wanted - 1);
    assert_memory_equal(command.data, wanted, command.len);
}

TEST(reply_may_come_a_byte_at_a_time)
{
    request();
    struct lh_bytes reply = mock_reply(0, TRACE_ID);
    for (size_t i = 0; i < reply.len; i++) {
        assert_false(trace.has_begun);
        assert_ok(answer((struct lh_bytes){reply.data + i, 1}));
    }
    assert_true(trace.has_begun);
    assert_int_equal(trace.id, TRACE_ID);
}

TEST(bad_answers_are_told_apart)
{
    request();
    assert_fails(answer(mock_reply(0xff, 0x80131385)), LH_UNSUPPORTED, "too old");
    request();
    assert_fails(answer(mock_reply(0xff, 0x80004005)), LH_UNAVAILABLE, "error 0x80004005");
    request();
    assert_fails(answer(lh_bytes_of_text("HTTP/1.1 400 Bad Request\r\n\r\n")), LH_MALFORMED,
                 "not of the .NET diagnostics protocol");
    request();
    lh_close(&connection);
    assert_fails(dotnet_trace_read(&trace, reader, patience()), LH_UNAVAILABLE,
                 "closed the connection before it answered");
}

TEST(cut_stream_is_told_from_an_exit)
{
    request();
    assert_ok(answer(mock_reply(0, TRACE_ID)));
    assert_ok(answer(lh_bytes_of_text("Nett")));
    lh_close(&connection);
    assert_fails(dotnet_trace_read(&trace, reader, patience()), LH_UNAVAILABLE,
                 "closed the connection in the middle of its trace");
    child_wait(&mock.child);
    assert_fails(dotnet_trace_read(&trace, reader, patience()), LH_NOT_FOUND,
                 "ended in the middle of its trace");
    dotnet_trace_close(&trace);
    check_refusal(LH_NOT_FOUND, "has ended");
}

TEST(silence_leaves_no_trace_open)
{
    check_refusal(LH_UNAVAILABLE, "did not answer in time");
    connection = mock_accept(&mock, NULL);
    assert_true(connection >= 0 && mock_is_hung_up(connection));

    request();
    assert_ok(answer(mock_reply(0, TRACE_ID)));
    assert_fails(finish_trace(&trace, reader, lh_now_boot_ms() + 10), LH_UNAVAILABLE,
                 "did not answer in time");
    assert_true(mock_is_hung_up(connection));
}

/// As the runtime does, it answers only once it has written the rest, which no socket holds.
static _Noreturn void stop_as_a_runtime(struct lh_bytes rest)
{
    struct lh_bytes command;
    int stopping;
    wait_until((stopping = mock_accept(&mock, &command)) >= 0);
    bool is_stop = command.len == 28 && memcmp(command.data + 16, "\2\1\0\0\x34\x12", 6) == 0;
    _exit(!is_stop || lh_write_all(connection, rest) ||
          lh_write_all(stopping, mock_reply(0, TRACE_ID)));
}

TEST(stream_is_read_while_the_trace_stops)
{
    enum { BLOCKS = 100, PAYLOAD_BYTES = 50000 };
    request();
    assert_ok(answer(mock_reply(0, TRACE_ID)));
    LH_AUTO(lh_buffer_deinit) struct lh_buffer out = {0};
    stream_begin(&out, 4);
    stream_describe(&out, 1, "P", 1, "");
    struct lh_bytes payload = {LH_NEW(test_arena(), uint8_t, PAYLOAD_BYTES), PAYLOAD_BYTES};
    for (uint32_t i = 1; i <= BLOCKS; i++)
        stream_events(&out, &(struct stream_event){.kind = 1, .sequence = i, .payload = payload},
                      1);
    stream_end(&out);
    pid_t writer = fork();
    if (writer == 0) {
        dotnet_trace_close(&trace);
        stop_as_a_runtime(lh_buffer_bytes(&out));
    }
    assert_ok(finish_trace(&trace, reader, patience()));
    assert_int_equal(events, BLOCKS);
    int status;
    assert_int_equal(waitpid(writer, &status, 0), writer);
    assert_int_equal(status, 0);
}

TEST(stale_and_missing_sockets_are_named)
{
    lh_close(&mock.listener);
    check_refusal(LH_UNAVAILABLE, test_text("%s is stale", mock.path));
    assert_int_equal(unlink(mock.path), 0);
    check_refusal(LH_UNAVAILABLE, test_text("%s is missing", mock.path));
}

TEST(later_process_with_the_same_pid_is_left_alone)
{
    mock.process.start_ticks--;
    check_refusal(LH_NOT_FOUND, "has ended");
    assert_int_equal(mock_accept(&mock, NULL), -1);
}

TEST(other_program_is_not_taken_for_dotnet)
{
    struct proc_stat stat;
    assert_ok(proc_read_stat(getpid(), &stat));
    mock.process = (struct dotnet_process){getpid(), stat.start_ticks};
    check_refusal(LH_UNSUPPORTED, "is not a .NET process");
}

TEST(listener_that_is_another_process_is_sent_nothing)
{
    lh_close(&mock.listener);
    assert_int_equal(unlink(mock.path), 0);
    mock.listener = mock_bind(mock.path);
    assert_int_equal(listen(mock.listener, 1), 0);
    check_refusal(LH_DENIED, "another process listens");
    struct lh_bytes command = {0};
    assert_true((connection = mock_accept(&mock, &command)) >= 0);
    assert_int_equal(command.len, 0);
}

TEST(link_or_another_users_socket_is_not_connected_to)
{
    const char *moved = test_text("%s/moved", test_folder());
    assert_int_equal(rename(mock.path, moved), 0);
    assert_int_equal(symlink(moved, mock.path), 0);
    check_refusal(LH_DENIED, "not a socket of the process's own user");
    assert_int_equal(rename(moved, mock.path), 0);
    if (chown(mock.path, NOBODY, NOBODY) == 0 && geteuid() != NOBODY)
        check_refusal(LH_DENIED, "not a socket of the process's own user");
    assert_int_equal(mock_accept(&mock, NULL), -1);
}

#define MOCK_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(int argc, char **argv)
{
    mock_runtime_main(argc, argv);
    const struct CMUnitTest tests[] = {
        MOCK_TEST(order_goes_as_the_protocol_has_it),
        MOCK_TEST(reply_may_come_a_byte_at_a_time),
        MOCK_TEST(bad_answers_are_told_apart),
        MOCK_TEST(cut_stream_is_told_from_an_exit),
        MOCK_TEST(silence_leaves_no_trace_open),
        MOCK_TEST(stream_is_read_while_the_trace_stops),
        MOCK_TEST(stale_and_missing_sockets_are_named),
        MOCK_TEST(later_process_with_the_same_pid_is_left_alone),
        MOCK_TEST(other_program_is_not_taken_for_dotnet),
        MOCK_TEST(listener_that_is_another_process_is_sent_nothing),
        MOCK_TEST(link_or_another_users_socket_is_not_connected_to),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
