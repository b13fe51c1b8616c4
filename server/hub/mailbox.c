#include "server/hub/mailbox.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/eventfd.h>

#include "base/file.h"
#include "base/log.h"

struct mailbox {
    int fd;
    uv_poll_t wakeup;
    mailbox_deliver_fn *deliver;
    void *context;
    pthread_mutex_t lock;
    struct letter *first, **last_next;
};

void letter_destroy(struct letter *letter)
{
    if (letter)
        lh_error_free(letter->refusal);
    free(letter);
}

static void on_wakeup(uv_poll_t *wakeup, LH_UNUSED int status, LH_UNUSED int events)
{
    struct mailbox *mailbox = wakeup->data;
    eventfd_read(mailbox->fd, &(eventfd_t){0});
    pthread_mutex_lock(&mailbox->lock);
    struct letter *letter = mailbox->first;
    mailbox->first = NULL;
    mailbox->last_next = &mailbox->first;
    pthread_mutex_unlock(&mailbox->lock);
    for (struct letter *next; letter; letter = next) {
        next = letter->next;
        letter->next = NULL;
        mailbox->deliver(mailbox->context, letter);
    }
}

struct lh_error *mailbox_create(uv_loop_t *loop, mailbox_deliver_fn *deliver, void *context,
                                struct mailbox **created)
{
    struct mailbox *mailbox = malloc(sizeof *mailbox);
    LH_TRY_ALLOC(mailbox);
    *mailbox = (struct mailbox){.fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                                .deliver = deliver,
                                .context = context,
                                .lock = PTHREAD_MUTEX_INITIALIZER,
                                .last_next = &mailbox->first};
    int status = mailbox->fd < 0 ? -errno : uv_poll_init(loop, &mailbox->wakeup, mailbox->fd);
    if (status) {
        lh_close(&mailbox->fd);
        free(mailbox);
        return lh_error_errno(-status, "cannot make the loop's mailbox");
    }
    mailbox->wakeup.data = mailbox;
    uv_poll_start(&mailbox->wakeup, UV_READABLE, on_wakeup);
    *created = mailbox;
    return NULL;
}

int mailbox_fd(const struct mailbox *mailbox)
{
    return mailbox->fd;
}

static void on_closed(uv_handle_t *wakeup)
{
    struct mailbox *mailbox = wakeup->data;
    for (struct letter *letter; (letter = mailbox->first); letter_destroy(letter))
        mailbox->first = letter->next;
    lh_close(&mailbox->fd);
    pthread_mutex_destroy(&mailbox->lock);
    free(mailbox);
}

void mailbox_close(struct mailbox *mailbox)
{
    if (mailbox)
        uv_close((uv_handle_t *)&mailbox->wakeup, on_closed);
}

static void post(struct mailbox *mailbox, const struct letter *heading,
                 const Lh__Envelope *envelope)
{
    size_t len = envelope ? lh__envelope__get_packed_size(envelope) : 0;
    struct letter *letter = malloc(sizeof *letter + len);
    if (!letter) {
        lh_log(LH_LOG_ERROR, "no memory for a %zu-byte message", len);
        lh_error_free(heading->refusal);
        return;
    }
    *letter = *heading;
    letter->len = len;
    if (envelope)
        lh__envelope__pack(envelope, letter->envelope);
    pthread_mutex_lock(&mailbox->lock);
    bool was_empty = !mailbox->first;
    *mailbox->last_next = letter;
    mailbox->last_next = &letter->next;
    pthread_mutex_unlock(&mailbox->lock);
    if (was_empty)
        eventfd_write(mailbox->fd, 1);
}

void mailbox_send(struct mailbox *mailbox, uint64_t session, const Lh__Envelope *envelope)
{
    post(mailbox, &(struct letter){.origin.session = session}, envelope);
}

void mailbox_answer(struct mailbox *mailbox, struct origin origin, const Lh__Envelope *envelope)
{
    post(mailbox, &(struct letter){.origin = origin, .ends_work = true}, envelope);
}

void mailbox_refuse(struct mailbox *mailbox, struct origin origin, struct lh_error *why)
{
    post(mailbox, &(struct letter){.origin = origin, .ends_work = true, .refusal = why}, NULL);
}
