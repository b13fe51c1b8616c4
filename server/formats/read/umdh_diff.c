// UMDH's comparisons, whose old and new sides become two snapshots. Nothing says whether the
// figures are hex or decimal, so they are read both ways until a line rules one out.
#include "server/formats/read/heap_builder.h"
#include "server/formats/read/scan.h"
#include "server/formats/read/umdh_stack.h"

enum { DECIMAL, HEX, RADIX_COUNT };
enum { OLD, NEW, SIDE_COUNT };

static const unsigned radixes[RADIX_COUNT] = {10, 16};

/// "+ DELTA (NEW - OLD)"
struct change {
    uint64_t delta, sides[SIDE_COUNT];
};

/// The file as one radix has it.
struct version {
    bool is_possible;
    uint64_t bytes[SIDE_COUNT], counts[SIDE_COUNT]; // of the record being read
    double total_bytes[SIDE_COUNT];
    bool records_make_total;
    struct heap_builder heaps[SIDE_COUNT];
};

struct comparison {
    struct reading *reading;
    struct umdh_stacks stacks;
    struct version versions[RADIX_COUNT];
    const char *program;
    uint64_t trace_id;
    bool is_in_record, has_count_lines, has_total;
    bool radix_matters; // some figure has two digits
};

static void comparison_deinit(struct comparison *log)
{
    umdh_stacks_deinit(&log->stacks);
    for (size_t i = 0; i < RADIX_COUNT; i++)
        for (size_t side = 0; side < SIDE_COUNT; side++)
            heap_builder_deinit(&log->versions[i].heaps[side]);
}

static bool scan_figure(struct lh_bytes *line, unsigned radix, uint64_t *figure)
{
    return scan_number(line, radix, figure) && *figure <= LH_MAX_QUANTITY;
}

static bool scan_change(struct lh_bytes *line, unsigned radix, struct change *change)
{
    return (scan_text(line, "+") || scan_text(line, "-")) &&
           scan_figure(line, radix, &change->delta) && scan_text(line, "(") &&
           scan_figure(line, radix, &change->sides[NEW]) && scan_text(line, "-") &&
           scan_figure(line, radix, &change->sides[OLD]) && scan_text(line, ")");
}

static uint64_t distance(uint64_t a, uint64_t b)
{
    return a > b ? a - b : b - a;
}

/// A record's first line, or the line of counts that may follow it.
struct entry {
    struct change change;
    uint64_t new_count, trace_id;
    bool is_of_counts;
};

static bool parse_entry(struct lh_bytes line, unsigned radix, struct entry *entry)
{
    if (!scan_change(&line, radix, &entry->change))
        return false;
    entry->is_of_counts = scan_text(&line, "BackTrace");
    if (entry->is_of_counts)
        return scan_hex(&line, &entry->trace_id) && scan_text(&line, "allocations") && !line.len;
    return scan_figure(&line, radix, &entry->new_count) && scan_text(&line, "allocs") &&
           scan_text(&line, "BackTrace") && scan_hex(&line, &entry->trace_id) && !line.len;
}

static bool is_entry(struct lh_bytes line, struct entry *entry)
{
    return parse_entry(line, 16, entry) || parse_entry(line, 10, entry);
}

static bool begins_total(struct lh_bytes *line)
{
    return scan_text(line, "Total increase ==") || scan_text(line, "Total decrease ==");
}

static bool recognises(struct lh_bytes head)
{
    struct entry entry;
    for (struct lh_bytes line; head_next_line(&head, &line);)
        if (is_entry(line, &entry) || begins_total(&line))
            return true;
    return false;
}

static struct lh_error *finish_record(struct comparison *log)
{
    if (!log->is_in_record)
        return NULL;
    log->is_in_record = false;
    uint64_t stack;
    LH_TRY(umdh_finish_stack(&log->stacks, log->trace_id, &stack));
    for (struct version *as = log->versions; as < log->versions + RADIX_COUNT; as++)
        for (size_t side = 0; as->is_possible && side < SIDE_COUNT; side++) {
            struct heap_record record = {stack, (double)as->bytes[side], (double)as->counts[side],
                                         (int64_t)as->counts[side]};
            as->total_bytes[side] += record.bytes;
            if (as->bytes[side] || as->counts[side])
                LH_TRY(heap_builder_add(&as->heaps[side], record));
        }
    return NULL;
}

static struct lh_error *check_possible(const struct comparison *log)
{
    int radix = log->reading->hints->radix;
    if (log->versions[DECIMAL].is_possible || log->versions[HEX].is_possible)
        return NULL;
    if (radix)
        return lh_error_new(LH_MALFORMED, "the figures do not add up with --radix %d", radix);
    return lh_error_new(LH_MALFORMED, "the figures do not add up, in hex or in decimal");
}

static struct lh_error *read_entry(struct comparison *log, struct lh_bytes line, struct entry entry)
{
    if (log->has_total)
        return lh_error_new(LH_MALFORMED, "a second comparison begins; give each its own file");
    if (!entry.is_of_counts)
        LH_TRY(finish_record(log));
    else if (!log->is_in_record || log->stacks.frames.count || entry.trace_id != log->trace_id)
        return lh_error_new(LH_MALFORMED, "these counts do not follow their BackTrace's bytes");
    log->is_in_record = true;
    log->trace_id = entry.trace_id;
    log->has_count_lines |= entry.is_of_counts;
    for (size_t i = 0; i < RADIX_COUNT; i++) {
        struct version *as = &log->versions[i];
        const uint64_t *sides = entry.change.sides;
        as->is_possible = as->is_possible && parse_entry(line, radixes[i], &entry) &&
                          distance(sides[NEW], sides[OLD]) == entry.change.delta;
        if (!as->is_possible)
            continue;
        memcpy(entry.is_of_counts ? as->counts : as->bytes, sides, sizeof as->bytes);
        if (!entry.is_of_counts) {
            as->counts[OLD] = 0;
            as->counts[NEW] = entry.new_count;
        }
        log->radix_matters |= LH_MAX(LH_MAX(sides[OLD], sides[NEW]), as->counts[NEW]) >= 10;
    }
    return check_possible(log);
}

/// "865847 requested + 42969 overhead = 908816", or in the old layout only the first figure.
/// The figures are sizes of changes, so the overhead may go the other way.
static bool total_adds_up(struct lh_bytes line, unsigned radix, uint64_t *requested)
{
    uint64_t overhead, total;
    scan_text(&line, "-");
    if (!scan_figure(&line, radix, requested))
        return false;
    if (!line.len)
        return true;
    if (!scan_text(&line, "requested") || !scan_text(&line, "+"))
        return false;
    scan_text(&line, "-");
    if (!scan_figure(&line, radix, &overhead) || !scan_text(&line, "overhead") ||
        !scan_text(&line, "="))
        return false;
    scan_text(&line, "-");
    return scan_figure(&line, radix, &total) && !line.len &&
           (total == *requested + overhead || total == distance(*requested, overhead));
}

static struct lh_error *read_total(struct comparison *log, struct lh_bytes line)
{
    LH_TRY(finish_record(log));
    log->has_total = true;
    if (log->has_count_lines && !scan_has(line, "="))
        return lh_error_new(LH_MALFORMED, "the total is cut short");
    for (size_t i = 0; i < RADIX_COUNT; i++) {
        struct version *as = &log->versions[i];
        uint64_t requested = 0;
        as->is_possible &= total_adds_up(line, radixes[i], &requested);
        double rise = as->total_bytes[NEW] - as->total_bytes[OLD];
        as->records_make_total = as->is_possible && (double)requested == LH_MAX(rise, -rise);
    }
    return check_possible(log);
}

/// "7FF738EC0000-7FF738F02FFF DBGHELP: notepad - no symbols loaded". The program comes first.
static struct lh_error *read_module(struct comparison *log, struct lh_bytes line)
{
    struct umdh_module module;
    uint64_t last;
    if (!scan_hex(&line, &module.base) || !scan_text(&line, "-") || !scan_hex(&line, &last) ||
        last < module.base || !scan_text(&line, "DBGHELP: "))
        return NULL;
    module.size = last - module.base + 1;
    struct lh_bytes rest = line;
    if (!scan_past(&rest, " - "))
        return NULL;
    line.len -= rest.len + strlen(" - ");
    module.name = input_text(log->reading->input, &log->reading->scratch, line);
    log->program = log->program ? log->program : module.name;
    return umdh_add_module(&log->stacks, module);
}

static struct lh_error *read_line(struct comparison *log, struct lh_bytes line)
{
    struct entry entry;
    if (is_entry(line, &entry))
        return read_entry(log, line, entry);
    if (begins_total(&line))
        return read_total(log, line);
    if (scan_text(&line, "//")) {
        // Our own exports say so.
        log->versions[HEX].is_possible &= !scan_text(&line, "Sizes and counts are decimal.");
        return check_possible(log);
    }
    if (log->is_in_record && umdh_is_frame(line))
        return umdh_add_frame(&log->stacks, line);
    if (log->is_in_record || (scan_has(line, "allocs") && scan_has(line, "BackTrace")))
        return lh_error_new(LH_MALFORMED, "expected a frame, or a record such as \"+ 5320 ( f110 - "
                                          "9df0) 3a allocs BackTrace00B53\"");
    return read_module(log, line);
}

/// NULL if the file could be either.
static struct version *choose_version(struct comparison *log)
{
    struct version *decimal = &log->versions[DECIMAL], *hex = &log->versions[HEX];
    if (decimal->is_possible != hex->is_possible || !log->radix_matters)
        return hex->is_possible ? hex : decimal;
    if (decimal->records_make_total != hex->records_make_total)
        return hex->records_make_total ? hex : decimal;
    return NULL;
}

/// In a series, an old side is the first log or the one before, both of which the fleet has. And
/// `umdh LOG` compares with nothing, which is no moment of the process's life.
static bool adds_old_side(const struct comparison *log, const struct version *as)
{
    const struct hints *hints = log->reading->hints;
    if (!hints->timeline || !hints->timeline->every_ms)
        return as->total_bytes[OLD] > 0 || !hints->is_for_storing;
    struct lh_history process = {.service = log->program ?: hints->service, .node = hints->node};
    return as->total_bytes[OLD] > 0 &&
           !timeline_has(hints->timeline,
                         fleet_builder_process_number(log->reading->builder, &process));
}

static struct lh_error *finish(struct comparison *log)
{
    struct reading *reading = log->reading;
    if (!log->has_total)
        return lh_error_new(LH_MALFORMED, "the comparison is cut short: it has no \"Total "
                                          "increase\" or \"Total decrease\" line");
    struct version *as = choose_version(log);
    if (!as)
        return lh_error_new(LH_MALFORMED, "the figures may be hex or decimal; give --radix 16, or "
                                          "--radix 10 if UMDH was run with -d");
    if (!as->records_make_total)
        LH_TRY(
            reading_warn(reading, "its records do not add up to its total, so some are missing"));
    LH_TRY(reading_warn(reading, "a comparison may leave out the stacks that did not change, so "
                                 "this may not be the whole heap"));
    if (adds_old_side(log, as))
        LH_TRY(heap_builder_finish(
            &as->heaps[OLD],
            (struct heap_origin){.service = log->program, .sample_bytes = 1, .earlier_ms = 1}));
    struct heap_origin new = {.service = log->program, .sample_bytes = 1};
    return heap_builder_finish(&as->heaps[NEW], new);
}

static struct lh_error *read_comparison(struct reading *reading)
{
    LH_AUTO(comparison_deinit)
    struct comparison log = {.reading = reading, .stacks.reading = reading};
    for (size_t i = 0; i < RADIX_COUNT; i++) {
        struct heap_builder heap = {.reading = reading, .kind = LH__KIND__HEAP};
        unsigned given = (unsigned)reading->hints->radix;
        log.versions[i] =
            (struct version){.is_possible = !given || given == radixes[i], .heaps = {heap, heap}};
    }
    for (;;) {
        struct lh_bytes line;
        LH_TRY(input_next_line(reading->input, &line));
        if (!line.len)
            return finish(&log);
        LH_TRY(read_line(&log, line));
    }
}

const struct format umdh_diff_format = {
    .name = "umdh-diff", .recognises = recognises, .read = read_comparison};
