#include "server/jobs/notify/routing.h"

#include "base/text.h"

unsigned routing_alert_started(const Lh__Event *event)
{
    if (event->kind == LH__EVENT__KIND__FINDING_SOON_FATAL)
        return ALERT_SOON_FATAL;
    bool opens = event->kind == LH__EVENT__KIND__FINDING_NEW ||
                 event->kind == LH__EVENT__KIND__FINDING_REOPENED;
    return opens ? ALERT_LEAK : 0;
}

unsigned routing_alerts_ended(const Lh__Event *event)
{
    if (event->kind == LH__EVENT__KIND__FINDING_EASED)
        return ALERT_SOON_FATAL;
    bool closes = event->kind == LH__EVENT__KIND__FINDING_FIXED ||
                  event->kind == LH__EVENT__KIND__FINDING_MUTED ||
                  event->kind == LH__EVENT__KIND__FINDING_LAPSED;
    return closes ? ALERT_LEAK | ALERT_SOON_FATAL : 0;
}

bool routing_passes(const Lh__ReceiverSettings *receiver, const Lh__Event *event)
{
    bool has_service = !receiver->n_services, has_kind = !receiver->n_events;
    for (size_t i = 0; i < receiver->n_services; i++)
        has_service |= lh_text_equal(receiver->services[i], event->service);
    for (size_t i = 0; i < receiver->n_events; i++)
        has_kind |= receiver->events[i] == event->kind;
    return has_service && has_kind;
}

bool routing_wants(const Lh__ReceiverSettings *receiver, const Lh__Event *event,
                   Lh__Event *const *ended, size_t ended_count, unsigned *ends)
{
    *ends = 0;
    for (size_t i = 0; i < ended_count; i++)
        if (routing_passes(receiver, ended[i]))
            *ends |= routing_alert_started(ended[i]);
    // No filter may leave an alert firing, and resolving one that never fired would be announced.
    if (receiver->format == LH__RECEIVER_FORMAT__ALERTMANAGER && routing_alerts_ended(event))
        return *ends != 0;
    return routing_passes(receiver, event);
}
