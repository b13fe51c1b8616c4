#include "server/ingest/ingest.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "server/ingest/report.h"
#include "server/jobs/triggers/job.h"
#include "server/store/modules.h"
#include "server/store/nodes.h"
#include "server/store/retention.h"

// A stack that was used stays for most of a day; see stack_use.h.
enum { STACKS_KNOWN_FOR_MS = 10 * LH_MINUTE_MS, MOST_KNOWN_STACKS = 350000 };

enum { DIRECTORIES_KEPT_FOR_MS = 6 * LH_HOUR_MS }; // so that those of nodes that have left go

enum { BUSY_FROM_REPORTS = 16 }; // in one commit

struct answer {
    Lh__Envelope envelope;
    struct lh_error *refusal; // ends the connection, in place of the envelope
};

struct batch {
    struct lh_arena arena;
    struct transaction tx;
    int64_t now_unix_ms, retention_unix_ms;
    LH_VECTOR(struct answer) answers; // one for each piece of work
    struct lh_map *known_stacks;
    struct directories *directories;
    int64_t stored, refused; // reports
    bool has_naming_work, has_trigger_work;
};

static void batch_deinit(struct batch *batch)
{
    transaction_end(&batch->tx);
    for (size_t i = 0; i < batch->answers.count; i++)
        lh_error_free(batch->answers.items[i].refusal);
    lh_arena_deinit(&batch->arena);
}

static struct lh_error *take_hello(struct batch *batch, const struct work *work,
                                   struct answer *answer)
{
    Lh__Hello *hello = work->message->envelope->hello;
    if ((answer->refusal = hello_check(hello)))
        return NULL;
    Lh__Envelope *envelope = &answer->envelope;
    envelope->body_case = LH__ENVELOPE__BODY_WELCOME;
    LH_TRY_ALLOC(envelope->welcome = lh_pb_new(&batch->arena, &lh__welcome__descriptor));
    envelope->welcome->version = LH_VERSION;
    return store_greet_node(&batch->tx, work->caller.identity.name, hello, batch->now_unix_ms);
}

static struct lh_error *refuse_report(struct batch *batch, const char *node, struct lh_error *flaw,
                                      Lh__Ack *ack)
{
    batch->refused++;
    Lh__Failure failure = lh_failure_of_error(flaw);
    failure.message = lh_arena_strdup(&batch->arena, flaw->message);
    lh_log_error(LH_LOG_WARNING, flaw, "%s: refused a report", node);
    ack->refused = lh_arena_copy(&batch->arena, &failure, sizeof failure);
    return failure.message && ack->refused ? NULL : lh_error_no_memory();
}

static struct lh_error *take_report(struct batch *batch, const struct work *work,
                                    struct answer *answer)
{
    Lh__Report *report = work->message->envelope->report;
    Lh__Ack *ack = answer->envelope.ack = lh_pb_new(&batch->arena, &lh__ack__descriptor);
    LH_TRY_ALLOC(ack);
    answer->envelope.body_case = LH__ENVELOPE__BODY_ACK;
    ack->sequence = report->sequence;
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
    struct checked_report checked;
    struct lh_error *flaw = report_check(&scratch, work->caller.identity.name, report, &checked);
    if (flaw)
        return flaw->code == LH_NO_MEMORY
                   ? flaw
                   : refuse_report(batch, work->caller.identity.name, flaw, ack);
    checked.known_stacks = batch->known_stacks;
    checked.directories = batch->directories;
    checked.retention_unix_ms = batch->retention_unix_ms;
    // An inventory follows each welcome, and by then the node can be asked for files.
    bool has_lacking_files = false;
    if (report->inventory)
        LH_TRY(
            store_offer_modules_again(&batch->tx, work->caller.identity.name, &has_lacking_files));
    batch->stored++;
    batch->has_naming_work |= report->stacks || has_lacking_files;
    batch->has_trigger_work |= report->triggers || report->n_firings;
    return report_store(&batch->tx, &batch->arena, &checked, batch->now_unix_ms, ack);
}

void ingest_deinit(struct ingest *ingest)
{
    lh_map_deinit(&ingest->known_stacks);
    directories_deinit(&ingest->directories);
}

static struct lh_map *recall_stacks(struct ingest *ingest, int64_t now_unix_ms)
{
    if (llabs(now_unix_ms - ingest->known_since_unix_ms) > STACKS_KNOWN_FOR_MS ||
        ingest->known_stacks.count > MOST_KNOWN_STACKS) {
        lh_map_deinit(&ingest->known_stacks);
        ingest->known_since_unix_ms = now_unix_ms;
    }
    return &ingest->known_stacks;
}

static struct directories *recall_directories(struct ingest *ingest, int64_t now_unix_ms)
{
    if (llabs(now_unix_ms - ingest->directories_since_unix_ms) > DIRECTORIES_KEPT_FOR_MS) {
        directories_deinit(&ingest->directories);
        ingest->directories_since_unix_ms = now_unix_ms;
    }
    return &ingest->directories;
}

static struct lh_error *commit_all(struct batch *batch, struct ingest *ingest, struct work *list)
{
    LH_VECTOR(const char *) nodes = {0};
    for (const struct work *work = list; work; work = work->next)
        LH_TRY_ALLOC(LH_PUSH(&batch->arena, &nodes, work->caller.identity.name));
    if (nodes.count >= BUSY_FROM_REPORTS)
        batch->directories = recall_directories(ingest, batch->now_unix_ms);
    LH_TRY(store_begin_node_write(ingest->store, nodes.items, nodes.count, &batch->tx));
    LH_TRY(store_read_retention_clock(&batch->tx, &batch->retention_unix_ms));
    batch->known_stacks =
        recall_stacks(ingest, LH_MAX(batch->now_unix_ms, batch->retention_unix_ms));
    for (const struct work *work = list; work; work = work->next) {
        LH_TRY_ALLOC(LH_PUSH(&batch->arena, &batch->answers,
                             (struct answer){.envelope = LH__ENVELOPE__INIT}));
        struct answer *answer = &batch->answers.items[batch->answers.count - 1];
        bool is_hello = work->message->envelope->body_case == LH__ENVELOPE__BODY_HELLO;
        LH_TRY(is_hello ? take_hello(batch, work, answer) : take_report(batch, work, answer));
    }
    return transaction_commit(&batch->tx);
}

void ingest_batch(void *context, struct work *list)
{
    struct ingest *ingest = context;
    LH_AUTO(batch_deinit) struct batch batch = {.now_unix_ms = lh_now_unix_ms()};
    int64_t began_us = meters_now_us();
    struct lh_error *err = commit_all(&batch, ingest, list);
    // A hello may fit on a disk that has no room for a report.
    if (err || batch.stored)
        setback_note(ingest->setback, err ? err->message : "", lh_now_boot_ms());
    if (err) {
        ingest->meters->commits_failed++;
        lh_map_deinit(&ingest->known_stacks);
        for (const struct work *work = list; work; work = work->next)
            mailbox_refuse(
                ingest->mailbox, work->origin,
                lh_error_new(LH_UNAVAILABLE, "the server cannot store reports: %s", err->message));
        lh_log_error(LH_LOG_ERROR, err, "cannot store reports; the agents keep them");
        return;
    }
    meters_count_commit(ingest->meters, began_us, batch.stored, batch.refused);
    if (batch.has_naming_work)
        runner_wake(ingest->runner, NAMING_JOB);
    if (batch.has_trigger_work)
        runner_wake(ingest->runner, TRIGGER_JOB);
    struct answer *answer = batch.answers.items;
    for (const struct work *work = list; work; work = work->next, answer++) {
        if (answer->refusal)
            mailbox_refuse(ingest->mailbox, work->origin, answer->refusal);
        else
            mailbox_answer(ingest->mailbox, work->origin, &answer->envelope);
        answer->refusal = NULL;
    }
}
