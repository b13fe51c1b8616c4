// Turns a perf map's text for some code into a function's name and place. What tells one
// compilation of the function from the next is left out, so that all of them are one frame.
#pragma once

#include "proto/stack.h"

/// Cleaned texts, which are empty where unknown.
struct jit_name {
    char name[LH_MAX_GENERATED_BYTES + 1], file[LH_MAX_GENERATED_BYTES + 1];
    uint32_t line;
};

/// It changes `text`.
void jit_name_parse(char *text, struct jit_name *parsed);
