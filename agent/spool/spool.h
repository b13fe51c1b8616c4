// The spool's folder: files of records, each named by a number, and the tally. It holds nothing
// open, so a disk that comes back needs no notice. It syncs only when asked: what the kernel has
// taken outlives a kill, and what is removed within seconds never reaches the disk. One thread.
#pragma once

#include <sys/types.h>

#include "agent/spool/record.h"
#include "base/vector.h"

/// What the reports themselves cannot tell, least of all those that are gone.
struct spool_tally {
    uint64_t last_sequence, sent_sequence, released_sequence;
    uint64_t waiting_reports, waiting_snapshots;
    uint64_t lost_reports, lost_snapshots;
};

struct spool {
    const char *folder;
    int (*write_at)(int fd, uint64_t offset, struct lh_bytes bytes); // NULL for lh_write_at
    uint64_t tallies_written;
};

typedef LH_VECTOR(uint64_t) spool_files;

/// In rising order. A folder that is absent has none.
LH_MUST_USE struct lh_error *spool_list(const struct spool *spool, struct lh_arena *arena,
                                        spool_files *files);

/// Of the file; 0 if it is absent.
size_t spool_size(const struct spool *spool, uint64_t file);

/// LH_UNAVAILABLE or LH_NO_MEMORY if trying again may work.
LH_MUST_USE struct lh_error *spool_read(const struct spool *spool, uint64_t file, size_t offset,
                                        size_t len, struct lh_arena *arena, struct lh_bytes *bytes);

/// `offset` is the file's end. After a failure it still is.
LH_MUST_USE struct lh_error *spool_append(const struct spool *spool, uint64_t file, size_t offset,
                                          const struct spool_record *record);

/// Keeps the first `len` bytes; with none, removes the file.
void spool_cut(const struct spool *spool, uint64_t file, size_t len);

/// Zeroes if there is none. LH_UNSUPPORTED if it is of a later version, LH_MALFORMED if damaged.
LH_MUST_USE struct lh_error *spool_load_tally(struct spool *spool, struct spool_tally *tally);

/// Overwrites the older of two copies, so it needs no free space and a torn write costs one step.
LH_MUST_USE struct lh_error *spool_save_tally(struct spool *spool, const struct spool_tally *tally);

/// Waits until the file and the tally are on the disk.
void spool_sync(const struct spool *spool, uint64_t file);

/// LH_UNSUPPORTED if the scan has met a later version.
LH_MUST_USE struct lh_error *spool_check_version(const struct spool *spool,
                                                 const struct spool_scan *scan);
