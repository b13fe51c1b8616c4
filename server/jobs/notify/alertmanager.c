// Alerts for Alertmanager's v2 API. An alert is its labels, so they hold only what never changes
// in a finding's life; names of functions, which late symbols change, are in the annotations.
#include "base/calendar.h"
#include "base/text.h"
#include "server/jobs/notify/formats.h"
#include "server/jobs/notify/routing.h"

enum { MAX_TEXT_BYTES = 1000, MAX_DESCRIPTION_BYTES = 4000 };

struct alert_type {
    const char *name, *severity, *subject_label;
};

static const struct alert_type leak = {"LeakhoundLeak", "warning", "finding"};
static const struct alert_type soon_fatal = {"LeakhoundLeakSoonFatal", "critical", "finding"};

static struct alert_type one_off_type(Lh__Event__Kind kind)
{
    switch (kind) {
    case LH__EVENT__KIND__REPORT:
        return (struct alert_type){"LeakhoundReport", "info", "schedule"};
    case LH__EVENT__KIND__HUNT_ENDED:
        return (struct alert_type){"LeakhoundHuntEnded", "info", "hunt"};
    case LH__EVENT__KIND__TRIGGER_FIRED:
        return (struct alert_type){"LeakhoundTriggerFired", "info", "trigger"};
    default:
        return (struct alert_type){"LeakhoundTest", "info", "receiver"};
    }
}

/// Leaves out a text that is absent or empty. False if there is no memory.
static bool set_text(struct lh_arena *arena, json_t *object, const char *key, const char *text)
{
    if (!text || !*text)
        return true;
    json_t *value = json_string(lh_text_clean_copy(arena, text, MAX_TEXT_BYTES));
    return json_object_set_new(object, key, value) == 0;
}

static bool set_description(struct lh_arena *arena, json_t *annotations, const Lh__Event *event)
{
    LH_AUTO(lh_buffer_deinit) struct lh_buffer text = {0};
    for (size_t i = 0; i < event->n_summary && text.len < MAX_DESCRIPTION_BYTES; i++) {
        const char *line = lh_text_clean_copy(arena, event->summary[i], MAX_TEXT_BYTES);
        if (!line)
            return false;
        lh_buffer_printf(&text, "%s%s", i ? "\n" : "", line);
    }
    return !text.failed &&
           json_object_set_new(annotations, "description", json_string(lh_buffer_text(&text))) == 0;
}

static bool add_alert(json_t *alerts, const Lh__Event *event, struct alert_type type,
                      int64_t ends_unix_ms)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    json_auto_t *labels = json_pack("{ss ss}", "alertname", type.name, "severity", type.severity);
    json_auto_t *annotations = json_object();
    bool is_one_off = !routing_alert_started(event) && !routing_alerts_ended(event);
    int64_t starts_unix_ms = LH_MIN(event->time_unix_ms, ends_unix_ms);
    return set_text(&arena, labels, "service", event->service) &&
           set_text(&arena, labels, type.subject_label, event->subject) &&
           set_text(&arena, labels, "event", is_one_off ? event->id : NULL) &&
           set_text(&arena, annotations, "summary", event->title) &&
           set_description(&arena, annotations, event) &&
           set_text(&arena, annotations, "next", event->next) &&
           json_array_append_new(alerts, json_pack("{sO sO ss ss}", "labels", labels, "annotations",
                                                   annotations, "startsAt",
                                                   lh_format_rfc3339(starts_unix_ms).text, "endsAt",
                                                   lh_format_rfc3339(ends_unix_ms).text)) == 0;
}

static bool add_alerts(json_t *alerts, const Lh__Event *event, unsigned ends, int64_t now_unix_ms)
{
    if (routing_alerts_ended(event)) {
        int64_t ended_unix_ms = LH_MIN(event->time_unix_ms, now_unix_ms);
        return (!(ends & ALERT_LEAK) || add_alert(alerts, event, leak, ended_unix_ms)) &&
               (!(ends & ALERT_SOON_FATAL) || add_alert(alerts, event, soon_fatal, ended_unix_ms));
    }
    int64_t lease_unix_ms = now_unix_ms + ALERT_LEASE_MS;
    switch (routing_alert_started(event)) {
    case ALERT_LEAK:
        return add_alert(alerts, event, leak, lease_unix_ms);
    case ALERT_SOON_FATAL:
        return add_alert(alerts, event, soon_fatal, lease_unix_ms);
    default:
        return add_alert(alerts, event, one_off_type(event->kind), now_unix_ms + ALERT_ONE_OFF_MS);
    }
}

json_t *alertmanager_body(const Lh__Event *event, unsigned ends, int64_t now_unix_ms)
{
    json_auto_t *alerts = json_array();
    return add_alerts(alerts, event, ends, now_unix_ms) ? json_incref(alerts) : NULL;
}
