#include <stdlib.h>

#include "base/clock.h"
#include "server/jobs/schedules/cron.h"
#include "tests/fuzz/fuzz.h"

/// As a file, or else as a file's closing rule.
static bool read_zone(struct lh_arena *arena, struct lh_bytes bytes, struct lh_zone *zone)
{
    struct lh_error *err = lh_zone_parse(arena, bytes, zone);
    const char *text = lh_arena_copy(arena, bytes.data, bytes.len);
    if (err && text) {
        lh_error_free(err);
        *zone = (struct lh_zone){.has_rule = true};
        err = lh_zone_rule_parse(text, &zone->rule);
    }
    bool is_read = !err;
    lh_error_free(err);
    return is_read;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    struct lh_zone zone;
    if (!read_zone(&arena, (struct lh_bytes){data, size}, &zone))
        return 0;
    struct cron cron;
    if (cron_parse(size % 2 ? "30 2 * * *" : "30 * * * *", &cron))
        abort();
    for (int64_t unix_s = 0; unix_s < INT64_C(1) << 37; unix_s = 3 * unix_s + 100000000) {
        int64_t unix_ms = unix_s * LH_SECOND_MS;
        if (lh_zone_at(&zone, unix_s).until_unix_s <= unix_s ||
            cron_next(&cron, &zone, unix_ms) <= unix_ms || !*lh_zone_format(&zone, unix_ms).text)
            abort();
    }
    return 0;
}
