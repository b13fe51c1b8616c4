// What a writer is given, and what writers have in common. No text of a weighing is trusted.
#pragma once

#include "proto/pb.h"
#include "proto/weighing.h"

/// One file being written. The weighing has at least one stack.
struct writing {
    const struct lh_weighing *weighing;
    struct lh_buffer out; // its failure is the caller's to notice
    struct lh_arena scratch;
    struct lh_arena *arena; // the reply's
    Lh__ExportReply *reply;
};

LH_MUST_USE struct lh_error *write_counters(struct writing *writing);
LH_MUST_USE struct lh_error *write_csv(struct writing *writing);
LH_MUST_USE struct lh_error *write_flame_graph(struct writing *writing);
LH_MUST_USE struct lh_error *write_folded(struct writing *writing);
LH_MUST_USE struct lh_error *write_pprof(struct writing *writing);
LH_MUST_USE struct lh_error *write_umdh(struct writing *writing);

/// Tells the user what the format could not show, and what was done instead.
LH_MUST_USE LH_PRINTF(2, 3) struct lh_error *writing_note(struct writing *writing,
                                                          const char *format, ...);

/// Stands for a stack or a frame of which nothing is known.
#define UNKNOWN_FRAME "[unknown]"

/// Appends a cleaned copy, and returns it for mending in place until the next append.
char *append_clean(struct lh_buffer *out, const char *text);

/// The same for a frame's function or, if it has no name, module+0xoffset.
char *append_frame_name(struct lh_buffer *out, const struct lh_frame *frame);

/// "Live heap of shop, 4 processes". It is not cleaned; NULL if there is no memory.
char *writing_title(struct writing *writing);

/// When the snapshots were taken, and how they were sampled; NULL if there is no memory.
char *writing_circumstances(struct writing *writing);
