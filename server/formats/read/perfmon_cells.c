#include "server/formats/read/perfmon_cells.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <strings.h>

#include "base/macros.h"
#include "server/formats/read/scan.h"

static const uint8_t *past_spaces(const uint8_t *at, const uint8_t *end)
{
    while (at < end && *at == ' ')
        at++;
    return at;
}

/// Windows does not double a quote inside a name, so one closes its cell only at the cell's end.
static const uint8_t *closing_quote(const uint8_t *at, const uint8_t *end, char delimiter)
{
    for (; at < end; at++) {
        if (*at != '"')
            continue;
        const uint8_t *next = past_spaces(at + 1, end);
        if (next == end || *next == (uint8_t)delimiter)
            break;
        at += at[1] == '"';
    }
    return at;
}

bool cells_next(struct cells *cells, struct lh_bytes *cell)
{
    if (cells->is_done)
        return false;
    const uint8_t *end = cells->rest.data + cells->rest.len;
    const uint8_t *from = past_spaces(cells->rest.data, end), *to = from;
    bool is_quoted = from < end && *from == '"';
    if (is_quoted)
        to = closing_quote(++from, end, cells->delimiter);
    const uint8_t *next = to;
    while (next < end && *next != (uint8_t)cells->delimiter)
        next++;
    cells->is_cut = is_quoted && to == end;
    cells->is_done = next == end;
    to = is_quoted ? to : next;
    from = past_spaces(from, to);
    while (to > from && to[-1] == ' ')
        to--;
    *cell = (struct lh_bytes){from, (size_t)(to - from)};
    next += !cells->is_done;
    cells->rest = (struct lh_bytes){next, (size_t)(end - next)};
    return true;
}

static bool is_blank(struct lh_bytes cell)
{
    static const char *const words[] = {"", "-", "NA", "N/A", "#N/A", "NaN", "\xc2\xa0", "\xa0"};
    for (size_t i = 0; i < LH_COUNT(words); i++)
        if (cell.len == strlen(words[i]) &&
            strncasecmp((const char *)cell.data, words[i], cell.len) == 0)
            return true;
    return false;
}

/// The length of a mark that can only stand between thousands, or 0.
static size_t spacer_len(struct lh_bytes text)
{
    static const char *const spacers[] = {
        " ", "'", "\xa0", "\xc2\xa0", "\xe2\x80\xaf", "\xe2\x80\x89", "\xe2\x80\x99"};
    for (size_t i = 0; i < LH_COUNT(spacers); i++)
        if (lh_bytes_start_with(text, spacers[i]))
            return strlen(spacers[i]);
    return 0;
}

enum { MOST_GROUPS = 8 };

/// Runs of digits. A spacer is noted as ' '.
struct groups {
    struct lh_bytes digits[MOST_GROUPS];
    char mark_before[MOST_GROUPS];
    size_t count;
};

static struct lh_bytes take_digits(struct lh_bytes *text)
{
    size_t len = 0;
    while (len < text->len && isdigit(text->data[len]))
        len++;
    return scan_take(text, len);
}

static struct lh_bytes take_one_of(struct lh_bytes *text, char a, char b)
{
    return scan_take(text, text->len && (*text->data == (uint8_t)a || *text->data == (uint8_t)b));
}

static void take_groups(struct lh_bytes *text, struct groups *groups)
{
    groups->count = 0;
    for (char mark = 0; groups->count < MOST_GROUPS;) {
        groups->mark_before[groups->count] = mark;
        groups->digits[groups->count++] = take_digits(text);
        struct lh_bytes point = take_one_of(text, '.', ',');
        if (!point.len && (!text->len || !scan_take(text, spacer_len(*text)).len))
            return;
        mark = (char)(point.len ? *point.data : ' ');
    }
}

/// Whether the first `count` are one whole number. India writes 12,34,567.
static bool are_thousands(const struct groups *groups, size_t count)
{
    struct lh_bytes first = groups->digits[0];
    bool are = count == 1 || (first.len && first.len <= 3 && *first.data != '0');
    for (size_t i = 1; are && i < count; i++)
        are = groups->mark_before[i] == groups->mark_before[1] &&
              (groups->digits[i].len == 3 || (groups->digits[i].len == 2 && i + 1 < count));
    return are;
}

static bool is_exponent(struct lh_bytes text)
{
    bool has_letter = take_one_of(&text, 'e', 'E').len;
    take_one_of(&text, '+', '-');
    return has_letter && take_digits(&text).len && !text.len;
}

void figure_read(struct lh_bytes cell, struct figure *figure)
{
    figure->decimal_mark = 0;
    figure->kind =
        (!cell.len || !isdigit(*cell.data)) && is_blank(cell) ? FIGURE_BLANK : FIGURE_BAD;
    if (figure->kind == FIGURE_BLANK || cell.len >= sizeof figure->plain)
        return;
    struct lh_bytes sign = take_one_of(&cell, '+', '-');
    struct groups groups;
    take_groups(&cell, &groups);
    size_t last = groups.count - 1;
    char mark = groups.mark_before[last];
    bool may_be_whole = are_thousands(&groups, groups.count) && !(last && cell.len);
    bool has_fraction = last && mark != ' ' && are_thousands(&groups, last) &&
                        (last == 1 || mark != groups.mark_before[1]);
    if (!groups.digits[last].len || (cell.len && !is_exponent(cell)) ||
        (!may_be_whole && !has_fraction))
        return;
    figure->kind = may_be_whole && has_fraction ? FIGURE_DOUBTFUL : FIGURE_SURE;
    if (has_fraction)
        figure->decimal_mark = mark;
    else if (last && mark != ' ')
        figure->decimal_mark = mark == '.' ? ',' : '.';
    char *end = mempcpy(figure->plain, sign.data, sign.len);
    for (size_t i = 0; i <= last; i++) {
        if (has_fraction && i == last)
            *end++ = '.';
        end = mempcpy(end, groups.digits[i].data, groups.digits[i].len);
    }
    *(char *)mempcpy(end, cell.data, cell.len) = '\0';
}

double figure_value(const struct figure *figure, char decimal_mark)
{
    if (figure->kind == FIGURE_BLANK)
        return NAN;
    double value = strtod(figure->plain, NULL);
    bool is_thousands = figure->kind == FIGURE_DOUBTFUL && figure->decimal_mark != decimal_mark;
    return is_thousands ? round(1000 * value) : value;
}
