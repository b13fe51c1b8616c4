#include "server/formats/read/text_profile.h"

#include <ctype.h>

#include "base/text.h"
#include "server/formats/read/scan.h"

enum { MOST_INLINED = 64 };

bool text_profile_has_header(struct lh_bytes head, const char *header)
{
    for (struct lh_bytes line; head_next_line(&head, &line);)
        if (scan_text(&line, header))
            return true;
    return false;
}

/// Takes the next of the names in "outer--inlined--innermost".
static struct lh_bytes take_function(struct lh_bytes *names)
{
    static const char word[] = "operator";
    for (struct lh_bytes rest = *names; scan_past(&rest, "--");) {
        size_t len = names->len - rest.len - strlen("--");
        if (len >= strlen(word) &&
            memcmp(names->data + len - strlen(word), word, strlen(word)) == 0)
            continue;
        struct lh_bytes name = {names->data, len};
        *names = rest;
        return name;
    }
    return scan_take(names, names->len);
}

/// "0x4005d6 main--parse". The address is that of the call, but for an innermost frame's.
static struct lh_error *read_symbol(struct heap_profile *profile, struct lh_bytes line)
{
    uint64_t address;
    if (!scan_text(&line, "0x") || !scan_number(&line, 16, &address))
        return NULL;
    scan_blanks(&line);
    if (!line.len || lh_bytes_start_with(line, "0x") || lh_bytes_start_with(line, "??"))
        return NULL;
    struct place *place;
    LH_TRY(heap_profile_place(profile, address, &place));
    if (place->named_count)
        return NULL;
    struct lh_bytes names[MOST_INLINED];
    uint32_t count = 0;
    while (line.len && count < MOST_INLINED)
        names[count++] = take_function(&line);
    LH_TRY(heap_profile_make_names(profile, place, count));
    for (size_t i = 0; i < count; i++)
        LH_TRY(heap_profile_text(profile, names[count - 1 - i], &place->named[i].function));
    return NULL;
}

struct lh_error *text_profile_begin(struct heap_profile *profile, const char *header,
                                    struct heap_origin *origin, struct lh_bytes *rest)
{
    for (bool in_symbols = false;;) {
        LH_TRY(input_next_line(profile->reading->input, rest));
        if (!rest->len)
            return lh_error_new(LH_MALFORMED, "no line begins with '%s'", header);
        if (scan_text(rest, header))
            return NULL;
        if (scan_text(rest, "---")) {
            in_symbols = scan_text(rest, "symbol");
        } else if (in_symbols && scan_text(rest, "binary=")) {
            LH_TRY(heap_profile_text(profile, *rest, &origin->service));
            origin->service = origin->service ? lh_base_name(origin->service) : NULL;
        } else if (in_symbols) {
            LH_TRY(read_symbol(profile, *rest));
        }
    }
}

static bool take_pair(struct lh_bytes *line, struct raw_counts *counts)
{
    return scan_number(line, 10, &counts->count) && scan_text(line, ":") &&
           scan_number(line, 10, &counts->bytes);
}

struct lh_error *text_profile_take_counts(struct lh_bytes *line, struct raw_counts *live)
{
    struct lh_bytes rest = *line;
    // The second pair is of no use, and may have more digits than a number can.
    if (take_pair(&rest, live) && scan_text(&rest, "[") && scan_past(&rest, "]")) {
        *line = rest;
        return NULL;
    }
    rest = *line;
    if (scan_text(&rest, "-") ? rest.len && isdigit(*rest.data) : scan_has(rest, ": -"))
        return lh_error_new(LH_UNSUPPORTED, PROFILE_IS_A_DIFFERENCE);
    return lh_error_new(LH_MALFORMED, "expected 'COUNT: BYTES [COUNT: BYTES]'");
}

struct lh_error *text_profile_push_addresses(struct heap_profile *profile, struct lh_bytes line)
{
    while (line.len) {
        uint64_t address;
        if (!scan_hex(&line, &address))
            return lh_error_new(LH_MALFORMED, "expected addresses in hex after '@'");
        if (!address) // where some unwinders end
            continue;
        struct place *place;
        LH_TRY(heap_profile_place(profile, address - 1, &place));
        place->address = address - 1;
        const struct place *exact = profile->depth ? NULL : lh_map_get(&profile->places, address);
        if (exact && !place->named_count) {
            LH_TRY(heap_profile_make_names(profile, place, exact->named_count));
            for (size_t i = 0; i < exact->named_count; i++)
                place->named[i] = exact->named[i];
        }
        heap_profile_push(profile, place);
    }
    return NULL;
}

struct lh_error *text_profile_add(struct heap_profile *profile, struct raw_counts live,
                                  int64_t sample_bytes)
{
    double bytes = (double)live.bytes, count = (double)live.count;
    // jemalloc rounds its counts, so a stack with bytes may have none.
    double chance = live.count && live.bytes ? sampling_chance(bytes / count, sample_bytes) : 1;
    return heap_profile_add(profile, (struct heap_record){.bytes = bytes / chance,
                                                          .count = count / chance,
                                                          .samples = (int64_t)live.count});
}

bool text_profile_map_follows(struct lh_bytes line)
{
    return scan_text(&line, "MAPPED_LIBRARIES:") || scan_text(&line, "--- Memory map:");
}

struct lh_bytes text_profile_stem(const struct hints *hints)
{
    const char *name = hints->path ? lh_base_name(hints->path) : "";
    size_t len = 0;
    for (const char *at = name; (at = strstr(at, ".heap")); at++)
        len = (size_t)(at - name);
    return (struct lh_bytes){(const uint8_t *)name, len};
}

bool stem_take_number(struct lh_bytes *stem, const char *separator, int64_t *number)
{
    enum { MOST_DIGITS = 9 };
    size_t digits = 0, separator_len = strlen(separator);
    while (digits < stem->len && isdigit(stem->data[stem->len - 1 - digits]))
        digits++;
    if (digits > MOST_DIGITS || digits + separator_len > stem->len)
        return false;
    size_t kept = stem->len - digits - separator_len;
    struct lh_bytes end = {stem->data + kept, stem->len - kept};
    uint64_t value;
    if (!scan_text(&end, separator) || !scan_number(&end, 10, &value))
        return false;
    stem->len = kept;
    *number = (int64_t)value;
    return true;
}

struct lh_error *text_profile_read_gap(struct lh_bytes line, int64_t *sample_bytes)
{
    uint64_t gap;
    if (!scan_number(&line, 10, &gap) || line.len || gap > LH_MAX_QUANTITY)
        return lh_error_new(LH_MALFORMED, "expected the sampling period, in bytes, after '/'");
    *sample_bytes = LH_MAX((int64_t)gap, 1);
    return NULL;
}
