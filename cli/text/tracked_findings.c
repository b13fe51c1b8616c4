#include "cli/text/tracked_findings.h"

#include <ctype.h>

#include "base/calendar.h"
#include "base/clock.h"
#include "cli/text/findings.h"
#include "cli/text/stack.h"
#include "cli/text/table.h"

#define STATE(name) LH__FINDING__STATE__##name

enum { INDENT = 2, MOST_CHANGED_SHOWN = 10 };

static struct lh_enum_name state_name(Lh__Finding__State state)
{
    return lh_pb_enum_name(&lh__finding__state__descriptor, state);
}

static void print_headline(const Lh__TrackedFinding *tracked, struct screen *screen)
{
    const Lh__Finding *finding = tracked->finding;
    struct lh_enum_name name = state_name(finding->state);
    for (char *letter = name.text; *letter; letter++)
        *letter = (char)toupper((unsigned char)*letter);
    bool is_open = finding->state == STATE(OPEN) || finding->state == STATE(REOPENED);
    screen_add(screen, is_open ? STYLE_ALARM : STYLE_STRONG, "%s", name.text);
    screen_add(screen, STYLE_PLAIN, " %s", finding->id);
    screen_add_name(screen, finding->service);
    bool has_ended = finding->state == STATE(FIXED) || finding->state == STATE(LAPSED);
    int64_t node_rate = finding->fleet_bytes_per_hour / LH_MAX(finding->nodes_growing, 1);
    screen_add(screen, STYLE_PLAIN, " ");
    screen_flow(screen, INDENT, " %s%s%s", has_ended ? "was " : "",
                findings_format_change(finding, node_rate).text, findings_per_hour(finding));
    if (finding->nodes_total > 1)
        screen_flow(screen, INDENT, " a node, on %s of %s nodes",
                    lh_format_count(finding->nodes_growing).text,
                    lh_format_count(finding->nodes_total).text);
    if (finding->since_version)
        screen_flow(screen, INDENT, ", since %s", finding->since_version);
    screen_end_line(screen);
}

static void print_times(const Lh__TrackedFinding *tracked, struct screen *screen)
{
    const Lh__Finding *finding = tracked->finding;
    int64_t now_unix_ms = lh_now_unix_ms();
    screen_pad(screen, INDENT);
    if (tracked->soon_fatal && finding->has_seconds_to_limit) {
        screen_add(screen, STYLE_ALARM, "soon fatal:");
        screen_flow(screen, INDENT, " memory limit %s",
                    findings_format_time_left(finding->seconds_to_limit).text);
        if (finding->limit_node && finding->nodes_total > 1)
            screen_flow(screen, INDENT, " on %s", finding->limit_node);
        screen_flow(screen, INDENT, "; ");
    }
    screen_flow(screen, INDENT, "opened %s ago; last seen growing %s ago",
                lh_format_time_between(tracked->opened_unix_ms, now_unix_ms).text,
                lh_format_time_between(tracked->last_seen_unix_ms, now_unix_ms).text);
    screen_end_line(screen);
}

static void print_tracked(const Lh__TrackedFinding *tracked, struct screen *screen)
{
    print_headline(tracked, screen);
    struct stack_text stack = STACK_TEXT_OF(tracked->finding);
    stack.is_cut = false;
    stack_print(stack, 1, screen);
    print_times(tracked, screen);
    if (!tracked->finding->state_note)
        return;
    screen_pad(screen, INDENT);
    screen_flow(screen, INDENT, "%s", tracked->finding->state_note);
    screen_end_line(screen);
}

void tracked_print_list(const Lh__FindingsListReply *reply, struct screen *screen)
{
    for (size_t i = 0; i < reply->n_findings; i++) {
        if (i)
            screen_end_line(screen);
        print_tracked(reply->findings[i], screen);
    }
    if (reply->truncated)
        screen_truncated(screen, reply->n_findings, reply->findings_total, "findings");
}

void tracked_print_change(const char *lead, const Lh__FindingsChangeReply *reply,
                          struct screen *screen)
{
    const Lh__Mute *mute = reply->mute;
    if (mute && mute->frame)
        screen_say(screen, "%s all in %s, in %s.", lead, mute->frame,
                   mute->service ? mute->service : "every service");
    else if (mute && mute->finding_id && !reply->n_findings)
        screen_say(screen, "%s finding %s.", lead, mute->finding_id);
    size_t shown = LH_MIN(reply->n_findings, (size_t)MOST_CHANGED_SHOWN);
    for (size_t i = 0; i < shown; i++) {
        if (i || (mute && mute->frame))
            screen_end_line(screen);
        print_tracked(reply->findings[i], screen);
    }
    if (shown < reply->n_findings)
        screen_say(screen, "And %zu more; 'leakhound findings --all' lists them.",
                   reply->n_findings - shown);
}

struct lh_error *tracked_print_mutes(struct lh_arena *arena, const Lh__FindingsMutesReply *reply,
                                     struct screen *screen)
{
    static const struct column columns[] = {{"ID", COLUMN_TEXT},      {"FRAME", COLUMN_TEXT},
                                            {"SERVICE", COLUMN_TEXT}, {"BY", COLUMN_TEXT},
                                            {"ENDS IN", COLUMN_TEXT}, {"REASON", COLUMN_TEXT}};
    struct table table = TABLE_OF(arena, columns);
    for (size_t i = 0; i < reply->n_mutes; i++) {
        const Lh__Mute *mute = reply->mutes[i];
        table_add(&table, mute->finding_id);
        table_add(&table, mute->frame);
        table_add(&table, mute->service);
        table_add(&table, mute->user);
        table_add(&table, lh_format_time_between(lh_now_unix_ms(), mute->until_unix_ms).text);
        table_add(&table, mute->reason);
    }
    return table_print(&table, screen);
}

struct lh_error *tracked_print_history(struct lh_arena *arena,
                                       const Lh__FindingsHistoryReply *reply, struct screen *screen)
{
    print_tracked(reply->tracked, screen);
    screen_end_line(screen);
    static const struct column columns[] = {
        {"TIME", COLUMN_TEXT}, {"STATE", COLUMN_TEXT}, {"CHANGE", COLUMN_TEXT}};
    struct table table = TABLE_OF(arena, columns);
    for (size_t i = 0; i < reply->n_changes; i++) {
        table_add(&table, lh_format_local_time(reply->changes[i]->time_unix_ms).text);
        table_add(&table, state_name(reply->changes[i]->state).text);
        table_add(&table, reply->changes[i]->what);
    }
    LH_TRY(table_print(&table, screen));
    if (reply->truncated)
        screen_say(screen, "Some changes after the first are no longer kept.");
    return NULL;
}
