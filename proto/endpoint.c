#include "proto/endpoint.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FORMS "HOST, HOST:PORT or [IPV6]:PORT"

/// DNS allows no longer one, and a token that is given as the host must not reach a log.
static bool has_short_labels(const char *host)
{
    enum { MOST_LABEL_BYTES = 63 };
    for (size_t len; *host; host += len + (host[len] == '.'))
        if ((len = strcspn(host, ".")) > MOST_LABEL_BYTES)
            return false;
    return true;
}

static bool is_host_name(const char *host)
{
    size_t len = strspn(host, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_");
    return len && !host[len] && host[0] != '-' && has_short_labels(host);
}

/// A link-local address ends with % and its interface.
static bool is_ipv6_address(const char *host)
{
    char address[INET6_ADDRSTRLEN];
    size_t len = strcspn(host, "%");
    if (len >= sizeof address || (host[len] && !is_host_name(host + len + 1)))
        return false;
    snprintf(address, sizeof address, "%.*s", (int)len, host);
    struct in6_addr parsed;
    return inet_pton(AF_INET6, address, &parsed) == 1;
}

/// Gives what follows the host, or NULL.
static const char *read_host(const char *text, struct lh_endpoint *endpoint)
{
    bool is_bracketed = *text == '[';
    text += is_bracketed;
    size_t len = strcspn(text, is_bracketed ? "]" : ":");
    if (len >= sizeof endpoint->host)
        return NULL;
    snprintf(endpoint->host, sizeof endpoint->host, "%.*s", (int)len, text);
    if (is_bracketed)
        return text[len] && is_ipv6_address(endpoint->host) ? text + len + 1 : NULL;
    return is_host_name(endpoint->host) ? text + len : NULL;
}

static bool read_port(const char *text, uint16_t *port)
{
    size_t digits = strspn(text, "0123456789");
    unsigned long number = strtoul(text, NULL, 10);
    *port = (uint16_t)number;
    return digits && !text[digits] && number <= UINT16_MAX;
}

struct lh_error *lh_endpoint_parse(const char *text, struct lh_endpoint *endpoint)
{
    *endpoint = (struct lh_endpoint){.port = LH_DEFAULT_PORT};
    const char *rest = read_host(text, endpoint);
    if (rest && (!*rest || (*rest == ':' && read_port(rest + 1, &endpoint->port))))
        return NULL;
    // It is not quoted: once cut short, here or at a comma, its password could not be blotted out.
    if (strstr(text, "://"))
        return lh_error_new(LH_USAGE, "a URL is not an address; write " FORMS);
    return lh_error_new(LH_USAGE,
                        "'%.300s' is not an address; write " FORMS ", with a port up to %d", text,
                        UINT16_MAX);
}

struct lh_error *lh_endpoint_list_parse(const char *text, struct lh_endpoint_list *list)
{
    for (list->count = 0; list->count < LH_MAX_ENDPOINTS; text++) {
        text += strspn(text, " ");
        size_t len = strcspn(text, ",");
        char one[2 * sizeof(struct lh_endpoint_text)];
        int kept = (int)LH_MIN(len, sizeof one - 1);
        while (kept && text[kept - 1] == ' ')
            kept--;
        snprintf(one, sizeof one, "%.*s", kept, text);
        struct lh_endpoint endpoint;
        LH_TRY(lh_endpoint_parse(one, &endpoint));
        list->items[list->count++] = lh_endpoint_format(&endpoint);
        text += len;
        if (!*text)
            return NULL;
    }
    return lh_error_new(LH_USAGE, "give at most %d addresses", LH_MAX_ENDPOINTS);
}

struct lh_endpoint lh_endpoint_of_socket(const struct sockaddr *address)
{
    struct lh_endpoint endpoint = {.host = "unknown"};
    if (address->sa_family == AF_INET) {
        const struct sockaddr_in *v4 = (const struct sockaddr_in *)address;
        inet_ntop(AF_INET, &v4->sin_addr, endpoint.host, sizeof endpoint.host);
        endpoint.port = ntohs(v4->sin_port);
    } else if (address->sa_family == AF_INET6) {
        const struct sockaddr_in6 *v6 = (const struct sockaddr_in6 *)address;
        // An IPv4 peer of a socket that listens on both families.
        if (IN6_IS_ADDR_V4MAPPED(&v6->sin6_addr))
            inet_ntop(AF_INET, &v6->sin6_addr.s6_addr32[3], endpoint.host, sizeof endpoint.host);
        else
            getnameinfo(address, sizeof *v6, endpoint.host, sizeof endpoint.host, NULL, 0,
                        NI_NUMERICHOST);
        endpoint.port = ntohs(v6->sin6_port);
    }
    return endpoint;
}

struct lh_endpoint_text lh_endpoint_format(const struct lh_endpoint *endpoint)
{
    struct lh_endpoint_text written;
    snprintf(written.text, sizeof written.text, strchr(endpoint->host, ':') ? "[%s]:%u" : "%s:%u",
             endpoint->host, endpoint->port);
    return written;
}
