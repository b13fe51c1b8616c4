#include "cli/shared_options.h"

#include <inttypes.h>
#include <strings.h>

#include "base/calendar.h"
#include "base/clock.h"
#include "base/suggestion.h"
#include "base/zone/zone_files.h"
#include "proto/identity.h"
#include "proto/pb.h"
#include "server/formats/decoder.h"

enum { DEFAULT_LIMIT = 20, DEFAULT_FRAMES = 5 };

#define NOT_GIVEN INT64_MIN
#define AT(field) offsetof(struct shared_values, field)

static const struct {
    enum shared_group group;
    struct lh_option option;
} shared[] = {
    {TAKES_PROCESSES, {"service", "NAME", LH_OPTION_TEXT, AT(service), "Only this service"}},
    {TAKES_PROCESSES, {"version", "VERSION", LH_OPTION_TEXT, AT(version), "Only this version"}},
    {TAKES_PROCESSES, {"pid", "PID", LH_OPTION_COUNT, AT(pid), "Only this process"}},
    {TAKES_NODES, {"node", "NAME", LH_OPTION_TEXT, AT(node), "Only this node"}},
    {TAKES_NODES,
     {"label", "KEY=VALUE", LH_OPTION_TEXTS, AT(labels), "Only nodes with this label; repeatable"}},
    {TAKES_TIMES,
     {"since", "TIME", LH_OPTION_TIME, AT(since_unix_ms),
      "From this time: 2h, yesterday, '2026-03-01 14:00'"}},
    {TAKES_TIMES,
     {"until", "TIME", LH_OPTION_TIME, AT(until_unix_ms),
      "Up to this time (default: the newest data)"}},
    {TAKES_PROBE,
     {"service", "NAME", LH_OPTION_TEXT, AT(probe_service),
      "The service to report as (default: the program's name)"}},
    {TAKES_PROBE,
     {"version", "VERSION", LH_OPTION_TEXT, AT(probe_version), "The version to report as"}},
    {TAKES_SAMPLING,
     {"as", "SERVICE", LH_OPTION_TEXT, AT(probe_service), "The service to report as"}},
    {TAKES_PROBE | TAKES_SAMPLING,
     {"exact", NULL, LH_OPTION_FLAG, AT(exact), "Record every allocation, which is slower"}},
    {TAKES_PROBE | TAKES_SAMPLING,
     {"sample-bytes", "SIZE", LH_OPTION_SIZE, AT(sample_bytes),
      "The mean bytes between samples (default: 512K)"}},
    {TAKES_SAMPLING,
     {"for", "DURATION", LH_OPTION_DURATION, AT(for_ms),
      "Stop after this long, even if the server is gone"}},
    {TAKES_PROBE | TAKES_NO_FOLLOW_EXEC,
     {"no-follow-exec", NULL, LH_OPTION_FLAG, AT(no_follow_exec),
      "Keep the probe out of the programs that it starts"}},
    {TAKES_ALL, {"all", NULL, LH_OPTION_FLAG, AT(all), "Include processes that have ended"}},
    {TAKES_KIND,
     {"kind", "KIND", LH_OPTION_TEXT, AT(kind), "heap (default), mmap, thread or managed"}},
    {TAKES_BY, {"by", "WHAT", LH_OPTION_TEXT, AT(by), "stack (default), function, module or size"}},
    {TAKES_LIMIT,
     {"limit", "N", LH_OPTION_COUNT, AT(limit), "List at most N (default: 20); 0 is all"}},
    {TAKES_FRAMES,
     {"frames", "N", LH_OPTION_COUNT, AT(frames),
      "Print N frames of a stack (default: 5); 0 is all"}},
    {TAKES_SYMBOLS,
     {"symbols", "PATH", LH_OPTION_TEXTS, AT(symbols),
      "A file or folder with binaries, for names; repeatable"}},
    {TAKES_FILES,
     {"input-format", "NAME", LH_OPTION_TEXT, AT(format),
      "The files' format (default: by content)"}},
    {TAKES_FILES,
     {"encoding", "NAME", LH_OPTION_TEXT, AT(encoding), "The files' encoding, such as CP1251"}},
    {TAKES_FILES,
     {"radix", "10|16", LH_OPTION_TEXT, AT(radix), "The base of a UMDH comparison's numbers"}},
    {TAKES_FILES,
     {"dates", "mdy|dmy", LH_OPTION_TEXT, AT(dates), "The order of month and day in the files"}},
    {TAKES_FILES,
     {"decimal", "MARK", LH_OPTION_TEXT, AT(decimal), "point or comma, in a PerfMon log"}},
    {TAKES_FILES,
     {"zone", "ZONE", LH_OPTION_TEXT, AT(zone), "For times with none: Asia/Tokyo, +09:00, local"}},
    {TAKES_FILES,
     {"counter", "NAME=HEADING", LH_OPTION_TEXTS, AT(counters),
      "Read a column as this counter; repeatable"}},
    {TAKES_FILES,
     {"time", "TIME", LH_OPTION_TIME, AT(time_unix_ms),
      "For a file with none (default: its date)"}},
    {TAKES_FILES,
     {"every", "DURATION", LH_OPTION_DURATION, AT(every_ms),
      "The time between the files, in the order given"}},
    {TAKES_CHECK, {"check", NULL, LH_OPTION_FLAG, AT(check), "Exit with 3 if there is a leak"}},
    {TAKES_JSON, {"json", NULL, LH_OPTION_FLAG, AT(json), "Print one JSON object"}},
};

struct shared_values shared_values_default(void)
{
    return (struct shared_values){.by = "stack",
                                  .pid = NOT_GIVEN,
                                  .since_unix_ms = NOT_GIVEN,
                                  .until_unix_ms = NOT_GIVEN,
                                  .sample_bytes = NOT_GIVEN,
                                  .for_ms = NOT_GIVEN,
                                  .time_unix_ms = NOT_GIVEN,
                                  .every_ms = NOT_GIVEN,
                                  .limit = NOT_GIVEN,
                                  .frames = DEFAULT_FRAMES};
}

struct lh_error *shared_options_list(struct lh_arena *arena, unsigned groups, option_list *options)
{
    for (size_t i = 0; i < LH_COUNT(shared); i++)
        if (groups & shared[i].group)
            LH_TRY_ALLOC(LH_PUSH(arena, options, shared[i].option));
    return NULL;
}

static struct lh_error *check_selection(const struct shared_values *values, Lh__Selection *select)
{
    lh__selection__init(select);
    select->service = values->service;
    select->node = values->node;
    select->version = values->version;
    select->labels = values->labels.items;
    select->n_labels = values->labels.count;
    for (size_t i = 0; i < select->n_labels; i++)
        LH_TRY(lh_error_wrap(lh_label_check(select->labels[i]), "--label"));
    if (values->pid != NOT_GIVEN)
        LH_PB_SET(select, pid, values->pid);
    if (values->since_unix_ms != NOT_GIVEN)
        LH_PB_SET(select, since_unix_ms, values->since_unix_ms);
    if (values->until_unix_ms != NOT_GIVEN)
        LH_PB_SET(select, until_unix_ms, values->until_unix_ms);
    if (select->has_until_unix_ms && values->since_unix_ms > values->until_unix_ms)
        return lh_error_new(LH_USAGE, "--since is later than --until");
    return NULL;
}

static struct lh_error *check_probe(const struct shared_values *values,
                                    struct probe_settings *probe)
{
    *probe = (struct probe_settings){.service = values->probe_service,
                                     .version = values->probe_version,
                                     .sample_bytes = values->exact,
                                     .no_follow_exec = values->no_follow_exec};
    if (values->sample_bytes == NOT_GIVEN)
        return NULL;
    if (values->exact)
        return lh_error_new(LH_USAGE, "give --exact or --sample-bytes, not both");
    if (values->sample_bytes < 1)
        return lh_error_new(LH_USAGE, "--sample-bytes must be at least 1");
    probe->sample_bytes = values->sample_bytes;
    return NULL;
}

static struct lh_error *parse_zone(struct lh_arena *arena, const char *text,
                                   const struct lh_zone **parsed)
{
    struct lh_zone *zone = LH_NEW(arena, struct lh_zone, 1);
    LH_TRY_ALLOC(*parsed = zone);
    if (*text != '+' && *text != '-')
        return lh_zone_load(arena, strcmp(text, "local") ? text : lh_zone_local_name(arena), zone);
    // The second midnight of 1970 there.
    const char *midnight = lh_arena_printf(arena, "1970-01-02T00:00:00%s", text);
    LH_TRY_ALLOC(midnight);
    int64_t unix_ms;
    struct lh_error *err = lh_parse_rfc3339(midnight, &unix_ms);
    if (err) {
        lh_error_free(err);
        return lh_error_new(LH_USAGE, "'%s' is not an offset such as +05:30 or -08:00", text);
    }
    zone->first_offset_s = (int32_t)((LH_DAY_MS - unix_ms) / LH_SECOND_MS);
    return NULL;
}

static bool is_either(const char *text, const char *one, const char *other)
{
    return text && (strcasecmp(text, one) == 0 || strcasecmp(text, other) == 0);
}

static struct lh_error *refuse_neither(const char *option, const char *text, const char *one,
                                       const char *other)
{
    return lh_error_wrap(lh_refuse_choice(text, (const char *[]){one, other}, 2), "%s", option);
}

static struct lh_error *check_hints(struct lh_arena *arena, const struct shared_values *values,
                                    struct hints *hints)
{
    *hints = (struct hints){.format = values->format,
                            .counters = values->counters,
                            .service = values->service,
                            .node = values->node};
    const struct format *format;
    if (values->format)
        LH_TRY(lh_error_wrap(format_find(values->format, &format), "--input-format"));
    if (is_either(values->radix, "10", "decimal"))
        hints->radix = 10;
    else if (is_either(values->radix, "16", "hex"))
        hints->radix = 16;
    else if (values->radix)
        return refuse_neither("--radix", values->radix, "10", "16");
    if (is_either(values->dates, "mdy", "month-first"))
        hints->dates = DATES_MONTH_FIRST;
    else if (is_either(values->dates, "dmy", "day-first"))
        hints->dates = DATES_DAY_FIRST;
    else if (values->dates)
        return refuse_neither("--dates", values->dates, "mdy", "dmy");
    if (is_either(values->decimal, "point", "."))
        hints->decimal_mark = '.';
    else if (is_either(values->decimal, "comma", ","))
        hints->decimal_mark = ',';
    else if (values->decimal)
        return refuse_neither("--decimal", values->decimal, "point", "comma");
    return values->zone ? lh_error_wrap(parse_zone(arena, values->zone, &hints->zone), "--zone")
                        : NULL;
}

static struct lh_error *check_reading(const struct shared_values *values,
                                      struct shared_options *options)
{
    LH_AUTO(decoder_close) struct decoder decoder = {0};
    if (values->encoding)
        LH_TRY(lh_error_wrap(decoder_open(&decoder, values->encoding), "--encoding"));
    options->encoding = values->encoding;
    if (values->time_unix_ms != NOT_GIVEN && values->time_unix_ms <= 0)
        return lh_error_new(LH_USAGE, "--time must be after the start of 1970");
    if (!values->every_ms)
        return lh_error_new(LH_USAGE, "--every must be more than 0");
    options->hints.time_unix_ms = LH_MAX(values->time_unix_ms, 0);
    options->every_ms = LH_MAX(values->every_ms, 0);
    return NULL;
}

static bool add_words(struct lh_arena *arena, const struct lh_option *option, const char *value,
                      lh_texts *words)
{
    char *name = lh_arena_printf(arena, "--%s", option->name);
    char *copy = lh_arena_strdup(arena, value);
    return name && copy && LH_PUSH(arena, words, name) && LH_PUSH(arena, words, copy);
}

static struct lh_label spell_time(const struct lh_option *option, int64_t ms)
{
    if (option->type == LH_OPTION_TIME)
        return lh_format_rfc3339(ms);
    struct lh_label label;
    bool is_whole = ms % LH_SECOND_MS == 0;
    snprintf(label.text, sizeof label.text, "%" PRId64 "%s", is_whole ? ms / LH_SECOND_MS : ms,
             is_whole ? "s" : "ms");
    return label;
}

static struct lh_error *list_file_words(struct lh_arena *arena, const struct shared_values *values,
                                        lh_texts *words)
{
    for (size_t i = 0; i < LH_COUNT(shared); i++) {
        const struct lh_option *option = &shared[i].option;
        if (!(shared[i].group & TAKES_FILES))
            continue;
        const void *field = (const char *)values + option->offset;
        if (option->type == LH_OPTION_TEXTS) {
            const lh_texts *texts = field;
            for (size_t j = 0; j < texts->count; j++)
                LH_TRY_ALLOC(add_words(arena, option, texts->items[j], words));
        } else if (option->type == LH_OPTION_TEXT) {
            const char *text = *(char *const *)field;
            LH_TRY_ALLOC(!text || add_words(arena, option, text, words));
        } else {
            int64_t ms = *(const int64_t *)field;
            LH_TRY_ALLOC(ms == NOT_GIVEN ||
                         add_words(arena, option, spell_time(option, ms).text, words));
        }
    }
    return NULL;
}

struct lh_error *shared_options_check(struct lh_arena *arena, const struct shared_values *values,
                                      struct shared_options *options)
{
    int kind, by;
    LH_TRY(lh_error_wrap(lh_pb_enum_parse(&lh__grouping__descriptor, values->by, &by), "--by"));
    LH_TRY(lh_error_wrap(lh_pb_enum_parse(&lh__kind__descriptor, values->kind ?: "heap", &kind),
                         "--kind"));
    *options = (struct shared_options){.kind = (Lh__Kind)kind,
                                       .by = (Lh__Grouping)by,
                                       .limit = DEFAULT_LIMIT,
                                       .is_limit_given = values->limit != NOT_GIVEN,
                                       .is_kind_given = values->kind != NULL,
                                       .frames = (size_t)values->frames,
                                       .symbols = values->symbols,
                                       .all = values->all,
                                       .check = values->check,
                                       .json = values->json};
    if (options->is_limit_given)
        options->limit = (uint32_t)LH_MIN(values->limit, UINT32_MAX);
    LH_TRY(check_selection(values, &options->select));
    LH_TRY(check_hints(arena, values, &options->hints));
    LH_TRY(check_reading(values, options));
    LH_TRY(list_file_words(arena, values, &options->file_words));
    LH_TRY(check_probe(values, &options->probe));
    lh__sampling__init(&options->sampling);
    options->sampling.service = values->probe_service;
    if (options->probe.sample_bytes)
        LH_PB_SET(&options->sampling, sample_bytes, options->probe.sample_bytes);
    if (values->for_ms != NOT_GIVEN)
        LH_PB_SET(&options->sampling, for_ms, values->for_ms);
    if (values->no_follow_exec)
        LH_PB_SET(&options->sampling, no_follow_exec, true);
    return NULL;
}

struct lh_error *shared_options_check_role(const char *role)
{
    static const char *const roles[] = {"agent", "viewer", "operator"};
    if (!role || lh_role_of_name(role) > LH_ROLE_SERVER)
        return NULL;
    return lh_error_wrap(lh_refuse_choice(role, roles, LH_COUNT(roles)), "--role");
}
