// The comparison that the other tests rest on must fail when the store is wrong. Each test here
// spoils the store of one sound run, in a transaction that it then undoes.
#include "tests/faults/trial.h"

static struct trial_node *node;
static struct database *database;

static int run_without_faults(LH_UNUSED void **state)
{
    struct trial *trial = trial_begin(NULL);
    node = trial_add_node(trial, (struct node_plan){0});
    trial_add_bystander(trial, node);
    trial_await_taken(node, 10);
    trial_end_whole(trial);
    assert_ok(database_open(trial->database, true, &database));
    return 0;
}

static int close_database(LH_UNUSED void **state)
{
    database_close(database);
    return 0;
}

static void assert_found(const char *script, const char *words)
{
    assert_ok(database_script(database, test_text("BEGIN; %s", script)));
    struct lh_error *err =
        audit_node(database, node->real.name, &node->account, &(struct audit){0});
    assert_ok(database_script(database, "ROLLBACK"));
    assert_fails(err, LH_FAILED, words);
    assert_ok(audit_node(database, node->real.name, &node->account, &(struct audit){0}));
}

#define NEWEST " WHERE id = (SELECT max(id) FROM snapshot)"
#define COLUMNS "service, process, keyframe_age_ms, time_ms, final, paused, resumed_age_ms, body"

TEST(lost_snapshot_is_found)
{
    assert_found("DELETE FROM snapshot" NEWEST, "was acknowledged, but is not stored");
    // A keyframe that has deltas: the very first may be all that a brief process left.
    assert_found("DELETE FROM snapshot WHERE (process, age_ms) = (SELECT process, keyframe_age_ms"
                 "  FROM snapshot WHERE age_ms > keyframe_age_ms LIMIT 1)",
                 "does not follow");
}

TEST(doubled_snapshot_is_found)
{
    assert_found("DROP INDEX snapshot_by_age; INSERT INTO snapshot (age_ms, " COLUMNS
                 ") SELECT age_ms, " COLUMNS " FROM snapshot" NEWEST,
                 "is stored twice");
    assert_found("INSERT INTO snapshot (age_ms, " COLUMNS ") SELECT age_ms + 1, " COLUMNS
                 " FROM snapshot" NEWEST,
                 "was never produced");
}

TEST(snapshot_with_other_contents_is_found)
{
    assert_found("UPDATE snapshot SET body = (SELECT body FROM snapshot WHERE id = 1)" NEWEST,
                 "is not what the agent read");
}

TEST(lost_stack_is_found)
{
    assert_found("DELETE FROM stack WHERE id = (SELECT min(id) FROM stack)",
                 "has a stack that is not stored");
}

TEST(lost_or_changed_counters_are_found)
{
    assert_found("DELETE FROM sample WHERE time_ms = (SELECT max(time_ms) FROM sample)",
                 "was acknowledged, but is not stored");
    assert_found("DELETE FROM node_sample WHERE time_ms = (SELECT min(time_ms) FROM node_sample)",
                 "was acknowledged, but is not stored");
    // The last samples wait, unless their node has just filed them.
    assert_found(
        "UPDATE gauge SET places = 0; DELETE FROM sample WHERE NOT EXISTS (SELECT 1 FROM bundle)",
        "was acknowledged, but is not stored");
    assert_found("UPDATE sample SET body = (SELECT min(body) FROM node_sample)",
                 "is not one that the agent produced");
}

TEST(wrong_count_of_drops_is_found)
{
    assert_found("UPDATE node SET dropped_snapshots = 1", "0 snapshots are not stored, but 1");

    // As if the agent had let a report go, unsent and uncounted.
    struct items *snapshots = &node->account.snapshots;
    struct item unsent = {.process = snapshots->list.items[0].process, .at_ms = INT64_MAX};
    unsent.is_produced = true;
    assert_true(LH_PUSH(test_arena(), &snapshots->list, unsent));
    struct lh_error *err =
        audit_node(database, node->real.name, &node->account, &(struct audit){0});
    snapshots->list.count--;
    assert_fails(err, LH_FAILED, "1 snapshots are not stored, but 0");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lost_snapshot_is_found),
        cmocka_unit_test(doubled_snapshot_is_found),
        cmocka_unit_test(snapshot_with_other_contents_is_found),
        cmocka_unit_test(lost_stack_is_found),
        cmocka_unit_test(lost_or_changed_counters_are_found),
        cmocka_unit_test(wrong_count_of_drops_is_found),
    };
    return cmocka_run_group_tests(tests, run_without_faults, close_database);
}
