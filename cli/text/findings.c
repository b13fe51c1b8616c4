#include "cli/text/findings.h"

#include <math.h>
#include <stdarg.h>

#include "base/calendar.h"
#include "base/clock.h"
#include "base/text.h"
#include "cli/text/kind_words.h"
#include "cli/text/short_name.h"
#include "cli/text/stack.h"
#include "proto/pb.h"

enum { INDENT = 2, FRAMES_SHOWN = 3, MOST_LEVEL_NAME_BYTES = 40, NAMES_SHOWN = 3 };

#define FARTHEST_LIMIT_S (INT64_C(1000) * 86400) // a later one is no news

size_t findings_count(const Lh__LeaksReply *reply, Lh__Verdict verdict)
{
    size_t count = 0;
    for (size_t i = 0; i < reply->n_findings; i++)
        count += reply->findings[i]->verdict == verdict;
    return count;
}

bool findings_fail_check(const Lh__LeaksReply *reply)
{
    for (size_t i = 0; i < reply->n_findings; i++)
        if (reply->findings[i]->verdict == LH__VERDICT__LEAK &&
            reply->findings[i]->state != LH__FINDING__STATE__MUTED)
            return true;
    return false;
}

void findings_print_state(const Lh__Finding *finding, struct screen *screen)
{
    if (!finding->has_state)
        return;
    screen_add(screen, STYLE_STRONG, "  state: %s%s",
               lh_pb_enum_name(&lh__finding__state__descriptor, finding->state).text,
               finding->state_note ? "." : "");
    if (finding->state_note)
        screen_flow(screen, 2 * INDENT, " %s", finding->state_note);
    screen_end_line(screen);
}

/// Starts an indented line, or adds to it after `separator`. A line breaks only between clauses.
LH_PRINTF(3, 4)
static void add_clause(struct screen *screen, const char *separator, const char *format, ...)
{
    char clause[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(clause, sizeof clause, format, arguments);
    va_end(arguments);
    if (screen->column) {
        screen_add(screen, STYLE_PLAIN, "%s", separator);
        // One more column, for the separator that may follow.
        screen_space_for(screen, screen_width(clause, strlen(clause)) + 1, INDENT);
    }
    screen_pad(screen, INDENT);
    screen_flow(screen, INDENT, "%s", clause);
}

static void end_clauses(struct screen *screen)
{
    if (screen->column)
        screen_end_line(screen);
}

struct lh_label findings_format_time_left(int64_t seconds)
{
    struct lh_label label = {"now"};
    if (seconds > 0)
        snprintf(label.text, sizeof label.text, "in %.24s",
                 lh_format_duration(LH_MIN(seconds, INT64_MAX / LH_SECOND_MS) * LH_SECOND_MS).text);
    return label;
}

struct lh_label findings_format_share(double share)
{
    struct lh_label label;
    if (share > 0 && share < 0.01)
        return (struct lh_label){"under 1%"};
    if (share > 0.99 && share < 1)
        return (struct lh_label){"over 99%"};
    snprintf(label.text, sizeof label.text, "%.0f%%", 100 * share);
    return label;
}

bool findings_counts_threads(const Lh__Finding *finding)
{
    return finding->kind == LH__KIND__THREAD && finding->has_block_bytes &&
           finding->block_bytes > 0;
}

struct lh_label findings_format_amount(const Lh__Finding *finding, int64_t bytes)
{
    if (!findings_counts_threads(finding))
        return lh_format_size(bytes);
    double threads = (double)bytes / (double)finding->block_bytes;
    if (fabs(threads) >= 10)
        return lh_format_count(llround(fmin(fmax(threads, -0x1p62), 0x1p62)));
    struct lh_label label;
    snprintf(label.text, sizeof label.text, "%.2g", threads);
    return label;
}

struct lh_label findings_format_change(const Lh__Finding *finding, int64_t bytes)
{
    if (!findings_counts_threads(finding))
        return lh_format_size_change(bytes);
    struct lh_label label;
    snprintf(label.text, sizeof label.text, "%s%.*s", bytes > 0 ? "+" : "",
             (int)sizeof label.text - 2, findings_format_amount(finding, bytes).text);
    return label;
}

const char *findings_per_hour(const Lh__Finding *finding)
{
    return findings_counts_threads(finding) ? " threads/h" : "/h";
}

void findings_print_headline(const Lh__Finding *finding, struct screen *screen)
{
    bool is_leak = finding->verdict == LH__VERDICT__LEAK, is_fleet = finding->nodes_total > 1;
    screen_add(screen, is_leak ? STYLE_ALARM : STYLE_WARNING, "%s", is_leak ? "LEAK" : "SUSPECT");
    screen_add(screen, STYLE_PLAIN, " %s", finding->id);
    screen_add_name(screen, finding->service);
    int64_t node_rate = finding->fleet_bytes_per_hour / LH_MAX(finding->nodes_growing, 1);
    add_clause(screen, " ", "%s%s%s", findings_format_change(finding, node_rate).text,
               findings_per_hour(finding), is_fleet ? " a node" : "");
    if (is_fleet)
        add_clause(screen, ",", "on %s of %s nodes", lh_format_count(finding->nodes_growing).text,
                   lh_format_count(finding->nodes_total).text);
    if (finding->since_version)
        add_clause(screen, ",", "since %s", finding->since_version);
    end_clauses(screen);
}

static void print_weight(const Lh__Finding *finding, struct screen *screen)
{
    bool is_mmap = finding->kind == LH__KIND__MMAP, is_thread = finding->kind == LH__KIND__THREAD;
    if (finding->has_share_of_growth && !is_thread)
        add_clause(screen, ";", "%s of the service's growth%s",
                   findings_format_share(finding->share_of_growth).text,
                   is_mmap ? " in mappings" : "");
    if (findings_counts_threads(finding)) {
        int64_t threads = finding->live_bytes / finding->block_bytes +
                          (finding->live_bytes % finding->block_bytes > finding->block_bytes / 2);
        add_clause(screen, ";", "%s thread%s neither joined nor detached",
                   lh_format_count(threads).text, lh_plural((uint64_t)threads));
    }
    add_clause(screen, ";", "%s %s", lh_format_size(finding->live_bytes).text,
               is_thread                            ? "mapped for thread stacks"
               : is_mmap                            ? "mapped"
               : finding->kind == LH__KIND__MANAGED ? "of managed memory live"
                                                    : "live");
    if (finding->has_seconds_to_limit && finding->seconds_to_limit <= FARTHEST_LIMIT_S) {
        const char *node = finding->nodes_total > 1 ? finding->limit_node : NULL;
        add_clause(screen, ";", "memory limit %s%s%s",
                   findings_format_time_left(finding->seconds_to_limit).text, node ? " on " : "",
                   node ? node : "");
    }
    end_clauses(screen);
}

/// `total` may be more than the names given.
static void add_names(struct screen *screen, const char *lead, char **names, size_t count,
                      int64_t total)
{
    size_t shown = LH_MIN(count, (size_t)NAMES_SHOWN);
    for (size_t i = 0; i < shown; i++)
        add_clause(screen, i ? "," : ";", "%s%s", i ? "" : lead, names[i]);
    if (shown && total > (int64_t)shown)
        add_clause(screen, "", "and %s more", lh_format_count(total - (int64_t)shown).text);
}

/// Nodes and versions are named only where some are clear of it.
static void print_reach(const Lh__Finding *finding, struct screen *screen)
{
    if (finding->has_fleet_bytes_per_hour_low) {
        int64_t nodes = LH_MAX(finding->nodes_growing, 1);
        add_clause(screen, "", "between %s and %s%s%s (95%%)",
                   findings_format_amount(finding, finding->fleet_bytes_per_hour_low / nodes).text,
                   findings_format_amount(finding, finding->fleet_bytes_per_hour_high / nodes).text,
                   findings_per_hour(finding), finding->nodes_total > 1 ? " a node" : "");
    }
    if (finding->n_versions_without) {
        add_names(screen, "in version ", finding->versions_with, finding->n_versions_with,
                  (int64_t)finding->n_versions_with);
        add_names(screen, "not in ", finding->versions_without, finding->n_versions_without,
                  (int64_t)finding->n_versions_without);
    }
    end_clauses(screen);
    if (finding->nodes_clear) {
        add_names(screen, "on ", finding->nodes_with, finding->n_nodes_with,
                  finding->nodes_growing);
        add_names(screen, "not on ", finding->nodes_without, finding->n_nodes_without,
                  finding->nodes_clear);
    }
    end_clauses(screen);
}

static void print_blocks(const Lh__LeaksReply *reply, const Lh__Finding *finding,
                         struct screen *screen)
{
    const char *unit = kind_unit(finding->kind);
    const char *freed = kind_freed(finding->kind);
    if (finding->stacks > 1)
        add_clause(screen, ",", "%s stacks merged", lh_format_count(finding->stacks).text);
    if (finding->has_block_bytes)
        add_clause(screen, ",", "%s %s %s", lh_format_size(finding->block_bytes).text,
                   kind_article(finding->kind), unit);
    bool has_span = finding->has_since_unix_ms && reply->has_until_unix_ms &&
                    reply->until_unix_ms > finding->since_unix_ms;
    if (finding->has_share_freed && finding->share_freed > 0)
        add_clause(screen, ",", "%s of its %ss still live",
                   findings_format_share(1 - finding->share_freed).text, unit);
    else if (finding->has_share_freed)
        add_clause(screen, ",", "none %s%s%s", freed, has_span ? " in " : "",
                   has_span
                       ? lh_format_time_between(finding->since_unix_ms, reply->until_unix_ms).text
                       : "");
    end_clauses(screen);
}

static void print_growing(const Lh__LeaksReply *reply, const Lh__Finding *finding,
                          struct screen *screen)
{
    findings_print_headline(finding, screen);
    stack_print(STACK_TEXT_OF(finding), FRAMES_SHOWN, screen);
    print_weight(finding, screen);
    print_blocks(reply, finding, screen);
    print_reach(finding, screen);
    findings_print_state(finding, screen);
    for (size_t i = 0; i < finding->n_caveats; i++) {
        screen_add(screen, STYLE_WARNING, "  caveat:");
        screen_flow(screen, 2 * INDENT, " %s", finding->caveats[i]);
        screen_end_line(screen);
    }
}

static bool spans_services(const Lh__LeaksReply *reply)
{
    for (size_t i = 1; i < reply->n_findings; i++)
        if (!lh_text_equal(reply->findings[i]->service, reply->findings[0]->service))
            return true;
    return false;
}

static void print_level(const Lh__LeaksReply *reply, struct screen *screen)
{
    bool names_services = spans_services(reply);
    const char *separator = "";
    screen_add(screen, STYLE_PLAIN, "Large but level:");
    for (size_t i = 0; i < reply->n_findings; i++) {
        const Lh__Finding *finding = reply->findings[i];
        if (finding->verdict != LH__VERDICT__LEVEL)
            continue;
        struct short_name name = {"an unknown stack"};
        if (finding->blame < finding->n_frames)
            name = short_name_of_frame(finding->frames[finding->blame],
                                       screen_room(screen, MOST_LEVEL_NAME_BYTES));
        const char *service = names_services ? finding->service : NULL;
        add_clause(screen, separator, "%s (%s%s%s%s)", name.text,
                   lh_format_size(finding->live_bytes).text,
                   finding->kind == LH__KIND__MMAP ? " mapped" : "", service ? " in " : "",
                   service ? service : "");
        separator = ",";
    }
    end_clauses(screen);
}

static void print_nothing_grows(const Lh__LeaksReply *reply, struct screen *screen)
{
    screen_flow(screen, 0, "No leak found%s in %s process%s",
                reply->has_ask_again_seconds ? " yet" : "", lh_format_count(reply->processes).text,
                reply->processes == 1 ? "" : "es");
    if (reply->nodes > 1)
        screen_flow(screen, 0, " on %s nodes", lh_format_count(reply->nodes).text);
    if (reply->has_since_unix_ms && reply->until_unix_ms > reply->since_unix_ms)
        screen_flow(screen, 0, ", over %s",
                    lh_format_time_between(reply->since_unix_ms, reply->until_unix_ms).text);
    screen_say(screen, ".");
}

void findings_print(const Lh__LeaksReply *reply, const struct next_step *next,
                    struct screen *screen)
{
    size_t growing = 0;
    for (size_t i = 0; i < reply->n_findings; i++) {
        if (reply->findings[i]->verdict == LH__VERDICT__LEVEL)
            continue;
        if (growing++)
            screen_end_line(screen);
        print_growing(reply, reply->findings[i], screen);
        if (next)
            next_step_print(next, reply->findings[i], screen);
    }
    if (growing && reply->n_notes)
        screen_end_line(screen);
    else if (!growing && (reply->processes || !reply->n_notes))
        print_nothing_grows(reply, screen);
    for (size_t i = 0; i < reply->n_notes; i++)
        screen_say(screen, "%s", reply->notes[i]);
    if (growing < reply->n_findings) {
        screen_end_line(screen);
        print_level(reply, screen);
    }
    if (reply->truncated)
        screen_truncated(screen, reply->n_findings, reply->findings_total, "findings");
}
