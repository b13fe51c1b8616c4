// Reads words for the unwinder without ever faulting: freely within the thread's own stack, and
// elsewhere only after asking the kernel. Any thread.
#pragma once

#include "agent/probe/system.h"

struct readable {
    uintptr_t origin; // a stack pointer
    size_t room_bytes;
    uintptr_t checked_page;
    bool has_strayed; // from the room above the origin
};

/// Call before anything below: on the main thread, unless the probe was loaded late.
void readable_start(void);

/// How many bytes from `sp` up are the thread's own stack; 0 on a fiber or a signal stack.
size_t readable_room_above(uintptr_t sp);

static inline uintptr_t readable_page_of(uintptr_t address)
{
    return address & -(uintptr_t)ARCH_SMALLEST_PAGE_BYTES;
}

static inline struct readable readable_from(uintptr_t sp)
{
    return (struct readable){
        .origin = sp, .room_bytes = readable_room_above(sp), .checked_page = UINTPTR_MAX};
}

static inline bool readable_is_at_home(const struct readable *memory, uintptr_t address)
{
    return address - memory->origin < memory->room_bytes;
}

/// False for an address that is unreadable or not aligned.
static inline bool readable_word(struct readable *memory, uintptr_t address, uintptr_t *word)
{
    if (LH_UNLIKELY(address % sizeof *word))
        return false;
    if (LH_UNLIKELY(!readable_is_at_home(memory, address))) {
        memory->has_strayed = true;
        if (readable_page_of(address) != memory->checked_page && !system_is_readable(address))
            return false;
        memory->checked_page = readable_page_of(address);
    }
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it was found to be readable
    *word = *(const uintptr_t *)address;
    return true;
}
