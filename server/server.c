#include "server/server.h"

#include <unistd.h>

#include "base/clock.h"
#include "base/daemon.h"
#include "base/log.h"
#include "base/manager.h"
#include "base/signals.h"
#include "base/text.h"
#include "server/api/observing.h"
#include "server/api/requests.h"
#include "server/cluster/cluster.h"
#include "server/hub/listener.h"
#include "server/hub/socket.h"
#include "server/ingest/ingest.h"
#include "server/job_settings.h"
#include "server/jobs/backup.h"
#include "server/jobs/hunts/job.h"
#include "server/jobs/module_files.h"
#include "server/jobs/notify/job.h"
#include "server/jobs/partitions.h"
#include "server/jobs/schedules/job.h"
#include "server/jobs/triggers/job.h"
#include "server/state.h"
#include "server/warden.h"
#include "server/web/web.h"

enum { STATUS_MS = 5 * LH_SECOND_MS };

struct server {
    struct lh_settings *settings;
    struct lh_arena arena;
    struct state state;
    uv_loop_t loop;
    uv_poll_t signal_poll;
    uv_timer_t status_timer;
    struct lh_endpoint bound;
    struct mailbox *mailbox;
    struct listener *listener;
    struct sessions sessions;
    struct api api;
    struct cluster *cluster; // NULL unless the store is shared
    struct backup backup;
    struct module_files module_files;
    struct job_settings job_settings;
    struct findings_job findings;
    struct ingest ingest;
    struct setback setback;
    struct meters meters;
    struct schedules_start schedules;
    int64_t partitions_made_unix_ms;
    struct requests requests;
    struct warden warden;
    struct web_settings web_settings;
    struct web *web; // NULL if it is off
};

static struct lh_error *open_state(struct server *server, struct server_settings *settings)
{
    LH_TRY(state_claim(&server->arena, settings, &server->state));
    LH_TRY(store_open(server->state.location, &server->api.store));
    return state_check_moved(server->api.store, settings->state_folder);
}

static struct lh_error *answer_job(const void *api, const struct lh_identity *caller,
                                   struct lh_arena *arena, const atomic_bool *is_cancelled,
                                   const Lh__Query *query, Lh__Answer *answer)
{
    return api_answer(&(struct asking){api, caller, arena, is_cancelled, NULL, 0}, query, answer);
}

static struct lh_error *start_jobs(struct server *server)
{
    struct api *api = &server->api;
    server->schedules = (struct schedules_start){lh_now_unix_ms(), lh_now_boot_ms()};
    LH_TRY(schedules_add_default(api->store, server->schedules.unix_ms));
    server->findings.observe = observe_service;
    _Static_assert(HUNT_LANES == 4, "each lane needs its job");
    const struct job jobs[] = {
        {FINDINGS_JOB, findings_job_step, .own = &server->findings, .gives_way = true},
        {hunts_job(0), hunts_step, .own = NULL},
        {hunts_job(1), hunts_step, .own = NULL},
        {hunts_job(2), hunts_step, .own = NULL},
        {hunts_job(3), hunts_step, .own = NULL},
        {NAMING_JOB, naming_step, .own = &server->module_files},
        {DEBUGINFOD_JOB, job_settings_step_debuginfod, .own = &server->job_settings},
        {NOTIFY_JOB, notify_step, .own = NULL},
        {PARTITIONS_JOB, partitions_step, .own = &server->partitions_made_unix_ms},
        {RETENTION_JOB, job_settings_step_retention, .own = &server->job_settings,
         .gives_way = true},
        {TRIGGER_JOB, trigger_job_step, .own = NULL},
        {SCHEDULES_JOB, schedules_step, .own = &server->schedules},
        {BACKUP_JOB, backup_step, .own = &server->backup}, // last, as only SQLite has it
    };
    struct job_services services = {
        api->store,     api->roster, answer_job, api, server->cluster ? cluster_poke : NULL,
        server->cluster};
    LH_TRY(runner_create(services, jobs, LH_COUNT(jobs) - (server->cluster != NULL), &api->runner));
    return server->cluster ? cluster_start(server->cluster, api->runner) : NULL;
}

static struct lh_error *create_cluster(struct server *server, struct lh_endpoint bound)
{
    struct api *api = &server->api;
    if (!store_is_shared(api->store))
        return NULL;
    // Not what it advertises, which behind a load balancer is the same for all.
    gethostname(bound.host, sizeof bound.host - 1);
    char *name = lh_arena_strdup(&server->arena, lh_endpoint_format(&bound).text);
    LH_TRY_ALLOC(name);
    struct cluster_plan plan = {api->store, api->roster, server->mailbox, name,
                                api->started_unix_ms};
    LH_TRY(cluster_create(plan, &server->cluster));
    api->server_id = cluster_id(server->cluster);
    return NULL;
}

static struct lh_error *start_threads(struct server *server, const char *folder,
                                      struct lh_endpoint bound)
{
    struct api *api = &server->api;
    struct sessions *sessions = &server->sessions;
    LH_TRY(mailbox_create(&server->loop, sessions_deliver, sessions, &server->mailbox));
    sessions->mailbox_fd = mailbox_fd(server->mailbox);
    LH_TRY(roster_create(server->mailbox, &api->roster));
    sessions->roster = api->roster;
    api->setback = &server->setback;
    LH_TRY(create_cluster(server, bound));
    api->scratch_folder = folder;
    server->module_files.scratch_folder = folder;
    server->job_settings.debuginfod.scratch_folder = folder;
    api->backup = &server->backup;
    api->backup->store = api->store;
    api->backup->scratch_folder = folder;
    LH_TRY(turns_create(&api->turns));
    LH_TRY(start_jobs(server));
    server->ingest = (struct ingest){.store = api->store,
                                     .mailbox = server->mailbox,
                                     .runner = api->runner,
                                     .setback = api->setback,
                                     .meters = api->meters};
    server->requests = (struct requests){api, server->mailbox};
    LH_TRY(work_queue_create(1, INGEST_BATCH, ingest_batch, &server->ingest, &sessions->ingest));
    work_queue_name(sessions->ingest, "ingest");
    api->meters->ingest = sessions->ingest;
    return requests_start(&server->requests, &sessions->requests);
}

static struct lh_error *choose_advertised(struct server *server, const char *given,
                                          struct lh_endpoint bound)
{
    struct lh_endpoint_list checked;
    if (given)
        LH_TRY(lh_error_wrap(lh_endpoint_list_parse(given, &checked), "--advertise"));
    else if (socket_is_wildcard(&bound))
        gethostname(bound.host, sizeof bound.host - 1);
    server->api.advertised =
        lh_arena_strdup(&server->arena, given ? given : lh_endpoint_format(&bound).text);
    return server->api.advertised ? NULL : lh_error_no_memory();
}

static struct lh_error *open_trust(struct server *server, const struct server_settings *settings)
{
    struct api *api = &server->api;
    LH_TRY(trust_load_authority(api->store, &server->arena, &settings->trust, &api->authority));
    LH_TRY(revocations_create(&api->revocations));
    return gate_create(settings->limits, api->revocations, sessions_resume, &server->sessions.gate);
}

static struct lh_error *start_warden(struct server *server, const char *state_folder,
                                     struct lh_endpoint bound)
{
    if (socket_is_wildcard(&bound))
        snprintf(bound.host, sizeof bound.host, "127.0.0.1");
    struct warden_plan plan = {
        .api = &server->api,
        .sessions = &server->sessions,
        .operator_folder = lh_arena_printf(&server->arena, "%s/operator", state_folder),
        .local_address = lh_arena_strdup(&server->arena, lh_endpoint_format(&bound).text)};
    LH_TRY_ALLOC(plan.operator_folder && plan.local_address);
    LH_TRY(warden_start(&server->warden, plan));
    lh_log(LH_LOG_INFO, "to join a node: LEAKHOUND_HOME=%s leakhound token", plan.operator_folder);
    return NULL;
}

static struct lh_error *open_web(struct server *server, const struct server_settings *settings,
                                 struct lh_endpoint link)
{
    server->web_settings = settings->web;
    server->api.meters = &server->meters;
    struct web_plan plan = {.api = &server->api,
                            .api_arena = &server->arena,
                            .settings = &server->web_settings,
                            .link = {link, server->api.advertised},
                            .state_folder = settings->state_folder,
                            .tls_groups = settings->tls_groups,
                            .query_rate = settings->limits.query_rate};
    return web_create(plan, &server->web);
}

static void apply_settings(void *owner, LH_UNUSED const void *before, const void *after)
{
    struct server *server = owner;
    const struct server_settings *settings = after;
    gate_set_limits(server->sessions.gate, settings->limits);
    web_set_query_rate(server->web, settings->limits.query_rate);
    job_settings_set(&server->job_settings, settings, server->api.runner);
}

static void on_signalled(uv_poll_t *poll, LH_UNUSED int status, LH_UNUSED int events)
{
    struct server *server = poll->data;
    enum lh_request request = lh_signals_take();
    if (request == LH_REQUEST_STOP)
        uv_stop(poll->loop);
    else if (request == LH_REQUEST_RELOAD)
        lh_settings_reload(server->settings, apply_settings, server);
}

static void on_status_due(uv_timer_t *timer)
{
    const struct server *server = timer->data;
    size_t count = server->sessions.welcomed_count;
    lh_manager_status("Listening on %s, with %zu node%s connected",
                      lh_endpoint_format(&server->bound).text, count, lh_plural(count));
}

static struct lh_error *become_ready(struct server *server, int ready_fd)
{
    int status = uv_poll_init(&server->loop, &server->signal_poll, lh_signals_defer());
    if (status || (status = uv_poll_start(&server->signal_poll, UV_READABLE, on_signalled)))
        return lh_error_errno(-status, "cannot wait for signals");
    server->signal_poll.data = server->status_timer.data = server;
    if (lh_manager_is_listening())
        uv_timer_start(&server->status_timer, on_status_due, STATUS_MS, STATUS_MS);
    on_status_due(&server->status_timer);
    lh_manager_ready();
    lh_daemon_ready(ready_fd);
    return NULL;
}

static struct lh_error *start(struct server *server, struct server_settings settings)
{
    struct lh_endpoint wanted, bound;
    LH_TRY(lh_error_wrap(lh_endpoint_parse(settings.listen, &wanted), "--listen"));
    lh_manager_status("Opening the store");
    LH_TRY(open_state(server, &settings));
    LH_TRY(open_trust(server, &settings));
    lh_signals_defer(); // from here on there are peers to take leave of
    LH_TRY(listener_create(&server->sessions, &wanted, web_most_connections(&settings.web),
                           &server->listener, &bound));
    LH_TRY(choose_advertised(server, settings.advertise, bound));
    LH_TRY(open_web(server, &settings, wanted));
    LH_TRY(start_threads(server, settings.state_folder, bound));
    lh_log(LH_LOG_INFO, LH_VERSION " listening on %s", lh_endpoint_format(&bound).text);
    LH_TRY(start_warden(server, settings.state_folder, bound));
    if (settings.tls_groups)
        LH_TRY(lh_tls_set_groups(server->sessions.tls, settings.tls_groups));
    LH_TRY(web_start(server->web));
    server->bound = bound;
    return become_ready(server, (int)settings.ready_fd);
}

/// Connections go first: that ends the waits of the threads, which can then be joined.
static void stop(struct server *server)
{
    struct sessions *sessions = &server->sessions;
    uv_close((uv_handle_t *)&server->status_timer, NULL);
    if (server->signal_poll.loop)
        uv_close((uv_handle_t *)&server->signal_poll, NULL);
    store_stop(server->api.store);
    runner_stop(server->api.runner);
    cluster_stop(server->cluster);
    listener_close(server->listener);
    sessions_close_all(sessions);
    while (sessions->by_number.count)
        uv_run(&server->loop, UV_RUN_ONCE);
    warden_stop(&server->warden);
    web_destroy(server->web);
    work_queue_destroy(sessions->requests);
    work_queue_destroy(sessions->ingest);
    ingest_deinit(&server->ingest);
    runner_join(server->api.runner);
    cluster_destroy(server->cluster);
    runner_destroy(server->api.runner);
    job_settings_deinit(&server->job_settings);
    findings_job_deinit(&server->findings);
    turns_destroy(server->api.turns);
    module_files_deinit(&server->module_files);
    backup_deinit(&server->backup);
    roster_destroy(server->api.roster);
    mailbox_close(server->mailbox);
    uv_run(&server->loop, UV_RUN_DEFAULT);
    uv_loop_close(&server->loop);
    sessions_deinit(sessions);
    gate_destroy(sessions->gate);
    revocations_destroy(server->api.revocations);
    lh_tls_destroy(sessions->tls);
    store_close(server->api.store);
    state_release(&server->state);
    lh_arena_deinit(&server->arena);
}

struct lh_error *server_run(struct lh_settings *settings)
{
    struct server server = {.settings = settings,
                            .state = STATE_INIT,
                            .backup = BACKUP_INIT,
                            .job_settings = JOB_SETTINGS_INIT,
                            .api.started_unix_ms = lh_now_unix_ms()};
    server.sessions.loop = &server.loop;
    const struct server_settings *first = settings->current;
    job_settings_set(&server.job_settings, first, NULL);
    int status = uv_loop_init(&server.loop);
    if (status)
        return lh_error_errno(-status, "cannot start the event loop");
    sessions_init(&server.sessions);
    uv_timer_init(&server.loop, &server.status_timer);
    struct lh_error *err = start(&server, *first);
    if (!err)
        uv_run(&server.loop, UV_RUN_DEFAULT);
    lh_manager_stopping();
    stop(&server);
    return err;
}
