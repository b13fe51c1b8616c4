#include "agent/spool/chapter.h"

#include <stdlib.h>

struct parcel *chapter_add_filed(struct chapter *chapter, const struct spool_record *record,
                                 size_t offset)
{
    struct parcel *parcel = malloc(sizeof *parcel);
    if (!parcel)
        return NULL;
    *parcel = (struct parcel){.sequence = record->sequence,
                              .offset = offset,
                              .envelope_bytes = (uint32_t)record->body.len,
                              .snapshot_count = record->snapshot_count};
    *(chapter->last ? &chapter->last->next : &chapter->first) = parcel;
    chapter->last = parcel;
    chapter->parcel_count++;
    return parcel;
}

bool chapter_add_held(struct chapter *chapter, const struct spool_record *record)
{
    uint8_t *copy = malloc(record->body.len + 1);
    struct parcel *parcel = copy ? chapter_add_filed(chapter, record, 0) : NULL;
    if (!parcel) {
        free(copy);
        return false;
    }
    parcel->held = memcpy(copy, record->body.data, record->body.len);
    chapter->held_bytes += parcel_bytes(parcel);
    return true;
}

static void let_go(struct chapter *chapter, struct parcel *parcel)
{
    if (parcel->held)
        chapter->held_bytes -= parcel_bytes(parcel);
    free(parcel->held);
    parcel->held = NULL;
}

struct lh_error *chapter_write(struct chapter *chapter, const struct spool *spool,
                               size_t *room_bytes)
{
    bool is_only_last = chapter->last && chapter->held_bytes == parcel_bytes(chapter->last);
    struct parcel *parcel = is_only_last ? chapter->last : chapter->first;
    for (; parcel && chapter->held_bytes; parcel = parcel->next) {
        if (!parcel->held)
            continue;
        if (parcel_bytes(parcel) > *room_bytes)
            return lh_error_new(LH_LIMIT,
                                "spool-size is too small for one snapshot and its stacks");
        if (!chapter->file_bytes)
            chapter->file = parcel->sequence;
        struct spool_record record = {
            parcel->sequence, parcel->snapshot_count, {parcel->held, parcel->envelope_bytes}};
        LH_TRY(spool_append(spool, chapter->file, chapter->file_bytes, &record));
        let_go(chapter, parcel);
        parcel->offset = chapter->file_bytes;
        chapter->file_bytes += parcel_bytes(parcel);
        *room_bytes -= parcel_bytes(parcel);
    }
    return NULL;
}

struct lh_error *chapter_read(const struct chapter *chapter, const struct spool *spool,
                              const struct parcel *parcel, struct lh_arena *arena,
                              struct lh_bytes *envelope)
{
    *envelope = (struct lh_bytes){parcel->held, parcel->envelope_bytes};
    if (parcel->held)
        return NULL;
    struct spool_scan scan = {0};
    LH_TRY(
        spool_read(spool, chapter->file, parcel->offset, parcel_bytes(parcel), arena, &scan.bytes));
    struct spool_record record;
    if (!spool_scan_next(&scan, &record) || record.sequence != parcel->sequence)
        return lh_error_new(LH_MALFORMED, "its record in %s is damaged", spool->folder);
    *envelope = record.body;
    return NULL;
}

void chapter_remove(struct chapter *chapter, struct parcel *before)
{
    struct parcel **place = before ? &before->next : &chapter->first, *parcel = *place;
    *place = parcel->next;
    if (!parcel->next)
        chapter->last = before;
    chapter->parcel_count--;
    let_go(chapter, parcel);
    free(parcel);
}

void chapter_trim(struct chapter *chapter, const struct spool *spool)
{
    size_t end = 0;
    for (const struct parcel *parcel = chapter->first; parcel && !parcel->held;
         parcel = parcel->next)
        end = parcel->offset + parcel_bytes(parcel);
    if (end < chapter->file_bytes)
        spool_cut(spool, chapter->file, end);
    chapter->file_bytes = end;
}

void chapters_destroy(struct chapter *first)
{
    for (struct chapter *next; first; first = next) {
        next = first->next;
        while (first->first)
            chapter_remove(first, NULL);
        free(first);
    }
}
