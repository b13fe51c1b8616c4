// The command that `leakhound token` prints is the same for every node. Where an agent runs
// already, or is installed as a service, it only joins and leaves the rest to that one.
#pragma once

#include "agent/settings.h"
#include "base/config/settings.h"

#define HANDOVER_UNIT "leakhound-agent.service"

/// Whether this is that command, and meant for an installed service. Only root may go on then.
LH_MUST_USE struct lh_error *handover_choose_service(const struct lh_settings *settings,
                                                     bool *is_for_service);

/// Joins on behalf of an agent that reads the same config file.
LH_MUST_USE struct lh_error *handover_join(const struct lh_settings *settings,
                                           const char *state_folder);

/// Joins in the folder of a running agent, which notices that by itself. It refuses flags that that
/// agent would miss.
LH_MUST_USE struct lh_error *handover_to_running(const struct lh_settings *settings,
                                                 const char *state_folder);

/// Once the node has joined, and the state folder is free.
LH_MUST_USE struct lh_error *handover_to_service(const struct systemd *systemd);
