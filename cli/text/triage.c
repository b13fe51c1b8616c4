#include "cli/text/triage.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>

#include "base/calendar.h"
#include "base/text.h"
#include "cli/text/next_step.h"
#include "cli/text/sparkline.h"

#define CAUSE(name) LH__BYTES_BY_CAUSE__CAUSE__##name

enum { INDENT = 2, HANG = 4, OUTLINE_COLUMN = 27, MOST_NAMED = 6 };

static struct lh_label format_amount(bool in_bytes, int64_t amount)
{
    return in_bytes ? lh_format_size(amount) : lh_format_count(amount);
}

static struct lh_label format_rate(const Lh__Rise *rise)
{
    bool by_day = rise->per_hour < 10;
    int64_t amount = llround(fmin(rise->per_hour * (by_day ? 24 : 1), 0x1p60));
    struct lh_label label;
    snprintf(label.text, sizeof label.text, "+%.30s/%s", format_amount(rise->in_bytes, amount).text,
             by_day ? "day" : "h");
    return label;
}

static void print_line(struct screen *screen, enum style style, const char *label, const char *text)
{
    screen_pad(screen, INDENT);
    screen_add(screen, style, "%s", label);
    screen_flow(screen, HANG, "%s%s", *label ? " " : "", text);
    screen_end_line(screen);
}

static void print_cause(struct screen *screen, Lh__BytesByCause__Cause cause)
{
    struct lh_enum_name name = lh_pb_enum_name(&lh__bytes_by_cause__cause__descriptor, (int)cause);
    for (char *letter = name.text; *letter; letter++)
        *letter = (char)toupper(*letter);
    bool grows = cause != CAUSE(NONE);
    screen_add(screen, grows ? STYLE_ALARM : STYLE_WARNING, "%s", grows ? name.text : "SPIKE");
}

static void print_rises(struct screen *screen, Lh__Rise *const *rises, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const Lh__Rise *rise = rises[i];
        screen_pad(screen, INDENT);
        screen_add(screen, STYLE_PLAIN, "%s", rise->counter);
        screen_pad(screen, OUTLINE_COLUMN - 1);
        screen_space_for(screen, (int)rise->n_outline, OUTLINE_COLUMN);
        screen_add(screen, STYLE_PLAIN, "%s",
                   sparkline_draw(screen, rise->outline, rise->n_outline,
                                  sparkline_scale_of(rise->outline, rise->n_outline))
                       .text);
        screen_flow(screen, HANG, " %s, %s", format_amount(rise->in_bytes, rise->latest).text,
                    format_rate(rise).text);
        screen_end_line(screen);
    }
}

static void print_spikes(struct screen *screen, Lh__Spike *const *spikes, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const Lh__Spike *spike = spikes[i];
        screen_pad(screen, INDENT);
        screen_flow(screen, HANG, "%s jumped by %s at %s, and %s", spike->counter,
                    format_amount(spike->in_bytes, spike->height).text,
                    lh_format_local_time(spike->time_unix_ms).text,
                    spike->came_back ? "came back" : "is still up");
        screen_end_line(screen);
    }
}

static void print_forecast(struct screen *screen, const Lh__Forecast *forecast)
{
    if (!forecast)
        return;
    Lh__Forecast__Resource resource = forecast->resource;
    const char *name = resource == LH__FORECAST__RESOURCE__ADDRESS_SPACE ? "address space"
                       : resource == LH__FORECAST__RESOURCE__MAP_COUNT   ? "map count"
                       : resource == LH__FORECAST__RESOURCE__OPEN_FILES  ? "open files"
                                                                         : "memory";
    bool in_bytes = resource == LH__FORECAST__RESOURCE__MEMORY ||
                    resource == LH__FORECAST__RESOURCE__ADDRESS_SPACE;
    int64_t seconds = LH_MIN(forecast->seconds_to_limit, INT64_MAX / 1000);
    screen_pad(screen, INDENT);
    screen_flow(screen, HANG, "first limit: %s %s%s (%s, set by %s)", name,
                seconds > 0 ? "in " : "now",
                seconds > 0 ? lh_format_duration(1000 * seconds).text : "",
                format_amount(in_bytes, forecast->limit).text, forecast->set_by);
    screen_end_line(screen);
}

struct part {
    const char *name;
    int64_t bytes;
};

static int compare_parts(const void *a, const void *b)
{
    return LH_COMPARE(((const struct part *)b)->bytes, ((const struct part *)a)->bytes);
}

static void print_split(struct screen *screen, const Lh__ProcessTriage *process)
{
    const Lh__BytesByCause *by = process->bytes_by_cause;
    struct part parts[] = {{"heap", by->heap},
                           {"mmap", by->mmap},
                           {"thread stacks", by->threads},
                           {"fragmentation", by->fragmentation},
                           {"retention", by->retention},
                           {"managed", by->managed},
                           {"unexplained", by->unexplained}};
    if (process->growth_bytes <= 0)
        return;
    lh_sort(parts, LH_COUNT(parts), sizeof *parts, compare_parts);
    screen_pad(screen, INDENT);
    screen_flow(screen, HANG, "grew %s", lh_format_size(process->growth_bytes).text);
    for (size_t i = 0; i < process->n_rises; i++)
        if (lh_text_equal(process->rises[i]->counter, process->measured_by))
            screen_flow(screen, HANG, " since %s",
                        lh_format_local_time(process->rises[i]->since_unix_ms).text);
    for (size_t i = 0; i < LH_COUNT(parts) && parts[i].bytes > process->growth_bytes / 200; i++) {
        struct lh_label size = lh_format_size(parts[i].bytes);
        screen_add(screen, STYLE_PLAIN, "%s", i ? "," : ":");
        screen_space_for(screen, (int)(strlen(parts[i].name) + strlen(size.text) + 2), HANG);
        screen_add(screen, STYLE_PLAIN, "%s %s", parts[i].name, size.text);
    }
    screen_end_line(screen);
}

static void print_advice(struct screen *screen, char *const *evidence, size_t count,
                         char *const *caveats, size_t caveat_count, const char *next)
{
    for (size_t i = 0; i < count; i++)
        print_line(screen, STYLE_PLAIN, "", evidence[i]);
    for (size_t i = 0; i < caveat_count; i++)
        print_line(screen, STYLE_WARNING, "caveat:", caveats[i]);
    if (next)
        next_step_say(screen, INDENT, "%s", next);
    screen_end_line(screen);
}

static void print_process(struct screen *screen, const Lh__ProcessTriage *process)
{
    print_cause(screen, process->cause);
    screen_add_name(screen, process->service);
    screen_add(screen, STYLE_PLAIN, " ");
    if (process->has_pid)
        screen_flow(screen, HANG, " pid %" PRId64, process->pid);
    if (process->node)
        screen_flow(screen, HANG, " on %s", process->node);
    if (process->has_ended_unix_ms)
        screen_flow(screen, HANG, " (ended)");
    if (process->folded)
        screen_flow(screen, HANG, " and %s more like it", lh_format_count(process->folded).text);
    screen_end_line(screen);
    print_rises(screen, process->rises, process->n_rises);
    print_split(screen, process);
    print_spikes(screen, process->spikes, process->n_spikes);
    print_forecast(screen, process->first_limit);
    print_advice(screen, process->evidence, process->n_evidence, process->caveats,
                 process->n_caveats, process->next);
}

static void print_node(struct screen *screen, const Lh__NodeTriage *node)
{
    print_cause(screen, node->cause);
    screen_add(screen, STYLE_STRONG, "  node %s", node->node ? node->node : "");
    screen_end_line(screen);
    print_rises(screen, node->rises, node->n_rises);
    print_spikes(screen, node->spikes, node->n_spikes);
    print_forecast(screen, node->first_limit);
    print_advice(screen, node->evidence, node->n_evidence, NULL, 0, node->next);
}

static bool is_notable(Lh__BytesByCause__Cause cause, size_t spikes)
{
    return cause != CAUSE(UNKNOWN) && (cause != CAUSE(NONE) || spikes);
}

static void add_counts(struct screen *screen, int64_t processes, int64_t nodes)
{
    if (processes)
        screen_flow(screen, INDENT, " %s process%s", lh_format_count(processes).text,
                    processes == 1 ? "" : "es");
    if (nodes)
        screen_flow(screen, INDENT, "%s %s node%s", processes ? " and" : "",
                    lh_format_count(nodes).text, lh_plural((uint64_t)nodes));
}

static void print_largest_level(struct screen *screen, const Lh__TriageReply *reply)
{
    const char *last = NULL;
    size_t named = 0;
    for (size_t i = 0; i < reply->n_processes && named < MOST_NAMED; i++) {
        const Lh__ProcessTriage *process = reply->processes[i];
        if (process->cause != CAUSE(NONE) || process->n_spikes || !process->service ||
            !process->has_private_bytes || lh_text_equal(process->service, last))
            continue;
        last = process->service;
        screen_flow(screen, INDENT, "%s %s (%s", named++ ? "," : "Largest:", process->service,
                    lh_format_size(process->private_bytes).text);
        if (process->has_levelled_off_unix_ms)
            screen_flow(
                screen, INDENT, ", level for %s",
                lh_format_time_between(process->levelled_off_unix_ms, reply->until_unix_ms).text);
        screen_flow(screen, INDENT, ")");
    }
    if (named)
        screen_end_line(screen);
}

static void print_rest(struct screen *screen, const Lh__TriageReply *reply)
{
    const Lh__TriageTotals *processes = reply->process_totals, *nodes = reply->node_totals;
    if (processes->level || nodes->level) {
        screen_add(screen, STYLE_PLAIN, "No growth in");
        add_counts(screen, processes->level, nodes->level);
        screen_flow(screen, INDENT, ", over %s.",
                    lh_format_time_between(reply->since_unix_ms, reply->until_unix_ms).text);
        screen_end_line(screen);
        print_largest_level(screen, reply);
    }
    if (!processes->unknown && !nodes->unknown)
        return;
    screen_add(screen, STYLE_PLAIN, "Too early to tell for");
    add_counts(screen, processes->unknown, nodes->unknown);
    if (reply->has_ask_again_unix_ms)
        screen_flow(
            screen, INDENT, "; ask again in %s.",
            lh_format_time_between(reply->until_unix_ms,
                                   LH_MAX(reply->ask_again_unix_ms, reply->until_unix_ms + 1000))
                .text);
    else
        screen_flow(screen, INDENT, "; it takes eight samples.");
    screen_end_line(screen);
}

void triage_print(const Lh__TriageReply *reply, struct screen *screen)
{
    int64_t shown = 0;
    for (size_t i = 0; i < reply->n_processes; i++) {
        if (is_notable(reply->processes[i]->cause, reply->processes[i]->n_spikes)) {
            print_process(screen, reply->processes[i]);
            shown += 1 + reply->processes[i]->folded;
        }
    }
    for (size_t i = 0; i < reply->n_nodes; i++) {
        if (is_notable(reply->nodes[i]->cause, reply->nodes[i]->n_spikes)) {
            print_node(screen, reply->nodes[i]);
            shown++;
        }
    }
    print_rest(screen, reply);
    const Lh__TriageTotals *processes = reply->process_totals, *nodes = reply->node_totals;
    int64_t notable = processes->growing + processes->spiked + nodes->growing + nodes->spiked;
    if (shown < notable)
        screen_truncated(screen, (size_t)shown, notable, "that grow or had a spike");
}
