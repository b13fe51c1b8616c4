// The self-contained report, over simulated fleets and hostile names.
#include <jansson.h>
#include <openssl/evp.h>

#include "base/text.h"
#include "server/dossier/html.h"
#include "tests/server/analysis/simulator.h"

#define HOSTILE "</script><!--<script>&amp\u2028\"\\"

static struct lh_fleet fleet;
static Lh__Selection everything = LH__SELECTION__INIT;
static Lh__ExportQuery query;
static Lh__ExportReply *reply; // of the last report
static json_t *replies;        // that it holds

static const struct world world = {
    .nodes = 2, .snapshots = 12, .window_s = 36000, .youngest_s = 100, .oldest_s = 200};

static int clear(LH_UNUSED void **state)
{
    lh_fleet_deinit(&fleet);
    json_decref(replies);
    replies = NULL;
    return 0;
}

static struct dossier empty_dossier(void)
{
    lh__export_query__init(&query);
    query.select = &everything;
    return (struct dossier){.arena = test_arena(), .query = &query, .made_unix_ms = 86400500};
}

static struct dossier dossier_of_fleet(void)
{
    struct dossier dossier = empty_dossier();
    Lh__LeaksQuery asked = LH__LEAKS_QUERY__INIT;
    asked.select = &everything;
    asked.limit = DOSSIER_FINDINGS;
    Lh__LeaksReply *leaks;
    assert_ok(
        leaks_judge_observed(test_arena(), &fleet, &asked, dossier_observer(&dossier), &leaks));
    assert_ok(dossier_set_leaks(&dossier, leaks));
    assert_ok(dossier_set_latest(&dossier, &fleet, LH__KIND__HEAP));
    lh_fleet_deinit(&fleet); // of which it must borrow nothing
    return dossier;
}

static char *between(const char *text, const char *opening, const char *closing)
{
    assert_contains(text, opening);
    const char *start = strstr(text, opening) + strlen(opening);
    assert_contains(start, closing);
    return lh_arena_copy(test_arena(), start, (size_t)(strstr(start, closing) - start));
}

static size_t occurrences(const char *text, const char *words)
{
    size_t count = 0;
    for (; (text = strstr(text, words)); text++)
        count++;
    return count;
}

static const char *html_of(const struct dossier *dossier)
{
    assert_ok(dossier_write_html(dossier, &reply));
    const char *html = (const char *)reply->contents.data;
    assert_non_null(html);
    json_decref(replies);
    replies = json_loads(between(html, "id=\"replies\">", "</script>"), 0, NULL);
    assert_non_null(replies);
    return html;
}

static json_t *embedded_finding(size_t index)
{
    return json_array_get(json_object_get(json_object_get(replies, "leaks"), "findings"), index);
}

/// `count` leaks, each faster than the one before, or slower.
static void simulate_leaks(size_t count, bool is_ascending)
{
    struct source *sources = LH_NEW(test_arena(), struct source, count + 1);
    assert_non_null(sources);
    for (size_t i = 0; i < count; i++)
        sources[i] =
            (struct source){.frames = test_text("keep%zu;serve%zu", i, i),
                            .behaviour = LEAKS,
                            .amount = 0.003 + 0.0003 * (double)(is_ascending ? i : count - i)};
    simulate(&fleet, 1, world, sources);
}

TEST(the_text_alone_gives_the_verdicts_and_what_they_cover)
{
    SIMULATE(&fleet, 1, world, {"keep;serve;main", LEAKS, 0.01}, {"load;main", START_UP, 2000});
    struct dossier dossier = dossier_of_fleet();
    dossier.source = "soak.jsonl";
    const char *id = dossier.leaks->findings[0]->id,
               *text = between(html_of(&dossier), "<main", "</main>");
    assert_contains(text, test_text("<h1>1 leak found in %s</h1>", dossier.service));
    assert_contains(text, "<dd>2 processes on 2 nodes, from <time>");
    assert_contains(text, "<time>1970-01-02T00:00:00Z</time> by leakhound " LH_VERSION
                          ", from soak.jsonl");
    assert_contains(between(text, test_text("LEAK %s", id), "\n\n"),
                    "/h a node, on 2 of 2 nodes\n  > keep\n    serve\n");
    assert_contains(between(text, "LEVEL ", "\n\n"), "  > load\n");
    assert_contains(text, "Copyright (c) 2022 Leon Sorokin");
    assert_lacks(text, "Selected");
}

TEST(the_first_findings_have_their_evidence_in_whatever_order_they_were_judged)
{
    for (int is_ascending = 0; is_ascending < 2; is_ascending++) {
        simulate_leaks(DOSSIER_CASES + 5, is_ascending);
        struct dossier dossier = dossier_of_fleet();
        assert_int_equal(dossier.leaks->n_findings, DOSSIER_CASES + 5);
        assert_int_equal(dossier.cases.count, DOSSIER_CASES);
        for (size_t i = 0; i < DOSSIER_CASES; i++) {
            struct dossier_case one = dossier.cases.items[i];
            assert_ptr_equal(one.show->finding, dossier.leaks->findings[i]);
            assert_int_equal(one.flame->bytes[0], one.show->finding->live_bytes);
        }
    }
}

TEST(names_stay_text_in_the_markup_and_data_in_the_replies)
{
    SIMULATE(&fleet, 1, world, {HOSTILE ";main", LEAKS, 0.01});
    for (size_t i = 0; i < fleet.processes.count; i++)
        fleet.processes.items[i].service = HOSTILE;
    struct dossier dossier = dossier_of_fleet();
    Lh__Selection select = LH__SELECTION__INIT;
    select.node = HOSTILE;
    query.select = &select;
    query.remarks = (char *[]){HOSTILE};
    query.n_remarks = 1;
    dossier.source = HOSTILE;
    const char *html = html_of(&dossier);
    assert_int_equal(occurrences(html, "<script"), 3);
    assert_int_equal(occurrences(html, "</script"), 3);
    assert_lacks(html, "<!--");
    assert_contains(html, "<title>1 leak found in &lt;/script>&lt;!--&lt;script>&amp;amp");
    char *cleaned = test_text("%s", HOSTILE);
    lh_text_clean(cleaned);
    assert_string_equal(json_string_value(json_object_get(embedded_finding(0), "service")),
                        cleaned);
}

TEST(only_its_own_scripts_may_run_and_nothing_may_be_fetched)
{
    simulate_leaks(1, true);
    struct dossier dossier = dossier_of_fleet();
    const char *html = html_of(&dossier), *nonce = between(html, "script-src 'nonce-", "';");
    assert_contains(html, "content=\"default-src 'none'; ");
    assert_int_equal(strlen(nonce), 32);
    assert_int_equal(occurrences(html, test_text(" nonce=\"%s\"", nonce)), 3);
    assert_lacks(html_of(&dossier), nonce);
    assert_lacks(between(html, "<style", "</style>"), "url(");
}

static char *source_of(const json_t *url)
{
    const char *digits = strchr(json_string_value(url), ',') + 1;
    uint8_t *source = LH_NEW(test_arena(), uint8_t, strlen(digits));
    assert_true(source &&
                EVP_DecodeBlock(source, (const uint8_t *)digits, (int)strlen(digits)) > 0);
    return (char *)source;
}

TEST(its_modules_are_the_pages_own_and_none_needs_a_server)
{
    simulate_leaks(1, true);
    struct dossier dossier = dossier_of_fleet();
    const char *map = between(strstr(html_of(&dossier), "\"importmap\""), ">", "</script>");
    json_auto_t *loaded = json_loads(map, JSON_REJECT_DUPLICATES, NULL);
    json_t *imports = json_object_get(loaded, "imports"), *url;
    assert_true(json_object_get(imports, "views/finding/evidence.js") &&
                json_object_get(imports, "flame/graph.js"));
    assert_false(json_object_get(imports, "api.js") || json_object_get(imports, "router.js") ||
                 json_object_get(imports, "lib/link.js"));
    const char *name;
    json_object_foreach(imports, name, url)
    {
        for (char *rest = source_of(url), *line; (line = strsep(&rest, "\n"));)
            if (lh_text_ends_with(line, ".js\";") && strstr(line, " from \"") &&
                !json_object_get(imports, between(line, " from \"", "\";")))
                fail_msg("%s has what the map lacks: %s", name, line);
    }
}

TEST(a_report_keeps_within_its_size_and_says_what_that_cost)
{
    enum { FINDINGS = 8, NAME_BYTES = 200 * LH_KIB }; // each grows sixfold as data
    simulate_leaks(FINDINGS, true);
    struct dossier dossier = dossier_of_fleet();
    html_of(&dossier);
    assert_int_equal(reply->n_notes, 0);

    char *name = LH_NEW(test_arena(), char, NAME_BYTES + 1);
    assert_non_null(name);
    memset(name, '<', NAME_BYTES);
    for (size_t i = 0; i < FINDINGS; i++)
        dossier.leaks->findings[i]->frames[0]->function = name;
    const char *html = html_of(&dossier);
    assert_in_range(reply->contents.len, DOSSIER_MOST_BYTES / 2, DOSSIER_MOST_BYTES);
    assert_contains(reply->notes[0], "within 8.0 MiB");
    assert_true(json_integer_value(json_object_get(replies, "left_out")) > 1);
    assert_true(embedded_finding(0) && !embedded_finding(FINDINGS - 1));
    assert_int_equal(occurrences(html, "\nLEAK "), FINDINGS);
}

TEST(nothing_makes_no_report_unless_a_remark_is_to_be_kept)
{
    struct dossier dossier = dossier_of_fleet();
    assert_ok(dossier_write_html(&dossier, &reply));
    assert_int_equal(reply->contents.len, 0);
    assert_contains(reply->notes[0], "no snapshots");
    query.remarks = (char *[]){"It was static."};
    query.n_remarks = 1;
    assert_contains(html_of(&dossier), "<h1>No memory was seen</h1>\n<p>It was static.</p>");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(the_text_alone_gives_the_verdicts_and_what_they_cover, clear),
        cmocka_unit_test_teardown(
            the_first_findings_have_their_evidence_in_whatever_order_they_were_judged, clear),
        cmocka_unit_test_teardown(names_stay_text_in_the_markup_and_data_in_the_replies, clear),
        cmocka_unit_test_teardown(only_its_own_scripts_may_run_and_nothing_may_be_fetched, clear),
        cmocka_unit_test_teardown(its_modules_are_the_pages_own_and_none_needs_a_server, clear),
        cmocka_unit_test_teardown(a_report_keeps_within_its_size_and_says_what_that_cost, clear),
        cmocka_unit_test_teardown(nothing_makes_no_report_unless_a_remark_is_to_be_kept, clear),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
