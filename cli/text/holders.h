// The screen of `why`: what is lost, and who holds the rest.
#pragma once

#include "cli/text/screen.h"
#include "proto/why.pb-c.h"

struct holders_view {
    size_t most_frames; // as for stack_print
    bool shows_all;     // also what is too small to matter
};

void holders_print(const Lh__WhyReply *reply, struct holders_view view, struct screen *screen);
