// Random numbers for seeds and jitter. Secrets come from OpenSSL instead.
#pragma once

#include <stdint.h>

/// Any thread.
uint64_t lh_random(void);
