// Makes a release's folder (see replay.h): a small fleet uses all that is stored, and then stops.
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>

#include "agent/spool/record.h"
#include "base/file.h"
#include "base/vector.h"
#include "server/store/database/database.h"
#include "server/store/schema.h"
#include "tests/released/replay.h"
#include "tests/support/postgres.h"

static const char *release;
static struct replay live;
static LH_VECTOR(const char *) questions;

static void plan(const char *question)
{
    assert_true(LH_PUSH(test_arena(), &questions, question));
}

static bool has(const char *question, const char *path)
{
    return cli_at(replay_ask(&live, question), path) != NULL;
}

/// Its path ends up in the fixture, which should name no folder of whoever records it.
static const char *copy_of(const char *subject)
{
    const char *copy = test_text("%s/%s", test_folder(), subject);
    child_succeed(WORDS("cp", test_built(test_text("tests/released_%s", subject)), copy));
    return copy;
}

static void import_history(void)
{
    const char *file = test_text("%s/old.jsonl", test_folder()), *lines = "";
    for (int hour = 3; hour > 0; hour--)
        lines =
            test_text("%s{\"service\": \"ledger\", \"node\": \"west\", \"pid\": 7, \"time\": %lld,"
                      " \"stacks\": [{\"frames\": [\"post\", \"main\"], \"live_bytes\": %d}]}\n",
                      lines, (long long)(lh_now_unix_ms() - hour * LH_HOUR_MS) / LH_SECOND_MS,
                      9000 - 1000 * hour);
    assert_ok(lh_file_replace(file, lh_bytes_of_text(lines), 0600));
    cli_ask(live.fleet.home, WORDS("import", file));
    plan("diff --service ledger");
}

static void set_watches(void)
{
    replay_ask(&live, "notify add ops --webhook http://127.0.0.1:9/hook --service nothing");
    replay_ask(&live, "trigger add large --service shop --above 1M");
    replay_ask(&live, "schedule add weekly --service shop --cron @weekly --zone UTC");
    replay_ask(&live, "token --role viewer --name colleague");
    replay_ask(&live, "findings mute --frame warm_* --reason expected");
    static const char *const lists[] = {"notify list", "trigger list", "schedule list",
                                        "token list",  "access list",  "findings mutes"};
    for (size_t i = 0; i < LH_COUNT(lists); i++)
        plan(lists[i]);
}

static void find_leak(void)
{
    struct child shop =
        real_node_run_probed(&live.node, "shop", 65536, WORDS(copy_of("dripping_subject"), "leak"));
    cli_await_process(live.fleet.home, shop.pid, "mode", "sampled");
    json_t *hunt = replay_ask(&live, "hunt start --service shop --for 40s --every 1s --wait");
    wait_until(has("findings list", "findings.0"));
    const char *id = cli_text(replay_ask(&live, "findings list"), "findings.0.finding.id");
    replay_ask(&live, test_text("findings ack %s", id));
    replay_ask(&live, test_text("why %s", id));
    json_t *report = replay_ask(&live, "schedule run weekly");
    assert_true(has("trigger list", "triggers.0.firings.0"));
    child_wait(&shop);
    wait_until(!has("ps --service shop", "processes.0"));
    plan(test_text("hunt report %s", cli_text(hunt, "id")));
    plan(test_text("schedule report %s", cli_text(report, "id")));
    plan("findings list");
    plan(test_text("findings history %s", id));
    plan(test_text("top --pid %d", shop.pid));
    plan(test_text("diff --pid %d", shop.pid));
    plan(test_text("counters --pid %d", shop.pid));
}

static void leave_reports_in_spool(void)
{
    struct child pantry =
        real_node_run_probed(&live.node, REPLAY_SPOOLED, 1, WORDS(copy_of("hoarder_subject")));
    cli_prompt(&pantry);
    replay_ask(&live, "snapshot --service " REPLAY_SPOOLED);
    replay_ask(&live, "top --service " REPLAY_SPOOLED); // waits for the binary
    assert_int_equal(child_stop(&live.fleet.server, SIGTERM), 0);
    child_write(&pantry, "hh");
    assert_int_equal(child_wait(&pantry), 0);
    assert_int_equal(child_stop(&live.node.agent, SIGTERM), 0); // it reports the end first
}

/// They are large, and others' work. Their names stay, as when retention drops them.
static void drop_system_binaries(const char *file)
{
    struct database *database = NULL;
    assert_ok(database_open(file, true, &database));
    assert_ok(database_script(
        database,
        "UPDATE module SET is_fetched = 0 WHERE name NOT LIKE '%subject';"
        "DELETE FROM symbol_file WHERE name NOT LIKE '%subject';"
        "DELETE FROM symbol_piece WHERE file NOT IN (SELECT id FROM symbol_file); VACUUM"));
    database_close(database);
}

static void pack(void)
{
    const char *folder = live.fleet.state, *file = test_text("%s/" REPLAY_STORE, folder);
    drop_system_binaries(file);
    child_succeed(WORDS(postgres_program("pg_dump"), "--no-owner", "--file",
                        test_text("%s/" REPLAY_DUMP, folder), replay_restore(file)));
    assert_int_equal(rename(live.node.state, test_text("%s/" REPLAY_AGENT, folder)), 0);
    child_succeed(WORDS("tar", "--create", "--use-compress-program=zstd -19", "--numeric-owner",
                        "--file", test_text("%s/stored.tar.zst", release), "--directory", folder,
                        REPLAY_STORE, REPLAY_DUMP, REPLAY_AGENT));
}

static bool is_prose(json_t *value)
{
    return json_is_array(value) ? is_prose(json_array_get(value, 0))
                                : json_is_string(value) && strchr(json_string_value(value), ' ');
}

/// Later releases may reword it.
static void drop_prose(json_t *value)
{
    for (size_t i = 0; i < json_array_size(value); i++)
        drop_prose(json_array_get(value, i));
    const char *key;
    json_t *member;
    void *next;
    json_object_foreach_safe (value, next, key, member) {
        if (is_prose(member))
            json_object_del(value, key);
        else
            drop_prose(member);
    }
}

/// Asked twice, so as to leave out what depends on the moment or on the database.
static void write_answers(void)
{
    json_t **answers = LH_NEW(test_arena(), json_t *, questions.count);
    struct replay replay = replay_open(release, REPLAY_SQLITE, 10);
    for (size_t i = 0; i < questions.count; i++)
        drop_prose(answers[i] = replay_ask(&replay, questions.items[i]));
    replay_deliver(&replay);
    replay_close(&replay);

    FILE *out = fopen(test_text("%s/answers.jsonl", release), "we");
    assert_non_null(out);
    fprintf(out, "{\"store\": %d, \"spool\": %d}\n", (int)schema_number(), SPOOL_VERSION);
    replay = replay_open(release, REPLAY_POSTGRESQL, 400);
    puts("Left out:");
    for (size_t i = 0; i < questions.count; i++) {
        const char *question = questions.items[i];
        fputs(replay_keep_common(answers[i], replay_ask(&replay, question), question), stdout);
        fprintf(out, "{\"question\": \"%s\", \"answer\": ", question);
        assert_int_equal(json_dumpf(answers[i], out, JSON_COMPACT), 0);
        fputs("}\n", out);
    }
    assert_int_equal(fclose(out), 0);
    replay_close(&replay);
}

TEST(record)
{
    live.fleet = real_fleet_start(NULL);
    live.node = real_node_join(&live.fleet, REPLAY_NODE,
                               "--interval 400ms --label zone=a --allow-attach --allow-why");
    import_history();
    set_watches();
    find_leak();
    leave_reports_in_spool();
    static const char *const overviews[] = {"ps --all", "nodes", "symbols list",
                                            "audit --action findings"};
    for (size_t i = 0; i < LH_COUNT(overviews); i++)
        plan(overviews[i]);
    pack();
    write_answers();
}

int main(int argc, char **argv)
{
    if (argc != 2 || mkdir(release = argv[1], 0777)) {
        fputs("Usage: record_release tests/released/VERSION, a folder that does not exist yet\n",
              stderr);
        return 2;
    }
    const struct CMUnitTest steps[] = {cmocka_unit_test(record)};
    return cmocka_run_group_tests(steps, NULL, NULL);
}
