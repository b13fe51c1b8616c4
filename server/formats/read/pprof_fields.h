// Walks the outermost fields of a pprof profile, so that they can be unpacked one at a time. A
// whole profile could unpack to fifty times its size.
#pragma once

#include "base/reader.h"

/// As in pprof.proto.
enum pprof_field_number {
    PPROF_COLUMN = 1,
    PPROF_SAMPLE = 2,
    PPROF_MAPPING = 3,
    PPROF_LOCATION = 4,
    PPROF_FUNCTION = 5,
    PPROF_STRING = 6,
    PPROF_TIME = 9,
    PPROF_DURATION = 10,
    PPROF_PERIOD_TYPE = 11,
    PPROF_PERIOD = 12,
};

struct pprof_field {
    uint64_t number;
    bool has_bytes; // or else a value
    struct lh_bytes bytes;
    uint64_t value;
};

/// False at the end, and where the bytes are no field, which marks `in` as failed.
bool pprof_next_field(struct lh_reader *in, struct pprof_field *field);

/// The format has no magic number, but its fields must be whole up to the first of its columns.
bool pprof_is_profile(struct lh_bytes head);
