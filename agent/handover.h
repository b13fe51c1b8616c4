// The command that `leakhound token` prints is the same for every node. Where an agent runs
// already, or is installed as a service, it only joins and leaves the rest to that one.
#pragma once

#include "agent/settings.h"
#include "base/config/settings.h"

#define HANDOVER_UNIT "leakhound-agent.service"

/// It has --join, and no flag that the other agent would miss.
bool handover_is_printed_command(const struct lh_settings *settings);

/// Whether it is that command, and meant for an installed service. Only root may go on then.
LH_MUST_USE struct lh_error *handover_choose_service(const struct lh_settings *settings,
                                                     bool *is_for_service);

/// Joins in the folder of a running agent, which notices that by itself.
LH_MUST_USE struct lh_error *handover_to_running(const struct agent_settings *given,
                                                 const char *state_folder);

/// Once the node has joined, and the state folder is free.
LH_MUST_USE struct lh_error *handover_to_service(const struct systemd *systemd);
