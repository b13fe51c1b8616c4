#include "server/jobs/http/url.h"

#include <arpa/inet.h>
#include <curl/curl.h>
#include <strings.h>

#include "base/text.h"

enum { MAX_URL_BYTES = 2048, MAPPED_AT = 12, MAPPED_BITS = 96 };

#define LINK_LOCAL "a link-local address"
#define METADATA "a cloud's metadata service"
#define NO_HOST "not the address of one host"

/// IPv4 ranges are written as IPv6 maps them.
static const struct {
    const char *start;
    unsigned bits;
    const char *why;
} refused[] = {
    {"::ffff:169.254.0.0", MAPPED_BITS + 16, LINK_LOCAL},
    {"fe80::", 10, LINK_LOCAL},
    {"::ffff:100.100.100.200", 128, METADATA}, // Alibaba
    {"::ffff:168.63.129.16", 128, METADATA},   // Azure
    {"::ffff:192.0.0.192", 128, METADATA},     // Oracle
    {"fd00:ec2::", 32, METADATA},              // Amazon
    {"fd20:ce::254", 128, METADATA},           // Google
    {"::ffff:0.0.0.0", MAPPED_BITS + 8, NO_HOST},
    {"::ffff:224.0.0.0", MAPPED_BITS + 4, NO_HOST},
    {"::ffff:255.255.255.255", 128, NO_HOST},
    {"::", 128, NO_HOST},
    {"ff00::", 8, NO_HOST},
};

static bool is_within(const struct in6_addr *address, const char *start, unsigned bits)
{
    struct in6_addr range;
    inet_pton(AF_INET6, start, &range);
    for (unsigned i = 0; i < bits; i++)
        if ((address->s6_addr[i / 8] ^ range.s6_addr[i / 8]) & 0x80 >> i % 8)
            return false;
    return true;
}

static struct in6_addr mapped(const void *ipv4)
{
    struct in6_addr address = {.s6_addr = {[10] = 0xff, [11] = 0xff}};
    memcpy(address.s6_addr + MAPPED_AT, ipv4, sizeof(struct in_addr));
    return address;
}

static const char *refusal_of(struct in6_addr address)
{
    if (is_within(&address, "64:ff9b::", MAPPED_BITS)) // NAT64 leads to the IPv4 address inside
        address = mapped(address.s6_addr + MAPPED_AT);
    for (size_t i = 0; i < LH_COUNT(refused); i++)
        if (is_within(&address, refused[i].start, refused[i].bits))
            return refused[i].why;
    return NULL;
}

const char *url_address_refusal(const struct sockaddr *address)
{
    if (address->sa_family == AF_INET)
        return refusal_of(mapped(&((const struct sockaddr_in *)address)->sin_addr));
    if (address->sa_family == AF_INET6)
        return refusal_of(((const struct sockaddr_in6 *)address)->sin6_addr);
    return NO_HOST;
}

/// inet_aton takes every spelling that the resolver would, such as hex and one long number.
static bool parse_address(const char *bare_host, struct in6_addr *address)
{
    struct in_addr ipv4;
    if (!inet_aton(bare_host, &ipv4))
        return inet_pton(AF_INET6, bare_host, address) == 1;
    *address = mapped(&ipv4);
    return true;
}

static struct lh_error *check_host(struct lh_arena *arena, const char *host, bool *is_loopback)
{
    static const char *const metadata_names[] = {"metadata", "metadata.google.internal",
                                                 "metadata.goog", "instance-data"};
    char *bare = lh_arena_strdup(arena, host + (*host == '['));
    LH_TRY_ALLOC(bare);
    if (lh_text_ends_with(bare, "]") || lh_text_ends_with(bare, "."))
        bare[strlen(bare) - 1] = '\0';
    const char *why = NULL;
    struct in6_addr address;
    if (parse_address(bare, &address)) {
        why = refusal_of(address);
        *is_loopback = is_within(&address, "::1", 128) ||
                       is_within(&address, "::ffff:127.0.0.0", MAPPED_BITS + 8);
    } else {
        for (size_t i = 0; i < LH_COUNT(metadata_names); i++)
            if (strcasecmp(bare, metadata_names[i]) == 0)
                why = METADATA;
        *is_loopback = strcasecmp(bare, "localhost") == 0;
        if (!*bare || *bare == '.' || strstr(bare, "..") || strpbrk(bare, "<>\"'${}()*,;&=|\\^`!+"))
            return lh_error_new(LH_USAGE, "the URL's host, '%s', is not a host name", host);
    }
    return why ? lh_error_new(LH_USAGE,
                              "the URL's host, %s, is %s; the server never connects to it", host,
                              why)
               : NULL;
}

/// What libcurl would accept or guess at, or would refuse without saying where.
static struct lh_error *check_spelling(const char *text)
{
    if (strlen(text) > MAX_URL_BYTES)
        return lh_error_new(LH_USAGE, "the URL is longer than %d bytes", MAX_URL_BYTES);
    for (const char *at = text; *at; at++)
        if ((unsigned char)*at <= ' ' || (unsigned char)*at > '~')
            return lh_error_new(LH_USAGE,
                                "character %td of the URL is %s; remove it or percent-encode it",
                                at - text + 1, *at == ' ' ? "a space" : "not printable ASCII");
    int scheme_len = (int)strcspn(text, ":/@?");
    if (!scheme_len || !lh_text_starts_with(text + scheme_len, "://"))
        return lh_error_new(LH_USAGE, "the URL has no scheme; start it with https:// or http://");
    if (strncasecmp(text, "http:", strlen("http:")) != 0 &&
        strncasecmp(text, "https:", strlen("https:")) != 0)
        return lh_error_new(LH_USAGE, "the URL's scheme, '%.*s', is neither https nor http",
                            scheme_len, text);
    const char *authority = text + scheme_len + strlen("://");
    if (!strcspn(authority, "/?#:"))
        return lh_error_new(LH_USAGE, "the URL has no host after '://'");
    if (strchr(text, '#'))
        return lh_error_new(LH_USAGE, "the URL has a fragment, which would not be sent; remove "
                                      "it, or write the '#' as %%23");
    return NULL;
}

static struct lh_error *explain(CURLUcode code)
{
    if (code == CURLUE_OUT_OF_MEMORY)
        return lh_error_no_memory();
    if (code == CURLUE_BAD_PORT_NUMBER)
        return lh_error_new(LH_USAGE, "the URL's port is not a number from 1 to 65535");
    return lh_error_new(LH_USAGE, "the URL's host is malformed (%s)", curl_url_strerror(code));
}

/// NULL if the URL has no such part.
static char *part_of(struct lh_arena *arena, CURLU *parsed, CURLUPart part)
{
    char *text = NULL;
    char *copy = curl_url_get(parsed, part, &text, 0) ? NULL : lh_arena_strdup(arena, text);
    curl_free(text);
    return copy;
}

static struct lh_error *extend_path(struct lh_arena *arena, CURLU *parsed, const char *path_end)
{
    char *path = part_of(arena, parsed, CURLUPART_PATH);
    LH_TRY_ALLOC(path);
    while (lh_text_ends_with(path, "/"))
        path[strlen(path) - 1] = '\0';
    if (!lh_text_ends_with(path, path_end))
        LH_TRY_ALLOC(path = lh_arena_printf(arena, "%s%s", path, path_end));
    return curl_url_set(parsed, CURLUPART_PATH, path, 0) ? lh_error_no_memory() : NULL;
}

static void release(CURLU **parsed)
{
    curl_url_cleanup(*parsed);
}

struct lh_error *url_parse(struct lh_arena *arena, const char *text, const char *path_end,
                           struct url *url)
{
    LH_TRY(check_spelling(text));
    LH_AUTO(release) CURLU *parsed = curl_url();
    LH_TRY_ALLOC(parsed);
    CURLUcode code = curl_url_set(parsed, CURLUPART_URL, text, 0);
    if (code)
        return explain(code);
    const char *scheme = part_of(arena, parsed, CURLUPART_SCHEME);
    const char *host = part_of(arena, parsed, CURLUPART_HOST);
    const char *port = part_of(arena, parsed, CURLUPART_PORT);
    LH_TRY_ALLOC(scheme && host);
    if (lh_text_equal(port, "0"))
        return explain(CURLUE_BAD_PORT_NUMBER);
    LH_TRY(check_host(arena, host, &url->is_loopback));
    if (path_end)
        LH_TRY(extend_path(arena, parsed, path_end));
    url->is_https = strcasecmp(scheme, "https") == 0;
    url->origin =
        lh_arena_printf(arena, "%s://%s%s%s", scheme, host, port ? ":" : "", port ? port : "");
    url->whole = part_of(arena, parsed, CURLUPART_URL);
    return url->origin && url->whole ? NULL : lh_error_no_memory();
}
