// What each release stored opens whole, and gives the answers that it gave then.
#include <glob.h>

#include "agent/spool/record.h"
#include "base/file.h"
#include "server/store/schema.h"
#include "tests/released/replay.h"

static glob_t releases;

static int set_up(LH_UNUSED void **state)
{
    return glob(RELEASES "/[0-9]*", GLOB_ONLYDIR, NULL, &releases);
}

static int tear_down(LH_UNUSED void **state)
{
    globfree(&releases);
    return 0;
}

/// The first line has the versions of the formats, and each other a question and its answer.
static json_t *lines_of(const char *release)
{
    struct lh_bytes text;
    assert_ok(lh_file_read(test_arena(), test_text("%s/answers.jsonl", release), LH_GIB, &text));
    json_t *lines = cli_parse("[]");
    for (char *rest = (char *)text.data; rest && *rest;)
        json_array_append(lines, cli_parse(strsep(&rest, "\n")));
    return lines;
}

static void replay_all(enum replay_way way)
{
    for (size_t i = 0; i < releases.gl_pathc; i++) {
        struct replay replay = replay_open(releases.gl_pathv[i], way, 60);
        json_t *lines = lines_of(releases.gl_pathv[i]);
        const char *differences = "";
        assert_true(json_array_size(lines) > 1);
        for (size_t j = 1; j < json_array_size(lines); j++) {
            json_t *line = json_array_get(lines, j);
            const char *question = cli_text(line, "question");
            differences = test_text("%s%s", differences,
                                    replay_keep_common(cli_at(line, "answer"),
                                                       replay_ask(&replay, question), question));
        }
        if (*differences)
            fail_msg("%s now answers otherwise:\n%s", releases.gl_pathv[i], differences);
        replay_deliver(&replay);
        replay_close(&replay);
    }
}

TEST(store_on_sqlite_opens_and_takes_the_spool)
{
    replay_all(REPLAY_SQLITE);
}

TEST(store_on_postgresql_opens_and_takes_the_spool)
{
    replay_all(REPLAY_POSTGRESQL);
}

TEST(backup_is_restored_and_takes_the_spool)
{
    replay_all(REPLAY_RESTORED);
}

TEST(current_formats_have_a_fixture)
{
    bool is_found = false;
    for (size_t i = 0; i < releases.gl_pathc; i++) {
        json_t *lines = lines_of(releases.gl_pathv[i]);
        is_found |= json_integer_value(cli_at(lines, "0.store")) == schema_number() &&
                    json_integer_value(cli_at(lines, "0.spool")) == SPOOL_VERSION;
    }
    assert_true(is_found);
}

TEST(answer_may_gain_members_but_lose_or_change_none)
{
    json_t *then =
        cli_parse("{\"a\": [{\"b\": 1, \"c\": 2}], \"d\": [1], \"e\": null, \"f\": [{}]}");
    json_t *now = cli_parse("{\"a\": [{\"b\": 1, \"c\": 3, \"g\": 4}], \"d\": [2], \"f\": []}");
    assert_string_equal(replay_keep_common(then, now, "top"), "top.a.0.c\ntop.d\ntop.e\ntop.f\n");
    assert_true(json_equal(then, cli_parse("{\"a\": [{\"b\": 1}]}")));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(answer_may_gain_members_but_lose_or_change_none),
        cmocka_unit_test(current_formats_have_a_fixture),
        cmocka_unit_test(store_on_sqlite_opens_and_takes_the_spool),
        cmocka_unit_test(store_on_postgresql_opens_and_takes_the_spool),
        cmocka_unit_test(backup_is_restored_and_takes_the_spool),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
