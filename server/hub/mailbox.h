// How other threads reach a connection: they post letters, which the loop thread delivers in order.
// A connection is named by a number that is never used again, so a letter may outlive it.
#pragma once

#include <uv.h>

#include "proto/pb.h"

/// The connection that some work came from, and is owed an answer.
struct origin {
    uint64_t session;
    size_t frame_bytes; // what the work counts against that connection's allowance
};

struct letter {
    struct letter *next;
    struct origin origin;
    bool ends_work;
    struct lh_error *refusal; // if set, the connection is to be closed with it
    size_t len;
    uint8_t envelope[];
};

void letter_destroy(struct letter *letter);

/// Takes the letter.
typedef void mailbox_deliver_fn(void *context, struct letter *letter);

struct mailbox;

LH_MUST_USE struct lh_error *mailbox_create(uv_loop_t *loop, mailbox_deliver_fn *deliver,
                                            void *context, struct mailbox **mailbox);

/// It is readable while letters wait.
int mailbox_fd(const struct mailbox *mailbox);

/// Loop thread, once no other thread can post. The loop frees it.
void mailbox_close(struct mailbox *mailbox);

// Any thread. With no memory for a letter, these log and the peer's own timeout ends its wait.

void mailbox_send(struct mailbox *mailbox, uint64_t session, const Lh__Envelope *envelope);

/// The last word on a piece of work: an envelope, or the error that ends the connection.
void mailbox_answer(struct mailbox *mailbox, struct origin origin, const Lh__Envelope *envelope);
void mailbox_refuse(struct mailbox *mailbox, struct origin origin, struct lh_error *why);
