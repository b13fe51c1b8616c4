// Attach, detach, enable and disable, and what `status` says of the units that are enabled.
#pragma once

#include "server/api/api.h"

LH_MUST_USE struct lh_error *answer_control(const struct asking *asking,
                                            const Lh__ControlQuery *query,
                                            Lh__ControlReply **answer);

/// Asks the nodes that may have enabled units for them, and waits only briefly.
LH_MUST_USE struct lh_error *ask_for_units(const struct asking *asking, Lh__ControlReply *reply);
