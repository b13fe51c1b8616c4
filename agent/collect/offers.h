// The sockets on which probes offer their ledgers (see rendezvous.h). Anyone may connect, so no
// call waits for a peer, and only a few silent peers are kept.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>

#include "base/error.h"

enum { OFFERS_MOST_SILENT = 128, OFFERS_MOST_SILENT_A_USER = 32 };

struct offers;

struct offer {
    struct ucred peer;
    int pidfd; // -1 if the kernel gives none
    int fd;    // named as a ledger, but yet to be read
};

/// Takes the offer's descriptors.
typedef void offer_fn(void *context, struct offer offer);

/// A socket that is taken is only warned of.
LH_MUST_USE struct lh_error *offers_create(const uint64_t *addressees, size_t count,
                                           struct offers **offers);
void offers_destroy(struct offers *offers);

/// Readable when there is something to take.
int offers_fd(const struct offers *offers);

/// Hands over those that were waiting, each process's in the order in which it made them.
void offers_take(struct offers *offers, offer_fn *take, void *context);

/// Hangs up on peers that have long been silent, and tries the sockets that were taken again.
void offers_tidy(struct offers *offers, int64_t now_boot_ms);

/// Whether a probe that runs as `uid` would find an agent at that address.
bool offers_are_heard(uint64_t addressee, uid_t uid);
