// Which of the manual's examples cannot be run on loopback, and why. mentions_test still parses the
// commands in them.
#pragma once

#include "tests/docs/pages.h"

/// The reason for not running this block; NULL if it has none.
const char *excuse_for(const struct passage *script);

/// Counts as a fault each excuse that no call of excuse_for has given.
void excuses_report_unused(void);
