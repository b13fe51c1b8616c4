#include "server/api/finding_changes.h"

#include "base/text.h"
#include "server/api/choice.h"
#include "server/api/findings.h"
#include "server/api/no_match.h"
#include "server/jobs/findings/mutes.h"
#include "server/jobs/findings/tracking.h"

enum { MOST_MUTES = 1000, MOST_TEXT_BYTES = 500, LONGEST_MUTE_DAYS = 366 };

#define DEFAULT_MUTE_MS (30 * LH_DAY_MS)

static struct lh_error *begin(const struct asking *asking, struct tracking *tracking,
                              Lh__FindingsChangeReply **reply)
{
    LH_TRY_ALLOC(*reply = lh_pb_new(asking->arena, &lh__findings_change_reply__descriptor));
    return tracking_begin(asking->api->store, asking->arena, asking->caller->name, lh_now_unix_ms(),
                          tracking);
}

static struct lh_error *save(struct tracking *tracking, Lh__StoredFinding *stored,
                             Lh__FindingsChangeReply *reply)
{
    LH_TRY(tracking_save(tracking, stored));
    LH_TRY_ALLOC(LH_PB_ADD(tracking->arena, reply, findings, stored->shown));
    return NULL;
}

typedef struct lh_error *change_fn(struct lh_arena *arena, Lh__StoredFinding *stored,
                                   const char *user, int64_t now_unix_ms);

static struct lh_error *change_one(const struct asking *asking, const char *id, change_fn *change,
                                   Lh__FindingsChangeReply **reply)
{
    LH_AUTO(tracking_end) struct tracking tracking = {0};
    LH_TRY(begin(asking, &tracking, reply));
    struct named_finding named = {0};
    LH_TRY(findings_resolve(&tracking.tx, asking->arena, id, true, &named));
    LH_TRY(change(asking->arena, named.stored, tracking.user, tracking.now_unix_ms));
    LH_TRY(save(&tracking, named.stored, *reply));
    return tracking_commit(&tracking, asking->api->runner);
}

struct lh_error *answer_findings_ack(const struct asking *asking, const Lh__FindingIdQuery *query,
                                     Lh__FindingsChangeReply **reply)
{
    return change_one(asking, query->id, lifecycle_acknowledge, reply);
}

struct lh_error *answer_findings_reopen(const struct asking *asking,
                                        const Lh__FindingIdQuery *query,
                                        Lh__FindingsChangeReply **reply)
{
    return change_one(asking, query->id, lifecycle_reopen, reply);
}

static struct lh_error *check_text(const char *option, const char *text)
{
    if (!text)
        return NULL;
    if (!text[strspn(text, " ")])
        return lh_error_new(LH_USAGE, "%s is empty", option);
    if (strlen(text) > MOST_TEXT_BYTES)
        return lh_error_new(LH_USAGE, "%s has %zu bytes, and may have %d", option, strlen(text),
                            MOST_TEXT_BYTES);
    if (!lh_text_is_clean(text, MOST_TEXT_BYTES))
        return lh_error_new(LH_USAGE, "%s must be one line of UTF-8 text", option);
    return NULL;
}

/// Fills in what a mute is of.
static struct lh_error *aim(struct tracking *tracking, const char *id, char *frame, char *service,
                            Lh__Mute *mute, struct named_finding *named)
{
    if (!id == !frame)
        return lh_error_new(LH_USAGE, "give either a finding's id or --frame PATTERN");
    if (id && service)
        return lh_error_new(LH_USAGE, "--service goes with --frame; an id names its own service");
    LH_TRY(check_text("--frame", frame));
    LH_TRY(check_text("--service", service));
    if (id)
        LH_TRY(findings_resolve(&tracking->tx, tracking->arena, id, false, named));
    mute->finding_id = named->id;
    mute->frame = frame;
    mute->service = id ? named->service : service;
    return NULL;
}

static Lh__Mute *find_alike(const struct tracking *tracking, const Lh__Mute *wanted)
{
    for (size_t i = 0; i < tracking->mutes.count; i++) {
        Lh__Mute *mute = tracking->mutes.items[i];
        if (lh_text_equal(mute->finding_id, wanted->finding_id) &&
            lh_text_equal(mute->frame, wanted->frame) &&
            lh_text_equal(mute->service, wanted->service))
            return mute;
    }
    return NULL;
}

/// After the reply's mute was stored or deleted.
static struct lh_error *settle_covered(struct tracking *tracking, Lh__FindingsChangeReply *reply)
{
    tracking->mutes.count = 0;
    LH_TRY(
        store_list_mutes(&tracking->tx, tracking->arena, tracking->now_unix_ms, &tracking->mutes));
    stored_findings tracked = {0};
    LH_TRY(store_list_tracked(&tracking->tx, tracking->arena, reply->mute->service, &tracked));
    for (size_t i = 0; i < tracked.count; i++)
        if (!lifecycle_is_candidate(tracked.items[i]) &&
            mute_covers(reply->mute, tracked.items[i]->shown->finding))
            LH_TRY(save(tracking, tracked.items[i], reply));
    return NULL;
}

static struct lh_error *check_mute(const struct asking *asking, struct tracking *tracking,
                                   const Lh__Mute *mute, int64_t for_ms)
{
    LH_TRY(check_text("--reason", mute->reason));
    if (for_ms <= 0 || for_ms > LONGEST_MUTE_DAYS * LH_DAY_MS)
        return lh_error_new(LH_USAGE, "--for must be more than 0 and at most %dd",
                            LONGEST_MUTE_DAYS);
    if (tracking->mutes.count >= MOST_MUTES && !find_alike(tracking, mute))
        return lh_error_new(LH_LIMIT,
                            "there are %d mutes already; lift some, or cover several with --frame",
                            MOST_MUTES);
    if (!mute->frame)
        return NULL;
    if (!mute->service && !mute->frame[strspn(mute->frame, "*?")])
        return lh_error_new(LH_USAGE,
                            "--frame '%s' would mute every finding; add --service to mute all of "
                            "one service",
                            mute->frame);
    if (!mute->service)
        return NULL;
    Lh__Selection select = LH__SELECTION__INIT;
    select.service = mute->service;
    stored_processes chosen = {0};
    LH_TRY(choose_processes(&tracking->tx, tracking->arena, (struct choice){.select = &select},
                            &chosen));
    char *explanation = NULL;
    if (!chosen.count)
        LH_TRY(explain_no_process(asking, &tracking->tx, &select, &explanation));
    return explanation ? lh_error_new(LH_NOT_FOUND, "there is no service %s. %s", mute->service,
                                      explanation)
                       : NULL;
}

struct lh_error *answer_findings_mute(const struct asking *asking,
                                      const Lh__FindingsMuteQuery *query,
                                      Lh__FindingsChangeReply **answer)
{
    LH_AUTO(tracking_end) struct tracking tracking = {0};
    LH_TRY(begin(asking, &tracking, answer));
    Lh__FindingsChangeReply *reply = *answer;
    Lh__Mute *mute = reply->mute = lh_pb_new(asking->arena, &lh__mute__descriptor);
    LH_TRY_ALLOC(mute);
    struct named_finding named = {0};
    LH_TRY(aim(&tracking, query->id, query->frame, query->service, mute, &named));
    int64_t for_ms = query->has_for_ms ? query->for_ms : DEFAULT_MUTE_MS;
    mute->reason = query->reason;
    LH_TRY(check_mute(asking, &tracking, mute, for_ms));
    mute->user = (char *)tracking.user;
    mute->since_unix_ms = tracking.now_unix_ms;
    mute->until_unix_ms = tracking.now_unix_ms + for_ms;
    LH_TRY(store_put_mute(&tracking.tx, mute));
    LH_TRY(settle_covered(&tracking, reply));
    if (!reply->n_findings)
        LH_TRY_ALLOC(LH_PB_SAY(asking->arena, reply, notes, "%s",
                               mute->frame ? "No open finding has such a frame yet. A pattern must "
                                             "match a whole function, file or module name."
                                           : "It is not open yet, and will be muted if it opens."));
    return tracking_commit(&tracking, asking->api->runner);
}

struct lh_error *answer_findings_unmute(const struct asking *asking,
                                        const Lh__FindingsUnmuteQuery *query,
                                        Lh__FindingsChangeReply **answer)
{
    LH_AUTO(tracking_end) struct tracking tracking = {0};
    LH_TRY(begin(asking, &tracking, answer));
    Lh__Mute wanted = LH__MUTE__INIT;
    struct named_finding named = {0};
    LH_TRY(aim(&tracking, query->id, query->frame, query->service, &wanted, &named));
    Lh__Mute *mute = (*answer)->mute = find_alike(&tracking, &wanted);
    const Lh__Mute *pattern = named.stored ? named.stored->shown->mute : NULL;
    if (!mute && pattern && pattern->frame)
        return lh_error_new(LH_USAGE,
                            "finding %s is muted by a pattern, which may cover others; lift it "
                            "with --frame '%s'%s%s",
                            named.id, pattern->frame, pattern->service ? " --service " : "",
                            pattern->service ? pattern->service : "");
    if (!mute)
        return lh_error_new(LH_NOT_FOUND,
                            "there is no such mute; 'leakhound findings mutes' lists them");
    LH_TRY(store_delete_mute(&tracking.tx, mute));
    LH_TRY(settle_covered(&tracking, *answer));
    return tracking_commit(&tracking, asking->api->runner);
}
