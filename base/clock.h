// The two clocks: wall time for what is stored, boot time for deadlines and ages.
#pragma once

#include <stdint.h>

#define LH_SECOND_MS INT64_C(1000)
#define LH_MINUTE_MS (60 * LH_SECOND_MS)
#define LH_HOUR_MS (60 * LH_MINUTE_MS)
#define LH_DAY_MS (24 * LH_HOUR_MS)

int64_t lh_now_unix_ms(void);

/// CLOCK_BOOTTIME: never steps, and is the same for every process of the machine.
int64_t lh_now_boot_ms(void);
