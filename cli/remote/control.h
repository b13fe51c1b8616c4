// What attach, detach, enable and disable have in common.
#pragma once

#include "cli/command.h"

/// Sends the order, with the command's first word as its unit, and prints what each node answered.
/// It fails unless all of it was done.
LH_MUST_USE struct lh_error *control_order(struct invocation *call,
                                           Lh__ControlQuery__Action action);
