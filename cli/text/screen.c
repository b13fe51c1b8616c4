#include "cli/text/screen.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/ioctl.h>

#include "base/text.h"
#include "base/units.h"
#include "proto/json.h"

enum { MOST_INDENT_OF_OVERLONG = 6 }; // of a word that no line can hold

/// By its name, since a container often lacks the files of the locale that the terminal is in.
static bool is_locale_utf8(void)
{
    static const char *const variables[] = {"LC_ALL", "LC_CTYPE", "LANG"};
    for (size_t i = 0; i < LH_COUNT(variables); i++) {
        const char *locale = getenv(variables[i]);
        if (locale && *locale)
            return strcasestr(locale, "UTF-8") || strcasestr(locale, "utf8");
    }
    return false;
}

/// 0 unless it is a terminal.
static int measure_terminal(FILE *file)
{
    struct winsize size;
    if (ioctl(fileno(file), TIOCGWINSZ, &size))
        return 0;
    return size.ws_col ? size.ws_col : SCREEN_COLUMNS;
}

struct screen screen_of(FILE *file)
{
    const char *no_colour = getenv("NO_COLOR");
    bool is_refused = (no_colour && *no_colour) || lh_text_equal(getenv("TERM"), "dumb");
    int columns = measure_terminal(file);
    return (struct screen){.file = file,
                           .width = columns ? LH_MAX(columns, SCREEN_COLUMNS) : 0,
                           .has_colour = !is_refused && columns,
                           .has_utf8 = is_locale_utf8()};
}

int screen_terminal_columns(const struct screen *screen)
{
    return lh_text_equal(getenv("TERM"), "dumb") ? 0 : measure_terminal(screen->file);
}

void screen_erase_line(struct screen *screen)
{
    if (screen->column)
        fputs("\r\033[K", screen->file);
    screen->column = 0;
}

int screen_width(const char *text, size_t len)
{
    int width = 0;
    for (size_t i = 0; i < len; i++)
        width += ((unsigned char)text[i] & 0xc0) != 0x80;
    return width;
}

static void note_failure(struct screen *screen)
{
    if (!screen->errnum)
        screen->errnum = errno ? errno : EIO;
}

static void put(struct screen *screen, const void *data, size_t len)
{
    if (fwrite(data, 1, len, screen->file) < len)
        note_failure(screen);
}

static void put_visible(struct screen *screen, const char *text, size_t len)
{
    put(screen, text, len);
    screen->column += screen_width(text, len);
}

static void set_style(struct screen *screen, enum style style)
{
    static const char *const codes[] = {
        [STYLE_PLAIN] = "\033[0m",    [STYLE_STRONG] = "\033[1m",     [STYLE_FAINT] = "\033[2m",
        [STYLE_ALARM] = "\033[1;31m", [STYLE_WARNING] = "\033[1;33m",
    };
    if (screen->has_colour)
        put(screen, codes[style], strlen(codes[style]));
}

/// The caller frees it. NULL, and a failed screen, if there is no memory.
LH_PRINTF(2, 0)
static char *format_cleanly(struct screen *screen, const char *format, va_list arguments)
{
    char *text;
    if (vasprintf(&text, format, arguments) < 0) {
        note_failure(screen);
        return NULL;
    }
    lh_text_clean(text);
    return text;
}

void screen_add(struct screen *screen, enum style style, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = format_cleanly(screen, format, arguments);
    va_end(arguments);
    if (!text)
        return;
    if (style != STYLE_PLAIN)
        set_style(screen, style);
    put_visible(screen, text, strlen(text));
    if (style != STYLE_PLAIN)
        set_style(screen, STYLE_PLAIN);
    free(text);
}

void screen_pad(struct screen *screen, int column)
{
    while (screen->column < column)
        put_visible(screen, " ", 1);
}

void screen_end_line(struct screen *screen)
{
    put(screen, "\n", 1);
    screen->column = 0;
}

void screen_space_for(struct screen *screen, int width, int indent)
{
    // A table's last column may start far to the right on a wide terminal.
    int limit = LH_MAX(SCREEN_COLUMNS, LH_MIN(screen->width, indent + SCREEN_COLUMNS / 2));
    if (screen->column + 1 + width <= limit) {
        put_visible(screen, " ", 1);
        return;
    }
    screen_end_line(screen);
    screen_pad(screen, LH_MIN(indent, width <= limit ? limit - width : MOST_INDENT_OF_OVERLONG));
}

void screen_move_for(struct screen *screen, int width, int column)
{
    bool is_shifted = screen->width && column + width > screen->width;
    if (screen->column && (screen->column >= column || is_shifted))
        screen_end_line(screen);
    screen_pad(screen, is_shifted ? screen->width - width : column);
}

void screen_add_name(struct screen *screen, const char *name)
{
    enum { GAP_COLUMNS = 2 };
    if (!name)
        return;
    int width = screen_text_width(name);
    // One more, for the space that follows.
    bool fits = !screen->width || screen->column + GAP_COLUMNS + width < screen->width;
    screen_move_for(screen, width, (fits ? screen->column : 0) + GAP_COLUMNS);
    screen_add(screen, STYLE_STRONG, "%s", name);
}

/// Text in quotes counts as one word if a line can hold it, and a command of ours always does, so
/// that it can be pasted.
static size_t word_length(const char *word, int line_columns)
{
    const char *quote_end = *word == '\'' ? strchr(word + 1, '\'') : NULL;
    size_t quoted = quote_end ? (size_t)(quote_end - word) + strcspn(quote_end, " ") : 0;
    bool is_whole =
        screen_width(word, quoted) <= line_columns || lh_text_starts_with(word, "'leakhound ");
    return quoted && is_whole ? quoted : strcspn(word, " ");
}

LH_PRINTF(3, 0)
static void flow(struct screen *screen, int indent, const char *format, va_list arguments)
{
    char *text = format_cleanly(screen, format, arguments);
    for (const char *word = text; word && *word;) {
        bool follows_space = *word == ' ';
        word += follows_space;
        size_t len = word_length(word, SCREEN_COLUMNS - indent);
        // The next call may begin with a comma.
        bool is_open = len && !word[len] && isalnum((unsigned char)word[len - 1]);
        if (follows_space)
            screen_space_for(screen, screen_width(word, len) + is_open, indent);
        put_visible(screen, word, len);
        word += len;
    }
    free(text);
}

void screen_flow(struct screen *screen, int indent, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    flow(screen, indent, format, arguments);
    va_end(arguments);
}

void screen_say(struct screen *screen, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    flow(screen, 0, format, arguments);
    va_end(arguments);
    screen_end_line(screen);
}

void screen_heading(struct screen *screen, const char *heading)
{
    screen_end_line(screen);
    screen_add(screen, STYLE_STRONG, "%s", heading);
    screen_end_line(screen);
}

void screen_complain(struct screen *screen, const char *message)
{
    enum { INDENT = 2 };
    if (screen->width)
        screen_flow(screen, INDENT, "leakhound: %s", message);
    else
        screen_add(screen, STYLE_PLAIN, "leakhound: %s", message);
    screen_end_line(screen);
}

void screen_notes(struct screen *screen, char *const *notes, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        screen_flow(screen, (int)strlen("note: "), "note: %s", notes[i]);
        screen_end_line(screen);
    }
}

void screen_truncated(struct screen *screen, size_t shown, int64_t total, const char *things)
{
    screen_end_line(screen);
    screen_say(screen, "Showing %zu of %s %s; --limit 0 shows all.", shown,
               lh_format_count(total).text, things);
}

struct lh_error *screen_json(struct screen *screen, const ProtobufCMessage *message)
{
    LH_AUTO(lh_buffer_deinit) struct lh_buffer json = {0};
    LH_TRY(lh_json_append(&json, message));
    put(screen, json.data, json.len);
    return NULL;
}

void screen_raw(struct screen *screen, struct lh_bytes bytes)
{
    put(screen, bytes.data, bytes.len);
}

struct lh_error *screen_flush(struct screen *screen)
{
    if (fflush(screen->file) || ferror(screen->file))
        note_failure(screen);
    return screen->errnum ? lh_error_errno(screen->errnum, "cannot write the output") : NULL;
}
