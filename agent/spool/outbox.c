// A record is written before the tally that counts it, a dropped one is removed before, and a
// released one after. So wherever a kill falls, recovery.c counts each loss once.
#include "agent/spool/outbox.h"

#include <stdlib.h>

#include "agent/spool/recovery.h"
#include "agent/spool/trace.h"
#include "base/log.h"
#include "base/units.h"

enum {
    CHAPTERS = 8, // in a full spool
    MOST_CHAPTER_BYTES = 32 * LH_MIB,
    MOST_PARCELS = 1 << 17, // each takes 64 bytes of memory
    SENT_SHARE = 4,         // what is sent cannot be dropped, so it may fill only this part
};

struct outbox {
    struct outbox_config config;
    struct spool_tally tally;
    struct chapter *oldest, *newest; // reports are added to the newest, which may be empty
    size_t waiting_bytes;
    struct lh_error *problem;
    bool is_spoiled; // the newest chapter has lost a report
    bool is_unsaved, has_warned_of_drops;
};

struct usage {
    size_t file_bytes, held_bytes;
};

static struct usage usage_of(const struct outbox *outbox)
{
    struct usage usage = {0};
    for (const struct chapter *chapter = outbox->oldest; chapter; chapter = chapter->next) {
        usage.file_bytes += chapter->file_bytes;
        usage.held_bytes += chapter->held_bytes;
    }
    return usage;
}

static void set_problem(struct outbox *outbox, struct lh_error *problem)
{
    if (problem && !outbox->problem)
        lh_log(LH_LOG_WARNING, "keeping reports in memory, where a restart loses them: %s",
               problem->message);
    else if (!problem && outbox->problem)
        lh_log(LH_LOG_INFO, "keeping reports in the spool again");
    lh_error_free(outbox->problem);
    outbox->problem = problem;
}

static void save_tally(struct outbox *outbox)
{
    if (!outbox->config.spool.folder)
        return;
    struct lh_error *err = spool_save_tally(&outbox->config.spool, &outbox->tally);
    outbox->is_unsaved = err != NULL;
    lh_log_error(LH_LOG_DEBUG, err, "cannot save the spool's tally");
}

static void write_held(struct outbox *outbox)
{
    struct usage usage = usage_of(outbox);
    if (!outbox->config.spool.folder || !usage.held_bytes)
        return;
    size_t limit_bytes = outbox->config.limit_bytes;
    size_t room_bytes = limit_bytes - LH_MIN(limit_bytes, usage.file_bytes);
    struct lh_error *err = NULL;
    for (struct chapter *chapter = outbox->oldest; chapter && !err; chapter = chapter->next)
        err = chapter_write(chapter, &outbox->config.spool, &room_bytes);
    set_problem(outbox, err);
}

/// Lets go of the chapters, and the files, that have nothing left.
static void sweep(struct outbox *outbox)
{
    for (struct chapter **place = &outbox->oldest, *chapter; (chapter = *place);) {
        if (!chapter->first || chapter->first->held)
            chapter_trim(chapter, &outbox->config.spool);
        if (chapter->first || chapter == outbox->newest) {
            place = &chapter->next;
        } else {
            *place = chapter->next;
            free(chapter);
        }
    }
}

static void remove_parcel(struct outbox *outbox, struct chapter *chapter, struct parcel *before,
                          bool is_loss)
{
    const struct parcel *parcel = before ? before->next : chapter->first;
    outbox->waiting_bytes -= parcel_bytes(parcel);
    outbox->tally.waiting_reports--;
    outbox->tally.waiting_snapshots -= parcel->snapshot_count;
    if (is_loss) {
        outbox->tally.lost_reports++;
        outbox->tally.lost_snapshots += parcel->snapshot_count;
    }
    chapter_remove(chapter, before);
}

struct outbox *outbox_create(const struct outbox_config *config)
{
    struct outbox *outbox = calloc(1, sizeof *outbox);
    struct chapter *newest = calloc(1, sizeof *newest);
    if (!outbox || !newest) {
        free(outbox);
        free(newest);
        return NULL;
    }
    outbox->config = *config;
    if (config->spool.folder)
        set_problem(outbox, spool_recover(&outbox->config.spool, &outbox->tally, &outbox->oldest));
    if (outbox->problem)
        outbox->config.spool.folder = NULL;
    struct chapter **end = &outbox->oldest;
    for (; *end; end = &(*end)->next)
        for (const struct parcel *parcel = (*end)->first; parcel; parcel = parcel->next)
            outbox->waiting_bytes += parcel_bytes(parcel);
    *end = outbox->newest = newest;
    save_tally(outbox);
    return outbox;
}

void outbox_destroy(struct outbox *outbox)
{
    if (!outbox)
        return;
    write_held(outbox);
    if (outbox->is_unsaved)
        save_tally(outbox);
    for (const struct chapter *chapter = outbox->oldest; chapter; chapter = chapter->next)
        if (chapter->file_bytes)
            spool_sync(&outbox->config.spool, chapter->file);
    chapters_destroy(outbox->oldest);
    lh_error_free(outbox->problem);
    free(outbox);
}

void outbox_set_limit(struct outbox *outbox, size_t limit_bytes)
{
    outbox->config.limit_bytes = limit_bytes;
}

uint64_t outbox_last_sequence(const struct outbox *outbox)
{
    return outbox->tally.last_sequence;
}

bool outbox_chapter_is_over(const struct outbox *outbox, size_t coming_bytes)
{
    const struct chapter *chapter = outbox->newest;
    size_t most_bytes = LH_MIN(outbox->config.limit_bytes / CHAPTERS, (size_t)MOST_CHAPTER_BYTES);
    // While the server keeps up nothing is dropped, and a new chapter would only repeat stacks.
    return outbox->is_spoiled ||
           (chapter->first &&
            (chapter->file_bytes + chapter->held_bytes + coming_bytes >= most_bytes ||
             chapter->held_bytes >= outbox->config.memory_bytes / CHAPTERS * 2 ||
             chapter->parcel_count >= MOST_PARCELS / CHAPTERS));
}

void outbox_begin_chapter(struct outbox *outbox)
{
    // With no memory the chapter goes on, which harms nothing.
    struct chapter *chapter = calloc(1, sizeof *chapter);
    if (chapter)
        outbox->newest = outbox->newest->next = chapter;
    outbox->is_spoiled = false;
}

static void drop_unsent(struct outbox *outbox, struct chapter *chapter)
{
    struct parcel *last_sent = NULL, *parcel = chapter->first;
    for (; parcel && parcel->sequence <= outbox->tally.sent_sequence; parcel = parcel->next)
        last_sent = parcel;
    if (!parcel)
        return;
    if (!outbox->has_warned_of_drops)
        lh_log(LH_LOG_WARNING, "%s of reports wait for the server; dropping the oldest",
               lh_format_size((int64_t)outbox->waiting_bytes).text);
    outbox->has_warned_of_drops = true;
    while (chapter->last != last_sent)
        remove_parcel(outbox, chapter, last_sent, true);
    chapter_trim(chapter, &outbox->config.spool);
}

static void make_room(struct outbox *outbox)
{
    for (struct chapter *chapter = outbox->oldest; chapter != outbox->newest;
         chapter = chapter->next) {
        struct usage usage = usage_of(outbox);
        if (usage.file_bytes + usage.held_bytes <= outbox->config.limit_bytes &&
            outbox->tally.waiting_reports <= MOST_PARCELS)
            return;
        drop_unsent(outbox, chapter);
    }
}

static void bound_memory(struct outbox *outbox)
{
    for (struct chapter *chapter = outbox->oldest;
         chapter && usage_of(outbox).held_bytes > outbox->config.memory_bytes;
         chapter = chapter->next) {
        if (!chapter->held_bytes)
            continue;
        drop_unsent(outbox, chapter);
        outbox->is_spoiled |= chapter == outbox->newest;
    }
}

void outbox_count_loss(struct outbox *outbox, const struct outbox_entry *entry)
{
    outbox->tally.last_sequence = entry->sequence;
    outbox->tally.lost_reports++;
    outbox->tally.lost_snapshots += entry->snapshot_count;
    outbox->is_spoiled = true;
    save_tally(outbox);
    trace_snapshots("produced", entry->envelope, NULL);
}

void outbox_append(struct outbox *outbox, const struct outbox_entry *entry)
{
    struct spool_record record = {entry->sequence, (uint32_t)entry->snapshot_count,
                                  entry->envelope};
    if ((outbox->is_spoiled && entry->snapshot_count) ||
        !chapter_add_held(outbox->newest, &record)) {
        outbox_count_loss(outbox, entry);
        return;
    }
    outbox->waiting_bytes += parcel_bytes(outbox->newest->last);
    outbox->tally.last_sequence = entry->sequence;
    outbox->tally.waiting_reports++;
    outbox->tally.waiting_snapshots += entry->snapshot_count;
    make_room(outbox);
    write_held(outbox);
    bound_memory(outbox);
    sweep(outbox);
    save_tally(outbox);
    trace_snapshots("produced", entry->envelope, NULL);
}

/// False if it may yet be read.
static bool drop_damaged(struct outbox *outbox, struct chapter *chapter, struct parcel *before,
                         struct lh_error *why)
{
    bool is_passing = why->code == LH_UNAVAILABLE || why->code == LH_NO_MEMORY;
    struct parcel *parcel = before ? before->next : chapter->first;
    lh_log_error(is_passing || parcel->follows_damage ? LH_LOG_DEBUG : LH_LOG_WARNING, why, "%s",
                 is_passing ? "a report must wait" : "dropped a report");
    if (is_passing)
        return false;
    for (; parcel && !parcel->follows_damage; parcel = parcel->next)
        parcel->follows_damage = true;
    remove_parcel(outbox, chapter, before, true);
    outbox->is_spoiled |= chapter == outbox->newest;
    return true;
}

static bool find_next(struct outbox *outbox, uint64_t sequence, struct lh_arena *arena,
                      struct outbox_entry *entry)
{
    size_t sent_bytes = 0;
    for (struct chapter *chapter = outbox->oldest; chapter; chapter = chapter->next) {
        struct parcel *before = NULL;
        for (struct parcel *parcel; (parcel = before ? before->next : chapter->first);) {
            if (parcel->sequence <= sequence) {
                sent_bytes += parcel_bytes(parcel);
                // Were its Ack lost after a later keyframe was stored, a delta with no base would
                // pass for a repeat, and go uncounted.
                if (parcel->follows_damage || sent_bytes >= outbox->config.limit_bytes / SENT_SHARE)
                    return false;
                before = parcel;
                continue;
            }
            *entry = (struct outbox_entry){parcel->sequence, parcel->snapshot_count, {0}};
            struct lh_error *err =
                chapter_read(chapter, &outbox->config.spool, parcel, arena, &entry->envelope);
            if (!err)
                return true;
            if (!drop_damaged(outbox, chapter, before, err))
                return false;
        }
    }
    return false;
}

bool outbox_next(struct outbox *outbox, uint64_t sequence, struct lh_arena *arena,
                 struct outbox_entry *entry)
{
    struct spool_tally before = outbox->tally;
    bool is_found = find_next(outbox, sequence, arena, entry);
    if (is_found)
        outbox->tally.sent_sequence = LH_MAX(before.sent_sequence, entry->sequence);
    if (outbox->tally.lost_reports != before.lost_reports)
        sweep(outbox);
    if (memcmp(&before, &outbox->tally, sizeof before) != 0)
        save_tally(outbox);
    return is_found;
}

bool outbox_peek(const struct outbox *outbox, uint64_t sequence, struct lh_arena *arena,
                 struct outbox_entry *entry)
{
    const struct chapter *chapter = outbox->oldest;
    while (chapter && !chapter->first)
        chapter = chapter->next;
    if (!chapter || chapter->first->sequence != sequence)
        return false;
    *entry = (struct outbox_entry){sequence, chapter->first->snapshot_count, {0}};
    return lh_succeeded(
        chapter_read(chapter, &outbox->config.spool, chapter->first, arena, &entry->envelope));
}

void outbox_release(struct outbox *outbox, uint64_t sequence, bool refused, size_t orphans)
{
    for (struct chapter *chapter = outbox->oldest; chapter; chapter = chapter->next)
        while (chapter->first && chapter->first->sequence <= sequence)
            remove_parcel(outbox, chapter, NULL, refused && chapter->first->sequence == sequence);
    outbox->tally.released_sequence = LH_MAX(outbox->tally.released_sequence, sequence);
    outbox->tally.lost_snapshots += refused ? 0 : orphans;
    save_tally(outbox);
    sweep(outbox);
    if (outbox->is_unsaved) // a file system that copies on write may have room now
        save_tally(outbox);
    if (outbox_is_empty(outbox))
        outbox->has_warned_of_drops = false;
}

bool outbox_is_empty(const struct outbox *outbox)
{
    return !outbox->tally.waiting_reports;
}

struct outbox_losses outbox_losses(const struct outbox *outbox)
{
    return (struct outbox_losses){(int64_t)outbox->tally.lost_reports,
                                  (int64_t)outbox->tally.lost_snapshots};
}

struct outbox_backlog outbox_backlog(const struct outbox *outbox, uint64_t sequence)
{
    struct outbox_backlog backlog = {(int64_t)outbox->waiting_bytes,
                                     (int64_t)outbox->tally.waiting_snapshots};
    for (const struct chapter *chapter = outbox->oldest; chapter; chapter = chapter->next) {
        for (const struct parcel *parcel = chapter->first; parcel && parcel->sequence <= sequence;
             parcel = parcel->next) {
            backlog.bytes -= (int64_t)parcel_bytes(parcel);
            backlog.snapshots -= parcel->snapshot_count;
        }
    }
    return backlog;
}

const char *outbox_problem(const struct outbox *outbox)
{
    return outbox->problem ? outbox->problem->message : NULL;
}
