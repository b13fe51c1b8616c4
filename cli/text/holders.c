#include "cli/text/holders.h"

#include <inttypes.h>

#include "base/text.h"
#include "cli/text/block_path.h"
#include "cli/text/stack.h"
#include "proto/why.h"
#include "server/analysis/why/steps.h"

enum {
    FEW_HOLDERS = 5,
    FEW_OTHER_HOLDERS = 3,
    FEW_RETAINERS = 3,
    FEW_CYCLES = 3,
    FEW_STACKS = 4, // that lose, and as many that only hold
    SLIGHT_LOSS_BYTES = 4 * LH_KIB,
    SIZE_COLUMNS = 8,
    DETAIL_COLUMN = 4,
    MOST_ROOT_COLUMNS = 56,
    ROOT_COLUMN = 2 * (2 + SIZE_COLUMNS) + 2,
};

static bool matters(int64_t bytes, int64_t whole_bytes)
{
    return bytes > 0 && bytes >= whole_bytes / 100;
}

static bool read_alike(int64_t bytes, int64_t other_bytes)
{
    return strcmp(lh_format_size(bytes).text, lh_format_size(other_bytes).text) == 0;
}

/// A variable's name may be as long as any C++ name, and has nowhere to break. Other roots are
/// described in words, which can go on in the next line.
static void add_root(const char *root, int indent, struct screen *screen)
{
    Lh__Frame frame = LH__FRAME__INIT;
    frame.function = (char *)root;
    bool is_name = root[strcspn(root, " :<(")] != ' ';
    bool is_long = is_name && strlen(root) > MOST_ROOT_COLUMNS && strpbrk(root, ":<");
    screen_flow(screen, indent, "%s",
                is_long ? short_name_of_frame(&frame, screen_room(screen, MOST_ROOT_COLUMNS)).text
                        : root);
}

static bool is_managed(const Lh__WhyReply *reply)
{
    return reply->kind == LH__KIND__MANAGED;
}

static void add_amount(const Lh__WhyReply *reply, int64_t bytes, int64_t count,
                       struct screen *screen)
{
    screen_flow(screen, DETAIL_COLUMN, "%s in %s %s%s", lh_format_size(bytes).text,
                lh_format_count(count).text, is_managed(reply) ? "object" : "block",
                lh_plural((uint64_t)count));
}

static void print_sums(const Lh__WhyReply *reply, const Lh__WhySums *sums, struct screen *screen)
{
    add_amount(reply, sums->live_bytes, sums->live_count, screen);
    if (is_managed(reply)) {
        if (matters(sums->unknown_bytes, sums->live_bytes))
            screen_flow(screen, DETAIL_COLUMN, ", of which %s has no root that .NET reports",
                        lh_format_size(sums->unknown_bytes).text);
        screen_end_line(screen);
        return;
    }
    screen_flow(screen, DETAIL_COLUMN, ": %s held,",
                sums->held_bytes ? lh_format_size(sums->held_bytes).text : "nothing");
    if (sums->unknown_bytes)
        screen_say(screen, " %s unknown", lh_format_size(sums->unknown_bytes).text);
    else
        screen_say(screen, " %s lost",
                   sums->lost_bytes ? lh_format_size(sums->lost_bytes).text : "nothing");
}

static void print_totals(const Lh__WhyReply *reply, struct screen *screen)
{
    screen_add(screen, STYLE_STRONG, "%s", reply->service ? reply->service : "process");
    screen_flow(screen, 0, "  pid %" PRId64, reply->pid);
    if (reply->node)
        screen_flow(screen, 0, " on %s", reply->node);
    if (reply->has_pause_us)
        screen_flow(screen, 0, ", paused for %s", lh_format_pause(reply->pause_us).text);
    screen_end_line(screen);
    Lh__WhySums heap = {.live_bytes = reply->live_bytes,
                        .live_count = reply->live_count,
                        .lost_bytes = reply->lost_bytes,
                        .held_bytes = reply->held_bytes,
                        .unknown_bytes = reply->unknown_bytes};
    screen_add(screen, STYLE_PLAIN, "The %sheap has ", is_managed(reply) ? "managed " : "");
    print_sums(reply, &heap, screen);
    if (reply->selected && reply->n_stacks) {
        screen_flow(screen, DETAIL_COLUMN, "%s %s has ", reply->finding_id ? "Finding" : "Type",
                    reply->finding_id ? reply->finding_id : reply->type);
        print_sums(reply, reply->selected, screen);
    }
    if (reply->partial) {
        screen_add(screen, STYLE_WARNING, "Partial:");
        screen_say(screen, " some of the heap could not be read.");
    }
    if (reply->unknown_bytes && !is_managed(reply))
        screen_say(screen, "Nothing is called lost, as memory that may hold it is missing.");
    if (reply->mode == LH__MODE__SAMPLED && reply->n_stacks)
        screen_say(screen, "The figures of stacks%s are estimated from samples.",
                   reply->selected ? ", and their sum," : "");
}

static void print_holders(const Lh__WhyReply *reply, bool shows_all, struct screen *screen)
{
    for (size_t i = 0; i < reply->n_holders; i++) {
        const Lh__WhyHolder *holder = reply->holders[i];
        if (i && !shows_all && (i == FEW_HOLDERS || !matters(holder->bytes, reply->held_bytes)))
            break;
        if (!i) {
            screen_end_line(screen);
            screen_add(screen, STYLE_FAINT, "  %*s  %*s  LARGEST HOLDERS", SIZE_COLUMNS, "HOLDS",
                       SIZE_COLUMNS, "ALONE");
            screen_end_line(screen);
        }
        screen_add(screen, STYLE_PLAIN, "  %*s  %*s  ", SIZE_COLUMNS,
                   lh_format_size(holder->bytes).text, SIZE_COLUMNS,
                   lh_format_size(holder->retained_bytes).text);
        add_root(holder->root, ROOT_COLUMN, screen);
        block_path_flow(BLOCK_STEPS_OF(reply, holder), ROOT_COLUMN + 2, screen);
        screen_end_line(screen);
    }
}

/// One that its root points to retains what the root does, and one with nothing behind it is only
/// large. Nor does a branch of a tree tell anything, as it has a minor share of what its root
/// holds.
static bool adds_to_holders(const Lh__WhyReply *reply, const Lh__WhyRetainer *retainer)
{
    bool is_deep = retainer->n_path > 1 || (retainer->n_path && retainer->path[0]->count > 1);
    int64_t least_bytes = reply->held_bytes / 10;
    for (size_t i = 0; i < reply->n_holders; i++) {
        const Lh__WhyHolder *holder = reply->holders[i];
        if (!lh_text_equal(holder->root, retainer->root))
            continue;
        // A managed collection always has an array inside that retains what the collection does.
        if (is_managed(reply) && read_alike(holder->retained_bytes, retainer->retained_bytes))
            return false;
        least_bytes = LH_MAX(least_bytes, holder->bytes / 3 * 2);
    }
    return is_deep && retainer->retained_count > 1 && retainer->retained_bytes >= least_bytes;
}

static void print_retainers(const Lh__WhyReply *reply, struct screen *screen)
{
    for (size_t i = 0, shown = 0; i < reply->n_retainers && shown < FEW_RETAINERS; i++) {
        const Lh__WhyRetainer *retainer = reply->retainers[i];
        if (!adds_to_holders(reply, retainer))
            continue;
        if (!shown++) {
            screen_end_line(screen);
            screen_add(screen, STYLE_FAINT, "%*s  BEHIND ONE %s", ROOT_COLUMN - 2, "ALONE",
                       is_managed(reply) ? "OBJECT" : "BLOCK");
            screen_end_line(screen);
        }
        screen_add(screen, STYLE_PLAIN, "%*s  ", ROOT_COLUMN - 2,
                   lh_format_size(retainer->retained_bytes).text);
        add_root(retainer->root, ROOT_COLUMN, screen);
        block_path_flow(BLOCK_STEPS_OF(reply, retainer), ROOT_COLUMN + 2, screen);
        screen_end_line(screen);
    }
}

static void print_members(const Lh__WhyCycle *cycle, struct screen *screen)
{
    if (cycle->kept_bytes)
        screen_flow(screen, DETAIL_COLUMN, " that keep%s %s more", cycle->count == 1 ? "s" : "",
                    lh_format_size(cycle->kept_bytes).text);
    screen_say(screen, ", made of");
    block_path_print_members(cycle, screen);
}

static void add_cycles(const Lh__WhyCycle *cycle, struct screen *screen)
{
    screen_flow(screen, DETAIL_COLUMN, " in %s cycle%s", lh_format_count(cycle->count).text,
                lh_plural((uint64_t)cycle->count));
}

static void print_holding(const Lh__WhyReply *reply, const Lh__WhyStack *stack, bool is_whole,
                          struct screen *screen)
{
    const Lh__WhyHolder *first = stack->held_by[0];
    screen_add(screen, STYLE_PLAIN, "  ");
    if (!read_alike(first->bytes, stack->live_bytes))
        screen_add(screen, STYLE_PLAIN, "%s ", lh_format_size(first->bytes).text);
    screen_add(screen, STYLE_PLAIN, "held by ");
    add_root(first->root, DETAIL_COLUMN, screen);
    if (matters(first->retained_bytes, first->bytes))
        screen_flow(screen, DETAIL_COLUMN, ", which retains %s in all",
                    lh_format_size(first->retained_bytes).text);
    screen_end_line(screen);
    block_path_print(BLOCK_STEPS_OF(reply, first), is_whole, screen);
    for (size_t i = 1; i < stack->n_held_by && i <= FEW_OTHER_HOLDERS; i++) {
        const Lh__WhyHolder *other = stack->held_by[i];
        if (!matters(other->bytes, stack->live_bytes))
            break;
        screen_add(screen, STYLE_PLAIN, "  %s held by ", lh_format_size(other->bytes).text);
        add_root(other->root, DETAIL_COLUMN, screen);
        screen_end_line(screen);
    }
}

static void print_headline(const Lh__WhyReply *reply, const Lh__WhyStack *stack,
                           struct screen *screen)
{
    // A runtime has a few objects of its own that need no root.
    bool is_unknown = stack->unknown_bytes > (is_managed(reply) ? stack->held_bytes : 0);
    int64_t unheld_bytes = stack->lost_bytes ? stack->lost_bytes
                           : is_unknown      ? stack->unknown_bytes
                                             : 0;
    if (stack->lost_bytes)
        screen_add(screen, STYLE_ALARM, "LOST  ");
    else if (is_unknown)
        screen_add(screen, STYLE_WARNING, "UNKNOWN  ");
    else
        screen_add(screen, STYLE_STRONG, "HELD  ");
    if (unheld_bytes && !read_alike(unheld_bytes, stack->live_bytes)) {
        screen_add(screen, STYLE_PLAIN, "%s of ", lh_format_size(unheld_bytes).text);
        add_amount(reply, stack->live_bytes, stack->live_count, screen);
    } else {
        add_amount(reply, unheld_bytes ? unheld_bytes : stack->live_bytes,
                   stack->lost_bytes ? stack->lost_count : stack->live_count, screen);
    }
    if (stack->type)
        screen_flow(screen, DETAIL_COLUMN, " of %s",
                    is_managed(reply) ? block_path_managed_type(stack->type, true).text
                                      : block_path_type(stack->type, stack->shared).text);
    int64_t behind_bytes = stack->retained_bytes - stack->held_bytes;
    if (behind_bytes > stack->live_bytes / 10)
        screen_flow(screen, DETAIL_COLUMN, ", which keep%s %s more",
                    stack->live_count == 1 ? "s" : "", lh_format_size(behind_bytes).text);
    screen_end_line(screen);
}

/// Counts and sizes tell a kind of cycle, as a reply has copies of it.
static bool is_same_cycle(const Lh__WhyCycle *a, const Lh__WhyCycle *b)
{
    return a && b && a->count == b->count && a->bytes == b->bytes;
}

/// `above` is the stack that was printed last, or NULL.
static void print_stack(const Lh__WhyReply *reply, const Lh__WhyStack *stack,
                        const Lh__WhyStack *above, struct holders_view view, struct screen *screen)
{
    screen_end_line(screen);
    print_headline(reply, stack, screen);
    if (!is_managed(reply))
        stack_print(STACK_TEXT_OF(stack), view.most_frames, screen);
    if (above && is_same_cycle(stack->cycle, above->cycle)) {
        screen_say(screen, "  in the cycles above");
    } else if (stack->cycle) {
        screen_add(screen, STYLE_PLAIN, " ");
        add_cycles(stack->cycle, screen);
        print_members(stack->cycle, screen);
    }
    if (stack->lost_owner) {
        screen_say(screen, "  reached only from other lost blocks, mostly");
        block_path_print_kind(stack->lost_owner, screen);
    }
    if (stack->n_held_by && matters(stack->held_bytes, stack->live_bytes))
        print_holding(reply, stack, !view.most_frames, screen);
}

static int64_t weight_of(const Lh__WhyStack *stack)
{
    return LH_MAX(stack->live_bytes, stack->retained_bytes);
}

/// It is judged against the heap, or against the stacks that were asked for.
static bool is_worth_showing(const Lh__WhyReply *reply, const Lh__WhyStack *stack)
{
    int64_t live_bytes = reply->selected ? reply->selected->live_bytes : reply->live_bytes;
    int64_t lost_bytes = reply->selected ? reply->selected->lost_bytes : reply->lost_bytes;
    return matters(weight_of(stack), live_bytes) || matters(stack->lost_bytes, lost_bytes) ||
           (stack->cycle && matters(stack->cycle->kept_bytes, lost_bytes));
}

static Lh__WhyStep blocks_of(const Lh__WhyStack *stack)
{
    Lh__Frame *frame = stack->blame < stack->n_frames ? stack->frames[stack->blame] : NULL;
    return (Lh__WhyStep){.type = stack->type, .shared = stack->shared, .frame = frame};
}

static bool look_alike(const Lh__WhyStack *a, const Lh__WhyStack *b)
{
    Lh__WhyStep a_blocks = blocks_of(a), b_blocks = blocks_of(b);
    return steps_are_alike(&a_blocks, &b_blocks) && !a->lost_bytes == !b->lost_bytes &&
           a->in_cycle == b->in_cycle &&
           lh_text_equal(a->n_held_by ? a->held_by[0]->root : NULL,
                         b->n_held_by ? b->held_by[0]->root : NULL);
}

/// A finding's stacks often differ only inside a library, and then the weightiest tells it all.
static bool has_stand_in(const Lh__WhyReply *reply, size_t index)
{
    const Lh__WhyStack *stack = reply->stacks[index];
    for (size_t i = 0; reply->finding_id && i < reply->n_stacks; i++) {
        int order = LH_COMPARE(weight_of(reply->stacks[i]), weight_of(stack));
        if ((order ? order > 0 : i < index) && look_alike(reply->stacks[i], stack))
            return true;
    }
    return false;
}

/// The stacks that have been offered so far, in the order of the reply.
struct picking {
    size_t counts[2]; // of those picked that only hold, and that lose
};

static bool pick(struct picking *picking, const Lh__WhyReply *reply, size_t index, bool shows_all)
{
    const Lh__WhyStack *stack = reply->stacks[index];
    size_t *count = &picking->counts[stack->lost_bytes > 0];
    // Most healthy programs lose a few blocks once. These must not push the holders off the screen.
    bool is_slight = stack->lost_bytes && !reply->selected &&
                     reply->lost_bytes < SLIGHT_LOSS_BYTES &&
                     !matters(weight_of(stack), reply->live_bytes);
    bool is_picked = shows_all || (*count < (is_slight ? 1 : FEW_STACKS) &&
                                   is_worth_showing(reply, stack) && !has_stand_in(reply, index));
    *count += is_picked;
    return is_picked;
}

static bool is_shown_with_a_stack(const Lh__WhyReply *reply, const Lh__WhyCycle *cycle,
                                  bool shows_all)
{
    struct picking picking = {0};
    for (size_t i = 0; i < reply->n_stacks; i++)
        if (pick(&picking, reply, i, shows_all) && is_same_cycle(reply->stacks[i]->cycle, cycle))
            return true;
    return false;
}

/// What keeps a finding's blocks may be a cycle that is no part of the finding.
static bool owns_a_stack(const Lh__WhyReply *reply, const Lh__WhyCycle *cycle)
{
    for (size_t i = 0; i < reply->n_stacks; i++)
        for (size_t j = 0; reply->stacks[i]->lost_owner && j < cycle->n_members; j++)
            if (steps_are_alike(reply->stacks[i]->lost_owner, cycle->members[j]->blocks))
                return true;
    return false;
}

/// With few samples or none, a cycle may have no stack.
static void print_other_cycles(const Lh__WhyReply *reply, bool shows_all, struct screen *screen)
{
    for (size_t i = 0; i < reply->n_cycles && i < FEW_CYCLES; i++) {
        const Lh__WhyCycle *cycle = reply->cycles[i];
        if (is_shown_with_a_stack(reply, cycle, shows_all))
            continue;
        if (reply->selected ? !owns_a_stack(reply, cycle)
                            : !matters(cycle->bytes + cycle->kept_bytes, reply->lost_bytes))
            continue;
        screen_end_line(screen);
        screen_add(screen, STYLE_ALARM, "LOST  ");
        screen_add(screen, STYLE_PLAIN, "%s", lh_format_size(cycle->bytes).text);
        add_cycles(cycle, screen);
        print_members(cycle, screen);
    }
}

void holders_print(const Lh__WhyReply *reply, struct holders_view view, struct screen *screen)
{
    print_totals(reply, screen);
    if (!reply->selected) {
        print_holders(reply, view.shows_all, screen);
        print_retainers(reply, screen);
    }
    print_other_cycles(reply, view.shows_all, screen);
    struct picking picking = {0};
    const Lh__WhyStack *above = NULL;
    for (size_t i = 0; i < reply->n_stacks; i++) {
        if (pick(&picking, reply, i, view.shows_all)) {
            print_stack(reply, reply->stacks[i], above, view, screen);
            above = reply->stacks[i];
        }
    }
    size_t shown = picking.counts[0] + picking.counts[1];
    if ((int64_t)shown < reply->stacks_total)
        screen_truncated(screen, shown, reply->stacks_total,
                         is_managed(reply) ? "types" : "stacks");
}
