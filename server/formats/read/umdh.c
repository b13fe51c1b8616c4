// UMDH's snapshots: a line for each block or, in the old layout, for each stack. Every number but
// the pid is hex. A stack's frames may come under any one of its lines, so sums are kept by id.
#include <stdlib.h>
#include <strings.h>

#include "base/calendar.h"
#include "proto/size_class.h"
#include "server/formats/read/heap_builder.h"
#include "server/formats/read/scan.h"
#include "server/formats/read/umdh_stack.h"

struct record {
    uint64_t bytes, count, trace_id;
};

struct trace {
    uint64_t id, stack;
    bool has_stack;
    struct {
        double bytes, count;
    } by_size[LH_SIZE_CLASS_COUNT];
};

/// One snapshot. Set `stacks.reading` and zero the rest.
struct log {
    struct umdh_stacks stacks;
    struct heap_origin origin;
    struct lh_map trace_numbers; // from 1, by id
    LH_VECTOR(struct trace) traces;
    struct trace *current; // that frames now belong to, if any
    bool has_heaps, is_in_heap, is_after_remark;
};

/// Leaves it ready for another snapshot.
static void log_deinit(struct log *log)
{
    umdh_stacks_deinit(&log->stacks);
    lh_map_deinit(&log->trace_numbers);
    free(log->traces.items);
    *log = (struct log){.stacks.reading = log->stacks.reading};
}

static bool begins_record(struct lh_bytes *line, struct record *record)
{
    return scan_hex(line, &record->bytes) && scan_text(line, "bytes");
}

/// "+ 1C at 2E9FA20 by BackTrace94C4", or "in 0x14 allocations (@ 0x428) by: BackTrace00B53".
static bool ends_record(struct lh_bytes line, struct record *record)
{
    uint64_t unused;
    record->count = 1;
    if (scan_text(&line, "+")) {
        if (!scan_hex(&line, &unused) || !scan_text(&line, "at") || !scan_hex(&line, &unused))
            return false;
    } else if (!scan_text(&line, "in") || !scan_hex(&line, &record->count) || !record->count ||
               !scan_text(&line, "allocation") || !scan_past(&line, ")")) {
        return false;
    }
    return (scan_text(&line, "by:") || scan_text(&line, "by")) && scan_text(&line, "BackTrace") &&
           scan_hex(&line, &record->trace_id) && !line.len;
}

static bool is_header(struct lh_bytes line)
{
    scan_text(&line, "//");
    return scan_text(&line, "UMDH:") && scan_has(line, "Logtime");
}

static bool recognises(struct lh_bytes head)
{
    struct record record;
    for (struct lh_bytes line; head_next_line(&head, &line);)
        if (is_header(line) || (begins_record(&line, &record) && ends_record(line, &record)))
            return true;
    return false;
}

static struct lh_error *finish_stack(struct log *log, struct trace *trace)
{
    trace->has_stack = true;
    return umdh_finish_stack(&log->stacks, trace->id, &trace->stack);
}

static struct lh_error *end_frames(struct log *log)
{
    struct trace *trace = log->current;
    log->current = NULL;
    log->stacks.is_aliased = false;
    return log->stacks.frames.count ? finish_stack(log, trace) : NULL;
}

static struct lh_error *add_record(struct log *log, struct record record)
{
    LH_TRY(end_frames(log));
    if (record.bytes > LH_MAX_QUANTITY || record.count > LH_MAX_QUANTITY)
        return lh_error_new(LH_LIMIT, "a size or count is beyond 2^50");
    struct lh_map_entry *entry = lh_map_insert(&log->trace_numbers, record.trace_id);
    LH_TRY_ALLOC(entry);
    if (!entry->number) {
        if (log->traces.count == LH_MAX_ROWS)
            return lh_error_new(LH_LIMIT, "there are more than %d stacks", LH_MAX_ROWS);
        LH_TRY_ALLOC(LH_PUSH(NULL, &log->traces, (struct trace){.id = record.trace_id}));
        entry->number = log->traces.count;
    }
    log->current = &log->traces.items[entry->number - 1];
    uint8_t size_class = lh_size_class_of(record.bytes / record.count);
    log->current->by_size[size_class].bytes += (double)record.bytes;
    log->current->by_size[size_class].count += (double)record.count;
    return NULL;
}

static struct lh_error *finish_snapshot(struct log *log)
{
    struct reading *reading = log->stacks.reading;
    LH_TRY(end_frames(log));
    if (log->is_in_heap)
        return lh_error_new(LH_MALFORMED, "the log is cut short: a heap has no \"End of data\"");
    if (!log->has_heaps && !log->traces.count)
        return lh_error_new(LH_MALFORMED, "the log ends before any heap: it is cut short, or UMDH "
                                          "failed, as it does without 'gflags +ust'");
    LH_AUTO(heap_builder_deinit)
    struct heap_builder heap = {.reading = reading, .kind = LH__KIND__HEAP};
    for (size_t i = 0; i < log->traces.count; i++) {
        struct trace *trace = &log->traces.items[i];
        if (!trace->has_stack)
            LH_TRY(finish_stack(log, trace));
        for (size_t j = 0; j < LH_SIZE_CLASS_COUNT; j++) {
            double bytes = trace->by_size[j].bytes, count = trace->by_size[j].count;
            int64_t samples = (int64_t)LH_MIN(count, (double)LH_MAX_QUANTITY);
            if (samples)
                LH_TRY(heap_builder_add(&heap,
                                        (struct heap_record){trace->stack, bytes, count, samples}));
        }
    }
    log->origin.sample_bytes = 1;
    return heap_builder_finish(&heap, log->origin);
}

/// "... Logtime 2012-04-30 12:09 - Machine=HOST - PID=7696". Logs may be joined, as by cat.
static struct lh_error *read_header(struct log *log, struct lh_bytes line)
{
    struct reading *reading = log->stacks.reading;
    if (log->has_heaps || log->traces.count) {
        LH_TRY(finish_snapshot(log));
        log_deinit(log);
    }
    scan_past(&line, "Logtime");
    struct lh_bytes day = scan_word(&line), minute = scan_word(&line), rest = line;
    const char *time = lh_arena_printf(&reading->scratch, "%.*sT%.*s:00Z", (int)LH_MIN(day.len, 32),
                                       day.data, (int)LH_MIN(minute.len, 32), minute.data);
    LH_TRY_ALLOC(time);
    int64_t local_ms;
    if (!lh_succeeded(lh_parse_rfc3339(time, &local_ms)))
        return lh_error_new(LH_MALFORMED, "Logtime must be like 2026-03-01 14:00");
    LH_TRY(reading_local_time(reading, local_ms, &log->origin.time_unix_ms));
    if (scan_past(&rest, "Machine=") && rest.len && *rest.data != ' ')
        LH_TRY_ALLOC(log->origin.node =
                         input_text(reading->input, &reading->scratch, scan_word(&rest)));
    uint64_t pid = 0;
    if (scan_past(&line, "PID=") && (!scan_number(&line, 10, &pid) || pid > UINT32_MAX))
        return lh_error_new(LH_MALFORMED, "PID must be a decimal number of 32 bits");
    log->origin.pid = (int64_t)pid;
    return NULL;
}

/// A module is "BASE SIZE PATH". The other comments say nothing of the heap.
static struct lh_error *read_comment(struct log *log, struct lh_bytes line)
{
    struct reading *reading = log->stacks.reading;
    struct umdh_module module;
    if (log->traces.count || !scan_hex(&line, &module.base) || !scan_hex(&line, &module.size) ||
        !lh_bytes_start_with(line, " "))
        return NULL;
    while (scan_past(&line, "\\"))
        continue;
    scan_blanks(&line);
    LH_TRY_ALLOC(module.name = input_text(reading->input, &reading->scratch, line));
    const char *extension = strrchr(module.name, '.');
    if (!log->origin.service && extension && strcasecmp(extension, ".exe") == 0)
        LH_TRY_ALLOC(log->origin.service = lh_arena_copy(&reading->scratch, module.name,
                                                         (size_t)(extension - module.name)));
    return umdh_add_module(&log->stacks, module);
}

static struct lh_error *read_banner(struct log *log, struct lh_bytes line)
{
    bool starts = scan_has(line, "Start of data"), ends = scan_has(line, "End of data");
    if (starts && log->is_in_heap)
        return lh_error_new(LH_MALFORMED, "a heap starts before the last one's \"End of data\"");
    if (!starts && !ends && log->has_heaps && !scan_has(line, "Heap"))
        return lh_error_new(LH_MALFORMED, "a heap's banner is cut short");
    log->has_heaps |= starts;
    log->is_in_heap = starts || (log->is_in_heap && !ends);
    return NULL;
}

/// Outside a heap anything else may be a title or a prompt. Inside, it may be a damaged block.
static struct lh_error *read_other(struct log *log, struct lh_bytes line)
{
    bool continues_remark = log->is_after_remark && (*line.data == ' ' || *line.data == '\t');
    log->is_after_remark = scan_has(line, "DBGHELP:") || scan_has(line, "SYMSRV:");
    if (log->is_after_remark)
        return NULL;
    if (umdh_is_frame(line) && log->current)
        return log->current->has_stack ? NULL : umdh_add_frame(&log->stacks, line);
    if (continues_remark)
        return NULL;
    LH_TRY(end_frames(log));
    if (is_header(line))
        return read_header(log, line);
    if (scan_text(&line, "//"))
        return read_comment(log, line);
    if (scan_text(&line, "*-"))
        return read_banner(log, line);
    if (scan_text(&line, "REQUESTED bytes") || scan_text(&line, "STACK if"))
        return NULL;
    if (log->is_in_heap || scan_has(line, " BackTrace") ||
        (log->traces.count && !log->has_heaps && umdh_is_frame(line)))
        return lh_error_new(LH_MALFORMED, "expected a block, or a frame of the block above");
    return NULL;
}

static struct lh_error *read_umdh(struct reading *reading)
{
    LH_AUTO(log_deinit) struct log log = {.stacks.reading = reading};
    for (;;) {
        struct lh_bytes line;
        LH_TRY(input_next_line(reading->input, &line));
        if (!line.len)
            return finish_snapshot(&log);
        struct lh_bytes rest = line;
        struct record record;
        if (!begins_record(&rest, &record)) {
            LH_TRY(read_other(&log, line));
        } else if (ends_record(rest, &record)) {
            log.is_after_remark = false;
            LH_TRY(add_record(&log, record));
        } else if (log.is_in_heap || log.traces.count || scan_has(rest, "BackTrace")) {
            return lh_error_new(LH_MALFORMED, "a block must be like \"64 bytes + 1C at 2E9FA20 by "
                                              "BackTrace94C4\"; this one is damaged or cut short");
        }
    }
}

const struct format umdh_format = {.name = "umdh", .recognises = recognises, .read = read_umdh};
