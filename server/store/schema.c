#include "server/store/schema.h"

#include <inttypes.h>

// Migration N is at [N - 1]. Once released, a migration is never edited: add another.
// Times are Unix milliseconds. Enums have the numbers of their .proto files.
static const char *const migrations[] = {
    "CREATE TABLE setting (name TEXT PRIMARY KEY, value TEXT NOT NULL);"

    // `uses_left` is NULL for any number; `name`, for any name that is free.
    "CREATE TABLE token (digest BLOB PRIMARY KEY, role TEXT NOT NULL, name TEXT,"
    "  expires_ms INTEGER NOT NULL, uses_left INTEGER);"

    // `labels` has a newline after each KEY=VALUE.
    "CREATE TABLE node (name TEXT PRIMARY KEY, boot TEXT, agent_version TEXT,"
    "  labels TEXT NOT NULL DEFAULT '', last_seen_ms INTEGER,"
    "  dropped_snapshots INTEGER NOT NULL DEFAULT 0);"

    // An end is only presumed when an agent comes back without the process.
    // The columns from `last_age_ms` on repeat the newest snapshot and counters.
    "CREATE TABLE process (id INTEGER PRIMARY KEY, node TEXT NOT NULL, key INTEGER NOT NULL,"
    "  boot TEXT, pid INTEGER NOT NULL, service TEXT NOT NULL, version TEXT, command TEXT,"
    "  started_ms INTEGER NOT NULL, observed_since_ms INTEGER, mode INTEGER NOT NULL,"
    "  coverage INTEGER NOT NULL, gap INTEGER, reason TEXT, ended_ms INTEGER,"
    "  end_is_presumed INTEGER NOT NULL DEFAULT 0, exit_reason TEXT,"
    "  last_age_ms INTEGER, last_keyframe_age_ms INTEGER, last_row_count INTEGER,"
    "  last_snapshot_ms INTEGER, live_bytes INTEGER, private_bytes INTEGER,"
    "  resident_bytes INTEGER, virtual_bytes INTEGER, peak_bytes INTEGER);"
    "CREATE UNIQUE INDEX process_by_key ON process (node, key);"
    "CREATE INDEX process_by_service ON process (service);"
    "CREATE INDEX process_by_pid ON process (pid);"

    // People keep snapshots' ids, so none is ever used again.
    "CREATE TABLE snapshot (id INTEGER PRIMARY KEY AUTOINCREMENT, process INTEGER NOT NULL,"
    "  age_ms INTEGER NOT NULL, keyframe_age_ms INTEGER NOT NULL, time_ms INTEGER NOT NULL,"
    "  final INTEGER NOT NULL, paused INTEGER NOT NULL, resumed_age_ms INTEGER NOT NULL,"
    "  body BLOB NOT NULL);"
    "CREATE UNIQUE INDEX snapshot_by_age ON snapshot (process, age_ms);"
    "CREATE INDEX snapshot_by_time ON snapshot (process, time_ms);"

    // `body` is a packed Sample. One that is `in_depth` splits private memory by kind of mapping.
    "CREATE TABLE sample (process INTEGER NOT NULL, time_ms INTEGER NOT NULL, body BLOB NOT NULL,"
    "  in_depth INTEGER NOT NULL, PRIMARY KEY (process, time_ms)) WITHOUT ROWID;"
    "CREATE INDEX sample_in_depth ON sample (process, time_ms) WHERE in_depth = 1;"
    "CREATE TABLE node_sample (node TEXT NOT NULL, time_ms INTEGER NOT NULL, body BLOB NOT NULL,"
    "  PRIMARY KEY (node, time_ms)) WITHOUT ROWID;"

    // `body` is a packed Stack whose modules are ids of the next table.
    "CREATE TABLE stack (id INTEGER PRIMARY KEY, body BLOB NOT NULL);"

    // `parts` has bit N set once the file for FilePart N is whole.
    "CREATE TABLE module (id INTEGER PRIMARY KEY, module_id TEXT NOT NULL UNIQUE,"
    "  name TEXT NOT NULL, parts INTEGER NOT NULL DEFAULT 0, problem TEXT,"
    "  failures INTEGER NOT NULL DEFAULT 0, retry_ms INTEGER NOT NULL DEFAULT 0);"
    "CREATE TABLE module_node (module INTEGER NOT NULL, node TEXT NOT NULL,"
    "  reported_ms INTEGER NOT NULL, PRIMARY KEY (module, node)) WITHOUT ROWID;"
    "CREATE TABLE module_piece (module INTEGER NOT NULL, part INTEGER NOT NULL,"
    "  position INTEGER NOT NULL, body BLOB NOT NULL, PRIMARY KEY (module, part, position));"

    // See known_finding.h. `marks` are 64 bits each, little-endian.
    "CREATE TABLE finding (id INTEGER PRIMARY KEY, service TEXT NOT NULL, kind INTEGER NOT NULL,"
    "  has_grown INTEGER NOT NULL, name TEXT NOT NULL, site INTEGER NOT NULL,"
    "  chief_names INTEGER NOT NULL, chief_addresses INTEGER NOT NULL,"
    "  first_seen_ms INTEGER NOT NULL, last_seen_ms INTEGER NOT NULL,"
    "  judged_until_ms INTEGER NOT NULL, marks BLOB NOT NULL);"
    "CREATE INDEX finding_by_service ON finding (service, last_seen_ms);"
    "CREATE INDEX finding_by_last_seen ON finding (last_seen_ms);"

    // `body` is a packed Location, or NULL until the address has been looked up.
    "CREATE TABLE location (module INTEGER NOT NULL, address INTEGER NOT NULL, body BLOB,"
    "  PRIMARY KEY (module, address));"
    "CREATE INDEX location_unnamed ON location (module, address) WHERE body IS NULL;",

    // `offers` counts the times that a node has said it has the module while its files were
    // lacking.
    "ALTER TABLE module ADD COLUMN offers INTEGER NOT NULL DEFAULT 0;",

    // When the server last heard that `dropped_snapshots` had changed to other than 0.
    "ALTER TABLE node ADD COLUMN last_drop_ms INTEGER;",

    // Notifications. `name` is the event's key, and outlives `body`, a packed Event.
    "CREATE TABLE event (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL UNIQUE,"
    "  time_ms INTEGER NOT NULL, is_routed INTEGER NOT NULL, body BLOB);"
    "CREATE INDEX event_unrouted ON event (id) WHERE is_routed = 0;"
    "CREATE INDEX event_kept ON event (id) WHERE body IS NOT NULL;"
    // `body` is a packed StoredReceiver.
    "CREATE TABLE receiver (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL UNIQUE,"
    "  body BLOB NOT NULL);"
    "CREATE TABLE delivery (receiver INTEGER NOT NULL, event INTEGER NOT NULL,"
    "  queued_ms INTEGER NOT NULL, ends INTEGER NOT NULL, PRIMARY KEY (receiver, event));"
    "CREATE INDEX delivery_by_event ON delivery (event);"
    // The Event that began each alert that is firing.
    "CREATE TABLE alert (subject TEXT NOT NULL, is_urgent INTEGER NOT NULL,"
    "  time_ms INTEGER NOT NULL, body BLOB NOT NULL, PRIMARY KEY (subject, is_urgent));",

    // `body` is a packed HuntRecord. One that `is_at_rest` has ended and has put everything back.
    "CREATE TABLE hunt (id INTEGER PRIMARY KEY, start_key TEXT UNIQUE, stopped_by TEXT,"
    "  is_at_rest INTEGER NOT NULL, body BLOB NOT NULL);"
    "CREATE INDEX hunt_busy ON hunt (id) WHERE is_at_rest = 0;",

    // The bodies are a packed Trigger, TriggerHolding and Firing. `standing` is 0 while a firing is
    // pending; see firings.c. `process` and `age_ms` name its snapshot as the agent does.
    "CREATE TABLE trigger_rule (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE,"
    "  body BLOB NOT NULL);"
    "CREATE TABLE trigger_holder (node TEXT PRIMARY KEY, body BLOB NOT NULL);"
    "CREATE TABLE trigger_firing (node TEXT NOT NULL, key INTEGER NOT NULL, rule INTEGER NOT NULL,"
    "  service TEXT NOT NULL, time_ms INTEGER NOT NULL, arrived_ms INTEGER NOT NULL,"
    "  process INTEGER, age_ms INTEGER NOT NULL, standing INTEGER NOT NULL, body BLOB NOT NULL,"
    "  PRIMARY KEY (node, key));"
    "CREATE INDEX firing_by_rule ON trigger_firing (rule, standing, time_ms);"
    "CREATE INDEX firing_pending ON trigger_firing (arrived_ms) WHERE standing = 0;",

    // `body` is a packed StoredSchedule, and `baseline` the last ScheduleReport that was done.
    "CREATE TABLE schedule (name TEXT PRIMARY KEY, body BLOB NOT NULL, baseline BLOB);"
    // `body` is a packed ScheduleReport; the last three are NULL while its run is pending.
    "CREATE TABLE schedule_report (id INTEGER PRIMARY KEY AUTOINCREMENT, schedule TEXT NOT NULL,"
    "  cause INTEGER NOT NULL, due_ms INTEGER NOT NULL, attempts INTEGER NOT NULL,"
    "  time_ms INTEGER, headline TEXT, body BLOB);"
    "CREATE INDEX schedule_report_pending ON schedule_report (id) WHERE body IS NULL;",

    // Findings that are followed. `id` is the finding table's, and `body` a packed StoredFinding.
    // `ended_ms` is NULL unless it is fixed or lapsed. At `due_ms` time alone changes it.
    "CREATE TABLE tracked_finding (id INTEGER PRIMARY KEY, service TEXT NOT NULL,"
    "  ended_ms INTEGER, due_ms INTEGER NOT NULL, body BLOB NOT NULL);"
    "CREATE INDEX tracked_finding_by_service ON tracked_finding (service);"
    "CREATE INDEX tracked_finding_by_due ON tracked_finding (due_ms);"
    // `finding` is -1 for a pattern; texts are empty where absent. `body` is a packed Mute.
    "CREATE TABLE mute (finding INTEGER NOT NULL, frame TEXT NOT NULL, service TEXT NOT NULL,"
    "  until_ms INTEGER NOT NULL, body BLOB NOT NULL, PRIMARY KEY (finding, frame, service));",
};

static struct lh_error *apply_missing(struct database *database)
{
    LH_TRY(database_script(database,
                           "CREATE TABLE IF NOT EXISTS migration (number INTEGER PRIMARY KEY)"));
    int64_t applied = 0;
    LH_TRY(database_number(database, "SELECT max(number) FROM migration", NULL, &applied));
    if (applied < 0 || applied > (int64_t)LH_COUNT(migrations))
        return lh_error_new(LH_UNSUPPORTED,
                            "it has schema %" PRId64 " from a later release, and this one knows "
                            "only %zu; upgrade the server",
                            applied, LH_COUNT(migrations));
    for (int64_t number = applied + 1; number <= (int64_t)LH_COUNT(migrations); number++) {
        LH_TRY(lh_error_wrap(database_script(database, migrations[number - 1]),
                             "migration %" PRId64, number));
        LH_TRY(database_run(database, "INSERT INTO migration VALUES ($1)",
                            SQL_VALUES(sql_number(number))));
    }
    return database_script(database, "COMMIT");
}

struct lh_error *schema_migrate(struct database *database)
{
    LH_TRY(database_script(database, "BEGIN IMMEDIATE"));
    struct lh_error *err = apply_missing(database);
    if (database_is_in_transaction(database))
        lh_error_free(database_script(database, "ROLLBACK"));
    return err;
}
