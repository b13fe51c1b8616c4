// A PerfMon log being read: its machines, their instances, and the processes that those stood for.
//
// An instance is only a place: "app#1" is whichever process of that program is the second just
// now. So each row's values go to the process that the instance is then found to be, its "run".
#pragma once

#include "server/formats/read/perfmon_header.h"

/// One series. Its times are the numbers of rows until the log's end.
struct track {
    struct lh_series series;
    bool is_rate;
    struct track *next;
};

/// A machine or a process.
struct owner {
    struct track *tracks, *last_track;
};

struct host {
    const char *name;
    struct owner owner;
    bool has_own_counters; // so a row with no value at all is an outage
    bool is_in_row;
    int64_t first_unix_ms, last_unix_ms;
};

struct run {
    struct owner owner;
    struct host *host;
    const char *program, *first_instance, *last_instance;
    int64_t pid;
    double size, age_s; // the latest; NaN if not logged
};

struct instance {
    struct host *host;
    const char *name, *program; // "app#1" and "app"
    long number;
    int64_t named_pid; // as in "app:4211"
    /// Those of its columns that tell which process it is; NULL where they were not logged.
    const struct log_column *pid, *managed_pid, *age, *size;
    bool has_levels, has_managed_levels;
    size_t family_count; // of its program's instances, which are neighbours
    bool is_in_row;
    struct run *run, *managed_run; // .NET numbers its instances by itself
};

struct log_column {
    struct heading heading;
    struct host *host;
    struct instance *instance; // NULL for the machine's
    double value;              // in this row; NaN if there is none
    bool is_kept;
    enum lh_counter kept_as;
    struct owner *owner; // to which its last value went
    struct track *track;
};

struct perfmon_log {
    struct reading *reading;
    struct log_column *columns;
    size_t column_count;
    LH_VECTOR(struct host *) hosts;
    LH_VECTOR(struct instance *) instances;
    LH_VECTOR(struct run *) runs;
    struct lh_map runs_by_pid;
    size_t row, value_count;
    bool has_guessed; // at which process an instance is
};

/// All but the map is in the reading's scratch arena. Call perfmon_log_deinit even after a failure.
LH_MUST_USE struct lh_error *perfmon_log_init(struct perfmon_log *log, struct reading *reading,
                                              const struct header *header);
void perfmon_log_deinit(struct perfmon_log *log);

/// Takes the columns' values as the next row.
LH_MUST_USE struct lh_error *perfmon_log_add_row(struct perfmon_log *log);

/// Gives the machines and processes to the fleet, with the time of each row.
LH_MUST_USE struct lh_error *perfmon_log_finish(struct perfmon_log *log, const int64_t *unix_ms);
