// The bodies of messages, for message.c. Each gives a new value, or NULL if there is no memory.
#pragma once

#include <jansson.h>

#include "server/jobs/notify/message.h"

json_t *slack_body(const Lh__Event *event);

/// The alerts that the event starts or ends.
json_t *alertmanager_body(const Lh__Event *event, unsigned ends, int64_t now_unix_ms);
