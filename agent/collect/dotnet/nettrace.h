// Reads the runtime's event stream, nettrace version 4, from pieces of any size. It holds one block
// at a time, and distrusts every byte. Pure.
#pragma once

#include "base/arena.h"
#include "base/reader.h"

/// Valid only during the call that it is given to.
struct nettrace_event {
    const char *provider, *name; // UTF-8; the runtime's own events have an empty name
    uint32_t id, version;
    uint32_t pointer_bytes;
    int64_t time_ns; // since the trace began
    struct lh_bytes payload;
    struct lh_bytes stack; // code addresses of `pointer_bytes` each, innermost first
};

/// An error ends the reading.
typedef struct lh_error *nettrace_event_fn(void *owner, const struct nettrace_event *event);

struct nettrace;

LH_MUST_USE struct lh_error *nettrace_create(nettrace_event_fn *on_event, void *owner,
                                             struct nettrace **reader);
void nettrace_destroy(struct nettrace *reader);

/// For a reader that lasts: it keeps no stacks, counts no losses, and has lower limits.
void nettrace_be_frugal(struct nettrace *reader);

/// After an error the reader is fit only to be destroyed.
LH_MUST_USE struct lh_error *nettrace_feed(struct nettrace *reader, struct lh_bytes piece);

/// Whether the stream's last byte has come.
bool nettrace_has_ended(const struct nettrace *reader);

/// How many events the runtime is known to have dropped, by the numbers of those that came.
uint64_t nettrace_lost_events(const struct nettrace *reader);

/// Takes a UTF-16 text that ends with a NUL, as UTF-8, cleaned and cut to `most_bytes`. With no
/// arena it only passes over it. NULL then, after a failure of `in`, and for lack of memory.
char *nettrace_read_text(struct lh_reader *in, struct lh_arena *arena, size_t most_bytes);
