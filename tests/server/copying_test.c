// The server's side of a backup, and the copy from one store to another.
#include <fcntl.h>

#include "base/file.h"
#include "server/jobs/backup.h"
#include "server/store/database/database.h"
#include "server/store/restore.h"
#include "tests/support/postgres.h"

enum { BALLAST_ROWS = 3000 }; // of a page each: several steps of the copy, and several pieces

static struct backup backup;
static const char *source;
static atomic_bool never;

static void run(struct store *store, const char *script)
{
    LH_AUTO(transaction_end) struct transaction tx = {0};
    assert_ok(store_begin_write(store, &tx));
    assert_ok(database_script(tx.database, script));
    assert_ok(transaction_commit(&tx));
}

static int64_t number_in(const char *location, const char *sql)
{
    struct store *store;
    struct transaction tx;
    int64_t number = -1;
    assert_ok(store_open(location, &store));
    assert_ok(store_begin_write(store, &tx));
    assert_ok(database_number(tx.database, sql, NULL, &number));
    transaction_end(&tx);
    store_close(store);
    return number;
}

static int set_up(LH_UNUSED void **state)
{
    backup = (struct backup)BACKUP_INIT;
    backup.scratch_folder = test_folder();
    assert_ok(store_open(source = test_text("%s/store.db", test_folder()), &backup.store));
    run(backup.store, test_text("WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n"
                                "  WHERE i < %d) INSERT INTO stack (id, body)"
                                "  SELECT -i, zeroblob(4000) FROM n",
                                BALLAST_ROWS));
    return 0;
}

static int tear_down(LH_UNUSED void **state)
{
    backup_deinit(&backup);
    store_close(backup.store);
    return 0;
}

static Lh__BackupReply make(void)
{
    Lh__BackupReply made = LH__BACKUP_REPLY__INIT;
    assert_ok(backup_make(&backup, &(Lh__BackupQuery)LH__BACKUP_QUERY__INIT, &never, &made));
    return made;
}

static struct lh_error *read_at(Lh__BackupReply made, int64_t offset, struct lh_bytes *piece)
{
    Lh__BackupPieceQuery query = LH__BACKUP_PIECE_QUERY__INIT;
    query.copy = made.copy;
    query.offset = offset;
    Lh__BackupPieceReply reply = LH__BACKUP_PIECE_REPLY__INIT;
    LH_TRY(backup_read(&backup, test_arena(), &query, &reply));
    *piece = lh_bytes_of_pb(reply.data);
    return NULL;
}

static const char *download(Lh__BackupReply made)
{
    const char *path = test_text("%s/copy.db", test_folder());
    LH_AUTO(lh_close) int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    struct lh_bytes piece = {0};
    for (int64_t offset = 0; offset < made.bytes; offset += (int64_t)piece.len) {
        assert_ok(read_at(made, offset, &piece));
        assert_ok(lh_write_all(fd, piece));
    }
    return path;
}

static atomic_int commits;
static atomic_bool has_written_enough;

/// Each commit adds a row at either end of the file's tables.
static void *keep_writing(LH_UNUSED void *nothing)
{
    for (; !has_written_enough; commits++)
        run(backup.store, "INSERT INTO setting SELECT count(*), '' FROM setting;"
                          "INSERT INTO stack (id, body) SELECT count(*), x'00' FROM setting");
    return NULL;
}

TEST(a_copy_is_of_one_moment_while_commits_go_on)
{
    pthread_t writer;
    assert_int_equal(pthread_create(&writer, NULL, keep_writing, NULL), 0);
    wait_until(commits);
    int before = 0;
    Lh__BackupReply made;
    wait_until((before = commits, made = make(), commits > before + 1));
    has_written_enough = true;
    pthread_join(writer, NULL);
    const char *restored = test_store_location();
    assert_ok(store_restore(download(made), restored, &(struct restored){0}));
    int64_t rows = number_in(restored, "SELECT count(*) FROM setting");
    assert_in_range(rows, before, commits);
    assert_int_equal(number_in(restored, "SELECT count(*) FROM stack"), BALLAST_ROWS + rows);
    assert_int_equal(backup.fd, -1);
    assert_int_equal(rmdir(backup.scratch_folder), 0);
}

TEST(a_copy_needs_room_and_is_dropped_when_it_is_of_no_more_use)
{
    Lh__BackupQuery query = LH__BACKUP_QUERY__INIT;
    Lh__BackupReply made = LH__BACKUP_REPLY__INIT;
    atomic_bool is_cancelled = true;
    assert_fails(backup_make(&backup, &query, &is_cancelled, &made), LH_FAILED, "cancelled");
    LH_PB_SET(&query, room_bytes, LH_MIB);
    assert_fails(backup_make(&backup, &query, &never, &made), LH_LIMIT, "only 1.0 MiB is free");
    const char *folder = backup.scratch_folder;
    backup.scratch_folder = "/proc"; // which has no free space
    query.has_room_bytes = false;
    assert_fails(backup_make(&backup, &query, &never, &made), LH_LIMIT, "the server needs");
    backup.scratch_folder = folder;

    struct lh_bytes piece;
    Lh__BackupReply earlier = make();
    made = make();
    assert_fails(read_at(earlier, 0, &piece), LH_NOT_FOUND, "another backup began");
    assert_fails(read_at(made, -1, &piece), LH_USAGE, "outside");
    assert_fails(read_at(made, made.bytes, &piece), LH_USAGE, "outside");
    struct job_context context = {.own = &backup};
    assert_ok(backup_step(&context, 0, NULL));
    assert_ok(read_at(made, 0, &piece));
    backup.last_use_boot_ms -= LH_HOUR_MS;
    assert_ok(backup_step(&context, 0, NULL));
    assert_fails(read_at(made, 0, &piece), LH_NOT_FOUND, "dropped");
}

TEST(a_restore_keeps_odd_values_and_never_gives_an_id_again)
{
    run(backup.store, "INSERT INTO node (name, boot) VALUES (CAST(x'ff5c27' AS TEXT), '');"
                      "INSERT INTO stack (id, body) VALUES (9223372036854775807, x'');"
                      "INSERT INTO receiver VALUES (41, 'gone', x''); DELETE FROM receiver");
    const char *target = test_store_location();
    assert_ok(store_restore(source, target, &(struct restored){0}));
    assert_int_equal(number_in(target, "SELECT count(*) FROM node WHERE boot = ''"
                                       " AND agent_version IS NULL AND name = " SQL_EITHER(
                                           "CAST(x'ff5c27' AS TEXT)", "'\\xff5c27'")),
                     1);
    assert_int_equal(number_in(target, "SELECT max(id) FROM stack WHERE length(body) = 0"),
                     INT64_MAX);
    assert_int_equal(
        number_in(target, "INSERT INTO receiver (name, body) VALUES ('new', '') RETURNING id"), 42);
}

TEST(a_table_or_schema_that_the_target_lacks_stops_a_restore)
{
    const char *target = test_store_location();
    run(backup.store, "CREATE TABLE novelty (name TEXT)");
    assert_fails(store_restore(source, target, &(struct restored){0}), LH_FAILED, "novelty");
    run(backup.store, "ALTER TABLE novelty RENAME TO \"a; b\"");
    assert_fails(store_restore(source, target, &(struct restored){0}), LH_MALFORMED, "a; b");
    run(backup.store, "INSERT INTO migration VALUES (99)");
    assert_fails(store_restore(source, target, &(struct restored){0}), LH_UNSUPPORTED, "schema 99");
    assert_int_equal(number_in(target, "SELECT count(*) FROM stack"), 0);
}

int main(void)
{
#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        CASE(a_copy_is_of_one_moment_while_commits_go_on),
        CASE(a_copy_needs_room_and_is_dropped_when_it_is_of_no_more_use),
        CASE(a_restore_keeps_odd_values_and_never_gives_an_id_again),
        CASE(a_table_or_schema_that_the_target_lacks_stops_a_restore),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
