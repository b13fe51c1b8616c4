// Threads that do tasks in the order in which they came. A thread starts only when it is first
// needed, so a server whose page nobody opens pays for none. Any thread.
#pragma once

#include <sys/queue.h>

#include "base/error.h"

/// Part of what it works on.
struct task {
    void (*run)(struct task *task);
    STAILQ_ENTRY(task) in_line;
};

struct crew;

LH_MUST_USE struct lh_error *crew_create(size_t most_threads, struct crew **crew);

/// Waits until all tasks are done. None may be added meanwhile.
void crew_destroy(struct crew *crew);

/// It fails only if the crew has no thread and can start none.
LH_MUST_USE struct lh_error *crew_add(struct crew *crew, struct task *task);
