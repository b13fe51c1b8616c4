// One TLS connection that carries envelopes, on a libuv loop. Loop thread only.
//
// A frame is the protocol version (1 byte), the envelope's length (4 bytes, little-endian) and the
// envelope. The link itself sends keep-alives, gives up on a slow handshake or a silent peer, and
// answers a bad frame with a Goodbye. The program must ignore SIGPIPE.
#pragma once

#include <uv.h>

#include "base/clock.h"
#include "proto/identity.h"
#include "proto/pb.h"
#include "proto/tls.h"

enum {
    LH_PROTOCOL_VERSION = 1,
    LH_MAX_FRAME_BYTES = 16 * LH_MIB,
    LH_MAX_NEWCOMER_FRAME_BYTES = 16 * LH_KIB, // from a peer with no certificate
    LH_MAX_UNSENT_BYTES = 4 * LH_MAX_FRAME_BYTES,
};

struct lh_link;

/// An envelope with the memory that it lives in, so that it can be handed to another thread.
struct lh_message {
    struct lh_arena arena;
    Lh__Envelope *envelope;
    size_t frame_bytes;
};

void lh_message_destroy(struct lh_message *message);

/// Called only from the loop, never from inside a call to the link. They may call the link.
struct lh_link_events {
    /// The handshake is over. A client learns that its certificate was refused only afterwards.
    void (*opened)(void *owner);
    /// Takes the message. Keep-alives and Goodbyes do not come here.
    void (*received)(void *owner, struct lh_message *message);
    /// All that was sent has gone to the kernel. May be NULL.
    void (*drained)(void *owner);
    /// Always the last call, and made once; the link is gone after it. Takes `why`: NULL after
    /// lh_link_close, the error of lh_link_refuse or of the peer's Goodbye, LH_DENIED for a
    /// certificate that either side refused, LH_UNAVAILABLE for a peer that is away or went away.
    void (*closed)(void *owner, struct lh_error *why);
    /// A frame of this size has begun; a pause now leaves the rest of it unread. `received`
    /// follows, or else a call with 0 if the frame held no message. May be NULL.
    void (*expects)(void *owner, size_t frame_bytes);
};

/// Takes `fd`, an accepted socket, even if it fails. After a failure no event comes.
LH_MUST_USE struct lh_error *lh_link_accept(uv_loop_t *loop, struct lh_tls *tls, int fd,
                                            const struct lh_link_events *events, void *owner,
                                            struct lh_link **link);

/// Resolves `server` (see endpoint.h) and tries its addresses in turn, without blocking.
LH_MUST_USE struct lh_error *lh_link_dial(uv_loop_t *loop, struct lh_tls *tls, const char *server,
                                          const struct lh_link_events *events, void *owner,
                                          struct lh_link **link);

/// Known once the link has opened.
const struct lh_identity *lh_link_peer(const struct lh_link *link);
struct lh_term lh_link_peer_term(const struct lh_link *link);

/// The group of its key exchange, for logs, once it has opened.
const char *lh_link_group(const struct lh_link *link);

/// The peer's HOST:PORT, for logs.
const char *lh_link_address(const struct lh_link *link);

/// Queue a copy. Whatever goes wrong, too large a frame or too much unsent included, closes the
/// link with the reason. On a closing link they do nothing.
void lh_link_send(struct lh_link *link, const Lh__Envelope *envelope);
void lh_link_send_packed(struct lh_link *link, struct lh_bytes envelope);

size_t lh_link_unsent_bytes(const struct lh_link *link);

/// While paused the link reads nothing and delivers nothing, and the peer's silence is not timed.
/// A server still gives up on a client that reads nothing of its output for as long.
void lh_link_pause(struct lh_link *link, bool paused);

struct lh_link_timing {
    int64_t handshake_ms;
    int64_t keep_alive_ms; // after this long with nothing to say
    int64_t silence_ms;    // it is also all the time that a peer with no certificate gets
    int64_t closing_ms;    // to write what is queued, and again for the peer to hang up
};

// An agent that reports each minute then needs no keep-alive, and nor does its server.
#define LH_LINK_USUAL_TIMING                                                                       \
    ((struct lh_link_timing){20 * LH_SECOND_MS, 65 * LH_SECOND_MS, 90 * LH_SECOND_MS,              \
                             2 * LH_SECOND_MS})

void lh_link_set_timing(struct lh_link *link, struct lh_link_timing timing);

/// These deliver nothing more, and close once what is queued has gone or a short time has passed.
/// Both are safe to call twice. A refusal takes `why`, and tells it to the peer.
void lh_link_close(struct lh_link *link);
void lh_link_refuse(struct lh_link *link, struct lh_error *why);
