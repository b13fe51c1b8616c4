// Loaded and unloaded over and over. It allocates as it comes and goes, and throws to its caller.
#include <stdexcept>
#include <vector>

#include "tests/agent/probe/subject.h"

static std::vector<char> while_loaded(300); // NOLINT(cert-err58-cpp,bugprone-throwing-static-init*)

extern "C" SITE void plugin_throw(size_t bytes)
{
    std::vector<char> unwound(bytes);
    used(unwound.data());
    throw std::runtime_error("from the plug-in");
}
