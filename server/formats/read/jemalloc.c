// jemalloc's heap profile:
//
//   heap_v2/524288               the mean gap between samples
//     t*: 211: 29362 [0: 0]      totals, which are not the sum of what follows
//   @ 0x7f53dc4a2630 0x5650...   a stack
//     t*: 8: 8388617 [0: 0]      its samples
//     t0: 8: 8388617 [0: 0]      the same, by thread
//   MAPPED_LIBRARIES:
#include "server/formats/read/scan.h"
#include "server/formats/read/text_profile.h"

static const char header[] = "heap_v2/";

static bool recognises(struct lh_bytes head)
{
    return text_profile_has_header(head, header);
}

/// PREFIX.PID.SEQUENCE, and then .iN, .mN, .uN or, at the exit, .f.
static void read_file_name(const struct hints *hints, struct heap_origin *origin)
{
    struct lh_bytes stem = text_profile_stem(hints);
    int64_t of_its_sort, sequence;
    bool is_final = stem.len > 2 && memcmp(stem.data + stem.len - 2, ".f", 2) == 0;
    if (is_final)
        stem.len -= 2;
    else if (!stem_take_number(&stem, ".i", &of_its_sort) &&
             !stem_take_number(&stem, ".m", &of_its_sort) &&
             !stem_take_number(&stem, ".u", &of_its_sort))
        return;
    if (stem_take_number(&stem, ".", &sequence) && stem_take_number(&stem, ".", &origin->pid)) {
        origin->sequence = sequence + 1;
        origin->final = is_final;
    }
}

static bool is_of_one_thread(struct lh_bytes line)
{
    uint64_t thread;
    return scan_text(&line, "t") && scan_number(&line, 10, &thread) && scan_text(&line, ":");
}

/// Up to the memory map, if there is one.
static struct lh_error *read_records(struct heap_profile *profile, int64_t sample_bytes)
{
    for (bool awaits_counts = false;;) {
        struct lh_bytes line;
        LH_TRY(input_next_line(profile->reading->input, &line));
        if (scan_text(&line, "t*:")) {
            struct raw_counts live;
            LH_TRY(text_profile_take_counts(&line, &live));
            if (awaits_counts)
                LH_TRY(text_profile_add(profile, live, sample_bytes));
            awaits_counts = false;
        } else if (awaits_counts) {
            return lh_error_new(LH_MALFORMED, "expected the stack's 't*:' line%s",
                                line.len ? "" : "; the file is cut short");
        } else if (scan_text(&line, "@")) {
            LH_TRY(text_profile_push_addresses(profile, line));
            awaits_counts = true;
        } else if (!line.len || text_profile_map_follows(line)) {
            return NULL;
        } else if (!is_of_one_thread(line) && !scan_text(&line, "<jemalloc>")) {
            return lh_error_new(LH_MALFORMED, "this is no line of a jemalloc profile");
        }
    }
}

static struct lh_error *read_jemalloc(struct reading *reading)
{
    LH_AUTO(heap_profile_deinit) struct heap_profile profile = PROFILE_OF(reading);
    struct heap_origin origin = {0};
    struct lh_bytes line;
    LH_TRY(text_profile_begin(&profile, header, &origin, &line));
    LH_TRY(text_profile_read_gap(line, &origin.sample_bytes));
    LH_TRY(read_records(&profile, origin.sample_bytes));
    LH_TRY(memory_map_read(&profile.map));
    if (!profile.map.files.count)
        LH_TRY(reading_warn(
            reading, "jemalloc ends a profile with a memory map, so this one may be cut short"));
    read_file_name(reading->hints, &origin);
    return heap_profile_finish(&profile, origin);
}

const struct format jemalloc_format = {"jemalloc", recognises, read_jemalloc};
