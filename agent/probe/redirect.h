// Leads to the hooks those calls that the loader's order of search does not. The hooks are whatever
// the probe exports. Pages get their protection back. Call image_start first.
#pragma once

#include <stdbool.h>

/// Makes the symbol tables of the libraries behind the hooks name the hooks, so that every later
/// look-up finds those: lazy binding, dlsym, and libraries loaded later, even with RTLD_DEEPBIND.
/// False if some table cannot be written.
bool redirect_lookups(void);

/// For a late start: also replaces the functions' addresses wherever the libraries' own data holds
/// them. Needs the loader's lock. On failure, it puts everything back.
bool redirect_all(void);
