// The lines that end a finding: the commands that show it and ask who holds it, ready to paste.
#pragma once

#include "base/options.h"
#include "cli/text/screen.h"
#include "proto/query.pb-c.h"

/// What `show` must be given to see what `leaks` saw.
struct next_step {
    const Lh__Selection *select; // may be NULL
    char *const *files;
    size_t file_count;
    lh_texts symbols;    // an id is made of names
    lh_texts file_words; // options and their values, in turn
};

void next_step_print(const struct next_step *step, const Lh__Finding *finding,
                     struct screen *screen);

/// What follows `show`, if anything does.
void next_step_print_why(const struct next_step *step, const Lh__Finding *finding,
                         struct screen *screen);

/// What follows `top` or a hunt on types: the command that finds the roots of this one.
void next_step_print_type(const Lh__Selection *select, const char *type, struct screen *screen);

/// A line with any command, which is never broken.
LH_PRINTF(3, 4) void next_step_say(struct screen *screen, int indent, const char *format, ...);

/// A path as a shell would have it, and clean. NULL if there is no memory.
char *next_step_word(struct lh_arena *arena, const char *path);
