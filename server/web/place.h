// Where HTTPS is served: its socket, and the URL and host names that lead there.
#pragma once

#include "base/arena.h"
#include "proto/endpoint.h"
#include "server/web/settings.h"

enum { WEB_DEFAULT_PORT = 7422, WEB_MOST_HOSTS = 5 };

struct web_place {
    int fd; // listening
    struct lh_endpoint bound;
    const char *url;                   // an origin, as a browser writes it
    const char *hosts[WEB_MOST_HOSTS]; // the URL's first
    size_t host_count;
};

/// What the link does, from which the defaults follow.
struct link_place {
    struct lh_endpoint wanted;
    const char *advertised; // a list of endpoints
};

/// These two check a setting. The error is LH_USAGE.
LH_MUST_USE struct lh_error *place_parse_listen(const char *text, struct lh_endpoint *endpoint);
LH_MUST_USE struct lh_error *place_parse_url(const char *text, struct lh_endpoint *endpoint);

/// A free port is remembered in `state_folder`, so that links outlast a restart. `place->fd` comes
/// as -1, and may need closing after a failure too.
LH_MUST_USE struct lh_error *place_open(struct lh_arena *arena, const struct web_settings *settings,
                                        const struct link_place *link, const char *state_folder,
                                        struct web_place *place);
