// The service of a process that nobody has named, probed or not: its container, or else its systemd
// service, or else its application, or else its command. docs/configuration.md has the rules.
#pragma once

#include "agent/collect/service/container.h"

struct service_clues {
    struct control_group group, agents_group;
    struct container_files container; // only if it is in one
    const char *const *words;         // its command line
    size_t word_count;
    const char *folder; // that it works in
    const char *command;
};

/// Never NULL. Pure.
const char *service_choose(struct lh_arena *arena, const struct service_clues *clues);

/// Never NULL. Of a process that has gone, only `command` is known.
const char *service_of_process(struct lh_arena *arena, pid_t pid, const char *command);
