// A backup of a server at work, its restore, and the move to PostgreSQL. One fleet goes through
// all.
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "tests/support/postgres.h"
#include "tests/support/real_fleet.h"

enum { SHELF_BYTES = 20000 * 2000 };

static struct real_fleet fleet;
static struct real_node east;
static struct child depot;
static const char *backup;

static void order(struct child *subject, const char *orders)
{
    size_t done = strlen(child_output(subject)) + strlen(orders);
    child_write(subject, orders);
    wait_until(strlen(child_output(subject)) == done);
}

static int64_t live_in(const char *service, const char *function)
{
    cli_ask(fleet.home, WORDS("snapshot", "--service", service));
    json_t *top = cli_ask(fleet.home, WORDS("top", "--service", service, "--limit", "0"));
    return cli_total(cli_at(top, "stacks"), function, "live_bytes");
}

static int set_up(LH_UNUSED void **state)
{
    fleet = real_fleet_start(NULL);
    east = real_node_join(&fleet, "east", "--interval 200ms");
    depot = real_node_run_probed(&east, "depot", 1, WORDS(test_built("tests/depot_subject")));
    order(&depot, "s");
    assert_int_equal(live_in("depot", "stock_shelves"), SHELF_BYTES);
    backup = test_text("%s/copy.db", test_folder());
    return 0;
}

static struct child run_server(const char *state, const char *option, const char *other)
{
    return child_run(WORDS(test_built("bin/leakhound-server"), "--config=/dev/null", "--state",
                           state, option, other),
                     (struct child_options){0});
}

static struct child restore(const char *file, const char *state, const char *url)
{
    return run_server(state, test_text("--restore=%s", file),
                      url ? test_text("--database=%s", url) : NULL);
}

static void assert_ended(struct child child, int status, const char *words)
{
    assert_contains(test_text("%s%s", child_output(&child), child_errors(&child)), words);
    assert_int_equal(child.status, status);
}

static void restart_on(const char *state, const char *const *options)
{
    // `home` stays, so the operator's old certificate is tried too.
    fleet.state = state;
    fleet.server_options = options;
    real_fleet_restart(&fleet);
}

TEST(a_backup_is_one_private_file_and_replaces_nothing)
{
    json_t *made = cli_ask(fleet.home, WORDS("backup", backup));
    struct stat status;
    assert_int_equal(stat(backup, &status), 0);
    assert_int_equal(status.st_mode & 0777, 0600);
    assert_int_equal(status.st_size, json_integer_value(cli_at(made, "bytes")));
    assert_ended(cli_run(fleet.home, WORDS("backup", backup)), 2, "exists");
    assert_ended(cli_run(fleet.home, WORDS("backup", test_text("%s/no/b", test_folder()))), 1,
                 "cannot create");

    const char *folder = test_folder(), *file = test_text("%s/b", folder), *home = test_folder();
    json_t *token = cli_ask(fleet.home, WORDS("token", "--role", "viewer", "--name", "ada"));
    struct child login = child_run(
        WORDS("sh", "-c", test_text("\"$0\"/%s", cli_text(token, "command")), test_built("bin")),
        (struct child_options){.environment = WORDS(test_text("LEAKHOUND_HOME=%s", home))});
    assert_int_equal(login.status, 0);
    assert_ended(cli_run(home, WORDS("backup", file)), 1, "needs operator");
    // Killed by its file growing too large, half way.
    struct child cut = child_run(
        WORDS("sh", "-c", "ulimit -c 0; ulimit -f 64; exec \"$0\" backup \"$1\"",
              test_built("bin/leakhound"), file),
        (struct child_options){.environment = WORDS(test_text("LEAKHOUND_HOME=%s", fleet.home))});
    assert_int_not_equal(cut.status, 0);
    assert_int_not_equal(access(file, F_OK), 0);
}

TEST(a_store_that_is_in_use_takes_no_second_server_and_is_not_moved)
{
    const char *file = test_text("%s/leakhound.db", fleet.state), *other = test_folder();
    assert_ended(run_server(fleet.state, "--listen=127.0.0.1:0", NULL), 1, "--state of its own");
    assert_int_equal(symlink(file, test_text("%s/leakhound.db", other)), 0);
    assert_ended(run_server(other, "--listen=127.0.0.1:0", NULL), 1, "several need PostgreSQL");
    assert_ended(restore(file, test_folder(), NULL), 1, "stop it");
}

TEST(a_damaged_backup_is_refused)
{
    struct lh_bytes whole;
    assert_ok(lh_file_read(test_arena(), backup, LH_GIB, &whole));
    const char *file = test_text("%s/bad.db", test_folder()), *folder = test_folder();
    assert_ended(restore(file, folder, NULL), 1, "No such file");
    assert_ended(restore(fleet.state, folder, NULL), 2, "is no file");
    assert_ok(lh_file_replace(file, (struct lh_bytes){whole.data, whole.len / 2}, 0600));
    assert_ended(restore(file, folder, NULL), 1, "damaged");
    assert_ok(lh_file_replace(file, lh_bytes_of_text("a letter\n"), 0600));
    assert_ended(restore(file, folder, NULL), 1, "not a store");
    assert_int_not_equal(access(test_text("%s/leakhound.db", folder), F_OK), 0);
}

TEST(agents_go_on_with_a_restored_server_that_has_forgotten_their_latest)
{
    // The backup has neither these snapshots, nor this node, its process, stacks and binary.
    order(&depot, "s");
    assert_int_equal(live_in("depot", "stock_shelves"), 2 * SHELF_BYTES);
    struct real_node west = real_node_join(&fleet, "west", "--interval 200ms");
    struct child late =
        real_node_run_probed(&west, "late", 1, WORDS(test_built("tests/errand_subject"), "serve"));
    order(&late, "x");
    assert_int_equal(live_in("late", "keep_blocks"), 100000);
    child_stop(&fleet.server, SIGKILL);

    assert_ended(restore(backup, fleet.state, NULL), 2, "not empty");
    const char *folder = test_folder();
    assert_ended(restore(backup, folder, NULL), 0, "Restored");
    restart_on(folder, NULL);
    wait_until(real_fleet_connected(&fleet) == 2);
    order(&depot, "s");
    order(&late, "x");
    assert_int_equal(live_in("depot", "stock_shelves"), 3 * SHELF_BYTES);
    assert_int_equal(live_in("late", "keep_blocks"), 200000);
    child_wait(&late);
    assert_ended(cli_run(fleet.home, WORDS("access", "revoke", "west")), 1, "has joined");
    assert_ended(cli_run(fleet.home, WORDS("access", "revoke", "west", "--unlisted")), 2, "--role");
    cli_ask(fleet.home, WORDS("access", "revoke", "west", "--unlisted", "--role", "agent"));
    wait_until(strstr(child_errors(&west.agent), "revoked"));
    child_stop(&west.agent, SIGTERM);
}

static const char *answers(void)
{
    const char *const *const queries[] = {
        WORDS("top", "--all", "--limit", "0"),
        WORDS("diff", "--limit", "0"),
        WORDS("leaks"),
        WORDS("counters", "--service", "depot"),
        WORDS("nodes"),
        WORDS("trigger", "list"),
        WORDS("schedule", "list"),
        WORDS("schedule", "reports"),
        WORDS("token", "list"),
    };
    const char *all = "";
    for (size_t i = 0; i < LH_COUNT(queries); i++) {
        json_t *answer = cli_ask(fleet.home, queries[i]), *nodes = json_object_get(answer, "nodes");
        // They say how long ago a node was last heard.
        for (size_t j = 0; j < json_array_size(nodes); j++)
            json_object_del(json_array_get(nodes, j), "problems");
        char *text = json_dumps(answer, JSON_COMPACT);
        all = test_text("%s%s\n", all, text);
        free(text);
    }
    return all;
}

TEST(a_move_to_postgresql_is_all_or_nothing_and_changes_no_answer)
{
    cli_ask(fleet.home, WORDS("trigger", "add", "big", "--service", "depot", "--above", "1G"));
    cli_ask(fleet.home, WORDS("schedule", "run", "daily"));
    json_t *taken = cli_ask(fleet.home, WORDS("snapshot", "--service", "depot"));
    child_stop(&east.agent, SIGTERM);
    wait_until(real_fleet_connected(&fleet) == 0);
    const char *before = answers();
    assert_int_equal(child_stop(&fleet.server, SIGTERM), 0);

    const char *file = test_text("%s/leakhound.db", fleet.state), *folder = test_folder();
    const char *url = postgres_new_database(postgres_start());
    const char *const *options = WORDS("--database", url);
    assert_ended(restore(file, fleet.state, NULL), 2, "is itself the store to fill");
    assert_ended(run_server(fleet.state, "--listen=127.0.0.1:0", test_text("--database=%s", url)),
                 2, "move that with --restore");
    // It has run there, so that has its own CA.
    struct real_fleet squatter = real_fleet_start(options);
    child_stop(&squatter.server, SIGTERM);
    assert_ended(restore(file, folder, url), 2, "not empty");
    postgres_ask(url, "DO $$ DECLARE t text; BEGIN FOR t IN SELECT tablename FROM pg_tables"
                      " WHERE schemaname = 'public' AND tablename <> 'migration'"
                      " LOOP EXECUTE 'DELETE FROM ' || t; END LOOP; END $$;"
                      "ALTER TABLE schedule_report ADD CONSTRAINT in_the_way CHECK (false)");
    assert_ended(restore(file, folder, url), 1, "in_the_way");
    assert_string_equal(postgres_ask(url, "SELECT count(*) FROM node"), "0");
    postgres_ask(url, "ALTER TABLE schedule_report DROP CONSTRAINT in_the_way");
    assert_ended(restore(file, folder, url), 0, "Restored");
    assert_string_equal(postgres_ask(url, "SELECT count(*) FROM snapshot_other"), "0");

    restart_on(fleet.state, options); // beside the old file
    assert_string_equal(answers(), before);
    real_node_restart(&east);
    order(&depot, "s");
    assert_int_equal(live_in("depot", "stock_shelves"), 4 * SHELF_BYTES);
    json_t *later = cli_ask(fleet.home, WORDS("snapshot", "--service", "depot"));
    assert_true(strtol(cli_text(later, "snapshots.0.id"), NULL, 10) >
                strtol(cli_text(taken, "snapshots.0.id"), NULL, 10));
    // A new process and a new module take the next numbers.
    struct child other =
        real_node_run_probed(&east, "other", 1, WORDS(test_built("tests/other_depot_subject")));
    order(&other, "s");
    assert_int_equal(live_in("other", "stock_shelves"), SHELF_BYTES);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_backup_is_one_private_file_and_replaces_nothing),
        cmocka_unit_test(a_store_that_is_in_use_takes_no_second_server_and_is_not_moved),
        cmocka_unit_test(a_damaged_backup_is_refused),
        cmocka_unit_test(agents_go_on_with_a_restored_server_that_has_forgotten_their_latest),
        cmocka_unit_test(a_move_to_postgresql_is_all_or_nothing_and_changes_no_answer),
    };
    return cmocka_run_group_tests(tests, set_up, NULL);
}
