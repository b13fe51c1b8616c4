// How a probe and its agent find each other. Header only: both sides use it.
//
// The probe keeps its ledger, a memfd named RENDEZVOUS_LEDGER_NAME, on a high descriptor, where a
// scan of /proc finds it. It also offers it: it connects without blocking to the abstract socket of
// an agent that runs as its own effective user, or else as root, checks the peer's uid, sends one
// byte with the descriptor, and closes.
//
// Agents that share a machine are told apart by an address: any text, usually a folder's path.
// A process is addressed to $LEAKHOUND_AGENT, or else to $LEAKHOUND_HOME (made absolute by putting
// the working directory before it), or else to "", the node's own agent. That one also
// takes a process whose $LEAKHOUND_HOME no agent listens at, since a person's shell sets it for the
// CLI's sake.
#pragma once

#include <stddef.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/hash.h"

#define RENDEZVOUS_LEDGER_NAME "leakhound-ledger"
#define RENDEZVOUS_LEDGER_PATH "/memfd:" RENDEZVOUS_LEDGER_NAME
#define RENDEZVOUS_PROBE_NAME "libleakhound.so"
#define RENDEZVOUS_SOCKET_TYPE SOCK_SEQPACKET

/// Extends a hash by the parts of a path, so that "/a//b/./" and "/a/b" are one address.
/// Start from 0, which is what "" gives.
static inline uint64_t rendezvous_addressee(uint64_t hash, const char *path)
{
    while (*path) {
        size_t len = 0;
        while (path[len] && path[len] != '/')
            len++;
        if (len > 1 || (len == 1 && *path != '.'))
            hash = lh_hash_bytes(hash, (struct lh_bytes){(const uint8_t *)path, len});
        path += len + (path[len] == '/');
    }
    return hash;
}

/// Fills in the socket address of the agent that runs as `uid`, and returns its length.
static inline socklen_t rendezvous_socket(uint64_t addressee, uint32_t uid,
                                          struct sockaddr_un *address)
{
    static const char prefix[] = "\0leakhound/";
    static const char digits[] = "0123456789abcdef";
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    size_t len = sizeof prefix - 1;
    memcpy(address->sun_path, prefix, len);
    for (int shift = 60; shift >= 0; shift -= 4)
        address->sun_path[len++] = digits[addressee >> shift & 15];
    address->sun_path[len++] = '/';
    for (int shift = 28; shift >= 0; shift -= 4)
        address->sun_path[len++] = digits[uid >> shift & 15];
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + len);
}
