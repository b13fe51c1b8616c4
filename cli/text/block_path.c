#include "cli/text/block_path.h"

#include "base/text.h"
#include "base/units.h"

enum { STEP_COLUMN = 4, MOST_NAME_COLUMNS = 32, GAP_COLUMNS = 2 };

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

/// By its type, or else the function that allocates it, or else its size.
static struct short_name name_of(const Lh__WhyStep *step)
{
    struct short_name what = {"block"}, name;
    if (step->type)
        what = block_path_type(step->type, step->shared);
    else if (step->frame)
        what = short_name_of_frame(step->frame, MOST_NAME_COLUMNS);
    else if (step->has_block_bytes)
        snprintf(what.text, sizeof what.text, "%s block", lh_format_size(step->block_bytes).text);
    if (step->count == 1)
        return what;
    snprintf(name.text, sizeof name.text, "%s x %.200s", lh_format_count(step->count).text,
             what.text);
    return name;
}

static int width_of(const char *text)
{
    return screen_width(text, strlen(text));
}

static void add_origin(const Lh__WhyStep *step, struct screen *screen)
{
    struct short_name function = short_name_of_frame(step->frame, MOST_NAME_COLUMNS);
    int least_place = width_of(short_name_of_place(step->frame, 0).text);
    if (step->type && screen->column + width_of(function.text) + 1 + least_place <= SCREEN_COLUMNS)
        screen_add(screen, STYLE_FAINT, "%s%s", function.text, least_place ? " " : "");
    size_t room = (size_t)LH_MAX(SCREEN_COLUMNS - screen->column, 0);
    screen_add(screen, STYLE_FAINT, "%s", short_name_of_place(step->frame, room).text);
}

void block_path_print(Lh__WhyStep *const *steps, size_t count, bool is_path, struct screen *screen)
{
    const char *arrow = is_path ? "-> " : "";
    int widest = 0;
    for (size_t i = 0; i < count; i++)
        widest = LH_MAX(widest, width_of(name_of(steps[i]).text));
    for (size_t i = 0; i < count; i++) {
        const Lh__WhyStep *step = steps[i];
        if (step->skipped_before) {
            screen_pad(screen, STEP_COLUMN);
            screen_add(screen, STYLE_FAINT, "%s(%s more block%s)", arrow,
                       lh_format_count(step->skipped_before).text,
                       lh_plural((uint64_t)step->skipped_before));
            screen_end_line(screen);
        }
        screen_pad(screen, STEP_COLUMN);
        screen_add(screen, STYLE_PLAIN, "%s%s", arrow, name_of(step).text);
        if (step->frame && (step->type || *short_name_of_place(step->frame, 0).text)) {
            screen_pad(screen, STEP_COLUMN + width_of(arrow) + widest + GAP_COLUMNS);
            add_origin(step, screen);
        }
        screen_end_line(screen);
    }
}

static void flow_step(const char *text, int indent, struct screen *screen)
{
    screen_space_for(screen, width_of("-> ") + width_of(text), indent);
    screen_add(screen, STYLE_FAINT, "-> %s", text);
}

void block_path_flow(Lh__WhyStep *const *steps, size_t count, int indent, struct screen *screen)
{
    for (size_t i = 0; i < count; i++) {
        if (steps[i]->skipped_before)
            flow_step("...", indent, screen);
        flow_step(name_of(steps[i]).text, indent, screen);
    }
}
