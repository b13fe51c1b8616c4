#include "base/text.h"

/// The length of the printable character at `text`, or 0.
static size_t printable_length(const unsigned char *text)
{
    if (*text < 0x80)
        return *text >= ' ' && *text != 0x7f;
    if (*text < 0xc2 || *text > 0xf4)
        return 0;
    size_t len = *text >= 0xf0 ? 4 : *text >= 0xe0 ? 3 : 2;
    uint32_t point = *text & (0xffU >> (len + 1));
    for (size_t i = 1; i < len; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        point = point << 6 | (text[i] & 0x3fU);
    }
    // The two-byte range starts past the C1 controls, which terminals obey as they do ESC.
    static const uint32_t least[] = {[2] = 0xa0, [3] = 0x800, [4] = 0x10000};
    bool is_surrogate = point >= 0xd800 && point <= 0xdfff;
    return point < least[len] || point > 0x10ffff || is_surrogate ? 0 : len;
}

void lh_text_clean(char *text)
{
    while (text && *text) {
        size_t len = printable_length((const unsigned char *)text);
        if (len)
            text += len;
        else
            *text++ = '?';
    }
}

bool lh_text_is_clean(const char *text, size_t max_bytes)
{
    size_t at = 0;
    for (size_t len; (len = printable_length((const unsigned char *)text + at));)
        at += len;
    return !text[at] && at <= max_bytes;
}

char *lh_text_clean_copy(struct lh_arena *arena, const char *text, size_t max_bytes)
{
    char *copy = lh_arena_copy(arena, text, strnlen(text, max_bytes));
    lh_text_clean(copy);
    return copy;
}

int lh_text_compare(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) : (a != NULL) - (b != NULL);
}

bool lh_text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool lh_text_ends_with(const char *text, const char *suffix)
{
    size_t len = strlen(text), suffix_len = strlen(suffix);
    return len >= suffix_len && strcmp(text + len - suffix_len, suffix) == 0;
}

const char *lh_base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

void lh_hex_encode(struct lh_bytes bytes, char *hex)
{
    static const char digits[] = "0123456789abcdef";
    for (size_t i = 0; i < bytes.len; i++) {
        *hex++ = digits[bytes.data[i] >> 4];
        *hex++ = digits[bytes.data[i] & 15];
    }
    *hex = '\0';
}

static int hex_digit_value(char digit)
{
    if (digit >= '0' && digit <= '9')
        return digit - '0';
    if (digit >= 'a' && digit <= 'f')
        return digit - 'a' + 10;
    return digit >= 'A' && digit <= 'F' ? digit - 'A' + 10 : -1;
}

bool lh_hex_decode(const char *hex, size_t len, uint8_t *bytes)
{
    for (size_t i = 0; i < len; i++) {
        int high = hex_digit_value(hex[2 * i]);
        int low = high < 0 ? -1 : hex_digit_value(hex[2 * i + 1]);
        if (low < 0)
            return false;
        bytes[i] = (uint8_t)(high << 4 | low);
    }
    return true;
}

/// Whether `edits` insertions, deletions, replacements or swaps of neighbours turn `a` into `b`.
static bool is_within_edits(const char *a, const char *b, int edits)
{
    for (; *a && *a == *b; a++)
        b++;
    if (!*a || !*b)
        return strlen(a) + strlen(b) <= (size_t)edits;
    if (!edits)
        return false;
    return is_within_edits(a + 1, b, edits - 1) || is_within_edits(a, b + 1, edits - 1) ||
           is_within_edits(a + 1, b + 1, edits - 1) ||
           (a[0] == b[1] && a[1] == b[0] && is_within_edits(a + 2, b + 2, edits - 1));
}

const char *lh_text_likeliest(const char *typed, const char *const *names, size_t count)
{
    // Two edits turn any short word into some name.
    int most_edits = strlen(typed) > 4 ? 2 : 1;
    for (int edits = 0; *typed && edits <= most_edits; edits++)
        for (size_t i = 0; i < count; i++)
            if (edits ? is_within_edits(typed, names[i], edits)
                      : lh_text_starts_with(names[i], typed))
                return names[i];
    return NULL;
}
