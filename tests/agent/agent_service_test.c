// The agent under a service manager: before it has joined, on a reload, and as it stops.
#include <sched.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "tests/agent/rig.h"
#include "tests/support/fake_manager.h"

static struct fake_manager manager;

#define hear_until(words) serve_until(strstr(fake_manager_hear(&manager), words))

static const char *save(const char *name, const char *text, mode_t mode)
{
    const char *path = test_text("%s/%s", rig.folder, name);
    assert_ok(lh_file_replace(path, lh_bytes_of_text(text), mode));
    return path;
}

static const char *config_with(const char *lines)
{
    return test_text("state = %s\naddress = %s\n%s\n", rig.folder, rig.folder, lines);
}

static const char *joining_lines(void)
{
    return test_text("server = %s\njoin = %s", rig.server.address, rig.server.token);
}

static void launch(const char *config)
{
    manager = fake_manager_start(false);
    rig.agent = child_start(WORDS(test_built("bin/leakhound-agent"), "--config", config),
                            (struct child_options){.environment = WORDS(manager.variable)});
}

static void start_service(const char *lines)
{
    launch(save("agent.conf", config_with(lines), 0600));
    wait_until(strstr(fake_manager_hear(&manager), "READY=1"));
}

static const char *reload(const char *lines)
{
    return fake_manager_reload(&manager, rig.agent.pid, test_text("%s/agent.conf", rig.folder),
                               config_with(lines));
}

static struct child start_printed_command(const char *more, const char *variable)
{
    return child_start(WORDS(test_built("bin/leakhound-agent"), "--server", rig.server.address,
                             "--join", rig.server.token, "--name=node", more),
                       (struct child_options){.environment = WORDS(variable)});
}

/// The printed command, with the rig's folder in place of the machine's.
static struct child paste(const char *more)
{
    struct child command = start_printed_command(more, test_text("LEAKHOUND_STATE=%s", rig.folder));
    serve_until(child_has_ended(&command));
    child_wait(&command);
    return command;
}

static const char *fake_systemctl(const char *load_state)
{
    const char *script = test_text("#!/bin/sh\necho \"$*\" >>\"$0.log\"\n"
                                   "printf 'Id=leakhound-agent.service\\nLoadState=%s\\n'\n",
                                   load_state);
    return test_text("--systemctl=%s", save("systemctl", script, 0700));
}

static void start_joined(const char *lines)
{
    start_service(lines);
    assert_int_equal(paste(fake_systemctl("not-found")).status, 0);
    hear_until("STATUS=Connected");
}

TEST(a_new_service_is_ready_and_the_printed_command_joins_it_to_each_fleet)
{
    start_service("");
    assert_contains(manager.heard, "has not joined");
    for (int fleet = 0; fleet < 2; fleet++) {
        fake_server_deinit(&rig.server);
        fake_server_init(&rig.server);
        struct child command = paste(fake_systemctl("not-found"));
        assert_contains(child_errors(&command), "already runs here");
        assert_int_equal(command.status, 0);
        hear_until(test_text("STATUS=Connected to %s", rig.server.address));
        assert_int_equal(rig.server.enrolments, 1);
    }
    assert_lacks(manager.heard, "STOPPING");
    struct child labelled = paste("--label=lost=yes");
    assert_int_equal(labelled.status, 1);
    assert_contains(child_errors(&labelled), "put other settings into");
    assert_int_equal(stop_agent(), 0);
    assert_contains(fake_manager_hear(&manager), "STOPPING=1");
}

/// From the rest of this program and its children. Others than root cannot change them anyway.
static void hide_machines_folders(void)
{
    if (geteuid() == 0 &&
        (unshare(CLONE_NEWNS) || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) ||
         mount("none", "/var/lib", "tmpfs", 0, NULL) ||
         (access("/etc/leakhound", F_OK) == 0 &&
          mount("none", "/etc/leakhound", "tmpfs", 0, NULL))))
        skip();
}

TEST(the_printed_command_leaves_the_service_alone_if_a_variable_names_its_state)
{
    const char *variables[] = {
        test_text("LEAKHOUND_STATE=%s", rig.folder),
        test_text("LEAKHOUND_STATE_FILE=%s", save("name", rig.folder, 0600))};
    for (size_t i = 0; i < LH_COUNT(variables); i++) {
        // Nothing polls the server, so it stays joining: with no address it would take any process.
        struct child command = start_printed_command(fake_systemctl("loaded"), variables[i]);
        const char *lock = test_text("%s/spool/spool.lock", rig.folder);
        const char *log = test_text("%s/systemctl.log", rig.folder);
        wait_until(access(lock, F_OK) == 0 || access(log, F_OK) == 0);
        child_stop(&command, SIGKILL);
        assert_int_not_equal(access(log, F_OK), 0);
        assert_int_equal(unlink(lock), 0);
    }
}

TEST(or_has_a_setting_that_the_service_would_miss)
{
    hide_machines_folders();
    assert_int_equal(setenv("XDG_STATE_HOME", rig.folder, 1), 0); // for others than root
    rig.agent = start_printed_command(fake_systemctl("loaded"),
                                      test_text("LEAKHOUND_ADDRESS=%s", rig.folder));
    serve_until(child_has_ended(&rig.agent) || rig.server.hellos);
    assert_lacks(child_errors(&rig.agent), "leakhound-agent.service");
    assert_int_equal(rig.server.hellos, 1);
}

TEST(the_printed_command_starts_a_service_that_is_installed_if_root_runs_it)
{
    hide_machines_folders();
    struct child command = start_printed_command(fake_systemctl("loaded"), "LEAKHOUND_STATE=");
    serve_until(child_has_ended(&command));
    child_wait(&command);
    bool is_root = geteuid() == 0;
    assert_contains(child_errors(&command), is_root ? "started leakhound-agent.service" : "sudo");
    assert_int_equal(command.status, !is_root);
    assert_int_equal(rig.server.enrolments, is_root);
    struct lh_bytes log;
    assert_ok(lh_file_read(test_arena(), test_text("%s/systemctl.log", rig.folder), LH_KIB, &log));
    assert_int_equal(!!strstr((char *)log.data, "enable --now -- leakhound-agent.service"),
                     is_root);
}

TEST(a_reload_that_comes_while_it_first_reads_its_file_is_done_later)
{
    const char *fifo = test_text("%s/agent.conf", rig.folder);
    assert_int_equal(mkfifo(fifo, 0600), 0);
    launch(fifo);
    fake_manager_reload_early(rig.agent.pid, fifo, config_with(""), config_with(joining_lines()));
    serve_until(child_has_ended(&rig.agent) || rig.server.hellos);
    assert_int_equal(stop_agent(), 0);
}

TEST(it_is_ready_and_stops_at_once_while_the_server_is_silent)
{
    start_service(joining_lines()); // nothing polls the server, so the handshake hangs
    assert_int_equal(child_stop(&rig.agent, SIGTERM), 0);
}

TEST(it_keeps_trying_to_join_and_takes_a_mended_file)
{
    const char *gone = rig.server.address;
    fake_server_deinit(&rig.server);
    fake_server_init(&rig.server);
    start_service(test_text("server = %s\njoin = %s", gone, rig.server.token));
    wait_until(strstr(child_errors(&rig.agent), "will keep trying"));
    assert_contains(reload(test_text("interval = %s", rig.server.token)), "the reload failed");
    assert_lacks(manager.heard, rig.server.token);
    reload(joining_lines());
    hear_until("STATUS=Connected");
    assert_lacks(child_errors(&rig.agent), rig.server.token);
}

TEST(new_labels_reach_the_server_and_a_bad_file_changes_none)
{
    start_joined("label = zone=eu");
    assert_contains(reload("label = zone=us\nintervall = 1s"), "the reload failed");
    assert_contains(reload("label = zone=eu\nunaddressed = yes"), "restart changes: unaddressed");
    ask_snapshot(0);
    assert_int_equal(rig.server.hellos, 1);
    assert_lacks(reload("label = zone=us"), "restart");
    serve_until(rig.server.hellos == 2);
    assert_string_equal(rig.server.hello->labels[0], "zone=us");
    assert_lacks(child_errors(&rig.agent), "lost the server");
}

static Lh__Failure *plan_dump_of_nothing(void)
{
    Lh__DumpOrder order = LH__DUMP_ORDER__INIT;
    order.id = "0123456789ab";
    order.pid = getpid();
    LH_PB_SET(&order, start_ticks, 1);
    Lh__Command command = {.body_case = LH__COMMAND__BODY_PLAN_DUMP, .plan_dump = &order};
    return fake_server_ask(&rig.server, command)->failure;
}

TEST(a_permission_comes_and_goes)
{
    start_joined("");
    assert_contains(plan_dump_of_nothing()->message, "set 'allow-dump = yes'");
    reload("allow-dump = yes");
    assert_int_not_equal(plan_dump_of_nothing()->code, LH_DENIED);
    int inventories = rig.server.store.inventories;
    reload("allow-dump = no");
    serve_until(rig.server.hellos == 2 && rig.server.store.inventories > inventories);
    assert_int_equal(plan_dump_of_nothing()->code, LH_DENIED);
}

TEST(a_trigger_that_dumps_is_held_only_while_dumps_are_allowed)
{
    start_joined("allow-dump = yes");
    Lh__Trigger trigger = LH__TRIGGER__INIT;
    trigger.name = "large";
    LH_PB_SET(&trigger, id, 1);
    LH_PB_SET(&trigger, bytes, LH_GIB);
    trigger.select = &(Lh__Selection)LH__SELECTION__INIT;
    trigger.action = LH__TRIGGER__ACTION__DUMP;
    trigger.cooldown_ms = LH_HOUR_MS;
    LH_PB_SET(&trigger, max_pause_ms, LH_SECOND_MS);
    Lh__TriggerSet set = LH__TRIGGER_SET__INIT;
    set.digest = set.n_triggers = 1;
    set.triggers = (Lh__Trigger *[]){&trigger};
    fake_server_ask(&rig.server,
                    (Lh__Command){.body_case = LH__COMMAND__BODY_TRIGGERS, .triggers = &set});
    assert_contains(child_errors(&rig.agent), "triggers held: 1");
    reload("");
    assert_contains(child_errors(&rig.agent), "ignoring a trigger: the node does not allow dumps");
}

TEST(a_shorter_interval_does_not_wait_for_the_longer_and_a_new_beginning_keeps_the_process)
{
    start_joined("interval = 1h");
    struct child subject = start_subject();
    struct stored_process *process = await_process(subject.pid, 0);
    reload("interval = 20ms");
    serve_until(process->ages.count > 4);
    reload("interval = 20ms\ndotnet-counters = yes");
    serve_until(rig.server.hellos == 2);
    run_steps(&subject, "k");
    serve_until(keeps_of(process) == 2);
    assert_null(fake_store_find_pid(&rig.server.store, subject.pid, 1));
    child_wait(&subject);
}

TEST(a_storm_of_signals_ends_in_a_clean_exit)
{
    start_joined("interval = 10ms");
    struct child subject = start_subject();
    for (int i = 0; i < 20; i++) {
        reload(test_text("interval = 10ms\nlabel = round=%d", i));
        fake_server_poll(&rig.server);
    }
    serve_until(rig.server.hello->n_labels && !strcmp(*rig.server.hello->labels, "round=19"));
    serve_until(child_has_ended(&rig.agent) || kill(rig.agent.pid, SIGTERM) ||
                kill(rig.agent.pid, SIGHUP));
    assert_int_equal(child_wait(&rig.agent), 0);
    assert_int_equal(rig.server.store.dropped_snapshots, 0);
    child_wait(&subject);
}

TEST(a_check_starts_and_changes_nothing)
{
    const char *state_folder = test_text("%s/new", rig.folder);
    const char *const *check =
        WORDS(test_built("bin/leakhound-agent"), "--check-config", "--state", state_folder,
              "--config", save("a.conf", joining_lines(), 0600));
    struct child fine = child_run(check, (struct child_options){0});
    assert_int_equal(fine.status, 0);
    assert_contains(child_output(&fine), "a.conf is fine");
    assert_int_not_equal(access(state_folder, F_OK), 0);
    const char *cases[][2] = {{"\nlabel = zone", "a.conf, line 2: label: 'zone' is not a label"},
                              {"name = a b", "a.conf, line 1: name: "},
                              {"join = x", "a.conf, line 1: join: "},
                              {joining_lines(), "holds a secret"}};
    for (size_t i = 0; i < LH_COUNT(cases); i++) {
        save("a.conf", cases[i][0], 0644);
        struct child faulty = child_run(check, (struct child_options){0});
        assert_int_equal(faulty.status, 2);
        assert_contains(child_errors(&faulty), cases[i][1]);
    }
}

TEST(a_waiting_service_joins_by_the_name_that_a_reload_brings)
{
    start_service("");
    assert_lacks(reload(test_text("name = web-7\n%s", joining_lines())), "restart");
    hear_until("STATUS=Connected");
    assert_contains(child_errors(&rig.agent), "as web-7");
    reload("name = web-8");
    assert_contains(child_errors(&rig.agent), "'name' count when it joins again");
}

TEST(the_printed_command_warns_if_the_file_names_another_server)
{
    start_joined("");
    const char *flag = test_text("--config=%s/agent.conf", rig.folder);
    save("agent.conf", config_with(joining_lines()), 0600);
    struct child same = paste(flag);
    assert_lacks(child_errors(&same), "warning");
    save("agent.conf", config_with("server = 127.0.0.1:1"), 0600);
    struct child other = paste(flag);
    assert_contains(child_errors(&other), "the agent dials 127.0.0.1:1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(
            a_new_service_is_ready_and_the_printed_command_joins_it_to_each_fleet, set_up,
            tear_down),
        cmocka_unit_test_setup_teardown(
            the_printed_command_starts_a_service_that_is_installed_if_root_runs_it, set_up,
            tear_down),
        cmocka_unit_test_setup_teardown(
            the_printed_command_leaves_the_service_alone_if_a_variable_names_its_state, set_up,
            tear_down),
        cmocka_unit_test_setup_teardown(or_has_a_setting_that_the_service_would_miss, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(
            a_reload_that_comes_while_it_first_reads_its_file_is_done_later, set_up, tear_down),
        cmocka_unit_test_setup_teardown(it_is_ready_and_stops_at_once_while_the_server_is_silent,
                                        set_up, tear_down),
        cmocka_unit_test_setup_teardown(it_keeps_trying_to_join_and_takes_a_mended_file, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(new_labels_reach_the_server_and_a_bad_file_changes_none,
                                        set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_trigger_that_dumps_is_held_only_while_dumps_are_allowed,
                                        set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_permission_comes_and_goes, set_up, tear_down),
        cmocka_unit_test_setup_teardown(
            a_shorter_interval_does_not_wait_for_the_longer_and_a_new_beginning_keeps_the_process,
            set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_storm_of_signals_ends_in_a_clean_exit, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_check_starts_and_changes_nothing, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_waiting_service_joins_by_the_name_that_a_reload_brings,
                                        set_up, tear_down),
        cmocka_unit_test_setup_teardown(the_printed_command_warns_if_the_file_names_another_server,
                                        set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
