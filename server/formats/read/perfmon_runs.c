#include "server/formats/read/perfmon_runs.h"

#include <math.h>

#include "base/hash.h"

enum { MOST_RUNS = 200000, MOST_REALIGNED = 256 };

static double value_of(const struct log_column *column)
{
    return column ? column->value : NAN;
}

static int64_t pid_in(const struct log_column *column)
{
    return value_of(column) > 0 && value_of(column) <= UINT32_MAX ? (int64_t)column->value : 0;
}

/// .NET's pid will do where its instance cannot be another process's.
static const struct log_column *pid_column(const struct instance *instance)
{
    bool is_same = instance->family_count == 1 || !instance->has_levels;
    return instance->pid || !is_same ? instance->pid : instance->managed_pid;
}

static uint64_t key_of(const struct host *host, int64_t pid)
{
    return lh_hash_add(lh_hash_text(0, host->name), (uint64_t)pid);
}

static void note_presence(struct perfmon_log *log)
{
    for (size_t i = 0; i < log->hosts.count; i++)
        log->hosts.items[i]->is_in_row = !log->hosts.items[i]->has_own_counters;
    for (size_t i = 0; i < log->instances.count; i++)
        log->instances.items[i]->is_in_row = false;
    for (size_t i = 0; i < log->column_count; i++) {
        const struct log_column *column = &log->columns[i];
        if (!(column->value >= 0))
            continue;
        column->host->is_in_row = true;
        struct instance *instance = column->instance;
        if (instance && (column->heading.object == OBJECT_PROCESS || !instance->has_levels))
            instance->is_in_row = true;
    }
    for (size_t i = 0; i < log->instances.count; i++) {
        struct instance *instance = log->instances.items[i];
        // A rate can be blank at any time, and relog may write zeros for a process that is gone.
        instance->is_in_row |= !instance->has_levels && !instance->has_managed_levels;
        instance->is_in_row &= value_of(instance->pid) != 0;
    }
}

static double unlikeness(const struct run *run, const struct instance *instance)
{
    double size = value_of(instance->size), age_s = value_of(instance->age);
    return fmax(0, fabs(run->size - size) / (run->size + size + 1)) +
           fmax(0, fabs(run->age_s - age_s) / (run->age_s + age_s + 1));
}

/// When a process ends, those after it move down and the last column goes blank. The survivors
/// keep their order, so this finds the choice of them that changes the sizes least.
static struct lh_error *realign(struct instance *const *family, size_t before, size_t now)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
    // At [i][gone]: the least cost of filling the places from i on, when so many have ended below.
    size_t width = before - now + 1;
    double *costs = LH_NEW(&scratch, double, (now + 1) * width);
    LH_TRY_ALLOC(costs);
    for (size_t i = now; i--;) {
        for (size_t gone = width; gone--;) {
            double *cost = &costs[i * width + gone];
            *cost = unlikeness(family[i + gone]->run, family[i]) + cost[width];
            if (gone + 1 < width)
                *cost = fmin(*cost, cost[1]);
        }
    }
    for (size_t i = 0, gone = 0; i < now; i++) {
        const double *row = &costs[i * width];
        while (gone + 1 < width &&
               row[gone + 1] < unlikeness(family[i + gone]->run, family[i]) + row[width + gone])
            gone++;
        family[i]->run = family[i + gone]->run;
    }
    return NULL;
}

static struct lh_error *follow_renumbering(struct instance *const *family)
{
    size_t count = family[0]->family_count, before = 0, now = 0;
    while (before < count && family[before]->run && !family[before]->run->pid)
        before++;
    while (now < before && family[now]->is_in_row)
        now++;
    for (size_t i = now; i < before; i++)
        if (family[i]->is_in_row)
            return NULL;
    return now && now < before && before <= MOST_REALIGNED ? realign(family, before, now) : NULL;
}

static struct lh_error *start_run(struct perfmon_log *log, const struct instance *instance,
                                  struct run **run)
{
    if (log->runs.count == MOST_RUNS)
        return lh_error_new(LH_LIMIT, "a log may have %d processes", MOST_RUNS);
    struct lh_arena *scratch = &log->reading->scratch;
    LH_TRY_ALLOC((*run = LH_NEW(scratch, struct run, 1)) && LH_PUSH(scratch, &log->runs, *run));
    **run = (struct run){.host = instance->host,
                         .program = instance->program,
                         .first_instance = instance->name,
                         .last_instance = instance->name,
                         .size = NAN,
                         .age_s = NAN};
    return NULL;
}

static struct lh_error *set_pid(struct perfmon_log *log, struct run *run, int64_t pid)
{
    run->pid = pid;
    LH_TRY_ALLOC(lh_map_put(&log->runs_by_pid, key_of(run->host, pid), run));
    return NULL;
}

/// Windows soon gives a pid to another program.
static struct run *run_with_pid(const struct perfmon_log *log, const struct instance *instance,
                                int64_t pid)
{
    struct run *run = lh_map_get(&log->runs_by_pid, key_of(instance->host, pid));
    return run && strcmp(run->program, instance->program) == 0 ? run : NULL;
}

static struct lh_error *follow_instance(struct perfmon_log *log, struct instance *instance)
{
    struct run *run = instance->run;
    if (!instance->is_in_row) {
        log->has_guessed |= run && !run->pid;
        instance->run = NULL;
        return NULL;
    }
    const struct log_column *column = pid_column(instance);
    int64_t pid = instance->named_pid ? instance->named_pid : pid_in(column);
    struct run *known = pid ? run_with_pid(log, instance, pid) : NULL;
    // .NET gives a pid of 0 until its first collection.
    if (known || (run && run->pid && (pid || value_of(column) == 0)))
        run = known;
    if (!run || value_of(instance->age) < run->age_s / 2)
        LH_TRY(start_run(log, instance, &run));
    if (pid && !run->pid)
        LH_TRY(set_pid(log, run, pid));
    run->last_instance = instance->name;
    run->size = value_of(instance->size);
    run->age_s = value_of(instance->age);
    instance->run = run;
    return NULL;
}

static struct lh_error *follow_managed(struct perfmon_log *log, struct instance *instance)
{
    int64_t pid = pid_in(instance->managed_pid);
    instance->managed_run = instance->run;
    if (!pid) {
        // Before its first collection it has only zeros, which may be another process's.
        if (value_of(instance->managed_pid) == 0 && instance->has_levels &&
            instance->family_count > 1)
            instance->managed_run = NULL;
        return NULL;
    }
    struct run *run = run_with_pid(log, instance, pid);
    if (!run && instance->run && !instance->run->pid)
        return NULL;
    if (!run) {
        LH_TRY(start_run(log, instance, &run));
        LH_TRY(set_pid(log, run, pid));
    }
    instance->managed_run = run;
    return NULL;
}

struct lh_error *runs_follow(struct perfmon_log *log)
{
    struct instance *const *instances = log->instances.items;
    note_presence(log);
    for (size_t i = 0; i < log->instances.count; i += instances[i]->family_count)
        if (instances[i]->host->is_in_row)
            LH_TRY(follow_renumbering(&instances[i]));
    for (size_t i = 0; i < log->instances.count; i++)
        if (instances[i]->host->is_in_row)
            LH_TRY(follow_instance(log, instances[i]));
    for (size_t i = 0; i < log->instances.count; i++)
        LH_TRY(follow_managed(log, instances[i]));
    return NULL;
}
