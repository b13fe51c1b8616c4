#include "base/config/config.h"

#include <ctype.h>
#include <errno.h>
#include <iconv.h>
#include <ini.h>
#include <strings.h>

#include "base/file.h"
#include "base/text.h"

enum { MAX_FILE_BYTES = LH_MIB };

#define BLANKS " \t"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define END_OF_COPY "\x1a" // Ctrl-Z, which Windows' `copy` adds
#define NO_BREAK_SPACE "\xc2\xa0"

struct reading {
    struct lh_arena *arena;
    const struct lh_config_syntax *syntax;
    const struct lh_words *words;
    char *values;
    char *rest, *line; // of the file
    int line_number;
    int set_on_line[LH_MAX_OPTIONS];
    uint64_t secrets;
    struct lh_error *error;
};

/// Windows tools save UTF-16, always with a byte-order mark.
static struct lh_error *decode_utf16(struct lh_arena *arena, struct lh_bytes *bytes)
{
    if (bytes->len < 2 ||
        (memcmp(bytes->data, "\xff\xfe", 2) != 0 && memcmp(bytes->data, "\xfe\xff", 2) != 0))
        return NULL;
    size_t unread = bytes->len, room = 2 * bytes->len;
    char *from = (char *)bytes->data, *text = LH_NEW(arena, char, room + 1), *to = text;
    LH_TRY_ALLOC(text);
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1)
        return lh_error_errno(errno, "cannot read UTF-16");
    iconv(converter, &from, &unread, &to, &room);
    iconv_close(converter);
    *bytes = (struct lh_bytes){(uint8_t *)text, (size_t)(to - text)};
    return unread ? lh_error_new(LH_USAGE, "its UTF-16 is damaged; save it as UTF-8") : NULL;
}

static char *trim(char *text)
{
    text += strspn(text, BLANKS);
    for (size_t len = strlen(text); len && strchr(BLANKS, text[len - 1]); len--)
        text[len - 1] = '\0';
    return text;
}

/// Text that is pasted from a web page has them.
static void replace_no_break_spaces(char *text)
{
    for (char *space; (space = strstr(text, NO_BREAK_SPACE));) {
        *space = ' ';
        memmove(space + 1, space + 2, strlen(space + 1));
    }
}

/// Feeds inih a line without its indent, which inih would take as more of the value before.
static char *next_line(char *buffer, int size, void *context)
{
    struct reading *reading = context;
    if (!*reading->rest || reading->error)
        return NULL;
    char *line = reading->rest, *end = line + strcspn(line, "\r\n");
    reading->rest = end + (*end != '\0') + (end[0] == '\r' && end[1] == '\n');
    *end = '\0';
    // On any line, as files may have been joined with cat.
    if (lh_text_starts_with(line, BYTE_ORDER_MARK))
        line += strlen(BYTE_ORDER_MARK);
    replace_no_break_spaces(line);
    reading->line = trim(line);
    reading->line_number++;
    snprintf(buffer, (size_t)size, "%s", reading->line);
    return buffer;
}

static bool starts_comment(const char *text)
{
    return *text == '#' || *text == ';';
}

static struct lh_error *unquote(char *text, char **value)
{
    static const char *const quotes[][2] = {{"\"", "\""}, {"'", "'"}, {"“", "”"}, {"‘", "’"}};
    for (size_t i = 0; i < LH_COUNT(quotes); i++) {
        if (!lh_text_starts_with(text, quotes[i][0]))
            continue;
        *value = text + strlen(quotes[i][0]);
        char *end = strstr(*value, quotes[i][1]);
        if (!end)
            return lh_error_new(LH_USAGE, "the quote is not closed");
        const char *after = trim(end + strlen(quotes[i][1]));
        *end = '\0';
        if (*after && !starts_comment(after)) // not shown, as it may be the rest of a password
            return lh_error_new(LH_USAGE, "more text follows the closing quote");
        return NULL;
    }
    for (char *at = text; *at; at++) {
        if (starts_comment(at) && (at == text || strchr(BLANKS, at[-1]))) {
            *at = '\0';
            break;
        }
    }
    *value = trim(text);
    return NULL;
}

static struct lh_error *parse_switch(const char *text, bool *is_on)
{
    static const char *const words[] = {"no", "yes", "false", "true", "off", "on", "0", "1"};
    for (size_t i = 0; i < LH_COUNT(words); i++) {
        if (strcasecmp(text, words[i]) == 0) {
            *is_on = i % 2;
            return NULL;
        }
    }
    return lh_error_new(LH_USAGE, "'%s' is neither yes nor no", text);
}

bool lh_config_lists(const char *const *names, const char *name)
{
    while (names && *names && strcmp(*names, name) != 0)
        names++;
    return names && *names;
}

bool lh_config_is_key(const struct lh_config_syntax *syntax, const char *name)
{
    return !lh_config_lists(syntax->command_line_only, name);
}

struct lh_error *lh_config_store(struct lh_arena *arena, const struct lh_command_line *table,
                                 const struct lh_words *words, size_t index, char *text,
                                 void *values)
{
    const struct lh_option *option = &table->options[index];
    lh_texts unused = {0};
    void *field = lh_words_have(words, index) ? (void *)&unused : (char *)values + option->offset;
    if (option->type == LH_OPTION_FLAG)
        return parse_switch(text, field);
    return lh_option_store(arena, table, option, text, field);
}

static struct lh_error *explain_unknown(const struct reading *reading, const char *typed,
                                        const char *name)
{
    const struct lh_command_line *table = reading->syntax->options;
    const char *keys[LH_MAX_OPTIONS];
    size_t count = 0;
    for (size_t i = 0; i < table->option_count; i++)
        if (lh_config_is_key(reading->syntax, table->options[i].name))
            keys[count++] = table->options[i].name;
    const char *likely = lh_text_likeliest(name, keys, count);
    for (size_t i = 0; !likely && strlen(name) > 3 && i < count; i++)
        if (strstr(keys[i], name))
            likely = keys[i];
    if (likely)
        return lh_error_new(LH_USAGE, "'%s' is not a key; did you mean '%s'?", typed, likely);
    return lh_error_new(LH_USAGE, "'%s' is not a key; the keys are the options that --help lists",
                        typed);
}

/// "--allow-attach", "allow_attach" and "Allow Attach" are all one key.
static struct lh_error *find_option(const struct reading *reading, const char *typed, size_t *index)
{
    char *name = lh_arena_strdup(reading->arena, typed + strspn(typed, "-"));
    LH_TRY_ALLOC(name);
    for (char *at = name; *at; at++)
        *at = (char)(strchr("_ ", *at) ? '-' : tolower((unsigned char)*at));
    const struct lh_command_line *table = reading->syntax->options;
    for (*index = 0; *index < table->option_count; ++*index) {
        if (strcmp(table->options[*index].name, name) != 0)
            continue;
        if (!lh_config_is_key(reading->syntax, name))
            return lh_error_new(LH_USAGE, "--%s works only on the command line", name);
        return NULL;
    }
    return explain_unknown(reading, typed, name);
}

static struct lh_error *store(struct reading *reading, size_t index)
{
    const struct lh_command_line *table = reading->syntax->options;
    const struct lh_option *option = &table->options[index];
    int earlier = reading->set_on_line[index];
    if (earlier && option->type != LH_OPTION_TEXTS)
        return lh_error_new(LH_USAGE, "line %d sets it already", earlier);
    reading->set_on_line[index] = reading->line_number;
    // From the line itself: inih cuts a long value short, and sees comments inside quotes.
    char *value;
    LH_TRY(unquote(trim(reading->line + strcspn(reading->line, "=:") + 1), &value));
    if (reading->syntax->is_secret && reading->syntax->is_secret(option->name, value))
        reading->secrets |= UINT64_C(1) << index;
    return lh_config_store(reading->arena, table, reading->words, index, value, reading->values);
}

static struct lh_error *take(struct reading *reading, const char *section, const char *key)
{
    char *heading = lh_arena_strdup(reading->arena, section);
    LH_TRY_ALLOC(heading);
    if (*heading && strcasecmp(trim(heading), reading->syntax->section) != 0)
        return lh_error_new(LH_USAGE, "'%s' is under [%s], but the only section is [%s]", key,
                            section, reading->syntax->section);
    size_t index = 0;
    LH_TRY(find_option(reading, key, &index));
    return lh_error_wrap(store(reading, index), "%s",
                         reading->syntax->options->options[index].name);
}

static int on_key(void *context, const char *section, const char *key, LH_UNUSED const char *value)
{
    struct reading *reading = context;
    reading->error = take(reading, section, key);
    return !reading->error;
}

struct lh_error *lh_config_read(struct lh_arena *arena, const struct lh_config_syntax *syntax,
                                const char *path, const struct lh_words *words, void *values,
                                uint64_t *secrets)
{
    struct lh_bytes bytes;
    LH_TRY(lh_file_read(arena, path, MAX_FILE_BYTES, &bytes));
    LH_TRY(lh_error_wrap(decode_utf16(arena, &bytes), "%s", path));
    char *text = (char *)bytes.data;
    if (strlen(text) != bytes.len)
        return lh_error_new(LH_USAGE, "%s is not text; save it as UTF-8", path);
    if (lh_text_ends_with(text, END_OF_COPY))
        text[bytes.len - 1] = '\0';
    struct reading reading = {
        .arena = arena, .syntax = syntax, .words = words, .values = values, .rest = text};
    int bad_line = ini_parse_stream(next_line, &reading, on_key, &reading);
    if (bad_line < 0)
        return lh_error_no_memory();
    // inih reads on after a line that it cannot split, and that fault came first.
    if (bad_line && (!reading.error || bad_line < reading.line_number)) {
        lh_error_free(reading.error);
        reading.error = lh_error_new(LH_USAGE, "expected 'KEY = VALUE', '[%s]' or '# COMMENT'",
                                     syntax->section);
    }
    if (secrets)
        *secrets = reading.secrets;
    return lh_error_wrap(reading.error, "%s, line %d", path, bad_line);
}
