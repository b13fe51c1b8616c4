// Attach, detach, enable and disable, and asking the nodes for their units and processes.
#pragma once

#include "base/options.h"
#include "server/api/api.h"

LH_MUST_USE struct lh_error *answer_control(const struct asking *asking,
                                            const Lh__ControlQuery *query,
                                            Lh__ControlReply **answer);

/// Asks the nodes that may have enabled units for them, and waits only briefly.
LH_MUST_USE struct lh_error *ask_for_units(const struct asking *asking, Lh__ControlReply *reply);

/// The nodes that a selection means, connected or not. LH_NOT_FOUND if there is none.
LH_MUST_USE struct lh_error *name_nodes(const struct asking *asking, const Lh__Selection *select,
                                        lh_texts *names);

/// The one running process, probed or not, that the selection's nodes say it means. If there are
/// several, the error is LH_USAGE and names some.
LH_MUST_USE struct lh_error *ask_for_one_process(const struct asking *asking,
                                                 const Lh__Selection *select,
                                                 const Lh__ProcessOutcome **process);
