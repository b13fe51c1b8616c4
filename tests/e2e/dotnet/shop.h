// Shop.dll, the C# program beside this file, on a real .NET runtime.
#pragma once

#include "agent/collect/dotnet/diagnostics.h"
#include "tests/support/child.h"

struct shop_options {
    int runtime;                    // 8 or 10; 0 for the newest that is installed
    const char *const *launcher;    // words that become the program, as `leakhound exec --` does
    const char *const *environment; // as for a child
    /// As another user, in new mount and pid namespaces, with a TMPDIR that only it can see.
    bool is_contained;
};

struct shop {
    struct child child;            // child_wait ends it
    struct dotnet_process process; // the runtime's, as the test sees it
};

/// Whether shop_start could start it. If not, this prints why.
bool shop_can_start(struct shop_options options);

/// Returns once it obeys. Skips the test, with the reason, where that runtime is missing or
/// namespaces cannot be made; but in CI a machine with no .NET at all fails it.
struct shop shop_start(struct shop_options options);

/// Has it run a method, such as "Cache.Fill" or "Native.Leak 10 65536", and gives the result.
LH_PRINTF(2, 3) int64_t shop_call(struct shop *shop, const char *format, ...);

/// Lists a test once for each runtime, which it finds with `shop_runtime(state)`.
#define SHOP_TEST_ON(test, runtime)                                                                \
    {                                                                                              \
#test "_on_" #runtime, test, NULL, NULL, &(int)                                            \
        {                                                                                          \
            runtime                                                                                \
        }                                                                                          \
    }
#define SHOP_TESTS(test) SHOP_TEST_ON(test, 10), SHOP_TEST_ON(test, 8)

static inline int shop_runtime(void **state)
{
    return *(const int *)*state;
}
