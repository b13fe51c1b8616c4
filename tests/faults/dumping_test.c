// Dumps from the command line to real processes, through cut connections and onto full disks.
#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "proto/client.h"
#include "proto/question.h"
#include "tests/faults/proxy.h"
#include "tests/faults/small_disk.h"
#include "tests/support/http_receiver.h"
#include "tests/support/real_fleet.h"

enum { MIB = LH_MIB };

static const char allowing[] = "--interval 1h --allow-dump";

static struct real_fleet fleet;
static struct real_node node;
static struct child shop; // 8 MiB of blocks, and 16 MiB that do not compress
static const char *pid;

static struct child start_hoarder(const char *service, const char *orders)
{
    struct child hoarder =
        real_node_run_probed(&node, service, 1, WORDS(test_built("tests/hoarder_subject")));
    child_write(&hoarder, orders);
    wait_until(strlen(child_output(&hoarder)) == strlen(orders));
    return hoarder;
}

static int set_up(LH_UNUSED void **state)
{
    fleet = real_fleet_start(NULL);
    node = real_node_join(&fleet, "east", allowing);
    shop = start_hoarder("shop", "hrr");
    pid = test_text("%d", shop.pid);
    return 0;
}

static int tear_down(LH_UNUSED void **state)
{
    return child_wait(&shop) | child_stop(&node.agent, SIGTERM) |
           child_stop(&fleet.server, SIGTERM);
}

static void restart_agent(int signal_number, const char *options)
{
    child_stop(&node.agent, signal_number);
    node.options = options;
    real_node_restart(&node);
}

static int64_t number_at(json_t *value, const char *path)
{
    return json_integer_value(cli_at(value, path));
}

static char *new_path(void)
{
    return test_text("%s/shop.core", test_folder());
}

static size_t count_files(const char *pattern)
{
    glob_t found = {0};
    size_t count = glob(pattern, 0, NULL, &found) ? 0 : found.gl_pathc;
    globfree(&found);
    return count;
}

static size_t files_on_node(void)
{
    return count_files(test_text("%s/dumps/*.*", node.state));
}

static struct stat status_of(const char *path)
{
    struct stat status = {0};
    (void)stat(path, &status);
    return status;
}

static void assert_refused(const char *home, const char *const *words, const char *why)
{
    struct child cli = cli_run(home, words);
    assert_int_not_equal(cli.status, 0);
    assert_contains(child_errors(&cli), why);
}

static json_t *audit_of(const char *action)
{
    return cli_ask(fleet.home, WORDS("audit", "--action", action));
}

static void assert_same_files(const char *a, const char *b)
{
    assert_int_equal(child_run(WORDS("cmp", a, b), (struct child_options){0}).status, 0);
}

static json_t *take_and_keep(void)
{
    return cli_ask(fleet.home, WORDS("dump", "--pid", pid, "--output", new_path(), "--keep"));
}

/// The operator's, but leading to the proxy.
static char *home_behind(const struct proxy *proxy)
{
    char *home = test_folder();
    const char *const *copy = WORDS("cp", "-Rp", test_text("%s/.", fleet.home), home);
    assert_int_equal(child_run(copy, (struct child_options){0}).status, 0);
    assert_ok(lh_file_replace(test_text("%s/server", home), lh_bytes_of_text(proxy_address(proxy)),
                              0600));
    return home;
}

static char *partial_of(const char *path, const char *id)
{
    return test_text("%s.%s.partial", path, strchr(id, ':') + 1);
}

/// Its first three MiB arrive, and then nothing.
static struct child start_stalled_fetch(struct proxy *proxy, const char *id, const char *path)
{
    proxy_pass(proxy, PROXY_ALL, 4 * (size_t)MIB);
    struct child cli =
        cli_start(home_behind(proxy), WORDS("dump", "fetch", id, "--output", path, "--json"));
    wait_until(!proxy_left_to_client(proxy) && status_of(partial_of(path, id)).st_size >= 2 * MIB);
    return cli;
}

TEST(a_dump_is_a_private_core_with_the_ledger_and_leaves_only_its_audit_entries)
{
    char *path = new_path();
    struct child cli = cli_run(fleet.home, WORDS("dump", "--service", "shop", "--output", path));
    assert_contains(child_errors(&cli), "to copy, with a pause of about");
    assert_int_equal(cli.status, 0);
    assert_contains(child_output(&cli), test_text("next: leakhound why %s\n", path));
    assert_int_equal(status_of(path).st_mode & ALLPERMS, 0600);
    assert_int_equal(count_files(test_text("%s*", path)), 1);
    assert_int_equal(files_on_node(), 0);
    json_t *top = cli_ask(fleet.home, WORDS("top", path));
    assert_int_equal(cli_total(cli_at(top, "stacks"), "hoard_blocks", "live_bytes"), 8 * MIB);
    const char *const audited[] = {"dump take", "dump fetch", "dump remove"};
    for (size_t i = 0; i < LH_COUNT(audited); i++) {
        json_t *audit = audit_of(audited[i]);
        assert_int_equal(number_at(audit, "entries_total"), 1);
        assert_string_equal(cli_text(audit, "entries.0.outcome"), "done");
        assert_contains(cli_text(audit, "entries.0.details"), "id=east:");
    }
    assert_contains(cli_text(audit_of("dump fetch"), "entries.0.result"), pid);
    assert_int_equal(number_at(audit_of("dump read"), "entries_total"), 0);
    cli_prompt(&shop);
}

TEST(what_cannot_work_is_refused_before_any_pause)
{
    int64_t taken = number_at(audit_of("dump take"), "entries_total");
    char *path = new_path();
    struct child twin = start_hoarder("shop", "\n");
    assert_refused(fleet.home, WORDS("dump", "--service", "shop", "--output", path),
                   test_text("shop %d on east", twin.pid));
    assert_int_equal(child_wait(&twin), 0);
    assert_refused(fleet.home, WORDS("dump", "--service", "nobody", "--output", path),
                   "no running process");
    assert_refused(fleet.home, WORDS("dump", "--pid", pid, "--output", test_text("%s/a", path)),
                   "cannot create");
    assert_refused(fleet.home, WORDS("dump", "--pid", pid, "--output", path, "--max-pause", "1ms"),
                   "--max-pause is 1 ms");
    assert_contains(cli_text(audit_of("dump plan"), "entries.0.result"), "--max-pause is 1 ms");
    assert_refused(fleet.home, WORDS("dump", "fetch", "east:00000000", "--output", path),
                   "no such dump");
    assert_int_equal(count_files(test_text("%s*", path)), 0);
    assert_ok(lh_file_replace(path, lh_bytes_of_text("mine"), 0600));
    assert_refused(fleet.home, WORDS("dump", "--pid", pid, "--output", path), "exists");
    assert_int_equal(number_at(audit_of("dump take"), "entries_total"), taken);
}

TEST(a_full_disk_at_either_end_is_refused_before_any_pause)
{
    struct small_disk disk = small_disk_mount(test_folder());
    small_disk_fill(&disk);
    int64_t free_bytes;
    assert_ok(lh_free_space(disk.folder, &free_bytes));
    if (free_bytes > MIB) // a simulated disk fails only writes
        skip();
    int64_t taken = number_at(audit_of("dump take"), "entries_total");
    assert_refused(fleet.home,
                   WORDS("dump", "--pid", pid, "--output", test_text("%s/core", disk.folder)),
                   "has 0 B free");
    restart_agent(SIGTERM, test_text("%s --dump-folder %s", allowing, disk.folder));
    assert_refused(fleet.home, WORDS("dump", "--pid", pid, "--output", new_path()), "free");
    assert_int_equal(number_at(audit_of("dump take"), "entries_total"), taken);
    restart_agent(SIGTERM, allowing);
    small_disk_unmount(&disk);
}

TEST(a_download_goes_on_through_a_cut_and_restarts_without_sending_anything_twice)
{
    json_t *first = take_and_keep();
    const char *id = cli_text(first, "dump.id"), *path = new_path();
    int64_t total = number_at(first, "dump.compressed_bytes");
    assert_in_range(total, 16 * MIB, 20 * MIB);
    int64_t opened = number_at(audit_of("dump fetch"), "entries_total");
    struct proxy *proxy = proxy_start(fleet.address);
    struct child cli = start_stalled_fetch(proxy, id, path);
    proxy_cut(proxy);
    child_stop(&fleet.server, SIGKILL);
    real_fleet_restart(&fleet);
    restart_agent(SIGKILL, allowing);
    proxy_pass(proxy, PROXY_ALL, (size_t)total - MIB);
    assert_int_equal(child_wait(&cli), 0);
    assert_contains(child_errors(&cli), "Trying again");
    assert_int_equal(number_at(cli_parse(child_output(&cli)), "fetched_bytes"), total);
    assert_same_files(path, cli_text(first, "file"));
    assert_int_equal(number_at(audit_of("dump fetch"), "entries_total"), opened + 2);
    proxy_stop(proxy);
}

TEST(a_stopped_download_is_resumed_and_a_damaged_one_is_fetched_again)
{
    json_t *first = take_and_keep();
    const char *id = cli_text(first, "dump.id"), *paths[] = {new_path(), new_path()};
    int64_t total = number_at(first, "dump.compressed_bytes");
    for (size_t is_damaged = 0; is_damaged < LH_COUNT(paths); is_damaged++) {
        const char *path = paths[is_damaged], *partial = partial_of(path, id);
        struct proxy *proxy = proxy_start(fleet.address);
        struct child cli = start_stalled_fetch(proxy, id, path);
        const char *const *fetch = WORDS("dump", "fetch", id, "--output", path, "--keep");
        assert_refused(fleet.home, fetch, "another command is writing");
        assert_int_equal(child_stop(&cli, SIGTERM), 128 + SIGTERM);
        proxy_stop(proxy);
        assert_contains(child_errors(&cli), test_text("dump fetch %s --output %s\n", id, path));
        assert_int_equal(count_files(path), 0);
        int64_t had = status_of(partial).st_size;
        LH_AUTO(lh_close) int fd = open(partial, O_WRONLY | O_CLOEXEC);
        if (is_damaged)
            assert_int_equal(pwrite(fd, "damaged", 7, MIB), 7);
        json_t *saved = cli_ask(fleet.home, fetch);
        assert_int_equal(number_at(saved, "fetched_bytes"), total - had + (is_damaged ? total : 0));
        assert_same_files(path, cli_text(first, "file"));
        assert_int_equal(count_files(partial), 0);
    }
    cli_ask(fleet.home, WORDS("dump", "remove", id));
    assert_int_equal(files_on_node(), 0);
}

static struct lh_client *connect_as_operator(void)
{
    struct lh_credentials credentials;
    struct lh_client *client;
    assert_ok(lh_credentials_load(test_arena(), fleet.home, &credentials));
    assert_ok(lh_client_connect(&credentials, &client));
    return client;
}

TEST(a_dump_is_taken_once_with_no_server_and_is_read_only_with_a_ticket)
{
    struct lh_client *client = connect_as_operator();
    Lh__DumpOrder order = LH__DUMP_ORDER__INIT;
    order.id = "east:0000abcd";
    order.pid = shop.pid;
    LH_PB_SET(&order, max_pause_ms, LH_MINUTE_MS);
    Lh__Answer *answer;
    for (int times = 0; times < 2; times++)
        assert_ok(
            lh_client_ask(client, test_arena(), LH_QUERY(DUMP_TAKE, dump_take, &order), &answer));
    child_stop(&fleet.server, SIGKILL);
    wait_until(strstr(child_errors(&node.agent), "the dump 0000abcd of process"));
    real_fleet_restart(&fleet);
    wait_until(real_fleet_connected(&fleet) == 1);
    json_t *dumps = cli_at(cli_ask(fleet.home, WORDS("dump", "list")), "dumps");
    assert_int_equal(json_array_size(dumps), 1);
    assert_string_equal(cli_text(dumps, "0.state"), "ready");
    assert_null(cli_at(cli_ask(fleet.home, WORDS("dump", "list", "--service", "x")), "dumps.0"));

    Lh__DumpReadQuery read = LH__DUMP_READ_QUERY__INIT;
    read.id = order.id;
    read.bytes = 1;
    assert_fails(
        lh_client_ask(client, test_arena(), LH_QUERY(DUMP_READ, dump_read, &read), &answer),
        LH_UNAVAILABLE, "ticket");
    lh_client_destroy(client);
    cli_ask(fleet.home, WORDS("dump", "remove", order.id));
}

static json_t *trigger_named(const char *name)
{
    return cli_at(cli_ask(fleet.home, WORDS("trigger", "list", name)), "triggers.0");
}

static json_t *await_firing(const char *name)
{
    wait_until(json_is_false(cli_at(trigger_named(name), "firings.0.pending")));
    return cli_at(trigger_named(name), "firings.0");
}

TEST(a_trigger_takes_a_dump_with_no_server_or_says_why_not)
{
    struct http_receiver *receiver = http_receiver_start();
    cli_ask(fleet.home, WORDS("notify", "add", "desk", "--webhook", http_receiver_url(receiver),
                              "--service", "cart"));
    struct child cart = start_hoarder("cart", "\n");
    cli_ask(fleet.home, WORDS("trigger", "add", "big", "--service", "cart", "--above", "12M",
                              "--action", "dump"));
    wait_until(number_at(trigger_named("big"), "nodes_holding") == 1);
    child_stop(&fleet.server, SIGKILL);
    child_write(&cart, "hh");
    wait_until(strstr(child_errors(&node.agent), "(cart) is ready"));
    assert_int_equal(child_wait(&cart), 0);
    real_fleet_restart(&fleet);
    restart_agent(SIGTERM, allowing);

    const char *id = cli_text(await_firing("big"), "dump_id");
    json_t *fired = cli_parse(http_receiver_await_words(receiver, "trigger_fired").body);
    assert_contains(cli_text(fired, "next"), test_text("leakhound dump fetch %s ", id));
    struct child text = cli_run(fleet.home, WORDS("trigger", "list"));
    assert_contains(child_output(&text), test_text("; dump %s\n", id));
    json_t *saved = cli_ask(fleet.home, WORDS("dump", "fetch", id, "--output", new_path()));
    assert_string_equal(cli_text(saved, "dump.trigger"), "big");
    assert_int_equal(number_at(saved, "dump.pid"), cart.pid);
    http_receiver_stop(receiver);

    cli_ask(fleet.home, WORDS("trigger", "add", "hasty", "--service", "shop", "--above", "12M",
                              "--action", "dump", "--max-pause", "1ms"));
    json_t *firing = await_firing("hasty");
    assert_true(json_is_null(cli_at(firing, "dump_id")));
    assert_contains(cli_text(firing, "notes.0"), "No dump: ");
    json_t *failed = cli_at(cli_ask(fleet.home, WORDS("dump", "list")), "dumps.0");
    assert_string_equal(cli_text(failed, "state"), "failed");
    cli_ask(fleet.home, WORDS("dump", "remove", cli_text(failed, "id")));
}

TEST(a_node_that_does_not_allow_dumps_gives_none_and_still_lets_them_expire)
{
    const char *id = cli_text(take_and_keep(), "dump.id"), *why = "set 'allow-dump = yes'";
    restart_agent(SIGTERM, "--interval 1h");
    assert_refused(fleet.home, WORDS("dump", "--pid", pid, "--output", new_path()), why);
    assert_refused(fleet.home, WORDS("dump", "fetch", id, "--output", new_path()), why);
    assert_contains(cli_text(audit_of("dump fetch"), "entries.0.result"), why);
    cli_ask(fleet.home, WORDS("trigger", "add", "vast", "--above", "1T", "--action", "dump"));
    wait_until(strstr(cli_text(trigger_named("vast"), "missing.0.reason"), why));

    assert_int_equal(files_on_node(), 2);
    child_stop(&fleet.server, SIGTERM);
    child_stop(&node.agent, SIGTERM);
    node.options = "--keep-dumps 1s";
    real_node_launch(&node);
    wait_until(files_on_node() == 0);
    real_fleet_restart(&fleet);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(
            a_dump_is_a_private_core_with_the_ledger_and_leaves_only_its_audit_entries),
        cmocka_unit_test(what_cannot_work_is_refused_before_any_pause),
        cmocka_unit_test(a_full_disk_at_either_end_is_refused_before_any_pause),
        cmocka_unit_test(
            a_download_goes_on_through_a_cut_and_restarts_without_sending_anything_twice),
        cmocka_unit_test(a_stopped_download_is_resumed_and_a_damaged_one_is_fetched_again),
        cmocka_unit_test(a_dump_is_taken_once_with_no_server_and_is_read_only_with_a_ticket),
        cmocka_unit_test(a_trigger_takes_a_dump_with_no_server_or_says_why_not),
        cmocka_unit_test(a_node_that_does_not_allow_dumps_gives_none_and_still_lets_them_expire),
    };
    signal(SIGPIPE, SIG_IGN);
    small_disks_prepare();
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
