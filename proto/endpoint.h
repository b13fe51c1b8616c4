// A server's address as people write it: HOST, HOST:PORT, [IPV6] or [IPV6]:PORT.
#pragma once

#include <stdint.h>
#include <sys/socket.h>

#include "base/error.h"

enum { LH_DEFAULT_PORT = 7421, LH_MAX_ENDPOINTS = 16 };

struct lh_endpoint {
    char host[256];
    uint16_t port;
};

struct lh_endpoint_text {
    char text[272];
};

/// The host may hold only what a name or an IP address can. The error is LH_USAGE.
LH_MUST_USE struct lh_error *lh_endpoint_parse(const char *text, struct lh_endpoint *endpoint);

/// The servers of one fleet, any of which will do.
struct lh_endpoint_list {
    struct lh_endpoint_text items[LH_MAX_ENDPOINTS];
    size_t count;
};

/// One address, or several with commas between them. The error is LH_USAGE.
LH_MUST_USE struct lh_error *lh_endpoint_list_parse(const char *text,
                                                    struct lh_endpoint_list *list);

struct lh_endpoint lh_endpoint_of_socket(const struct sockaddr *address);
struct lh_endpoint_text lh_endpoint_format(const struct lh_endpoint *endpoint);
