// The inspector, against a runtime that sends what a real one never would.
#include <pthread.h>
#include <sys/socket.h>
#include <unistd.h>

#include "agent/collect/proc/procfs.h"
#include "agent/control/inspection.h"
#include "base/file.h"
#include "tests/agent/collect/dotnet/mock_runtime.h"

struct rig {
    struct mock_runtime mock;
    pthread_t thread;
    struct lh_error *error;
    int stream, stop;
};

static void *inspect(void *context)
{
    struct rig *rig = context;
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    struct inspection_order order = {.aim = INSPECT_MANAGED_HOLDINGS,
                                     .pid = rig->mock.process.pid,
                                     .start_ticks = rig->mock.process.start_ticks,
                                     .max_pause_ms = LH_DAY_MS};
    rig->error = inspection_run(&arena, &order, &(Lh__Inspection *){NULL});
    return NULL;
}

static int answer_next(struct rig *rig)
{
    int connection;
    struct lh_bytes command;
    wait_until((connection = mock_accept(&rig->mock, &command)) >= 0);
    assert_ok(lh_write_all(connection, mock_reply(0, 1)));
    return connection;
}

/// Returns once the inspector has asked for the graph's trace to stop.
static void start(struct rig *rig)
{
    *rig = (struct rig){.mock = mock_runtime_start()};
    assert_int_equal(pthread_create(&rig->thread, NULL, inspect, rig), 0);
    int first = answer_next(rig), first_stop = answer_next(rig);
    rig->stream = answer_next(rig);
    rig->stop = answer_next(rig);
    assert_true(mock_is_hung_up(first));
    close(first);
    close(first_stop);
}

static void send_preamble(struct rig *rig, uint32_t version)
{
    LH_AUTO(lh_buffer_deinit) struct lh_buffer stream = {0};
    stream_begin(&stream, version);
    assert_ok(lh_write_all(rig->stream, lh_buffer_bytes(&stream)));
}

static struct lh_error *finish(struct rig *rig)
{
    pthread_join(rig->thread, NULL);
    assert_true(mock_is_hung_up(rig->stop));
    assert_true(rig->stream < 0 || mock_is_hung_up(rig->stream));
    lh_close(&rig->stream);
    lh_close(&rig->stop);
    mock_runtime_stop(&rig->mock);
    return rig->error;
}

TEST(an_unknown_version_is_refused_and_leaves_no_trace_open)
{
    struct rig rig;
    start(&rig);
    send_preamble(&rig, 9);
    assert_fails(finish(&rig), LH_UNSUPPORTED, "version");
}

static bool is_confined(pid_t pid)
{
    struct proc_status status;
    return proc_try_status(pid, &status) && status.has_seccomp_filter && status.user.uid != 0;
}

TEST(the_stream_is_awaited_in_confinement_and_a_cut_one_is_no_exit)
{
    struct rig rig;
    start(&rig);
    struct ucred inspector;
    assert_int_equal(
        getsockopt(rig.stream, SOL_SOCKET, SO_PEERCRED, &inspector, &(socklen_t){sizeof inspector}),
        0);
    wait_until(LH_SANITIZED || is_confined(inspector.pid));
    send_preamble(&rig, 4);
    lh_close(&rig.stream);
    assert_fails(finish(&rig), LH_UNAVAILABLE, LH_SANITIZED ? "closed" : "cut the stream short");
}

int main(int argc, char **argv)
{
    mock_runtime_main(argc, argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_unknown_version_is_refused_and_leaves_no_trace_open),
        cmocka_unit_test(the_stream_is_awaited_in_confinement_and_a_cut_one_is_no_exit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
