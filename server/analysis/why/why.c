#include "server/analysis/why/why.h"

#include "base/text.h"
#include "base/units.h"
#include "server/analysis/why/check.h"
#include "server/analysis/why/managed_types.h"
#include "server/analysis/why/roots.h"
#include "server/analysis/why/suggestions.h"

enum {
    MOST_HOLDERS = 20,
    MOST_RETAINERS = 10,
    MOST_CYCLES = 10,
    MOST_NOTES = 32,
    MOST_TEXT_BYTES = 512,
    CYCLE_SHARE_DIVISOR = 10,
};

struct answering {
    struct lh_arena *arena, *scratch;
    const Lh__HeapScan *scan;
    struct why_wish wish;
    struct block_names *blocks;
    struct root_names roots;
    Lh__WhyCycle **cycles; // of each of the scan's, once it is needed
    Lh__WhyReply *reply;
};

/// The groups of the stacks that are one call path.
struct entry {
    const Lh__Holdings__Group *heaviest, *most_cyclic, *most_owned;
    int64_t live_bytes, live_count, lost_bytes, lost_count, cycle_bytes, retained_bytes;
    int64_t owned_bytes; // lost, with a lost block above them, and in no cycle
    span_list held_by;
    double share; // of the live bytes or of the lost ones, whichever is larger
    size_t number;
};

typedef LH_VECTOR(struct entry) entry_list;

static uint64_t owned_bytes(const Lh__Holdings__Group *group)
{
    uint64_t others = LH_MIN(group->direct_bytes + group->cycle_bytes, group->lost_bytes);
    return group->owner ? group->lost_bytes - others : 0;
}

static struct lh_error *add_group(const struct answering *answering,
                                  const Lh__Holdings__Group *group, struct entry *entry)
{
    if (!entry->heaviest)
        entry->heaviest = entry->most_cyclic = entry->most_owned = group;
    if (group->live_bytes > entry->heaviest->live_bytes)
        entry->heaviest = group;
    if (group->cycle_bytes > entry->most_cyclic->cycle_bytes)
        entry->most_cyclic = group;
    if (owned_bytes(group) > owned_bytes(entry->most_owned))
        entry->most_owned = group;
    figure_add(&entry->live_bytes, group->live_bytes);
    figure_add(&entry->live_count, group->live_count);
    figure_add(&entry->lost_bytes, group->lost_bytes);
    figure_add(&entry->lost_count, group->lost_count);
    figure_add(&entry->cycle_bytes, group->cycle_bytes);
    figure_add(&entry->owned_bytes, owned_bytes(group));
    figure_add(&entry->retained_bytes, group->retained_bytes);
    for (size_t i = 0; i < group->n_held_by; i++)
        LH_TRY_ALLOC(LH_PUSH(answering->scratch, &entry->held_by, group->held_by[i]));
    return NULL;
}

static bool is_wanted(const struct answering *answering, const Lh__Holdings__Group *group)
{
    const bool *is_of_finding = answering->blocks->named->is_of_finding;
    const char *type = answering->blocks->types[group->label].name;
    const char *typed = answering->wish.type;
    return (!is_of_finding || is_of_finding[group->group]) &&
           (!typed || (scan_is_managed(answering->scan) ? managed_type_matches(type, typed)
                                                        : block_type_matches(type, typed)));
}

static struct lh_error *merge_groups(const struct answering *answering, entry_list *entries)
{
    const Lh__Holdings *holdings = answering->scan->holdings;
    size_t path_count = answering->blocks->catalog.paths.count;
    struct entry *of_path = LH_NEW(answering->scratch, struct entry, path_count);
    LH_TRY_ALLOC(of_path);
    for (size_t i = 0; i < holdings->n_groups; i++) {
        const Lh__Holdings__Group *group = holdings->groups[i];
        if (is_wanted(answering, group))
            LH_TRY(add_group(answering, group,
                             &of_path[block_names_path_of(answering->blocks, group->group)]));
    }
    for (size_t i = 0; i < path_count; i++) {
        of_path[i].number = i;
        if (of_path[i].heaviest)
            LH_TRY_ALLOC(LH_PUSH(answering->scratch, entries, of_path[i]));
    }
    return NULL;
}

static struct lh_error *sum_selected(const struct answering *answering, const entry_list *entries)
{
    Lh__WhySums *sums = lh_pb_new(answering->arena, &lh__why_sums__descriptor);
    LH_TRY_ALLOC(answering->reply->selected = sums);
    int64_t *unheld_bytes =
        answering->scan->losses_unsure ? &sums->unknown_bytes : &sums->lost_bytes;
    for (size_t i = 0; i < entries->count; i++) {
        figure_add(&sums->live_bytes, (uint64_t)entries->items[i].live_bytes);
        figure_add(&sums->live_count, (uint64_t)entries->items[i].live_count);
        figure_add(unheld_bytes, (uint64_t)entries->items[i].lost_bytes);
    }
    sums->held_bytes = sums->live_bytes - *unheld_bytes;
    return NULL;
}

static int by_share(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    return a->share != b->share ? LH_COMPARE(b->share, a->share) : LH_COMPARE(a->number, b->number);
}

static int lost_then_held(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    int order = LH_COMPARE(b->lost_bytes, a->lost_bytes);
    order = order ? order : LH_COMPARE(b->live_bytes, a->live_bytes);
    return order ? order : LH_COMPARE(a->number, b->number);
}

/// A limit must cut off neither the worst loss of a large heap, nor its largest holder for the
/// sake of many tiny losses. So a stack is judged by its share of either.
static void keep_weightiest(const struct answering *answering, entry_list *entries)
{
    double live_bytes = 1, lost_bytes = 1;
    for (size_t i = 0; i < entries->count; i++) {
        live_bytes += (double)entries->items[i].live_bytes;
        lost_bytes += (double)entries->items[i].lost_bytes;
    }
    for (size_t i = 0; i < entries->count; i++) {
        struct entry *entry = &entries->items[i];
        entry->share =
            LH_MAX((double)entry->live_bytes / live_bytes, (double)entry->lost_bytes / lost_bytes);
        if (scan_is_managed(answering->scan)) // its few objects with no root are no loss
            entry->share = (double)entry->live_bytes;
    }
    lh_sort(entries->items, entries->count, sizeof *entries->items, by_share);
    uint32_t limit = answering->wish.limit;
    answering->reply->stacks_total = (int64_t)entries->count;
    answering->reply->truncated = limit && limit < entries->count;
    if (answering->reply->truncated)
        entries->count = limit;
    if (!scan_is_managed(answering->scan))
        lh_sort(entries->items, entries->count, sizeof *entries->items, lost_then_held);
}

static struct lh_error *name_cycle(const struct answering *answering, size_t index,
                                   Lh__WhyCycle **cycle)
{
    if (!answering->cycles[index])
        LH_TRY(block_names_cycle(answering->blocks, answering->scan->holdings->cycles[index],
                                 &answering->cycles[index]));
    *cycle = answering->cycles[index];
    return NULL;
}

static struct lh_error *describe_loss(const struct answering *answering, const struct entry *entry,
                                      Lh__WhyStack *stack)
{
    stack->lost_bytes = entry->lost_bytes;
    stack->lost_count = entry->lost_count;
    stack->in_cycle =
        entry->lost_bytes && entry->cycle_bytes * CYCLE_SHARE_DIVISOR >= entry->lost_bytes;
    if (stack->in_cycle && entry->most_cyclic->has_cycle)
        LH_TRY(name_cycle(answering, entry->most_cyclic->cycle, &stack->cycle));
    if (2 * entry->owned_bytes <= entry->lost_bytes)
        return NULL;
    return block_names_step(answering->blocks, entry->most_owned->owner, &stack->lost_owner);
}

/// The verdict has seen the whole fleet, and which stacks are one bug.
static void blame_as_the_finding(const struct answering *answering, uint32_t group,
                                 Lh__WhyStack *stack)
{
    const struct block_names *blocks = answering->blocks;
    const struct call_path *path = &blocks->catalog.paths.items[block_names_path_of(blocks, group)];
    for (uint32_t i = path->stack->depth; i-- > 0;)
        if (path->functions[i] == blocks->named->blamed_function)
            stack->blame = i;
}

static struct lh_error *add_stack(const struct answering *answering, const struct entry *entry)
{
    Lh__WhyStack *stack = lh_pb_new(answering->arena, &lh__why_stack__descriptor);
    LH_TRY_ALLOC(stack && LH_PB_ADD(answering->arena, answering->reply, stacks, stack));
    const struct shown_path *shown;
    LH_TRY(block_names_stack(answering->blocks, entry->heaviest->group, &shown));
    SHOWN_PATH_PUT(stack, shown);
    if (answering->blocks->named->is_of_finding)
        blame_as_the_finding(answering, entry->heaviest->group, stack);
    stack->type = answering->blocks->types[entry->heaviest->label].name;
    stack->shared = answering->blocks->types[entry->heaviest->label].is_shared;
    stack->live_bytes = entry->live_bytes;
    stack->live_count = entry->live_count;
    stack->held_bytes = entry->live_bytes - entry->lost_bytes;
    stack->retained_bytes = entry->retained_bytes;
    if (answering->scan->losses_unsure)
        stack->unknown_bytes = entry->lost_bytes;
    else
        LH_TRY(describe_loss(answering, entry, stack));
    return root_names_holders(&answering->roots, &entry->held_by,
                              (struct holder_wish){MOST_HOLDERS, scan_is_managed(answering->scan)},
                              &stack->held_by, &stack->n_held_by);
}

static struct lh_error *add_retainer(const struct answering *answering,
                                     const Lh__Holdings__Retainer *found)
{
    Lh__WhyRetainer *retainer = lh_pb_new(answering->arena, &lh__why_retainer__descriptor);
    LH_TRY_ALLOC(retainer && LH_PB_ADD(answering->arena, answering->reply, retainers, retainer));
    retainer->retained_bytes = (int64_t)found->span->bytes;
    retainer->retained_count = (int64_t)found->retained_count;
    LH_TRY(root_names_text(&answering->roots, found->span, &retainer->root));
    return block_names_path(answering->blocks, found->span, &retainer->path, &retainer->n_path);
}

static struct lh_error *describe_heap(const struct answering *answering)
{
    const Lh__Holdings *holdings = answering->scan->holdings;
    Lh__WhyReply *reply = answering->reply;
    reply->live_bytes = (int64_t)holdings->live_bytes;
    reply->live_count = (int64_t)holdings->live_count;
    reply->held_bytes = (int64_t)(holdings->live_bytes - holdings->lost_bytes);
    span_list held = {.items = (const Lh__Holdings__Span **)holdings->held,
                      .count = holdings->n_held};
    LH_TRY(root_names_holders(&answering->roots, &held, (struct holder_wish){MOST_HOLDERS, true},
                              &reply->holders, &reply->n_holders));
    for (size_t i = 0; i < holdings->n_retainers && i < MOST_RETAINERS; i++)
        LH_TRY(add_retainer(answering, holdings->retainers[i]));
    if (answering->scan->losses_unsure) {
        reply->unknown_bytes = (int64_t)holdings->lost_bytes;
        return NULL;
    }
    reply->lost_bytes = (int64_t)holdings->lost_bytes;
    reply->lost_count = (int64_t)holdings->lost_count;
    for (size_t i = 0; i < holdings->n_cycles && i < MOST_CYCLES; i++) {
        Lh__WhyCycle *cycle;
        LH_TRY(name_cycle(answering, i, &cycle));
        LH_TRY_ALLOC(LH_PB_ADD(answering->arena, reply, cycles, cycle));
    }
    return NULL;
}

static struct lh_error *explain_nameless_holder(struct lh_arena *arena, Lh__WhyReply *reply)
{
    const Lh__WhyHolder *largest = reply->n_holders ? reply->holders[0] : NULL;
    if (largest && largest->kind == LH__WHY_HOLDER__KIND__DATA && largest->module &&
        largest->bytes >= LH_MAX(reply->live_bytes / 4, (int64_t)LH_MIB))
        LH_TRY_ALLOC(LH_PB_SAY(arena, reply, notes,
                               "%s is a variable with no symbol. On a build of %s that is not "
                               "stripped, gdb's 'info symbol OFFSET' names it.",
                               largest->root, largest->module));
    return NULL;
}

static struct lh_error *add_notes(const struct answering *answering)
{
    struct lh_arena *arena = answering->arena;
    const Lh__HeapScan *scan = answering->scan;
    Lh__WhyReply *reply = answering->reply;
    for (size_t i = 0; i < scan->n_notes && i < MOST_NOTES; i++) {
        char *note = lh_text_clean_copy(arena, scan->notes[i], MOST_TEXT_BYTES);
        LH_TRY_ALLOC(note && LH_PB_ADD(arena, reply, notes, note));
    }
    if (scan->holdings->groups_total > scan->holdings->n_groups)
        LH_TRY_ALLOC(LH_PB_SAY(arena, reply, notes, "Only the heaviest %s of %s %s were described.",
                               lh_format_count((int64_t)scan->holdings->n_groups).text,
                               lh_format_count((int64_t)scan->holdings->groups_total).text,
                               scan_is_managed(scan) ? "types" : "stacks"));
    LH_TRY(explain_nameless_holder(arena, reply));
    if (reply->n_stacks || scan->mode == LH__MODE__OFF)
        return NULL;
    if (answering->wish.type)
        return suggest_types(answering->blocks, reply);
    if (answering->blocks->named->is_of_finding)
        LH_TRY_ALLOC(LH_PB_SAY(arena, reply, notes, "The scan met no %s of this finding.",
                               scan_is_managed(scan) ? "object" : "block"));
    return NULL;
}

static struct lh_error *describe_process(const struct answering *answering)
{
    const Lh__HeapScan *scan = answering->scan;
    Lh__WhyReply *reply = answering->reply;
    reply->pid = scan->pid;
    reply->mode = scan->mode;
    reply->kind = scan_is_managed(scan) ? LH__KIND__MANAGED : LH__KIND__HEAP;
    reply->partial = scan->partial;
    const char *texts[] = {scan->service, scan->allocator, answering->wish.type};
    char **copies[] = {&reply->service, &reply->allocator, &reply->type};
    for (size_t i = 0; i < LH_COUNT(texts); i++)
        if (texts[i])
            LH_TRY_ALLOC(*copies[i] =
                             lh_text_clean_copy(answering->arena, texts[i], MOST_TEXT_BYTES));
    return NULL;
}

struct lh_error *why_name_types(struct lh_arena *arena, const Lh__WhyTarget *finding,
                                struct named_scan *named)
{
    size_t count = named->scan->n_labels;
    struct lh_frame *frames = LH_NEW(arena, struct lh_frame, count);
    struct lh_stack *stacks = LH_NEW(arena, struct lh_stack, count);
    bool *is_wanted = LH_NEW(arena, bool, count);
    LH_TRY_ALLOC(frames && stacks && is_wanted);
    LH_AUTO(lh_map_deinit) struct lh_map wanted = {0};
    for (size_t i = 0; finding && i < finding->n_types; i++)
        LH_TRY_ALLOC(lh_map_insert(&wanted, lh_hash_text(0, finding->types[i])));
    for (size_t i = 0; i < count; i++) {
        LH_TRY_ALLOC(frames[i].function =
                         lh_text_clean_copy(arena, named->scan->labels[i]->type, MOST_TEXT_BYTES));
        stacks[i] = (struct lh_stack){.frames = &frames[i], .depth = 1};
        is_wanted[i] = lh_map_find(&wanted, lh_hash_text(0, frames[i].function));
    }
    named->stacks = stacks;
    named->is_of_finding = finding ? is_wanted : NULL;
    return NULL;
}

struct lh_error *why_compute(struct lh_arena *arena, const struct named_scan *named,
                             struct why_wish wish, Lh__WhyReply **reply)
{
    LH_AUTO(block_names_deinit) struct block_names blocks = {.arena = arena, .named = named};
    blocks.fleet.arena = lh_arena_with_limit(arena->limit_bytes);
    struct answering answering = {.arena = arena,
                                  .scratch = &blocks.fleet.arena,
                                  .scan = named->scan,
                                  .wish = wish,
                                  .blocks = &blocks,
                                  .roots.blocks = &blocks};
    answering.reply = *reply = lh_pb_new(arena, &lh__why_reply__descriptor);
    answering.cycles = LH_NEW(answering.scratch, Lh__WhyCycle *, named->scan->holdings->n_cycles);
    LH_TRY_ALLOC(answering.reply && answering.cycles);
    LH_TRY(block_names_init(&blocks));
    LH_TRY(root_names_init(&answering.roots));
    LH_TRY(describe_process(&answering));
    LH_TRY(describe_heap(&answering));
    entry_list entries = {0};
    LH_TRY(merge_groups(&answering, &entries));
    if (named->is_of_finding || wish.type)
        LH_TRY(sum_selected(&answering, &entries));
    keep_weightiest(&answering, &entries);
    for (size_t i = 0; i < entries.count; i++)
        LH_TRY(add_stack(&answering, &entries.items[i]));
    return add_notes(&answering);
}
