// The diagnostics client and the stream's reader, against the real runtimes.
#include <signal.h>

#include "agent/collect/dotnet/nettrace.h"
#include "agent/collect/dotnet/runtime.h"
#include "base/file.h"
#include "tests/agent/collect/dotnet/finish.h"
#include "tests/e2e/dotnet/shop.h"

enum { GC_START = 1, ALLOCATION_TICK = 10, GC_KEYWORD = 1, VERBOSE = 5 };

static const struct dotnet_order order = {
    .providers = &(struct dotnet_provider){DOTNET_RUNTIME_PROVIDER, GC_KEYWORD, VERBOSE, NULL},
    .provider_count = 1,
    .buffer_mib = 16,
};

struct recording {
    struct dotnet_trace trace;
    struct nettrace *reader;
    int collections, arrays_with_stacks;
};

static int64_t deadline(void)
{
    return lh_now_boot_ms() + LH_MINUTE_MS;
}

static struct lh_error *note(void *owner, const struct nettrace_event *event)
{
    struct recording *recording = owner;
    if (strcmp(event->provider, DOTNET_RUNTIME_PROVIDER) != 0)
        return NULL;
    recording->collections += event->id == GC_START;
    if (event->id == ALLOCATION_TICK && event->stack.len) {
        struct lh_reader in = lh_reader_of(event->payload);
        lh_read_bytes(&in, 18 + event->pointer_bytes);
        const char *type = nettrace_read_text(&in, test_arena(), 100);
        recording->arrays_with_stacks += type && strcmp(type, "System.Byte[]") == 0;
    }
    return NULL;
}

static void record(struct recording *recording, const struct shop *shop)
{
    *recording = (struct recording){0};
    assert_ok(nettrace_create(note, recording, &recording->reader));
    assert_ok(dotnet_trace_start(shop->process, &order, deadline(), &recording->trace));
}

static void check_a_whole_trace(struct shop_options options)
{
    struct shop shop = shop_start(options);
    assert_true(dotnet_runs_in(shop.process.pid));
    struct recording recording;
    record(&recording, &shop);
    assert_int_equal(shop_call(&shop, "Cache.Add 3 1000000"), 3);
    shop_call(&shop, "Cache.Clear");
    assert_ok(finish_trace(&recording.trace, recording.reader, deadline()));
    assert_true(nettrace_has_ended(recording.reader));
    assert_int_equal(nettrace_lost_events(recording.reader), 0);
    assert_true(recording.arrays_with_stacks >= 3);
    assert_true(recording.collections >= 1);
    nettrace_destroy(recording.reader);
    assert_int_equal(child_wait(&shop.child), 0);
}

TEST(trace_has_events_and_stacks)
{
    check_a_whole_trace((struct shop_options){.runtime = shop_runtime(state)});
}

TEST(process_of_another_user_in_other_namespaces_is_traced)
{
    check_a_whole_trace((struct shop_options){.is_contained = true});
}

TEST(socket_whose_path_the_runtime_cut_is_found)
{
    const char *parent = test_folder();
    const char *folder = test_text("%s/%0*d", parent, 85 - (int)strlen(parent), 0);
    assert_ok(lh_folder_make(folder));
    check_a_whole_trace((struct shop_options){
        .runtime = shop_runtime(state), .environment = WORDS(test_text("TMPDIR=%s", folder))});
}

static int64_t count_sockets(const struct shop *shop)
{
    struct child find = child_run(WORDS("find", test_text("/proc/%d/fd", shop->process.pid),
                                        "-lname", "socket:*", "-printf", "s"),
                                  (struct child_options){0});
    return (int64_t)strlen(child_output(&find));
}

TEST(trace_that_is_only_closed_ends_in_the_runtime_at_its_next_event)
{
    struct shop shop = shop_start((struct shop_options){.runtime = shop_runtime(state)});
    int64_t sockets = count_sockets(&shop);
    struct recording recording;
    record(&recording, &shop);
    assert_int_equal(count_sockets(&shop), sockets + 1);
    dotnet_trace_close(&recording.trace);
    wait_until((shop_call(&shop, "Heap.Collect"), count_sockets(&shop) == sockets));
    nettrace_destroy(recording.reader);
    assert_int_equal(child_wait(&shop.child), 0);
}

static void check_refusal(struct shop *shop, enum lh_code code, const char *words)
{
    struct dotnet_trace trace;
    assert_fails(dotnet_trace_start(shop->process, &order, deadline(), &trace), code, words);
    assert_int_equal(trace.fd, -1);
    child_wait(&shop->child);
}

TEST(diagnostics_that_are_switched_off_are_named)
{
    struct shop shop = shop_start((struct shop_options){
        .runtime = shop_runtime(state), .environment = WORDS("DOTNET_EnableDiagnostics=0")});
    check_refusal(&shop, LH_UNSUPPORTED, "switched off by DOTNET_EnableDiagnostics=0");
}

TEST(socket_that_was_deleted_is_named)
{
    const char *folder = test_folder();
    struct shop shop =
        shop_start((struct shop_options){.environment = WORDS(test_text("TMPDIR=%s", folder))});
    assert_ok(lh_folder_remove(folder));
    check_refusal(&shop, LH_UNAVAILABLE, "-socket is missing");
}

TEST(process_that_is_killed_cuts_its_trace_and_leaves_a_socket_that_is_not_tried)
{
    struct shop shop = shop_start((struct shop_options){0});
    struct recording recording;
    record(&recording, &shop);
    child_stop(&shop.child, SIGKILL);
    assert_fails(dotnet_trace_read(&recording.trace, recording.reader, deadline()), LH_NOT_FOUND,
                 "ended in the middle of its trace");
    dotnet_trace_close(&recording.trace);
    nettrace_destroy(recording.reader);
    check_refusal(&shop, LH_NOT_FOUND, "has ended");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SHOP_TESTS(trace_has_events_and_stacks),
        cmocka_unit_test(process_of_another_user_in_other_namespaces_is_traced),
        SHOP_TESTS(socket_whose_path_the_runtime_cut_is_found),
        SHOP_TESTS(trace_that_is_only_closed_ends_in_the_runtime_at_its_next_event),
        SHOP_TESTS(diagnostics_that_are_switched_off_are_named),
        cmocka_unit_test(socket_that_was_deleted_is_named),
        cmocka_unit_test(
            process_that_is_killed_cuts_its_trace_and_leaves_a_socket_that_is_not_tried),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
