// cmocka, with assertions for our errors and a scratch folder.
#pragma once

// clang-format off
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <cmocka.h>
// clang-format on

#include <stdbool.h>
#include <stdlib.h>

#include "base/arena.h"
#include "base/clock.h"
#include "base/error.h"

/// Declares a test, whose name states a behaviour.
#define TEST(name) static void name(LH_UNUSED void **state)

#define assert_ok(call)                                                                            \
    do {                                                                                           \
        struct lh_error *failed_ = (call);                                                         \
        if (failed_)                                                                               \
            fail_msg("%s: %s", #call, failed_->message);                                           \
    } while (0)

/// The call must fail with this code, and with `words` in its message.
#define assert_fails(call, code, words) check_failure(call, code, words, __FILE__, __LINE__)
#define assert_contains(text, words) check_contains(text, words, true, __FILE__, __LINE__)
#define assert_lacks(text, words) check_contains(text, words, false, __FILE__, __LINE__)

/// Polls until `condition` holds; fails the test if it never does.
#define wait_until(condition)                                                                      \
    for (int64_t began_ = lh_now_boot_ms(); !(condition);)                                         \
    check_patience(began_, #condition, __FILE__, __LINE__)

void check_failure(struct lh_error *error, enum lh_code code, const char *words, const char *file,
                   int line);
void check_contains(const char *text, const char *words, bool wanted, const char *file, int line);
void check_patience(int64_t began_boot_ms, const char *what, const char *file, int line);

/// How often a stress test repeats: the second figure under `./dev soak`.
int test_rounds(int usual, int soaking);

/// Memory that lasts until the test program ends.
struct lh_arena *test_arena(void);
LH_PRINTF(1, 2) char *test_text(const char *format, ...);

/// A new empty folder, removed when the test program ends.
char *test_folder(void);

/// A file of the build tree, such as "bin/leakhound" or "tests/a_subject".
char *test_built(const char *relative);
