#include "server/dossier/plain.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/calendar.h"
#include "base/clock.h"
#include "base/text.h"

enum { MOST_TEXT_BYTES = 400, FRAMES_SHOWN = 3, MOST_SENTENCES = 8, MOST_NOTES = 40 };

void plain_append_text(struct lh_buffer *out, const char *text)
{
    size_t len = strnlen(text, MOST_TEXT_BYTES);
    while (len && (text[len] & 0xc0) == 0x80) // within a character
        len--;
    char clean[MOST_TEXT_BYTES + 1];
    snprintf(clean, sizeof clean, "%.*s", (int)len, text);
    lh_text_clean(clean);
    for (const char *at = clean; *at; at++) {
        const char *escape = *at == '<' ? "&lt;" : *at == '&' ? "&amp;" : NULL;
        lh_buffer_append(out, escape ? escape : at, escape ? strlen(escape) : 1);
    }
    lh_buffer_append_text(out, text[len] ? "\u2026" : "");
}

/// Nothing, if there is no `text`. `lead` is markup.
static void append_after(struct lh_buffer *out, const char *lead, const char *text)
{
    if (!text)
        return;
    lh_buffer_append_text(out, lead);
    plain_append_text(out, text);
}

static void append_counted(struct lh_buffer *out, const char *lead, int64_t count, const char *noun)
{
    const char *ending = count == 1 ? "" : lh_text_ends_with(noun, "s") ? "es" : "s";
    lh_buffer_printf(out, "%s%s %s%s", lead, lh_format_count(count).text, noun, ending);
}

static void append_time(struct lh_buffer *out, const char *lead, int64_t unix_ms)
{
    struct lh_label time = lh_format_rfc3339(unix_ms - unix_ms % LH_SECOND_MS);
    lh_buffer_printf(out, "%s<time>%s</time>", lead, time.text);
}

static const char *verdict_word(const Lh__Finding *finding)
{
    static const char *const words[] = {[LH__VERDICT__LEAK] = "LEAK",
                                        [LH__VERDICT__SUSPECT] = "SUSPECT",
                                        [LH__VERDICT__LEVEL] = "LEVEL"};
    return words[finding->verdict];
}

static void append_tally(struct lh_buffer *out, const Lh__LeaksReply *leaks)
{
    int64_t counts[LH__VERDICT__LEVEL + 1] = {0};
    for (size_t i = 0; i < leaks->n_findings; i++)
        counts[leaks->findings[i]->verdict]++;
    int64_t leaking = counts[LH__VERDICT__LEAK], suspect = counts[LH__VERDICT__SUSPECT];
    if (!leaks->processes) {
        lh_buffer_append_text(out, "No memory was seen");
    } else if (!leaking && !suspect) {
        lh_buffer_printf(out, "No leak found%s", leaks->has_ask_again_seconds ? " yet" : "");
    } else {
        lh_buffer_append_text(out,
                              leaks->truncated && !counts[LH__VERDICT__LEVEL] ? "At least " : "");
        if (leaking)
            append_counted(out, "", leaking, "leak");
        if (suspect)
            append_counted(out, leaking ? " and " : "", suspect, "suspect");
        lh_buffer_append_text(out, " found");
    }
}

void plain_append_title(struct lh_buffer *out, const struct dossier *dossier)
{
    if (dossier->leaks)
        append_tally(out, dossier->leaks);
    else if (dossier->cases.count)
        append_after(out, "Finding ", dossier->cases.items->show->finding->id);
    else
        lh_buffer_append_text(out, dossier->diff ? "What changed" : "What is live");
    append_after(out, " in ", dossier->service);
}

static void append_selection(struct lh_buffer *out, const Lh__ExportQuery *query)
{
    const Lh__Selection *select = query->select;
    size_t start = out->len;
    lh_buffer_append_text(out, "<div><dt>Selected</dt><dd><code>");
    size_t empty = out->len;
    for (size_t i = 0; i < query->n_snapshot_ids; i++)
        append_after(out, " ", query->snapshot_ids[i]);
    append_after(out, " --service ", select->service);
    append_after(out, " --node ", select->node);
    if (select->has_pid)
        lh_buffer_printf(out, " --pid %" PRId64, select->pid);
    append_after(out, " --version ", select->version);
    for (size_t i = 0; i < LH_MIN(select->n_labels, (size_t)MOST_SENTENCES); i++)
        append_after(out, " --label ", select->labels[i]);
    if (select->has_since_unix_ms)
        append_after(out, " --since ", lh_format_rfc3339(select->since_unix_ms).text);
    if (select->has_until_unix_ms)
        append_after(out, " --until ", lh_format_rfc3339(select->until_unix_ms).text);
    append_after(out, " --from-version ", query->from_version);
    append_after(out, " --to-version ", query->to_version);
    if (out->len == empty)
        lh_buffer_truncate(out, start);
    else
        lh_buffer_append_text(out, "</code></dd></div>\n");
}

static void append_span(struct lh_buffer *out, int64_t since_unix_ms, int64_t until_unix_ms)
{
    // Times that are not a second apart may have been made up to keep files in order.
    bool is_span = imaxabs(until_unix_ms - since_unix_ms) >= LH_SECOND_MS;
    if (is_span)
        append_time(out, ", from ", since_unix_ms);
    append_time(out, is_span ? " to " : ", at ", until_unix_ms);
}

static void append_extent(struct lh_buffer *out, const struct dossier *dossier)
{
    const Lh__LeaksReply *leaks = dossier->leaks;
    const Lh__FlameReply *flame = dossier->flame;
    if (leaks) {
        append_counted(out, "", leaks->processes, "process");
        if (leaks->nodes > 1)
            append_counted(out, " on ", leaks->nodes, "node");
        if (leaks->has_until_unix_ms)
            append_span(out, leaks->since_unix_ms, leaks->until_unix_ms);
    } else if (dossier->cases.count) {
        const Lh__ShowReply *show = dossier->cases.items->show;
        append_counted(out, "", show->finding->nodes_total, "node");
        append_span(out, show->timeline->since_unix_ms, show->timeline->until_unix_ms);
    } else {
        plain_append_text(out, flame->subject);
        if (flame->has_after_time_unix_ms && !dossier->query->from_version)
            append_span(out, flame->diff ? flame->before_time_unix_ms : flame->after_time_unix_ms,
                        flame->after_time_unix_ms);
    }
}

void plain_append_coverage(struct lh_buffer *out, const struct dossier *dossier)
{
    lh_buffer_append_text(out, "<div><dt>Covers</dt><dd>");
    append_extent(out, dossier);
    lh_buffer_append_text(out, "</dd></div>\n");
    append_selection(out, dossier->query);
    append_time(out, "<div><dt>Made</dt><dd>", dossier->made_unix_ms);
    lh_buffer_append_text(out, " by leakhound " LH_VERSION);
    append_after(out, ", from ", dossier->source);
    lh_buffer_append_text(out, "</dd></div>\n");
}

static void append_frames(struct lh_buffer *out, Lh__Frame *const *frames, size_t count,
                          size_t blame)
{
    for (size_t i = blame; i < LH_MIN(count, blame + FRAMES_SHOWN); i++) {
        const Lh__Frame *frame = frames[i];
        const char *name = frame->function ? frame->function : frame->module;
        append_after(out, i == blame ? "  > " : "    ", name ? name : "[unknown]");
        append_after(out, "+", frame->function ? NULL : frame->offset);
        append_after(out, "  ", frame->file);
        if (frame->file && frame->line)
            lh_buffer_printf(out, ":%" PRIu32, frame->line);
        lh_buffer_append_text(out, "\n");
    }
}

static void append_sentences(struct lh_buffer *out, const char *lead, char *const *sentences,
                             size_t count, size_t most)
{
    for (size_t i = 0; i < LH_MIN(count, most); i++) {
        append_after(out, lead, sentences[i]);
        lh_buffer_append_text(out, "\n");
    }
    if (count > most)
        lh_buffer_printf(out, "%sand %zu more\n", lead, count - most);
}

static void append_finding(struct lh_buffer *out, const Lh__Finding *finding, bool in_full)
{
    lh_buffer_append_text(out, verdict_word(finding));
    append_after(out, " ", finding->id);
    append_after(out, "  ", finding->service);
    lh_buffer_printf(out, "  %s live (%s)", lh_format_size(finding->live_bytes).text,
                     lh_pb_enum_name(&lh__kind__descriptor, finding->kind).text);
    if (finding->verdict != LH__VERDICT__LEVEL) {
        int64_t node_rate = finding->fleet_bytes_per_hour / LH_MAX(finding->nodes_growing, 1);
        lh_buffer_printf(out, ", %s/h", lh_format_size_change(node_rate).text);
        if (finding->nodes_total > 1)
            lh_buffer_printf(out, " a node, on %s of %s nodes",
                             lh_format_count(finding->nodes_growing).text,
                             lh_format_count(finding->nodes_total).text);
        append_after(out, ", since ", finding->since_version);
    }
    lh_buffer_append_text(out, "\n");
    append_frames(out, finding->frames, finding->n_frames, finding->blame);
    if (finding->has_state) {
        append_after(out, "  state: ",
                     lh_pb_enum_name(&lh__finding__state__descriptor, finding->state).text);
        lh_buffer_append_text(out, "\n");
    }
    if (in_full) {
        append_sentences(out, "  ", finding->evidence, finding->n_evidence, MOST_SENTENCES);
        append_sentences(out, "  caveat: ", finding->caveats, finding->n_caveats, MOST_SENTENCES);
    }
    lh_buffer_append_text(out, "\n");
}

static void append_leaks(struct lh_buffer *out, const Lh__LeaksReply *leaks)
{
    for (size_t i = 0; i < leaks->n_findings; i++)
        append_finding(out, leaks->findings[i], i < DOSSIER_CASES);
    if (leaks->truncated)
        lh_buffer_printf(out, "These are the first %zu of %s findings.\n", leaks->n_findings,
                         lh_format_count(leaks->findings_total).text);
    append_sentences(out, "", leaks->notes, leaks->n_notes, MOST_NOTES);
    lh_buffer_append_text(out, leaks->truncated || leaks->n_notes ? "\n" : "");
}

static void append_top(struct lh_buffer *out, const Lh__TopReply *top)
{
    lh_buffer_printf(out, "%s: %s\n", top->final ? "Live at exit" : "Live",
                     lh_format_size(top->live_bytes).text);
    for (size_t i = 0; i < top->n_stacks; i++) {
        const Lh__TopStack *stack = top->stacks[i];
        lh_buffer_printf(out, "%s\n", lh_format_size(stack->live_bytes).text);
        append_frames(out, stack->frames, stack->n_frames, stack->blame);
    }
    append_sentences(out, "", top->notes, top->n_notes, MOST_NOTES);
}

static void append_change(struct lh_buffer *out, int64_t before_bytes, int64_t after_bytes,
                          bool is_noise)
{
    lh_buffer_printf(out, "%s, from %s to %s%s\n",
                     lh_format_size_change(after_bytes - before_bytes).text,
                     lh_format_size(before_bytes).text, lh_format_size(after_bytes).text,
                     is_noise ? " (within noise)" : "");
}

static void append_diff(struct lh_buffer *out, const Lh__DiffReply *diff)
{
    lh_buffer_append_text(out, "In all: ");
    append_change(out, diff->before_bytes, diff->after_bytes, diff->within_noise);
    for (size_t i = 0; i < diff->n_stacks; i++) {
        const Lh__DiffStack *stack = diff->stacks[i];
        append_change(out, stack->before_bytes, stack->after_bytes, stack->within_noise);
        append_frames(out, stack->frames, stack->n_frames, stack->blame);
    }
    append_sentences(out, "", diff->notes, diff->n_notes, MOST_NOTES);
}

void plain_append_verdicts(struct lh_buffer *out, const struct dossier *dossier)
{
    if (dossier->leaks) {
        append_leaks(out, dossier->leaks);
    } else if (dossier->cases.count) {
        const Lh__ShowReply *show = dossier->cases.items->show;
        append_finding(out, show->finding, true);
        append_sentences(out, "", show->notes, show->n_notes, MOST_NOTES);
    }
    if (dossier->top && dossier->top->processes)
        append_top(out, dossier->top);
    if (dossier->diff)
        append_diff(out, dossier->diff);
}
