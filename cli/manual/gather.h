// Makes the manual's topics from the command table and the daemons' tables of options.
#pragma once

#include "cli/manual/topic.h"

LH_MUST_USE struct lh_error *gather_manual(struct lh_arena *arena, struct manual *manual);
