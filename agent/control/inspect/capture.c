#include "agent/control/inspect/capture.h"

#include <errno.h>
#include <signal.h>

#include "agent/control/inspect/copy.h"
#include "agent/control/inspect/core_head.h"
#include "agent/control/inspect/stopwatch.h"
#include "base/units.h"

/// Time to let the threads go in an orderly way, before the kernel does it.
enum { GRACE_US = 250000, GRACE_US_A_THREAD = 100 };

struct pause {
    const struct subject *subject;
    int64_t max_pause_ms, deadline_us;
    struct lh_arena arena;
    struct freeze freeze;
    struct memory memory;
    struct layout layout;
    struct core_head head;
    struct copy copy;
};

static struct lh_error *set_death_timer(int64_t at_us, timer_t *timer)
{
    struct sigevent death = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
    struct itimerspec when = {.it_value = stopwatch_timespec(at_us)};
    if (timer_create(CLOCK_MONOTONIC, &death, timer) != 0 ||
        timer_settime(*timer, TIMER_ABSTIME, &when, NULL) != 0)
        return lh_error_errno(errno, "cannot set the timer that limits the pause");
    return NULL;
}

static struct lh_error *overran(const struct pause *pause)
{
    return lh_error_new(LH_LIMIT,
                        "the copy was broken off at the longest pause allowed, %s, and the process "
                        "runs on; on a drained node, allow more with --max-pause",
                        lh_format_duration(pause->max_pause_ms).text);
}

static struct lh_error *stop_and_copy(struct pause *pause, struct sink *sink)
{
    const struct subject *subject = pause->subject;
    LH_TRY(freeze_begin(&pause->arena, subject->pid, &subject->threads, pause->deadline_us,
                        &pause->freeze));
    if (memory_is_gone(&subject->memory))
        return threads_ended();
    pause->memory = (struct memory){pause->freeze.threads.items[0].facts.tid, subject->memory.fd};
    LH_TRY(layout_make(&pause->arena, pause->memory.tid, subject->withholds, &subject->regions,
                       &pause->layout));
    LH_TRY(
        core_head_make(&pause->arena, subject->pid, &pause->freeze, &pause->layout, &pause->head));
    LH_TRY(sink_reserve(sink, pause->head.bytes.len + pause->layout.data_bytes));
    pause->copy = (struct copy){.memory = &pause->memory,
                                .layout = &pause->layout,
                                .sink = sink,
                                .sink_offset = pause->head.bytes.len,
                                .step = 1,
                                .count = copy_chunks_of(&pause->layout)};
    if (!copy_run(&pause->copy, pause->deadline_us))
        return overran(pause);
    // The kernel may empty a killed process's memory while that can still be read.
    return freeze_holds(&pause->freeze) ? NULL : threads_ended();
}

static struct lh_error *write_head(struct pause *pause, const struct sink *sink)
{
    core_head_set_missing(&pause->head, pause->layout.missing_bytes + pause->copy.missing_bytes);
    int errnum = sink_write(sink, 0, lh_buffer_bytes(&pause->head.bytes));
    return errnum ? lh_error_errno(errnum, "cannot write its core") : NULL;
}

struct lh_error *capture_take(const struct subject *subject, int64_t max_pause_ms,
                              struct sink *sink, struct capture *capture)
{
    int64_t began_us = stopwatch_us();
    struct pause pause = {.subject = subject,
                          .max_pause_ms = max_pause_ms,
                          .deadline_us = began_us + max_pause_ms * MILLISECOND_US};
    int64_t grace_us = GRACE_US + (int64_t)subject->threads.count * GRACE_US_A_THREAD;
    timer_t timer;
    LH_TRY(set_death_timer(pause.deadline_us + grace_us, &timer));
    struct lh_error *error = stop_and_copy(&pause, sink);
    if (freeze_end(&pause.freeze))
        timer_delete(timer);
    *capture = (struct capture){.core_bytes = pause.head.bytes.len + pause.layout.data_bytes,
                                .pause_us = stopwatch_us() - began_us};
    struct lh_error *of_copy = copy_finish(&pause.copy);
    if (error)
        lh_error_free(of_copy);
    else
        error = of_copy ? of_copy : write_head(&pause, sink);
    core_head_deinit(&pause.head);
    lh_arena_deinit(&pause.arena);
    return error;
}
