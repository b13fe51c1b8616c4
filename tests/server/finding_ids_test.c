#include <pthread.h>
#include <signal.h>

#include "server/store/database/database.h"
#include "server/store/findings.h"
#include "tests/server/site.h"

enum { ASKERS = 6 };

/// One process, whose stack of generated functions leaks for 40 minutes.
static void add_leak(struct site *site, const char *node, const char *service,
                     const char *const *functions)
{
    struct lh_generated names[4];
    struct lh_address addresses[4];
    struct lh_raw_stack stack = {.addresses = addresses};
    for (; functions[stack.depth]; stack.depth++) {
        names[stack.depth] = (struct lh_generated){.name = functions[stack.depth]};
        addresses[stack.depth] = (struct lh_address){.generated = &names[stack.depth]};
    }
    LH_AUTO(lh_stack_table_writer_deinit)
    struct lh_stack_table_writer writer = {.arena = test_arena()};
    assert_ok(lh_stack_table_add(&writer, &stack));
    Lh__Report *report = report_new();
    report->stacks = writer.table;
    report_add_process(report, 1, 7, service);
    for (int64_t i = 1; i <= 40; i++) {
        struct lh_snapshot *snapshot = snapshot_of(60 * i, lh_raw_stack_id(&stack), i * (10 << 20));
        struct lh_row *row = (struct lh_row *)snapshot->rows;
        row->samples = row->live_count = 20 * i;
        // A suspect, to which the findings job gives no id: only the queries here do.
        snapshot->lost_samples = 1;
        report_add_snapshot(report, 1, NULL, snapshot);
    }
    struct fake_agent agent = fake_agent_start(site, node, NULL);
    fake_agent_report(&agent, report);
    fake_agent_stop(&agent);
}

static Lh__Finding *finding_on(struct site *site, char *node)
{
    Lh__Query *query = query_of(LH__QUERY__BODY_LEAKS);
    query->leaks->select->node = node;
    Lh__LeaksReply *leaks = site_ask(site, query)->leaks;
    assert_true(leaks->n_findings > 0);
    return leaks->findings[0];
}

static struct lh_error *try_showing(struct site *site, char *id, char *service, char *node)
{
    Lh__Query *query = query_of(LH__QUERY__BODY_SHOW);
    query->show->id = id;
    query->show->select->service = service;
    query->show->select->node = node;
    Lh__Answer *answer;
    return lh_client_ask(site->operator_client, test_arena(), query, &answer);
}

TEST(id_outlives_a_changed_blame_and_a_kill_and_show_finds_it)
{
    struct site site = site_start();
    add_leak(&site, "a", "shop", WORDS("keep(int)", "serve", "main"));
    char *id = finding_on(&site, "a")->id;
    site_restart(&site, SIGKILL);
    add_leak(&site, "b", "shop", WORDS("keep(long)", "route", "main"));
    add_leak(&site, "c", "mail", WORDS("keep(int)", "serve", "main"));
    assert_string_equal(finding_on(&site, "b")->id, id);
    assert_string_not_equal(finding_on(&site, "c")->id, id);

    Lh__Query *query = query_of(LH__QUERY__BODY_SHOW);
    query->show->id = test_text("%.5s", id);
    query->show->select->node = "b";
    Lh__ShowReply *shown = site_ask(&site, query)->show;
    assert_string_equal(shown->finding->id, id);
    assert_string_equal(shown->callers[0]->frame->function, "route");
    assert_true(shown->has_first_seen_unix_ms);

    assert_fails(try_showing(&site, id, "mail", NULL), LH_NOT_FOUND, "of the service shop");
    assert_fails(try_showing(&site, id, NULL, "c"), LH_NOT_FOUND,
                 "does not show in this selection");
    assert_fails(try_showing(&site, "000000", NULL, NULL), LH_NOT_FOUND, id);
    assert_fails(try_showing(&site, "%", NULL, NULL), LH_USAGE, "not a finding's id");
    site_stop(&site);
}

struct asker {
    pthread_t thread;
    struct lh_client *client;
    Lh__Query *query;
    struct lh_arena arena;
    Lh__Answer *answer;
    struct lh_error *error;
};

static void *ask(void *context)
{
    struct asker *asker = context;
    asker->error = lh_client_ask(asker->client, &asker->arena, asker->query, &asker->answer);
    return NULL;
}

TEST(viewers_who_ask_at_once_and_would_each_choose_another_id_agree)
{
    struct site site = site_start();
    struct lh_credentials viewer = site_join(&site, "viewer", "ada");
    struct asker askers[ASKERS] = {0};
    for (size_t i = 0; i < ASKERS; i++) {
        askers[i].query = query_of(LH__QUERY__BODY_LEAKS);
        char *node = askers[i].query->leaks->select->node = test_text("node-%zu", i);
        add_leak(&site, node, "shop", WORDS(test_text("keep(type%zu)", i), "main"));
        assert_ok(lh_client_connect(&viewer, &askers[i].client));
    }
    for (size_t i = 0; i < ASKERS; i++)
        assert_int_equal(pthread_create(&askers[i].thread, NULL, ask, &askers[i]), 0);
    for (size_t i = 0; i < ASKERS; i++)
        pthread_join(askers[i].thread, NULL);
    char *id = finding_on(&site, "node-0")->id;
    for (size_t i = 0; i < ASKERS; i++) {
        assert_ok(askers[i].error);
        assert_string_equal(askers[i].answer->leaks->findings[0]->id, id);
        lh_client_destroy(askers[i].client);
        lh_arena_deinit(&askers[i].arena);
    }
    site_stop(&site);
}

TEST(store_that_refuses_writes_still_gives_a_verdict)
{
    struct site site = site_start();
    add_leak(&site, "a", "shop", WORDS("keep", "main"));
    struct database *database = NULL;
    assert_ok(database_open(site.database, true, &database));
    assert_ok(database_script(database, SQL_EITHER("CREATE TRIGGER full BEFORE INSERT ON finding"
                                                   "  BEGIN SELECT raise(FAIL, 'disk full'); END",
                                                   "ALTER TABLE finding ADD CHECK (false)")));
    database_close(database);
    Lh__LeaksReply *leaks = site_ask(&site, query_of(LH__QUERY__BODY_LEAKS))->leaks;
    assert_int_equal(leaks->n_findings, 1);
    assert_true(leaks->n_notes > 1);
    assert_contains(leaks->notes[1], "could not be stored");
    site_stop(&site);
}

/// The higher an id, the later it was seen.
static size_t count_after_saving(uint32_t count, uint32_t services, int64_t keep_from_unix_ms)
{
    struct store *store = NULL;
    assert_ok(store_open(test_store_location(), &store));
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    lh_known_findings findings = {0};
    for (uint32_t id = 0; id < count; id++) {
        struct lh_known_finding known = {.id = id,
                                         .service =
                                             lh_arena_printf(&arena, "%u", id * services / count),
                                         .name = "keep",
                                         .last_seen_unix_ms = id,
                                         .is_changed = true};
        assert_true(LH_PUSH(&arena, &findings, known));
    }
    struct transaction tx;
    LH_AUTO(lh_map_deinit) struct lh_map ids = {0};
    assert_ok(store_begin_write(store, &tx));
    assert_ok(store_save_findings(&tx, &findings, keep_from_unix_ms));
    assert_ok(store_finding_ids(&tx, &ids));
    transaction_end(&tx);
    store_close(store);
    assert_non_null(lh_map_find(&ids, count - 1));
    return ids.count;
}

TEST(table_is_bounded_but_keeps_what_was_just_seen)
{
    enum { MOST = STORE_MAX_FINDINGS_OF_A_SERVICE };
    assert_int_equal(count_after_saving(MOST + 10, 1, INT64_MAX), MOST);
    assert_int_equal(count_after_saving(MOST + 10, 1, 4), MOST + 6);
    assert_int_equal(count_after_saving(STORE_MAX_FINDINGS + 10, 50, INT64_MAX),
                     STORE_MAX_FINDINGS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(id_outlives_a_changed_blame_and_a_kill_and_show_finds_it),
        cmocka_unit_test(viewers_who_ask_at_once_and_would_each_choose_another_id_agree),
        cmocka_unit_test(store_that_refuses_writes_still_gives_a_verdict),
        cmocka_unit_test(table_is_bounded_but_keeps_what_was_just_seen),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
