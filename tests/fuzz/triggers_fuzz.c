// What a server sends, or the agent's file holds, through to the firings.
#include <stdlib.h>

#include "agent/triggers/sentry.h"
#include "agent/triggers/trigger_set.h"
#include "tests/fuzz/fuzz.h"

static int64_t sense(void *now, LH_UNUSED pid_t pid)
{
    return ((const struct sentry_time *)now)->boot_ms * (int64_t)LH_MIB;
}

static struct lh_error *run(struct lh_bytes bytes)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = lh_pb_arena_for(bytes.len);
    Lh__TriggerState *state;
    LH_TRY(lh_pb_unpack(&arena, &lh__trigger_state__descriptor, bytes, &state));
    LH_AUTO(trigger_set_deinit) struct trigger_set set = {0};
    LH_TRY(trigger_set_init(&set, state->set, NULL));
    struct sentry_time now = {LH_SECOND_MS, LH_DAY_MS};
    LH_AUTO(sentry_deinit) struct sentry sentry = {.senses = {sense, sense, &now}};
    sentry_set(&sentry, set.held.items, set.held.count);
    LH_TRY(sentry_restore(&sentry, now, state));
    LH_TRY(sentry_meet(&sentry, &(struct sentry_process){1, 1, "a", "", LH_GIB}));
    sentry_end_roll(&sentry);
    size_t fired = 0;
    for (int look = 0; look < 3; look++, now.boot_ms += TRIPWIRE_LONGEST_WAIT_MS) {
        sentry_look(&sentry, now.boot_ms);
        for (Lh__FiringReport firing; sentry_fire(&sentry, now, &firing);)
            if (++fired > set.held.count) // the shortest cool-down outlasts these looks
                abort();
    }
    return NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    lh_error_free(run((struct lh_bytes){data, size}));
    return 0;
}
