// docs/commands.md: every command and option, with those that several commands share listed once.
#pragma once

#include "base/buffer.h"
#include "cli/manual/topic.h"

LH_MUST_USE struct lh_error *reference_write(struct lh_arena *arena, const struct topic *cli,
                                             struct lh_buffer *out);
