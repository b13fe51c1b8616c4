#include "cli/text/markdown.h"
#include "cli/text/report.h"
#include "cli/text/report_markdown.h"
#include "tests/cli/capture.h"

static char *written(void (*add)(struct screen *, const char *), const char *text)
{
    struct capture capture;
    add(capture_begin(&capture), text);
    return capture_end(&capture);
}

TEST(a_name_cannot_end_its_code_span)
{
    assert_string_equal(written(markdown_add_code, "std::vector<a|b>"), "`std::vector<a|b>`");
    assert_string_equal(written(markdown_add_code, "`a``b"), "``` `a``b ```");
    assert_string_equal(written(markdown_add_code, "a\n\n# b\r"), "`a??# b?`");
    assert_string_equal(written(markdown_add_code, ""), "`  `");
}

TEST(a_sentence_makes_no_markup)
{
    assert_string_equal(written(markdown_add_text, "in <b>*é*</b> [a](b) `c` &lt; \\\n"),
                        "in \\<b\\>\\*é\\*\\</b\\> \\[a\\](b) \\`c\\` \\&lt; \\\\?");
    assert_string_equal(written(markdown_add_text, "ask @all at www.example.com now"),
                        "ask `@all` at `www.example.com` now");
}

static void *new_message(const ProtobufCMessageDescriptor *type)
{
    void *message = lh_pb_new(test_arena(), type);
    assert_non_null(message);
    return message;
}

static Lh__ScheduleReport *odd_report(void)
{
    struct lh_arena *arena = test_arena();
    Lh__Frame *frame = new_message(&lh__frame__descriptor);
    frame->function = "std::vector<a|b>::push_back";
    Lh__Finding *finding = new_message(&lh__finding__descriptor);
    finding->id = "7f3a9c";
    finding->service = "sh`op\n# forged";
    finding->since_version = "<i>2";
    Lh__ReportedLeak *leak = new_message(&lh__reported_leak__descriptor);
    leak->finding = finding;
    Lh__MissingNode *node = new_message(&lh__missing_node__descriptor);
    node->node = "web_1_";
    node->reason = "offline";
    Lh__ScheduleReport *report = new_message(&lh__schedule_report__descriptor);
    report->id = "7";
    report->schedule = "daily";
    report->headline = "1 new leak";
    report->state = LH__SCHEDULE_REPORT__STATE__DONE;
    assert_true(LH_PB_ADD(arena, finding, frames, frame) && LH_PB_ADD(arena, report, leaks, leak) &&
                LH_PB_ADD(arena, report, missing_nodes, node) &&
                LH_PB_ADD(arena, report, notes, "<script> is not seen."));
    return report;
}

TEST(names_stay_text_in_a_report)
{
    struct capture capture;
    assert_ok(report_print_markdown(test_arena(), odd_report(), capture_begin(&capture)));
    char *page = capture_end(&capture);
    assert_contains(page, "## New leaks\n\n- `7f3a9c` in `` sh`op?# forged ``: ");
    assert_contains(page, "since \\<i\\>2");
    assert_contains(page, "\n  - `std::vector<a|b>::push_back`\n");
    assert_contains(page, "- `web_1_`: offline\n");
    assert_contains(page, "- Note: \\<script\\> is");

    assert_ok(report_print(test_arena(), odd_report(), capture_begin(&capture)));
    char *text = capture_end(&capture);
    assert_contains(text, "Missing nodes\nweb_1_: offline\n");
    assert_lacks(text, "\n# forged");
    assert_fits_the_screen(text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_name_cannot_end_its_code_span),
        cmocka_unit_test(a_sentence_makes_no_markup),
        cmocka_unit_test(names_stay_text_in_a_report),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
