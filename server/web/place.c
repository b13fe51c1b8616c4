#include "server/web/place.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "server/hub/socket.h"

#define SCHEME "https://"

enum { HTTPS_PORT = 443, MAX_PORT_FILE_BYTES = 16 };

static struct lh_error *parse_endpoint(const char *text, uint16_t usual_port,
                                       struct lh_endpoint *endpoint)
{
    LH_TRY(lh_endpoint_parse(text, endpoint));
    if (!strchr(text, ':') || lh_text_ends_with(text, "]"))
        endpoint->port = usual_port;
    return NULL;
}

struct lh_error *place_parse_listen(const char *text, struct lh_endpoint *endpoint)
{
    return parse_endpoint(text, WEB_DEFAULT_PORT, endpoint);
}

struct lh_error *place_parse_url(const char *text, struct lh_endpoint *endpoint)
{
    if (lh_text_starts_with(text, SCHEME)) {
        text += strlen(SCHEME);
        struct lh_endpoint_text authority;
        int len = (int)strlen(text) - lh_text_ends_with(text, "/");
        snprintf(authority.text, sizeof authority.text, "%.*s", len, text);
        if (lh_succeeded(parse_endpoint(authority.text, HTTPS_PORT, endpoint)) && endpoint->port)
            return NULL;
    }
    return lh_error_new(LH_USAGE, "expected " SCHEME "HOST or " SCHEME "HOST:PORT, with no path");
}

/// 0 if there is none.
static uint16_t recall_port(struct lh_arena *arena, const char *path)
{
    struct lh_bytes text;
    struct lh_error *err = lh_file_read(arena, path, MAX_PORT_FILE_BYTES, &text);
    unsigned long port = err ? 0 : strtoul((const char *)text.data, NULL, 10);
    lh_error_free(err);
    return port <= UINT16_MAX ? (uint16_t)port : 0;
}

static struct lh_error *listen_at(const struct lh_endpoint *wanted, struct web_place *place)
{
    return socket_listen(wanted, "web-listen", &place->fd, &place->bound);
}

static struct lh_error *listen_anywhere(struct lh_arena *arena, struct lh_endpoint wanted,
                                        const char *state_folder, struct web_place *place)
{
    const char *path = lh_arena_printf(arena, "%s/web-port", state_folder);
    LH_TRY_ALLOC(path);
    if ((wanted.port = recall_port(arena, path))) {
        if (lh_succeeded(listen_at(&wanted, place)))
            return NULL;
        lh_log(LH_LOG_WARNING, "port %u is taken, so earlier links to the web page will not open",
               wanted.port);
        wanted.port = 0;
    }
    LH_TRY(listen_at(&wanted, place));
    const char *text = lh_arena_printf(arena, "%u\n", place->bound.port);
    LH_TRY_ALLOC(text);
    lh_log_error(LH_LOG_WARNING, lh_file_replace(path, lh_bytes_of_text(text), 0600),
                 "cannot remember the web page's port");
    return NULL;
}

/// `address` comes as the one that was listened on, as it was written.
static struct lh_error *choose_address(const struct web_settings *settings,
                                       const struct link_place *link, const struct web_place *place,
                                       struct lh_endpoint *address)
{
    if (settings->url)
        return place_parse_url(settings->url, address);
    if (!settings->listen || socket_is_wildcard(&place->bound)) {
        struct lh_endpoint_list advertised;
        LH_TRY(lh_endpoint_list_parse(link->advertised, &advertised));
        LH_TRY(lh_endpoint_parse(advertised.items[0].text, address));
    }
    address->port = place->bound.port;
    return NULL;
}

static struct lh_error *add_host(struct lh_arena *arena, const char *host, struct web_place *place)
{
    // Only what a certificate can name: not an address with an interface, nor any odd host name.
    char *name = lh_arena_copy(arena, host, strcspn(host, "%"));
    LH_TRY_ALLOC(name);
    bool is_new =
        strchr(name, ':') || lh_succeeded(lh_endpoint_parse(name, &(struct lh_endpoint){0}));
    for (size_t i = 0; i < place->host_count; i++)
        is_new = is_new && strcmp(place->hosts[i], name) != 0;
    if (is_new)
        place->hosts[place->host_count++] = name;
    return NULL;
}

static struct lh_error *name_place(struct lh_arena *arena, struct lh_endpoint address,
                                   struct web_place *place)
{
    struct lh_endpoint_text authority = lh_endpoint_format(&address);
    if (address.port == HTTPS_PORT)
        *strrchr(authority.text, ':') = '\0';
    LH_TRY_ALLOC(place->url = lh_arena_printf(arena, SCHEME "%s", authority.text));
    struct lh_endpoint own = place->bound;
    if (socket_is_wildcard(&own))
        gethostname(own.host, sizeof own.host - 1);
    // Loopback's names serve a tunnel, too.
    const char *hosts[] = {address.host, own.host, "localhost", "127.0.0.1", "::1"};
    _Static_assert(LH_COUNT(hosts) <= WEB_MOST_HOSTS, "each host needs its place");
    for (size_t i = 0; i < LH_COUNT(hosts); i++)
        LH_TRY(add_host(arena, hosts[i], place));
    return NULL;
}

struct lh_error *place_open(struct lh_arena *arena, const struct web_settings *settings,
                            const struct link_place *link, const char *state_folder,
                            struct web_place *place)
{
    // A server that keeps off the link's usual port may be one of several on its machine.
    struct lh_endpoint wanted = link->wanted;
    wanted.port = wanted.port == LH_DEFAULT_PORT ? WEB_DEFAULT_PORT : 0;
    if (settings->listen)
        LH_TRY(place_parse_listen(settings->listen, &wanted));
    LH_TRY(wanted.port ? listen_at(&wanted, place)
                       : listen_anywhere(arena, wanted, state_folder, place));
    // Connections inherit it. Without it each request on a kept one waits 40 ms for an ACK.
    if (setsockopt(place->fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)))
        return lh_error_errno(errno, "cannot set up the web page's socket");
    struct lh_endpoint address = wanted;
    LH_TRY(choose_address(settings, link, place, &address));
    return name_place(arena, address, place);
}
