#include "agent/probe/unwind.h"

#include "agent/probe/readable.h"
#include "agent/probe/registers.h"
#include "agent/probe/stubs.h"

/// The walk's last pc is always that of `frame`.
struct walker {
    struct frame frame;
    uintptr_t fp_slot; // where frame.fp is to be read from when it is needed, or 0
    bool has_fp;
    uint32_t interrupted_depth; // of the last frame that a signal stopped
    struct readable memory;
    struct walk *walk;
};

void unwind_start(void)
{
    readable_start();
}

static inline bool load_fp(struct walker *walker)
{
    return walker->has_fp &&
           (!walker->fp_slot || readable_word(&walker->memory, walker->fp_slot, &walker->frame.fp));
}

static inline bool rely_on_fp(struct walker *walker)
{
    if (!load_fp(walker))
        return false;
    struct walk *walk = walker->walk;
    uintptr_t origin = walker->memory.origin;
    walk->links[walk->link_count++] = (struct walk_link){
        .slot = walker->fp_slot ? (uint32_t)(walker->fp_slot - origin) : WALK_IN_REGISTER,
        .target = (uint32_t)(walker->frame.fp - origin)};
    return true;
}

/// Moves to the caller's frame. A frame's saved words lie within it, and the caller's is above it.
static inline bool step_out(struct walker *walker, uintptr_t base, union cfi_rule rule,
                            size_t depth)
{
    struct frame *frame = &walker->frame;
    uintptr_t cfa = base + rule.cfa_offset, slot = cfa + rule.return_offset;
    if (slot < frame->sp || slot >= cfa || !readable_word(&walker->memory, slot, &frame->pc))
        return false;
    frame->pc = arch_return_address(frame->pc);
    if (rule.fp != CFI_FP_KEPT) {
        walker->fp_slot = cfa + rule.fp_offset;
        walker->has_fp = rule.fp == CFI_FP_SAVED;
    }
    frame->sp = cfa;
    walker->walk->slots[depth] = (uint32_t)(slot - walker->memory.origin);
    return true;
}

/// Goes on for as long as rules are enough, which is nearly always to the end. Gives the base of
/// the rule that it stopped at.
static inline enum cfi_base follow_rules(struct walker *walker, union cfi_rule first)
{
    struct walk *walk = walker->walk;
    struct frame *frame = &walker->frame;
    size_t depth = walk->depth;
    // Carried as one word, or the compiler takes the fields apart and packs them again each time.
    for (uint64_t bits = first.bits;; bits = rules_find(&walk->libraries, frame->pc).bits) {
        __asm__("" : "+r"(bits));
        const union cfi_rule rule = {.bits = bits};
        if (LH_UNLIKELY(rule.base < CFI_FROM_SP || depth == LEDGER_MAX_DEPTH))
            return rule.base;
        bool stepped =
            (rule.base == CFI_FROM_SP || rely_on_fp(walker)) &&
            step_out(walker, rule.base == CFI_FROM_SP ? frame->sp : frame->fp, rule, depth);
        if (LH_UNLIKELY(!stepped || !frame->pc)) { // some runtimes end a stack with a zero
            walk->is_repeatable = false;
            return stepped ? CFI_OUTERMOST : rule.base;
        }
        walk->pcs[depth++] = frame->pc;
        walk->depth = (uint32_t)depth;
    }
}

/// Whether the frame has a fixed size and its return address in the usual place, as most compiled
/// ones do. That is its last word, or any word where there is a link register.
static inline bool is_plain(union cfi_rule rule)
{
    const int word = sizeof(uintptr_t);
    if (ARCH_HAS_LINK_REGISTER)
        return rule.base == CFI_FROM_SP && (rule.cfa_offset | rule.return_offset) % word == 0 &&
               rule.cfa_offset + rule.return_offset >= 0;
    const union cfi_rule fields = {.base = 7, .cfa_offset = word - 1, .return_offset = -1},
                         plain = {.base = CFI_FROM_SP, .return_offset = (int16_t)-word};
    return (rule.bits & fields.bits) == plain.bits && rule.cfa_offset > 0;
}

/// Of a plain frame.
static inline size_t bytes_above_return_address(union cfi_rule rule)
{
    return ARCH_HAS_LINK_REGISTER ? (size_t)-rule.return_offset - sizeof(uintptr_t) : 0;
}

/// Finds the frame pointer after plain steps, which do not track it.
static inline void recover_fp(struct walker *walker)
{
    struct walk *walk = walker->walk;
    for (size_t depth = walk->depth - 1; depth > 0; depth--) {
        union cfi_rule rule = rules_find(&walk->libraries, walk->pcs[depth - 1]);
        if (rule.fp == CFI_FP_KEPT)
            continue;
        walker->fp_slot = walk->origin + walk->slots[depth] + sizeof(uintptr_t) +
                          bytes_above_return_address(rule) + rule.fp_offset;
        walker->has_fp = rule.fp == CFI_FP_SAVED;
        return;
    }
}

/// Crosses the plain frames that a walk begins with, and gives the rule of the next.
///
/// Finding a return address takes a rule, and finding a rule takes the address before. So each is
/// read from where the last walk found it, and the rule only confirms the place. The processor can
/// then work on many frames at once.
static inline union cfi_rule follow_plain_rules(struct walker *walker)
{
    struct walk *walk = walker->walk;
    const uintptr_t origin = walker->memory.origin;
    const size_t room_bytes = origin % sizeof origin ? 0 : walker->memory.room_bytes;
    uintptr_t pc = walker->frame.pc;
    size_t depth = 1, last_word = -sizeof pc; // of the frames that have been crossed
    uint64_t bits;
    for (;; depth++) {
        bits = rules_find(&walk->libraries, pc).bits;
        __asm__("" : "+r"(bits));
        const union cfi_rule rule = {.bits = bits};
        if (LH_UNLIKELY(!is_plain(rule) || depth == LEDGER_MAX_DEPTH))
            break;
        size_t next = walk->slots[depth], above = bytes_above_return_address(rule);
        size_t error = last_word + (size_t)rule.cfa_offset - above - next;
        __asm__("" : "+r"(error), "+r"(next)); // or the compiler sees through the guess
        if (LH_UNLIKELY(error)) {
            walk->slots[depth] = (uint32_t)(next += error);
            walk->was_foreseen = false;
        }
        if (LH_UNLIKELY(next >= room_bytes || !*(const uintptr_t *)(origin + next)))
            break;
        walk->pcs[depth] = pc = arch_return_address(*(const uintptr_t *)(origin + next));
        last_word = next + above;
    }
    walk->depth = (uint32_t)depth;
    walker->frame.pc = pc;
    walker->frame.sp = origin + last_word + sizeof pc;
    if ((union cfi_rule){.bits = bits}.base != CFI_OUTERMOST) {
        walk->was_foreseen = false;
        recover_fp(walker);
    }
    return (union cfi_rule){.bits = bits};
}

static bool is_interrupted(const struct walker *walker)
{
    return walker->interrupted_depth == walker->walk->depth;
}

static struct registers registers_of(struct walker *walker)
{
    struct registers registers = {.known = registers_bit(ARCH_DWARF_PC) |
                                           registers_bit(ARCH_DWARF_SP) |
                                           (arch_register_set)load_fp(walker) << ARCH_DWARF_FP,
                                  .is_interrupted = is_interrupted(walker)};
    registers.values[ARCH_DWARF_PC] = walker->frame.pc - registers.is_interrupted;
    registers.values[ARCH_DWARF_SP] = walker->frame.sp;
    registers.values[ARCH_DWARF_FP] = walker->frame.fp;
    return registers;
}

/// Takes one step by a whole row. `all` is for registers_catch_up, should three be too few.
static bool follow_row(struct walker *walker, struct registers *all, union cfi_rule *rule)
{
    struct walk *walk = walker->walk;
    walk->is_repeatable = false;
    struct registers caller = registers_of(walker);
    if (!registers_step_out(&caller) || !registers_know(&caller, ARCH_DWARF_FP)) {
        if (!registers_catch_up(all, walker->frame.sp) || !registers_step_out(all))
            return false;
        caller = *all;
    }
    walker->frame = (struct frame){.pc = caller.values[ARCH_DWARF_PC] + caller.is_interrupted,
                                   .sp = caller.values[ARCH_DWARF_SP],
                                   .fp = caller.values[ARCH_DWARF_FP]};
    walker->fp_slot = 0;
    walker->has_fp = registers_know(&caller, ARCH_DWARF_FP);
    walker->memory = readable_from(walker->frame.sp); // it may be on another stack
    if (!walker->frame.pc) {
        *rule = (union cfi_rule){.base = CFI_OUTERMOST};
        return true;
    }
    if (caller.is_interrupted) {
        walk->pcs[walk->depth - 1]++; // a handler returns to the very start of the trampoline
        walker->interrupted_depth = walk->depth + 1;
    }
    walk->pcs[walk->depth++] = walker->frame.pc;
    *rule = rules_find(&walk->libraries, walker->frame.pc);
    return true;
}

static void note_if_generated(struct walk *walk)
{
    if (rules_locate(&walk->libraries, walk->pcs[walk->depth - 1] - 1))
        return;
    walk->native_depth = LH_MIN(walk->native_depth, walk->depth - 1);
    walk->is_repeatable = false; // a library may yet be loaded there
}

static bool follows_call(struct libraries_met *met, uintptr_t pc)
{
    return rules_locate(met, pc - 1) &&
           image_bytes_from(&met->image, pc - ARCH_LONGEST_CALL_BYTES).len >=
               ARCH_LONGEST_CALL_BYTES &&
           arch_follows_call((const uint8_t *)pc);
}

static bool step_by_frame_pointer(struct walker *walker)
{
    const int16_t word = sizeof(uintptr_t);
    const union cfi_rule record = {.fp = CFI_FP_SAVED,
                                   .cfa_offset = 2 * word,
                                   .return_offset = (int16_t)-word,
                                   .fp_offset = (int16_t)(-2 * word)};
    struct frame *frame = &walker->frame;
    return rely_on_fp(walker) && frame->fp >= frame->sp &&
           readable_is_at_home(&walker->memory, frame->fp + word) &&
           step_out(walker, frame->fp, record, walker->walk->depth) &&
           frame->pc >= ARCH_SMALLEST_PAGE_BYTES;
}

/// Whether the rule, counted from `base`, finds a word that a call could have left.
static bool leads_to_call(struct walker *walker, uintptr_t base, union cfi_rule rule)
{
    uintptr_t slot = base + rule.cfa_offset + rule.return_offset, pc;
    struct libraries_met met = {0};
    return slot >= walker->frame.sp && readable_is_at_home(&walker->memory, slot) &&
           readable_word(&walker->memory, slot, &pc) && follows_call(&met, arch_return_address(pc));
}

/// With a link register, a frame's record may lie anywhere in it. So the stack pointer after a step
/// by frame pointer is only a lower bound, and the frame that the chain came out in is placed by
/// its own record if it has one. Gives a rule that leads nowhere if it cannot be placed.
static union cfi_rule place_after_chain(struct walker *walker, union cfi_rule rule)
{
    if (rule.base == CFI_FROM_FP || rule.base == CFI_OUTERMOST)
        return rule;
    walker->walk->is_repeatable = false;
    if (rule.base == CFI_FROM_SP && rule.fp == CFI_FP_SAVED &&
        rule.return_offset == rule.fp_offset + (int)sizeof(uintptr_t) && load_fp(walker)) {
        union cfi_rule by_record = rule;
        by_record.base = CFI_FROM_FP;
        by_record.cfa_offset = -rule.fp_offset;
        if (leads_to_call(walker, walker->frame.fp, by_record))
            return by_record;
    }
    if (rule.base == CFI_FROM_SP && leads_to_call(walker, walker->frame.sp, rule))
        return rule;
    walker->has_fp = false;
    return (union cfi_rule){.base = CFI_FROM_FP};
}

/// Crosses code that has no table, and may or may not keep frame pointers. The chain is believed
/// only if it climbs the thread's own stack and comes out just after a call in code that has one.
static bool follow_frame_pointers(struct walker *walker, union cfi_rule *rule)
{
    struct walk *walk = walker->walk;
    const uint32_t sure_depth = walk->depth;
    const uint64_t sure_marks = walk->libraries.marks;
    note_if_generated(walk);
    while (step_by_frame_pointer(walker)) {
        walk->pcs[walk->depth++] = walker->frame.pc;
        *rule = rules_find(&walk->libraries, walker->frame.pc);
        if (rule->base != CFI_NO_ROW) {
            if (!follows_call(&walk->libraries, walker->frame.pc))
                break;
            if (ARCH_HAS_LINK_REGISTER)
                *rule = place_after_chain(walker, *rule);
            return true;
        }
        note_if_generated(walk);
        if (walk->depth == LEDGER_MAX_DEPTH)
            return false;
    }
    walk->depth = sure_depth;
    walk->libraries.marks = sure_marks;
    walk->is_repeatable = false;
    return false;
}

static void finish(const struct walker *walker, enum cfi_base last)
{
    struct walk *walk = walker->walk;
    walk->truncated = last != CFI_OUTERMOST;
    walk->span_bytes = walker->frame.sp - walker->memory.origin;
    walk->is_repeatable &= walk->span_bytes < UINT32_MAX && !walker->memory.has_strayed &&
                           !walk->libraries.lacks_seals;
}

static bool is_in_stub(const struct walker *walker)
{
    struct cfi_row row;
    return stubs_row_at(walker->frame.pc - is_interrupted(walker), is_interrupted(walker), &row);
}

/// It takes a copy of the walker, so that the usual walk can keep its own in registers.
static PROBE_OUT_OF_LINE void finish_the_hard_way(struct walker walker, enum cfi_base last)
{
    struct registers all = {0};
    while (walker.walk->depth < LEDGER_MAX_DEPTH) {
        union cfi_rule rule;
        if (last == CFI_NO_ROW && is_in_stub(&walker))
            last = CFI_NEEDS_ROW;
        if (last == CFI_NO_ROW ? !follow_frame_pointers(&walker, &rule)
                               : last != CFI_NEEDS_ROW || !follow_row(&walker, &all, &rule))
            break;
        last = follow_rules(&walker, rule);
    }
    if (last == CFI_NO_ROW)
        note_if_generated(walker.walk);
    finish(&walker, last);
}

void unwind_prefetch(const struct walk *earlier)
{
    if (LH_UNLIKELY(!earlier->depth)) // a first walk, which will touch most of the cache's pages
        system_populate(rules_cache, sizeof rules_cache);
    if (earlier->was_foreseen) // then so, most likely, will the next be
        return;
    for (size_t i = 0; i < earlier->depth; i++) {
        __builtin_prefetch(rules_set_of(earlier->pcs[i]));
        __builtin_prefetch((const void *)(earlier->origin + earlier->slots[i]));
    }
}

__attribute__((flatten)) void unwind(const struct frame *first, struct walk *walk)
{
    struct walker walker = {
        .frame = *first, .has_fp = true, .memory = readable_from(first->sp), .walk = walk};
    walk->link_count = walk->slots[0] = 0;
    walk->pcs[0] = first->pc;
    walk->origin = first->sp;
    walk->was_foreseen = true;
    walk->native_depth = LEDGER_MAX_DEPTH;
    walk->is_repeatable = true;
    rules_begin_walk(&walk->libraries);
    enum cfi_base last = follow_rules(&walker, follow_plain_rules(&walker));
    if (LH_LIKELY(last == CFI_OUTERMOST))
        finish(&walker, last);
    else
        finish_the_hard_way(walker, last);
}
