// The HTTP API of a real server, through curl and Go's pprof, beside the CLI.
#include "base/buffer.h"
#include "base/file.h"
#include "base/text.h"
#include "tests/server/rest/document.h"
#include "tests/support/real_fleet.h"

#define HOSTILE "a/../<b c>?&#%2F\"\xc3\xa9"
#define HOSTILE_ENCODED "a%2F..%2F%3Cb%20c%3E%3F%26%23%252F%22%C3%A9"

static struct real_fleet fleet;
static const char *folder, *url, *operator_token, *viewer_token;

static char *path_of(const char *name)
{
    return test_text("%s/%s", folder, name);
}

static void save(const char *name, const char *text)
{
    assert_ok(lh_file_replace(path_of(name), lh_bytes_of_text(text), 0600));
}

/// In the folder, with the operator's CLI on the path. It must succeed.
static char *run_script(const char *script)
{
    const char *const *environment =
        WORDS(test_text("PATH=%s:%s", test_built("bin"), getenv("PATH")),
              test_text("LEAKHOUND_HOME=%s", fleet.home), test_text("HOME=%s", folder), "LC_ALL=C",
              "no_proxy=*", "NO_PROXY=*", "GOTOOLCHAIN=local", "GOPROXY=off");
    struct child child = child_run(
        WORDS("bash", "-eo", "pipefail", "-c", test_text("cd \"$0\"\n%s", script), folder),
        (struct child_options){.environment = environment});
    if (child.status)
        fail_msg("status %d: %s", child.status, child_errors(&child));
    return child_output(&child);
}

/// Two nodes on which `keep` has leaked for 40 minutes. The padding makes the file need pieces.
static void save_heaps(const char *name, const char *service, int padding)
{
    LH_AUTO(lh_buffer_deinit) struct lh_buffer lines = {0};
    int64_t started = lh_now_unix_ms() / LH_SECOND_MS - 3600;
    for (int i = 2; i < 82; i++)
        lh_buffer_printf(&lines,
                         "{%*s\"service\":\"%s\",\"node\":\"far-%d\",\"pid\":7,\"started\":%lld,"
                         "\"time\":%lld,\"sample_bytes\":1,\"stacks\":[{\"frames\":[\"keep\","
                         "\"main\"],\"live_bytes\":%d,\"live_count\":%d},{\"frames\":[\"warm\","
                         "\"main\"],\"live_bytes\":500000,\"live_count\":2}]}\n",
                         padding, "", service, i % 2, (long long)started,
                         (long long)started + 60LL * (i / 2), 1000000 * (i / 2), 100 * (i / 2));
    save(name, lh_buffer_text(&lines));
}

static const char *token_for(const char *role, const char *name)
{
    return cli_text(cli_ask(fleet.home, WORDS("token", "--api", "--role", role, "--name", name)),
                    "token");
}

static int set_up(LH_UNUSED void **state)
{
    folder = test_folder();
    fleet = real_fleet_start(NULL);
    real_node_join(&fleet, "bare", "");
    json_t *status = cli_ask(fleet.home, WORDS("status"));
    url = cli_text(status, "web_url");
    operator_token = token_for("operator", cli_text(status, "user"));
    viewer_token = token_for("viewer", "vera");
    save_heaps("shop.jsonl", "shop", 0);
    run_script("leakhound web --ca > ca.pem; leakhound import shop.jsonl");
    return 0;
}

struct answer {
    long status;
    char *head, *body;
};

/// A POST if it has a body, which may be @FILE.
static struct answer request(const char *token, const char *target, const char *body)
{
    const char *type = body && *body == '@' ? "octet-stream" : "json";
    struct child curl = child_run(
        WORDS("curl", "-sSi", "--noproxy", "*", "--cacert", path_of("ca.pem"), "-H",
              test_text("Authorization: Bearer %s", token), "-H",
              test_text("Content-Type: application/%s", type),
              test_text("%s/api/v1/%s", url, target), body ? "--data-binary" : NULL, body),
        (struct child_options){0});
    assert_string_equal(child_errors(&curl), "");
    char *head = child_output(&curl), *gap = strstr(head, "\r\n\r\n");
    assert_non_null(gap);
    gap[2] = '\0';
    return (struct answer){strtol(strchr(head, ' '), NULL, 10), head, gap + 4};
}

/// It must be a success that fits its schema.
static json_t *reply_of(const char *target, const char *method, struct answer answer)
{
    if (answer.status != 200)
        fail_msg("%s: %ld %s", target, answer.status, answer.body);
    const char *path = test_text("/api/v1/%.*s", (int)strcspn(target, "?"), target);
    json_t *reply = cli_parse(answer.body);
    const char *misfit = schema_misfit(reply_schema(openapi_operation(path, method)), reply);
    if (misfit)
        fail_msg("%s: reply%s", target, misfit);
    return reply;
}

static json_t *ask(const char *target, const char *body)
{
    return reply_of(target, body ? "post" : "get", request(operator_token, target, body));
}

static void assert_refusal(struct answer answer, long status, const char *why)
{
    assert_contains(cli_text(cli_parse(answer.body), "error.message"), why);
    assert_int_equal(answer.status, status);
}

/// Jobs and clocks move on between two queries, so they get several tries.
static struct answer answer_like(const char *target, const char *command)
{
    for (int tries = 1;; tries++) {
        const char *printed = run_script(test_text("leakhound %s", command));
        struct answer answer = request(operator_token, target, NULL);
        if (lh_text_equal(printed, answer.body))
            return answer;
        if (tries == 20)
            fail_msg("%s gave %s\nbut the CLI %s", target, answer.body, printed);
    }
}

TEST(commands_do_what_the_cli_then_sees)
{
    struct real_node node =
        real_node_join(&fleet, "open", "--allow-why --allow-dump --allow-attach");
    struct child subject =
        real_node_run_probed(&node, "attic", 65536, WORDS(test_built("tests/attic_subject")));
    wait_until(*child_output(&subject));
    wait_until(cli_at(ask("snapshot", "{\"node\": \"open\"}"), "snapshots.0"));
    assert_string_equal(cli_text(ask("why", "{\"service\": \"attic\", \"max_pause_ms\": \"1m\"}"),
                                 "holders.0.root"),
                        "shelves");
    assert_non_null(cli_at(ask("counters/now", "{\"service\": \"attic\"}"), "series.0.points.0"));
    assert_string_equal(
        cli_text(ask("attach", "{\"service\": \"attic\", \"sample_bytes\": \"1M\"}"),
                 "processes.0.outcome"),
        "changed");
    assert_string_equal(cli_text(ask("detach", "{\"service\": \"attic\"}"), "processes.0.outcome"),
                        "detached");
    ask("attach", "{\"service\": \"attic\", \"sample_bytes\": \"1M\"}");
    const char *hunt = cli_text(ask("hunt/start", "{\"service\": \"attic\"}"), "id");
    assert_string_equal(cli_text(cli_ask(fleet.home, WORDS("hunt", "list")), "hunts.0.id"), hunt);
    ask("hunt/stop", "");
    wait_until(json_is_string(cli_at(ask("hunt/watch", NULL), "hunt.ended")));
    assert_string_equal(cli_text(ask("schedule/run", "{\"name\": \"daily\"}"), "state"), "done");

    ask("trigger/add", "{\"name\": \"leap\", \"bytes\": \"1T\", \"within_ms\": \"5m\"}");
    assert_contains(run_script("leakhound trigger list leap --json"), "\"jump\"");

    // No trigger fires, so nothing is ever sent.
    ask("notify/add", test_text("{\"name\": \"hook\", \"format\": \"webhook\", \"url\": \"%s\", "
                                "\"events\": [\"trigger_fired\"]}",
                                url));

    json_t *token = ask("token/create", "{\"api\": true, \"name\": \"bot\"}");
    assert_string_equal(cli_text(token, "role"), "viewer");
    json_t *revoked = ask("token/revoke", test_text("{\"id\": \"%s\"}", cli_text(token, "token")));
    assert_string_equal(cli_text(revoked, "id"), cli_text(token, "id"));
    json_t *audit = cli_ask(fleet.home, WORDS("audit", "--action", "attach"));
    assert_contains(cli_text(audit, "entries.0.details"), "sample_bytes=1048576");
}

TEST(unit_is_enabled_and_disabled)
{
    assert_ok(lh_file_replace(
        path_of("systemctl"),
        lh_bytes_of_text("#!/bin/sh\necho Id=shop.service; echo LoadState=loaded\n"), 0700));
    real_node_join(
        &fleet, "units",
        test_text("--allow-enable --unit-folder=%1$s --systemctl=%1$s/systemctl", folder));
    const char *order = "{\"unit\": \"shop\", \"node\": \"units\"}";
    assert_string_equal(cli_text(ask("enable", order), "units.0.outcome"), "enabled");
    assert_contains(run_script("cat shop.service.d/*"), "LD_PRELOAD");
    assert_string_equal(cli_text(ask("disable", order), "units.0.outcome"), "disabled");
    assert_string_equal(run_script("find . -path './shop.service.d/*'"), "");
}

TEST(examples_of_the_manual_work)
{
    save("monday.folded", "main;bill 4096\n");
    save_heaps("week.jsonl", "week", 10000);
    char *script = test_text("cp '%s' shop.debug; truncate -s +300K shop.debug\n",
                             test_built("tests/dripping_subject"));
    for (char *rest = source_text("docs/api.md"), *end; (rest = strstr(rest, "```sh\n"));
         rest = end) {
        end = strstr(rest, "\n```\n");
        script = test_text("%s%.*s\n", script, (int)(end - rest - 6), rest + 6);
    }
    char *output = run_script(script);
    assert_contains(output, "\"verdict\": \"leak\"");
    assert_contains(output, "Type: inuse_space");
    assert_contains(output, "\"snapshots_added\": 80");
    assert_contains(run_script("cat leakhound-shop.svg"), "keep");
    assert_contains(run_script("leakhound top --service billing --node win-7"), "bill");
    assert_contains(run_script("leakhound symbols list --json"), "\"source\": \"ci\"");
    assert_contains(run_script("zstd -dq attic.core.zst && leakhound top attic.core"),
                    "fill_shelves");
    run_script("leakhound-server --config=/dev/null --state restored --restore backup.db");
    assert_null(cli_at(ask("dump/list", NULL), "dumps.0"));
    assert_contains(run_script("leakhound import week.jsonl --json"), "\"snapshots_known\": 80");
}

TEST(queries_give_the_bytes_that_the_cli_prints)
{
    static const char *const cases[][2] = {
        {"status", "status"},
        {"nodes", "nodes"},
        {"ps?all&limit=1", "ps --all --limit 1"},
        {"top?service=shop", "top --service shop"},
        {"top?service=shop&by=function&limit=1", "top --service shop --by function --limit 1"},
        {"diff?service=shop&node=far-1", "diff --service shop --node far-1"},
        {"leaks", "leaks"},
        {"triage", "triage"},
        {"counters?service=attic", "counters --service attic"},
        {"findings/list?all", "findings list --all"},
        {"findings/mutes", "findings mutes"},
        {"hunt/list", "hunt list"},
        {"hunt/report", "hunt report"},
        {"schedule/list", "schedule list"},
        {"schedule/reports", "schedule reports"},
        {"schedule/report?report=daily", "schedule report daily"},
        {"trigger/list", "trigger list"},
        {"notify/list", "notify list"},
        {"dump/list", "dump list"},
        {"symbols/list", "symbols list"},
        {"symbols/missing", "symbols missing"},
        {"token/list", "token list"},
        {"access/list", "access list"},
        {"audit", "audit"},
    };
    for (size_t i = 0; i < LH_COUNT(cases); i++)
        reply_of(cases[i][0], "get", answer_like(cases[i][0], test_text("%s --json", cases[i][1])));
    const char *id = cli_text(ask("leaks?service=shop", NULL), "findings.0.id");
    answer_like(test_text("show?id=%s&service=shop", id),
                test_text("show %s --service shop --json", id));
    wait_until(cli_at(ask("findings/list?service=shop", NULL), "findings.0"));
    const char *history = test_text("findings/history?id=%s", id);
    reply_of(history, "get", answer_like(history, test_text("findings history %s --json", id)));
    answer_like("export?service=shop&format=csv", "export --service shop --format csv");
}

TEST(every_route_that_selects_checks_the_selection)
{
    const char *path;
    json_t *item;
    size_t checked = 0;
    json_object_foreach(cli_at(openapi_document(), "paths"), path, item)
    {
        const char *route = path + strlen("/api/v1/"), *id = "";
        bool selects = false;
        for (size_t i = 0; i < json_array_size(cli_at(item, "get.parameters")); i++) {
            json_t *parameter = cli_at(item, test_text("get.parameters.%zu", i));
            selects |= lh_text_equal(cli_text(parameter, "name"), "label");
            if (lh_text_equal(cli_text(parameter, "name"), "id"))
                id = "&id=abc123";
        }
        if (!selects || strchr(route, '{'))
            continue;
        struct answer answer = request(operator_token, test_text("%s?label=x%s", route, id), NULL);
        if (answer.status != 400 || !strstr(answer.body, "KEY=VALUE"))
            fail_msg("%s: %ld %s", route, answer.status, answer.body);
        checked++;
    }
    assert_true(checked >= 10);
}

TEST(refusals_have_a_fitting_status_and_the_cause)
{
    static const struct {
        const char *target, *body;
        long status;
        const char *why;
    } cases[] = {
        {"leaks?servce=a", NULL, 400, "did you mean 'service'"},
        {"leaks?service=%zz", NULL, 400, "%"},
        {"leaks?service=a%00", NULL, 400, "NUL"},
        {"leaks?service=%ff", NULL, 400, "not UTF-8"},
        {"leaks?since=1h&until=2h", NULL, 400, "later than"},
        {"audit?since=1h&until=2h", NULL, 400, "later than"},
        {"findings/list?all&state=open", NULL, 400, "leave out"},
        {"why", "{\"node\": \"open\"}", 400, "needs a finding's id"},
        {"hunt/start", "{\"service\": \"attic\", \"nodes\": 0}", 400, "nodes"},
        {"hunt/start", "{\"service\": \"attic\", \"share_of_nodes\": 2}", 400, "nodes"},
        {"hunt/start", "{\"service\": \"attic\", \"for_ms\": 0}", 400, "'for_ms' must be"},
        {"trigger/add", "{\"name\": \"x\", \"bytes\": 9, \"within_ms\": \"5m\"}", 400,
         "'bytes': the size"},
        {"schedule/add", "{\"name\": \"x\"}", 400, "daily"},
        {"import", "@/dev/null", 400, "send the file"},
        {"import?upload=1&offset=5", "@/dev/null", 404, "nothing was stored"},
        {"dump/remove", "{\"id\": \"bare:5f2a9c01\"}", 404, "dump"},
        {"hunt/report?id=abc123", NULL, 404, "hunt"},
        {"pprof/nothing", NULL, 404, "nothing to export"},
        {"snapshot", NULL, 405, "POST"},
    };
    for (size_t i = 0; i < LH_COUNT(cases); i++)
        assert_refusal(request(operator_token, cases[i].target, cases[i].body), cases[i].status,
                       cases[i].why);
    assert_contains(request(operator_token, "snapshot", NULL).head, "\r\nAllow: POST\r\n");
    assert_refusal(request(viewer_token, "counters/now", "{}"), 403, "needs operator");
    assert_refusal(request(viewer_token, "audit", NULL), 403, "needs operator");
    assert_refusal(request(viewer_token, "import", "@/dev/null"), 403, "needs operator");
    save("prose.txt", "Dear reader,\n");
    assert_refusal(request(operator_token, "import", test_text("@%s", path_of("prose.txt"))), 415,
                   "nothing was stored");
    char *labels = "\"a=0\"";
    for (int i = 0; i < 300; i++)
        labels = test_text("%s, \"k%d=v\"", labels, i);
    save("crowded.jsonl",
         test_text("{\"time\": 1790000000, \"stacks\": [], \"labels\": [%s]}", labels));
    assert_refusal(request(operator_token, "import", test_text("@%s", path_of("crowded.jsonl"))),
                   413, "labels");
}

TEST(pprof_opens_a_service_of_any_name_with_a_viewers_token)
{
    // For the frame with no name, pprof comes back to ask.
    save("odd.jsonl", test_text("{\"time\": %lld, \"stacks\": [{\"live_bytes\": 4096, \"frames\": "
                                "[\"std::vector<script>\", {\"module\": \"odd\", \"module_id\": "
                                "\"ab12\", \"offset\": \"0x99\"}]}]}",
                                (long long)(lh_now_unix_ms() / LH_SECOND_MS)));
    json_t *imported =
        ask("import?service=" HOSTILE_ENCODED, test_text("@%s", path_of("odd.jsonl")));
    assert_string_equal(cli_text(imported, "snapshots.0.service"), HOSTILE);
    char *top = run_script(test_text(
        "SSL_CERT_FILE=ca.pem go tool pprof -top -unit=B 'https://x:%s@%s/api/v1/pprof/%s'",
        viewer_token, url + strlen("https://"), HOSTILE_ENCODED));
    assert_contains(top, "of 4096B total");
    assert_contains(top, "std::vector");
    char *head = request(viewer_token, "export?format=csv&service=" HOSTILE_ENCODED, NULL).head;
    assert_contains(head, "Content-Type: text/csv");
    assert_contains(head, "attachment; filename=\"leakhound-a_____b_c_____2F___.csv\"");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(commands_do_what_the_cli_then_sees),
        cmocka_unit_test(unit_is_enabled_and_disabled),
        cmocka_unit_test(examples_of_the_manual_work),
        cmocka_unit_test(queries_give_the_bytes_that_the_cli_prints),
        cmocka_unit_test(every_route_that_selects_checks_the_selection),
        cmocka_unit_test(refusals_have_a_fitting_status_and_the_cause),
        cmocka_unit_test(pprof_opens_a_service_of_any_name_with_a_viewers_token),
    };
    return cmocka_run_group_tests(tests, set_up, NULL);
}
