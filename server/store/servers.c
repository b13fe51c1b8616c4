#include "server/store/servers.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "server/store/database/database.h"
#include "server/store/fence.h"
#include "server/store/labels.h"

#define NOW "CAST(extract(epoch FROM clock_timestamp()) * 1000 AS BIGINT)"
#define EVERYONE "leakhound_servers"

enum { PARCEL_KEPT_MS = 5 * LH_MINUTE_MS, BURIED_KEPT_MS = LH_HOUR_MS };

struct channel {
    char name[32];
};

static struct channel channel_of(int64_t id)
{
    struct channel channel;
    snprintf(channel.name, sizeof channel.name, "leakhound_%" PRIx64, id);
    return channel;
}

// A failure is the end of a line, so nothing here rolls back.

static struct lh_error *commit_and_tell(struct store_line *line)
{
    LH_TRY(database_commit(store_line_database(line)));
    return store_line_notify(line, EVERYONE);
}

static struct lh_error *delete_presences(struct database *database, int64_t id)
{
    return database_run(database, "DELETE FROM presence WHERE server = $1",
                        SQL_VALUES(sql_number(id)));
}

static struct lh_error *delete_belongings(struct database *database, int64_t id)
{
    LH_TRY(delete_presences(database, id));
    return database_run(database, "DELETE FROM parcel WHERE recipient = $1",
                        SQL_VALUES(sql_number(id)));
}

struct lh_error *store_enter_server(struct store_line *line, const struct stored_server *server,
                                    int64_t patience_ms)
{
    struct database *database = store_line_database(line);
    char settings[160];
    // A frozen server's kernel answers keep-alives, and would keep its locks for ever.
    snprintf(settings, sizeof settings,
             "SET synchronous_commit = off; SET idle_session_timeout = %" PRId64 ";"
             "SET idle_in_transaction_session_timeout = %" PRId64,
             patience_ms, patience_ms);
    LH_TRY(database_script(database, settings));
    bool is_held = false;
    LH_TRY(store_line_try_lock(line, fence_lock_of(server->session).name, &is_held));
    if (!is_held)
        return lh_error_new(LH_UNAVAILABLE, "another server has this session's lock");
    LH_TRY(store_line_listen(line, EVERYONE));
    LH_TRY(store_line_listen(line, channel_of(server->id).name));
    LH_TRY(database_script(database, "BEGIN"));
    LH_TRY(database_run(database,
                        "INSERT INTO server (id, session, name, version, started_ms)"
                        "  VALUES ($1, $2, $3, $4, $5) ON CONFLICT (id) DO UPDATE"
                        "  SET session = $2, revision = 0, jobs = '', buried_ms = NULL",
                        SQL_VALUES(sql_number(server->id), sql_number(server->session),
                                   sql_text(server->name), sql_text(LH_VERSION),
                                   sql_number(server->started_unix_ms))));
    LH_TRY(delete_presences(database, server->id));
    return commit_and_tell(line);
}

struct lh_error *store_remove_server(struct store_line *line, int64_t id)
{
    struct database *database = store_line_database(line);
    LH_TRY(database_script(database, "BEGIN"));
    // With its earlier runs, which it has outlived.
    LH_TRY(database_run(database,
                        "DELETE FROM server WHERE id = $1 OR (buried_ms IS NOT NULL"
                        "  AND name = (SELECT name FROM server WHERE id = $1))",
                        SQL_VALUES(sql_number(id))));
    LH_TRY(delete_belongings(database, id));
    return commit_and_tell(line);
}

struct lh_error *store_bury_server(struct store_line *line, const struct stored_server *server)
{
    struct database *database = store_line_database(line);
    LH_TRY(database_script(database, "BEGIN"));
    LH_TRY(database_run(database,
                        "UPDATE server SET buried_ms = " NOW ", jobs = ''"
                        "  WHERE id = $1 AND session = $2 AND buried_ms IS NULL",
                        SQL_VALUES(sql_number(server->id), sql_number(server->session))));
    bool has_changed;
    LH_TRY(database_has_changed(database, &has_changed));
    if (has_changed)
        LH_TRY(delete_belongings(database, server->id));
    return commit_and_tell(line);
}

struct lh_error *store_sweep_servers(struct store_line *line)
{
    struct database *database = store_line_database(line);
    LH_TRY(database_run(database, "DELETE FROM parcel WHERE sent_ms < " NOW " - $1",
                        SQL_VALUES(sql_number(PARCEL_KEPT_MS))));
    return database_run(database, "DELETE FROM server WHERE buried_ms < " NOW " - $1",
                        SQL_VALUES(sql_number(BURIED_KEPT_MS)));
}

struct lh_error *store_list_servers(struct store_line *line, struct lh_arena *arena,
                                    stored_servers *list)
{
    LH_AUTO(rows_deinit)
    struct rows rows = database_query(
        store_line_database(line),
        "SELECT id, session, revision, name FROM server WHERE buried_ms IS NULL", NULL);
    while (rows_next(&rows)) {
        struct stored_server server = {.id = rows_number(&rows)};
        server.session = rows_number(&rows);
        server.revision = rows_number(&rows);
        LH_TRY_ALLOC((server.name = rows_text(&rows, arena)) && LH_PUSH(arena, list, server));
    }
    return rows_finish(&rows);
}

struct lh_error *store_session_lives(struct store_line *line, int64_t session, bool *lives)
{
    return store_line_is_locked(line, fence_lock_of(session).name, lives);
}

struct lh_error *store_set_server_jobs(struct store_line *line, int64_t id, const char *jobs)
{
    return database_run(store_line_database(line), "UPDATE server SET jobs = $2 WHERE id = $1",
                        SQL_VALUES(sql_number(id), sql_text(jobs)));
}

struct lh_error *store_describe_servers(struct transaction *tx, struct lh_arena *arena,
                                        int64_t own_id, Lh__StatusReply *reply)
{
    // One that is back under its name stands for its earlier runs.
    LH_AUTO(rows_deinit)
    struct rows rows = database_query(
        tx->database,
        "SELECT id, name, version, started_ms, buried_ms, jobs,"
        "  (SELECT count(*) FROM presence WHERE presence.server = one.id AND is_connected = 1)"
        "  FROM server AS one WHERE buried_ms IS NULL OR NOT EXISTS"
        "    (SELECT 1 FROM server WHERE name = one.name AND started_ms > one.started_ms)"
        "  ORDER BY name, started_ms",
        NULL);
    while (rows_next(&rows)) {
        Lh__Server *server = lh_pb_new(arena, &lh__server__descriptor);
        LH_TRY_ALLOC(server && LH_PB_ADD(arena, reply, servers, server));
        server->answering = rows_number(&rows) == own_id;
        server->name = rows_text(&rows, arena);
        server->version = rows_text(&rows, arena);
        server->started_unix_ms = rows_number(&rows);
        ROWS_OPTIONAL(&rows, server, lost_unix_ms);
        LH_TRY(labels_split(arena, rows_blob(&rows), &server->jobs, &server->n_jobs));
        server->nodes_connected = rows_number(&rows);
    }
    return rows_finish(&rows);
}

/// What to add to this machine's boot time to get the database's time.
static struct lh_error *measure_offset(struct database *database, int64_t *offset_ms)
{
    LH_TRY(database_number(database, "SELECT " NOW, NULL, offset_ms));
    *offset_ms -= lh_now_boot_ms();
    return NULL;
}

struct lh_error *store_put_presences(struct store_line *line, const struct stored_server *server,
                                     const presences *changes)
{
    struct database *database = store_line_database(line);
    int64_t offset_ms = 0;
    LH_TRY(measure_offset(database, &offset_ms));
    LH_TRY(database_script(database, "BEGIN"));
    LH_TRY(database_run(database, "UPDATE server SET revision = $2 WHERE id = $1",
                        SQL_VALUES(sql_number(server->id), sql_number(server->revision))));
    for (size_t i = 0; i < changes->count; i++) {
        const struct presence *change = &changes->items[i];
        LH_TRY(database_run(
            database,
            "INSERT INTO presence (server, node, revision, is_connected, may_have_units, joined_ms)"
            "  VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT (server, node) DO UPDATE"
            "  SET revision = $3, is_connected = $4, may_have_units = $5, joined_ms = $6",
            SQL_VALUES(sql_number(server->id), sql_text(change->node), sql_number(server->revision),
                       sql_number(change->is_connected), sql_number(change->may_have_units),
                       sql_number(change->joined_boot_ms + offset_ms))));
    }
    return commit_and_tell(line);
}

struct lh_error *store_list_presences(struct store_line *line, struct lh_arena *arena,
                                      const struct stored_server *server, presences *changes)
{
    struct database *database = store_line_database(line);
    int64_t offset_ms = 0;
    LH_TRY(measure_offset(database, &offset_ms));
    LH_AUTO(rows_deinit)
    struct rows rows =
        database_query(database,
                       "SELECT node, is_connected, may_have_units, joined_ms FROM presence"
                       "  WHERE presence.server = $1 AND revision > $3"
                       "  AND EXISTS (SELECT 1 FROM server WHERE id = $1 AND session = $2)",
                       SQL_VALUES(sql_number(server->id), sql_number(server->session),
                                  sql_number(server->revision)));
    while (rows_next(&rows)) {
        struct presence change = {.node = rows_text(&rows, arena)};
        change.is_connected = rows_number(&rows);
        change.may_have_units = rows_number(&rows);
        change.joined_boot_ms = rows_number(&rows) - offset_ms;
        LH_TRY_ALLOC(change.node && LH_PUSH(arena, changes, change));
    }
    return rows_finish(&rows);
}

struct lh_error *store_send_parcel(struct store_line *line, const struct stored_parcel *parcel)
{
    LH_TRY(database_run(store_line_database(line),
                        "INSERT INTO parcel (recipient, sender, number, sent_ms, sender_ms, body)"
                        "  VALUES ($1, $2, $3, " NOW ", $4, $5) ON CONFLICT DO NOTHING",
                        SQL_VALUES(sql_number(parcel->recipient), sql_number(parcel->sender),
                                   sql_number(parcel->number), sql_number(lh_now_boot_ms()),
                                   sql_blob(parcel->body))));
    return store_line_notify(line, channel_of(parcel->recipient).name);
}

struct lh_error *store_list_parcels(struct store_line *line, struct lh_arena *arena,
                                    int64_t recipient, int64_t most, stored_parcels *list)
{
    LH_AUTO(rows_deinit)
    struct rows rows = database_query(store_line_database(line),
                                      "SELECT sender, number, sender_ms + " NOW " - sent_ms, body"
                                      "  FROM parcel WHERE recipient = $1"
                                      "  ORDER BY sender, number LIMIT $2",
                                      SQL_VALUES(sql_number(recipient), sql_number(most)));
    while (rows_next(&rows)) {
        struct stored_parcel parcel = {.recipient = recipient, .sender = rows_number(&rows)};
        parcel.number = rows_number(&rows);
        parcel.sender_boot_ms = rows_number(&rows);
        parcel.body = rows_blob(&rows);
        parcel.body.data = lh_arena_copy(arena, parcel.body.data, parcel.body.len);
        LH_TRY_ALLOC(parcel.body.data && LH_PUSH(arena, list, parcel));
    }
    return rows_finish(&rows);
}

struct lh_error *store_delete_parcel(struct store_line *line, const struct stored_parcel *parcel)
{
    return database_run(store_line_database(line),
                        "DELETE FROM parcel WHERE recipient = $1 AND sender = $2 AND number = $3",
                        SQL_VALUES(sql_number(parcel->recipient), sql_number(parcel->sender),
                                   sql_number(parcel->number)));
}
