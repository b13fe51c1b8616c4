#include "cli/manual/roff.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"

enum { COMMAND_COLUMNS = 68 };

/// Unescaped, most of these are set as typographic marks, which a shell does not take.
static const char *const escapes[128] = {
    ['\\'] = "\\e",  ['-'] = "\\-",   ['\''] = "\\(aq", ['"'] = "\\(dq", ['`'] = "\\(ga",
    ['~'] = "\\(ti", ['^'] = "\\(ha", ['\n'] = " ",     ['\t'] = " ",
};

/// Gives how many bytes the character has.
static size_t add_beyond_ascii(struct lh_buffer *out, const uint8_t *bytes, size_t len)
{
    size_t count = 1;
    while (count < len && (bytes[count] & 0xc0) == 0x80)
        count++;
    uint32_t code = bytes[0] & (0x7fU >> count);
    for (size_t i = 1; i < count; i++)
        code = code << 6 | (bytes[i] & 0x3fU);
    lh_buffer_printf(out, "\\[u%04X]", code);
    return count;
}

static void add_span(struct lh_buffer *out, char font, const char *text, size_t len)
{
    if (font != 'R')
        lh_buffer_printf(out, "\\f%c", font);
    else if (*text == '.' || *text == ' ')
        lh_buffer_append_text(out, out->len && out->data[out->len - 1] != '\n' ? "" : "\\&");
    const uint8_t *bytes = (const uint8_t *)text;
    for (size_t at = 0; at < len;) {
        if (bytes[at] >= LH_COUNT(escapes))
            at += add_beyond_ascii(out, bytes + at, len - at);
        else if (escapes[bytes[at]])
            lh_buffer_append_text(out, escapes[bytes[at++]]);
        else
            lh_buffer_append(out, &bytes[at++], 1);
    }
    if (font != 'R')
        lh_buffer_append_text(out, "\\fR");
}

void roff_add(struct lh_buffer *out, char font, const char *text)
{
    add_span(out, font, text, strlen(text));
}

void roff_add_prose(struct lh_buffer *out, const char *text)
{
    while (*text) {
        const char *closing = strchr(text + 1, '\'');
        size_t len = strcspn(text, " ") ?: 1;
        if (lh_text_starts_with(text, "'leakhound") && closing) {
            add_span(out, 'B', text + 1, (size_t)(closing - text) - 1);
            len = (size_t)(closing - text) + 1;
        } else if (lh_text_starts_with(text, "--") && islower((unsigned char)text[2])) {
            len = strspn(text, "abcdefghijklmnopqrstuvwxyz-");
            add_span(out, 'B', text, len);
        } else {
            add_span(out, 'R', text, len);
        }
        text += len;
    }
}

/// Where the last option that begins within `columns` does; 0 if there is none outside quotes.
static size_t last_break(const char *command, size_t columns)
{
    size_t found = 0;
    bool is_quoted = false;
    for (size_t at = 0; at < columns; at++) {
        is_quoted ^= command[at] == '\'' || command[at] == '"';
        if (!is_quoted && lh_text_starts_with(command + at, " --"))
            found = at;
    }
    return found;
}

void roff_add_command(struct lh_buffer *out, const char *command)
{
    for (size_t len; strlen(command) > COMMAND_COLUMNS &&
                     (len = last_break(command, COMMAND_COLUMNS - strlen(" \\")));
         command += len) {
        add_span(out, 'R', command, len);
        lh_buffer_append_text(out, " \\e\n\\& ");
    }
    roff_add(out, 'R', command);
    lh_buffer_append_text(out, "\n");
}
