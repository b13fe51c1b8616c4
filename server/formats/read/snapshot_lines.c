#include "base/calendar.h"
#include "base/text.h"
#include "server/formats/format.h"
#include "server/formats/read/scan.h"
#include "server/formats/read/snapshot_line_counters.h"
#include "server/formats/read/snapshot_line_stacks.h"

enum { MAX_LABELS = 256, MAX_COUNTER_SAMPLES = 1 << 20 };

/// Labels are an array of "KEY=VALUE", as in replies, or an object.
static struct lh_error *read_labels(struct lh_arena *scratch, const json_t *line,
                                    struct lh_history *process)
{
    struct fields in = fields_of(scratch, line);
    json_t *labels = json_object_get(line, "labels"), *value;
    LH_VECTOR(char *) list = {0};
    if (json_object_size(labels) > MAX_LABELS)
        return lh_error_new(LH_LIMIT, "\"labels\" has more than the limit of %d", MAX_LABELS);
    const json_t *array = json_is_object(labels) ? NULL : field_array(&in, "labels", MAX_LABELS);
    for (size_t i = 0; i < json_array_size(array) && !in.error; i++) {
        char *label = field_text_of(&in, "labels", json_array_get(array, i));
        if (label && strchr(label, '='))
            LH_TRY_ALLOC(LH_PUSH(scratch, &list, label));
        else
            field_refuse(&in, "labels", "strings of the form KEY=VALUE");
    }
    const char *key;
    json_object_foreach(labels, key, value)
    {
        const char *text = field_text_of(&in, "labels", value);
        LH_TRY(in.error);
        char *label = lh_arena_printf(scratch, "%s=%s", key, text ? text : "");
        LH_TRY_ALLOC(label && (label = lh_text_clean_copy(scratch, label, FILE_MAX_TEXT_BYTES)));
        LH_TRY_ALLOC(LH_PUSH(scratch, &list, label));
    }
    process->labels = list.items;
    process->label_count = list.count;
    return in.error;
}

/// The field that says when observation began.
static const char *origin_field(const struct fields *in)
{
    return field(in, "observed_since") ? "observed_since" : "started";
}

static struct lh_history read_process(struct fields *in, const struct hints *hints)
{
    struct lh_history process = {0};
    process.service = field_text(in, "service") ?: hints->service;
    process.version = field_text(in, "version");
    process.node = field_text(in, "node") ?: hints->node;
    process.boot = field_text(in, "boot");
    process.pid = field_number(in, "pid", UINT32_MAX);
    process.started_unix_ms = field_time(in, "started");
    process.observed_since_unix_ms = field_time(in, origin_field(in));
    process.counts_frees = field_flag(in, "counts_frees");
    process.ended = field_flag(in, "ended");
    process.end_is_reported = field(in, "ended") != NULL;
    return process;
}

static int64_t read_age_ms(struct fields *in, int64_t time_unix_ms, int64_t origin_unix_ms)
{
    if (field(in, "age_ms"))
        return field_number(in, "age_ms", LH_LATEST_UNIX_MS);
    if (!field(in, origin_field(in)))
        return AGE_UNKNOWN;
    if (time_unix_ms < origin_unix_ms)
        field_refuse(in, origin_field(in), "no later than \"time\"");
    return time_unix_ms - origin_unix_ms;
}

static struct lh_snapshot read_snapshot(struct fields *in, const struct lh_history *process,
                                        const struct hints *hints)
{
    struct lh_snapshot snapshot = {.time_unix_ms = field(in, "time") ? field_time(in, "time")
                                                                     : hints->time_unix_ms};
    snapshot.age_ms = read_age_ms(in, snapshot.time_unix_ms, process->observed_since_unix_ms);
    snapshot.sample_bytes = field_number(in, "sample_bytes", LH_MAX_QUANTITY);
    snapshot.cohort_seconds = field_number(in, "cohort_seconds", MAX_COHORT_SECONDS);
    if (field(in, "cohort_seconds") &&
        number_in(field(in, "cohort_seconds")) != (double)snapshot.cohort_seconds)
        field_refuse(in, "cohort_seconds", "a whole number");
    snapshot.lost_samples = field_number(in, "lost_samples", LH_MAX_QUANTITY);
    snapshot.resumed_age_ms = field_number(in, "resumed_age_ms", LH_LATEST_UNIX_MS);
    snapshot.paused = field_flag(in, "paused");
    snapshot.attached = field_flag(in, "attached");
    snapshot.final = field_flag(in, "final");
    return snapshot;
}

static struct lh_error *read_object(struct reading *reading, const json_t *object)
{
    struct fleet_builder *builder = reading->builder;
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
    struct fields in = fields_of(&scratch, object);
    if (!reading->hints->time_unix_ms)
        field_require(&in, "time");
    field_require(&in, "stacks");
    struct lh_history process = read_process(&in, reading->hints);
    struct lh_snapshot snapshot = read_snapshot(&in, &process, reading->hints);
    const json_t *stacks = field_array(&in, "stacks", LH_MAX_ROWS);
    const json_t *counters = field_array(&in, "counters", MAX_COUNTER_SAMPLES);
    const json_t *node_counters = field_array(&in, "node_counters", MAX_COUNTER_SAMPLES);
    LH_TRY(in.error);
    LH_TRY(read_labels(&scratch, object, &process));
    LH_TRY(snapshot_line_read_counters(&scratch, "counters", counters, &process.counters));
    struct lh_node_history node = {.name = process.node};
    LH_TRY(snapshot_line_read_counters(&scratch, "node_counters", node_counters, &node.counters));
    if (node.counters.series.count)
        LH_TRY(fleet_builder_add_node(builder, &node));
    LH_TRY(snapshot_line_read_stacks(&scratch, builder, stacks, &snapshot));
    return fleet_builder_add_snapshot(builder, &process, &snapshot);
}

/// The usual ways in which good JSON fails to be one object a line.
static struct lh_error *check_layout(struct lh_bytes line)
{
    if (line.data[0] == '[')
        return lh_error_new(LH_MALFORMED,
                            "an array, not one object a line; jq -c '.[]' converts it");
    if (line.len == 1 && line.data[0] == '{')
        return lh_error_new(LH_MALFORMED,
                            "an object on several lines, not on one; jq -c . converts it");
    return NULL;
}

static struct lh_error *read_line(struct reading *reading, struct lh_bytes line)
{
    LH_TRY(check_layout(line));
    json_error_t problem;
    json_auto_t *object =
        json_loadb((const char *)line.data, line.len,
                   JSON_DECODE_ANY | JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, &problem);
    if (object)
        return read_object(reading, object);
    lh_text_clean(problem.text);
    return lh_error_new(LH_MALFORMED, "not one whole JSON object: %s (column %d)", problem.text,
                        problem.column);
}

static bool is_one_of(uint8_t byte, const char *set)
{
    return byte && strchr(set, byte);
}

/// Whether it begins an object, or an array of them, as no title or prompt does.
static bool opens_json(struct lh_bytes line)
{
    bool has_brace = false;
    for (size_t i = 0; i < line.len; i++) {
        if (!is_one_of(line.data[i], "[{ \t"))
            return has_brace && line.data[i] == '"';
        has_brace |= line.data[i] == '{';
    }
    return true;
}

static bool recognises(struct lh_bytes head)
{
    if (!scan_has(head, "\"stacks\"") && !scan_has(head, "\"time\""))
        return false;
    for (struct lh_bytes line; head_next_line(&head, &line);)
        if (opens_json(line))
            return true;
    return false;
}

/// The prompt or the Markdown fence that a pasted file ends with.
static bool closes_paste(struct lh_bytes line)
{
    return !scan_has(line, "\"") && is_one_of(line.data[line.len - 1], "`>$#");
}

static struct lh_error *read_lines(struct reading *reading)
{
    for (bool has_begun = false;;) {
        struct lh_bytes line;
        LH_TRY(input_next_line(reading->input, &line));
        if (!line.len)
            return has_begun ? NULL : lh_error_new(LH_MALFORMED, "no line is a JSON object");
        // A snapshot that has lost its start must not pass for a title.
        has_begun = has_begun || line.data[0] == '{' || opens_json(line) ||
                    scan_has(line, "\"stacks\":") || scan_has(line, "}]}");
        if (has_begun && !closes_paste(line))
            LH_TRY(read_line(reading, line));
    }
}

const struct format snapshot_lines_format = {"lines", recognises, read_lines};
