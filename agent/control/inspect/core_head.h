// All of an ELF core that comes before its data: the headers, the notes that the kernel would
// write, and our own. Ids are those of the process's own namespace, by which debuggers find its
// threads.
#pragma once

#include "agent/control/inspect/freeze.h"
#include "agent/control/inspect/layout.h"
#include "base/buffer.h"

/// Zeroed, it is empty.
struct core_head {
    struct lh_buffer bytes; // a whole number of pages
    size_t own_note_offset;
};

/// The process must be stopped.
LH_MUST_USE struct lh_error *core_head_make(struct lh_arena *arena, pid_t pid,
                                            const struct freeze *freeze,
                                            const struct layout *layout, struct core_head *head);

/// What is missing is known only after the copy.
void core_head_set_missing(struct core_head *head, uint64_t missing_bytes);

/// About how large it will be.
uint64_t core_head_expected_bytes(const struct layout *layout, size_t threads, size_t epoll_words);

void core_head_deinit(struct core_head *head);
