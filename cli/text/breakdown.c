#include "cli/text/breakdown.h"

#include <math.h>

#include "base/text.h"
#include "base/units.h"
#include "cli/text/block_sizes.h"
#include "cli/text/findings.h"
#include "cli/text/kind_words.h"
#include "cli/text/short_name.h"
#include "cli/text/sparkline.h"
#include "proto/size_class.h"

enum {
    INDENT = 2,
    BYTES_COLUMN = 21,
    BYTES_COLUMNS = 10,
    BAR_COLUMNS = 24,
    REMARK_COLUMN = BYTES_COLUMN + BYTES_COLUMNS + BAR_COLUMNS + 4,
    SHARE_COLUMNS = 8,
    NAME_COLUMN = INDENT + SHARE_COLUMNS + BYTES_COLUMNS + 2,
    MOST_NAME_COLUMNS = 34,
};

static void begin_section(const char *heading, struct screen *screen)
{
    screen_end_line(screen);
    screen_add(screen, STYLE_STRONG, "%s", heading);
}

/// Follows a label, and leaves the line open.
static void add_bar(int64_t bytes, int64_t most_bytes, struct screen *screen)
{
    screen_pad(screen, BYTES_COLUMN);
    screen_add(screen, STYLE_PLAIN, "%*s", BYTES_COLUMNS, lh_format_size(bytes).text);
    if (bytes > 0)
        screen_add(screen, STYLE_PLAIN, "  %s",
                   sparkline_bar(screen, (double)bytes / (double)most_bytes, BAR_COLUMNS).text);
}

static void add_count(int64_t count, const char *thing, const char *plural, struct screen *screen)
{
    screen_pad(screen, REMARK_COLUMN);
    screen_add(screen, STYLE_FAINT, "%s %s%s", lh_format_count(count).text, thing,
               count == 1 ? "" : plural);
}

/// The largest that divides the bands' width, so that they all read in one unit.
static double unit_of_ages(const Lh__AgeBand *first, const char **name)
{
    static const struct {
        int64_t seconds;
        const char *name;
    } units[] = {{86400, "days"}, {3600, "h"}, {60, "min"}, {1, "s"}};
    size_t i = 0;
    while (i + 1 < LH_COUNT(units) && first->to_seconds % units[i].seconds)
        i++;
    *name = units[i].name;
    return (double)units[i].seconds;
}

void breakdown_print_ages(const Lh__ShowReply *reply, struct screen *screen)
{
    if (!reply->n_ages)
        return;
    begin_section("By age", screen);
    screen_add(screen, STYLE_FAINT, " (a leak has every age, a cache the young, start-up the old)");
    screen_end_line(screen);
    int64_t most_bytes = reply->unknown_age_bytes;
    for (size_t i = 0; i < reply->n_ages; i++)
        most_bytes = LH_MAX(most_bytes, reply->ages[i]->live_bytes);
    const char *unit;
    double unit_s = unit_of_ages(reply->ages[0], &unit);
    bool uptimes_differ = reply->ages[0]->processes != reply->ages[reply->n_ages - 1]->processes;
    for (size_t i = 0; i < reply->n_ages; i++) {
        const Lh__AgeBand *band = reply->ages[i];
        screen_add(screen, STYLE_PLAIN, "  %g to %g %s", (double)band->from_seconds / unit_s,
                   round(10 * (double)band->to_seconds / unit_s) / 10, unit);
        add_bar(band->live_bytes, most_bytes, screen);
        if (uptimes_differ)
            add_count(band->processes, "process", "es", screen);
        screen_end_line(screen);
    }
    if (reply->unknown_age_bytes) {
        screen_add(screen, STYLE_PLAIN, "  unknown");
        add_bar(reply->unknown_age_bytes, most_bytes, screen);
        screen_end_line(screen);
    }
}

/// This one is known by its digits.
static void print_size(const Lh__SizeBand *band, int64_t most_bytes, const char *unit,
                       struct screen *screen)
{
    screen_pad(screen, INDENT);
    screen_add(screen, STYLE_PLAIN, "%s",
               band->has_from_bytes ? block_sizes_format(band->from_bytes, band->below_bytes).text
                                    : "unknown");
    add_bar(band->live_bytes, most_bytes, screen);
    if (band->has_live_count)
        add_count(band->live_count, unit, "s", screen);
    screen_end_line(screen);
}

void breakdown_print_sizes(const Lh__ShowReply *reply, struct screen *screen)
{
    if (!reply->n_sizes || !reply->sizes[reply->n_sizes - 1]->has_from_bytes)
        return;
    const char *unit = kind_unit(reply->finding->kind);
    int64_t most_bytes = 0;
    double total_bytes = 0, large_bytes = 0;
    for (size_t i = 0; i < reply->n_sizes; i++) {
        most_bytes = LH_MAX(most_bytes, reply->sizes[i]->live_bytes);
        total_bytes += (double)reply->sizes[i]->live_bytes;
        large_bytes += reply->sizes[i]->large ? (double)reply->sizes[i]->live_bytes : 0;
    }
    begin_section("By size", screen);
    screen_end_line(screen);
    for (size_t i = 0; i < reply->n_sizes; i++) {
        if (reply->sizes[i]->large && (!i || !reply->sizes[i - 1]->large)) {
            screen_add(screen, STYLE_FAINT, " Large %ss hold %s of it:",
                       reply->finding->kind == LH__KIND__THREAD ? "stack" : unit,
                       large_bytes < total_bytes
                           ? findings_format_share(large_bytes / total_bytes).text
                           : "all");
            screen_end_line(screen);
        }
        print_size(reply->sizes[i], most_bytes, unit, screen);
    }
}

struct side {
    const char *heading, *no_frame;
    Lh__Neighbour *const *neighbours;
    size_t count;
    int64_t total;
};

static void print_side(struct side side, const char *blamed, struct screen *screen)
{
    if (!side.count)
        return;
    begin_section(side.heading, screen);
    screen_add(screen, STYLE_STRONG, " of %s", blamed);
    screen_end_line(screen);
    int widest = 0;
    for (size_t i = 0; i < side.count; i++) {
        if (!side.neighbours[i]->frame)
            continue;
        struct short_name name =
            short_name_of_frame(side.neighbours[i]->frame, screen_room(screen, MOST_NAME_COLUMNS));
        widest = LH_MAX(widest, screen_width(name.text, strlen(name.text)));
    }
    int place_column = NAME_COLUMN + widest + 2;
    for (size_t i = 0; i < side.count; i++) {
        const Lh__Neighbour *neighbour = side.neighbours[i];
        screen_add(screen, STYLE_PLAIN, "  %*s%*s  ", SHARE_COLUMNS,
                   findings_format_share(neighbour->share).text, BYTES_COLUMNS,
                   lh_format_size(neighbour->live_bytes).text);
        if (!neighbour->frame) {
            screen_add(screen, STYLE_FAINT, "(%s)", side.no_frame);
            screen_end_line(screen);
            continue;
        }
        struct short_name place = short_name_of_place(
            neighbour->frame, screen_room(screen, SCREEN_COLUMNS - place_column));
        size_t name_columns =
            screen_room(screen, *place.text ? MOST_NAME_COLUMNS : SCREEN_COLUMNS - NAME_COLUMN);
        screen_add(screen, STYLE_PLAIN, "%s",
                   short_name_of_frame(neighbour->frame, name_columns).text);
        if (*place.text) {
            screen_move_for(screen, screen_text_width(place.text), place_column);
            screen_add(screen, STYLE_FAINT, "%s", place.text);
        }
        screen_end_line(screen);
    }
    if (side.total > (int64_t)side.count) {
        screen_pad(screen, NAME_COLUMN);
        screen_add(screen, STYLE_FAINT, "and %s more",
                   lh_format_count(side.total - (int64_t)side.count).text);
        screen_end_line(screen);
    }
}

void breakdown_print_neighbours(const Lh__ShowReply *reply, struct screen *screen)
{
    const Lh__Finding *finding = reply->finding;
    // A type has no callers.
    if (finding->blame >= finding->n_frames || finding->kind == LH__KIND__MANAGED)
        return;
    struct short_name blamed = short_name_of_frame(finding->frames[finding->blame],
                                                   SCREEN_COLUMNS - strlen("Callers of "));
    const char *direct = finding->kind == LH__KIND__MMAP     ? "it maps them directly"
                         : finding->kind == LH__KIND__THREAD ? "it starts them directly"
                                                             : "it allocates directly";
    print_side((struct side){"Callers", "none recorded", reply->callers, reply->n_callers,
                             reply->callers_total},
               blamed.text, screen);
    print_side(
        (struct side){"Callees", direct, reply->callees, reply->n_callees, reply->callees_total},
        blamed.text, screen);
    if (reply->elsewhere_bytes) {
        screen_flow(screen, INDENT, "  Another %s is in merged stacks that lack this function.",
                    lh_format_size(reply->elsewhere_bytes).text);
        screen_end_line(screen);
    }
}
