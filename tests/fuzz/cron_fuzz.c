#include <stdlib.h>

#include "base/clock.h"
#include "server/jobs/schedules/cron.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    const char *text = lh_arena_copy(&arena, data, size);
    if (!text)
        return 0;
    struct lh_label daily;
    struct lh_error *not_daily = cron_of_daily(text, &daily);
    struct cron cron;
    struct lh_error *err = cron_parse(not_daily ? text : daily.text, &cron);
    if (err && (!not_daily || err->code != LH_USAGE))
        abort();
    int64_t now_ms = (int64_t)size * 97 * LH_DAY_MS;
    int64_t next_ms = err ? now_ms + 1 : cron_next(&cron, &(struct lh_zone){0}, now_ms);
    if (next_ms <= now_ms || next_ms == CRON_NEVER)
        abort();
    lh_error_free(not_daily);
    lh_error_free(err);
    return 0;
}
