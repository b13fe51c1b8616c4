// An HTTPS client for a site on loopback, which checks the server's certificate as curl would and
// sends exactly what a test says.
#pragma once

#include <openssl/ssl.h>

#include "tests/server/site.h"

struct https_server {
    const char *url, *authority; // the CA's certificate
    const char *host;            // that its certificate must name
    uint16_t port;
};

struct https_connection {
    int fd;
    SSL *ssl;
};

struct https_reply {
    int status; // 0 if the connection ended instead
    char *head, *body;
};

#define HTTPS_JSON "Content-Type: application/json\r\n"

struct https_server https_server_of(struct site *site);

/// A TCP connection from this address of loopback; NULL is the usual one.
struct https_connection https_dial(struct https_server server, const char *from);

/// False if the handshake fails. `version` is the newest to offer, or 0.
bool https_shake_hands(struct https_server server, int version,
                       struct https_connection *connection);

/// Both of those, which must succeed.
struct https_connection https_connect(struct https_server server);
void https_close(struct https_connection *connection);

/// False if the connection has ended.
bool https_write(struct https_connection *connection, const char *text);

/// `line` is as "GET /path", and each of `headers` ends with CRLF.
const char *https_request(const char *line, const char *headers, const char *body);
struct https_reply https_read(struct https_connection *connection);

/// Whether the server has ended the connection, however much of it is unread.
bool https_has_ended(const struct https_connection *connection);

/// One request with no body, on a connection of its own.
struct https_reply https_ask(struct https_server server, const char *line, const char *headers);

/// NULL if there is none.
char *https_header(struct https_reply reply, const char *name);

/// A new API token, and the header that shows one.
Lh__TokenReply *https_token(struct site *site, const char *role, const char *name, int64_t life_ms);
const char *https_bearer(const char *token);

/// Follows a login link, and gives the header that shows the session.
const char *https_log_in(struct https_server server, const char *link);
