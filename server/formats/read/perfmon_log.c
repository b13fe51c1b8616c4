#include "server/formats/read/perfmon_log.h"

#include <math.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/text.h"
#include "proto/sample.h"
#include "server/formats/read/perfmon_runs.h"

enum { MOST_VALUES = 30000000 };

/// The number after the last `mark`, if that ends the name; otherwise 0.
static long take_suffix(char *name, char mark)
{
    char *at = strrchr(name, mark);
    size_t digits = at ? strspn(at + 1, "0123456789") : 0;
    if (!digits || digits > 9 || at[1 + digits] || at == name)
        return 0;
    *at = '\0';
    return strtol(at + 1, NULL, 10);
}

static struct lh_error *find_host(struct perfmon_log *log, struct lh_map *known,
                                  struct log_column *column)
{
    struct lh_arena *scratch = &log->reading->scratch;
    struct lh_map_entry *entry = lh_map_insert(known, lh_hash_text(0, column->heading.host));
    LH_TRY_ALLOC(entry);
    if (!(column->host = entry->pointer)) {
        LH_TRY_ALLOC((entry->pointer = column->host = LH_NEW(scratch, struct host, 1)) &&
                     LH_PUSH(scratch, &log->hosts, column->host));
        *column->host = (struct host){.name = column->heading.host, .first_unix_ms = INT64_MAX};
    }
    return NULL;
}

static uint64_t key_of_instance(const struct heading *heading)
{
    return lh_hash_text(lh_hash_text(1, heading->host), heading->instance);
}

static struct lh_error *add_instance(struct perfmon_log *log, struct lh_map *known,
                                     const struct log_column *column)
{
    struct lh_arena *scratch = &log->reading->scratch;
    struct lh_map_entry *entry = lh_map_insert(known, key_of_instance(&column->heading));
    LH_TRY_ALLOC(entry);
    if (entry->pointer)
        return NULL;
    struct instance *instance = entry->pointer = LH_NEW(scratch, struct instance, 1);
    char *program = lh_arena_strdup(scratch, column->heading.instance);
    LH_TRY_ALLOC(instance && program && LH_PUSH(scratch, &log->instances, instance));
    *instance = (struct instance){column->host, column->heading.instance, .program = program};
    instance->number = take_suffix(program, '#');
    instance->named_pid = take_suffix(program, ':');
    return NULL;
}

static void tell_instance(struct instance *instance, const struct log_column *column)
{
    const struct meaning *meaning = column->heading.meaning;
    bool is_managed = meaning->object == OBJECT_CLR;
    if (meaning->role == ROLE_RATE)
        return;
    *(is_managed ? &instance->has_managed_levels : &instance->has_levels) = true;
    if (meaning->role == ROLE_PID)
        *(is_managed ? &instance->managed_pid : &instance->pid) = column;
    else if (meaning->role == ROLE_AGE)
        instance->age = column;
    else if (!instance->size || meaning->counter < instance->size->heading.meaning->counter)
        instance->size = column; // private bytes, if they are there
}

static int by_program(const void *left, const void *right)
{
    const struct instance *a = *(void *const *)left, *b = *(void *const *)right;
    int order = lh_text_compare(a->host->name, b->host->name);
    order = order ? order : strcmp(a->program, b->program);
    order = order ? order : LH_COMPARE(a->number, b->number);
    return order ? order : strcmp(a->name, b->name);
}

static struct lh_error *group_instances(struct perfmon_log *log)
{
    struct instance **instances = log->instances.items;
    const char *doubtful = NULL;
    lh_sort((void *)instances, log->instances.count, sizeof(void *), by_program);
    for (size_t first = 0, end = 0; first < log->instances.count; first = end) {
        while (end < log->instances.count && instances[end]->host == instances[first]->host &&
               strcmp(instances[end]->program, instances[first]->program) == 0)
            end++;
        for (size_t i = first; i < end; i++) {
            struct instance *instance = instances[i];
            instance->family_count = end - first;
            if (end - first > 1 && instance->has_levels && instance->has_managed_levels &&
                !(instance->pid && instance->managed_pid))
                doubtful = instance->program;
        }
    }
    if (!doubtful)
        return NULL;
    return reading_warn(log->reading,
                        "the .NET counters of %s are matched to its processes by name, though "
                        "their numbers may differ; log ID Process and .NET's Process ID to be sure",
                        doubtful);
}

/// Of Available Bytes, KBytes and MBytes, only the finest is ours.
static struct lh_error *choose_kept(struct perfmon_log *log)
{
    LH_AUTO(lh_map_deinit) struct lh_map chosen = {0};
    bool is_as_written = log->reading->hints->as_written;
    for (size_t i = 0; i < log->column_count; i++) {
        struct log_column *column = &log->columns[i];
        const struct meaning *meaning = column->heading.meaning;
        column->is_kept = is_as_written && column->heading.text;
        if (!meaning || !meaning->counter ||
            (is_as_written && (meaning->shift || meaning->role == ROLE_RATE)))
            continue;
        struct lh_map_entry *entry = lh_map_insert(
            &chosen, lh_hash_add(key_of_instance(&column->heading), meaning->counter));
        LH_TRY_ALLOC(entry);
        struct log_column *rival = entry->pointer;
        if (rival && rival->heading.meaning->shift <= meaning->shift)
            continue;
        if (rival) {
            rival->is_kept = is_as_written;
            rival->kept_as = LH_COUNTER_OTHER;
        }
        entry->pointer = column;
        column->is_kept = true;
        column->kept_as = meaning->counter;
    }
    size_t unknown = 0;
    for (size_t i = 0; i < log->column_count; i++)
        unknown += log->columns[i].heading.text && !log->columns[i].heading.meaning;
    if (!unknown || !log->reading->hints->is_for_storing)
        return NULL;
    return reading_warn(
        log->reading,
        "columns that are none of leakhound's counters are not stored (%zu); "
        "'leakhound counters --all' shows them, and --counter NAME=HEADING names one",
        unknown);
}

struct lh_error *perfmon_log_init(struct perfmon_log *log, struct reading *reading,
                                  const struct header *header)
{
    *log = (struct perfmon_log){.reading = reading, .column_count = header->headings.count};
    LH_TRY_ALLOC(log->columns = LH_NEW(&reading->scratch, struct log_column, log->column_count));
    LH_AUTO(lh_map_deinit) struct lh_map known = {0};
    for (size_t i = 0; i < log->column_count; i++) {
        struct log_column *column = &log->columns[i];
        column->heading = header->headings.items[i];
        LH_TRY(find_host(log, &known, column));
        if (column->heading.meaning && column->heading.instance)
            LH_TRY(add_instance(log, &known, column));
    }
    for (size_t i = 0; i < log->column_count; i++) {
        struct log_column *column = &log->columns[i];
        if (column->heading.object == OBJECT_PROCESS || column->heading.object == OBJECT_CLR)
            column->instance = lh_map_get(&known, key_of_instance(&column->heading));
        else if (column->heading.text)
            column->host->has_own_counters = true;
        if (column->instance && column->heading.meaning)
            tell_instance(column->instance, column);
    }
    LH_TRY(group_instances(log));
    return choose_kept(log);
}

void perfmon_log_deinit(struct perfmon_log *log)
{
    lh_map_deinit(&log->runs_by_pid);
}

static struct owner *owner_of(const struct log_column *column)
{
    if (!column->instance)
        return &column->host->owner;
    struct run *run = column->heading.object == OBJECT_CLR ? column->instance->managed_run
                                                           : column->instance->run;
    return run ? &run->owner : NULL;
}

/// A process that is renumbered takes its series along to the new column.
static struct lh_error *find_track(struct perfmon_log *log, struct owner *owner,
                                   struct log_column *column)
{
    struct track *track = column->instance && column->kept_as ? owner->tracks : NULL;
    while (track && track->series.counter != column->kept_as)
        track = track->next;
    if (!track) {
        LH_TRY_ALLOC(track = LH_NEW(&log->reading->scratch, struct track, 1));
        track->series.counter = column->kept_as;
        track->is_rate = column->kept_as && column->heading.meaning->role == ROLE_RATE;
        *(owner->tracks ? &owner->last_track->next : &owner->tracks) = track;
        owner->last_track = track;
    }
    track->series.name = column->heading.text;
    column->owner = owner;
    column->track = track;
    return NULL;
}

struct lh_error *perfmon_log_add_row(struct perfmon_log *log)
{
    for (size_t i = 0; i < log->column_count; i++)
        if (log->columns[i].heading.meaning && log->columns[i].value < 0)
            log->columns[i].value = NAN; // typeperf's mark for a process that has gone
    LH_TRY(runs_follow(log));
    for (size_t i = 0; i < log->column_count; i++) {
        struct log_column *column = &log->columns[i];
        struct owner *owner = column->is_kept && !isnan(column->value) ? owner_of(column) : NULL;
        if (!owner)
            continue;
        if (++log->value_count > MOST_VALUES)
            return lh_error_new(LH_LIMIT,
                                "%d values of a log can be kept; 'relog -t N' keeps every Nth row",
                                MOST_VALUES);
        if (owner != column->owner)
            LH_TRY(find_track(log, owner, column));
        struct lh_point point = {(int64_t)log->row, column->value};
        if (column->kept_as)
            point.value = ldexp(point.value, column->heading.meaning->shift);
        if (column->kept_as && point.value > (double)LH_MOST_READING)
            return lh_error_new(LH_MALFORMED, "%g is too large for %s", column->value,
                                column->heading.text);
        LH_TRY_ALLOC(LH_PUSH(&log->reading->scratch, &column->track->series.points, point));
    }
    log->row++;
    return NULL;
}

/// A rate is the mean since the row before.
static void sum_rate(struct lh_series *series)
{
    struct lh_point *points = series->points.items;
    double total = points[0].value = 0;
    for (size_t i = 1; i < series->points.count; i++) {
        int64_t step_ms = points[i].time_unix_ms - points[i - 1].time_unix_ms;
        total += points[i].value * (double)step_ms / 1000;
        points[i].value = fmin(round(total), (double)LH_MOST_READING);
    }
}

/// Gives an owner's series their times, and widens its host's span by them.
static struct lh_error *settle(struct perfmon_log *log, const int64_t *unix_ms, struct host *host,
                               const struct owner *owner, struct lh_history *history)
{
    history->observed_since_unix_ms = INT64_MAX;
    for (struct track *track = owner->tracks; track; track = track->next) {
        struct lh_series *series = &track->series;
        struct lh_point *points = series->points.items;
        for (size_t i = 0; i < series->points.count; i++)
            points[i].time_unix_ms = unix_ms[points[i].time_unix_ms];
        lh_counters_order(&(struct lh_counters){{series, 1, 1}});
        if (track->is_rate)
            sum_rate(series);
        LH_TRY_ALLOC(LH_PUSH(&log->reading->scratch, &history->counters.series, *series));
        history->observed_since_unix_ms =
            LH_MIN(history->observed_since_unix_ms, points[0].time_unix_ms);
    }
    host->first_unix_ms = LH_MIN(host->first_unix_ms, history->observed_since_unix_ms);
    int64_t end_unix_ms = lh_history_end_unix_ms(history);
    host->last_unix_ms = LH_MAX(host->last_unix_ms, end_unix_ms);
    return NULL;
}

static struct lh_error *add_process(struct perfmon_log *log, const struct run *run,
                                    struct lh_history *process)
{
    char *label = LH_WINDOWS_LABEL;
    bool has_levels = false; // a rate has no value in the first row, so it shows no start
    for (const struct track *track = run->owner.tracks; track; track = track->next)
        has_levels |= track->series.counter && !track->is_rate;
    process->node = run->host->name;
    process->pid = run->pid;
    process->service = run->pid ? run->program : run->last_instance;
    process->first_instance = run->pid ? run->program : run->first_instance;
    process->labels = &label;
    process->label_count = 1;
    if (has_levels && process->observed_since_unix_ms > run->host->first_unix_ms)
        process->started_unix_ms = process->observed_since_unix_ms;
    process->ended = lh_history_end_unix_ms(process) < run->host->last_unix_ms;
    return fleet_builder_add_counters(log->reading->builder, process);
}

struct lh_error *perfmon_log_finish(struct perfmon_log *log, const int64_t *unix_ms)
{
    for (size_t i = 0; i < log->hosts.count; i++) {
        struct host *host = log->hosts.items[i];
        struct lh_history own = {0};
        LH_TRY(settle(log, unix_ms, host, &host->owner, &own));
        LH_TRY(fleet_builder_add_node(
            log->reading->builder,
            &(struct lh_node_history){.name = host->name, .counters = own.counters}));
    }
    struct run *const *runs = log->runs.items;
    struct lh_history *processes =
        LH_NEW(&log->reading->scratch, struct lh_history, log->runs.count);
    LH_TRY_ALLOC(processes);
    for (size_t i = 0; i < log->runs.count; i++)
        LH_TRY(settle(log, unix_ms, runs[i]->host, &runs[i]->owner, &processes[i]));
    for (size_t i = 0; i < log->runs.count; i++)
        if (runs[i]->owner.tracks)
            LH_TRY(add_process(log, runs[i], &processes[i]));
    if (!log->has_guessed)
        return NULL;
    return reading_warn(log->reading, "processes end in it, and with no ID Process counter they "
                                      "are told apart by gaps and sizes; log that one to be sure");
}
