// What to say when `--type` matches nothing.
#pragma once

#include "server/analysis/why/steps.h"

/// Adds a note to the reply, with the types that may have been meant, or else the heaviest.
LH_MUST_USE struct lh_error *suggest_types(struct block_names *blocks, Lh__WhyReply *reply);
