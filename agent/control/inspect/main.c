// leakhound-inspect: its command line. The agent runs it, so that the agent itself neither traces a
// process nor holds a copy of one's memory.
#include <limits.h>
#include <unistd.h>

#include "agent/control/inspect/inspect.h"
#include "agent/control/inspect/managed.h"
#include "agent/control/inspect/recording.h"
#include "agent/control/inspect/restraint.h"
#include "base/clock.h"
#include "base/daemon.h"
#include "base/file.h"
#include "base/options.h"
#include "proto/why.h"

static const char program[] = "leakhound-inspect";

struct options {
    int64_t pid, start_ticks, parent, max_pause_ms, most_stacks, buffer_mib, allocations_ms;
    char *dump_path;
    bool only_plans, wants_types, wants_holdings;
};

#define FIELD(name) offsetof(struct options, name)

static const struct lh_option option_table[] = {
    {"pid", "PID", LH_OPTION_COUNT, FIELD(pid), "The process"},
    {"start-ticks", "T", LH_OPTION_COUNT, FIELD(start_ticks), "Only if it started at this time"},
    {"parent", "PID", LH_OPTION_COUNT, FIELD(parent), "Only while this process is the parent"},
    {"dump", "PATH", LH_OPTION_TEXT, FIELD(dump_path), "Save a compressed core, and do not scan"},
    {"plan", NULL, LH_OPTION_FLAG, FIELD(only_plans), "Only say what it would take"},
    {"max-pause-ms", "N", LH_OPTION_COUNT, FIELD(max_pause_ms),
     "The longest pause allowed (default: 2000)"},
    {"most-stacks", "N", LH_OPTION_COUNT, FIELD(most_stacks), "Of a scan (default: 100)"},
    {"managed-types", NULL, LH_OPTION_FLAG, FIELD(wants_types), "Sum a .NET heap by type"},
    {"managed-holdings", NULL, LH_OPTION_FLAG, FIELD(wants_holdings), "Scan a .NET heap"},
    {"buffer-mib", "N", LH_OPTION_COUNT, FIELD(buffer_mib),
     "The most that a .NET process may buffer (default: as planned)"},
    {"allocations-ms", "N", LH_OPTION_COUNT, FIELD(allocations_ms),
     "Record who allocates in a .NET process, for this long"},
};

static const struct lh_command_line syntax = {.options = option_table,
                                              .option_count = LH_COUNT(option_table)};

static struct lh_error *answer(struct lh_arena *arena, const struct options *options)
{
    struct inspection_order order = {
        .aim = options->wants_holdings ? INSPECT_MANAGED_HOLDINGS
               : options->wants_types  ? INSPECT_MANAGED_TYPES
                                       : INSPECT_NATIVE,
        .pid = (pid_t)options->pid,
        .start_ticks = (uint64_t)options->start_ticks,
        .dump_path = options->dump_path,
        .only_plans = options->only_plans,
        .max_pause_ms = LH_MIN(options->max_pause_ms, LH_DAY_MS),
        .buffer_mib = (uint32_t)LH_MIN(options->buffer_mib, UINT32_MAX),
        .most_stacks = (uint32_t)LH_MIN(options->most_stacks, UINT32_MAX)};
    struct lh_bytes packed = {0};
    LH_TRY(restraint_begin((pid_t)options->parent));
    if (options->allocations_ms)
        LH_TRY(lh_error_wrap(
            record_allocations(arena, (struct dotnet_process){order.pid, order.start_ticks},
                               options->allocations_ms, &packed),
            INSPECTION_NO_RECORDING, order.pid));
    else if (order.aim == INSPECT_NATIVE)
        LH_TRY(lh_error_wrap(inspect(arena, &order, &packed), "cannot %s process %d",
                             order.dump_path ? "dump" : "scan", order.pid));
    else
        LH_TRY(
            lh_error_wrap(inspect_managed(arena, &order, &packed), INSPECTION_NO_GRAPH, order.pid));
    return lh_write_all(STDOUT_FILENO, packed);
}

static struct lh_error *run(int argc, char **argv)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    struct options options = {.max_pause_ms = LH_WHY_USUAL_PAUSE_MS, .most_stacks = 100};
    struct lh_words words;
    LH_TRY(lh_options_parse(&arena, &syntax, argc, argv, &options, &words));
    if (words.wants_help) {
        printf("Usage: %s --pid PID [OPTION]...\n\n"
               "Pauses a process to copy its memory, then scans or saves the copy, and writes a\n"
               "binary message. 'leakhound why' and 'leakhound dump' run this for you.\n\n"
               "Options:\n",
               program);
        lh_options_print(&syntax, stdout);
        return NULL;
    }
    if (words.list.count || options.pid < 1 || options.pid > INT_MAX)
        return lh_error_new(LH_USAGE, "it needs --pid, and takes only options");
    return answer(&arena, &options);
}

int main(int argc, char **argv)
{
    struct lh_error *error = run(argc, argv);
    int code = error ? (int)error->code : 0;
    return lh_exit_status(program, error) ? INSPECTION_FAILED_STATUS + code : 0;
}
