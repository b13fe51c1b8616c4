#include "cli/text/triggers.h"

#include <inttypes.h>

#include "base/calendar.h"
#include "base/text.h"
#include "cli/text/next_step.h"

enum { INDENT = 2, DETAIL_INDENT = 4, MOST_MISSING_SHOWN = 5 };

void triggers_print_status(struct screen *screen, const Lh__TriggerStatus *status)
{
    screen_add(screen, STYLE_STRONG, "%s", status->trigger->name);
    screen_add(screen, status->nodes_holding < status->nodes_selected ? STYLE_WARNING : STYLE_PLAIN,
               "  on %s of %s node%s", lh_format_count(status->nodes_holding).text,
               lh_format_count(status->nodes_selected).text,
               lh_plural((uint64_t)status->nodes_selected));
    screen_end_line(screen);
    screen_pad(screen, INDENT);
    screen_flow(screen, INDENT, "%s", status->description);
    screen_end_line(screen);
    size_t shown = LH_MIN(status->n_missing, MOST_MISSING_SHOWN);
    for (size_t i = 0; i < shown; i++) {
        screen_pad(screen, INDENT);
        screen_flow(screen, DETAIL_INDENT, "Not on %s: %s.", status->missing[i]->node,
                    status->missing[i]->reason);
        screen_end_line(screen);
    }
    int64_t unnamed = status->nodes_selected - status->nodes_holding - (int64_t)shown;
    if (unnamed > 0) {
        screen_add(screen, STYLE_PLAIN, "  Nor on %s more.", lh_format_count(unnamed).text);
        screen_end_line(screen);
    }
}

static void print_value(struct screen *screen, const Lh__Firing *firing)
{
    int64_t measure_bytes = firing->has_rise_bytes ? firing->rise_bytes : firing->private_bytes;
    screen_flow(screen, DETAIL_INDENT, "%s", lh_format_size(firing->private_bytes).text);
    if (firing->has_rise_bytes)
        screen_flow(screen, DETAIL_INDENT, " after a rise of %s",
                    lh_format_size(measure_bytes).text);
    if (firing->limit_bytes > 0)
        screen_flow(screen, DETAIL_INDENT, ", %.0f%% of %s",
                    100 * (double)measure_bytes / (double)firing->limit_bytes,
                    lh_format_size(firing->limit_bytes).text);
    if (firing->processes > 1)
        screen_flow(screen, DETAIL_INDENT, ", the most of %s that crossed",
                    lh_format_count(firing->processes).text);
}

static void print_firing(struct screen *screen, const Lh__Firing *firing)
{
    screen_add(screen, STYLE_PLAIN, "  %s  ", lh_format_local_time(firing->time_unix_ms).text);
    screen_flow(screen, DETAIL_INDENT, "%s, pid %" PRId64 " on %s", firing->service, firing->pid,
                firing->node);
    screen_end_line(screen);
    screen_pad(screen, DETAIL_INDENT);
    print_value(screen, firing);
    if (firing->snapshot_id)
        screen_flow(screen, DETAIL_INDENT, "; snapshot %s", firing->snapshot_id);
    if (firing->hunt_id)
        screen_flow(screen, DETAIL_INDENT, "; hunt %s", firing->hunt_id);
    if (firing->dump_id)
        screen_flow(screen, DETAIL_INDENT, "; dump %s", firing->dump_id);
    if (firing->pending)
        screen_flow(screen, DETAIL_INDENT, "; just arrived");
    screen_end_line(screen);
    for (size_t i = 0; i < firing->n_notes; i++) {
        screen_pad(screen, DETAIL_INDENT);
        screen_flow(screen, DETAIL_INDENT, "%s", firing->notes[i]);
        screen_end_line(screen);
    }
}

static void print_next(struct screen *screen, const Lh__Firing *firing)
{
    if (firing->dump_id)
        next_step_say(screen, INDENT, "leakhound dump fetch %s --output %" PRId64 ".core",
                      firing->dump_id, firing->pid);
    else if (firing->hunt_id)
        next_step_say(screen, INDENT, "leakhound hunt report %s", firing->hunt_id);
    else if (firing->snapshot_id)
        next_step_say(screen, INDENT, "leakhound top --node %s --pid %" PRId64 " --until %s",
                      firing->node, firing->pid,
                      lh_format_rfc3339(firing->snapshot_time_unix_ms).text);
    else
        next_step_say(screen, INDENT, "leakhound counters --node %s --pid %" PRId64, firing->node,
                      firing->pid);
}

void triggers_print_firings(struct screen *screen, const Lh__TriggerStatus *status)
{
    for (size_t i = 0; i < status->n_firings; i++)
        print_firing(screen, status->firings[i]);
    if (status->n_firings && !status->firings[0]->pending)
        print_next(screen, status->firings[0]);
    int64_t earlier = status->firings_total - (int64_t)status->n_firings;
    if (status->n_firings && earlier <= 0)
        return;
    screen_pad(screen, INDENT);
    if (earlier > 0)
        screen_flow(screen, INDENT, "%s earlier: 'leakhound trigger list %s --limit 0'",
                    lh_format_count(earlier).text, status->trigger->name);
    else
        screen_add(screen, STYLE_FAINT, "It has not fired.");
    screen_end_line(screen);
}
