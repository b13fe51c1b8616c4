// The servers that share a store, the agents that each has, and the parcels that they send one
// another. None of it is worth a wait for the disk, or a turn among the writers: it is written on
// each server's own line, and written anew on each new line.
//
// Times cross between servers as ages, so their clocks need not agree.
#pragma once

#include "proto/pb.h"
#include "server/store/line.h"

/// A server lives while a line holds the lock of its `session`, which is new for each line.
struct stored_server {
    int64_t id, session;
    int64_t revision; // of its agents, rising from 0 in each session
    const char *name;
    int64_t started_unix_ms;
};

typedef LH_VECTOR(struct stored_server) stored_servers;

/// Takes the session's lock, listens, and enters the server with no agents and no jobs. From now
/// on PostgreSQL ends the line if it is unused for `patience_ms`.
LH_MUST_USE struct lh_error *store_enter_server(struct store_line *line,
                                                const struct stored_server *server,
                                                int64_t patience_ms);
LH_MUST_USE struct lh_error *store_remove_server(struct store_line *line, int64_t id);

/// For one that died. Nothing happens if it has begun another session since.
LH_MUST_USE struct lh_error *store_bury_server(struct store_line *line,
                                               const struct stored_server *server);

/// Deletes the parcels that nobody fetched, and servers that were buried long ago.
LH_MUST_USE struct lh_error *store_sweep_servers(struct store_line *line);

/// Those that are not buried.
LH_MUST_USE struct lh_error *store_list_servers(struct store_line *line, struct lh_arena *arena,
                                                stored_servers *list);
LH_MUST_USE struct lh_error *store_session_lives(struct store_line *line, int64_t session,
                                                 bool *lives);

/// `jobs` has a newline after each name.
LH_MUST_USE struct lh_error *store_set_server_jobs(struct store_line *line, int64_t id,
                                                   const char *jobs);

/// For people: all of them, in order of name.
LH_MUST_USE struct lh_error *store_describe_servers(struct transaction *tx, struct lh_arena *arena,
                                                    int64_t own_id, Lh__StatusReply *reply);

struct presence {
    const char *node;
    bool is_connected, may_have_units;
    int64_t joined_boot_ms;
};

typedef LH_VECTOR(struct presence) presences;

/// Stores these changes as `server->revision`, and tells the other servers.
LH_MUST_USE struct lh_error *store_put_presences(struct store_line *line,
                                                 const struct stored_server *server,
                                                 const presences *changes);

/// Those after `server->revision`; none if its session is over.
LH_MUST_USE struct lh_error *store_list_presences(struct store_line *line, struct lh_arena *arena,
                                                  const struct stored_server *server,
                                                  presences *changes);

struct stored_parcel {
    int64_t sender, recipient;
    int64_t number;         // rises for each sender
    int64_t sender_boot_ms; // when it is read: what the sender's clock shows now
    struct lh_bytes body;
};

typedef LH_VECTOR(struct stored_parcel) stored_parcels;

/// Tells the recipient. Sending one again while it is there changes nothing.
LH_MUST_USE struct lh_error *store_send_parcel(struct store_line *line,
                                               const struct stored_parcel *parcel);

/// The oldest of each sender come first.
LH_MUST_USE struct lh_error *store_list_parcels(struct store_line *line, struct lh_arena *arena,
                                                int64_t recipient, int64_t most,
                                                stored_parcels *list);
LH_MUST_USE struct lh_error *store_delete_parcel(struct store_line *line,
                                                 const struct stored_parcel *parcel);
