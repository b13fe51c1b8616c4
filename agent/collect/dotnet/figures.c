#include "agent/collect/dotnet/figures.h"

#include "base/text.h"

enum { MEGABYTE = 1000000, LONGEST_NAME_BYTES = 32 };

#define LARGEST_VALUE 0x1p56

static const struct {
    const char *name;
    double unit;
} counters[FIGURE_COUNT] = {
    [FIGURE_HEAP] = {"gc-heap-size", MEGABYTE},
    [FIGURE_GEN0] = {"gen-0-size", 1},
    [FIGURE_GEN1] = {"gen-1-size", 1},
    [FIGURE_GEN2] = {"gen-2-size", 1},
    [FIGURE_LARGE] = {"loh-size", 1},
    [FIGURE_PINNED] = {"poh-size", 1},
    [FIGURE_COMMITTED] = {"gc-committed", MEGABYTE},
    [FIGURE_GEN0_COLLECTIONS] = {"gen-0-gc-count", 1},
    [FIGURE_GEN1_COLLECTIONS] = {"gen-1-gc-count", 1},
    [FIGURE_GEN2_COLLECTIONS] = {"gen-2-gc-count", 1},
};

/// A gauge's event has its name, its title and its value. That of a count has a time scale before
/// the value, which is the rise since the last round, however long ago that was.
static struct lh_error *take_value(struct figures *figures, enum figure figure,
                                   struct lh_reader *in)
{
    bool is_count = figure >= FIGURE_GEN0_COLLECTIONS;
    nettrace_read_text(in, NULL, 0);
    if (is_count)
        nettrace_read_text(in, NULL, 0);
    double value;
    lh_read_into(in, &value, sizeof value);
    // A runtime miscounts beside pinned objects, at times to below zero. The last figure stands.
    if (figure == FIGURE_HEAP && value < 0 && !in->failed) {
        if (!figures->coming[figure])
            return NULL;
        value = (double)figures->coming[figure] / MEGABYTE;
    }
    value = value * counters[figure].unit + (is_count ? (double)figures->coming[figure] : 0);
    if (in->failed || !(value >= 0 && value <= LARGEST_VALUE))
        return lh_error_new(LH_MALFORMED, "the counter %s has no sound value",
                            counters[figure].name);
    figures->coming[figure] = (int64_t)(value + 0.5);
    figures->have_come |= 1U << figure;
    if (figures->have_come == (1U << FIGURE_COUNT) - 1) {
        memcpy(figures->values, figures->coming, sizeof figures->values);
        figures->have_come = 0;
        figures->rounds++;
    }
    return NULL;
}

struct lh_error *figures_take_event(void *owner, const struct nettrace_event *event)
{
    if (!lh_text_equal(event->name, "EventCounters") ||
        !lh_text_equal(event->provider, FIGURES_PROVIDER))
        return NULL;
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    struct lh_reader in = lh_reader_of(event->payload);
    const char *name = nettrace_read_text(&in, &arena, LONGEST_NAME_BYTES);
    for (enum figure figure = 0; figure < FIGURE_COUNT; figure++)
        if (lh_text_equal(name, counters[figure].name))
            return take_value(owner, figure, &in);
    return NULL;
}
