// Completion scripts. Each serves one program, since each program has a package of its own.
#pragma once

#include "base/buffer.h"
#include "cli/manual/topic.h"

/// `engine` is the text of complete.bash, which does the work from the table that this adds.
void completion_write_bash(const struct topic *program, const char *engine, struct lh_buffer *out);

void completion_write_zsh(const struct topic *program, struct lh_buffer *out);
