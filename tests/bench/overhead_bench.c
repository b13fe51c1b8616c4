// What sampling at the default rate costs in CPU time. Exits with 1 if a target is missed.
//
// The two runs of a pair, with and without the probe, share one processor at the same time, so
// that whatever else the machine does slows both alike. A figure is the median of the pairs'
// ratios.
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/daemon.h"
#include "base/file.h"
#include "base/options.h"

#define REAL_LIMIT 1.03
#define HOT_LOOP_LIMIT 1.15

enum { DEFAULT_PAIRS = 9, MOST_PAIRS = 999, CANNOT_START = 127 };

struct workload {
    const char *name;
    const char *argv[6];
};

static const struct workload real_programs[] = {
    {"python3", {"python3", "word_index.py"}},
    {"lua", {"lua5.4", "sessions.lua"}},
    {"sqlite3", {"sqlite3", "-bail", ":memory:", ".read orders.sql"}},
    {"jq", {"jq", "-n", "-f", "log_lines.jq"}},
};

struct bench {
    int64_t pairs;
    char *probe, *hot_loop;
};

static const struct lh_option options[] = {
    {"pairs", "N", LH_OPTION_COUNT, offsetof(struct bench, pairs), "pairs of runs for each figure"},
};

static struct lh_error *prepare_for_runs(void)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    if (sched_setaffinity(0, sizeof one, &one) || chdir(WORKLOAD_FOLDER))
        return lh_error_errno(errno, "cannot run the workloads in %s", WORKLOAD_FOLDER);
    setenv("PYTHONMALLOC", "malloc", 1); // or Python's own pools would hide most allocations
    setenv("PYTHONHASHSEED", "0", 1);
    setenv("LEAKHOUND_AGENT", WORKLOAD_FOLDER, 1); // an address at which no agent listens
    unsetenv("LEAKHOUND_SAMPLE_BYTES");
    return NULL;
}

static pid_t start_run(const struct workload *workload, const char *preload)
{
    pid_t pid = fork();
    if (pid)
        return pid;
    setenv("LD_PRELOAD", preload, 1);
    int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    if (nowhere >= 0 && dup2(nowhere, STDOUT_FILENO) >= 0)
        execvp(workload->argv[0], (char *const *)workload->argv);
    perror(workload->argv[0]);
    _exit(CANNOT_START);
}

/// 0 if the run failed.
static double cpu_seconds_of(pid_t pid)
{
    int status;
    struct rusage used;
    if (pid < 0 || wait4(pid, &status, 0, &used) != pid || status != 0)
        return 0;
    return (double)(used.ru_utime.tv_sec + used.ru_stime.tv_sec) +
           (double)(used.ru_utime.tv_usec + used.ru_stime.tv_usec) / 1e6;
}

static int by_value(const void *a, const void *b)
{
    return LH_COMPARE(*(const double *)a, *(const double *)b);
}

static struct lh_error *measure(const struct bench *bench, const struct workload *workload,
                                double *median)
{
    double ratios[MOST_PAIRS];
    size_t count = (size_t)bench->pairs;
    for (size_t pair = 0; pair < count; pair++) {
        size_t probed = pair % 2; // which of the two starts first
        pid_t first = start_run(workload, probed == 0 ? bench->probe : "");
        pid_t second = start_run(workload, probed == 1 ? bench->probe : "");
        double seconds[] = {cpu_seconds_of(first), cpu_seconds_of(second)};
        if (!seconds[0] || !seconds[1])
            return lh_error_new(LH_FAILED, "%s failed", workload->argv[0]);
        ratios[pair] = seconds[probed] / seconds[!probed];
    }
    lh_sort(ratios, count, sizeof *ratios, by_value);
    *median = (ratios[(count - 1) / 2] + ratios[count / 2]) / 2;
    printf("%-14s %.3f  (%.3f to %.3f)\n", workload->name, *median, ratios[0], ratios[count - 1]);
    fflush(stdout);
    return NULL;
}

static struct lh_error *measure_all(const struct bench *bench)
{
    double product = 1, ratio = 0, count = 0;
    for (size_t i = 0; i < LH_COUNT(real_programs); i++, count++) {
        LH_TRY(measure(bench, &real_programs[i], &ratio));
        product *= ratio;
    }
    double real = pow(product, 1 / count);
    printf("%-14s %.3f  (geometric mean)\n", "real programs", real);
    LH_TRY(measure(bench, &(struct workload){"hot loop", {bench->hot_loop}}, &ratio));
    if (real > REAL_LIMIT || ratio > HOT_LOOP_LIMIT)
        return lh_error_new(LH_FAILED,
                            "the limits are %.2f on real programs and %.2f in the hot loop",
                            REAL_LIMIT, HOT_LOOP_LIMIT);
    return NULL;
}

static struct lh_error *run(int argc, char **argv)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    struct bench bench = {.pairs = DEFAULT_PAIRS};
    const struct lh_command_line syntax = {.options = options, .option_count = LH_COUNT(options)};
    struct lh_words words;
    LH_TRY(lh_options_parse(&arena, &syntax, argc, argv, &bench, &words));
    if (words.wants_help) {
        puts("Measures the probe's CPU time, as a ratio to the same program's without it.");
        lh_options_print(&syntax, stdout);
        return NULL;
    }
    if (words.list.count || bench.pairs < 1 || bench.pairs > MOST_PAIRS)
        return lh_error_new(LH_USAGE, "the only argument is --pairs, from 1 to %d", MOST_PAIRS);
    LH_TRY(lh_installed_path(&arena, "lib/libleakhound.so", &bench.probe));
    LH_TRY(lh_installed_path(&arena, "tests/hot_loop", &bench.hot_loop));
    LH_TRY(prepare_for_runs());
    return measure_all(&bench);
}

int main(int argc, char **argv)
{
    return lh_exit_status("overhead_bench", run(argc, argv));
}
