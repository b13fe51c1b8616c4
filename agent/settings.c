#include "agent/settings.h"

#include <fcntl.h>
#include <limits.h>

#include "agent/collect/counters/runtimes.h"
#include "agent/collect/crowd.h"
#include "agent/spool/outbox.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/units.h"
#include "proto/control.h"
#include "proto/endpoint.h"
#include "proto/identity.h"
#include "proto/token.h"

#define LARGEST_SPOOL_BYTES (64 * (int64_t)LH_GIB)
#define LONGEST_KEEP_MS (30 * LH_DAY_MS)

enum { SHORTEST_INTERVAL_MS = 10, LONGEST_INTERVAL_MS = 7 * LH_DAY_MS };

#define FIELD(name) offsetof(struct agent_settings, name)

static const struct lh_option option_table[] = {
    LH_CONFIG_OPTIONS(AGENT_CONFIG_PATH),
    {"state", "DIR", LH_OPTION_TEXT, FIELD(state),
     "Folder for its state (default for root: /var/lib/leakhound/agent)"},
    {"server", "HOST:PORT", LH_OPTION_TEXT, FIELD(server),
     "The server, or several with commas between, in place of what is saved"},
    {"join", "TOKEN", LH_OPTION_TEXT, FIELD(token),
     "Join first, unless already joined (default: $LEAKHOUND_JOIN_TOKEN)"},
    {"join-only", NULL, LH_OPTION_FLAG, FIELD(join_only), "Exit after joining"},
    {"name", "NODE", LH_OPTION_TEXT, FIELD(name), "The name to join as (default: the host's)"},
    {"label", "K=V", LH_OPTION_TEXTS, FIELD(labels),
     "Label this node; may be repeated (default: $LEAKHOUND_LABELS)"},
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
     "Keep this much of undelivered reports; then drop the oldest (default: 256M)"},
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
    LH_CLOSING_OPTIONS,
};

static struct lh_error *check_interval(int64_t interval_ms)
{
    if (interval_ms < SHORTEST_INTERVAL_MS || interval_ms > LONGEST_INTERVAL_MS)
        return lh_error_new(LH_USAGE, "it must be from %s to %s",
                            lh_format_duration(SHORTEST_INTERVAL_MS).text,
                            lh_format_duration(LONGEST_INTERVAL_MS).text);
    return NULL;
}

static struct lh_error *check_last_label(const lh_texts *labels)
{
    if (labels->count > AGENT_MOST_LABELS)
        return lh_error_new(LH_USAGE, "a node may have at most %d", AGENT_MOST_LABELS);
    return lh_label_check(labels->items[labels->count - 1]);
}

static struct lh_error *check_option(const struct lh_option *option, const void *field)
{
    const int64_t *number = field;
    char *const *text = field;
    const lh_texts *texts = field;
    switch (option->offset) {
    case FIELD(server):
        return lh_endpoint_list_parse(*text, &(struct lh_endpoint_list){0});
    case FIELD(common.log_level):
        return lh_log_parse_level(*text, &(enum lh_log_level){0});
    case FIELD(token):
        return lh_token_parse(*text, &(struct lh_token){0});
    case FIELD(name):
        return lh_name_check(*text);
    case FIELD(labels):
        return check_last_label(texts);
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

static const struct lh_command_line command_line = {
    .options = option_table, .option_count = LH_COUNT(option_table), .check = check_option};

static struct lh_error *complete(void *values, const void *without_file, const char *path)
{
    const struct agent_settings *settings = values, *before = without_file;
    if (settings->join_only && !settings->token)
        return lh_error_new(LH_USAGE, "--join-only needs --join TOKEN");
    return settings->token != before->token ? lh_file_check_private(path) : NULL;
}

static bool is_secret(const char *key, LH_UNUSED const char *value)
{
    return strcmp(key, "join") == 0;
}

static const struct agent_settings defaults = {
    .common.log_level = "info",
    .interval_ms = LH_MINUTE_MS,
    .ready_fd = -1,
    .spool_bytes = OUTBOX_USUAL_BYTES,
    .brief_processes = CROWD_USUAL_ALLOWANCE,
    .policy.min_sample_bytes = 1,
    .systemd = {SYSTEMD_UNIT_FOLDER, "systemctl"},
    .dumps = {.keep_ms = LH_DAY_MS, .most_dumps = SHELF_USUAL_DUMPS},
};

static const char *const not_keys[] = {"config",   "check-config", "join-only",
                                       "ready-fd", "version",      NULL};

static const char *const reloadable[] = {
    // clang-format off
    "server", "join", "name", "label", "interval", "first-interval", "spool-size",
    "brief-processes", RUNTIMES_KEY, POLICY_ATTACH_KEY, POLICY_ENABLE_KEY, POLICY_DUMP_KEY,
    POLICY_WHY_KEY, POLICY_HEAP_GRAPH_KEY, POLICY_SECCOMP_FILTER_KEY, POLICY_MIN_SAMPLE_BYTES_KEY,
    "keep-dumps", "max-dumps", "log-level", NULL,
    // clang-format on
};

const struct lh_program agent_program = {
    .name = "leakhound-agent",
    .summary = "Send this node's snapshots and counters to the server",
    .description = "It finds the probed processes by itself, dials out, and listens on no port.",
    .examples = {{"Join a fleet; 'leakhound token' prints this command",
                  "leakhound-agent --server leaks.example.com:7421 --join TOKEN"},
                 {"Run on a node that has joined",
                  "leakhound-agent --label zone=eu-1 --interval 5m"},
                 {"Check an edited file before a reload", "leakhound-agent --check-config"}},
    .syntax = {&command_line, "agent", not_keys, is_secret},
    .config_path = AGENT_CONFIG_PATH,
    .reloadable = reloadable,
    .spellings = {{"label", "LEAKHOUND_LABELS"}, {"join", AGENT_TOKEN_VARIABLE}},
    .defaults = &defaults,
    .settings_bytes = sizeof defaults,
    .complete = complete,
    .censor = lh_token_blot_error,
};
