// Leads from a managed finding to what a hunt saw allocate its type.
#pragma once

#include "server/api/api.h"

/// Leaves any other finding's reply as it is.
LH_MUST_USE struct lh_error *allocators_add(const struct asking *asking, Lh__ShowReply *reply);
