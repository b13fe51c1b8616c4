#include "server/formats/format.h"

#include "base/clock.h"
#include "base/suggestion.h"
#include "base/text.h"

extern const struct format folded_format;
extern const struct format perfmon_format;
extern const struct format gperftools_format;
extern const struct format jemalloc_format;
extern const struct format pprof_format;
extern const struct format snapshot_lines_format;
extern const struct format sos_format;
extern const struct format umdh_diff_format;
extern const struct format umdh_format;

/// In the order in which they are tried.
static const struct format *const formats[] = {
    &pprof_format,
    &umdh_format,
    &umdh_diff_format,
    &sos_format,
    &jemalloc_format,
    &gperftools_format,
    &snapshot_lines_format,
    &perfmon_format,
    // Last, as a line of almost anything may end in a number.
    &folded_format,
};

struct lh_error *format_find(const char *name, const struct format **format)
{
    const char *names[LH_COUNT(formats)];
    for (size_t i = 0; i < LH_COUNT(formats); i++) {
        *format = formats[i];
        if (strcmp(names[i] = formats[i]->name, name) == 0)
            return NULL;
    }
    return lh_refuse_choice(name, names, LH_COUNT(names));
}

const char *format_name_at(size_t index)
{
    return index < LH_COUNT(formats) ? formats[index]->name : NULL;
}

const struct format *format_recognise(const struct input *input)
{
    for (size_t i = 0; i < LH_COUNT(formats); i++)
        if (formats[i]->recognises(input_head(input)))
            return formats[i];
    return NULL;
}

struct lh_error *reading_warn(struct reading *reading, const char *format, ...)
{
    struct lh_arena *arena = &reading->builder->fleet->arena;
    va_list arguments;
    va_start(arguments, format);
    char *warning = lh_arena_vprintf(arena, format, arguments);
    va_end(arguments);
    LH_TRY_ALLOC(warning);
    lh_text_clean(warning);
    LH_TRY_ALLOC(LH_PUSH(arena, reading->warnings, warning));
    return NULL;
}

struct lh_error *reading_local_time(struct reading *reading, int64_t local_ms, int64_t *unix_ms)
{
    const struct lh_zone *zone = reading->hints->zone;
    *unix_ms = local_ms;
    if (zone) {
        // The offset of the day before holds until the clocks change, so an hour that comes twice
        // is read as its first.
        int64_t local_s = lh_floor_divide(local_ms, LH_SECOND_MS);
        int32_t earlier_s = lh_zone_at(zone, local_s - LH_MOST_ZONE_OFFSET_S).offset_s;
        *unix_ms -= lh_zone_at(zone, local_s - earlier_s).offset_s * LH_SECOND_MS;
        return NULL;
    }
    if (reading->has_assumed_utc)
        return NULL;
    reading->has_assumed_utc = true;
    return reading_warn(reading, "no time zone is stated, so times are read as UTC; --zone names "
                                 "another");
}

/// What people have at hand, and might expect to be read.
static const char *advice_for(struct lh_bytes head)
{
    static const struct {
        const char *magic, *advice;
    } kinds[] = {
        {"PK\3\4", "it is a zip archive or a workbook; unpack it, or save it as CSV"},
        {"7z\xbc\xaf", "it is a 7-Zip archive; unpack it first"},
        {"\xfd\x37\x7a\x58\x5a", "it is compressed with xz; pipe it through 'xz -dc'"},
        {"BZh", "it is compressed with bzip2; pipe it through 'bzip2 -dc'"},
        {"MDMP", "it is a Windows dump; open it in WinDbg, and save what '!dumpheap -stat' prints"},
        {"PERFILE2", "it is perf's own data; fold the stacks that 'perf script' prints"},
    };
    enum { TAR_MAGIC_AT = 257 };
    for (size_t i = 0; i < LH_COUNT(kinds); i++)
        if (lh_bytes_start_with(head, kinds[i].magic))
            return kinds[i].advice;
    if (head.len > TAR_MAGIC_AT &&
        lh_bytes_start_with((struct lh_bytes){head.data + TAR_MAGIC_AT, head.len - TAR_MAGIC_AT},
                            "ustar"))
        return "it is a tar archive; unpack it, and name the folder";
    return NULL;
}

static struct lh_error *explain_unknown(struct reading *reading)
{
    enum { QUOTED_BYTES = 60 };
    struct lh_bytes head = input_head(reading->input), line;
    LH_TRY(input_failure(reading->input));
    const char *advice = advice_for(head);
    if (advice)
        return lh_error_new(LH_UNSUPPORTED, "%s", advice);
    if (memchr(head.data, 0, head.len))
        return lh_error_new(LH_UNSUPPORTED,
                            "it is not text, a core or a pprof heap profile; if it is PerfMon's "
                            "binary log, convert it with 'relog FILE.blg -f csv -o FILE.csv'");
    if (!head_next_line(&head, &line))
        return reading_warn(reading, "there is nothing in it");
    line.len = LH_MIN(line.len, QUOTED_BYTES);
    const char *start = input_text(reading->input, &reading->scratch, line);
    LH_TRY_ALLOC(start);
    return lh_error_new(LH_UNSUPPORTED,
                        "its format is not recognised (it begins '%s'); leakhound reads UMDH, "
                        "PerfMon CSV, SOS, jemalloc, gperftools, pprof, folded stacks, snapshot "
                        "lines and cores; --input-format names a reader, which will say what it "
                        "misses",
                        start);
}

static struct lh_error *read_content(struct reading *reading)
{
    const struct format *format = NULL;
    if (reading->hints->format)
        LH_TRY(format_find(reading->hints->format, &format));
    else if (!(format = format_recognise(reading->input)))
        return explain_unknown(reading);
    struct lh_error *err = format->read(reading);
    // A reader may stop before the end, where the checksum of a packed file is.
    for (struct lh_bytes line = {.len = 1}; !err && line.len;)
        err = input_next_line(reading->input, &line);
    size_t number = input_line_number(reading->input);
    return number ? lh_error_wrap(err, "line %zu", number) : err;
}

struct lh_error *format_read_into(struct input *input, const struct hints *hints,
                                  struct fleet_builder *builder, lh_texts *warnings)
{
    struct reading reading = {
        .input = input, .hints = hints, .builder = builder, .warnings = warnings};
    struct lh_error *err = read_content(&reading);
    lh_arena_deinit(&reading.scratch);
    return err;
}

struct lh_error *format_read(struct input *input, const struct hints *hints, struct lh_fleet *fleet,
                             lh_texts *warnings)
{
    LH_AUTO(fleet_builder_deinit) struct fleet_builder builder = {0};
    LH_TRY(fleet_builder_init(&builder, fleet));
    LH_TRY(format_read_into(input, hints, &builder, warnings));
    fleet_builder_finish(&builder);
    return NULL;
}
