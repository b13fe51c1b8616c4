#include "base/random.h"

#include <sys/random.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/hash.h"

uint64_t lh_random(void)
{
    static _Thread_local uint64_t state;
    if (!state && getrandom(&state, sizeof state, GRND_NONBLOCK) != sizeof state)
        state = lh_hash_add((uint64_t)lh_now_unix_ms(), (uint64_t)getpid());
    return lh_hash_mix(state += 0x9e3779b97f4a7c15U);
}
