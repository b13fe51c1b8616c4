// What .NET counters cost the processes and the agent, at the default interval: two nodes run the
// same idle programs, and one reads their counters. Also the speed of the stream's reader.
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "agent/collect/dotnet/nettrace.h"
#include "agent/collect/proc/procfs.h"
#include "base/text.h"
#include "tests/agent/collect/dotnet/stream.h"
#include "tests/e2e/dotnet/shop.h"
#include "tests/support/real_fleet.h"

enum { WARM_UP_S = 40, LONG_WARM_UP_S = 360 }; // the runtime recompiles code after 30 calls
enum { SHOPS = 8, MEASURED_S = 60, STREAM_BYTES = 45000000, PIECE_BYTES = 65536 };

struct side {
    struct real_node node;
    struct shop shops[SHOPS];
    int64_t agent_ns, shops_ns;
};

static struct lh_error *count_bytes(void *bytes, const struct nettrace_event *event)
{
    *(size_t *)bytes += event->payload.len;
    return NULL;
}

static void measure_reader(size_t event_bytes)
{
    LH_AUTO(lh_buffer_deinit) struct lh_buffer out = {0};
    stream_begin(&out, 4);
    stream_describe(&out, 1, DOTNET_RUNTIME_PROVIDER, 18, "");
    size_t count = 100000 / event_bytes, written = 0, taken = 0;
    struct stream_event *events = LH_NEW(test_arena(), struct stream_event, count);
    struct lh_bytes payload = {LH_NEW(test_arena(), uint8_t, event_bytes), event_bytes};
    for (uint32_t sequence = 1; out.len < STREAM_BYTES; written += count * event_bytes) {
        for (size_t i = 0; i < count; i++)
            events[i] =
                (struct stream_event){.kind = 1, .sequence = sequence++, .payload = payload};
        stream_events(&out, events, count);
    }
    struct nettrace *reader;
    assert_ok(nettrace_create(count_bytes, &taken, &reader));
    int64_t began_ns = proc_cpu_ns(getpid());
    for (struct lh_reader in = lh_reader_of(lh_buffer_bytes(&out)); lh_reader_left(&in);)
        assert_ok(
            nettrace_feed(reader, lh_read_bytes(&in, LH_MIN(lh_reader_left(&in), PIECE_BYTES))));
    printf("reading 45 MB in events of %zu bytes: %.1f ms of CPU\n", event_bytes,
           (double)(proc_cpu_ns(getpid()) - began_ns) / 1e6);
    assert_int_equal(taken, written);
    nettrace_destroy(reader);
}

static void start(struct side *side, const struct real_fleet *fleet, const char *name,
                  const char *options)
{
    *side = (struct side){.node = real_node_join(fleet, name, options)};
    for (size_t i = 0; i < SHOPS; i++)
        side->shops[i] = shop_start((struct shop_options){
            .environment = WORDS(test_text("LEAKHOUND_AGENT=%s", side->node.state),
                                 "LEAKHOUND_SERVICE=shop")});
}

static void add_cpu(struct side *side, int64_t sign)
{
    side->agent_ns += sign * proc_cpu_ns(side->node.agent.pid);
    for (size_t i = 0; i < SHOPS; i++)
        side->shops_ns += sign * proc_cpu_ns(side->shops[i].process.pid);
}

static double private_mib(pid_t pid)
{
    struct proc_status status;
    assert_ok(proc_read_status(pid, &status));
    return (double)status.private_bytes / LH_MIB;
}

static void finish(struct side *side, const char *home)
{
    double shops_mib = 0, agent_mib = private_mib(side->node.agent.pid);
    json_t *listed = cli_ask(home, WORDS("ps", "--node", side->node.name));
    for (size_t i = 0; i < SHOPS; i++) {
        const char *reason = cli_text(listed, test_text("processes.%zu.runtime_reason", i));
        assert_string_equal(cli_text(listed, test_text("processes.%zu.runtime", i)), ".NET");
        assert_int_equal(!*reason, lh_text_equal(side->node.name, "on"));
        shops_mib += private_mib(side->shops[i].process.pid);
        child_wait(&side->shops[i].child);
    }
    printf("counters %-3s  a process: %.3f ms of CPU a second, %.1f MiB private;  the agent of %d: "
           "%.3f ms, %.2f MiB\n",
           side->node.name, (double)side->shops_ns / 1e6 / SHOPS / MEASURED_S, shops_mib / SHOPS,
           SHOPS, (double)side->agent_ns / 1e6 / MEASURED_S, agent_mib);
    child_stop(&side->node.agent, SIGTERM);
}

int main(void)
{
    measure_reader(64000); // as in a heap graph
    measure_reader(100);
    if (!shop_can_start((struct shop_options){0}))
        return 0;
    struct real_fleet fleet = real_fleet_start(NULL);
    struct side off, on;
    start(&off, &fleet, "off", "");
    start(&on, &fleet, "on", "--dotnet-counters");
    sleep((unsigned)test_rounds(WARM_UP_S, LONG_WARM_UP_S));
    add_cpu(&off, -1);
    add_cpu(&on, -1);
    sleep(MEASURED_S);
    add_cpu(&off, 1);
    add_cpu(&on, 1);
    finish(&off, fleet.home);
    finish(&on, fleet.home);
    return child_stop(&fleet.server, SIGTERM);
}
