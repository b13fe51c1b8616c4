// Managed or native: the counters of real .NET processes, from the runtime to `triage`.
#include <signal.h>

#include "agent/collect/dotnet/figures.h"
#include "base/text.h"
#include "tests/agent/collect/dotnet/finish.h"
#include "tests/e2e/dotnet/shop.h"
#include "tests/support/real_fleet.h"

enum { ARRAY_BYTES = 20000000, OTHER_BYTES = 9000000, FEWEST_STEPS = 15, MOST_STEPS = 30 };

static const char *pid_of(const struct shop *shop)
{
    return test_text("%d", shop->process.pid);
}

static json_t *triage_of(const char *home, const struct shop *shop)
{
    return cli_at(cli_ask(home, WORDS("triage", "--pid", pid_of(shop))), "processes.0");
}

/// -1 if there is no such series.
static int64_t latest(const char *home, const struct shop *shop, const char *name)
{
    json_t *reply = cli_ask(home, WORDS("counters", "--pid", pid_of(shop)));
    size_t i;
    json_t *series;
    json_array_foreach(cli_at(reply, "series"), i, series)
    {
        json_t *points = cli_at(series, "points");
        if (lh_text_equal(cli_text(series, "name"), name))
            return (int64_t)json_number_value(
                cli_at(json_array_get(points, json_array_size(points) - 1), "1"));
    }
    return -1;
}

static bool says(json_t *process, const char *words)
{
    size_t i;
    json_t *sentence;
    json_array_foreach(cli_at(process, "evidence"), i, sentence)
    {
        if (strstr(json_string_value(sentence), words))
            return true;
    }
    return false;
}

struct subject {
    struct shop shop;
    const char *cause;
    int step_bytes;
};

/// They grow side by side, to save time.
struct site {
    const char *home;
    struct subject subjects[5], *end;
};

static void add_subject(struct site *site, struct shop_options options, const char *cause,
                        int step_bytes)
{
    if (!shop_can_start(options))
        return;
    options.environment = WORDS(test_text("LEAKHOUND_HOME=%s", site->home));
    *site->end++ = (struct subject){shop_start(options), cause, step_bytes};
}

static bool is_cache(const struct subject *subject)
{
    return !lh_text_equal(subject->cause, "heap");
}

/// This takes a round of the runtimes' counters, and so paces the test.
static void sample_all(const struct site *site)
{
    cli_ask(site->home, WORDS("counters", "--now", "--service", "Shop"));
}

static bool have_their_causes(const struct site *site)
{
    bool have = true;
    for (const struct subject *one = site->subjects; one < site->end; one++) {
        const char *cause = cli_text(triage_of(site->home, &one->shop), "cause");
        if (!is_cache(one))
            assert_string_not_equal(cause, "managed");
        have &= lh_text_equal(cause, one->cause);
    }
    return have;
}

static void grow(struct site *site, int step)
{
    for (struct subject *one = site->subjects; one < site->end; one++)
        if (is_cache(one))
            shop_call(&one->shop, "Cache.Add 1 %d", one->step_bytes);
        else
            shop_call(&one->shop, "Native.Leak 100 %d", one->step_bytes / 100);
    sample_all(site);
    for (struct subject *one = site->subjects; one < site->end; one++)
        if (is_cache(one)) // which shows that `--now` is fresh
            assert_in_range(latest(site->home, &one->shop, "managed_heap_bytes"),
                            (int64_t)step * one->step_bytes,
                            (int64_t)step * one->step_bytes + OTHER_BYTES);
}

/// The runtime has one timer for all who listen, which must outlast this one.
static void listen_as_another_tool(const struct shop *shop)
{
    struct dotnet_provider provider = {FIGURES_PROVIDER, 0, 4, "EventCounterIntervalSec=60"};
    struct dotnet_order order = {.providers = &provider, .provider_count = 1, .buffer_mib = 1};
    struct dotnet_trace trace;
    struct nettrace *reader;
    struct figures figures = {0};
    assert_ok(nettrace_create(figures_take_event, &figures, &reader));
    int64_t deadline_boot_ms = lh_now_boot_ms() + LH_MINUTE_MS;
    assert_ok(dotnet_trace_start(shop->process, &order, deadline_boot_ms, &trace));
    assert_ok(finish_trace(&trace, reader, deadline_boot_ms));
    nettrace_destroy(reader);
}

static void check_growth(const char *home, const struct subject *subject)
{
    json_t *told = triage_of(home, &subject->shop);
    if (!is_cache(subject)) {
        assert_true(says(told, "The growth is native"));
        return;
    }
    assert_true(says(told, "The managed heap and private memory rise together"));
    assert_contains(cli_text(told, "next"), "leakhound snapshot --node ");
    assert_contains(cli_text(told, "next"),
                    test_text("--pid %s --kind managed", pid_of(&subject->shop)));
}

static void check_fall(const char *home, const struct shop *shop)
{
    assert_true(says(triage_of(home, shop), "The managed heap fell by"));
    assert_in_range(latest(home, shop, "managed_heap_bytes"), 1, OTHER_BYTES);
    assert_in_range(latest(home, shop, "managed_heap_at_gc_bytes"), 1, OTHER_BYTES);
    assert_in_range(latest(home, shop, "gen2_collections"), 1, 100);
}

TEST(cache_is_managed_growth_then_retention_and_a_native_leak_is_neither)
{
    if (!shop_can_start((struct shop_options){0}))
        skip();
    struct site site = {.home = test_folder(), .end = site.subjects};
    struct child up = cli_up(site.home);
    const char *const *probed = WORDS(test_built("bin/leakhound"), "exec", "--");
    add_subject(&site, (struct shop_options){.runtime = 10}, "managed", ARRAY_BYTES);
    add_subject(&site, (struct shop_options){.runtime = 8, .launcher = probed}, "managed",
                ARRAY_BYTES);
    add_subject(&site, (struct shop_options){.is_contained = true}, "managed", ARRAY_BYTES / 2);
    add_subject(&site, (struct shop_options){.runtime = 10, .launcher = probed}, "heap",
                ARRAY_BYTES / 5);
    add_subject(&site, (struct shop_options){.runtime = 8}, "heap", ARRAY_BYTES / 5);
    sample_all(&site);
    for (struct subject *one = site.subjects; one < site.end; one++) {
        json_t *shown = cli_await_process(site.home, one->shop.process.pid, "runtime", ".NET");
        assert_string_equal(cli_text(shown, "service"), "Shop");
        listen_as_another_tool(&one->shop);
    }

    for (int step = 1; step <= FEWEST_STEPS || !have_their_causes(&site); step++) {
        assert_in_range(step, 1, MOST_STEPS);
        grow(&site, step);
    }
    struct site caches = {.home = site.home, .end = caches.subjects};
    for (struct subject *one = site.subjects; one < site.end; one++) {
        check_growth(site.home, one);
        if (is_cache(one))
            *caches.end++ = (struct subject){one->shop, "retention", 0};
        else
            assert_int_equal(child_wait(&one->shop.child), 0);
    }

    for (struct subject *one = caches.subjects; one < caches.end; one++)
        shop_call(&one->shop, "Cache.Clear");
    wait_until((sample_all(&caches), have_their_causes(&caches)));
    for (struct subject *one = caches.subjects; one < caches.end; one++) {
        check_fall(site.home, &one->shop);
        assert_int_equal(child_wait(&one->shop.child), 0);
    }
    assert_int_equal(child_stop(&up, SIGTERM), 0);
}

static void check_reason(const char *home, const struct shop *shop, const char *reason)
{
    const char *const *ps = WORDS("ps", "--pid", pid_of(shop));
    cli_await_process(home, shop->process.pid, "runtime", ".NET");
    assert_contains(cli_text(cli_ask(home, ps), "processes.0.runtime_reason"), reason);
    struct child text = cli_run(home, ps);
    assert_contains(child_output(&text), "none [1][2]");
    assert_contains(child_output(&text), "[2] no .NET counters: ");
    assert_int_equal(latest(home, shop, "managed_heap_bytes"), -1);
}

static bool status_says(const char *home, const char *words)
{
    struct child status = cli_run(home, WORDS("status", "--json"));
    return strstr(child_output(&status), words);
}

TEST(ps_and_status_say_why_a_process_gives_no_counters)
{
    if (!shop_can_start((struct shop_options){0}))
        skip();
    struct real_fleet fleet = real_fleet_start(NULL);
    struct real_node off = real_node_join(&fleet, "off", "--interval 1s"),
                     on = real_node_join(&fleet, "on", "--interval 1s --dotnet-counters");
    struct shop unread = shop_start(
        (struct shop_options){.environment = WORDS(test_text("LEAKHOUND_AGENT=%s", off.state))});
    struct shop closed = shop_start(
        (struct shop_options){.environment = WORDS(test_text("LEAKHOUND_AGENT=%s", on.state),
                                                   "DOTNET_EnableDiagnostics_IPC=0")});
    check_reason(fleet.home, &unread, "set 'dotnet-counters = yes'");
    check_reason(fleet.home, &closed, "switched off by DOTNET_EnableDiagnostics_IPC=0");
    assert_true(status_says(
        fleet.home,
        test_text("No .NET counters from Shop (pid %s on off): they are off on its node",
                  pid_of(&unread))));
    assert_true(status_says(fleet.home, "Restart it without that."));
    child_wait(&unread.child);
    child_wait(&closed.child);
    wait_until(!status_says(fleet.home, ".NET"));
    child_stop(&off.agent, SIGTERM);
    child_stop(&on.agent, SIGTERM);
    child_stop(&fleet.server, SIGTERM);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cache_is_managed_growth_then_retention_and_a_native_leak_is_neither),
        cmocka_unit_test(ps_and_status_say_why_a_process_gives_no_counters),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
