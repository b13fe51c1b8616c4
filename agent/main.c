// leakhound-agent: its command line.
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "agent/agent.h"
#include "agent/collect/counters/runtimes.h"
#include "agent/collect/crowd.h"
#include "agent/join.h"
#include "agent/spool/outbox.h"
#include "base/clock.h"
#include "base/config/config.h"
#include "base/daemon.h"
#include "base/file.h"
#include "base/log.h"
#include "base/units.h"
#include "proto/control.h"
#include "proto/endpoint.h"
#include "proto/identity.h"
#include "proto/token.h"

static const char program[] = "leakhound-agent";

#define DEFAULT_CONFIG "/etc/leakhound/agent.conf"
#define LARGEST_SPOOL_BYTES (64 * (int64_t)LH_GIB)
#define LONGEST_KEEP_MS (30 * LH_DAY_MS)

enum { SHORTEST_INTERVAL_MS = 10, LONGEST_INTERVAL_MS = 7 * LH_DAY_MS, NOT_GIVEN = -1 };

struct options {
    char *config, *state, *server, *token, *name, *log_level, *spool_folder;
    lh_texts labels, addresses;
    int64_t interval_ms, first_interval_ms, ready_fd, spool_bytes, brief_processes;
    bool join_only, unaddressed, dotnet_counters, version;
    struct policy policy;
    struct systemd systemd;
    struct shelf_config dumps;
};

#define FIELD(name) offsetof(struct options, name)

static const struct lh_option option_table[] = {
    {"config", "FILE", LH_OPTION_TEXT, FIELD(config),
     "Read options from this INI file (default for root: " DEFAULT_CONFIG ")"},
    {"state", "DIR", LH_OPTION_TEXT, FIELD(state),
     "Folder for its state (default for root: /var/lib/leakhound/agent)"},
    {"server", "HOST:PORT", LH_OPTION_TEXT, FIELD(server),
     "The server, or several with commas between, in place of what is saved"},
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
    {"spool-folder", "DIR", LH_OPTION_TEXT, FIELD(spool_folder),
     "Where reports wait for the server (default: spool, in the state folder)"},
    {"spool-size", "SIZE", LH_OPTION_SIZE, FIELD(spool_bytes),
     "The most that may wait there; then the oldest are dropped (default: 256M)"},
    {"brief-processes", "N", LH_OPTION_COUNT, FIELD(brief_processes),
     "Report this many young processes of a service in 10 hours; count the rest (default: 64)"},
    {RUNTIMES_KEY, NULL, LH_OPTION_FLAG, FIELD(dotnet_counters),
     "Read the managed heap's counters from each .NET process"},
    {POLICY_ATTACH_KEY, NULL, LH_OPTION_FLAG, FIELD(policy.allows[POLICY_ATTACH]),
     "Let the server load the probe into running processes, and set their rates"},
    {POLICY_ENABLE_KEY, NULL, LH_OPTION_FLAG, FIELD(policy.allows[POLICY_ENABLE]),
     "Let the server add the probe to systemd units"},
    {POLICY_DUMP_KEY, NULL, LH_OPTION_FLAG, FIELD(policy.allows[POLICY_DUMP]),
     "Let the server and triggers dump processes; their memory then leaves the node"},
    {POLICY_WHY_KEY, NULL, LH_OPTION_FLAG, FIELD(policy.allows[POLICY_WHY]),
     "Let the server pause a process, and have its heap scanned here"},
    {POLICY_HEAP_GRAPH_KEY, NULL, LH_OPTION_FLAG, FIELD(policy.allows[POLICY_HEAP_GRAPH]),
     "Let the server pause a .NET process for its heap graph, which is read here"},
    {POLICY_SECCOMP_FILTER_KEY, NULL, LH_OPTION_FLAG, FIELD(policy.allows[POLICY_SECCOMP_FILTER]),
     "Attach under a seccomp filter too, which may kill the process"},
    {POLICY_MIN_SAMPLE_BYTES_KEY, "SIZE", LH_OPTION_SIZE, FIELD(policy.min_sample_bytes),
     "The densest sampling that the server may order (default: 1, which is exact)"},
    {"dump-folder", "DIR", LH_OPTION_TEXT, FIELD(dumps.folder),
     "Where dumps wait to be fetched (default: dumps, in the state folder)"},
    {"keep-dumps", "D", LH_OPTION_DURATION, FIELD(dumps.keep_ms),
     "Remove a dump this long after it was taken (default: 24h)"},
    {"max-dumps", "N", LH_OPTION_COUNT, FIELD(dumps.most_dumps),
     "Keep this many of people's dumps, and as many of triggers' (default: 4)"},
    {"unit-folder", "DIR", LH_OPTION_TEXT, FIELD(systemd.unit_folder),
     "Where drop-ins go (default: " SYSTEMD_UNIT_FOLDER ")"},
    {"systemctl", "PROGRAM", LH_OPTION_TEXT, FIELD(systemd.systemctl),
     "The systemctl to run (default: the one in PATH)"},
    {"ready-fd", "N", LH_OPTION_COUNT, FIELD(ready_fd),
     "Write a newline to this descriptor once the server has answered"},
    {"log-level", "L", LH_OPTION_TEXT, FIELD(log_level), "error, warning, info (default) or debug"},
    {"version", NULL, LH_OPTION_FLAG, FIELD(version), "Print the version"},
};

static struct lh_error *check_interval(int64_t interval_ms)
{
    if (interval_ms < SHORTEST_INTERVAL_MS || interval_ms > LONGEST_INTERVAL_MS)
        return lh_error_new(LH_USAGE, "it must be from %s to %s",
                            lh_format_duration(SHORTEST_INTERVAL_MS).text,
                            lh_format_duration(LONGEST_INTERVAL_MS).text);
    return NULL;
}

static struct lh_error *check_option(const struct lh_option *option, const void *field)
{
    const int64_t *number = field;
    char *const *text = field;
    const lh_texts *texts = field;
    switch (option->offset) {
    case FIELD(server):
        return lh_endpoint_list_parse(*text, &(struct lh_endpoint_list){0});
    case FIELD(log_level):
        return lh_log_parse_level(*text, &(enum lh_log_level){0});
    case FIELD(labels):
        return lh_label_check(texts->items[texts->count - 1]);
    case FIELD(interval_ms):
    case FIELD(first_interval_ms):
        return check_interval(*number);
    case FIELD(dumps.keep_ms):
        if (*number < LH_SECOND_MS || *number > LONGEST_KEEP_MS)
            return lh_error_new(LH_USAGE, "it must be from 1 s to %s",
                                lh_format_duration(LONGEST_KEEP_MS).text);
        return NULL;
    case FIELD(dumps.most_dumps):
        if (*number < 1 || *number > LH_MAX_DUMPS)
            return lh_error_new(LH_USAGE, "it must be from 1 to %d", LH_MAX_DUMPS);
        return NULL;
    case FIELD(dumps.folder):
    case FIELD(spool_folder):
        return **text ? NULL : lh_error_new(LH_USAGE, "the path is empty");
    case FIELD(spool_bytes):
        if (*number < OUTBOX_FEWEST_BYTES || *number > LARGEST_SPOOL_BYTES)
            return lh_error_new(LH_USAGE, "it must be from %s to %s",
                                lh_format_size(OUTBOX_FEWEST_BYTES).text,
                                lh_format_size(LARGEST_SPOOL_BYTES).text);
        return NULL;
    case FIELD(brief_processes):
        if (*number < 1 || *number > CROWD_MOST_ALLOWANCE)
            return lh_error_new(LH_USAGE, "it must be from 1 to %d", CROWD_MOST_ALLOWANCE);
        return NULL;
    case FIELD(policy.min_sample_bytes):
        return lh_sample_bytes_check(*number);
    case FIELD(systemd.unit_folder):
        return **text == '/' ? NULL : lh_error_new(LH_USAGE, "the path must start with /");
    case FIELD(ready_fd):
        if (*number > INT_MAX || fcntl((int)*number, F_GETFD) < 0)
            return lh_error_new(LH_USAGE, "that descriptor is not open");
        return NULL;
    default:
        return NULL;
    }
}

static const struct lh_command_line syntax = {
    .options = option_table, .option_count = LH_COUNT(option_table), .check = check_option};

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
           "      Run on a node that has joined.\n"
           "  %1$s --config agent.conf\n"
           "      Take options from lines such as 'allow-attach = yes'. Flags override them.\n",
           program);
}

static struct lh_error *read_config(struct lh_arena *arena, const struct lh_words *words,
                                    struct options *options)
{
    static const char *const not_keys[] = {"config", "join-only", "ready-fd", "version", NULL};
    static const struct lh_config_syntax file_syntax = {&syntax, "agent", not_keys};
    const char *path = lh_config_choose(options->config, DEFAULT_CONFIG);
    if (!path)
        return NULL;
    const char *given_token = options->token;
    LH_TRY(lh_config_read(arena, &file_syntax, path, words, options));
    return options->token != given_token ? lh_file_check_private(path) : NULL;
}

/// For refusals, whose reader is on another machine and knows nothing of our working folder.
static struct lh_error *name_config(struct lh_arena *arena, const char *given, const char **path)
{
    char folder[PATH_MAX];
    *path = given || geteuid() != 0 ? given : DEFAULT_CONFIG;
    if (given && *given != '/' && getcwd(folder, sizeof folder))
        LH_TRY_ALLOC(*path = lh_arena_printf(arena, "%s/%s", folder[1] ? folder : "", given));
    return NULL;
}

/// Fails only if another agent has the folder. Other trouble is the outbox's to tell of.
static struct lh_error *claim_spool(struct lh_arena *arena, struct options *options, int *lock)
{
    if (!options->spool_folder)
        LH_TRY_ALLOC(options->spool_folder = lh_arena_printf(arena, "%s/spool", options->state));
    char *path = lh_arena_printf(arena, "%s/spool.lock", options->spool_folder);
    LH_TRY_ALLOC(path);
    lh_error_free(lh_folder_make(options->spool_folder));
    struct lh_error *err = lh_file_lock(path, lock);
    if (err && err->code == LH_UNAVAILABLE)
        return lh_error_wrap(err, "each agent needs a --spool-folder of its own");
    lh_error_free(err);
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
    LH_AUTO(lh_close) int spool_lock = -1;
    LH_TRY(claim_spool(arena, options, &spool_lock));
    signal(SIGXFSZ, SIG_IGN); // a limit on the size of files is one more full disk
    struct agent_config config = {.state_folder = options->state,
                                  .spool_folder = options->spool_folder,
                                  .spool_bytes = options->spool_bytes,
                                  .labels = options->labels,
                                  .addresses = options->addresses,
                                  .interval_ms = options->interval_ms,
                                  .first_interval_ms = LH_MAX(options->first_interval_ms, 0),
                                  .ready_fd = (int)options->ready_fd,
                                  .brief_processes = options->brief_processes,
                                  .reads_dotnet_counters = options->dotnet_counters,
                                  .policy = options->policy,
                                  .systemd = options->systemd,
                                  .dumps = options->dumps};
    if (!config.dumps.folder)
        LH_TRY_ALLOC(config.dumps.folder = lh_arena_printf(arena, "%s/dumps", options->state));
    LH_TRY(name_config(arena, options->config, &config.policy.config_path));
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
    struct options options = {.interval_ms = LH_MINUTE_MS,
                              .first_interval_ms = NOT_GIVEN,
                              .ready_fd = NOT_GIVEN,
                              .spool_bytes = OUTBOX_USUAL_BYTES,
                              .brief_processes = CROWD_USUAL_ALLOWANCE,
                              .systemd = {SYSTEMD_UNIT_FOLDER, "systemctl"},
                              .dumps = {.keep_ms = LH_DAY_MS, .most_dumps = SHELF_USUAL_DUMPS}};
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
    LH_TRY(read_config(&arena, &words, &options));
    char *token = getenv("LEAKHOUND_JOIN_TOKEN");
    if (!options.token && token && *token)
        options.token = token;
    if (options.join_only && !options.token)
        return lh_error_new(LH_USAGE, "--join-only needs --join TOKEN");
    return serve(&arena, &options);
}

int main(int argc, char **argv)
{
    return lh_exit_status(program, lh_token_blot_error(run(argc, argv)));
}
