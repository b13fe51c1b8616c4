#include "server/ingest/check.h"

#include <inttypes.h>

#include "base/calendar.h"
#include "base/text.h"
#include "proto/checks.h"
#include "proto/dump.h"
#include "proto/identity.h"
#include "proto/sample.h"
#include "proto/snapshot.h"
#include "proto/trigger.h"

enum { MAX_TEXT_BYTES = 512, MAX_STACKS = LH_MAX_ROWS };

#define MOST_TALLIED (INT64_C(1) << 43) // so that the sum over a million nodes fits

static struct lh_error *check_text(const char *what, char *text)
{
    return lh_check_text(what, text, MAX_TEXT_BYTES);
}

struct lh_error *hello_check(Lh__Hello *hello)
{
    LH_TRY(check_text("the version", hello->version));
    LH_TRY(check_text("the boot id", hello->boot));
    if (hello->n_labels > REPORT_MAX_LABELS)
        return lh_error_new(LH_LIMIT, "a node may have %d labels, not %zu", REPORT_MAX_LABELS,
                            hello->n_labels);
    for (size_t i = 0; i < hello->n_labels; i++)
        LH_TRY(lh_label_check(hello->labels[i]));
    return NULL;
}

static struct lh_error *check_process(Lh__ProcessReport *process)
{
    LH_TRY(check_text("its service", process->service));
    LH_TRY(check_text("its version", process->version));
    LH_TRY(check_text("its command", process->command));
    LH_TRY(check_text("its reason", process->reason));
    LH_TRY(check_text("its runtime", process->runtime));
    LH_TRY(check_text("its runtime's reason", process->runtime_reason));
    LH_TRY(check_text("its exit reason", process->exit_reason));
    LH_TRY(lh_check_range("its pid", process->pid, INT32_MAX));
    LH_TRY(lh_check_range("its mode", process->mode, LH__MODE__EXACT));
    LH_TRY(lh_check_range("its coverage", process->coverage, LH__COVERAGE__NONE));
    LH_TRY(lh_check_range("its gap", process->gap, LH__GAP__SAMPLING_OFF));
    LH_TRY(lh_check_range("its start", process->started_unix_ms, LH_LATEST_UNIX_MS));
    LH_TRY(lh_check_range("its probe's start", process->observed_since_unix_ms, LH_LATEST_UNIX_MS));
    LH_TRY(lh_check_range("its last size", process->last_resident_bytes, LH_MOST_READING));
    return lh_check_range("its end", process->ended_unix_ms, LH_LATEST_UNIX_MS);
}

static struct lh_error *check_counters(const Lh__CounterReport *counters,
                                       struct sample_outline *outline)
{
    LH_TRY(lh_check_range("a counter's time", counters->time_unix_ms, LH_LATEST_UNIX_MS));
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
    struct lh_sample sample;
    LH_TRY(lh_sample_unpack(&scratch, lh_bytes_of_pb(counters->body), &sample));
    *outline = sample_outline_of(&sample);
    return NULL;
}

static struct lh_error *check_firing(Lh__FiringReport *firing)
{
    LH_TRY(check_text("its service", firing->service));
    LH_TRY(check_text("its reason", firing->reason));
    LH_TRY(check_text("why it has no dump", firing->dump_failure));
    if (firing->dump)
        LH_TRY(lh_dump_name_parse(firing->dump, &(struct lh_dump_name){""}));
    LH_TRY(lh_check_range("its time", firing->time_unix_ms, LH_LATEST_UNIX_MS));
    LH_TRY(lh_check_range("its pid", firing->pid, INT32_MAX));
    LH_TRY(lh_check_range("its count of processes", firing->processes, INT32_MAX));
    const int64_t sizes[] = {firing->private_bytes, firing->threshold_bytes, firing->rise_bytes,
                             firing->limit_bytes};
    for (size_t i = 0; i < LH_COUNT(sizes); i++)
        LH_TRY(lh_check_range("a size", sizes[i], LH_MOST_READING));
    return NULL;
}

static struct lh_error *check_triggers(const Lh__Report *report)
{
    enum { MOST_HOLDING_BYTES = 32 * LH_KIB };
    const Lh__TriggerHolding *holding = report->triggers;
    if (report->n_firings > LH_MAX_REPORTED_FIRINGS)
        return lh_error_new(LH_LIMIT, "a report may have %d firings", LH_MAX_REPORTED_FIRINGS);
    if (holding && (holding->n_held + holding->n_ignored > LH_MAX_TRIGGERS ||
                    lh__trigger_holding__get_packed_size(holding) > MOST_HOLDING_BYTES))
        return lh_error_new(LH_LIMIT, "its list of triggers is too long");
    for (size_t i = 0; holding && i < holding->n_ignored; i++)
        LH_TRY(check_text("the reason to ignore a trigger", holding->ignored[i]->reason));
    for (size_t i = 0; i < report->n_firings; i++)
        LH_TRY(lh_error_wrap(check_firing(report->firings[i]), "a firing"));
    return NULL;
}

static struct lh_error *check_left_out(Lh__LeftOut *count)
{
    LH_TRY(check_text("its service", count->service));
    LH_TRY(lh_check_range("its start", count->since_unix_ms, LH_LATEST_UNIX_MS));
    LH_TRY(lh_check_range("its number", count->processes, UINT32_MAX));
    return lh_check_range("its number of failures", count->failures, count->processes);
}

struct lh_error *report_check(struct lh_arena *arena, const char *node, Lh__Report *report,
                              struct checked_report *checked)
{
    *checked = (struct checked_report){.node = node, .report = report};
    for (size_t i = 0; i < report->n_processes; i++)
        LH_TRY(lh_error_wrap(check_process(report->processes[i]), "process %" PRId64,
                             report->processes[i]->pid));
    LH_TRY_ALLOC(checked->outlines = LH_NEW(arena, struct sample_outline, report->n_counters));
    for (size_t i = 0; i < report->n_counters; i++)
        LH_TRY(check_counters(report->counters[i], &checked->outlines[i]));
    if (report->inventory)
        LH_TRY(lh_check_range("the inventory's time", report->inventory->time_unix_ms,
                              LH_LATEST_UNIX_MS));
    LH_TRY(
        lh_check_range("the count of dropped snapshots", report->dropped_snapshots, MOST_TALLIED));
    LH_TRY(lh_check_range("the spool's backlog", report->backlog_bytes, MOST_TALLIED));
    LH_TRY(lh_check_range("the spool's backlog", report->backlog_snapshots, MOST_TALLIED));
    LH_TRY(check_text("the spool's problem", report->spool_problem));
    LH_TRY(check_triggers(report));
    for (size_t i = 0; i < report->n_left_out; i++)
        LH_TRY(lh_error_wrap(check_left_out(report->left_out[i]), "a count of processes left out"));
    if (!report->stacks)
        return NULL;
    if (report->stacks->n_stacks > MAX_STACKS)
        return lh_error_new(LH_LIMIT, "a report may have %d stacks, not %zu", MAX_STACKS,
                            report->stacks->n_stacks);
    for (size_t i = 0; i < report->stacks->n_modules; i++)
        lh_text_clean(report->stacks->modules[i]->path);
    return lh_stack_table_read(arena, report->stacks, &checked->stacks);
}
