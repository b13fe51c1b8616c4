#include "cli/text/stack_lists.h"

#include <stdlib.h>

#include "base/calendar.h"
#include "base/clock.h"
#include "base/text.h"
#include "cli/text/block_sizes.h"
#include "cli/text/kind_words.h"
#include "cli/text/short_name.h"
#include "cli/text/stack.h"
#include "cli/text/table.h"
#include "proto/size_class.h"

enum { MOST_NAME_COLUMNS = 32 };

struct grouping_words {
    const char *heading, *one, *several;
};

static struct grouping_words words_for(Lh__Grouping by, Lh__Kind kind)
{
    if (kind == LH__KIND__MANAGED && by != LH__GROUPING__MODULE && by != LH__GROUPING__SIZE)
        return (struct grouping_words){"TYPE", "type", "types"};
    switch (by) {
    case LH__GROUPING__FUNCTION:
        return (struct grouping_words){"FUNCTION", "function", "functions"};
    case LH__GROUPING__MODULE:
        return (struct grouping_words){"MODULE", "module", "modules"};
    case LH__GROUPING__SIZE:
        return (struct grouping_words){"BLOCK SIZE", "size class", "size classes"};
    default:
        return (struct grouping_words){"STACK", "stack", "stacks"};
    }
}

/// Nearly every mapping and thread stack is large, which would tell nothing.
static bool sets_large_apart(const Lh__TopReply *reply)
{
    return reply->large_bytes && reply->kind != LH__KIND__MMAP && reply->kind != LH__KIND__THREAD;
}

static double percent_of(int64_t bytes, const Lh__TopReply *reply)
{
    return 100 * (double)bytes / (double)LH_MAX(reply->live_bytes, 1);
}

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
    if (sets_large_apart(reply)) {
        screen_flow(screen, 0, "Large %ss (%s bytes and up): %s", kind_unit(reply->kind),
                    lh_format_count(LH_LARGE_FROM_BYTES).text,
                    lh_format_size(reply->large_bytes).text);
        add_blocks(reply->kind, reply->has_large_count, reply->large_count, screen);
        screen_say(screen, " (%.1f%%)", percent_of(reply->large_bytes, reply));
    }
    if (!reply->has_time_unix_ms)
        return;
    screen_flow(screen, 0, "%s %s", reply->final ? "At exit," : "As of",
                lh_format_local_time(reply->time_unix_ms).text);
    if (reply->kind == LH__KIND__HEAP && reply->sample_bytes > 1)
        screen_flow(screen, 0, "; estimated from a sample every %s",
                    lh_format_size(reply->sample_bytes).text);
    screen_say(screen, ".");
}

/// Only a count of objects is exact enough to give.
static void add_large(Lh__Kind kind, const Lh__TopStack *stack, struct screen *screen)
{
    screen_flow(screen, 0, ", %s in",
                stack->large_bytes == stack->live_bytes ? "all"
                                                        : lh_format_size(stack->large_bytes).text);
    if (kind == LH__KIND__MANAGED && stack->has_large_count)
        screen_flow(screen, 0, " %s large object%s", lh_format_count(stack->large_count).text,
                    lh_plural((uint64_t)stack->large_count));
    else
        screen_flow(screen, 0, " large %ss", kind_unit(kind));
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
        screen_flow(screen, 0, " (%.1f%%)", percent_of(stack->live_bytes, reply));
        if (sets_large_apart(reply) && stack->large_bytes)
            add_large(reply->kind, stack, screen);
        screen_end_line(screen);
        stack_print(STACK_TEXT_OF(stack), most_frames, screen);
    }
    if (reply->truncated)
        screen_truncated(screen, reply->n_stacks, reply->stacks_total,
                         words_for(reply->by, reply->kind).several);
}

static void add_name_cell(struct table *table, Lh__Grouping by, struct stack_text stack,
                          const Lh__BlockSizes *sizes, const struct screen *screen)
{
    if (sizes)
        table_add(table, block_sizes_format(sizes->from_bytes, sizes->below_bytes).text);
    else if (!stack.frame_count)
        table_add(table, "(unknown)");
    else if (by == LH__GROUPING__MODULE)
        table_add(table, stack.frames[0]->module);
    else
        table_add(
            table,
            short_name_of_frame(stack.frames[0], screen_room(screen, MOST_NAME_COLUMNS)).text);
}

struct lh_error *stack_list_tabulate_top(struct lh_arena *arena, const Lh__TopReply *reply,
                                         struct screen *screen)
{
    if (!reply->processes)
        return NULL;
    print_top_total(reply, screen);
    const struct column columns[] = {
        {"LIVE", COLUMN_NUMBER},
        {"SHARE", COLUMN_NUMBER},
        {"COUNT", COLUMN_NUMBER},
        {"LARGE", COLUMN_NUMBER},
        {words_for(reply->by, reply->kind).heading, COLUMN_TEXT},
        {"MODULE", COLUMN_EXTRA},
    };
    struct table table = TABLE_OF(arena, columns);
    for (size_t i = 0; i < reply->n_stacks; i++) {
        const Lh__TopStack *entry = reply->stacks[i];
        table_add(&table, lh_format_size(entry->live_bytes).text);
        table_printf(&table, "%.1f%%", percent_of(entry->live_bytes, reply));
        table_add(&table, entry->has_live_count ? lh_format_count(entry->live_count).text : NULL);
        table_add(&table, sets_large_apart(reply) && entry->large_bytes
                              ? lh_format_size(entry->large_bytes).text
                              : NULL);
        add_name_cell(&table, reply->by, STACK_TEXT_OF(entry), entry->block_sizes, screen);
        bool is_named_function = entry->n_frames && entry->frames[0]->function;
        table_add(&table, is_named_function ? entry->frames[0]->module : NULL);
    }
    if (reply->n_stacks)
        screen_end_line(screen);
    LH_TRY(table_print(&table, screen));
    if (reply->truncated)
        screen_truncated(screen, reply->n_stacks, reply->stacks_total,
                         words_for(reply->by, reply->kind).several);
    return NULL;
}

static void add_noise(bool is_within, int64_t noise_bytes, struct screen *screen)
{
    if (is_within)
        screen_flow(screen, 0, ", within noise of %s", lh_format_size(noise_bytes).text);
}

static void print_version(const char *word, const Lh__DiffVersion *version, struct screen *screen)
{
    int64_t age_ms = LH_MIN(LH_MAX(version->age_seconds, 0), INT32_MAX) * LH_SECOND_MS;
    screen_say(screen, "%s version %s: %s process%s at an age of %s.", word, version->version,
               lh_format_count(version->processes).text, version->processes == 1 ? "" : "es",
               age_ms ? lh_format_duration(age_ms).text : "under 1 s");
}

static void add_ends(int64_t before_bytes, int64_t after_bytes, struct screen *screen)
{
    screen_flow(screen, 0, " (%s to %s)", lh_format_size(before_bytes).text,
                lh_format_size(after_bytes).text);
}

/// Sides that are not a second apart have times that were made up to keep them in order.
static bool spans_time(const Lh__DiffReply *reply)
{
    return reply->has_before_time_unix_ms && reply->has_after_time_unix_ms &&
           llabs(reply->after_time_unix_ms - reply->before_time_unix_ms) >= LH_SECOND_MS;
}

static void print_diff_total(const Lh__DiffReply *reply, struct screen *screen)
{
    bool is_of_versions = reply->from_version && reply->to_version;
    screen_flow(screen, 0, "%s %s", lh_format_size_change(reply->delta_bytes).text,
                is_of_versions ? "a process" : "in all");
    add_ends(reply->before_bytes, reply->after_bytes, screen);
    if (!is_of_versions)
        add_processes(reply->processes, screen);
    add_noise(reply->within_noise, reply->noise_bytes, screen);
    screen_end_line(screen);
    if (is_of_versions) {
        print_version("From", reply->from_version, screen);
        print_version("To", reply->to_version, screen);
    } else if (spans_time(reply)) {
        screen_say(screen, "From %s to %s.", lh_format_local_time(reply->before_time_unix_ms).text,
                   lh_format_local_time(reply->after_time_unix_ms).text);
    }
    if (!reply->stacks_total)
        screen_say(screen, "No %s changed.", words_for(reply->by, reply->kind).one);
    else if (reply->stacks_within_noise == reply->stacks_total)
        screen_say(screen, "No %s changed by more than sampling noise.",
                   words_for(reply->by, reply->kind).one);
    else if (reply->stacks_within_noise)
        screen_say(screen, "%s of %s changes %s within sampling noise.",
                   lh_format_count(reply->stacks_within_noise).text,
                   lh_format_count(reply->stacks_total).text,
                   reply->stacks_within_noise == 1 ? "is" : "are");
}

void stack_list_print_diff(const Lh__DiffReply *reply, size_t most_frames, struct screen *screen)
{
    if (!reply->processes)
        return;
    print_diff_total(reply, screen);
    for (size_t i = 0; i < reply->n_stacks; i++) {
        const Lh__DiffStack *stack = reply->stacks[i];
        screen_end_line(screen);
        screen_add(screen, stack->within_noise ? STYLE_FAINT : STYLE_STRONG, "%s",
                   lh_format_size_change(stack->delta_bytes).text);
        add_ends(stack->before_bytes, stack->after_bytes, screen);
        if (stack->has_delta_count)
            screen_flow(screen, 0, ", %s%s %s%s", stack->delta_count > 0 ? "+" : "",
                        lh_format_count(stack->delta_count).text, kind_unit(reply->kind),
                        stack->delta_count == -1 ? "" : lh_plural((uint64_t)stack->delta_count));
        add_noise(stack->within_noise, stack->noise_bytes, screen);
        screen_end_line(screen);
        stack_print(STACK_TEXT_OF(stack), most_frames, screen);
    }
    if (reply->truncated)
        screen_truncated(screen, reply->n_stacks, reply->stacks_total,
                         words_for(reply->by, reply->kind).several);
}

struct lh_error *stack_list_tabulate_diff(struct lh_arena *arena, const Lh__DiffReply *reply,
                                          struct screen *screen)
{
    if (!reply->processes)
        return NULL;
    print_diff_total(reply, screen);
    const struct column columns[] = {
        {"CHANGE", COLUMN_NUMBER},
        {"", COLUMN_TEXT},
        {"BEFORE", COLUMN_NUMBER},
        {"AFTER", COLUMN_NUMBER},
        {words_for(reply->by, reply->kind).heading, COLUMN_TEXT},
    };
    struct table table = TABLE_OF(arena, columns);
    for (size_t i = 0; i < reply->n_stacks; i++) {
        const Lh__DiffStack *entry = reply->stacks[i];
        table_add(&table, lh_format_size_change(entry->delta_bytes).text);
        table_add(&table, entry->within_noise ? "within noise" : NULL);
        table_add(&table, lh_format_size(entry->before_bytes).text);
        table_add(&table, lh_format_size(entry->after_bytes).text);
        add_name_cell(&table, reply->by, STACK_TEXT_OF(entry), entry->block_sizes, screen);
    }
    if (reply->n_stacks)
        screen_end_line(screen);
    LH_TRY(table_print(&table, screen));
    if (reply->truncated)
        screen_truncated(screen, reply->n_stacks, reply->stacks_total,
                         words_for(reply->by, reply->kind).several);
    return NULL;
}
