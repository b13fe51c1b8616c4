// Symbols and source paths in the form that people read, and that stays the same from one build
// to the next. All return NULL if there is no memory.
#pragma once

#include "base/arena.h"

/// Demangles C++ (with parameters, without return type or ABI tags) and Rust (without hashes), and
/// drops symbol versions, the suffixes of compilers' clones and glibc's internal prefix.
LH_MUST_USE char *readable_name(struct lh_arena *arena, const char *symbol);

/// The same, and without the number that GCC gives a function's static variable.
LH_MUST_USE char *readable_variable(struct lh_arena *arena, const char *symbol);

/// `file` as seen from the compilation's `folder`, which may be NULL, with no "." and "x/.." parts.
LH_MUST_USE char *readable_path(struct lh_arena *arena, const char *folder, const char *file);
