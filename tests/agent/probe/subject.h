// What the subjects share. Each runs the steps that it reads, one to a line with up to two
// numbers, and answers each with a dot. A failed check ends it with a message.
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/// A function that keeps its name and its frame, so that a test can find it in a stack.
#ifdef __clang__
#define SITE __attribute__((noinline, disable_tail_calls))
#else
#define SITE __attribute__((noipa, optimize("no-optimize-sibling-calls")))
#endif

#define CHECK(condition) ((condition) ? (void)0 : check_failed(#condition, __LINE__))

struct step {
    const char *name;
    void (*run)(size_t first, size_t second);
};

__attribute__((noreturn)) static inline void check_failed(const char *condition, int line)
{
    // NOLINTNEXTLINE(bugprone-signal-handler): the test has failed by now
    fprintf(stderr, "line %d: %s\n", line, condition);
    _exit(1);
}

/// Hides a block from the optimiser, which would drop an allocation that is never used.
static inline void *used(void *block)
{
    CHECK(block);
    __asm__ volatile("" : "+r"(block) : : "memory");
    return block;
}

/// The list ends with a step that has no name.
static inline int run_steps(const struct step *steps)
{
    char line[256];
    while (fgets(line, sizeof line, stdin)) {
        size_t name_len = strcspn(line, " \n");
        char *rest = line + name_len;
        size_t first = strtoul(rest, &rest, 10), second = strtoul(rest, &rest, 10);
        line[name_len] = '\0';
        const struct step *step = steps;
        while (step->name && strcmp(step->name, line) != 0)
            step++;
        CHECK(step->name);
        step->run(first, second);
        CHECK(write(STDOUT_FILENO, ".", 1) == 1);
    }
    return 0;
}
