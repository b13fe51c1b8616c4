// Decides whether a request may come in and where it goes, and answers all that is no query:
// health, logging in and out, and the page's files.
#pragma once

#include "server/web/call.h"
#include "server/web/porter.h"

/// Fixed once the server has started, but for the rate.
struct door {
    const struct api *api;
    struct porter *porter;
    _Atomic int64_t query_rate;
    char cookie_name[48];
};

LH_MUST_USE struct lh_error *door_init(struct door *door, const struct api *api,
                                       int64_t query_rate);
void door_deinit(struct door *door);

/// The checks that need no store, so the loop can make them. False if the call has its response.
bool door_screen(const struct door *door, struct call *call);

/// Gives the call its response, or else its handler. It blocks, but briefly.
void door_receive(const struct door *door, struct call *call);

/// Whether an admitted caller has been revoked since. Any thread.
bool door_has_shut_out(const struct door *door, const struct call *call);

/// Runs the call's handler.
void door_answer(const struct door *door, struct call *call);
