// The CLI, run within the test.
#pragma once

#include "base/options.h"
#include "cli/dispatch.h"
#include "tests/cli/capture.h"
#include "tests/support/child.h"

struct outcome {
    int status;
    char *out, *err;
};

static inline lh_texts argv_of(const char *const *words)
{
    lh_texts argv = {0};
    assert_true(LH_PUSH(test_arena(), &argv, "leakhound"));
    for (; *words; words++)
        assert_true(LH_PUSH(test_arena(), &argv, (char *)*words));
    return argv;
}

static inline struct outcome run(const char *const *words)
{
    struct capture out, err;
    lh_texts argv = argv_of(words);
    int status =
        dispatch((int)argv.count, argv.items, capture_begin(&out)->file, capture_begin(&err)->file);
    return (struct outcome){status, capture_end(&out), capture_end(&err)};
}

static inline void assert_refused(const char *const *words, int status, const char *complaint)
{
    struct outcome outcome = run(words);
    assert_contains(outcome.err, complaint);
    assert_string_equal(outcome.out, "");
    assert_int_equal(outcome.status, status);
}
