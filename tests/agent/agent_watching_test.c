// The real agent and the real probe, against a fake server.
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/collect/memfd.h"
#include "agent/collect/proc/procfs.h"
#include "agent/probe/ledger.h"
#include "agent/probe/rendezvous.h"
#include "agent/uplink.h"
#include "base/file.h"
#include "base/text.h"
#include "tests/agent/offering.h"
#include "tests/agent/rig.h"

static struct fake_store *const store = &rig.server.store;

/// The agent takes nothing in until it is sent SIGCONT.
static void freeze_agent(void)
{
    kill(rig.agent.pid, SIGSTOP);
    char *path = test_text("/proc/%d/stat", rig.agent.pid);
    struct lh_bytes stat = {0};
    wait_until(!lh_file_read(test_arena(), path, LH_MIB, &stat) &&
               strstr((const char *)stat.data, ") T "));
}

static char *copy_of(const char *built, const char *folder, struct lh_bytes *bytes)
{
    char *path = test_text("%s/%s", folder, lh_base_name(built));
    assert_ok(lh_file_read(test_arena(), test_built(built), LH_GIB, bytes));
    assert_ok(lh_file_replace(path, *bytes, 0755));
    return path;
}

TEST(a_snapshot_command_names_what_is_stored)
{
    start_agent(NULL);
    struct child subject = start_subject(), other = start_subject();
    run_steps(&subject, "kk");
    Lh__CommandResult *result = ask_snapshot(subject.pid);
    assert_int_equal(result->n_taken, 1);
    struct stored_process *process = fake_store_find(store, result->taken[0]->process);
    assert_int_equal(keeps_of(process), 3);
    assert_int_equal(process->latest.age_ms, result->taken[0]->age_ms);
    assert_true(fake_store_has_stacks_of(store, process));
    assert_int_equal(process->description->pid, subject.pid);
    assert_string_equal(process->description->service, "agent_subject");
    assert_string_equal(process->description->version, "7");
    assert_int_equal(process->description->mode, LH__MODE__EXACT);
    assert_int_equal(process->description->coverage, LH__COVERAGE__FULL);
    assert_in_range(lh_sample_get(&process->counters, LH_COUNTER_PRIVATE), 1,
                    lh_sample_get(&process->counters, LH_COUNTER_VIRTUAL));

    assert_int_equal(ask_snapshot(0)->n_taken, 2);
    Lh__Command command = snapshot_command(0);
    command.snapshot->service = "another";
    assert_int_equal(fake_server_ask(&rig.server, command)->n_taken, 0);
    assert_int_equal(store->stacks_received, store->stacks.count);
    child_wait(&subject);
    child_wait(&other);
}

TEST(a_scan_finds_earlier_processes_and_leaves_those_of_other_agents)
{
    struct child ours = start_subject();
    struct child theirs =
        start_probed(WORDS(test_built("tests/agent_subject"), "k"), test_folder());
    start_agent(WORDS("--first-interval=20ms"));
    assert_int_equal(store->inventory_count, 1);
    struct stored_process *process = await_process(ours.pid, 0);
    run_steps(&ours, "k");
    serve_until(keeps_of(process) == 2 && process->deltas);
    assert_int_equal(store->processes.count, 1);
    child_wait(&ours);
    child_wait(&theirs);
}

TEST(scanning_stands_in_for_a_socket_that_is_taken)
{
    struct sockaddr_un address;
    socklen_t len = rendezvous_socket(rendezvous_addressee(0, rig.folder), geteuid(), &address);
    LH_AUTO(lh_close) int squatter = socket(AF_UNIX, RENDEZVOUS_SOCKET_TYPE | SOCK_CLOEXEC, 0);
    assert_int_equal(bind(squatter, (struct sockaddr *)&address, len), 0);
    start_agent(WORDS("--interval=50ms"));
    assert_contains(child_errors(&rig.agent), "relying on scans");
    struct child subject = start_subject();
    assert_false(await_process(subject.pid, 0)->description->has_ended_unix_ms);
    child_wait(&subject);
}

TEST(the_heap_at_a_kill_survives)
{
    start_agent(NULL);
    struct child subject = start_subject();
    await_process(subject.pid, 0);
    child_write(&subject, "kkK");
    struct stored_process *process = await_end(subject.pid, 0);
    assert_int_equal(keeps_of(process), 3);
    assert_false(process->latest.final);
    assert_string_equal(process->description->exit_reason, "killed by SIGKILL");
    child_wait(&subject);
}

TEST(programs_that_ended_before_their_offers_were_read_are_stored)
{
    start_agent(NULL);
    freeze_agent();
    struct child subject =
        start_probed(WORDS(test_built("tests/agent_subject"), "kke"), rig.folder);
    run_steps(&subject, "k");
    child_wait(&subject);
    kill(rig.agent.pid, SIGCONT);
    assert_int_equal(ask_snapshot(0)->n_taken, 0);
    struct stored_process *first = fake_store_find_pid(store, subject.pid, 0);
    struct stored_process *second = fake_store_find_pid(store, subject.pid, 1);
    assert_int_equal(keeps_of(first), 2);
    assert_int_equal(keeps_of(second), 1);
    assert_string_equal(first->description->exit_reason, "exec");
    assert_string_equal(second->description->exit_reason, "exit");
    assert_true(second->latest.final);
}

TEST(an_exec_ends_an_image_whether_or_not_the_next_is_probed)
{
    start_agent(NULL);
    struct child subject = start_subject();
    await_process(subject.pid, 0);
    run_steps(&subject, "kek");
    assert_string_equal(await_end(subject.pid, 0)->description->exit_reason, "exec");
    assert_int_equal(keeps_of(await_end(subject.pid, 0)), 2);
    assert_int_equal(ask_snapshot(0)->n_taken, 1);
    run_steps(&subject, "ue");
    assert_int_equal(ask_snapshot(0)->n_taken, 0);
    assert_string_equal(await_end(subject.pid, 1)->description->exit_reason, "exec");
    child_wait(&subject);
}

TEST(a_forked_child_is_a_process_once_it_has_its_own_ledger)
{
    start_agent(NULL);
    struct child idle = start_subject(), busy = start_subject();
    run_steps(&idle, "f");
    run_steps(&busy, "F");
    wait_until(*child_errors(&idle) && *child_errors(&busy));
    ask_snapshot(0);
    struct stored_process *child = await_process((pid_t)strtol(child_errors(&busy), NULL, 10), 0);
    assert_int_equal(keeps_of(child), 2);
    assert_int_equal(keeps_of(await_process(busy.pid, 0)), 1);
    assert_int_equal(keeps_of(await_process(idle.pid, 0)), 1);
    assert_lacks(child_errors(&rig.agent), "claims");
    child_wait(&idle);
    child_wait(&busy);
}

TEST(a_daemon_that_closes_its_descriptors_stays_one_process)
{
    start_agent(NULL);
    struct child subject = start_subject();
    struct stored_process *process = await_process(subject.pid, 0);
    run_steps(&subject, "c");
    assert_int_equal(ask_snapshot(0)->n_taken, 1);
    run_steps(&subject, "kck");
    assert_int_equal(ask_snapshot(0)->n_taken, 1);
    assert_int_equal(keeps_of(process), 3);
    child_write(&subject, "ckx");
    assert_int_equal(keeps_of(await_end(subject.pid, 0)), 4);
    assert_string_equal(process->description->exit_reason, "exit status 3");
    assert_int_equal(store->processes.count, 1);
    child_wait(&subject);
}

/// Offers the ledger as it is, and then a later generation of it that names this process.
static void offer_as_ours(void *context, LH_UNUSED pid_t pid, int fd)
{
    struct ledger_header header;
    assert_ok(lh_read_at(fd, 0, &header, sizeof header));
    header.pid = getpid();
    header.generation++;
    int ledgers[] = {fd, offering_junk_ledger(0)};
    assert_int_equal(pwrite(ledgers[1], &header, sizeof header, 0), sizeof header);
    for (size_t i = 0; i < LH_COUNT(ledgers); i++) {
        LH_AUTO(lh_close) int connection = offering_connect(header.addressee);
        offering_send(connection, ledgers[i]);
        close(ledgers[i]);
    }
    ++*(int *)context;
}

TEST(a_process_cannot_offer_the_ledger_of_another)
{
    start_agent(NULL);
    struct child subject = start_subject();
    int offered = 0;
    memfd_search(subject.pid, offer_as_ours, &offered);
    assert_int_equal(offered, 1);
    assert_int_equal(ask_snapshot(0)->n_taken, 1);
    assert_int_equal(store->processes.count, 1);
    assert_int_equal(keeps_of(fake_store_find_pid(store, subject.pid, 0)), 1);
    assert_contains(child_errors(&rig.agent), "claims the identity");
    child_wait(&subject);
}

TEST(lost_samples_make_coverage_partial)
{
    start_agent(NULL);
    struct child subject = start_subject();
    struct stored_process *process = await_process(subject.pid, 0);
    run_steps(&subject, "l");
    ask_snapshot(0);
    assert_int_equal(process->description->coverage, LH__COVERAGE__PARTIAL);
    assert_string_equal(process->description->reason, "the probe lost 2 samples");
    child_wait(&subject);
}

TEST(a_spoiled_ledger_costs_only_its_process)
{
    start_agent(NULL);
    struct child spoiled = start_subject(), healthy = start_subject();
    struct stored_process *process = await_process(spoiled.pid, 0);
    run_steps(&spoiled, "s");
    assert_int_equal(ask_snapshot(0)->n_taken, 1);
    assert_int_equal(process->description->coverage, LH__COVERAGE__NONE);
    assert_contains(process->description->reason, "reading the ledger");
    assert_contains(child_errors(&rig.agent), test_text("cannot watch process %d", spoiled.pid));
    child_stop(&spoiled, SIGKILL);
    await_end(spoiled.pid, 0);
    child_wait(&healthy);
}

TEST(a_restart_is_mended_before_the_result)
{
    start_agent(NULL);
    struct child subject = start_subject();
    ask_snapshot(0);
    fake_store_forget(store);
    Lh__CommandResult *result = ask_snapshot(0);
    assert_int_equal(store->restarts, 1);
    struct stored_process *process = fake_store_find(store, result->taken[0]->process);
    assert_int_equal(keeps_of(process), 1);
    assert_true(fake_store_has_age(process, result->taken[0]->age_ms));
    assert_true(fake_store_has_stacks_of(store, process));
    child_wait(&subject);
}

TEST(unacknowledged_reports_fill_a_window_and_are_sent_again)
{
    start_agent(WORDS("--interval=10ms"));
    // First, or reports of the node's counters alone could fill the window.
    struct child subject = start_subject();
    size_t stored_before = await_process(subject.pid, 0)->ages.count;
    rig.server.holds_acks = true;
    serve_until(rig.server.held_reports >= UPLINK_WINDOW_REPORTS);
    run_steps(&subject, "k");
    child_wait(&subject);
    // The answer to this comes after anything else that was sent.
    fake_server_ask(&rig.server, (Lh__Command){0});
    assert_int_equal(rig.server.held_reports, UPLINK_WINDOW_REPORTS);
    fake_server_hang_up(&rig.server);
    rig.server.holds_acks = false;
    struct stored_process *process = await_end(subject.pid, 0);
    serve_until(store->inventories == 2);
    assert_int_equal(keeps_of(process), 2);
    assert_true(rig.server.held_snapshots > 0);
    assert_true(process->ages.count > stored_before + rig.server.held_snapshots);
    assert_int_equal(store->restarts + store->dropped_snapshots + store->inventory_count, 0);
}

TEST(a_new_agent_carries_on_with_the_same_process)
{
    start_agent(NULL);
    struct child subject = start_subject();
    struct stored_process *process = await_process(subject.pid, 0);
    assert_int_equal(stop_agent(), 0);
    run_steps(&subject, "k");
    start_agent(NULL);
    assert_int_equal(keeps_of(process), 2);
    assert_int_equal(store->processes.count, 1);

    freeze_agent();
    child_wait(&subject);
    kill(rig.agent.pid, SIGTERM);
    kill(rig.agent.pid, SIGCONT);
    assert_int_equal(stop_agent(), 0);
    assert_true(process->description->has_ended_unix_ms);
}

TEST(a_deleted_program_is_served_after_its_end)
{
    start_agent(NULL);
    struct lh_bytes bytes;
    char *path = copy_of("tests/agent_subject_without_id", test_folder(), &bytes);
    struct child subject = start_probed(WORDS(path), rig.folder);
    run_steps(&subject, "k");
    await_process(subject.pid, 0);
    assert_int_equal(unlink(path), 0);
    child_wait(&subject);
    await_end(subject.pid, 0);
    Lh__FetchCommand fetch = LH__FETCH_COMMAND__INIT;
    fetch.module = lh_map_get(&store->module_ids, lh_hash_text(0, lh_base_name(path)));
    assert_contains(fetch.module, "sha256-");
    Lh__Command command = {.body_case = LH__COMMAND__BODY_FETCH, .fetch = &fetch};
    Lh__FilePiece *piece = fake_server_ask(&rig.server, command)->piece;
    assert_true(piece && piece->data.len == bytes.len);
    assert_memory_equal(piece->data.data, bytes.data, bytes.len);
}

TEST(pieces_that_are_asked_for_together_are_not_in_memory_together)
{
    enum { PIECES = 200, PIECE_BYTES = 128 * LH_KIB };
    start_agent(NULL);
    struct lh_bytes bytes;
    char *path = copy_of("tests/agent_subject", test_folder(), &bytes);
    assert_int_equal(truncate(path, (off_t)PIECES * PIECE_BYTES), 0);
    struct child subject = start_probed(WORDS(path), rig.folder);
    run_steps(&subject, "k");
    ask_snapshot(subject.pid);
    struct proc_status before, after;
    assert_ok(proc_read_status(rig.agent.pid, &before));
    Lh__FetchCommand fetch = LH__FETCH_COMMAND__INIT;
    fetch.module = lh_map_get(&store->module_ids, lh_hash_text(0, lh_base_name(path)));
    Lh__Command command = {.body_case = LH__COMMAND__BODY_FETCH, .fetch = &fetch};
    for (int i = 1; i < PIECES; i++, fetch.offset += PIECE_BYTES)
        fake_server_send(&rig.server, command);
    assert_non_null(fake_server_ask(&rig.server, command)->piece);
    assert_int_equal(rig.server.earlier_piece_bytes, (PIECES - 1) * PIECE_BYTES);
    assert_ok(proc_read_status(rig.agent.pid, &after));
    assert_true(after.peak_bytes - before.peak_bytes < (int64_t)(2 * LH_MIB));
    child_wait(&subject);
}

TEST(root_watches_the_processes_of_other_users)
{
    if (geteuid() != 0)
        skip();
    char *folder = test_folder();
    struct lh_bytes bytes;
    assert_int_equal(chmod(folder, 0755), 0);
    const char *const *argv = WORDS(copy_of("tests/agent_subject", folder, &bytes), "k");
    const char *const *environment =
        WORDS(test_text("LD_PRELOAD=%s", copy_of("lib/libleakhound.so", folder, &bytes)),
              test_text("LEAKHOUND_AGENT=%s", rig.folder), "LEAKHOUND_SAMPLE_BYTES=1");
    struct child_options options = {.environment = environment, .as_nobody = true};
    struct child scanned = child_start(argv, options);
    wait_until(*child_output(&scanned));
    start_agent(NULL);
    struct child offered = child_run(argv, options);
    assert_int_equal(keeps_of(await_end(offered.pid, 0)), 1);
    assert_int_equal(keeps_of(await_process(scanned.pid, 0)), 1);
    child_wait(&scanned);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_snapshot_command_names_what_is_stored, set_up, tear_down),
        cmocka_unit_test_setup_teardown(
            a_scan_finds_earlier_processes_and_leaves_those_of_other_agents, set_up, tear_down),
        cmocka_unit_test_setup_teardown(scanning_stands_in_for_a_socket_that_is_taken, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(the_heap_at_a_kill_survives, set_up, tear_down),
        cmocka_unit_test_setup_teardown(
            programs_that_ended_before_their_offers_were_read_are_stored, set_up, tear_down),
        cmocka_unit_test_setup_teardown(an_exec_ends_an_image_whether_or_not_the_next_is_probed,
                                        set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_forked_child_is_a_process_once_it_has_its_own_ledger,
                                        set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_daemon_that_closes_its_descriptors_stays_one_process,
                                        set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_process_cannot_offer_the_ledger_of_another, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(lost_samples_make_coverage_partial, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_spoiled_ledger_costs_only_its_process, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_restart_is_mended_before_the_result, set_up, tear_down),
        cmocka_unit_test_setup_teardown(unacknowledged_reports_fill_a_window_and_are_sent_again,
                                        set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_new_agent_carries_on_with_the_same_process, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(
            pieces_that_are_asked_for_together_are_not_in_memory_together, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_deleted_program_is_served_after_its_end, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(root_watches_the_processes_of_other_users, set_up,
                                        tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
