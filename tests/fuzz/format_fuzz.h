// The harness of every reader's fuzz target.
#pragma once

#include "server/formats/format.h"
#include "tests/fuzz/fuzz.h"

/// Gives whether the reader of this name took the bytes. With no name, any may.
static inline bool fuzz_read(const char *format, struct lh_bytes bytes, struct lh_fleet *fleet)
{
    FILE *file = fmemopen((void *)bytes.data, bytes.len, "r");
    if (!file)
        return false;
    LH_AUTO(timeline_deinit) struct timeline timeline = {0};
    struct hints hints = {
        .format = format, .changed_unix_ms = 1790000000000, .timeline = &timeline};
    struct input *input = NULL;
    lh_texts warnings = {0};
    struct lh_error *err =
        input_create(file, (struct input_options){.allowance_bytes = LH_MIB}, &input);
    if (!err) {
        format_recognise(input);
        err = format_read(input, &hints, fleet, &warnings);
    }
    bool is_taken = !err;
    if (is_taken)
        timeline_finish(&timeline, fleet);
    lh_error_free(err);
    input_destroy(input);
    fclose(file);
    return is_taken;
}

/// A whole target.
#define FUZZ_FORMAT(name)                                                                          \
    int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)                                   \
    {                                                                                              \
        LH_AUTO(lh_fleet_deinit) struct lh_fleet fleet = {0};                                      \
        fuzz_read(name, (struct lh_bytes){data, size}, &fleet);                                    \
        return 0;                                                                                  \
    }
