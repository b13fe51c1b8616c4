#include "tests/agent/rig.h"

#include <signal.h>

struct rig rig;

int set_up(LH_UNUSED void **state)
{
    rig = (struct rig){.folder = test_folder()};
    fake_server_init(&rig.server);
    return 0;
}

int tear_down(LH_UNUSED void **state)
{
    int status = rig.agent.pid ? stop_agent() : 0;
    if (status)
        print_error("%s", child_errors(&rig.agent));
    fake_server_deinit(&rig.server);
    return status;
}

void start_agent(const char *const *options)
{
    const char *argv[32] = {test_built("bin/leakhound-agent"),
                            test_text("--state=%s", rig.folder),
                            test_text("--address=%s", rig.folder),
                            test_text("--server=%s", rig.server.address),
                            test_text("--join=%s", rig.server.token),
                            "--name=node",
                            "--interval=1h",
                            "--ready-fd=1"};
    for (size_t count = 8; options && *options; options++)
        argv[count++] = *options;
    int inventories = rig.server.store.inventories;
    rig.agent = child_start(argv, (struct child_options){0});
    serve_until(*child_output(&rig.agent) && rig.server.store.inventories > inventories);
}

int stop_agent(void)
{
    if (!child_has_ended(&rig.agent))
        kill(rig.agent.pid, SIGTERM);
    serve_until(child_has_ended(&rig.agent));
    return child_wait(&rig.agent);
}

struct child start_probed(const char *const *argv, const char *address)
{
    const char *const *environment =
        WORDS(test_text("LD_PRELOAD=%s", test_built("lib/libleakhound.so")),
              test_text("LEAKHOUND_AGENT=%s", address), "LEAKHOUND_SAMPLE_BYTES=1",
              "LEAKHOUND_SERVICE", "LEAKHOUND_VERSION=7");
    struct child child = child_start(argv, (struct child_options){.environment = environment});
    wait_until(*child_output(&child) || child_has_ended(&child));
    return child;
}

struct child start_subject(void)
{
    return start_probed(WORDS(test_built("tests/agent_subject"), "k"), rig.folder);
}

void run_steps(struct child *subject, const char *steps)
{
    size_t done = strlen(child_output(subject));
    child_write(subject, steps);
    wait_until(strlen(child_output(subject)) == done + strlen(steps));
}

Lh__Command snapshot_command(pid_t pid)
{
    Lh__SnapshotCommand *which = lh_pb_new(test_arena(), &lh__snapshot_command__descriptor);
    assert_non_null(which);
    if (pid)
        LH_PB_SET(which, pid, pid);
    return (Lh__Command){.body_case = LH__COMMAND__BODY_SNAPSHOT, .snapshot = which};
}

Lh__CommandResult *ask_snapshot(pid_t pid)
{
    return fake_server_ask(&rig.server, snapshot_command(pid));
}

struct stored_process *await_process(pid_t pid, int image)
{
    serve_until(fake_store_find_pid(&rig.server.store, pid, image));
    return fake_store_find_pid(&rig.server.store, pid, image);
}

struct stored_process *await_end(pid_t pid, int image)
{
    struct stored_process *process = await_process(pid, image);
    serve_until(process->description->has_ended_unix_ms);
    return process;
}

int64_t keeps_of(const struct stored_process *process)
{
    assert_non_null(process);
    return lh_snapshot_live_bytes(&process->latest, LH__KIND__HEAP) / KEPT_BYTES;
}
