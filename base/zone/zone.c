#include "base/zone/zone.h"

#include <endian.h>
#include <stdio.h>

#include "base/calendar.h"
#include "base/clock.h"
#include "base/reader.h"

// A file is a header and a block with 32-bit times. From version 2 on, a second header, a block
// with 64-bit times and a rule between newlines follow, and a slim file leaves the first block
// empty. A block is: times, the type of each, types, abbreviations, leap seconds, two sets of
// flags.

enum { TYPE_BYTES = 6, MOST_TYPES = 256, MOST_RULE_BYTES = 128 };

struct header {
    bool has_second_block;
    uint64_t flags, leaps, times, types, letters;
};

static uint32_t read_u32be(struct lh_reader *in)
{
    uint32_t value;
    lh_read_into(in, &value, sizeof value);
    return be32toh(value);
}

static int64_t read_time(struct lh_reader *in, size_t time_bytes)
{
    uint64_t first = read_u32be(in);
    return time_bytes == 4 ? (int32_t)first : (int64_t)(first << 32 | read_u32be(in));
}

static uint64_t block_bytes(const struct header *header, size_t time_bytes)
{
    return header->times * (time_bytes + 1) + header->types * TYPE_BYTES + header->letters +
           header->leaps * (time_bytes + 4) + header->flags;
}

/// Takes a header and its block.
static struct lh_error *read_part(struct lh_reader *in, size_t time_bytes, struct header *header,
                                  struct lh_reader *block)
{
    enum { RESERVED_BYTES = 15 };
    char magic[4];
    lh_read_into(in, magic, sizeof magic);
    if (memcmp(magic, "TZif", sizeof magic) != 0)
        return lh_error_new(LH_MALFORMED, "it is not a TZif file");
    header->has_second_block = lh_read_u8(in) != 0;
    lh_read_bytes(in, RESERVED_BYTES);
    header->flags = read_u32be(in);
    header->flags += read_u32be(in);
    header->leaps = read_u32be(in);
    header->times = read_u32be(in);
    header->types = read_u32be(in);
    header->letters = read_u32be(in);
    *block = lh_reader_of(lh_read_bytes(in, LH_MIN(block_bytes(header, time_bytes), SIZE_MAX)));
    return lh_reader_error(in);
}

static struct lh_error *read_block(struct lh_arena *arena, struct lh_reader *block,
                                   const struct header *header, size_t time_bytes,
                                   struct lh_zone *zone)
{
    if (header->leaps)
        return lh_error_new(LH_UNSUPPORTED, "it counts leap seconds, and the system's clock does "
                                            "not; leave out 'right/'");
    if (!header->types || header->types > MOST_TYPES)
        return lh_error_new(LH_MALFORMED, "it must have 1 to %d types of time", MOST_TYPES);
    struct lh_reader times = lh_reader_of(lh_read_bytes(block, header->times * time_bytes));
    struct lh_reader types = lh_reader_of(lh_read_bytes(block, header->times));
    int32_t offsets_s[MOST_TYPES] = {0};
    for (size_t i = 0; i < header->types; i++) {
        offsets_s[i] = (int32_t)read_u32be(block);
        lh_read_bytes(block, TYPE_BYTES - sizeof(int32_t));
        if (offsets_s[i] > LH_MOST_ZONE_OFFSET_S || offsets_s[i] < -LH_MOST_ZONE_OFFSET_S)
            return lh_error_new(LH_MALFORMED, "it has an offset of over 26 hours");
    }
    struct lh_zone_change *changes = LH_NEW(arena, struct lh_zone_change, header->times);
    LH_TRY_ALLOC(changes);
    for (size_t i = 0; i < header->times; i++) {
        uint8_t type = lh_read_u8(&types);
        changes[i] = (struct lh_zone_change){read_time(&times, time_bytes), offsets_s[type]};
        if (type >= header->types || (i && changes[i].unix_s <= changes[i - 1].unix_s))
            return lh_error_new(LH_MALFORMED, "its change %zu is out of order or has no type", i);
    }
    *zone = (struct lh_zone){
        .first_offset_s = offsets_s[0], .changes = changes, .change_count = header->times};
    return NULL;
}

static struct lh_error *read_footer(struct lh_reader *in, struct lh_zone *zone)
{
    char text[MOST_RULE_BYTES] = "";
    bool is_opened = lh_read_u8(in) == '\n';
    for (size_t len = 0; is_opened && !in->failed && len < sizeof text; len++) {
        text[len] = (char)lh_read_u8(in);
        if (text[len] != '\n')
            continue;
        text[len] = '\0';
        zone->has_rule = len > 0;
        return len ? lh_zone_rule_parse(text, &zone->rule) : NULL;
    }
    return lh_error_new(LH_MALFORMED, "its closing rule is missing or too long");
}

struct lh_error *lh_zone_parse(struct lh_arena *arena, struct lh_bytes tzif, struct lh_zone *zone)
{
    struct lh_reader in = lh_reader_of(tzif), block = {0};
    struct header header = {0};
    LH_TRY(read_part(&in, sizeof(int32_t), &header, &block));
    if (!header.has_second_block)
        return read_block(arena, &block, &header, sizeof(int32_t), zone);
    LH_TRY(read_part(&in, sizeof(int64_t), &header, &block));
    LH_TRY(read_block(arena, &block, &header, sizeof(int64_t), zone));
    return read_footer(&in, zone);
}

struct lh_zone_span lh_zone_at(const struct lh_zone *zone, int64_t unix_s)
{
    size_t passed = 0;
    for (size_t end = zone->change_count; passed < end;) {
        size_t middle = passed + (end - passed) / 2;
        if (zone->changes[middle].unix_s <= unix_s)
            passed = middle + 1;
        else
            end = middle;
    }
    bool is_past_all = passed == zone->change_count;
    if (is_past_all && zone->has_rule)
        return lh_zone_rule_at(&zone->rule, unix_s);
    return (struct lh_zone_span){passed ? zone->changes[passed - 1].offset_s : zone->first_offset_s,
                                 is_past_all ? INT64_MAX : zone->changes[passed].unix_s};
}

struct lh_label lh_zone_format(const struct lh_zone *zone, int64_t unix_ms)
{
    int64_t unix_s = LH_MIN(LH_MAX(unix_ms, 0), LH_LATEST_UNIX_MS) / LH_SECOND_MS;
    int64_t local_s = unix_s + lh_zone_at(zone, unix_s).offset_s;
    int64_t days = lh_floor_divide(local_s, LH_DAY_S);
    int minutes = (int)(local_s - days * LH_DAY_S) / LH_MINUTE_S;
    struct lh_date date = lh_date_of_days(days);
    struct lh_label label;
    snprintf(label.text, sizeof label.text, "%04hd-%02hhd-%02hhd %02d:%02d", (short)date.year,
             (char)date.month, (char)date.day, minutes / 60, minutes % 60);
    return label;
}
