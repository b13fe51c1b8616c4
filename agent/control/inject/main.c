// leakhound-attach: its command line. The agent runs it, so that no ptrace happens in the agent.
#include <endian.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>

#include "agent/control/inject/attach.h"
#include "base/clock.h"
#include "base/daemon.h"
#include "base/options.h"
#include "base/text.h"
#include "proto/control.h"

static const char program[] = "leakhound-attach";

struct options {
    char *probe, *service, *version, *addressee;
    int64_t pid, sample_bytes, deadline_boot_ms, timeout_ms;
    bool allows_seccomp_filter;
};

#define FIELD(name) offsetof(struct options, name)

static const struct lh_option option_table[] = {
    {"pid", "PID", LH_OPTION_COUNT, FIELD(pid), "The process"},
    {"probe", "PATH", LH_OPTION_TEXT, FIELD(probe), "libleakhound.so"},
    {"service", "NAME", LH_OPTION_TEXT, FIELD(service), "Its service (default: its command)"},
    {"version", "V", LH_OPTION_TEXT, FIELD(version), "Its release"},
    {"addressee", "HEX16", LH_OPTION_TEXT, FIELD(addressee),
     "The agent that takes it (default: the node's own)"},
    {"sample-bytes", "N", LH_OPTION_SIZE, FIELD(sample_bytes),
     "Mean bytes between samples (default: 512K)"},
    {"deadline-boot-ms", "T", LH_OPTION_COUNT, FIELD(deadline_boot_ms),
     "Stop sampling at this time since boot"},
    {"timeout", "D", LH_OPTION_DURATION, FIELD(timeout_ms),
     "How long to look for a safe point (default: 5s)"},
    {"allow-seccomp-filter", NULL, LH_OPTION_FLAG, FIELD(allows_seccomp_filter),
     "Attach even if it has a seccomp filter"},
};

static const struct lh_command_line syntax = {.options = option_table,
                                              .option_count = LH_COUNT(option_table)};

static struct lh_error *copy_name(const char *option, const char *text, char *name, size_t size)
{
    if (text && strlen(text) >= size)
        return lh_error_new(LH_USAGE, "--%s is longer than %zu bytes", option, size - 1);
    snprintf(name, size, "%s", text ? text : "");
    return NULL;
}

static struct lh_error *make_request(const struct options *options, struct late_request *request)
{
    uint64_t addressee = 0;
    if (options->addressee &&
        (strlen(options->addressee) != 2 * sizeof addressee ||
         !lh_hex_decode(options->addressee, sizeof addressee, (uint8_t *)&addressee)))
        return lh_error_new(LH_USAGE, "--addressee must be 16 hex digits");
    if (options->sample_bytes > LEDGER_MAX_SAMPLE_BYTES)
        return lh_error_new(LH_USAGE, "--sample-bytes must be at most 1G");
    *request = (struct late_request){.magic = LATE_MAGIC,
                                     .addressee = be64toh(addressee),
                                     .deadline_boot_ms = options->deadline_boot_ms,
                                     .sample_bytes = (uint32_t)options->sample_bytes};
    struct ledger_names *names = &request->names;
    LH_TRY(copy_name("service", options->service, names->service, sizeof names->service));
    return copy_name("version", options->version, names->version, sizeof names->version);
}

static struct lh_error *run(int argc, char **argv)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    struct options options = {.sample_bytes = LH_DEFAULT_SAMPLE_BYTES,
                              .timeout_ms = 5 * LH_SECOND_MS};
    struct lh_words words;
    LH_TRY(lh_options_parse(&arena, &syntax, argc, argv, &options, &words));
    if (words.wants_help) {
        printf("Usage: %s --pid PID --probe PATH [OPTION]...\n\n"
               "Loads the probe into a running process. 'leakhound attach' runs this for you.\n\n"
               "Options:\n",
               program);
        lh_options_print(&syntax, stdout);
        return NULL;
    }
    if (words.list.count || options.pid < 1 || options.pid > INT_MAX || !options.probe)
        return lh_error_new(LH_USAGE, "it needs --pid and --probe, and takes only options");
    char probe_path[PATH_MAX];
    if (!realpath(options.probe, probe_path))
        return lh_error_errno(errno, "the probe %s", options.probe);
    struct attach_order order = {.pid = (pid_t)options.pid,
                                 .probe_path = probe_path,
                                 .timeout_ms = options.timeout_ms,
                                 .allows_seccomp_filter = options.allows_seccomp_filter};
    LH_TRY(make_request(&options, &order.request));
    return lh_error_wrap(attach(&order), "cannot attach to process %d", order.pid);
}

int main(int argc, char **argv)
{
    return lh_exit_status(program, run(argc, argv));
}
