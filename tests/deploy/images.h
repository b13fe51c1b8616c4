// The Dockerfile, read and carried out as far as that goes with no engine.
#pragma once

#include "tests/support/child.h"

/// What follows `keyword` in each such instruction of a stage, with a newline after each.
char *image_instructions(const char *stage, const char *keyword);

/// A folder with what the stage copies from the build, as the Dockerfile's own step installs it.
const char *image_files(const char *stage);

/// The output of a shell script, which must succeed. It has `argument` as $0.
char *shell_output(const char *script, const char *argument);
