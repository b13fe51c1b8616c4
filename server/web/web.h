// The server's HTTPS. One thread runs libevent and does nothing slow; workers check credentials and
// answer queries, and hand each call back to it.
#pragma once

#include "server/api/api.h"
#include "server/web/place.h"

/// It borrows all of this.
struct web_plan {
    struct api *api;
    struct lh_arena *api_arena; // lasts as long as `api`
    const struct web_settings *settings;
    struct link_place link;
    const char *state_folder;
    const char *tls_groups; // NULL for the system's choice
    int64_t query_rate;
};

struct web;

/// How many descriptors its connections may take.
size_t web_most_connections(const struct web_settings *settings);

/// Takes its port and tells `api` the URL, so it comes before any thread that reads that. `*web`
/// stays NULL if HTTPS is off; after a failure it still needs to be destroyed.
LH_MUST_USE struct lh_error *web_create(struct web_plan plan, struct web **web);

/// Once `api` is whole. Accepts NULL.
LH_MUST_USE struct lh_error *web_start(struct web *web);

/// Accepts NULL.
void web_set_query_rate(struct web *web, int64_t query_rate);

/// Cancels the calls in hand and waits for them. Accepts NULL.
void web_destroy(struct web *web);
