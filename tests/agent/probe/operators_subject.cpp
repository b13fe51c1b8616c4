// Blocks made by every form of operator new. It is built as a program, as a program that replaces
// the basic operators, and as a plug-in for a C program.
#include <cstdint>
#include <new>

#include "tests/agent/probe/subject.h"

#ifdef REPLACES_OPERATORS
/// A block is not where malloc put it, so a delete that bypasses this pair crashes.
SITE void *operator new(size_t bytes)
{
    return static_cast<char *>(used(malloc(bytes + 16))) + 16;
}

SITE void operator delete(void *block) noexcept
{
    free(block ? static_cast<char *>(block) - 16 : nullptr);
}
#endif

constexpr auto line = std::align_val_t(64);
static void *blocks[100000];
static size_t block_bytes;

#define FORMS(X)                                                                                   \
    X(plain, operator new(bytes), operator delete(block))                                          \
    X(array, operator new[](bytes), operator delete[](block))                                      \
    X(sized, operator new(bytes), operator delete(block, block_bytes))                             \
    X(sized_array, operator new[](bytes), operator delete[](block, block_bytes))                   \
    X(nothrow, operator new(bytes, std::nothrow), operator delete(block, std::nothrow))            \
    X(nothrow_array, operator new[](bytes, std::nothrow), operator delete[](block, std::nothrow))  \
    X(aligned, operator new(bytes, line), operator delete(block, line))                            \
    X(aligned_array, operator new[](bytes, line), operator delete[](block, line))                  \
    X(aligned_sized, operator new(bytes, line), operator delete(block, block_bytes, line))         \
    X(aligned_sized_array, operator new[](bytes, line),                                            \
                           operator delete[](block, block_bytes, line))                            \
    X(aligned_nothrow, operator new(bytes, line, std::nothrow),                                    \
                       operator delete(block, line, std::nothrow))                                 \
    X(aligned_nothrow_array, operator new[](bytes, line, std::nothrow),                            \
                             operator delete[](block, line, std::nothrow))

#define AS_FUNCTIONS(name, make, destroy)                                                          \
    extern "C" SITE void new_##name(size_t count, size_t bytes)                                    \
    {                                                                                              \
        for (block_bytes = bytes; count--;) {                                                      \
            blocks[count] = used(make);                                                            \
            CHECK(!strstr(#name, "aligned") || uintptr_t(blocks[count]) % 64 == 0);                \
        }                                                                                          \
    }                                                                                              \
    static void delete_##name(size_t count, size_t)                                                \
    {                                                                                              \
        while (count--) {                                                                          \
            void *block = blocks[count];                                                           \
            destroy;                                                                               \
        }                                                                                          \
    }
FORMS(AS_FUNCTIONS)

static int handler_calls;

static void run_out(size_t, size_t)
{
    volatile size_t too_much = SIZE_MAX / 4;
    CHECK(!operator new(too_much, std::nothrow));
    std::set_new_handler([] {
        handler_calls++;
        std::set_new_handler(nullptr);
    });
    try {
        used(operator new[](too_much));
        CHECK(!"an exception");
    } catch (const std::bad_alloc &) {
        CHECK(handler_calls == 1);
    }
}

#define AS_STEPS(name, make, destroy) {"new_" #name, new_##name}, {"delete_" #name, delete_##name},

extern "C" int run_operator_steps()
{
    static const step steps[] = {{"run_out", run_out}, FORMS(AS_STEPS){nullptr, nullptr}};
    return run_steps(steps);
}

int main()
{
    return run_operator_steps();
}
