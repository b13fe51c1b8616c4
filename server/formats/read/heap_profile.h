// What the profiles of jemalloc, gperftools and pprof have in common: records that list places in
// the code, whose modules and names may come only at the file's end. Its memory follows the
// distinct stacks.
#pragma once

#include "server/formats/read/heap_builder.h"
#include "server/formats/read/memory_map.h"

enum { PROFILE_MAX_DEPTH = 512 }; // a deeper stack is cut

#define PROFILE_IS_A_DIFFERENCE                                                                    \
    "a size is negative, so this is the difference of two profiles; give both of those to "        \
    "'leakhound diff'"

struct place {
    uint64_t address;               // the return address minus one; 0 where unknown
    uint64_t function_start;        // in the ELF file; 0 where unknown
    const struct mapped_code *code; // NULL to look for it by the address
    struct lh_frame *named;         // innermost first, by the file itself
    uint32_t named_count;
    size_t uses;
    struct lh_stack frames; // the outcome
};

/// Set both `reading`s and zero the rest.
struct heap_profile {
    struct reading *reading;
    struct memory_map map;
    struct lh_map places, sums_by_hash;
    LH_VECTOR(struct place *) used;
    LH_VECTOR(struct profile_sum *) sums;
    struct place *stack[PROFILE_MAX_DEPTH]; // of the record being read, innermost first
    size_t depth;                           // also of what was cut
    size_t stack_bytes;                     // against the limit
};

#define PROFILE_OF(source)                                                                         \
    {                                                                                              \
        .reading = (source), .map = {.reading = (source) }                                         \
    }

void heap_profile_deinit(struct heap_profile *profile);

/// The place that the reader knows by `key`, which is zeroed if it is new.
LH_MUST_USE struct lh_error *heap_profile_place(struct heap_profile *profile, uint64_t key,
                                                struct place **place);

/// Gives the place that many frames, for the reader to name.
LH_MUST_USE struct lh_error *heap_profile_make_names(struct heap_profile *profile,
                                                     struct place *place, size_t count);

/// A name to keep until the file's end; NULL if it is empty.
LH_MUST_USE struct lh_error *heap_profile_text(struct heap_profile *profile, struct lh_bytes text,
                                               const char **kept);

/// Adds a caller to the stack of the record being read.
void heap_profile_push(struct heap_profile *profile, struct place *place);

/// Ends that record. Its `stack` is not used.
LH_MUST_USE struct lh_error *heap_profile_add(struct heap_profile *profile,
                                              struct heap_record record);

/// The chance that a block is sampled, with a mean gap of `sample_bytes`.
double sampling_chance(double block_bytes, int64_t sample_bytes);

/// Names the places and adds the snapshot. A service that the user gave wins over the program's
/// name.
LH_MUST_USE struct lh_error *heap_profile_finish(struct heap_profile *profile,
                                                 struct heap_origin origin);
