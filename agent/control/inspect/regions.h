// All of a process's mappings, and how much of each is in use, from /proc/PID/smaps.
#pragma once

#include "agent/control/inject/memory.h"

struct region {
    struct span span;
    uint64_t file_offset, inode;
    const char *path; // as the kernel gives it; NULL where there is no file
    uint64_t resident_bytes, modified_bytes, swapped_bytes;
    bool is_measured; // or those three figures may be out of date
    bool is_plain;    // private memory with no file, which is no driver's
    bool is_readable, is_writable, is_code, is_shared, is_vdso;
    bool is_foreign;  // a device's or the kernel's, so that a read may have effects or mean nothing
    bool is_withheld; // by MADV_DONTDUMP
};

typedef LH_VECTOR(struct region) region_list;

/// In the order of their addresses. The kernel walks the page tables for it.
LH_MUST_USE struct lh_error *regions_read(struct lh_arena *arena, pid_t tid, region_list *regions);

/// The same from /proc/PID/maps, which takes no walk, and so measures nothing and does not know
/// what plain memory is withheld. It gives way to regions_read unless all that is not plain is
/// as it was in `earlier`.
LH_MUST_USE struct lh_error *regions_refresh(struct lh_arena *arena, pid_t tid,
                                             const region_list *earlier, region_list *regions);
