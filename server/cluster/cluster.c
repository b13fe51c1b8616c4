#include "server/cluster/cluster.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/random.h"
#include "server/cluster/leases.h"
#include "server/cluster/own_nodes.h"
#include "server/cluster/relay.h"

enum {
    TICK_MS = LH_SECOND_MS,
    REDIAL_MS = 250,
    GRACE_MS = 3 * LH_SECOND_MS, // for a server whose line died to open another
    SILENCE_PATIENCE_MS = 10 * LH_SECOND_MS,
    SWEEP_MS = LH_MINUTE_MS,
    PARCELS_A_ROUND = 16,
};

struct cluster {
    struct cluster_plan plan;
    int wake_fd;
    pthread_t thread;
    bool has_thread;
    atomic_bool is_poked, is_stopping, is_leaving;
    struct own_nodes own_nodes;
    struct peers peers;
    struct relay relay;
    // The thread's own.
    struct leases leases;
    struct stored_server own;
    struct store_line *line;
    int64_t entered_boot_ms, next_tick_boot_ms, next_sweep_boot_ms;
    bool must_look;
};

void cluster_poke(void *context)
{
    struct cluster *cluster = context;
    if (!atomic_exchange(&cluster->is_poked, true))
        eventfd_write(cluster->wake_fd, 1);
}

static void clear_pokes(struct cluster *cluster)
{
    eventfd_read(cluster->wake_fd, &(eventfd_t){0});
    cluster->is_poked = false;
}

static void on_changed(void *context, const char *node, uint64_t session, bool may_have_units)
{
    struct cluster *cluster = context;
    lh_log_error(LH_LOG_ERROR, own_nodes_note(&cluster->own_nodes, node, session, may_have_units),
                 "other servers will not see %s", node);
    cluster_poke(cluster);
}

static bool on_find(void *context, const char *node, bool *may_have_units)
{
    return peers_find_node(&((struct cluster *)context)->peers, node, may_have_units);
}

static struct lh_error *on_forward(void *context, const char *node, const Lh__Command *command,
                                   int64_t timeout_ms, uint64_t *session)
{
    LH_TRY(peers_forward(&((struct cluster *)context)->peers, node, command, timeout_ms, session));
    cluster_poke(context);
    return NULL;
}

static void on_answered(void *context, struct agent_call *call)
{
    relay_note_answer(&((struct cluster *)context)->relay, call);
    cluster_poke(context);
}

static int64_t new_id(void)
{
    return (int64_t)(lh_random() >> 1 | 1);
}

struct lh_error *cluster_create(struct cluster_plan plan, struct cluster **created)
{
    struct cluster *cluster = calloc(1, sizeof *cluster);
    LH_TRY_ALLOC(cluster);
    cluster->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (cluster->wake_fd < 0) {
        struct lh_error *err = lh_error_errno(errno, "cannot make an eventfd");
        free(cluster);
        return err;
    }
    cluster->plan = plan;
    cluster->own = (struct stored_server){
        .id = new_id(), .name = plan.name, .started_unix_ms = plan.started_unix_ms};
    own_nodes_init(&cluster->own_nodes);
    peers_init(&cluster->peers);
    cluster->relay.roster = plan.roster;
    cluster->relay.peers = &cluster->peers;
    roster_share(plan.roster,
                 (struct roster_outside){cluster, on_changed, on_find, on_forward, on_answered});
    *created = cluster;
    return NULL;
}

int64_t cluster_id(const struct cluster *cluster)
{
    return cluster->own.id;
}

/// A session's first revision has all its nodes, even if that is none.
static struct lh_error *publish_nodes(struct cluster *cluster, struct lh_arena *arena)
{
    presences news = {0};
    bool is_first = !cluster->own.revision;
    LH_TRY(own_nodes_take_news(&cluster->own_nodes, arena, is_first, &news));
    if (!news.count && !is_first)
        return NULL;
    cluster->own.revision++;
    return store_put_presences(cluster->line, &cluster->own, &news);
}

static struct lh_error *read_nodes(struct cluster *cluster, struct lh_arena *arena,
                                   struct peer *peer, const struct stored_server *listed)
{
    if (peer->server.session != listed->session) {
        peer->server.session = listed->session;
        peer->server.revision = 0;
    }
    if (peer->server.revision >= listed->revision)
        return NULL;
    presences changes = {0};
    LH_TRY(store_list_presences(cluster->line, arena, &peer->server, &changes));
    LH_TRY(peers_update_nodes(&cluster->peers, peer, &changes, !peer->server.revision));
    peer->server.revision = listed->revision;
    // As on one server, the newer connection wins.
    for (size_t i = 0; i < changes.count; i++) {
        uint64_t session = own_nodes_outdated_by(&cluster->own_nodes, &changes.items[i]);
        if (session)
            mailbox_refuse(cluster->plan.mailbox, (struct origin){.session = session},
                           lh_error_new(LH_DISPLACED, "another agent connected as %s, to %s",
                                        changes.items[i].node, peer->name));
    }
    return NULL;
}

static struct lh_error *read_servers(struct cluster *cluster, struct lh_arena *arena)
{
    stored_servers servers = {0};
    LH_TRY(store_list_servers(cluster->line, arena, &servers));
    for (size_t i = 0; i < cluster->peers.list.count; i++)
        cluster->peers.list.items[i]->is_listed = false;
    for (size_t i = 0; i < servers.count; i++) {
        const struct stored_server *listed = &servers.items[i];
        if (listed->id == cluster->own.id)
            continue;
        struct peer *peer = peers_get(&cluster->peers, listed->id);
        if (!peer) {
            LH_TRY(peers_add(&cluster->peers, listed, &peer));
            lh_log(LH_LOG_INFO, "the server %s shares the database", peer->name);
        }
        peer->is_listed = true;
        LH_TRY(read_nodes(cluster, arena, peer, listed));
    }
    return NULL;
}

static void take_parcel(struct cluster *cluster, const struct stored_parcel *stored)
{
    struct peer *sender = peers_get(&cluster->peers, stored->sender);
    // After a line has died, either side may handle a parcel again.
    if (!sender || stored->number <= sender->last_parcel_heard)
        return;
    sender->last_parcel_heard = stored->number;
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    Lh__Parcel *parcel;
    struct lh_error *err = lh_pb_unpack(&arena, &lh__parcel__descriptor, stored->body, &parcel);
    if (err) {
        lh_log_error(LH_LOG_WARNING, err, "a message of the server %s", sender->name);
        return;
    }
    relay_take(&cluster->relay, sender, parcel, stored->sender_boot_ms);
    for (size_t i = 0; i < parcel->n_jobs; i++)
        leases_hear(&cluster->leases, sender, parcel->jobs[i]);
}

/// A failover empties the list, so after a new line the others get a moment to enter again.
static void drop_unlisted(struct cluster *cluster)
{
    if (lh_now_boot_ms() - cluster->entered_boot_ms < GRACE_MS)
        return;
    for (size_t i = cluster->peers.list.count; i--;) {
        struct peer *peer = cluster->peers.list.items[i];
        if (peer->is_listed)
            continue;
        uint64_t session = peer_session(peer->server.id);
        lh_log(LH_LOG_INFO, "the server %s is gone", peer->name);
        peers_remove(&cluster->peers, peer);
        roster_lose_server(cluster->plan.roster, session);
    }
}

/// Servers are read after parcels, so that each sender which still lives is known.
static struct lh_error *look(struct cluster *cluster, struct lh_arena *arena)
{
    stored_parcels parcels = {0};
    LH_TRY(store_list_parcels(cluster->line, arena, cluster->own.id, PARCELS_A_ROUND, &parcels));
    LH_TRY(read_servers(cluster, arena));
    for (size_t i = 0; i < parcels.count; i++) {
        take_parcel(cluster, &parcels.items[i]);
        LH_TRY(store_delete_parcel(cluster->line, &parcels.items[i]));
    }
    cluster->must_look = parcels.count == PARCELS_A_ROUND;
    drop_unlisted(cluster);
    return NULL;
}

static struct lh_error *check_life(struct cluster *cluster, struct peer *peer)
{
    bool lives = false;
    LH_TRY(store_session_lives(cluster->line, peer->server.session, &lives));
    int64_t now_boot_ms = lh_now_boot_ms();
    if (lives || !peer->absent_since_boot_ms)
        peer->absent_since_boot_ms = lives ? 0 : now_boot_ms;
    if (lives || now_boot_ms - peer->absent_since_boot_ms < GRACE_MS)
        return NULL;
    return store_bury_server(cluster->line, &peer->server);
}

static struct lh_error *tick(struct cluster *cluster)
{
    int64_t now_boot_ms = lh_now_boot_ms();
    cluster->next_tick_boot_ms = now_boot_ms + TICK_MS;
    relay_expire(&cluster->relay);
    for (size_t i = 0; i < cluster->peers.list.count; i++)
        LH_TRY(check_life(cluster, cluster->peers.list.items[i]));
    if (!cluster->is_stopping)
        LH_TRY(leases_take_free(&cluster->leases, cluster->line, &cluster->own));
    if (now_boot_ms < cluster->next_sweep_boot_ms)
        return NULL;
    cluster->next_sweep_boot_ms = now_boot_ms + SWEEP_MS;
    return store_sweep_servers(cluster->line);
}

static struct lh_error *do_round(struct cluster *cluster)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    bool is_tick = lh_now_boot_ms() >= cluster->next_tick_boot_ms;
    if (is_tick || cluster->must_look)
        LH_TRY(look(cluster, &arena));
    if (is_tick)
        LH_TRY(tick(cluster));
    relay_send_answers(&cluster->relay);
    leases_send_news(&cluster->leases, is_tick);
    // Between the two, so that a job which a node's report wakes sees that node connected.
    LH_TRY(publish_nodes(cluster, &arena));
    for (size_t i = 0; i < cluster->peers.list.count; i++)
        LH_TRY(peers_flush(&cluster->peers, cluster->peers.list.items[i], cluster->line,
                           cluster->own.id));
    return NULL;
}

static struct lh_error *await_work(struct cluster *cluster)
{
    int64_t left_ms = cluster->must_look ? 0 : cluster->next_tick_boot_ms - lh_now_boot_ms();
    bool has_heard;
    LH_TRY(store_line_wait(cluster->line, (int)LH_MAX(left_ms, 0), cluster->wake_fd, &has_heard));
    cluster->must_look |= has_heard;
    clear_pokes(cluster);
    return NULL;
}

static struct lh_error *enter(struct cluster *cluster)
{
    LH_TRY(store_line_open(cluster->plan.store, &cluster->line));
    cluster->own.session = new_id();
    cluster->own.revision = 0;
    LH_TRY(store_enter_server(cluster->line, &cluster->own, SILENCE_PATIENCE_MS));
    cluster->entered_boot_ms = cluster->next_tick_boot_ms = lh_now_boot_ms();
    for (size_t i = 0; i < cluster->peers.list.count; i++)
        cluster->peers.list.items[i]->absent_since_boot_ms = 0;
    return do_round(cluster);
}

static void hang_up(struct cluster *cluster)
{
    leases_lose_all(&cluster->leases);
    store_line_close(cluster->line);
    cluster->line = NULL;
}

static struct lh_error *take_turn(struct cluster *cluster)
{
    if (cluster->line) {
        LH_TRY(await_work(cluster));
        return do_round(cluster);
    }
    relay_expire(&cluster->relay);
    LH_TRY(enter(cluster));
    lh_log(LH_LOG_INFO, "in touch with the other servers again");
    return NULL;
}

static void *run_thread(void *context)
{
    struct cluster *cluster = context;
    pthread_setname_np(pthread_self(), "cluster");
    while (!cluster->is_leaving) {
        bool had_line = cluster->line;
        struct lh_error *err = take_turn(cluster);
        if (err) {
            lh_log_error(had_line ? LH_LOG_WARNING : LH_LOG_DEBUG, err,
                         "out of touch with the other servers, and running no jobs");
            hang_up(cluster);
            poll(NULL, 0, REDIAL_MS);
        }
        for (size_t i = 0; cluster->is_stopping && i < cluster->peers.list.count; i++)
            roster_lose_server(cluster->plan.roster,
                               peer_session(cluster->peers.list.items[i]->server.id));
    }
    return NULL;
}

struct lh_error *cluster_start(struct cluster *cluster, struct runner *runner)
{
    LH_TRY(leases_init(&cluster->leases, runner, &cluster->peers));
    LH_TRY(lh_error_wrap(enter(cluster), "joining the servers of the database"));
    int status = pthread_create(&cluster->thread, NULL, run_thread, cluster);
    cluster->has_thread = !status;
    return status ? lh_error_errno(status, "cannot start a thread") : NULL;
}

void cluster_stop(struct cluster *cluster)
{
    if (!cluster)
        return;
    peers_close(&cluster->peers);
    cluster->is_stopping = true;
    cluster_poke(cluster);
}

void cluster_destroy(struct cluster *cluster)
{
    if (!cluster)
        return;
    cluster->is_leaving = true;
    cluster_poke(cluster);
    if (cluster->has_thread)
        pthread_join(cluster->thread, NULL);
    if (cluster->line)
        lh_log_error(LH_LOG_WARNING, store_remove_server(cluster->line, cluster->own.id),
                     "cannot tell the other servers that this one stops");
    store_line_close(cluster->line);
    relay_deinit(&cluster->relay);
    leases_deinit(&cluster->leases);
    peers_deinit(&cluster->peers);
    own_nodes_deinit(&cluster->own_nodes);
    lh_close(&cluster->wake_fd);
    free(cluster);
}
