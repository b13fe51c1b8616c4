#include "cli/shared_options.h"

#include "proto/identity.h"
#include "proto/pb.h"

enum { DEFAULT_LIMIT = 20, DEFAULT_FRAMES = 5 };

#define NOT_GIVEN INT64_MIN
#define AT(field) offsetof(struct shared_values, field)

static const struct {
    enum shared_group group;
    struct lh_option option;
} shared[] = {
    {TAKES_PROCESSES, {"service", "NAME", LH_OPTION_TEXT, AT(service), "Only this service"}},
    {TAKES_PROCESSES, {"version", "VERSION", LH_OPTION_TEXT, AT(version), "Only this version"}},
    {TAKES_PROCESSES, {"pid", "PID", LH_OPTION_COUNT, AT(pid), "Only this process"}},
    {TAKES_NODES, {"node", "NAME", LH_OPTION_TEXT, AT(node), "Only this node"}},
    {TAKES_NODES,
     {"label", "KEY=VALUE", LH_OPTION_TEXTS, AT(labels), "Only nodes with this label; repeatable"}},
    {TAKES_TIMES,
     {"since", "TIME", LH_OPTION_TIME, AT(since_unix_ms),
      "From this time: 2h, yesterday, '2026-03-01 14:00'"}},
    {TAKES_TIMES,
     {"until", "TIME", LH_OPTION_TIME, AT(until_unix_ms),
      "Up to this time (default: the newest data)"}},
    {TAKES_PROBE,
     {"service", "NAME", LH_OPTION_TEXT, AT(probe_service),
      "The service to report as (default: the program's name)"}},
    {TAKES_PROBE,
     {"version", "VERSION", LH_OPTION_TEXT, AT(probe_version), "The version to report as"}},
    {TAKES_SAMPLING,
     {"as", "SERVICE", LH_OPTION_TEXT, AT(probe_service), "The service to report as"}},
    {TAKES_PROBE | TAKES_SAMPLING,
     {"exact", NULL, LH_OPTION_FLAG, AT(exact), "Record every allocation, which is slower"}},
    {TAKES_PROBE | TAKES_SAMPLING,
     {"sample-bytes", "SIZE", LH_OPTION_SIZE, AT(sample_bytes),
      "The mean bytes between samples (default: 512K)"}},
    {TAKES_SAMPLING,
     {"for", "DURATION", LH_OPTION_DURATION, AT(for_ms),
      "Stop after this long, even if the server is gone"}},
    {TAKES_PROBE,
     {"no-follow-exec", NULL, LH_OPTION_FLAG, AT(no_follow_exec),
      "Keep the probe out of the programs that it starts"}},
    {TAKES_ALL, {"all", NULL, LH_OPTION_FLAG, AT(all), "Include processes that have ended"}},
    {TAKES_KIND,
     {"kind", "KIND", LH_OPTION_TEXT, AT(kind), "heap (default), mmap, thread or managed"}},
    {TAKES_BY, {"by", "WHAT", LH_OPTION_TEXT, AT(by), "stack (default), function, module or size"}},
    {TAKES_LIMIT,
     {"limit", "N", LH_OPTION_COUNT, AT(limit), "List at most N (default: 20); 0 is all"}},
    {TAKES_FRAMES,
     {"frames", "N", LH_OPTION_COUNT, AT(frames),
      "Print N frames of a stack (default: 5); 0 is all"}},
    {TAKES_SYMBOLS,
     {"symbols", "PATH", LH_OPTION_TEXTS, AT(symbols),
      "A file or folder with a core's binaries; repeatable"}},
    {TAKES_CHECK, {"check", NULL, LH_OPTION_FLAG, AT(check), "Exit with 3 if there is a leak"}},
    {TAKES_JSON, {"json", NULL, LH_OPTION_FLAG, AT(json), "Print one JSON object"}},
};

struct shared_values shared_values_default(void)
{
    return (struct shared_values){.kind = "heap",
                                  .by = "stack",
                                  .pid = NOT_GIVEN,
                                  .since_unix_ms = NOT_GIVEN,
                                  .until_unix_ms = NOT_GIVEN,
                                  .sample_bytes = NOT_GIVEN,
                                  .for_ms = NOT_GIVEN,
                                  .limit = NOT_GIVEN,
                                  .frames = DEFAULT_FRAMES};
}

struct lh_error *shared_options_list(struct lh_arena *arena, unsigned groups, option_list *options)
{
    for (size_t i = 0; i < LH_COUNT(shared); i++)
        if (groups & shared[i].group)
            LH_TRY_ALLOC(LH_PUSH(arena, options, shared[i].option));
    return NULL;
}

static struct lh_error *check_selection(const struct shared_values *values, Lh__Selection *select)
{
    lh__selection__init(select);
    select->service = values->service;
    select->node = values->node;
    select->version = values->version;
    select->labels = values->labels.items;
    select->n_labels = values->labels.count;
    for (size_t i = 0; i < select->n_labels; i++)
        LH_TRY(lh_error_wrap(lh_label_check(select->labels[i]), "--label"));
    if (values->pid != NOT_GIVEN)
        LH_PB_SET(select, pid, values->pid);
    if (values->since_unix_ms != NOT_GIVEN)
        LH_PB_SET(select, since_unix_ms, values->since_unix_ms);
    if (values->until_unix_ms != NOT_GIVEN)
        LH_PB_SET(select, until_unix_ms, values->until_unix_ms);
    if (select->has_until_unix_ms && values->since_unix_ms > values->until_unix_ms)
        return lh_error_new(LH_USAGE, "--since is later than --until");
    return NULL;
}

static struct lh_error *check_probe(const struct shared_values *values,
                                    struct probe_settings *probe)
{
    *probe = (struct probe_settings){.service = values->probe_service,
                                     .version = values->probe_version,
                                     .sample_bytes = values->exact,
                                     .no_follow_exec = values->no_follow_exec};
    if (values->sample_bytes == NOT_GIVEN)
        return NULL;
    if (values->exact)
        return lh_error_new(LH_USAGE, "give --exact or --sample-bytes, not both");
    if (values->sample_bytes < 1)
        return lh_error_new(LH_USAGE, "--sample-bytes must be at least 1");
    probe->sample_bytes = values->sample_bytes;
    return NULL;
}

struct lh_error *shared_options_check(const struct shared_values *values,
                                      struct shared_options *options)
{
    int kind, by;
    LH_TRY(lh_error_wrap(lh_pb_enum_parse(&lh__grouping__descriptor, values->by, &by), "--by"));
    LH_TRY(lh_error_wrap(lh_pb_enum_parse(&lh__kind__descriptor, values->kind, &kind), "--kind"));
    *options = (struct shared_options){.kind = (Lh__Kind)kind,
                                       .by = (Lh__Grouping)by,
                                       .limit = DEFAULT_LIMIT,
                                       .is_limit_given = values->limit != NOT_GIVEN,
                                       .frames = (size_t)values->frames,
                                       .symbols = values->symbols,
                                       .all = values->all,
                                       .check = values->check,
                                       .json = values->json};
    if (options->is_limit_given)
        options->limit = (uint32_t)LH_MIN(values->limit, UINT32_MAX);
    LH_TRY(check_selection(values, &options->select));
    LH_TRY(check_probe(values, &options->probe));
    lh__sampling__init(&options->sampling);
    options->sampling.service = values->probe_service;
    if (options->probe.sample_bytes)
        LH_PB_SET(&options->sampling, sample_bytes, options->probe.sample_bytes);
    if (values->for_ms != NOT_GIVEN)
        LH_PB_SET(&options->sampling, for_ms, values->for_ms);
    return NULL;
}
