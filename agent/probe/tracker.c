#include "agent/probe/tracker.h"

#include "agent/probe/blocks.h"
#include "agent/probe/image.h"
#include "agent/probe/lock.h"
#include "agent/probe/mirror.h"
#include "agent/probe/modules.h"
#include "agent/probe/postponed.h"
#include "agent/probe/settings.h"
#include "agent/probe/shortcuts.h"
#include "agent/probe/stack_pool.h"
#include "agent/probe/walks.h"

enum { PUBLISH_RETRY_MS = 1000 };
enum { DESCRIPTOR_CHECKS_PER_AGE = 8, LONGEST_DESCRIPTOR_CHECK_MS = 250 };

/// What the agent last asked for. It outlives a fork and a ledger.
static struct {
    uint32_t sample_bytes, fallback_sample_bytes;
    int64_t deadline_boot_ms;
} order;

static int64_t tick_ns; // of the coarse clock, when the precise one was last read
static uint32_t slice_s;
static int64_t next_publish_boot_ms, next_check_boot_ms;
static PROBE_THREAD_LOCAL volatile bool is_moving; // see tables.h

bool tracker_start(void)
{
    if (!system_start())
        return false;
    settings_read();
    image_start();
    unwind_start();
    modules_start();
    blocks_start();
    probe_tables.is_moving_offset = (char *)&is_moving - arch_thread_pointer();
    order.sample_bytes = settings.sample_bytes;
    order.deadline_boot_ms = settings.deadline_boot_ms;
    if (!lock_start() || !mirror_start())
        return false;
    mirror_write_order(order.sample_bytes, order.deadline_boot_ms, 0);
    return true;
}

uint32_t tracker_sample_bytes(void)
{
    return PROBE_LOAD(order.sample_bytes);
}

static void set_sample_bytes(uint32_t sample_bytes)
{
    PROBE_STORE(order.sample_bytes, sample_bytes);
    mirror_write_order(sample_bytes, order.deadline_boot_ms, order.fallback_sample_bytes);
}

static uint32_t clamp_sample_bytes(int64_t sample_bytes)
{
    return (uint32_t)(sample_bytes < 0 ? 0 : LH_MIN(sample_bytes, LEDGER_MAX_SAMPLE_BYTES));
}

static PROBE_RARE void obey(const struct ledger_control *control)
{
    order.deadline_boot_ms = control->deadline_boot_ms;
    order.fallback_sample_bytes = clamp_sample_bytes(control->fallback_sample_bytes);
    set_sample_bytes(clamp_sample_bytes(control->sample_bytes));
    tick_ns = 0; // the deadline may have passed already
}

static PROBE_OUT_OF_LINE void on_tick(void)
{
    int64_t now_boot_ms = system_now_ms(CLOCK_BOOTTIME);
    int64_t age_ms = now_boot_ms - mirror_observed_since_boot_ms();
    slice_s = (uint32_t)(LH_MAX(age_ms, 0) / 1000 & -ledger_cohort_seconds(age_ms));
    if (order.deadline_boot_ms && now_boot_ms >= order.deadline_boot_ms) {
        order.deadline_boot_ms = 0;
        set_sample_bytes(order.fallback_sample_bytes);
    }
    if (now_boot_ms < next_publish_boot_ms ||
        (now_boot_ms < next_check_boot_ms && !mirror_is_behind()))
        return;
    // A check is a system call, and it is young processes that close all their descriptors.
    next_check_boot_ms =
        now_boot_ms + LH_MIN(age_ms / DESCRIPTOR_CHECKS_PER_AGE, LONGEST_DESCRIPTOR_CHECK_MS);
    if (mirror_needs_ledger() && !mirror_publish(rows_mirror_all))
        next_publish_boot_ms = now_boot_ms + PUBLISH_RETRY_MS;
}

/// The coarse clock is cheap enough for every block of exact mode, and moves every few ms.
static inline void tend(void)
{
    struct ledger_control control;
    if (LH_UNLIKELY(mirror_read_order(&control)))
        obey(&control);
    int64_t now_ns = system_now_ns(CLOCK_MONOTONIC_COARSE);
    if (LH_UNLIKELY(now_ns != tick_ns)) {
        tick_ns = now_ns;
        on_tick();
    }
}

static inline void forget(uintptr_t address, struct freed_block *freed)
{
    if (freed)
        is_moving = true; // before the block leaves the tables
    struct sample sample = blocks_remove(address);
    if (freed)
        is_moving = sample.row && sample.row->key.kind == LEDGER_HEAP;
    if (!sample.row)
        return;
    if (freed) {
        struct stack *stack = sample.row->key.stack;
        *freed = (struct freed_block){sample.row->key, sample.block_bytes, !stack->is_permanent};
        stack_hold(stack);
    }
    rows_subtract(sample.row, sample.block_bytes, true);
}

static void forget_marked(uintptr_t marked)
{
    forget(marked, NULL);
}

static PROBE_RARE void begin_process(void)
{
    mirror_begin_process();
    tick_ns = next_publish_boot_ms = next_check_boot_ms = 0;
    lock_claim_process();
}

static inline bool enter(void)
{
    if (LH_UNLIKELY(!lock_take()))
        return false;
    if (LH_UNLIKELY(lock_is_in_new_process()))
        begin_process();
    if (postponed_is_waiting())
        postponed_apply(forget_marked);
    return true;
}

bool tracker_enter(void)
{
    return enter();
}

void tracker_tend(void)
{
    if (enter()) {
        tend();
        lock_release();
    }
}

/// Takes a block that has been added to `row`, or that had no room there if that is NULL.
static inline void hold(uintptr_t address, struct row *row, uint64_t bytes)
{
    if (LH_LIKELY(row &&
                  blocks_add(address, (struct sample){row, bytes}, row->key.birth.sample_bytes)))
        return;
    if (row)
        rows_subtract(row, bytes, false);
    mirror_count_lost(1);
}

static inline void record(uintptr_t address, size_t bytes, uint32_t sample_bytes,
                          struct stack *stack)
{
    tend();
    // An earlier block at this address was freed by some call that the probe does not see.
    forget(address, NULL);
    struct birth birth = {mirror_lineage(), slice_s, sample_bytes};
    hold(address, stack ? rows_add(stack, LEDGER_HEAP, birth, bytes) : NULL, bytes);
    is_moving = false;
    if (LH_UNLIKELY(mirror_is_behind()))
        on_tick();
}

static PROBE_OUT_OF_LINE bool enter_with_stack_by(struct walk *walk, const struct frame *caller,
                                                  const uint32_t *shortcut_place,
                                                  struct stack **stack)
{
    unwind(caller, walk);
    if (!enter())
        return false;
    *stack = stacks_intern(walk, shortcut_place ? STACK_FOR_GOOD : STACK_WHILE_HELD, rows_evict);
    if (*stack && shortcut_place)
        shortcuts_add(*shortcut_place, *stack, walk);
    return true;
}

static PROBE_RARE bool enter_with_stack_by_own_walk(const struct frame *caller,
                                                    const uint32_t *shortcut_place,
                                                    struct stack **stack)
{
    struct walk walk = {0};
    return enter_with_stack_by(&walk, caller, shortcut_place, stack);
}

/// Unwinds, and only then takes the lock. `shortcut_place` may be NULL, and so may the stack,
/// which the caller holds.
static bool enter_with_stack(const struct frame *caller, const uint32_t *shortcut_place,
                             struct stack **stack)
{
    struct walk *walk = walks_borrow();
    if (!walk)
        return enter_with_stack_by_own_walk(caller, shortcut_place, stack);
    unwind_prefetch(walk);
    bool has_entered = enter_with_stack_by(walk, caller, shortcut_place, stack);
    walks_give_back(walk);
    return has_entered;
}

static PROBE_OUT_OF_LINE void unwind_and_record(uintptr_t address, size_t bytes,
                                                uint32_t sample_bytes, const struct frame *caller,
                                                uint32_t shortcut_place)
{
    struct stack *stack;
    if (!enter_with_stack(caller, blocks_are_dense(sample_bytes) ? &shortcut_place : NULL,
                          &stack)) {
        mirror_count_lost(1);
        return;
    }
    record(address, bytes, sample_bytes, stack);
    if (stack)
        stack_release(stack);
    lock_release();
}

__attribute__((flatten)) void tracker_note_birth(const void *block, size_t bytes,
                                                 uint32_t sample_bytes, const struct frame *caller)
{
    // Where samples are rare, shortcuts would save too little to be worth their memory.
    uint32_t place = 0;
    struct stack *stack = blocks_are_dense(sample_bytes) ? shortcuts_find(caller, &place) : NULL;
    if (!stack) {
        unwind_and_record((uintptr_t)block, bytes, sample_bytes, caller, place);
    } else if (enter()) {
        record((uintptr_t)block, bytes, sample_bytes, stack);
        lock_release();
    } else {
        mirror_count_lost(1);
    }
}

__attribute__((flatten)) static PROBE_OUT_OF_LINE void enter_and_forget(uintptr_t address,
                                                                        struct freed_block *freed)
{
    if (enter()) {
        forget(address, freed);
        lock_release();
    } else {
        postponed_add_free(address);
    }
}

__attribute__((flatten)) void tracker_note_free(const void *block, struct freed_block *freed)
{
    // A busy block may share its page with a sample for days, and must not take the lock each time.
    if (block && (tracker_sample_bytes() == 1 || !blocks_surely_lack((uintptr_t)block)))
        enter_and_forget((uintptr_t)block, freed);
}

PROBE_RARE void tracker_undo_free(const void *block, const struct freed_block *freed)
{
    if (enter()) {
        hold((uintptr_t)block, rows_put_back(&freed->key, freed->bytes), freed->bytes);
        stack_release(freed->key.stack);
        lock_release();
    } else {
        mirror_count_lost(1);
    }
}

void tracker_note_free_of_all(struct address_range blocks)
{
    for (uintptr_t at = blocks.start, end = at + blocks.bytes, page_end; at < end; at = page_end) {
        page_end = LH_MIN(end, ((at >> BLOCKS_FILTER_SHIFT) + 1) << BLOCKS_FILTER_SHIFT);
        if (!blocks_may_hold((void *)at))
            continue;
        if (!enter()) {
            mirror_count_lost(1);
            continue;
        }
        for (uintptr_t address; (address = blocks_find_between(at, page_end));)
            forget(address, NULL);
        lock_release();
    }
}

PROBE_OUT_OF_LINE struct stack *tracker_current_stack(void)
{
    if (!tracker_sample_bytes()) {
        tracker_tend(); // a program that never calls malloc has no other way to hear an order
        if (!tracker_sample_bytes())
            return NULL;
    }
    struct frame caller = ARCH_CALLER();
    struct stack *stack = NULL;
    if (enter_with_stack(&caller, NULL, &stack))
        lock_release();
    if (!stack)
        mirror_count_lost(1);
    return stack;
}

PROBE_OUT_OF_LINE void tracker_release_stack(struct stack *stack)
{
    if (enter()) { // or else it is kept for good
        stack_release(stack);
        lock_release();
    }
}

struct row *tracker_add_row(struct stack *stack, enum ledger_kind kind, uint64_t bytes)
{
    tend();
    struct row *row = rows_add(stack, kind, (struct birth){mirror_lineage(), slice_s, 0}, bytes);
    if (mirror_is_behind())
        on_tick();
    return row;
}

void tracker_add_block(uintptr_t address, struct stack *stack, enum ledger_kind kind,
                       uint64_t bytes)
{
    forget(address, NULL);
    hold(address, tracker_add_row(stack, kind, bytes), bytes);
}

void tracker_note_fork_in_child(void)
{
    if (mirror_is_own_process()) // another library's fork handler came first, and was sampled
        return;
    lock_clear_after_fork();
    if (!lock_is_held_by_caller())
        mirror_close_descriptor();
}

void tracker_note_exit(void)
{
    if (postponed_is_waiting() && enter())
        lock_release();
    mirror_mark_exit();
}
