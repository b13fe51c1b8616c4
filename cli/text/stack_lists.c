#include "cli/text/stack_lists.h"

#include "base/calendar.h"
#include "base/text.h"
#include "cli/text/kind_words.h"
#include "cli/text/stack.h"

static void add_blocks(Lh__Kind kind, bool is_known, int64_t count, struct screen *screen)
{
    if (is_known)
        screen_flow(screen, 0, " in %s %s%s", lh_format_count(count).text, kind_unit(kind),
                    lh_plural((uint64_t)count));
}

static void add_processes(int64_t count, struct screen *screen)
{
    if (count > 1)
        screen_flow(screen, 0, " across %s processes", lh_format_count(count).text);
}

static void print_top_total(const Lh__TopReply *reply, struct screen *screen)
{
    screen_flow(screen, 0, "%s live", lh_format_size(reply->live_bytes).text);
    add_blocks(reply->kind, reply->has_live_count, reply->live_count, screen);
    add_processes(reply->processes, screen);
    screen_end_line(screen);
    if (!reply->has_time_unix_ms)
        return;
    screen_flow(screen, 0, "%s %s", reply->final ? "At exit," : "As of",
                lh_format_local_time(reply->time_unix_ms).text);
    if (reply->kind == LH__KIND__HEAP && reply->sample_bytes > 1)
        screen_flow(screen, 0, "; estimated from a sample every %s",
                    lh_format_size(reply->sample_bytes).text);
    screen_say(screen, ".");
}

void stack_list_print_top(const Lh__TopReply *reply, size_t most_frames, struct screen *screen)
{
    if (!reply->processes)
        return;
    print_top_total(reply, screen);
    for (size_t i = 0; i < reply->n_stacks; i++) {
        const Lh__TopStack *stack = reply->stacks[i];
        screen_end_line(screen);
        screen_add(screen, STYLE_STRONG, "%s", lh_format_size(stack->live_bytes).text);
        add_blocks(reply->kind, stack->has_live_count, stack->live_count, screen);
        screen_say(screen, " (%.1f%%)",
                   100 * (double)stack->live_bytes / (double)LH_MAX(reply->live_bytes, 1));
        stack_print(STACK_TEXT_OF(stack), most_frames, screen);
    }
    if (reply->truncated)
        screen_truncated(screen, reply->n_stacks, reply->stacks_total, "stacks");
}

static void add_ends(int64_t before_bytes, int64_t after_bytes, struct screen *screen)
{
    screen_flow(screen, 0, " (%s to %s)", lh_format_size(before_bytes).text,
                lh_format_size(after_bytes).text);
}

static void print_diff_total(const Lh__DiffReply *reply, struct screen *screen)
{
    screen_flow(screen, 0, "%s in all", lh_format_size_change(reply->delta_bytes).text);
    add_ends(reply->before_bytes, reply->after_bytes, screen);
    add_processes(reply->processes, screen);
    screen_end_line(screen);
    if (reply->has_before_time_unix_ms && reply->has_after_time_unix_ms)
        screen_say(screen, "From %s to %s.", lh_format_local_time(reply->before_time_unix_ms).text,
                   lh_format_local_time(reply->after_time_unix_ms).text);
}

void stack_list_print_diff(const Lh__DiffReply *reply, size_t most_frames, struct screen *screen)
{
    if (!reply->processes)
        return;
    print_diff_total(reply, screen);
    if (!reply->n_stacks)
        screen_say(screen, "No stack changed.");
    for (size_t i = 0; i < reply->n_stacks; i++) {
        const Lh__DiffStack *stack = reply->stacks[i];
        screen_end_line(screen);
        screen_add(screen, STYLE_STRONG, "%s", lh_format_size_change(stack->delta_bytes).text);
        add_ends(stack->before_bytes, stack->after_bytes, screen);
        if (stack->has_delta_count)
            screen_flow(screen, 0, ", %s%s %s%s", stack->delta_count > 0 ? "+" : "",
                        lh_format_count(stack->delta_count).text, kind_unit(reply->kind),
                        stack->delta_count == -1 ? "" : lh_plural((uint64_t)stack->delta_count));
        screen_end_line(screen);
        stack_print(STACK_TEXT_OF(stack), most_frames, screen);
    }
    if (reply->truncated)
        screen_truncated(screen, reply->n_stacks, reply->stacks_total, "stacks");
}
