// Folded stacks: "outer;inner BYTES", or "outer;inner BEFORE AFTER" for a diff.
#include <inttypes.h>

#include "base/text.h"
#include "server/formats/export/writer.h"

struct folded_line {
    const char *frames;
    struct lh_weighed_stack sum;
};

/// The format has no escapes. Returns whether anything was replaced.
static bool mend(char *name, bool is_outermost, bool is_innermost)
{
    bool was_mended = false;
    for (char *at = name; (at = strchr(at, ';')); was_mended = true)
        *at = ':';
    // The line would be a comment.
    char *first = name + strspn(name, " ");
    if (is_outermost && (*first == '#' || lh_text_starts_with(first, "//"))) {
        *first = '_';
        was_mended = true;
    }
    // What follows would be read as one more figure.
    char *blank = strrchr(name, ' ');
    if (is_innermost && blank && !blank[1 + strspn(blank + 1, "0123456789.,'+-eE")]) {
        *blank = '_';
        was_mended = true;
    }
    return was_mended;
}

static bool fold(struct lh_buffer *out, const struct lh_stack *stack)
{
    bool was_mended = false;
    if (!stack->depth)
        lh_buffer_append_text(out, UNKNOWN_FRAME);
    for (uint32_t i = stack->depth; i--;) {
        was_mended |= mend(append_frame_name(out, &stack->frames[i]), i + 1 == stack->depth, !i);
        lh_buffer_append_text(out, i ? ";" : "");
    }
    return was_mended;
}

static int by_frames(const void *left, const void *right)
{
    const struct folded_line *a = left, *b = right;
    return strcmp(a->frames, b->frames);
}

struct lh_error *write_folded(struct writing *writing)
{
    const struct lh_weighing *weighing = writing->weighing;
    struct lh_buffer *out = &writing->out;
    size_t count = weighing->stacks.count, mended = 0;
    struct folded_line *lines = LH_NEW(&writing->scratch, struct folded_line, count);
    LH_TRY_ALLOC(lines);
    for (size_t i = 0; i < count; i++) {
        lines[i].sum = weighing->stacks.items[i];
        mended += fold(out, lines[i].sum.stack);
        LH_TRY_ALLOC(lines[i].frames = lh_arena_strdup(&writing->scratch, lh_buffer_text(out)));
        lh_buffer_truncate(out, 0);
    }
    lh_sort(lines, count, sizeof *lines, by_frames);
    for (size_t i = 0; i < count; i++) {
        // Stacks that differ only in their line numbers read alike here.
        if (i + 1 < count && !by_frames(&lines[i], &lines[i + 1])) {
            lh_weighed_add(&lines[i + 1].sum, &lines[i].sum);
            continue;
        }
        lh_buffer_append_text(out, lines[i].frames);
        if (weighing->is_diff)
            lh_buffer_printf(out, " %" PRId64, lines[i].sum.before.bytes);
        lh_buffer_printf(out, " %" PRId64 "\n", lines[i].sum.after.bytes);
    }
    if (weighing->is_diff)
        LH_TRY(writing_note(writing, "Folded stacks cannot be negative, so each line has the bytes "
                                     "before and after, which flamegraph.pl draws as a diff."));
    if (mended)
        LH_TRY(writing_note(writing,
                            "In %zu of the stacks, characters that have a meaning in this format "
                            "became ':' or '_'.",
                            mended));
    return NULL;
}
