// Runs of like blocks, as on a path from a root or in a cycle.
#pragma once

#include "cli/text/screen.h"
#include "cli/text/short_name.h"
#include "proto/why.pb-c.h"

/// Without its template arguments where those make it long.
struct short_name block_path_type(const char *type, bool is_shared);

/// A generic one is shortened in any case.
struct short_name block_path_managed_type(const char *type, bool has_namespace);

struct block_steps {
    Lh__WhyStep *const *steps;
    size_t count;
    bool is_managed;
};

/// Of a holder or a retainer of the reply.
#define BLOCK_STEPS_OF(reply, owner)                                                               \
    ((struct block_steps){(owner)->path, (owner)->n_path, (reply)->kind == LH__KIND__MANAGED})

/// A line for each step. Unless it `is_whole`, a long path is shown by its ends.
void block_path_print(struct block_steps path, bool is_whole, struct screen *screen);

/// Adds the path to the current line, in few words. Further lines start at column `indent`.
void block_path_flow(struct block_steps path, int indent, struct screen *screen);

void block_path_print_members(const Lh__WhyCycle *cycle, struct screen *screen);

/// One line, without their number.
void block_path_print_kind(const Lh__WhyStep *step, struct screen *screen);
