#include "server/formats/read/sos_row.h"

#include <ctype.h>

#include "proto/snapshot.h"
#include "server/formats/read/scan.h"

enum {
    LEAST_TABLE_DIGITS = 6,
    LEAST_OBJECT_BYTES = 8,
    MOST_NUMBER_WORDS = 12,
    MOST_SEPARATOR_BYTES = 3, // a narrow no-break space in UTF-8
};

/// Any mark will do, as code pages and consoles make all sorts of a no-break space.
static bool is_separator(uint8_t c)
{
    return c >= 0x80 || (c && strchr(",.'? ", c));
}

/// The last group has three digits. Those before it have three, or in India two.
static bool parse_grouped(struct lh_bytes text, int64_t *number)
{
    size_t digits = 0, gap = 0, groups = 1;
    *number = 0;
    for (size_t i = 0; i < text.len; i++) {
        uint8_t c = text.data[i];
        if (isdigit(c)) {
            *number = *number * 10 + (c - '0');
            digits++;
            gap = 0;
        } else if (!is_separator(c) || ++gap > (c == ' ' ? 1U : MOST_SEPARATOR_BYTES)) {
            return false;
        } else if (gap == 1) {
            if (digits < (groups == 1 ? 1U : 2U) || digits > 3)
                return false;
            digits = 0;
            groups++;
        }
        if (*number > LH_MAX_QUANTITY)
            return false;
    }
    return digits && (groups == 1 || digits == 3) && (*text.data != '0' || text.len == 1);
}

static struct lh_bytes spanning(struct lh_bytes first, struct lh_bytes last)
{
    return (struct lh_bytes){first.data, (size_t)(last.data - first.data) + last.len};
}

enum sos_parse sos_parse_row(struct lh_bytes line, size_t count_column, struct sos_row *row)
{
    struct lh_bytes rest = line, table = scan_word(&rest), words[MOST_NUMBER_WORDS];
    uint64_t address;
    if (table.len < LEAST_TABLE_DIGITS || !scan_hex(&table, &address) || table.len)
        return SOS_NO_ROW;
    size_t count = 0, ways = 0;
    for (scan_blanks(&rest); rest.len && isdigit(*rest.data); scan_blanks(&rest)) {
        if (count == MOST_NUMBER_WORDS)
            return SOS_NO_ROW;
        words[count++] = scan_word(&rest);
    }
    for (size_t split = 1; rest.len && split < count; split++) {
        struct lh_bytes first = spanning(words[0], words[split - 1]);
        struct sos_row way = {.name = rest,
                              .count_column = (size_t)(first.data - line.data) + first.len};
        if (!parse_grouped(first, &way.count) ||
            !parse_grouped(spanning(words[split], words[count - 1]), &way.bytes) ||
            way.bytes < way.count * LEAST_OBJECT_BYTES)
            continue;
        *row = way;
        ways++;
        if (way.count_column == count_column)
            return SOS_ROW;
    }
    return ways > 1 ? SOS_AMBIGUOUS_ROW : ways ? SOS_ROW : SOS_NO_ROW;
}

bool sos_parse_heading(struct lh_bytes line, size_t *count_column)
{
    struct lh_bytes rest = line;
    if (!scan_text(&rest, "MT") || !scan_text(&rest, "Count"))
        return false;
    *count_column = line.len - rest.len;
    return scan_text(&rest, "TotalSize");
}

bool sos_parse_total(struct lh_bytes line, int64_t *objects)
{
    if (!scan_text(&line, "Total "))
        return false;
    scan_blanks(&line);
    struct lh_bytes rest = line;
    if (!scan_past(&rest, " object"))
        return false;
    line.len -= rest.len + strlen(" object");
    return parse_grouped(line, objects);
}
