#include "tests/server/analysis/scans.h"

#include "server/analysis/why/check.h"
#include "tests/server/analysis/fixtures.h"

enum { BLOCK_BYTES = 100 };

static void *new_message(const ProtobufCMessageDescriptor *type)
{
    void *message = lh_pb_new(test_arena(), type);
    assert_non_null(message);
    return message;
}

struct made_scan scan_make(void)
{
    Lh__HeapScan *scan = new_message(&lh__heap_scan__descriptor);
    scan->stacks = new_message(&lh__stack_table__descriptor);
    scan->holdings = new_message(&lh__holdings__descriptor);
    scan->pid = 4211;
    scan->service = "shop";
    scan->mode = LH__MODE__EXACT;
    scan->allocator = "glibc";
    return (struct made_scan){.scan = scan};
}

static uint32_t add_stack(struct made_scan *made, struct lh_stack stack)
{
    SCAN_ADD(made->scan->stacks, stacks, new_message(&lh__stack__descriptor));
    assert_true(LH_PUSH(test_arena(), &made->stacks, stack));
    return (uint32_t)made->stacks.count - 1;
}

uint32_t scan_stack(struct made_scan *made, const char *frames)
{
    AUTO_FLEET(fleet);
    struct lh_stack stack = *lh_fleet_stack(&fleet, fixture_stack(&fleet, frames));
    lh_arena_absorb(test_arena(), &fleet.arena);
    struct lh_frame *named = (struct lh_frame *)stack.frames;
    for (uint32_t i = 0; i < stack.depth; i++)
        named[i].file = named[i].line ? "shop.c" : NULL;
    return add_stack(made, stack);
}

static uint32_t add_address(struct made_scan *made, const char *symbol, uint64_t start,
                            uint64_t offset)
{
    struct lh_frame frame = {symbol, "shop", "5109", NULL, offset, start, .has_offset = true};
    return add_stack(made, (struct lh_stack){lh_arena_copy(test_arena(), &frame, sizeof frame), 1});
}

uint32_t scan_label(struct made_scan *made, uint32_t stack, const char *vtable)
{
    Lh__BlockLabel *label = new_message(&lh__block_label__descriptor);
    LH_PB_SET(label, stack, stack);
    if (vtable)
        LH_PB_SET(label, vtable, add_address(made, vtable, 0x3000, 0x3010));
    SCAN_ADD(made->scan, labels, label);
    return (uint32_t)made->scan->n_labels - 1;
}

uint32_t scan_root(struct made_scan *made, Lh__HeapRoot__Kind kind)
{
    Lh__HeapRoot *root = new_message(&lh__heap_root__descriptor);
    root->kind = kind;
    SCAN_ADD(made->scan, roots, root);
    return (uint32_t)made->scan->n_roots - 1;
}

uint32_t scan_global(struct made_scan *made, const char *variable, uint64_t start, uint64_t offset)
{
    uint32_t root = scan_root(made, LH__HEAP_ROOT__KIND__GLOBAL);
    LH_PB_SET(made->scan->roots[root], address, add_address(made, variable, start, offset));
    return root;
}

Lh__Holdings__Step *scan_step(uint32_t label, uint64_t count)
{
    Lh__Holdings__Step *step = new_message(&lh__holdings__step__descriptor);
    step->label = label;
    step->count = count;
    return step;
}

Lh__Holdings__Span *scan_span(uint32_t first_root, uint32_t last_root, uint64_t bytes)
{
    Lh__Holdings__Span *span = new_message(&lh__holdings__span__descriptor);
    span->first_root = first_root;
    span->last_root = last_root;
    span->bytes = bytes;
    return span;
}

Lh__Holdings__Group *scan_group(struct made_scan *made, const char *frames, const char *vtable,
                                uint64_t live_bytes, uint64_t lost_bytes)
{
    Lh__Holdings *holdings = made->scan->holdings;
    Lh__Holdings__Group *group = new_message(&lh__holdings__group__descriptor);
    group->group = scan_stack(made, frames);
    group->label = scan_label(made, group->group, vtable);
    holdings->live_bytes += group->live_bytes = live_bytes;
    holdings->live_count += group->live_count = live_bytes / BLOCK_BYTES;
    holdings->lost_bytes += group->lost_bytes = group->direct_bytes = lost_bytes;
    holdings->lost_count += group->lost_count = lost_bytes / BLOCK_BYTES;
    group->retained_bytes = live_bytes - lost_bytes;
    holdings->groups_total++;
    SCAN_ADD(holdings, groups, group);
    return group;
}

void scan_hold(struct made_scan *made, Lh__Holdings__Group *group, Lh__Holdings__Span *span)
{
    SCAN_ADD(span, path, scan_step(group->label, 1));
    SCAN_ADD(group, held_by, span);
    SCAN_ADD(made->scan->holdings, held, span);
    SCAN_ADD(made->scan->holdings, retained,
             scan_span(span->first_root, span->last_root, span->bytes));
}

void scan_pair(struct made_scan *made, Lh__Holdings__Group *one, Lh__Holdings__Group *other)
{
    Lh__Holdings__Cycle *cycle = new_message(&lh__holdings__cycle__descriptor);
    cycle->count = one->lost_count;
    Lh__Holdings__Group *groups[] = {one, other};
    for (size_t i = 0; i < LH_COUNT(groups); i++) {
        LH_PB_SET(groups[i], cycle, (uint32_t)made->scan->holdings->n_cycles);
        groups[i]->direct_bytes = 0;
        cycle->bytes += groups[i]->cycle_bytes = groups[i]->lost_bytes;
        SCAN_ADD(cycle, members, scan_step(groups[i]->label, groups[i]->lost_count));
    }
    SCAN_ADD(made->scan->holdings, cycles, cycle);
}

Lh__WhyReply *scan_answer(const struct made_scan *made, struct why_wish wish)
{
    assert_ok(scan_check(made->scan));
    Lh__WhyReply *reply = NULL;
    assert_ok(why_compute(test_arena(), &(struct named_scan){made->scan, made->stacks.items}, wish,
                          &reply));
    return reply;
}
