// The names of .NET types: as a runtime gives them, as people read them, and as they type them.
#pragma once

#include <stdbool.h>

struct managed_type_name {
    char text[512];
};

/// With no namespaces, and with generic arguments as C# has them: "List<Byte[]>".
struct managed_type_name managed_type_short(const char *name);

/// Whatever the case and spaces. Namespaces, outer classes and generic arguments may be left out,
/// and C#'s keywords, as in "byte[]", stand for their types.
bool managed_type_matches(const char *name, const char *typed);
