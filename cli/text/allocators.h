// The methods that allocate managed types.
#pragma once

#include "cli/text/screen.h"
#include "proto/allocations.h"

/// Nothing if there is no type. `hunt` names the hunt that saw them, and may be NULL.
void allocators_print(const Lh__Allocations *allocations, const char *hunt, struct screen *screen);
