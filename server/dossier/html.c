#include "server/dossier/html.h"

#include <openssl/rand.h>

#include "base/text.h"
#include "base/units.h"
#include "proto/json.h"
#include "server/dossier/modules.h"
#include "server/dossier/plain.h"

enum {
    NONCE_BYTES = 16,
    MOST_REMARKS = 8,
    FRAME_BYTES = 4 * LH_KIB, // is room for the tags and keys around the replies
};

struct document {
    const struct dossier *dossier;
    struct lh_buffer out, part;
    char nonce[2 * NONCE_BYTES + 1];
    size_t left_out; // parts that did not fit
};

static void document_deinit(struct document *document)
{
    lh_buffer_deinit(&document->part);
    lh_buffer_deinit(&document->out);
}

/// Only the scripts that bear the nonce run, with what they import. It is drawn after every name
/// in the file is fixed, so none can bear it.
static struct lh_error *append_head(struct document *document)
{
    struct lh_buffer *out = &document->out;
    uint8_t random[NONCE_BYTES];
    if (RAND_bytes(random, sizeof random) != 1)
        return lh_error_new(LH_FAILED, "there are no random numbers");
    lh_hex_encode((struct lh_bytes){random, sizeof random}, document->nonce);
    lh_buffer_printf(out,
                     "<!doctype html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
                     "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
                     "script-src 'nonce-%s'; style-src 'nonce-%s'; img-src data:; "
                     "base-uri 'none'; form-action 'none'\">\n"
                     "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
                     "<title>",
                     document->nonce, document->nonce);
    plain_append_title(out, document->dossier);
    lh_buffer_printf(out, " \u00b7 leakhound</title>\n<style nonce=\"%s\">\n", document->nonce);
    LH_TRY(modules_append_styles(out));
    lh_buffer_append_text(out, "</style>\n<link rel=\"icon\" href=\"");
    LH_TRY(modules_append_icon_url(out));
    lh_buffer_append_text(out, "\">\n</head>\n");
    return NULL;
}

static struct lh_error *append_plain_body(struct document *document)
{
    struct lh_buffer *out = &document->out;
    const Lh__ExportQuery *query = document->dossier->query;
    lh_buffer_append_text(out, "<body>\n<header class=\"top-bar\"><span class=\"brand\">"
                               "<img alt=\"\" src=\"");
    LH_TRY(modules_append_icon_url(out));
    lh_buffer_append_text(out, "\">leakhound</span></header>\n<main class=\"stacked report\">\n"
                               "<header class=\"stacked\">\n<h1>");
    plain_append_title(out, document->dossier);
    lh_buffer_append_text(out, "</h1>\n");
    for (size_t i = 0; i < LH_MIN(query->n_remarks, (size_t)MOST_REMARKS); i++) {
        lh_buffer_append_text(out, "<p>");
        plain_append_text(out, query->remarks[i]);
        lh_buffer_append_text(out, "</p>\n");
    }
    lh_buffer_append_text(out, "<dl class=\"coverage\">\n");
    plain_append_coverage(out, document->dossier);
    lh_buffer_append_text(out,
                          "</dl>\n</header>\n<div id=\"contents\" class=\"stacked\">\n<pre>\n");
    plain_append_verdicts(out, document->dossier);
    const char *licence;
    LH_TRY(modules_licence(&licence));
    lh_buffer_printf(out,
                     "</pre>\n<p class=\"muted\">The charts and flame graphs need JavaScript. If "
                     "the site that shows this file forbids it, save the file and open that.</p>\n"
                     "</div>\n<footer><details><summary>Charts are drawn by uPlot, under its "
                     "licence</summary>\n<pre>\n%s</pre></details></footer>\n</main>\n",
                     licence);
    return NULL;
}

/// Drops the indentation. With no `<`, nothing in it can end its element or begin a comment.
static void append_as_data(struct lh_buffer *out, const char *json)
{
    for (size_t len; *json; json += len) {
        if (*json == '\n') {
            len = strspn(json, "\n ");
        } else if (*json == '<') {
            len = 1;
            lh_buffer_append_text(out, "\\u003c");
        } else {
            len = strcspn(json, "\n<");
            lh_buffer_append(out, json, len);
        }
    }
}

/// Puts the reply in `part`. Returns in `*fits` whether the file can give it a `share` of its room.
static struct lh_error *encode(struct document *document, const void *reply, size_t share,
                               bool *fits)
{
    LH_AUTO(lh_buffer_deinit) struct lh_buffer json = {0};
    LH_TRY(lh_json_append(&json, reply));
    lh_buffer_truncate(&document->part, 0);
    append_as_data(&document->part, lh_buffer_text(&json));
    *fits = document->out.len + share * document->part.len <= DOSSIER_MOST_BYTES - FRAME_BYTES;
    return lh_buffer_error(&document->part);
}

/// `key` is JSON. The value is null if there is no reply, or no room.
static struct lh_error *append_reply(struct document *document, const char *key, const void *reply)
{
    bool fits = false;
    if (reply)
        LH_TRY(encode(document, reply, 1, &fits));
    document->left_out += reply && !fits;
    lh_buffer_printf(&document->out, "%s%s", key, fits ? lh_buffer_text(&document->part) : "null");
    return NULL;
}

/// The list is cut until it leaves at least half of the room to the evidence.
static struct lh_error *append_leaks(struct document *document, const char *key)
{
    if (!document->dossier->leaks)
        return append_reply(document, key, NULL);
    Lh__LeaksReply leaks = *document->dossier->leaks;
    bool fits;
    LH_TRY(encode(document, &leaks, 2, &fits));
    document->left_out += !fits;
    while (!fits && leaks.n_findings > 1) {
        leaks.n_findings /= 2;
        leaks.truncated = true;
        LH_TRY(encode(document, &leaks, 2, &fits));
    }
    return append_reply(document, key, &leaks);
}

/// What matters most comes first, and so has the first claim to room.
static struct lh_error *append_replies(struct document *document)
{
    const struct dossier *dossier = document->dossier;
    struct lh_buffer *out = &document->out;
    lh_buffer_append_text(out, "<script type=\"application/json\" id=\"replies\">");
    LH_TRY(append_leaks(document, "{\"leaks\":"));
    LH_TRY(append_reply(document, ",\n\"diff\":", dossier->diff));
    LH_TRY(append_reply(document, ",\n\"flame\":", dossier->flame));
    LH_TRY(append_reply(document, ",\n\"top\":", dossier->top));
    lh_buffer_append_text(out, ",\n\"cases\":[");
    for (size_t i = 0; i < dossier->cases.count; i++) {
        const struct dossier_case *one = &dossier->cases.items[i];
        LH_TRY(append_reply(document, i ? ",\n{\"show\":" : "\n{\"show\":", one->show));
        LH_TRY(append_reply(document, ",\"flame\":", one->flame));
        lh_buffer_append_text(out, "}");
    }
    lh_buffer_printf(out, "],\n\"left_out\":%zu}</script>\n", document->left_out);
    return NULL;
}

static struct lh_error *write_document(struct document *document)
{
    struct lh_buffer *out = &document->out;
    LH_TRY(append_head(document));
    LH_TRY(append_plain_body(document));
    lh_buffer_printf(out, "<script type=\"importmap\" nonce=\"%s\">", document->nonce);
    LH_TRY(modules_append_import_map(out));
    lh_buffer_append_text(out, "</script>\n");
    LH_TRY(append_replies(document));
    lh_buffer_printf(out,
                     "<script type=\"module\" nonce=\"%s\">import \"" MODULES_ENTRY "\";</script>\n"
                     "</body>\n</html>\n",
                     document->nonce);
    return lh_buffer_error(out);
}

static bool holds_anything(const struct dossier *dossier)
{
    return dossier->query->n_remarks || dossier->cases.count ||
           (dossier->leaks && dossier->leaks->processes) ||
           (dossier->top && dossier->top->n_stacks) ||
           (dossier->diff && dossier->diff->has_delta_bytes);
}

static void say_why_empty(const struct dossier *dossier, Lh__ExportReply *reply)
{
    if (dossier->leaks) {
        reply->notes = dossier->leaks->notes;
        reply->n_notes = dossier->leaks->n_notes;
    } else if (dossier->diff) {
        reply->notes = dossier->diff->notes;
        reply->n_notes = dossier->diff->n_notes;
    } else {
        reply->notes = dossier->flame->notes;
        reply->n_notes = dossier->flame->n_notes;
    }
}

struct lh_error *dossier_write_html(const struct dossier *dossier, Lh__ExportReply **reply)
{
    struct lh_arena *arena = dossier->arena;
    LH_TRY_ALLOC(*reply = lh_pb_new(arena, &lh__export_reply__descriptor));
    if (!holds_anything(dossier)) {
        say_why_empty(dossier, *reply);
        return NULL;
    }
    LH_AUTO(document_deinit) struct document document = {.dossier = dossier};
    LH_TRY(write_document(&document));
    if (document.left_out)
        LH_TRY_ALLOC(LH_PB_SAY(arena, *reply, notes,
                               "Some parts were left out to keep the report within %s; select "
                               "less, or one --finding.",
                               lh_format_size(DOSSIER_MOST_BYTES).text));
    struct lh_bytes kept = {lh_arena_copy(arena, document.out.data, document.out.len),
                            document.out.len};
    LH_TRY_ALLOC(kept.data);
    (*reply)->contents = lh_pb_of_bytes(kept);
    return NULL;
}
