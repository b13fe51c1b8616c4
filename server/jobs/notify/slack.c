// A message in `text` alone, which is all that Mattermost and other look-alikes read. Slack's
// markup has no escape for * _ ~, so all that comes from the event stands in one code block.
#include <ctype.h>

#include "base/text.h"
#include "server/jobs/notify/formats.h"

enum { MAX_LINE_BYTES = 500, HEADING_AND_FENCES_BYTES = 100 };

#define ZERO_WIDTH_SPACE "\u200b"
#define ELLIPSIS "\u2026"

static const char *heading_of(Lh__Event__Kind kind)
{
    static const char *const headings[] = {
        [LH__EVENT__KIND__FINDING_NEW] = "new leak",
        [LH__EVENT__KIND__FINDING_REOPENED] = "leak reopened",
        [LH__EVENT__KIND__FINDING_SOON_FATAL] = "leak soon fatal",
        [LH__EVENT__KIND__FINDING_EASED] = "leak no longer soon fatal",
        [LH__EVENT__KIND__FINDING_FIXED] = "leak fixed",
        [LH__EVENT__KIND__FINDING_MUTED] = "leak muted",
        [LH__EVENT__KIND__FINDING_LAPSED] = "leak no longer followed",
        [LH__EVENT__KIND__REPORT] = "report",
        [LH__EVENT__KIND__HUNT_ENDED] = "hunt ended",
        [LH__EVENT__KIND__TRIGGER_FIRED] = "trigger fired",
        [LH__EVENT__KIND__TEST] = "test",
    };
    return (size_t)kind < LH_COUNT(headings) ? headings[kind] : "news";
}

static const char *escape_of(char character, char before)
{
    switch (character) {
    case '&':
        return "&amp;";
    case '<':
        return "&lt;";
    case '>':
        return "&gt;";
    case '`':
        return "\u02cb"; // looks the same, and cannot close the block
    case '@':
        // Inside a word it mentions nobody, and a name such as getty@tty1 stays fit to paste.
        return isalnum((unsigned char)before) ? NULL : "@" ZERO_WIDTH_SPACE;
    default:
        return NULL;
    }
}

/// Cuts a long line between characters, and never inside an escape.
static void append_line(struct lh_buffer *out, const char *prefix, const char *line)
{
    LH_AUTO(lh_buffer_deinit) struct lh_buffer copy = {0};
    lh_buffer_printf(&copy, "%s%s", prefix, line);
    out->failed |= copy.failed;
    lh_text_clean((char *)copy.data);
    const char *text = lh_buffer_text(&copy);
    size_t start = out->len;
    for (size_t i = 0; text[i]; i++) {
        bool starts_character = ((unsigned char)text[i] & 0xc0) != 0x80;
        if (starts_character && out->len - start >= MAX_LINE_BYTES) {
            lh_buffer_append_text(out, ELLIPSIS);
            break;
        }
        const char *escape = escape_of(text[i], (char)(i ? text[i - 1] : ' '));
        lh_buffer_append(out, escape ? escape : text + i, escape ? strlen(escape) : 1);
    }
    lh_buffer_append_text(out, "\n");
}

json_t *slack_body(const Lh__Event *event)
{
    LH_AUTO(lh_buffer_deinit) struct lh_buffer lines = {0};
    LH_AUTO(lh_buffer_deinit) struct lh_buffer next = {0};
    if (event->next)
        append_line(&next, "next: ", event->next);
    append_line(&lines, "", event->title);
    for (size_t i = 0; i < event->n_summary; i++) {
        size_t before = lines.len;
        append_line(&lines, "", event->summary[i]);
        if (lines.len + next.len + HEADING_AND_FENCES_BYTES > SLACK_MAX_TEXT_BYTES) {
            lh_buffer_truncate(&lines, before);
            size_t left = event->n_summary - i;
            lh_buffer_printf(&lines, ELLIPSIS " and %zu more line%s\n", left, lh_plural(left));
            break;
        }
    }
    if (lines.failed || next.failed)
        return NULL;
    json_t *text = json_sprintf("*leakhound: %s*\n```\n%s%s```", heading_of(event->kind),
                                lh_buffer_text(&lines), lh_buffer_text(&next));
    return json_pack("{so ss sb sb sb}", "text", text, "parse", "none", "link_names", false,
                     "unfurl_links", false, "unfurl_media", false);
}
