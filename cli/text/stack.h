// A call stack as a few aligned lines, with the frame to look at first marked.
#pragma once

#include "cli/text/screen.h"
#include "proto/query.pb-c.h"

struct stack_text {
    Lh__Frame *const *frames; // innermost first
    size_t frame_count;
    size_t blame;
    bool is_cut;
};

/// From any reply's stack, which all name these fields alike.
#define STACK_TEXT_OF(stack)                                                                       \
    ((struct stack_text){(stack)->frames, (stack)->n_frames, (stack)->blame, (stack)->cut})

/// Prints `most_frames` from the blamed one outward, ending at main; or, for 0, the whole stack.
/// A blamed frame that has no name also gets its callee.
void stack_print(struct stack_text stack, size_t most_frames, struct screen *screen);
