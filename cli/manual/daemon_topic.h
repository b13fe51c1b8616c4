// What a daemon's page says beyond its options: how it is configured, signalled and stopped.
#pragma once

#include "base/config/program.h"
#include "cli/manual/topic.h"

LH_MUST_USE struct lh_error *daemon_topic_add_sections(struct lh_arena *arena,
                                                       const struct lh_program *program,
                                                       struct topic *topic);

/// Gives an option its heading and its variable.
LH_MUST_USE struct lh_error *daemon_topic_annotate(struct lh_arena *arena,
                                                   const struct lh_program *program,
                                                   struct topic_option *option);
