// A C program into which the C++ runtime comes late, with a plug-in named by a relative path.
#include <dlfcn.h>

#include "tests/agent/probe/subject.h"

int main(void)
{
    const char *folder = getenv("PLUGIN_FOLDER");
    CHECK(!dlerror() && folder && chdir(folder) == 0);
    void *plugin = dlopen("./liboperators_plugin.so", RTLD_NOW | RTLD_LOCAL);
    CHECK(plugin);
    return ((int (*)(void))dlsym(plugin, "run_operator_steps"))();
}
