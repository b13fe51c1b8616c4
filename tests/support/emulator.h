// Runs this machine's tests on subjects and a probe that were built for another processor.
// LEAKHOUND_TEST_TREE names their build tree, and LEAKHOUND_TEST_EMULATOR the qemu that runs them.
#pragma once

#include <stdbool.h>

bool emulator_is_in_use(void);

/// Skips the test if it is, and says why.
void emulator_cannot(const char *deed);

/// Likewise, unless LEAKHOUND_TEST_SLOW is set.
void emulator_is_slow_at_this(void);

/// Whether the program is of the other tree.
bool emulator_is_for(const char *program);

/// The other tree's file of this name. NULL for one of the product's programs that it lacks.
char *emulator_find_built(const char *relative);

/// Returns, unless the program is of the other tree.
void emulator_exec(const char *const *argv);
