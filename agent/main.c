// leakhound-agent: its command line.
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>

#include "agent/agent.h"
#include "agent/join.h"
#include "base/clock.h"
#include "base/daemon.h"
#include "base/file.h"
#include "base/log.h"
#include "base/units.h"
#include "proto/endpoint.h"
#include "proto/identity.h"

static const char program[] = "leakhound-agent";

enum { SHORTEST_INTERVAL_MS = 10, LONGEST_INTERVAL_MS = 7 * LH_DAY_MS, NOT_GIVEN = -1 };

struct options {
    char *state, *server, *token, *name, *log_level;
    lh_texts labels, addresses;
    int64_t interval_ms, first_interval_ms, ready_fd;
    bool join_only, unaddressed, version;
};

#define FIELD(name) offsetof(struct options, name)

static const struct lh_option option_table[] = {
    {"state", "DIR", LH_OPTION_TEXT, FIELD(state),
     "Folder for credentials (default for root: /var/lib/leakhound/agent)"},
    {"server", "HOST:PORT", LH_OPTION_TEXT, FIELD(server), "The server, in place of the saved one"},
    {"join", "TOKEN", LH_OPTION_TEXT, FIELD(token),
     "Join first, unless already joined (default: $LEAKHOUND_JOIN_TOKEN)"},
    {"join-only", NULL, LH_OPTION_FLAG, FIELD(join_only), "Exit after joining"},
    {"name", "NODE", LH_OPTION_TEXT, FIELD(name), "The name to join as (default: the host's)"},
    {"label", "K=V", LH_OPTION_TEXTS, FIELD(labels), "Label this node; may be repeated"},
    {"address", "TEXT", LH_OPTION_TEXTS, FIELD(addresses),
     "Take only processes with this LEAKHOUND_AGENT or LEAKHOUND_HOME; may be repeated"},
    {"unaddressed", NULL, LH_OPTION_FLAG, FIELD(unaddressed),
     "With --address, also take processes that set neither"},
    {"interval", "D", LH_OPTION_DURATION, FIELD(interval_ms),
     "Time between snapshots (default: 60s)"},
    {"first-interval", "D", LH_OPTION_DURATION, FIELD(first_interval_ms),
     "Snapshot a young process this often, and less often as it ages"},
    {"ready-fd", "N", LH_OPTION_COUNT, FIELD(ready_fd),
     "Write a newline to this descriptor once the server has answered"},
    {"log-level", "L", LH_OPTION_TEXT, FIELD(log_level), "error, warning, info (default) or debug"},
    {"version", NULL, LH_OPTION_FLAG, FIELD(version), "Print the version"},
};

static const struct lh_command_line syntax = {option_table, LH_COUNT(option_table), false};

static void print_help(void)
{
    printf("Usage: %s [OPTION]...\n\n"
           "Finds the probed processes of this node, and sends their snapshots to the server.\n\n"
           "Options:\n",
           program);
    lh_options_print(&syntax, stdout);
    printf("\nExamples:\n"
           "  %1$s --server leaks.example.com:7421 --join TOKEN\n"
           "      Join and run. 'leakhound token' prints this command.\n"
           "  %1$s --label zone=eu-1 --interval 5m\n"
           "      Run on a node that has joined.\n",
           program);
}

static struct lh_error *check_interval(const char *name, int64_t interval_ms)
{
    if (interval_ms < SHORTEST_INTERVAL_MS || interval_ms > LONGEST_INTERVAL_MS)
        return lh_error_new(LH_USAGE, "--%s must be from %s to %s", name,
                            lh_format_duration(SHORTEST_INTERVAL_MS).text,
                            lh_format_duration(LONGEST_INTERVAL_MS).text);
    return NULL;
}

static struct lh_error *check_options(const struct options *options)
{
    if (options->join_only && !options->token)
        return lh_error_new(LH_USAGE, "--join-only needs --join TOKEN");
    struct lh_endpoint endpoint;
    if (options->server)
        LH_TRY(lh_error_wrap(lh_endpoint_parse(options->server, &endpoint), "--server"));
    for (size_t i = 0; i < options->labels.count; i++)
        LH_TRY(lh_error_wrap(lh_label_check(options->labels.items[i]), "--label"));
    LH_TRY(check_interval("interval", options->interval_ms));
    if (options->first_interval_ms != NOT_GIVEN)
        LH_TRY(check_interval("first-interval", options->first_interval_ms));
    if (options->ready_fd != NOT_GIVEN &&
        (options->ready_fd > INT_MAX || fcntl((int)options->ready_fd, F_GETFD) < 0))
        return lh_error_new(LH_USAGE, "--ready-fd: that descriptor is not open");
    return NULL;
}

static struct lh_error *serve(struct lh_arena *arena, struct options *options)
{
    enum lh_log_level level = LH_LOG_INFO;
    if (options->log_level)
        LH_TRY(lh_error_wrap(lh_log_parse_level(options->log_level, &level), "--log-level"));
    lh_log_init(program, level);
    lh_daemon_prepare();
    LH_AUTO(lh_close) int lock = -1;
    LH_TRY(lh_daemon_claim_state(arena, "agent", &options->state, &lock));
    struct agent_config config = {.labels = options->labels,
                                  .addresses = options->addresses,
                                  .interval_ms = options->interval_ms,
                                  .first_interval_ms = LH_MAX(options->first_interval_ms, 0),
                                  .ready_fd = (int)options->ready_fd};
    if (options->unaddressed || !config.addresses.count)
        LH_TRY_ALLOC(LH_PUSH(arena, &config.addresses, ""));
    struct join_request join = {options->state, options->server, options->token, options->name};
    LH_TRY(join_fleet(arena, &join, &config.credentials));
    // Any user can read a command line, and a token may be good for more nodes.
    if (options->token)
        memset(options->token, 'x', strlen(options->token));
    return options->join_only ? NULL : agent_run(&config);
}

static struct lh_error *run(int argc, char **argv)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    struct options options = {
        .interval_ms = LH_MINUTE_MS, .first_interval_ms = NOT_GIVEN, .ready_fd = NOT_GIVEN};
    struct lh_words words;
    LH_TRY(lh_options_parse(&arena, &syntax, argc, argv, &options, &words));
    if (words.wants_help) {
        print_help();
        return NULL;
    }
    if (options.version) {
        printf("%s %s\n", program, LH_VERSION);
        return NULL;
    }
    if (words.list.count)
        return lh_error_new(LH_USAGE, "it takes only options; see --help");
    char *token = getenv("LEAKHOUND_JOIN_TOKEN");
    if (!options.token && token && *token)
        options.token = token;
    LH_TRY(check_options(&options));
    return serve(&arena, &options);
}

int main(int argc, char **argv)
{
    return lh_exit_status(program, run(argc, argv));
}
