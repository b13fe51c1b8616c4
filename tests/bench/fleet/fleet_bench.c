// What a large fleet costs its server. Exits with 1 if a target is missed.
#include "base/daemon.h"
#include "base/options.h"
#include "base/text.h"
#include "tests/bench/fleet/parts.h"
#include "tests/support/check.h"

struct fleet_sizes fleet_sizes = {
    .agents = 10000,
    .interval_ms = LH_MINUTE_MS,
    .service_processes = 1000,
    .snapshots = 60,
};

static const struct part {
    const char *name, *help;
    CMUnitTestFunction run;
} parts[] = {
    {"delta", "a steady delta beside the gzipped pprof of the same heap", delta_part},
    {"disk", "what a node adds to the store in a day", disk_part},
    {"server", "memory, CPU and reconnection with a whole fleet", server_part},
    {"leaks", "queries on a large service, while the fleet reports", leaks_part},
    {"retention", "the cost of thinning history, on one node in 500", retention_part},
};

#define AT(field) offsetof(struct fleet_sizes, field)

static const struct lh_option options[] = {
    {"agents", "N", LH_OPTION_COUNT, AT(agents), "simulated agents (default: 10000)"},
    {"interval", "DURATION", LH_OPTION_DURATION, AT(interval_ms),
     "between an agent's snapshots (default: 1m)"},
    {"processes", "N", LH_OPTION_COUNT, AT(service_processes),
     "of a service that is asked about (default: 1000)"},
    {"snapshots", "N", LH_OPTION_COUNT, AT(snapshots),
     "of each, in the shorter history (default: 60)"},
};

int count_miss(const char *target, bool is_met)
{
    printf("%-7s %s\n", is_met ? "met" : "MISSED", target);
    return !is_met;
}

static void print_help(const struct lh_command_line *syntax)
{
    puts("Usage: fleet_bench [OPTIONS] [PART...]\n\nParts (default: all):");
    for (size_t i = 0; i < LH_COUNT(parts); i++)
        printf("  %-14s%s\n", parts[i].name, parts[i].help);
    puts("\nOptions:");
    lh_options_print(syntax, stdout);
}

static struct lh_error *choose_part(const char *name, struct CMUnitTest tests[LH_COUNT(parts)])
{
    for (size_t i = 0; i < LH_COUNT(parts); i++) {
        if (lh_text_equal(parts[i].name, name)) {
            tests[i] = (struct CMUnitTest){.name = parts[i].name, .test_func = parts[i].run};
            return NULL;
        }
    }
    return lh_error_new(LH_USAGE, "there is no part '%s'; --help lists them", name);
}

static struct lh_error *run(int argc, char **argv)
{
    const struct lh_command_line syntax = {.options = options, .option_count = LH_COUNT(options)};
    struct lh_words words;
    LH_TRY(lh_options_parse(test_arena(), &syntax, argc, argv, &fleet_sizes, &words));
    if (words.wants_help) {
        print_help(&syntax);
        return NULL;
    }
    if (fleet_sizes.agents < 10 || fleet_sizes.interval_ms < LH_SECOND_MS)
        return lh_error_new(LH_USAGE, "--agents must be at least 10, and --interval at least 1s");
    struct CMUnitTest tests[LH_COUNT(parts)] = {0}; // cmocka passes over the empty ones
    for (size_t i = 0; i < (words.list.count ? words.list.count : LH_COUNT(parts)); i++)
        LH_TRY(choose_part(words.list.count ? words.list.items[i] : parts[i].name, tests));
    lh_daemon_prepare();
    setvbuf(stdout, NULL, _IOLBF, 0);
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    return failed ? lh_error_new(LH_FAILED, "%d part%s failed", failed, lh_plural((uint64_t)failed))
                  : NULL;
}

int main(int argc, char **argv)
{
    return lh_exit_status("fleet_bench", run(argc, argv));
}
