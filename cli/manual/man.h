// Man pages. A group's subcommands share its page.
#pragma once

#include "base/buffer.h"
#include "cli/manual/topic.h"

enum { MAN_COMMANDS = 1, MAN_DAEMONS = 8 };

struct man_name {
    char text[64];
};

/// "leakhound-hunt" for "leakhound hunt".
struct man_name man_name_of(const struct topic *topic);

/// `topic` is the manual's CLI, one of its commands, or a daemon.
void man_write(const struct manual *manual, const struct topic *topic, int section,
               struct lh_buffer *out);
