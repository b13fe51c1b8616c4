// Nearly all of a fleet's processes have no probe and were never meant to. An index holds the rest,
// and a statement can use it only if it has this very condition.
#pragma once

#include "proto/snapshot.pb-c.h"

#define IS_WATCHED " coalesce(gap, 0) <> 1 "
#define WATCHED_PROCESSES " process INDEXED BY process_watched "

_Static_assert(LH__GAP__NO_PROBE == 1, "the condition has its number");
