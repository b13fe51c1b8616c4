#include "cli/text/stack.h"

#include <stdio.h>

#include "base/text.h"
#include "cli/text/short_name.h"

enum { NAME_COLUMN = 4, LEAST_NAME_COLUMNS = 14, MOST_NAME_COLUMNS = 48, GAP_COLUMNS = 2 };

/// What calls main is the same in every program. A stripped program's main has no name.
static bool is_start_up(const Lh__Frame *frame, const Lh__Frame *callee)
{
    return lh_text_equal(callee->function, "main") ||
           (frame->function && lh_text_starts_with(frame->function, "__libc_start_"));
}

/// An address alone says little, so a frame with no name is shown with the function that it calls.
static size_t start_of_excerpt(struct stack_text stack, size_t blame)
{
    bool adds_callee = blame && !stack.frames[blame]->function && stack.frames[blame - 1]->function;
    return blame - adds_callee;
}

static size_t end_of_excerpt(struct stack_text stack, size_t first, size_t most_frames)
{
    size_t end = first + 1;
    while (end < stack.frame_count && end - first < most_frames &&
           !is_start_up(stack.frames[end], stack.frames[end - 1]))
        end++;
    return end;
}

static void print_frame(const Lh__Frame *frame, bool is_blamed, int place_column,
                        struct screen *screen)
{
    struct short_name place =
        short_name_of_place(frame, screen_room(screen, SCREEN_COLUMNS - place_column));
    size_t name_columns =
        screen_room(screen, *place.text ? MOST_NAME_COLUMNS : SCREEN_COLUMNS - NAME_COLUMN);
    screen_add(screen, is_blamed ? STYLE_STRONG : STYLE_PLAIN, "  %c %s", is_blamed ? '>' : ' ',
               short_name_of_frame(frame, name_columns).text);
    if (*place.text) {
        screen_move_for(screen, screen_text_width(place.text), place_column);
        screen_add(screen, is_blamed ? STYLE_PLAIN : STYLE_FAINT, "%s", place.text);
    }
    screen_end_line(screen);
}

static void print_remark(const char *remark, struct screen *screen)
{
    screen_pad(screen, NAME_COLUMN);
    screen_add(screen, STYLE_FAINT, "(%s)", remark);
    screen_end_line(screen);
}

void stack_print(struct stack_text stack, size_t most_frames, struct screen *screen)
{
    if (!stack.frame_count) {
        print_remark("no stack was recorded", screen);
        return;
    }
    size_t blame = stack.blame < stack.frame_count ? stack.blame : 0;
    size_t first = most_frames ? start_of_excerpt(stack, blame) : 0;
    size_t end = most_frames ? end_of_excerpt(stack, blame, most_frames) : stack.frame_count;
    int widest = LEAST_NAME_COLUMNS;
    for (size_t i = first; i < end; i++) {
        struct short_name name =
            short_name_of_frame(stack.frames[i], screen_room(screen, MOST_NAME_COLUMNS));
        widest = LH_MAX(widest, screen_width(name.text, strlen(name.text)));
    }
    for (size_t i = first; i < end; i++)
        print_frame(stack.frames[i], i == blame, NAME_COLUMN + widest + GAP_COLUMNS, screen);
    if (stack.is_cut) {
        char remark[SCREEN_COLUMNS];
        snprintf(remark, sizeof remark,
                 "cut after %zu frame%s: the outer callers were not recorded", stack.frame_count,
                 lh_plural(stack.frame_count));
        print_remark(remark, screen);
    }
}
