#include "cli/text/block_path.h"

#include "base/text.h"
#include "base/units.h"
#include "server/analysis/why/check.h"
#include "server/analysis/why/managed_types.h"

enum { STEP_COLUMN = 4, MOST_NAME_COLUMNS = 32, GAP_COLUMNS = 2, FEW_STEPS = 5, MOST_STEPS = 16 };

/// A scan knows larger blocks only by a power of two that they reach.
enum { ROUNDED_FROM_BYTES = 4 * LH_KIB };

struct short_name block_path_type(const char *type, bool is_shared)
{
    Lh__Frame frame = LH__FRAME__INIT;
    frame.function = (char *)type;
    struct short_name shortened = short_name_of_frame(&frame, MOST_NAME_COLUMNS), name;
    snprintf(name.text, sizeof name.text, "%.200s%s",
             strlen(type) <= MOST_NAME_COLUMNS ? type : shortened.text,
             is_shared ? " (shared)" : "");
    lh_text_clean(name.text);
    return name;
}

struct short_name block_path_managed_type(const char *type, bool has_namespace)
{
    enum { MOST_COLUMNS = 48 };
    struct managed_type_name whole = managed_type_short(type);
    const char *open = strchr(whole.text, '<'), *close = strrchr(whole.text, '>');
    struct short_name name;
    if (strlen(whole.text) > MOST_COLUMNS && open && close > open)
        snprintf(name.text, sizeof name.text, "%.*s<...>%.20s", (int)LH_MIN(open - whole.text, 100),
                 whole.text, close + 1);
    else
        snprintf(name.text, sizeof name.text, "%.200s", has_namespace && !open ? type : whole.text);
    lh_text_clean(name.text);
    return name;
}

/// By their type, or else the function that allocates them, or else their size.
static struct short_name name_of(const Lh__WhyStep *step, bool has_count, bool is_managed,
                                 const struct screen *screen)
{
    struct lh_label count = {""};
    if (has_count && step->count != 1)
        snprintf(count.text, sizeof count.text, "%.30s %s", lh_format_count(step->count).text,
                 step->type ? "x " : "");
    const char *plural = has_count ? lh_plural((uint64_t)step->count) : "s";
    struct short_name name;
    if (step->type)
        snprintf(name.text, sizeof name.text, "%s%.200s", count.text,
                 (is_managed ? block_path_managed_type(step->type, false)
                             : block_path_type(step->type, step->shared))
                     .text);
    else if (step->frame)
        snprintf(name.text, sizeof name.text, "%sblock%s from %.200s", count.text, plural,
                 short_name_of_frame(step->frame, screen_room(screen, MOST_NAME_COLUMNS)).text);
    else if (step->has_block_bytes)
        snprintf(name.text, sizeof name.text, "%sblock%s of %s%s", count.text, plural,
                 lh_format_size(step->block_bytes).text,
                 step->block_bytes >= ROUNDED_FROM_BYTES ? "+" : "");
    else
        snprintf(name.text, sizeof name.text, "%sblock%s", count.text, plural);
    return name;
}

/// What the name leaves out of where they are allocated.
static void add_origin(const Lh__WhyStep *step, int column, struct screen *screen)
{
    if (!step->frame)
        return;
    const char *gap = "";
    struct short_name function =
        short_name_of_frame(step->frame, screen_room(screen, MOST_NAME_COLUMNS));
    int place_width =
        step->frame->file ? 1 + screen_text_width(short_name_of_place(step->frame, 0).text) : 0;
    int end = column + screen_text_width("from ") + screen_text_width(function.text) + place_width;
    bool has_function = step->type && (!screen->width || end <= SCREEN_COLUMNS);
    if (has_function || step->frame->file)
        screen_pad(screen, column);
    if (has_function) {
        screen_add(screen, STYLE_FAINT, "from %s", function.text);
        gap = " ";
    }
    size_t room = screen_room(screen, SCREEN_COLUMNS - 1 - screen->column);
    if (step->frame->file)
        screen_add(screen, STYLE_FAINT, "%s%s", gap, short_name_of_place(step->frame, room).text);
}

static void print_steps(const Lh__WhyStep *steps, size_t count, bool is_managed, const char *arrow,
                        struct screen *screen)
{
    int widest = 0;
    for (size_t i = 0; i < count; i++)
        widest =
            LH_MAX(widest, screen_text_width(name_of(&steps[i], true, is_managed, screen).text));
    for (const Lh__WhyStep *step = steps; step < steps + count; step++) {
        if (step->skipped_before) {
            screen_pad(screen, STEP_COLUMN);
            screen_add(screen, STYLE_FAINT, "%s(%s more %s%s)", arrow,
                       lh_format_count(step->skipped_before).text, is_managed ? "object" : "block",
                       lh_plural((uint64_t)step->skipped_before));
            screen_end_line(screen);
        }
        screen_pad(screen, STEP_COLUMN);
        screen_add(screen, STYLE_PLAIN, "%s%s", arrow,
                   name_of(step, true, is_managed, screen).text);
        add_origin(step, STEP_COLUMN + screen_text_width(arrow) + widest + GAP_COLUMNS, screen);
        screen_end_line(screen);
    }
}

struct excerpt {
    Lh__WhyStep steps[MOST_STEPS];
    size_t count;
};

/// The start of a long path says whose structure it is, and its end which blocks are meant. The
/// middle is mostly a walk along a list.
static struct excerpt excerpt_of(Lh__WhyStep *const *path, size_t count, bool is_whole)
{
    size_t most = is_whole ? MOST_STEPS : FEW_STEPS;
    struct excerpt excerpt = {0};
    int64_t skipped = 0;
    for (size_t i = 0; i < count; i++) {
        figure_add(&skipped, (uint64_t)path[i]->skipped_before);
        if (count > most && i >= most - 2 && i + 1 < count) {
            figure_add(&skipped, (uint64_t)path[i]->count);
            continue;
        }
        excerpt.steps[excerpt.count] = *path[i];
        excerpt.steps[excerpt.count++].skipped_before = skipped;
        skipped = 0;
    }
    return excerpt;
}

void block_path_print(struct block_steps path, bool is_whole, struct screen *screen)
{
    struct excerpt excerpt = excerpt_of(path.steps, path.count, is_whole);
    print_steps(excerpt.steps, excerpt.count, path.is_managed, "-> ", screen);
}

static void flow_step(const char *text, int indent, struct screen *screen)
{
    screen_space_for(screen, screen_text_width("-> ") + screen_text_width(text), indent);
    screen_add(screen, STYLE_FAINT, "-> %s", text);
}

void block_path_flow(struct block_steps path, int indent, struct screen *screen)
{
    struct excerpt excerpt = excerpt_of(path.steps, path.count, false);
    for (size_t i = 0; i < excerpt.count; i++) {
        if (excerpt.steps[i].skipped_before)
            flow_step("...", indent, screen);
        flow_step(name_of(&excerpt.steps[i], true, path.is_managed, screen).text, indent, screen);
    }
}

void block_path_print_members(const Lh__WhyCycle *cycle, struct screen *screen)
{
    struct excerpt members = {.count = LH_MIN(cycle->n_members, (size_t)MOST_STEPS)};
    for (size_t i = 0; i < members.count; i++)
        members.steps[i] = *cycle->members[i]->blocks;
    print_steps(members.steps, members.count, false, "", screen);
}

void block_path_print_kind(const Lh__WhyStep *step, struct screen *screen)
{
    screen_pad(screen, STEP_COLUMN);
    screen_add(screen, STYLE_PLAIN, "%s", name_of(step, false, false, screen).text);
    add_origin(step, screen->column + GAP_COLUMNS, screen);
    screen_end_line(screen);
}
