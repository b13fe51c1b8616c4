// Gathers the events in which a .NET runtime describes its heap, and judges whether they are all
// there. Objects and references come as two lists: each object takes the next so many references.
// So one lost event gives all later references to the wrong objects. Pure.
#pragma once

#include <stdlib.h>

#include "agent/managed/gc_times.h"
#include "base/map.h"
#include "proto/pb.h"

/// The objects of one type and size.
struct gc_sort {
    uint32_t type; // an index into `type_names`
    uint64_t bytes, count;
};

struct gc_root {
    Lh__HeapRoot__Kind kind;
    uint64_t object;
    uint64_t slot; // of a static: where the reference is kept
    char *field;   // likewise its name
};

/// A dependent handle: the value lives as long as the key does.
struct gc_dependence {
    uint64_t key, value;
};

/// Set `keeps_objects` and zero the rest.
struct gc_dump {
    bool keeps_objects; // without it there are only sorts, and memory does not follow the heap

    struct lh_arena arena;
    struct lh_map type_by_id, sort_by_key; // to 1 + an index
    LH_VECTOR(char *) type_names;          // NULL until it has come
    LH_VECTOR(struct gc_sort) sorts;
    struct gc_times times;
    uint64_t heap_bytes, object_count, references_claimed, reference_count;
    uint32_t object_events, reference_events;
    bool is_out_of_order;

    // These are on the heap, so that they grow in place and can go one by one.
    LH_VECTOR(uint64_t) addresses, references;
    LH_VECTOR(uint32_t) object_sorts, reference_counts;
    LH_VECTOR(struct gc_root) roots;
    LH_VECTOR(struct gc_dependence) dependences;
};

void gc_dump_deinit(struct gc_dump *dump);

/// Frees one of the lists that are on the heap.
#define GC_DUMP_DROP(list) (free((list)->items), memset(list, 0, sizeof *(list)))

/// A nettrace_event_fn whose owner is the dump.
LH_MUST_USE struct lh_error *gc_dump_take(void *owner, const struct nettrace_event *event);

/// NULL if it is complete, and only then may it be used. Otherwise what is wrong, as a clause.
const char *gc_dump_flaw(const struct gc_dump *dump, uint64_t lost_events);

/// As nettrace_read_text. Generic types may differ only far into their names, so one that is cut
/// ends in a hash of it all.
char *gc_dump_read_type_name(struct lh_reader *in, struct lh_arena *arena);
