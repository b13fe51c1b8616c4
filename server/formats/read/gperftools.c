// The text heap profile of gperftools, which Go's debug=1 and old versions of jemalloc also write:
//
//   heap profile: 144: 8498176 [ 144: 8498176] @ heapz_v2/524288    totals, and how it was sampled
//        1:    9216 [   1:    9216] @ 0xc635c8 0x42ecc3            a stack's samples
//   #   0xc635c7   main.load+0x7d   /src/main.go:5                 from Go: its frames
//   MAPPED_LIBRARIES:
#include <inttypes.h>

#include "base/hash.h"
#include "server/formats/read/scan.h"
#include "server/formats/read/text_profile.h"

static const char header[] = "heap profile:";

/// Go's other profiles are told apart only to say what they are.
static const char *const other_headers[] = {
    "goroutine profile: total", "threadcreate profile: total", "--- contention:", "--- mutex:"};

static bool is_another_profile(struct lh_bytes head)
{
    for (size_t i = 0; i < LH_COUNT(other_headers); i++)
        if (lh_bytes_start_with(head, other_headers[i]))
            return true;
    return false;
}

static bool recognises(struct lh_bytes head)
{
    return is_another_profile(head) || text_profile_has_header(head, header);
}

static struct lh_error *read_sampling(struct lh_bytes line, int64_t *sample_bytes)
{
    *sample_bytes = 1;
    scan_text(&line, "@");
    if (scan_text(&line, "heapprofile"))
        return NULL;
    if (scan_text(&line, "heap_v2/") || scan_text(&line, "heapz_v2/"))
        return text_profile_read_gap(line, sample_bytes);
    if (scan_text(&line, "heap/")) { // Go writes twice its period
        LH_TRY(text_profile_read_gap(line, sample_bytes));
        *sample_bytes = LH_MAX(*sample_bytes / 2, 1);
        return NULL;
    }
    if (scan_text(&line, "growth"))
        return lh_error_new(
            LH_UNSUPPORTED,
            "this is a growth profile: it says where the heap was extended, and not "
            "what is live; take a heap profile");
    return lh_error_new(LH_UNSUPPORTED, "after '@' the header must have heapprofile, heap_v2/N, "
                                        "heapz_v2/N or heap/N, which say how it was sampled");
}

/// "main.load+0x7d   /src/main.go:5", or nothing.
static struct lh_error *name_go_frame(struct heap_profile *profile, struct lh_bytes line,
                                      struct place *place)
{
    scan_blanks(&line);
    struct lh_bytes function = line;
    if (!scan_past(&line, "+0x"))
        return NULL;
    function.len -= line.len + strlen("+0x");
    LH_TRY(heap_profile_make_names(profile, place, 1));
    // Unlike the address, the offset in the function is the same in every run.
    place->named->has_offset = scan_number(&line, 16, &place->named->offset);
    scan_blanks(&line);
    uint64_t number;
    const uint8_t *colon = line.len ? memrchr(line.data, ':', line.len) : NULL;
    struct lh_bytes file = scan_take(&line, colon ? (size_t)(colon - line.data) : line.len);
    if (scan_text(&line, ":") && scan_number(&line, 10, &number) && number <= UINT32_MAX)
        place->named->line = (uint32_t)number;
    LH_TRY(heap_profile_text(profile, function, &place->named->function));
    return heap_profile_text(profile, file, &place->named->file);
}

struct record {
    struct raw_counts live;
    bool is_named;
};

/// Go's frames replace the record's addresses, as they include what was inlined.
static struct lh_error *read_comment(struct heap_profile *profile, struct lh_bytes line,
                                     struct record *record)
{
    uint64_t address;
    if (!record->live.bytes || !scan_text(&line, "0x") || !scan_number(&line, 16, &address))
        return NULL;
    if (!record->is_named)
        profile->depth = 0;
    record->is_named = true;
    scan_blanks(&line);
    struct lh_bytes function = line;
    struct place *place;
    LH_TRY(heap_profile_place(profile, lh_hash_bytes(address, scan_word(&function)), &place));
    place->address = address;
    heap_profile_push(profile, place);
    return place->named_count ? NULL : name_go_frame(profile, line, place);
}

/// Up to the memory map, if there is one.
static struct lh_error *read_records(struct heap_profile *profile, int64_t sample_bytes,
                                     uint64_t *raw_bytes)
{
    for (struct record record = {0};;) {
        struct lh_bytes line;
        LH_TRY(input_next_line(profile->reading->input, &line));
        if (scan_text(&line, "#")) {
            LH_TRY(read_comment(profile, line, &record));
            continue;
        }
        LH_TRY(text_profile_add(profile, record.live, sample_bytes));
        if (!line.len || text_profile_map_follows(line))
            return NULL;
        record = (struct record){0};
        LH_TRY(text_profile_take_counts(&line, &record.live));
        if (!scan_text(&line, "@"))
            return lh_error_new(LH_MALFORMED, "expected '@' and a stack after the counts");
        // Refused here, so that the error names this line.
        if (record.live.bytes > LH_MAX_QUANTITY)
            return lh_error_new(LH_LIMIT, "a stack holds more than 1 PiB");
        LH_TRY(text_profile_push_addresses(profile, line));
        *raw_bytes += record.live.bytes;
    }
}

/// PREFIX.SEQUENCE, or from a child process PREFIX_PID.SEQUENCE.
static void read_file_name(const struct hints *hints, struct heap_origin *origin)
{
    struct lh_bytes stem = text_profile_stem(hints);
    int64_t sequence;
    if (stem_take_number(&stem, ".", &sequence))
        stem_take_number(&stem, "_", &origin->pid);
}

static struct lh_error *read_gperftools(struct reading *reading)
{
    if (is_another_profile(input_head(reading->input)))
        return lh_error_new(LH_UNSUPPORTED, "this is a profile of goroutines, threads or locks, "
                                            "and not of memory; fetch /debug/pprof/heap");
    LH_AUTO(heap_profile_deinit) struct heap_profile profile = PROFILE_OF(reading);
    struct heap_origin origin = {0};
    struct lh_bytes line;
    struct raw_counts total;
    uint64_t raw_bytes = 0;
    LH_TRY(text_profile_begin(&profile, header, &origin, &line));
    LH_TRY(text_profile_take_counts(&line, &total));
    LH_TRY(read_sampling(line, &origin.sample_bytes));
    LH_TRY(read_records(&profile, origin.sample_bytes, &raw_bytes));
    LH_TRY(memory_map_read(&profile.map));
    if (raw_bytes < total.bytes)
        LH_TRY(reading_warn(reading,
                            "the stacks have %" PRIu64 " of the %" PRIu64
                            " bytes in the header, so part of the profile is missing",
                            raw_bytes, total.bytes));
    read_file_name(reading->hints, &origin);
    return heap_profile_finish(&profile, origin);
}

const struct format gperftools_format = {"gperftools", recognises, read_gperftools};
