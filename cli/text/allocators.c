#include "cli/text/allocators.h"

#include "cli/text/findings.h"

enum { SHARE_COLUMNS = 6, METHOD_COLUMN = SHARE_COLUMNS + 2, CALLERS_SHOWN = 2 };

static void print_relative(const char *relation, const Lh__Frame *frame, struct screen *screen)
{
    screen_pad(screen, METHOD_COLUMN + 2);
    screen_add(screen, STYLE_FAINT, "%s", relation);
    screen_add(screen, STYLE_PLAIN, " %s", frame->function ?: frame->offset ?: "?");
    screen_end_line(screen);
}

static void print_allocator(const Lh__Allocator *allocator, int64_t type_bytes,
                            struct screen *screen)
{
    double share = (double)allocator->allocated_bytes / (double)LH_MAX(type_bytes, 1);
    screen_add(screen, STYLE_PLAIN, "%*s  ", SHARE_COLUMNS, findings_format_share(share).text);
    screen_add(screen, STYLE_STRONG, "%s", lh_allocator_method(allocator) ?: "(code with no name)");
    screen_end_line(screen);
    size_t blame = allocator->blame;
    if (blame && blame < allocator->n_frames && allocator->frames[blame - 1]->function)
        print_relative("through", allocator->frames[blame - 1], screen);
    for (size_t i = blame + 1; i < allocator->n_frames && i <= blame + CALLERS_SHOWN; i++)
        print_relative("from", allocator->frames[i], screen);
}

void allocators_print(const Lh__Allocations *allocations, const char *hunt, struct screen *screen)
{
    if (!allocations || !allocations->n_types)
        return;
    screen_end_line(screen);
    screen_add(screen, STYLE_STRONG, "Who allocates");
    screen_say(
        screen, ", in %s of recording%s%s. This is allocation, not survival: garbage counts too.",
        lh_format_duration(allocations->recorded_ms).text, hunt ? " by hunt " : "", hunt ?: "");
    if (allocations->lost_events)
        screen_say(screen, "The runtime dropped %s events, so bytes or names are missing.",
                   lh_format_count(allocations->lost_events).text);
    for (size_t i = 0; i < allocations->n_types; i++) {
        const Lh__TypeAllocations *type = allocations->types[i];
        screen_add(screen, STYLE_PLAIN, "  about %s of %s",
                   lh_format_size(type->allocated_bytes).text, type->type);
        screen_end_line(screen);
        for (size_t j = 0; j < type->n_allocators; j++)
            print_allocator(type->allocators[j], type->allocated_bytes, screen);
    }
}
