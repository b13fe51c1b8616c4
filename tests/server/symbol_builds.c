#include "tests/server/symbol_builds.h"

#include <inttypes.h>

#include "base/file.h"
#include "tests/support/cli.h"

char *run_in(const char *folder, const char *line)
{
    struct child child = child_run(WORDS("sh", "-ec", test_text("cd '%s'; %s", folder, line)),
                                   (struct child_options){0});
    if (child.status)
        fail_msg("%s: %s", line, child_errors(&child));
    return child_output(&child);
}

const char *build_id_of(const char *path)
{
    return run_in(
        "/", test_text("LC_ALL=C readelf -n '%s' | awk '/Build ID/ {printf \"%%s\", $3}'", path));
}

struct build build_of(const char *subject)
{
    const char *folder = test_folder();
    run_in(folder, test_text("cp '%s/%s' whole; objcopy --only-keep-debug whole shop.debug;"
                             "strip -o shop whole; strip -g -o names whole",
                             test_built("tests"), subject));
    return (struct build){
        .folder = folder,
        .id = build_id_of(test_text("%s/whole", folder)),
        .whole = test_text("%s/whole", folder),
        .stripped = test_text("%s/shop", folder),
        .debug = test_text("%s/shop.debug", folder),
        .names_only = test_text("%s/names", folder),
        .offset = strtoull(run_in(folder, "nm whole | grep ' open_session'"), NULL, 16)};
}

void report_heap_in(struct site *site, const struct build *build, int64_t pid, int64_t live_bytes)
{
    struct fake_agent agent = fake_agent_start(site, test_text("node-%d", (int)pid), NULL);
    Lh__Report *report = report_new();
    report_add_process(report, (uint64_t)pid, pid, "shop");
    struct lh_module module = {build->id, "/opt/shop"};
    uint64_t stack = report_add_stack(report, &module, build->offset);
    report_add_snapshot(report, (uint64_t)pid, NULL, snapshot_of(1, stack, live_bytes));
    fake_agent_report(&agent, report);
    fake_agent_stop(&agent);
}

void import_heap_in(struct site *site, const struct build *build, int64_t pid)
{
    const char *path = test_text("%s/heap.jsonl", test_folder());
    const char *line = test_text(
        "{\"service\": \"shop\", \"node\": \"far\", \"pid\": %" PRId64 ", \"time\": %" PRId64 ","
        " \"stacks\": [{\"live_bytes\": 1000, \"frames\": [{\"module\": \"shop\","
        " \"module_id\": \"%s\", \"offset\": \"0x%" PRIx64 "\"}]}]}\n",
        pid, lh_now_unix_ms() / LH_SECOND_MS, build->id, build->offset);
    assert_ok(lh_file_replace(path, lh_bytes_of_text(line), 0600));
    cli_ask(site_home(site), WORDS("import", path));
}

Lh__Frame *top_frame(struct site *site, int64_t pid)
{
    Lh__Query *query = query_of(LH__QUERY__BODY_TOP);
    LH_PB_SET(query->top->select, pid, pid);
    Lh__TopReply *top = site_ask(site, query)->top;
    assert_int_equal(top->n_stacks, 1);
    return top->stacks[0]->frames[0];
}

const char *site_home(const struct site *site)
{
    return test_text("%s/operator", site->state);
}
