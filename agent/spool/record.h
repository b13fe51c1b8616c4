// The records of the spool's files. Pure. A record is a header of little-endian fields, then a
// body:
//
//    0  4  the mark 89 'L' 'H' 'S'      16  8  sequence
//    4  4  version                      24  8  checksum of the body
//    8  4  length of the body           32  8  checksum of the 32 bytes before
//   12  4  snapshots in the body
//
// Every version must keep the mark, the version and the last checksum where they are: that is how a
// later format is told from damage.
#pragma once

#include "base/reader.h"

enum { SPOOL_VERSION = 1, SPOOL_HEADER_BYTES = 40 };

struct spool_record {
    uint64_t sequence;
    uint32_t snapshot_count;
    struct lh_bytes body;
};

void spool_record_header(const struct spool_record *record, uint32_t version,
                         uint8_t header[SPOOL_HEADER_BYTES]);

/// Zeroed but for `bytes`, it is at their start.
struct spool_scan {
    struct lh_bytes bytes;
    size_t offset;          // just after the latest record
    size_t damaged_bytes;   // that were passed over
    uint32_t later_version; // 0 unless a record has one
};

/// Finds the next whole record, however much damage comes first. It borrows from the bytes.
bool spool_scan_next(struct spool_scan *scan, struct spool_record *record);
