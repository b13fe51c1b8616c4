// Events for the tests of notifications.
#pragma once

#include "proto/pb.h"
#include "tests/support/check.h"

/// Its key is made of its kind and subject, and its title of its subject and service.
static inline Lh__Event *event_of(Lh__Event__Kind kind, const char *service, const char *subject)
{
    Lh__Event *event = lh_pb_new(test_arena(), &lh__event__descriptor);
    assert_non_null(event);
    event->key = test_text("%d/%s", kind, subject);
    event->kind = kind;
    event->time_unix_ms = lh_now_unix_ms();
    event->service = (char *)service;
    event->subject = (char *)subject;
    event->title = test_text("%s in %s", subject, service ? service : "the fleet");
    event->next = test_text("leakhound show %s", subject);
    return event;
}
