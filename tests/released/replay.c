#include "tests/released/replay.h"

#include <signal.h>
#include <sys/stat.h>

#include "base/vector.h"
#include "tests/support/postgres.h"

static const char *new_database(void)
{
    static struct postgres *postgres;
    postgres = postgres ? postgres : postgres_start();
    return postgres_new_database(postgres);
}

const char *replay_restore(const char *file)
{
    const char *url = new_database();
    child_succeed(WORDS(test_built("bin/leakhound-server"), "--config=/dev/null", "--state",
                        test_folder(), "--restore", file, "--database", url));
    return url;
}

static const char *load_dump(const char *file)
{
    const char *url = new_database();
    // An older psql than the dump's own does not know \restrict, and would stop there.
    child_succeed(WORDS("sed", "--in-place", "-E", "/^\\\\(un)?restrict /d", file));
    child_succeed(WORDS(postgres_program("psql"), "--no-psqlrc", "--set=ON_ERROR_STOP=1", "--file",
                        file, url));
    return url;
}

/// For every program that is started from now on.
static void set_clock(const char *stored_file, int later_seconds)
{
    struct stat stored;
    assert_int_equal(stat(stored_file, &stored), 0);
    long long shift = stored.st_mtime + later_seconds - lh_now_unix_ms() / LH_SECOND_MS;
    setenv("SHIFT_CLOCK_SECONDS", test_text("%lld", shift), true);
    setenv("LD_PRELOAD", test_built("tests/libshifted_clock.so"), true);
}

struct replay replay_open(const char *release, enum replay_way way, int later_seconds)
{
    const char *folder = test_folder(), *file = test_text("%s/" REPLAY_STORE, folder);
    child_succeed(WORDS("tar", "--extract", "--no-same-owner", "--warning=no-timestamp", "--file",
                        test_text("%s/stored.tar.zst", release), "--directory", folder));
    struct replay replay = {
        .fleet = {.state = folder, .address = "127.0.0.1:0"},
        .node = {.name = REPLAY_NODE, .state = test_text("%s/" REPLAY_AGENT, folder)}};
    if (way != REPLAY_SQLITE) {
        const char *url = way == REPLAY_RESTORED ? replay_restore(file)
                                                 : load_dump(test_text("%s/" REPLAY_DUMP, folder));
        const char *options[] = {"--database", url, NULL};
        replay.fleet.server_options = lh_arena_copy(test_arena(), options, sizeof options);
        replay.fleet.state = test_folder();
    }
    set_clock(file, later_seconds);
    replay.fleet.home = test_text("%s/operator", replay.fleet.state);
    real_fleet_restart(&replay.fleet);
    return replay;
}

static int64_t spooled_bytes(const struct replay *replay)
{
    json_t *process =
        cli_at(replay_ask(replay, "ps --all --service " REPLAY_SPOOLED), "processes.0");
    if (strcmp(cli_text(process, "state"), "exited") != 0)
        return 0;
    json_t *top =
        replay_ask(replay, test_text("top --pid %lld", json_integer_value(cli_at(process, "pid"))));
    return cli_total(cli_at(top, "stacks"), "hoard_blocks", "live_bytes");
}

void replay_deliver(struct replay *replay)
{
    assert_int_equal(spooled_bytes(replay), 0);
    replay->node.options =
        test_text("--server %s", cli_text(replay_ask(replay, "token"), "server"));
    real_node_restart(&replay->node);
    wait_until(spooled_bytes(replay) == REPLAY_SPOOLED_BYTES);
    assert_int_equal(json_integer_value(cli_at(replay_ask(replay, "status"), "dropped_snapshots")),
                     0);
}

void replay_close(struct replay *replay)
{
    unsetenv("LD_PRELOAD");
    if (replay->node.agent.pid)
        assert_int_equal(child_stop(&replay->node.agent, SIGTERM), 0);
    assert_int_equal(child_stop(&replay->fleet.server, SIGTERM), 0);
    assert_lacks(child_errors(&replay->fleet.server), "damaged");
}

json_t *replay_ask(const struct replay *replay, const char *question)
{
    LH_VECTOR(const char *) words = {0};
    for (char *rest = test_text("%s", question); rest;)
        assert_true(LH_PUSH(test_arena(), &words, strsep(&rest, " ")));
    assert_true(LH_PUSH(test_arena(), &words, NULL));
    return cli_ask(replay->fleet.home, words.items);
}

static bool has_same_shape(json_t *value, json_t *other)
{
    if (json_is_object(value))
        return json_is_object(other);
    if (!json_is_array(value) || !json_is_array(other))
        return json_equal(value, other);
    bool is_same = json_array_size(value) == json_array_size(other);
    for (size_t i = 0; is_same && i < json_array_size(value); i++)
        is_same = has_same_shape(json_array_get(value, i), json_array_get(other, i));
    return is_same;
}

const char *replay_keep_common(json_t *answer, json_t *other, const char *path)
{
    const char *removed = "", *key;
    for (size_t i = 0; i < json_array_size(answer); i++)
        removed = test_text("%s%s", removed,
                            replay_keep_common(json_array_get(answer, i), json_array_get(other, i),
                                               test_text("%s.%zu", path, i)));
    json_t *member;
    void *next;
    json_object_foreach_safe (answer, next, key, member) {
        const char *inner = test_text("%s.%s", path, key);
        if (has_same_shape(member, json_object_get(other, key))) {
            removed = test_text("%s%s", removed,
                                replay_keep_common(member, json_object_get(other, key), inner));
        } else {
            removed = test_text("%s%s\n", removed, inner);
            json_object_del(answer, key);
        }
    }
    return removed;
}
