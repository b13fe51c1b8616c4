// The findings job in a real server, with stand-in agents, the real command line and a webhook.
#include <signal.h>
#include <unistd.h>

#include "server/store/database/database.h"
#include "server/store/findings.h"
#include "tests/server/site.h"
#include "tests/support/cli.h"
#include "tests/support/http_receiver.h"

#define STATE(name) LH__FINDING__STATE__##name

enum { NODES = 3, STRIDE_MINUTES = 10 };

/// One process of "shop" on each node, all alike.
static struct {
    struct site site;
    struct fake_agent agents[NODES];
    const char *home;
    char *version;
    uint64_t key;
    int64_t started_minute, minute;
    bool leaks;
    bool counts_types; // in place of native snapshots
} shop;

static void add_process(Lh__Report *report, bool ends)
{
    Lh__ProcessReport *process = report_add_process(report, shop.key, (int64_t)shop.key, "shop");
    process->version = shop.version;
    process->started_unix_ms += shop.started_minute * LH_MINUTE_MS;
    process->observed_since_unix_ms = process->started_unix_ms;
    if (ends)
        LH_PB_SET(process, ended_unix_ms, (SITE_EPOCH_SECONDS + 60 * shop.minute) * LH_SECOND_MS);
}

static void report_minutes(struct fake_agent *agent, int64_t minutes)
{
    struct lh_generated names[] = {{.name = "keep(int)"}, {.name = "main"}};
    struct lh_address addresses[] = {{.generated = names}, {.generated = names + 1}};
    struct lh_raw_stack stack = {.addresses = addresses, .depth = 2};
    LH_AUTO(lh_stack_table_writer_deinit)
    struct lh_stack_table_writer writer = {.arena = test_arena()};
    assert_ok(lh_stack_table_add(&writer, &stack));
    Lh__Report *report = report_new();
    report->stacks = writer.table;
    add_process(report, false);
    uint64_t key = shop.counts_types ? ~shop.key : shop.key;
    if (shop.counts_types) {
        add_process(report, false);
        report->processes[1]->key = key;
        LH_PB_SET(report->processes[1], types_of, shop.key);
    }
    for (int64_t minute = shop.minute + 1; minute <= shop.minute + minutes; minute++) {
        int64_t age = minute - shop.started_minute, samples = shop.leaks ? 20 * age : 2;
        struct lh_snapshot *snapshot =
            snapshot_of(60 * minute, lh_raw_stack_id(&stack), samples << 19);
        snapshot->age_ms = age * LH_MINUTE_MS;
        struct lh_row *row = (struct lh_row *)snapshot->rows;
        row->samples = row->live_count = samples;
        row->kind = shop.counts_types ? LH__KIND__MANAGED : LH__KIND__HEAP;
        report_add_snapshot(report, key, NULL, snapshot);
    }
    assert_null(fake_agent_report(agent, report)->refused);
}

static void pass(int64_t minutes)
{
    for (size_t i = 0; i < NODES; i++)
        report_minutes(&shop.agents[i], minutes);
    shop.minute += minutes;
}

static void end_all(void)
{
    for (size_t i = 0; shop.key && i < NODES; i++) {
        Lh__Report *report = report_new();
        add_process(report, true);
        fake_agent_report(&shop.agents[i], report);
    }
}

static void deploy(char *version, bool leaks)
{
    end_all();
    shop.key++;
    shop.version = version;
    shop.leaks = leaks;
    shop.started_minute = shop.minute;
    pass(2);
}

static void open_shop(void)
{
    memset(&shop, 0, sizeof shop);
    shop.site = site_start();
    shop.home = test_text("%s/operator", shop.site.state);
    for (size_t i = 0; i < NODES; i++)
        shop.agents[i] = fake_agent_start(&shop.site, test_text("n%zu", i), NULL);
}

static void crash_server(void)
{
    site_restart(&shop.site, SIGKILL);
    for (size_t i = 0; i < NODES; i++) {
        fake_agent_stop(&shop.agents[i]);
        fake_agent_connect(&shop.agents[i]);
    }
}

/// The only one, or NULL.
static Lh__Finding *tracked(void)
{
    Lh__Query *query = query_of(LH__QUERY__BODY_FINDINGS_LIST);
    LH_PB_SET(query->findings_list, all, true);
    Lh__FindingsListReply *reply = site_ask(&shop.site, query)->findings_list;
    assert_true(reply->n_findings <= 1);
    return reply->n_findings ? reply->findings[0]->finding : NULL;
}

static bool is_in(Lh__Finding__State state, const char *note)
{
    Lh__Finding *finding = tracked();
    return finding && finding->state == state &&
           (!note || (finding->state_note && strstr(finding->state_note, note)));
}

/// Snapshots go on coming, but not at every poll, which would bury the server in them.
static void go_on(void)
{
    static int64_t sent_ms;
    if (lh_now_boot_ms() - sent_ms > 200) {
        pass(STRIDE_MINUTES);
        sent_ms = lh_now_boot_ms();
    }
}

static void run_until(Lh__Finding__State state)
{
    wait_until(is_in(state, NULL) || (go_on(), false));
}

static const char *say(int status, const char *const *words)
{
    struct child cli = cli_run(shop.home, words);
    const char *said = test_text("%s%s", child_output(&cli), child_errors(&cli));
    if (cli.status != status)
        fail_msg("%s %s ended with %d: %s", words[0], words[1], cli.status, said);
    return said;
}

/// The stand-ins answer its command as they report.
static const char *run_schedule(void)
{
    struct child cli = cli_start(shop.home, WORDS("schedule", "run", "daily"));
    wait_until(child_has_ended(&cli) || ({
                   usleep(100000);
                   pass(1);
                   false;
               }));
    assert_int_equal(cli.status, 0);
    return child_output(&cli);
}

/// A kill may repeat a post, which a receiver knows by its id.
static void check_told(struct http_receiver *receiver, const char *const *titles)
{
    const char *last_id = "";
    for (size_t i = 0; *titles; i++) {
        json_t *event = cli_parse(http_receiver_await(receiver, i).body);
        if (strcmp(cli_text(event, "id"), last_id) != 0)
            assert_contains(cli_text(event, "title"), *titles++);
        last_id = cli_text(event, "id");
    }
}

static void check_mutes(const char *id)
{
    assert_contains(say(3, WORDS("leaks", "--check")), "state: open");
    assert_contains(say(1, WORDS("leaks", "--check", "--service", "shp")), "Did you mean 'shop'?");
    assert_contains(say(0, WORDS("triage", "--service", "shp")), "'shop'?");
    assert_contains(say(0, WORDS("top", "--service", "shop", "--version", "none")),
                    "shop runs, but");
    assert_contains(say(0, WORDS("findings", "mute", id, "--reason", "100% <known>")), "MUTED");
    assert_contains(say(0, WORDS("leaks", "--check")), "state: muted. Muted by admin");
    assert_contains(say(0, WORDS("show", id)), "100% <known>");
    assert_contains(say(0, WORDS("findings", "mutes")), "30 days");
    assert_contains(say(0, WORDS("findings")), "Not listed: 1 muted");
    say(0, WORDS("findings", "mute", "--frame", "keep", "--reason", "all of them"));
    assert_contains(say(0, WORDS("findings", "unmute", id)), "all of them");
    assert_contains(say(2, WORDS("findings", "unmute", id)), "--frame 'keep'");
    say(0, WORDS("findings", "mute", "--frame", "keep", "--reason", "briefly", "--for", "100ms"));
    wait_until(is_in(STATE(OPEN), NULL));
    assert_contains(say(0, WORDS("findings", "history", id)), "Its mute ran out.");
}

static void check_refusals(char *id)
{
    assert_contains(say(2, WORDS("findings", "mute", id)), "--reason");
    assert_contains(say(2, WORDS("findings", "mute", "--reason", "r")), "either");
    assert_contains(say(2, WORDS("findings", "mute", id, "--reason", "a\nb")), "one line");
    assert_contains(say(2, WORDS("findings", "mute", id, "--reason", "r", "--for", "99w")), "366d");
    assert_contains(say(2, WORDS("findings", "mute", "--frame", "*", "--reason", "r")), "every");
    assert_contains(
        say(1, WORDS("findings", "mute", "--frame", "f", "--service", "shp", "--reason", "r")),
        "shop");
    assert_contains(say(2, WORDS("findings", "--state", "shut")), "acknowledged");
    assert_contains(say(1, WORDS("findings", "ack", "000000")), "no finding 000000");
    assert_contains(say(0, WORDS("findings", "--service", "shp")), "The services are:");
    assert_contains(say(0, WORDS("findings", "--node", "n1", "--version", "1.0")), id);
    assert_lacks(say(0, WORDS("findings", "--version", "0.9")), id);

    struct lh_credentials viewer = site_join(&shop.site, "viewer", "ada");
    struct lh_client *client;
    assert_ok(lh_client_connect(&viewer, &client));
    Lh__Answer *answer;
    assert_ok(
        lh_client_ask(client, test_arena(), query_of(LH__QUERY__BODY_FINDINGS_LIST), &answer));
    const Lh__Query__BodyCase changes[] = {
        LH__QUERY__BODY_FINDINGS_ACK, LH__QUERY__BODY_FINDINGS_REOPEN,
        LH__QUERY__BODY_FINDINGS_MUTE, LH__QUERY__BODY_FINDINGS_UNMUTE};
    for (size_t i = 0; i < LH_COUNT(changes); i++)
        assert_fails(lh_client_ask(client, test_arena(), query_of(changes[i]), &answer), LH_DENIED,
                     "operator");
    lh_client_destroy(client);
}

/// The server has stopped. Crowds the table of ids, and counts the finding's events.
static void check_store(const char *id, int64_t events)
{
    struct store *store;
    assert_ok(store_open(shop.site.database, &store));
    struct transaction tx = {0};
    assert_ok(store_begin_write(store, &tx));
    int64_t count = 0, later_ms = lh_now_unix_ms() + LH_DAY_MS;
    assert_ok(database_number(tx.database, "SELECT count(*) FROM event WHERE name LIKE 'finding/%'",
                              NULL, &count));
    assert_int_equal(count, events);
    lh_known_findings crowd = {0}, kept = {0};
    for (uint32_t i = 1; i <= STORE_MAX_FINDINGS_OF_A_SERVICE + 1; i++) {
        struct lh_known_finding known = {.id = (uint32_t)strtoul(id, NULL, 16) ^ i,
                                         .service = "shop",
                                         .name = "f",
                                         .last_seen_unix_ms = later_ms,
                                         .is_changed = true};
        assert_true(LH_PUSH(test_arena(), &crowd, known));
    }
    assert_ok(store_save_findings(&tx, &crowd, later_ms));
    assert_ok(store_findings_like(&tx, test_arena(), id, &kept));
    assert_int_equal(kept.count, 1);
    transaction_end(&tx);
    store_close(store);
}

TEST(a_leak_is_followed_through_a_restart_a_fix_a_rollback_and_kills_of_the_server)
{
    open_shop();
    struct http_receiver *desk = http_receiver_start();
    say(0, WORDS("notify", "add", "desk", "--webhook", http_receiver_url(desk)));
    deploy("1.0", true);
    run_until(STATE(OPEN));
    assert_contains(run_schedule(), "New leaks");
    char *id = tracked()->id;
    check_refusals(id);
    check_mutes(id);
    assert_contains(say(0, WORDS("findings", "ack", id)), "Acknowledged by admin");
    crash_server();
    end_all();
    wait_until(is_in(STATE(ACKNOWLEDGED), "No process that had it is running"));
    deploy("1.0", true);
    pass(STRIDE_MINUTES);
    deploy("1.1", false);
    wait_until(is_in(STATE(ACKNOWLEDGED), "too early to tell whether version 1.1"));
    run_until(STATE(FIXED));
    assert_string_equal(tracked()->fixed_version, "1.1");
    crash_server();
    assert_contains(say(0, WORDS("findings", "--state", "fixed")), "stopped in version 1.1");
    assert_contains(run_schedule(), "stopped in version 1.1");
    deploy("1.0", true);
    run_until(STATE(REOPENED));
    assert_string_equal(tracked()->id, id);
    json_t *history = cli_ask(shop.home, WORDS("findings", "history", id));
    assert_string_equal(cli_text(history, "changes.1.user"), "admin");
    check_told(desk, WORDS("New leak in shop: keep(int)", "1 new leak", "is muted", "is open again",
                           "is fixed in version 1.1", "1 fixed leak", "is open again"));
    for (size_t i = 0; i < NODES; i++)
        fake_agent_stop(&shop.agents[i]);
    site_stop(&shop.site);
    http_receiver_stop(desk);
    check_store(id, 5); // new, muted, reopened, fixed, reopened
}

/// Native snapshots go on, until the leak that they show is open too.
static bool is_beside_a_native_leak(Lh__Finding **managed)
{
    go_on();
    Lh__Query *query = query_of(LH__QUERY__BODY_FINDINGS_LIST);
    LH_PB_SET(query->findings_list, all, true);
    Lh__FindingsListReply *reply = site_ask(&shop.site, query)->findings_list;
    for (size_t i = 0; i < reply->n_findings; i++)
        if (reply->findings[i]->finding->kind == LH__KIND__MANAGED)
            *managed = reply->findings[i]->finding;
    return reply->n_findings == 2;
}

TEST(native_snapshots_do_not_fix_a_managed_leak)
{
    open_shop();
    shop.counts_types = true;
    deploy("1.0", true);
    run_until(STATE(OPEN));
    assert_int_equal(tracked()->kind, LH__KIND__MANAGED);
    shop.counts_types = false;
    Lh__Finding *managed = tracked();
    wait_until(is_beside_a_native_leak(&managed));
    assert_int_equal(managed->state, STATE(OPEN));
    assert_null(managed->state_note);
    for (size_t i = 0; i < NODES; i++)
        fake_agent_stop(&shop.agents[i]);
    site_stop(&shop.site);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(
            a_leak_is_followed_through_a_restart_a_fix_a_rollback_and_kills_of_the_server),
        cmocka_unit_test(native_snapshots_do_not_fix_a_managed_leak),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
