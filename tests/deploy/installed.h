// Trees that `cmake --install` makes from this build.
#pragma once

/// Installs the component, or with NULL all, for `prefix`, below `destination` (DESTDIR), which
/// may be "". Gives the folder that has bin/.
char *installed_tree(const char *component, const char *destination, const char *prefix);
