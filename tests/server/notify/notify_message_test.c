#include "base/calendar.h"
#include "server/jobs/notify/enqueue.h"
#include "server/jobs/notify/message.h"
#include "server/jobs/notify/routing.h"
#include "tests/server/notify/events.h"
#include "tests/support/cli.h"

#define NOW_MS INT64_C(1700000000000)

static Lh__ReceiverSettings receiver_of(Lh__ReceiverFormat format)
{
    Lh__ReceiverSettings receiver = LH__RECEIVER_SETTINGS__INIT;
    receiver.format = format;
    receiver.secret = "0123456789abcdef";
    return receiver;
}

static Lh__Event *event_now(Lh__Event__Kind kind, const char *service)
{
    Lh__Event *event = event_of(kind, service, "7f3a9c");
    event->id = "00ff";
    event->time_unix_ms = NOW_MS;
    return event;
}

static struct message message_of(Lh__ReceiverFormat format, const Lh__Event *event, unsigned ends,
                                 int64_t now_ms)
{
    Lh__ReceiverSettings receiver = receiver_of(format);
    struct message message;
    assert_ok(message_of_event(test_arena(), &receiver, event, ends, now_ms, &message));
    return message;
}

static const char *slack_text(const Lh__Event *event)
{
    return cli_text(cli_parse(message_of(LH__RECEIVER_FORMAT__SLACK, event, 0, NOW_MS).body),
                    "text");
}

static json_t *alerts_of(const Lh__Event *event, unsigned ends, int64_t now_ms)
{
    return cli_parse(
        test_text("{\"alerts\": %s}",
                  message_of(LH__RECEIVER_FORMAT__ALERTMANAGER, event, ends, now_ms).body));
}

static size_t count_of(const char *text, const char *words)
{
    size_t count = 0;
    for (; (text = strstr(text, words)); text += strlen(words))
        count++;
    return count;
}

TEST(webhook_has_the_event_and_its_details_and_no_name_in_a_header)
{
    Lh__Event *event = event_now(LH__EVENT__KIND__REPORT, "shop\r\nX-Evil: \"1\"\xff");
    Lh__Problem details = LH__PROBLEM__INIT;
    details.what = details.advice = "a <report>";
    assert_ok(notify_attach(test_arena(), event, &details.base));
    struct message message = message_of(LH__RECEIVER_FORMAT__WEBHOOK, event, 0, NOW_MS);
    json_t *body = cli_parse(message.body);
    assert_string_equal(cli_text(body, "kind"), "report");
    assert_string_equal(cli_text(body, "service"), "shop??X-Evil: \"1\"?");
    assert_string_equal(cli_text(body, "details.what"), "a <report>");
    assert_null(json_object_get(body, "key"));
    assert_int_equal(message.headers.count, 3);
    for (size_t i = 0; i < message.headers.count; i++)
        assert_lacks(message.headers.items[i], "shop");
}

TEST(slack_message_can_neither_ping_nor_leave_its_block)
{
    Lh__Event *event = event_now(LH__EVENT__KIND__FINDING_NEW, "shop");
    event->title = "<!channel> @here (@all) getty@tty1\n```*map<K,V>::operator&\xff";
    const char *text = slack_text(event);
    assert_contains(text, "&lt;!channel&gt; @\u200bhere (@\u200ball) getty@tty1?");
    assert_contains(text, "*map&lt;K,V&gt;::operator&amp;?\n");
    assert_null(strpbrk(text, "<>"));
    assert_int_equal(count_of(text, "`"), 6);
}

TEST(long_slack_message_is_cut_between_characters_and_keeps_its_end)
{
    static const char *const pieces[] = {"&", "\u20ac", "x@ @", "a"};
    char *lines[300];
    for (size_t kind = 0; kind < LH_COUNT(pieces); kind++) {
        LH_AUTO(lh_buffer_deinit) struct lh_buffer line = {0};
        for (int i = 0; i < 5000; i++)
            lh_buffer_append_text(&line, pieces[kind]);
        Lh__Event *event = event_now(LH__EVENT__KIND__FINDING_LAPSED, "shop");
        event->title = (char *)line.data;
        for (size_t i = 0; i < LH_COUNT(lines); i++)
            lines[i] = event->title;
        event->summary = lines;
        event->n_summary = LH_COUNT(lines);
        const char *text = slack_text(event);
        assert_in_range(strlen(text), SLACK_MAX_TEXT_BYTES / 2, SLACK_MAX_TEXT_BYTES);
        assert_int_equal(count_of(text, "&"), count_of(text, "&amp;"));
        assert_contains(text, "more lines\nnext: leakhound show 7f3a9c\n```");
    }
}

TEST(alert_keeps_its_labels_from_start_to_end_whatever_it_is_called)
{
    Lh__Event *fixed = event_now(LH__EVENT__KIND__FINDING_FIXED, "shop");
    fixed->title = "named by late symbols";
    json_t *start = alerts_of(event_now(LH__EVENT__KIND__FINDING_NEW, "shop"), 0, NOW_MS);
    json_t *end = alerts_of(fixed, ALERT_LEAK, NOW_MS + LH_DAY_MS);
    assert_true(json_equal(cli_at(start, "alerts.0.labels"), cli_at(end, "alerts.0.labels")));
    assert_string_equal(cli_text(start, "alerts.0.endsAt"),
                        lh_format_rfc3339(NOW_MS + ALERT_LEASE_MS).text);
    assert_string_equal(cli_text(end, "alerts.0.endsAt"), lh_format_rfc3339(NOW_MS).text);
    assert_null(cli_at(end, "alerts.1"));
}

TEST(one_off_alert_that_was_held_up_still_fires_for_its_time)
{
    json_t *sent = alerts_of(event_now(LH__EVENT__KIND__REPORT, NULL), 0, NOW_MS + LH_DAY_MS);
    assert_string_equal(cli_text(sent, "alerts.0.labels.event"), "00ff");
    assert_string_equal(cli_text(sent, "alerts.0.endsAt"),
                        lh_format_rfc3339(NOW_MS + LH_DAY_MS + ALERT_ONE_OFF_MS).text);
}

TEST(alertmanager_is_told_the_end_of_exactly_what_it_was_told_the_start_of)
{
    Lh__Event *began[] = {event_now(LH__EVENT__KIND__FINDING_NEW, "shop"),
                          event_now(LH__EVENT__KIND__FINDING_SOON_FATAL, "shop")};
    Lh__Event *muted = event_now(LH__EVENT__KIND__FINDING_MUTED, "shop");
    Lh__ReceiverSettings pager = receiver_of(LH__RECEIVER_FORMAT__ALERTMANAGER);
    unsigned ends;
    assert_false(routing_wants(&pager, muted, NULL, 0, &ends));
    pager.events = &began[1]->kind;
    pager.n_events = 1;
    assert_false(routing_wants(&pager, muted, began, 1, &ends));
    assert_true(routing_wants(&pager, muted, began, 2, &ends));
    assert_int_equal(ends, ALERT_SOON_FATAL);
    pager.format = LH__RECEIVER_FORMAT__SLACK;
    assert_false(routing_wants(&pager, muted, began, 2, &ends));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(webhook_has_the_event_and_its_details_and_no_name_in_a_header),
        cmocka_unit_test(slack_message_can_neither_ping_nor_leave_its_block),
        cmocka_unit_test(long_slack_message_is_cut_between_characters_and_keeps_its_end),
        cmocka_unit_test(alert_keeps_its_labels_from_start_to_end_whatever_it_is_called),
        cmocka_unit_test(one_off_alert_that_was_held_up_still_fires_for_its_time),
        cmocka_unit_test(alertmanager_is_told_the_end_of_exactly_what_it_was_told_the_start_of),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
