// A run of reports that needs none of the unsent ones before it: the unit that is dropped at the
// cap, and one file of the spool. Those that the disk has not taken are its last, and in memory.
#pragma once

#include "agent/spool/spool.h"

struct parcel {
    struct parcel *next;
    uint64_t sequence;
    size_t offset; // of its record in the file
    uint8_t *held; // the envelope, until it is in the file
    uint32_t envelope_bytes, snapshot_count;
    bool follows_damage; // so it may have deltas with no base
};

struct chapter {
    struct chapter *next;
    struct parcel *first, *last;
    uint64_t file; // the sequence of the file's first record
    size_t file_bytes, held_bytes, parcel_count;
};

static inline size_t parcel_bytes(const struct parcel *parcel)
{
    return SPOOL_HEADER_BYTES + (size_t)parcel->envelope_bytes;
}

/// Adds a record that is in the file at `offset`. NULL if there is no memory.
LH_MUST_USE struct parcel *chapter_add_filed(struct chapter *chapter,
                                             const struct spool_record *record, size_t offset);

/// Adds a copy, in memory. False if there is none.
LH_MUST_USE bool chapter_add_held(struct chapter *chapter, const struct spool_record *record);

/// Moves held parcels to the file, in order, and takes their size from `*room_bytes`. It stops at
/// the first that is too large or fails.
LH_MUST_USE struct lh_error *chapter_write(struct chapter *chapter, const struct spool *spool,
                                           size_t *room_bytes);

/// The envelope is valid while the arena and the parcel are. Errors are those of spool_read.
LH_MUST_USE struct lh_error *chapter_read(const struct chapter *chapter, const struct spool *spool,
                                          const struct parcel *parcel, struct lh_arena *arena,
                                          struct lh_bytes *envelope);

/// Frees the parcel that follows `before`, or with NULL the first. The file keeps its record.
void chapter_remove(struct chapter *chapter, struct parcel *before);

/// Cuts the file off after the last parcel, or removes it if it has none.
void chapter_trim(struct chapter *chapter, const struct spool *spool);

/// Frees a list of chapters, and leaves their files.
void chapters_destroy(struct chapter *first);
