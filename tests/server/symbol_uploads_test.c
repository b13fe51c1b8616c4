// `symbols` against a real server, whose nodes have no files to give.
#include <signal.h>

#include "base/file.h"
#include "proto/symbol_file.h"
#include "server/store/database/database.h"
#include "server/store/symbol_files.h"
#include "tests/server/symbol_builds.h"
#include "tests/support/cli.h"

static struct site site;
static struct build build;

static int set_up(LH_UNUSED void **state)
{
    site = site_start();
    build = build_of("dripping_subject");
    return 0;
}

static int tear_down(LH_UNUSED void **state)
{
    site_stop(&site);
    return 0;
}

#define ASK(...) cli_ask(site_home(&site), WORDS("symbols", __VA_ARGS__))

static const char *outcome_of_adding(const char *path)
{
    return cli_text(ASK("add", path), "files.0.outcome");
}

static size_t count_at(json_t *reply, const char *path)
{
    return json_array_size(cli_at(reply, path));
}

TEST(better_file_replaces_a_poorer_one_and_never_the_reverse)
{
    report_heap_in(&site, &build, 1, 1000);
    assert_null(top_frame(&site, 1)->function);
    json_t *missing = ASK("missing");
    assert_string_equal(cli_text(missing, "modules.0.id"), build.id);
    assert_int_equal(json_integer_value(cli_at(missing, "modules.0.live_bytes")), 1000);

    assert_string_equal(outcome_of_adding(build.names_only), "added");
    assert_string_equal(top_frame(&site, 1)->function, "open_session");
    assert_false(top_frame(&site, 1)->has_line);
    assert_contains(cli_text(ASK("missing"), "modules.0.reason"), "no debug information");

    assert_string_equal(outcome_of_adding(build.whole), "added");
    assert_contains(top_frame(&site, 1)->file, "dripping_subject.c");
    assert_string_equal(outcome_of_adding(build.names_only), "present");
    assert_string_equal(outcome_of_adding(build.debug), "present");
    assert_int_equal(count_at(ASK("missing"), "modules"), 0);
    json_t *list = ASK("list", "shop");
    assert_string_equal(cli_text(list, "builds.0.quality"), "inlines");
    assert_int_equal(count_at(list, "builds.0.files"), 1);
    assert_string_equal(cli_text(list, "builds.0.files.0.name"), "whole");
    assert_int_equal(count_at(ASK("list", "nothing"), "builds"), 0);

    json_t *audit = cli_ask(site_home(&site), WORDS("audit", "--action", "symbols add"));
    assert_int_equal(count_at(audit, "entries"), 2);
    assert_contains(cli_text(audit, "entries.0.details"), build.id);
}

TEST(imported_stack_is_listed_as_missing_and_gains_its_names)
{
    import_heap_in(&site, &build, 1);
    assert_string_equal(cli_text(ASK("missing"), "modules.0.reason"), "no node has it");
    ASK("add", build.debug);
    assert_string_equal(top_frame(&site, 1)->function, "open_session");
}

TEST(build_tree_gives_its_best_file_before_any_node_runs_it)
{
    run_in(
        build.folder,
        "echo text > notes; mkfifo pipe; mkdir sub; ln -s ../whole sub/link; ln -s gone dangling;"
        "echo 'int f(void) { return 1; }' > f.c; cc -g -gsplit-dwarf -c f.c; ar rc f.a f.o;"
        "objcopy -R .note.gnu.build-id whole anonymous; cp /bin/true bare; strip bare");
    struct child adding = cli_run(site_home(&site), WORDS("symbols", "add", build.folder));
    assert_int_equal(adding.status, 0);
    const char *said = child_output(&adding);
    assert_contains(said, "shop.debug");
    assert_contains(said, "Added 1 file");
    assert_contains(said, "no build-id");
    assert_contains(said, "split DWARF");
    assert_contains(said, "no symbols");
    assert_lacks(said, "f.o");
    assert_true(json_is_false(cli_at(ASK("list"), "builds.0.in_use")));

    report_heap_in(&site, &build, 1, 1000);
    assert_contains(top_frame(&site, 1)->file, "dripping_subject.c");
}

TEST(adding_fails_if_a_file_is_damaged_or_none_is_of_use)
{
    run_in(build.folder, "head -c 4096 whole > cut");
    struct child cut = cli_run(
        site_home(&site), WORDS("symbols", "add", test_text("%s/cut", build.folder), build.debug));
    assert_int_equal(cut.status, 1);
    assert_contains(child_output(&cut), "section table");
    assert_contains(child_output(&cut), "Added 1 file");
    struct child bare = cli_run(site_home(&site), WORDS("symbols", "add", build.stripped));
    assert_int_equal(bare.status, 1);
    assert_contains(child_output(&bare), "no symbols");
}

TEST(damaged_debug_information_does_not_keep_a_sound_file_out)
{
    run_in(build.folder,
           "echo nonsense > junk; objcopy --update-section .debug_info=junk whole bad");
    json_t *added = ASK("add", test_text("%s/bad", build.folder));
    assert_contains(cli_text(added, "files.0.file.limitation"), "damaged");
    assert_string_equal(outcome_of_adding(build.whole), "added");
}

TEST(dwz_file_is_asked_for_by_its_id_and_completes_stored_stacks)
{
    run_in(build.folder, "cp shop.debug twin; dwz -m common shop.debug twin");
    report_heap_in(&site, &build, 1, 1000);
    const char *dwz_id = cli_text(ASK("add", build.debug), "files.0.file.dwz_id");
    assert_int_equal(strlen(dwz_id), 40);
    assert_contains(cli_text(ASK("missing"), "modules.0.advice"), dwz_id);
    assert_string_equal(outcome_of_adding(test_text("%s/common", build.folder)), "added");
    assert_int_equal(count_at(ASK("missing"), "modules"), 0);
    json_t *list = ASK("list");
    assert_int_equal(count_at(list, "builds"), 1);
    assert_string_equal(cli_text(list, "builds.0.files.1.form"), "dwz");
}

TEST(split_and_zstd_dwarf_are_reported_as_such_with_most_bytes_first)
{
    struct build split = build_of("split_subject");
    report_heap_in(&site, &split, 1, 1000);
    report_heap_in(&site, &build, 2, 5000);
    assert_contains(cli_text(ASK("add", split.whole), "files.0.file.limitation"), "split DWARF");
    json_t *missing = ASK("missing");
    assert_string_equal(cli_text(missing, "modules.0.id"), build.id);
    assert_contains(cli_text(missing, "modules.1.reason"), "split DWARF");
    assert_int_equal(count_at(ASK("missing", "--pid", "1"), "modules"), 1);

    run_in(build.folder, "objcopy --compress-debug-sections=zstd shop.debug zstd || cp whole zstd");
    json_t *added = ASK("add", test_text("%s/zstd", build.folder));
    // Older binutils cannot write it, and a newer libdw reads it.
    if (strcmp(cli_text(added, "files.0.file.quality"), "inlines") == 0)
        return;
    assert_contains(cli_text(added, "files.0.file.limitation"), "zstd");
    assert_contains(cli_text(ASK("missing"), "modules.0.reason"), "zstd");
    assert_string_equal(outcome_of_adding(build.debug), "added");
    assert_true(top_frame(&site, 2)->has_line);
}

static Lh__Query *piece_of(struct lh_bytes file, int64_t upload, size_t from, size_t to)
{
    Lh__Query *query = query_of(LH__QUERY__BODY_SYMBOLS_PIECE);
    query->symbols_piece->has_upload = upload != 0;
    query->symbols_piece->upload = upload;
    query->symbols_piece->offset = (int64_t)from;
    query->symbols_piece->data = lh_pb_of_bytes((struct lh_bytes){file.data + from, to - from});
    return query;
}

static Lh__Query *end_of(int64_t upload, const char *id, size_t bytes)
{
    Lh__Query *query = query_of(LH__QUERY__BODY_SYMBOLS_ADD);
    query->symbols_add->upload = upload;
    query->symbols_add->id = (char *)id;
    query->symbols_add->name = "shop";
    query->symbols_add->bytes = (int64_t)bytes;
    return query;
}

static struct lh_bytes contents_of(const char *path)
{
    struct lh_bytes file;
    assert_ok(lh_file_read(test_arena(), path, LH_UPLOAD_PIECE_BYTES, &file));
    return file;
}

static int64_t begin_upload(struct lh_bytes file, size_t bytes)
{
    return site_ask(&site, piece_of(file, 0, 0, bytes))->symbols_piece->upload;
}

TEST(upload_is_whole_and_of_its_build_or_absent)
{
    struct lh_credentials own = site.operator_credentials;
    struct lh_bytes file = contents_of(build.debug);
    int64_t upload = begin_upload(file, 100);
    assert_fails(ask_as(own, piece_of(file, upload, 200, 300)), LH_USAGE, "starts at 100");
    assert_fails(ask_as(site_join(&site, "operator", "other"), piece_of(file, upload, 100, 200)),
                 LH_NOT_FOUND, "no such upload");
    assert_fails(ask_as(own, end_of(upload, build.id, file.len)), LH_MALFORMED, "do not add up");
    assert_fails(ask_as(own, piece_of(file, upload, 100, 200)), LH_NOT_FOUND, "no such upload");
    assert_fails(ask_as(own, end_of(begin_upload(file, file.len), "abcd", file.len)), LH_MALFORMED,
                 "not abcd");
    struct lh_bytes bare = contents_of(build.stripped);
    assert_fails(ask_as(own, end_of(begin_upload(bare, bare.len), build.id, bare.len)),
                 LH_MALFORMED, "no symbols");
    assert_int_equal(count_at(ASK("list"), "builds"), 0);
}

TEST(upload_may_reach_the_limit_of_size_and_not_pass_it)
{
    struct lh_bytes file = contents_of(build.debug);
    int64_t upload = begin_upload(file, 100);
    struct store *store;
    assert_ok(store_open(site.database, &store));
    struct transaction tx = {0};
    assert_ok(store_begin_write(store, &tx));
    assert_ok(database_run(tx.database, "UPDATE symbol_file SET bytes = $1",
                           SQL_VALUES(sql_number(LH_MAX_SYMBOL_FILE_BYTES - 1))));
    assert_ok(transaction_commit(&tx));
    store_close(store);
    Lh__Query *one_byte = piece_of(file, upload, 0, 1);
    one_byte->symbols_piece->offset = LH_MAX_SYMBOL_FILE_BYTES - 1;
    site_ask(&site, one_byte);
    one_byte->symbols_piece->offset++;
    assert_fails(ask_as(site.operator_credentials, one_byte), LH_LIMIT, "larger than 4.0 GiB");
}

TEST(upload_goes_on_at_another_server_or_after_a_restart)
{
    report_heap_in(&site, &build, 1, 1000);
    struct lh_bytes file = contents_of(build.debug);
    int64_t upload = begin_upload(file, 100);
    bool is_shared = store_location_is_url(site.database);
    if (!is_shared)
        site_restart(&site, SIGKILL);
    struct site other = is_shared ? site_start_on(site.database) : site;
    site_ask(&other, piece_of(file, upload, 100, file.len));
    site_ask(&other, end_of(upload, build.id, file.len));
    wait_until(
        !site_ask(&other, query_of(LH__QUERY__BODY_SYMBOLS_WAIT))->symbols_wait->modules_left);
    assert_string_equal(top_frame(&site, 1)->function, "open_session");
    if (is_shared)
        site_stop(&other);
}

/// Collects as if that much time had passed, and gives the pieces that are left.
static int64_t pieces_after(int64_t elapsed_ms)
{
    struct store *store;
    assert_ok(store_open(site.database, &store));
    struct transaction tx = {0};
    assert_ok(store_begin_write(store, &tx));
    int64_t then_ms = lh_now_unix_ms() + elapsed_ms, pieces = 0;
    bool has_more = true;
    for (int i = 0; i < 100 && has_more; i++)
        assert_ok(store_collect_files(&tx, then_ms, then_ms - LH_DAY_MS, &has_more));
    assert_false(has_more);
    assert_ok(database_number(tx.database, "SELECT count(*) FROM symbol_piece", NULL, &pieces));
    assert_ok(transaction_commit(&tx));
    store_close(store);
    return pieces;
}

TEST(upload_is_kept_for_its_time_and_its_names_outlive_it)
{
    ASK("add", build.debug);
    begin_upload(contents_of(build.whole), 100);
    assert_int_equal(pieces_after(0), 2);
    assert_int_equal(pieces_after(2 * LH_HOUR_MS), 1);
    assert_int_equal(pieces_after((LH_UPLOAD_KEPT_DAYS - 1) * LH_DAY_MS), 1);
    report_heap_in(&site, &build, 1, 1000);
    assert_true(top_frame(&site, 1)->has_line);
    assert_int_equal(pieces_after((LH_UPLOAD_KEPT_DAYS + 1) * LH_DAY_MS), 0);
    assert_string_equal(outcome_of_adding(build.names_only), "added");
    assert_true(top_frame(&site, 1)->has_line);
}

#define WITH_SERVER(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_SERVER(better_file_replaces_a_poorer_one_and_never_the_reverse),
        WITH_SERVER(imported_stack_is_listed_as_missing_and_gains_its_names),
        WITH_SERVER(build_tree_gives_its_best_file_before_any_node_runs_it),
        WITH_SERVER(adding_fails_if_a_file_is_damaged_or_none_is_of_use),
        WITH_SERVER(damaged_debug_information_does_not_keep_a_sound_file_out),
        WITH_SERVER(dwz_file_is_asked_for_by_its_id_and_completes_stored_stacks),
        WITH_SERVER(split_and_zstd_dwarf_are_reported_as_such_with_most_bytes_first),
        WITH_SERVER(upload_is_whole_and_of_its_build_or_absent),
        WITH_SERVER(upload_may_reach_the_limit_of_size_and_not_pass_it),
        WITH_SERVER(upload_goes_on_at_another_server_or_after_a_restart),
        WITH_SERVER(upload_is_kept_for_its_time_and_its_names_outlive_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
