// The parts that the text profiles of jemalloc, gperftools and Go share.
#pragma once

#include "server/formats/read/heap_profile.h"

/// Whether a line of the head begins with `header`.
bool text_profile_has_header(struct lh_bytes head, const char *header);

/// Reads on to that line and gives the rest of it. Above it may be the names that jeprof's and
/// pprof's --raw put there, and the program's own, which is left in `origin`.
LH_MUST_USE struct lh_error *text_profile_begin(struct heap_profile *profile, const char *header,
                                                struct heap_origin *origin, struct lh_bytes *rest);

/// Live blocks, before un-sampling.
struct raw_counts {
    uint64_t count, bytes;
};

/// Takes "COUNT: BYTES [COUNT: BYTES]" off the line; the second pair includes what was freed.
LH_MUST_USE struct lh_error *text_profile_take_counts(struct lh_bytes *line,
                                                      struct raw_counts *live);

/// Pushes each of the return addresses that make up `line`.
LH_MUST_USE struct lh_error *text_profile_push_addresses(struct heap_profile *profile,
                                                         struct lh_bytes line);

/// Un-samples the record being read, and ends it.
LH_MUST_USE struct lh_error *text_profile_add(struct heap_profile *profile, struct raw_counts live,
                                              int64_t sample_bytes);

/// Whether the memory map follows the line.
bool text_profile_map_follows(struct lh_bytes line);

/// The file's name without its folder, and without ".heap" and all after; empty if it lacks that.
struct lh_bytes text_profile_stem(const struct hints *hints);

/// Takes `separator` and a decimal number off the end of a stem.
bool stem_take_number(struct lh_bytes *stem, const char *separator, int64_t *number);

/// The mean gap between samples, which ends a header. It is at least 1.
LH_MUST_USE struct lh_error *text_profile_read_gap(struct lh_bytes line, int64_t *sample_bytes);
