#include "cli/text/evidence.h"

#include <math.h>

#include "base/calendar.h"
#include "base/clock.h"
#include "base/text.h"
#include "cli/text/allocators.h"
#include "cli/text/breakdown.h"
#include "cli/text/findings.h"
#include "cli/text/growth_chart.h"
#include "cli/text/kind_words.h"
#include "cli/text/stack.h"

enum { VALUE_COLUMN = 12, BULLET_COLUMN = 4, MOST_NAMES = 5 };

#define VALUE(...) screen_flow(screen, VALUE_COLUMN, __VA_ARGS__)

static void begin_fact(const char *name, struct screen *screen)
{
    screen_add(screen, STYLE_FAINT, "  %s", name);
    screen_pad(screen, VALUE_COLUMN);
}

static void print_rate(const Lh__Finding *finding, struct screen *screen)
{
    begin_fact("Rate", screen);
    VALUE("%s%s%s", findings_format_change(finding, finding->fleet_bytes_per_hour).text,
          findings_per_hour(finding), finding->nodes_total > 1 ? " in all" : "");
    if (finding->has_fleet_bytes_per_hour_low && finding->has_fleet_bytes_per_hour_high)
        VALUE(" (95%% interval: %s/h to %s/h)",
              findings_format_amount(finding, finding->fleet_bytes_per_hour_low).text,
              findings_format_amount(finding, finding->fleet_bytes_per_hour_high).text);
    screen_end_line(screen);
    if (!finding->has_share_of_growth)
        return;
    screen_pad(screen, VALUE_COLUMN);
    VALUE("%s of the service's growth%s", findings_format_share(finding->share_of_growth).text,
          finding->kind == LH__KIND__MMAP     ? " in mappings"
          : finding->kind == LH__KIND__THREAD ? " in thread stacks"
                                              : "");
    screen_end_line(screen);
}

static void print_live(const Lh__Finding *finding, struct screen *screen)
{
    bool is_mapped = finding->kind == LH__KIND__MMAP || finding->kind == LH__KIND__THREAD;
    const char *unit = kind_unit(finding->kind);
    begin_fact(is_mapped ? "Mapped" : "Live", screen);
    VALUE("%s", lh_format_size(finding->live_bytes).text);
    if (finding->has_block_bytes)
        VALUE(", at %s %s %s", lh_format_size(finding->block_bytes).text,
              kind_article(finding->kind), unit);
    if (finding->has_share_freed)
        VALUE("; %s of its %ss were %s",
              finding->share_freed > 0 ? findings_format_share(finding->share_freed).text : "none",
              unit, kind_freed(finding->kind));
    screen_end_line(screen);
}

/// The first few of `total`.
static void add_names(char *const *names, size_t count, int64_t total, struct screen *screen)
{
    size_t shown = LH_MIN(count, MOST_NAMES);
    for (size_t i = 0; i < shown; i++)
        VALUE(" %s%s", names[i], i + 1 < shown ? "," : "");
    if (total > (int64_t)shown)
        VALUE(" and %s more", lh_format_count(total - (int64_t)shown).text);
}

static void print_nodes(const Lh__Finding *finding, struct screen *screen)
{
    if (finding->nodes_total < 2)
        return;
    begin_fact("Nodes", screen);
    VALUE("on %s of %s", lh_format_count(finding->nodes_growing).text,
          lh_format_count(finding->nodes_total).text);
    if (finding->n_nodes_without) {
        VALUE("; not on");
        add_names(finding->nodes_without, finding->n_nodes_without, finding->nodes_clear, screen);
    }
    screen_end_line(screen);
}

static void print_versions(const Lh__Finding *finding, struct screen *screen)
{
    if (!finding->n_versions_with && !finding->n_versions_without)
        return;
    begin_fact("Versions", screen);
    if (finding->n_versions_with) {
        VALUE("in");
        add_names(finding->versions_with, finding->n_versions_with,
                  (int64_t)finding->n_versions_with, screen);
    }
    if (finding->n_versions_without) {
        VALUE("%snot in", finding->n_versions_with ? "; " : "");
        add_names(finding->versions_without, finding->n_versions_without,
                  (int64_t)finding->n_versions_without, screen);
    }
    screen_end_line(screen);
}

static void print_times(const Lh__ShowReply *reply, struct screen *screen)
{
    const Lh__Finding *finding = reply->finding;
    if (finding->has_since_unix_ms) {
        begin_fact("Since", screen);
        VALUE("%s, for %s", lh_format_local_time(finding->since_unix_ms).text,
              lh_format_time_between(finding->since_unix_ms, reply->timeline->until_unix_ms).text);
        screen_end_line(screen);
    }
    if (finding->has_seconds_to_limit) {
        begin_fact("Limit", screen);
        VALUE("memory runs out %s%s%s", findings_format_time_left(finding->seconds_to_limit).text,
              finding->limit_node ? ", first on " : "",
              finding->limit_node ? finding->limit_node : "");
        screen_end_line(screen);
    }
}

static void print_sentences(const char *heading, char *const *sentences, size_t count,
                            struct screen *screen)
{
    if (count)
        screen_heading(screen, heading);
    for (size_t i = 0; i < count; i++) {
        screen_add(screen, STYLE_PLAIN, "  -");
        screen_flow(screen, BULLET_COLUMN, " %s", sentences[i]);
        screen_end_line(screen);
    }
}

static void print_level_headline(const Lh__Finding *finding, struct screen *screen)
{
    screen_add(screen, STYLE_STRONG, "LEVEL");
    screen_add(screen, STYLE_PLAIN, " %s", finding->id);
    screen_add_name(screen, finding->service);
    screen_add(screen, STYLE_PLAIN, " ");
    screen_flow(screen, BULLET_COLUMN, " large, but not growing");
    screen_end_line(screen);
}

static void print_stack(const Lh__Finding *finding, struct screen *screen)
{
    if (finding->kind == LH__KIND__MANAGED) // the headline has the type
        return;
    screen_end_line(screen);
    screen_add(screen, STYLE_STRONG, "Stack");
    if (finding->stacks > 1)
        screen_add(screen, STYLE_PLAIN, ", the heaviest of %s merged",
                   lh_format_count(finding->stacks).text);
    screen_end_line(screen);
    stack_print(STACK_TEXT_OF(finding), 0, screen);
}

void evidence_print(const Lh__ShowReply *reply, struct screen *screen)
{
    const Lh__Finding *finding = reply->finding;
    bool grows = finding->verdict != LH__VERDICT__LEVEL;
    (grows ? findings_print_headline : print_level_headline)(finding, screen);
    struct stack_text blamed = STACK_TEXT_OF(finding);
    blamed.is_cut = false;
    stack_print(blamed, 1, screen);
    findings_print_state(finding, screen);
    screen_end_line(screen);
    if (grows)
        print_rate(finding, screen);
    print_live(finding, screen);
    if (grows)
        print_nodes(finding, screen);
    print_versions(finding, screen);
    print_times(reply, screen);
    print_sentences("Evidence", finding->evidence, finding->n_evidence, screen);
    print_sentences(finding->verdict == LH__VERDICT__SUSPECT ? "What would settle it" : "Caveats",
                    finding->caveats, finding->n_caveats, screen);
    growth_chart_print(reply, screen);
    breakdown_print_ages(reply, screen);
    breakdown_print_sizes(reply, screen);
    breakdown_print_neighbours(reply, screen);
    allocators_print(reply->allocations, reply->allocations_hunt_id, screen);
    print_stack(finding, screen);
}
