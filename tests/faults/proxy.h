// A TCP relay on loopback, on a thread of the test program, that fails as a network does.
#pragma once

#include <stddef.h>
#include <stdint.h>

#define PROXY_ALL SIZE_MAX

struct proxy;

/// `server` is 127.0.0.1:PORT. It begins by passing all.
struct proxy *proxy_start(const char *server);
void proxy_stop(struct proxy *proxy);

const char *proxy_address(const struct proxy *proxy);

/// From now on it passes only so many more bytes each way. Then it stops reading, and says nothing,
/// not even that an end has hung up.
void proxy_pass(struct proxy *proxy, size_t to_server_bytes, size_t to_client_bytes);

/// Resets each connection, with what was under way, and each new one until the next proxy_pass.
void proxy_cut(struct proxy *proxy);

/// How many more bytes it will pass to clients.
size_t proxy_left_to_client(struct proxy *proxy);
