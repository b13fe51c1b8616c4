#include "agent/probe/unwind.h"

#include <pthread.h>
#include <sys/auxv.h>

#include "agent/probe/cfi.h"
#include "agent/probe/system.h"

enum { CACHE_BITS = 12, FURTHEST_STEP_DOWN_BYTES = 64 << 20 };

/// Threads share these with no lock. A pair that two of them wrote half each matches no address.
struct cached_rule {
    uint64_t pc_xor_bits, bits;
};

/// The thread's own stack. Asking libc for its bounds would allocate, so they are found by trial.
struct home {
    uintptr_t low, top; // readable in between
    uintptr_t floor;    // the stack does not reach below this
};

struct walker {
    struct frame frame;
    uintptr_t origin;  // the first stack pointer
    uintptr_t fp_slot; // where frame.fp is to be read from when it is needed, or 0
    bool has_fp;
    size_t room_bytes;
    uintptr_t checked_page;
    struct walk *walk;
};

static struct cached_rule cache[1 << CACHE_BITS];
static pthread_t main_thread;
static uintptr_t main_stack_top;
static PROBE_THREAD_LOCAL struct home home;

static uintptr_t page_of(uintptr_t address)
{
    return address & -(uintptr_t)ARCH_SMALLEST_PAGE_BYTES;
}

void unwind_start(void)
{
    main_thread = pthread_self();
    main_stack_top = getauxval(AT_RANDOM); // the kernel puts these bytes above the first frame
}

static PROBE_RARE bool extend_home(uintptr_t sp)
{
    if (!home.top) {
        // glibc keeps a thread's descriptor at the top of its stack.
        pthread_t self = pthread_self();
        uintptr_t top = self == main_thread ? main_stack_top : (uintptr_t)self;
        home.low = page_of(top);
        PROBE_STORE(home.top, top & -sizeof(uintptr_t));
    }
    if (sp >= home.low)
        return sp < home.top;
    if (sp < home.floor || home.low - sp > FURTHEST_STEP_DOWN_BYTES)
        return false;
    // Upward, since touching memory below the main stack would make it grow.
    for (uintptr_t page = page_of(sp); page < home.low; page += ARCH_SMALLEST_PAGE_BYTES) {
        if (!system_is_readable(page)) {
            home.floor = page;
            return false;
        }
    }
    home.low = page_of(sp);
    return true;
}

size_t unwind_room_above(uintptr_t sp)
{
    return LH_LIKELY(sp >= home.low && sp < home.top) || extend_home(sp) ? home.top - sp : 0;
}

static PROBE_RARE union cfi_rule learn_rule(uintptr_t pc, struct cached_rule *entry)
{
    struct image image;
    if (!image_find(pc - 1, &image))
        return (union cfi_rule){.bits = 0}; // not cached, as a library may yet be loaded there
    union cfi_rule rule = cfi_rule_at(&image, pc - 1);
    PROBE_STORE(entry->bits, rule.bits);
    PROBE_STORE(entry->pc_xor_bits, pc ^ rule.bits);
    return rule;
}

static union cfi_rule rule_for(uintptr_t pc)
{
    // Two entries to a set, so that two hot addresses cannot keep evicting each other.
    struct cached_rule *set = &cache[(pc * 0x9e3779b97f4a7c15U >> (64 - CACHE_BITS)) & ~1U];
    for (size_t way = 0; way < 2; way++) {
        uint64_t bits = PROBE_LOAD(set[way].bits);
        if (LH_LIKELY((PROBE_LOAD(set[way].pc_xor_bits) ^ bits) == pc))
            return (union cfi_rule){.bits = bits};
    }
    PROBE_STORE(set[1].bits, PROBE_LOAD(set[0].bits));
    PROBE_STORE(set[1].pc_xor_bits, PROBE_LOAD(set[0].pc_xor_bits));
    return learn_rule(pc, &set[0]);
}

static inline bool read_word(struct walker *walker, uintptr_t address, uintptr_t *word)
{
    if (LH_UNLIKELY(address % sizeof *word))
        return false;
    if (LH_UNLIKELY(address - walker->origin >= walker->room_bytes)) {
        walker->walk->is_repeatable = false;
        if (page_of(address) != walker->checked_page && !system_is_readable(address))
            return false;
        walker->checked_page = page_of(address);
    }
    *word = *(const uintptr_t *)address;
    return true;
}

static inline bool recover_fp(struct walker *walker)
{
    if (!walker->has_fp ||
        (walker->fp_slot && !read_word(walker, walker->fp_slot, &walker->frame.fp)))
        return false;
    struct walk *walk = walker->walk;
    walk->links[walk->link_count++] = (struct walk_link){
        .slot = walker->fp_slot ? (uint32_t)(walker->fp_slot - walker->origin) : WALK_IN_REGISTER,
        .target = (uint32_t)(walker->frame.fp - walker->origin)};
    return true;
}

/// Moves to the caller's frame. A frame's saved words lie within it, and the caller's is above it.
static inline bool step_out(struct walker *walker, union cfi_rule rule)
{
    struct frame *frame = &walker->frame;
    if (rule.base == CFI_FROM_FP && !recover_fp(walker))
        return false;
    uintptr_t cfa = (rule.base == CFI_FROM_FP ? frame->fp : frame->sp) + rule.cfa_offset;
    uintptr_t slot = cfa + rule.return_offset;
    if (slot < frame->sp || slot >= cfa || !read_word(walker, slot, &frame->pc))
        return false;
    if (rule.fp != CFI_FP_KEPT) {
        walker->fp_slot = cfa + rule.fp_offset;
        walker->has_fp = rule.fp == CFI_FP_SAVED && rule.fp_offset < 0;
    }
    frame->sp = cfa;
    walker->walk->slots[walker->walk->depth] = (uint32_t)(slot - walker->origin);
    return true;
}

void unwind(const struct frame *first, struct walk *walk)
{
    struct walker walker = {.frame = *first,
                            .origin = first->sp,
                            .has_fp = true,
                            .room_bytes = unwind_room_above(first->sp),
                            .checked_page = UINTPTR_MAX,
                            .walk = walk};
    walk->depth = walk->link_count = walk->slots[0] = 0;
    walk->is_repeatable = true;
    for (;;) {
        walk->pcs[walk->depth++] = walker.frame.pc;
        union cfi_rule rule = rule_for(walker.frame.pc);
        if (rule.base < CFI_FROM_SP || walk->depth == LEDGER_MAX_DEPTH) {
            walk->truncated = rule.base != CFI_OUTERMOST;
            break;
        }
        bool stepped = step_out(&walker, rule);
        if (!stepped || !walker.frame.pc) { // some runtimes end a stack with a zero
            walk->truncated = !stepped;
            walk->is_repeatable = false;
            break;
        }
    }
    walk->span_bytes = walker.frame.sp - first->sp;
    walk->is_repeatable &= walk->span_bytes < UINT32_MAX;
}
