// Built with AddressSanitizer. It is sound, unless it is given an argument.
#include <string>
#include <thread>

#include "tests/agent/probe/subject.h"

static char *volatile kept;

extern "C" const char *__asan_default_options() // NOLINT(bugprone-reserved-identifier)
{
    return "detect_leaks=0"; // the leak check needs ptrace, which containers may forbid
}

static SITE void keep_a_block()
{
    kept = new char[1 << 20];
}

static void throw_and_catch()
{
    for (size_t length = 100; length < 200; length++) {
        try {
            throw std::string(length, 'x');
        } catch (const std::string &text) {
            CHECK(text.size() == length);
        }
    }
}

int main(int argc, char **)
{
    std::thread(throw_and_catch).join();
    keep_a_block();
    for (int frees = argc > 1 ? 2 : 0; frees; frees--)
        delete[] kept;
}
