// What the probe costs, beside its peers. Exits with 1 if a target is missed.
#include <errno.h>
#include <unistd.h>

#include "base/daemon.h"
#include "base/options.h"
#include "base/text.h"
#include "tests/bench/parts.h"
#include "tests/bench/runs.h"

int64_t chosen_pairs;

static const struct part {
    const char *name, *help;
    CMUnitTestFunction run;
} parts[] = {
    {"sampled", "CPU time, beside jemalloc's profiler and tcmalloc's sampler", sampled_part},
    {"crowded", "CPU time with 100,000 live samples", crowded_part},
    {"instructions", "instructions added to a malloc and a free", instructions_part},
    {"exact", "exact mode beside heaptrack, on each allocator", exact_part},
    {"blocks", "exact totals with 10 million live blocks", blocks_part},
    {"memory", "resident memory", memory_part},
    {"pause", "pauses of a process while snapshots are taken", pause_part},
};

static const struct lh_option options[] = {
    {"pairs", "N", LH_OPTION_COUNT, 0, "pairs of runs for each timing"},
};

static void print_help(const struct lh_command_line *syntax)
{
    puts("Usage: overhead_bench [--pairs N] [PART...]\n\nParts (default: all):");
    for (size_t i = 0; i < LH_COUNT(parts); i++)
        printf("  %-14s%s\n", parts[i].name, parts[i].help);
    puts("\nOptions:");
    lh_options_print(syntax, stdout);
}

static struct lh_error *choose_parts(const lh_texts *names, bool is_chosen[LH_COUNT(parts)])
{
    for (size_t i = 0; i < LH_COUNT(parts); i++)
        is_chosen[i] = !names->count;
    for (size_t i = 0; i < names->count; i++) {
        size_t found = 0;
        while (found < LH_COUNT(parts) && !lh_text_equal(parts[found].name, names->items[i]))
            found++;
        if (found == LH_COUNT(parts))
            return lh_error_new(LH_USAGE, "there is no part '%s'; --help lists them",
                                names->items[i]);
        is_chosen[found] = true;
    }
    return NULL;
}

static struct lh_error *prepare_for_runs(void)
{
    if (chdir(WORKLOAD_FOLDER))
        return lh_error_errno(errno, "cannot run the workloads in %s", WORKLOAD_FOLDER);
    setenv("PATH", "/usr/bin:/bin", 1);  // the distribution's builds, and no launcher scripts
    setenv("PYTHONMALLOC", "malloc", 1); // or Python's own pools would hide most allocations
    setenv("PYTHONHASHSEED", "0", 1);
    setvbuf(stdout, NULL, _IOLBF, 0);
    return NULL;
}

static struct lh_error *run(int argc, char **argv)
{
    const struct lh_command_line syntax = {.options = options, .option_count = LH_COUNT(options)};
    struct lh_words words;
    LH_TRY(lh_options_parse(test_arena(), &syntax, argc, argv, &chosen_pairs, &words));
    if (words.wants_help) {
        print_help(&syntax);
        return NULL;
    }
    if (chosen_pairs > MOST_PAIRS)
        return lh_error_new(LH_USAGE, "--pairs can be at most %d", MOST_PAIRS);
    bool is_chosen[LH_COUNT(parts)];
    LH_TRY(choose_parts(&words.list, is_chosen));
    LH_TRY(prepare_for_runs());
    struct CMUnitTest tests[LH_COUNT(parts)] = {0}; // cmocka passes over the empty ones
    for (size_t i = 0; i < LH_COUNT(parts); i++)
        if (is_chosen[i])
            tests[i] = (struct CMUnitTest){.name = parts[i].name, .test_func = parts[i].run};
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    return failed ? lh_error_new(LH_FAILED, "%d part%s failed", failed, lh_plural((uint64_t)failed))
                  : NULL;
}

int main(int argc, char **argv)
{
    return lh_exit_status("overhead_bench", run(argc, argv));
}
