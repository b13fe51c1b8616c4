#include "agent/spool/recovery.h"

#include <inttypes.h>
#include <stdlib.h>

#include "agent/spool/trace.h"
#include "base/log.h"
#include "base/text.h"
#include "base/units.h"

enum { MOST_FILE_BYTES = 256 * LH_MIB }; // far more than a chapter grows to

struct recovery {
    struct spool *spool;
    struct spool_tally tally;
    struct chapter *chapters, **end;
    uint64_t latest_sequence, reports, snapshots; // found so far
    size_t damaged_bytes;
};

static void recovery_deinit(struct recovery *recovery)
{
    chapters_destroy(recovery->chapters);
}

static void count(struct recovery *recovery, const struct spool_record *record)
{
    struct spool_tally *tally = &recovery->tally;
    recovery->latest_sequence = record->sequence;
    recovery->reports++;
    recovery->snapshots += record->snapshot_count;
    if (record->sequence <= tally->last_sequence)
        return;
    // The agent ended between the record and the tally.
    tally->last_sequence = record->sequence;
    tally->waiting_reports++;
    tally->waiting_snapshots += record->snapshot_count;
}

static struct lh_error *read_chapter(struct recovery *recovery, struct chapter *chapter)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    struct spool_scan scan = {0};
    LH_TRY(spool_read(recovery->spool, chapter->file, 0,
                      LH_MIN(chapter->file_bytes, (size_t)MOST_FILE_BYTES), &arena, &scan.bytes));
    uint64_t expected = chapter->file;
    bool has_gap = false;
    for (struct spool_record record; spool_scan_next(&scan, &record);) {
        has_gap |= record.sequence != expected;
        expected = record.sequence + 1;
        if (record.sequence <= recovery->latest_sequence || record.sequence > INT64_MAX)
            continue;
        struct parcel *parcel =
            chapter_add_filed(chapter, &record, scan.offset - record.body.len - SPOOL_HEADER_BYTES);
        LH_TRY_ALLOC(parcel);
        parcel->follows_damage = has_gap;
        count(recovery, &record);
        trace_snapshots("recovered", record.body, NULL);
    }
    recovery->damaged_bytes += scan.damaged_bytes;
    return spool_check_version(recovery->spool, &scan);
}

/// One file that cannot be read must not keep the agent from using the folder.
static struct lh_error *tolerate(struct lh_error *err, const char *outcome)
{
    if (!err || err->code == LH_UNSUPPORTED || err->code == LH_NO_MEMORY ||
        err->code == LH_UNAVAILABLE || err->code == LH_DENIED)
        return err;
    lh_log_error(LH_LOG_WARNING, err, "%s", outcome);
    return NULL;
}

static void count_missing(struct recovery *recovery)
{
    struct spool_tally *tally = &recovery->tally;
    uint64_t reports = tally->waiting_reports - LH_MIN(tally->waiting_reports, recovery->reports);
    uint64_t snapshots =
        tally->waiting_snapshots - LH_MIN(tally->waiting_snapshots, recovery->snapshots);
    tally->lost_reports += reports;
    tally->lost_snapshots += snapshots;
    tally->waiting_reports = recovery->reports;
    tally->waiting_snapshots = recovery->snapshots;
    if (reports || recovery->damaged_bytes)
        lh_log(LH_LOG_WARNING,
               "the spool has %s of damage, and lacks %" PRIu64 " report%s with %" PRIu64
               " snapshot%s",
               lh_format_size((int64_t)recovery->damaged_bytes).text, reports, lh_plural(reports),
               snapshots, lh_plural(snapshots));
    if (recovery->reports)
        lh_log(LH_LOG_INFO, "the spool holds %" PRIu64 " report%s with %" PRIu64 " snapshot%s",
               recovery->reports, lh_plural(recovery->reports), recovery->snapshots,
               lh_plural(recovery->snapshots));
}

static void remove_spent(struct recovery *recovery)
{
    for (struct chapter **place = &recovery->chapters, *chapter; (chapter = *place);) {
        if (chapter->first) {
            place = &chapter->next;
            continue;
        }
        spool_cut(recovery->spool, chapter->file, 0);
        *place = chapter->next;
        free(chapter);
    }
}

struct lh_error *spool_recover(struct spool *spool, struct spool_tally *tally,
                               struct chapter **chapters)
{
    LH_AUTO(recovery_deinit) struct recovery recovery = {.spool = spool};
    recovery.end = &recovery.chapters;
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    spool_files files = {0};
    LH_TRY(spool_list(spool, &arena, &files));
    LH_TRY(tolerate(spool_load_tally(spool, &recovery.tally),
                    "the count of dropped snapshots starts again"));
    recovery.latest_sequence = recovery.tally.released_sequence;
    for (size_t i = 0; i < files.count; i++) {
        struct chapter *chapter = *recovery.end = calloc(1, sizeof *chapter);
        LH_TRY_ALLOC(chapter);
        recovery.end = &chapter->next;
        chapter->file = files.items[i];
        chapter->file_bytes = spool_size(spool, chapter->file);
        LH_TRY(tolerate(read_chapter(&recovery, chapter), "dropping a file of the spool"));
    }
    count_missing(&recovery);
    remove_spent(&recovery);
    *tally = recovery.tally;
    *chapters = recovery.chapters;
    recovery.chapters = NULL;
    return NULL;
}
