#include "agent/collect/watch.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "agent/collect/perf_map.h"
#include "agent/collect/service/service.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/random.h"

// A row's share of the last snapshot, and of reading the next.
enum { BYTES_A_ROW = 256, BYTES_A_DISK_BLOCK = 512 };

static const struct lh_module *identify(void *context, const char *path, struct lh_bytes build_id)
{
    const struct opened_ledger *ledger = context;
    return module_set_identify(ledger->modules, path, build_id);
}

struct lh_error *opened_ledger_create(int fd, struct memfd_facts file,
                                      struct opened_ledger **ledger)
{
    *ledger = malloc(sizeof **ledger);
    if (!*ledger) {
        lh_close(&fd);
        return lh_error_no_memory();
    }
    **ledger = (struct opened_ledger){.fd = fd, .file = file, .number = -1};
    struct ledger_reader *reader = NULL;
    LH_TRY(ledger_reader_create(fd, identify, *ledger, &reader));
    (*ledger)->reader = reader;
    return NULL;
}

void opened_ledger_destroy(struct opened_ledger *ledger)
{
    if (ledger)
        ledger_reader_destroy(ledger->reader);
    free(ledger);
}

static void take_identity(struct watch *watch)
{
    struct ledger_identity *identity = &watch->identity;
    const struct process *process = &watch->process;
    if (watch->ledger->reader)
        *identity = *ledger_identity(watch->ledger->reader);
    else
        identity->instance = lh_random();
    if (!*identity->command)
        snprintf(identity->command, sizeof identity->command, "%s", process->command);
    if (*identity->service)
        return;
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    snprintf(identity->service, sizeof identity->service, "%s",
             service_of_process(&arena, process->pid, identity->command));
}

static void take_ledger(struct watch *watch, struct opened_ledger *ledger)
{
    watch->ledger = ledger;
    ledger->modules = watch->modules;
    if (ledger->reader)
        ledger_use_perf_map(ledger->reader, watch->perf_map);
}

struct watch *watch_create(struct modules *modules, struct meter *meter, struct process process,
                           struct opened_ledger *ledger)
{
    struct watch *watch = calloc(1, sizeof *watch);
    if (watch) {
        watch->process = process;
        watch->perf_map = perf_map_create(&watch->process);
    }
    if (!watch || !watch->perf_map || !(watch->modules = module_set_create(modules, &process))) {
        perf_map_destroy(watch ? watch->perf_map : NULL);
        process_deinit(&process);
        opened_ledger_destroy(ledger);
        free(watch);
        return NULL;
    }
    take_ledger(watch, ledger);
    watch->last_age_ms = -1;
    watch->gauge.meter = meter;
    take_identity(watch);
    // The kernel's start time is coarse, and unknown for a process that had already gone.
    int64_t *started = &watch->process.started_unix_ms;
    int64_t observed = watch->identity.observed_since_unix_ms;
    if (!*started || (observed && observed < *started))
        *started = observed ? observed : lh_now_unix_ms();
    return watch;
}

void watch_destroy(struct watch *watch)
{
    if (!watch)
        return;
    opened_ledger_destroy(watch->ledger);
    module_set_destroy(watch->modules);
    perf_map_destroy(watch->perf_map);
    gauge_deinit(&watch->gauge);
    process_deinit(&watch->process);
    free(watch);
}

void watch_replace_ledger(struct watch *watch, struct opened_ledger *ledger)
{
    opened_ledger_destroy(watch->ledger);
    take_ledger(watch, ledger);
    watch->identity.generation = ledger_identity(ledger->reader)->generation;
}

void watch_drop_reader(struct watch *watch)
{
    ledger_reader_destroy(watch->ledger->reader);
    watch->ledger->reader = NULL;
    module_set_destroy(watch->modules);
    watch->modules = NULL;
    perf_map_destroy(watch->perf_map);
    watch->perf_map = NULL;
}

enum memfd_hold watch_hold(struct watch *watch)
{
    return memfd_hold(watch->process.pid, watch->ledger->file.inode, &watch->ledger->number);
}

bool watch_is_superseded(struct watch *watch)
{
    struct ledger_status status = {0};
    if (watch->ledger->reader)
        lh_error_free(ledger_read_status(watch->ledger->reader, &status));
    return status.superseded;
}

size_t watch_held_bytes(const struct watch *watch)
{
    if (!watch->ledger->reader)
        return 0;
    size_t bytes = watch->most_rows * BYTES_A_ROW + module_set_bytes(watch->modules) +
                   ledger_held_bytes(watch->ledger->reader);
    struct stat file;
    if (watch->fate != WATCH_RUNNING && fstat(watch->ledger->fd, &file) == 0)
        bytes += (size_t)file.st_blocks * BYTES_A_DISK_BLOCK;
    return bytes;
}

struct lh_error *watch_read(struct watch *watch, struct compact_snapshot *snapshot)
{
    LH_TRY(ledger_read_snapshot(watch->ledger->reader, lh_now_unix_ms(), lh_now_boot_ms(),
                                watch->last_age_ms + 1, snapshot));
    struct lh_snapshot *taken = &snapshot->heading;
    watch->last_age_ms = taken->age_ms;
    watch->most_rows = LH_MAX(watch->most_rows, taken->row_count);
    int64_t sample_bytes = ledger_read_order(watch->ledger->reader, lh_now_boot_ms()).sample_bytes;
    if (sample_bytes && !taken->sample_bytes) // it is on, but has yet to wake
        taken->resumed_age_ms = taken->age_ms;
    if (!sample_bytes || !taken->sample_bytes)
        taken->sample_bytes = sample_bytes;
    taken->paused = !sample_bytes;
    if (sample_bytes <= 1)
        watch->mode = sample_bytes == 1 ? LH__MODE__EXACT : LH__MODE__OFF;
    else
        watch->mode = LH__MODE__SAMPLED;
    return NULL;
}

static struct lh_error *describe_coverage(struct watch *watch, struct lh_arena *arena,
                                          struct observation *observation)
{
    Lh__ProcessReport *report = &observation->process;
    if (!observation->snapshot) {
        report->coverage = LH__COVERAGE__NONE;
        report->reason = watch->fault;
        LH_PB_SET(report, gap, LH__GAP__PROBE_BLOCKED);
        return NULL;
    }
    watch->coverage.was_attached = watch->identity.attached;
    if (observation->counters) {
        coverage_examine(&watch->coverage, watch->process.pid);
        watch->coverage.is_dotnet = watch->gauge.is_dotnet;
        watch->coverage.has_managed_counters =
            watch->gauge.runtime && !runtime_reason(watch->gauge.runtime);
        watch->coverage.private_bytes = watch->gauge.sizes.private_bytes;
    }
    return coverage_judge(&watch->coverage, observation->snapshot, arena, report);
}

static void explain_end(struct watch *watch, const struct compact_snapshot *snapshot)
{
    watch->is_explained = true;
    if (watch->fate == WATCH_REPLACED) {
        watch->ending.reason = (struct lh_label){"exec"};
        return;
    }
    watch->ending = gauge_explain_end(&watch->gauge, &watch->process);
    if (!*watch->ending.reason.text && snapshot && snapshot->heading.final)
        watch->ending.reason = (struct lh_label){"exit"};
}

struct lh_error *watch_describe(struct watch *watch, const struct compact_snapshot *snapshot,
                                struct lh_arena *arena, struct observation *observation)
{
    *observation = (struct observation){.process = LH__PROCESS_REPORT__INIT, .snapshot = snapshot};
    struct ledger_identity *identity = &watch->identity;
    Lh__ProcessReport *report = &observation->process;
    report->key = identity->instance;
    report->pid = watch->process.pid;
    report->service = identity->service;
    report->version = *identity->version ? identity->version : NULL;
    report->command = *identity->command ? identity->command : NULL;
    report->started_unix_ms = watch->process.started_unix_ms;
    report->mode = watch->mode;
    if (watch->former_key)
        LH_PB_SET(report, former_key, watch->former_key);
    if (identity->observed_since_unix_ms)
        LH_PB_SET(report, observed_since_unix_ms, identity->observed_since_unix_ms);
    int64_t now_unix_ms = snapshot ? snapshot->heading.time_unix_ms : lh_now_unix_ms();
    if (watch->fate == WATCH_RUNNING) {
        struct gauge_request request = {.pid = watch->process.pid,
                                        .key = report->key,
                                        .time_unix_ms = now_unix_ms,
                                        .in_depth = watch->is_asked_in_depth};
        watch->is_asked_in_depth = false;
        observation->counters = gauge_read(&watch->gauge, request, arena);
    } else {
        if (!watch->is_explained)
            explain_end(watch, snapshot);
        ending_describe(&watch->ending, now_unix_ms, report);
    }
    gauge_describe(&watch->gauge, report);
    return describe_coverage(watch, arena, observation);
}

struct lh_error *watch_read_stack(struct watch *watch, struct lh_arena *arena, uint64_t id,
                                  struct lh_raw_stack *stack)
{
    if (!watch->ledger->reader)
        return lh_error_new(LH_NOT_FOUND, "its ledger is closed");
    LH_TRY(ledger_read_stack(watch->ledger->reader, arena, id, stack));
    for (uint32_t i = 0; i < stack->depth; i++)
        if (stack->addresses[i].module)
            module_mark_reported(stack->addresses[i].module);
    return NULL;
}
