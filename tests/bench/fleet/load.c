#include "tests/bench/fleet/load.h"

#include <dirent.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/daemon.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/map.h"
#include "proto/certificate.h"
#include "server/store/access.h"
#include "server/store/database/database.h"
#include "server/store/retention.h"
#include "tests/support/postgres.h"

enum { SPARE_DESCRIPTORS = 200, PATIENCE_MS = 10 * LH_MINUTE_MS, POLL_MICROSECONDS = 20000 };

char *load_store_path(const char *state)
{
    static struct lh_map urls; // by a hash of the folder
    struct lh_map_entry *entry = lh_map_insert(&urls, lh_hash_text(0, state));
    assert_non_null(entry);
    if (!entry->pointer)
        entry->pointer = (char *)test_database();
    return entry->pointer ? entry->pointer : test_text("%s/leakhound.db", state);
}

/// The server takes the CA that it finds in its store.
static struct lh_authority provide_authority(const char *state)
{
    struct store *store = NULL;
    struct transaction tx;
    struct lh_authority authority;
    assert_ok(store_open(load_store_path(state), &store));
    assert_ok(store_begin_write(store, &tx));
    assert_ok(store_get_authority(&tx, test_arena(), &authority));
    if (!authority.key) {
        assert_ok(lh_authority_create(test_arena(), lh_now_unix_ms(), &authority));
        assert_ok(store_set_authority(&tx, &authority));
    }
    assert_ok(transaction_commit(&tx));
    store_close(store);
    return authority;
}

/// They share one key, which saves time here and none in the server.
static void certify_actors(struct fleet_load *load, struct lh_authority authority)
{
    char *key, *request;
    assert_ok(lh_key_create(test_arena(), &key, &request));
    for (size_t i = 0; i < load->stage.cast.plan.nodes; i++) {
        LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
        struct lh_identity identity = {.role = LH_ROLE_AGENT};
        snprintf(identity.name, sizeof identity.name, "%s", load->stage.cast.nodes[i].name);
        char *certificate;
        assert_ok(lh_authority_certify(&arena, &authority, request, &identity, lh_now_unix_ms(),
                                       lh_now_unix_ms(), &certificate));
        load->actors[i] = (struct actor){.stage = &load->stage, .node = i};
        struct lh_credentials credentials = {
            .authority = authority.certificate, .certificate = certificate, .key = key};
        assert_ok(lh_tls_create_client(&credentials, &load->actors[i].tls));
    }
}

void load_start_server(struct fleet_load *load)
{
    const char *listen = load->stage.server ? load->stage.server : "127.0.0.1:0";
    const char *store = load_store_path(load->state);
    load->server = child_start(WORDS(test_built("bin/leakhound-server"), "--config",
                                     load->config ? load->config : "/dev/null", "--state",
                                     load->state, "--listen", listen, "--ready-fd", "1",
                                     store_location_is_url(store) ? "--database" : NULL, store),
                               (struct child_options){0});
    wait_until(*child_output(&load->server) || child_has_ended(&load->server));
    if (child_has_ended(&load->server))
        fail_msg("the server did not start: %s", child_errors(&load->server));
}

static void check_health(struct fleet_load *load, int64_t began_boot_ms)
{
    assert_ok(load->stage.fault);
    if (child_has_ended(&load->server))
        fail_msg("the server ended: %s", child_errors(&load->server));
    if (lh_now_boot_ms() - began_boot_ms > PATIENCE_MS)
        fail_msg("%lld agents have settled, and %lld reports wait", load->stage.settled,
                 load->stage.unacknowledged);
    usleep(POLL_MICROSECONDS);
}

void load_stop_server(struct fleet_load *load, int signal_number)
{
    if (child_stop(&load->server, signal_number) != 0 && signal_number != SIGKILL)
        fail_msg("the server ended with %d: %s", load->server.status, child_errors(&load->server));
    wait_until(!load->stage.settled);
}

static void on_stop(uv_async_t *stopper)
{
    struct fleet_load *load = stopper->data;
    load->stage.is_closing = true;
    for (size_t i = 0; i < load->stage.cast.plan.nodes; i++)
        actor_close(&load->actors[i]);
    uv_close((uv_handle_t *)stopper, NULL);
}

static void *run_stage(void *argument)
{
    struct fleet_load *load = argument;
    uv_run(&load->stage.loop, UV_RUN_DEFAULT);
    return NULL;
}

static void require_descriptors(size_t agents)
{
    struct rlimit files;
    lh_daemon_prepare();
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &files), 0);
    if (files.rlim_cur < agents + SPARE_DESCRIPTORS)
        fail_msg("%zu agents need %zu open files; raise 'ulimit -Hn', or give fewer --agents",
                 agents, agents + SPARE_DESCRIPTORS);
}

struct fleet_load *load_start(const char *state, struct cast_plan plan)
{
    require_descriptors(plan.nodes);
    struct fleet_load *load = LH_NEW(test_arena(), struct fleet_load, 1);
    assert_non_null(load);
    *load = (struct fleet_load){.state = state,
                                .home = test_text("%s/operator", state),
                                .stage.cast.plan = plan,
                                .actors = LH_NEW(test_arena(), struct actor, plan.nodes),
                                .stopper.data = load};
    assert_non_null(load->actors);
    assert_ok(cast_init(&load->stage.cast));
    certify_actors(load, provide_authority(state));
    load_start_server(load);
    struct lh_credentials operator_credentials;
    assert_ok(lh_credentials_load(test_arena(), load->home, &operator_credentials));
    load->stage.server = operator_credentials.server;

    assert_int_equal(uv_loop_init(&load->stage.loop), 0);
    assert_int_equal(uv_async_init(&load->stage.loop, &load->stopper, on_stop), 0);
    cast_schedule(&load->stage.cast, lh_now_unix_ms());
    for (size_t i = 0; i < plan.nodes; i++)
        actor_start(&load->actors[i]);
    assert_int_equal(pthread_create(&load->thread, NULL, run_stage, load), 0);
    return load;
}

void load_await_settled(struct fleet_load *load)
{
    for (int64_t began_ms = lh_now_boot_ms();
         load->stage.settled < (int64_t)load->stage.cast.plan.nodes;)
        check_health(load, began_ms);
}

void load_await_backlog(struct fleet_load *load, int64_t most)
{
    for (int64_t began_ms = lh_now_boot_ms(); load->stage.unacknowledged > most;)
        check_health(load, began_ms);
}

void load_await_retention(struct fleet_load *load)
{
    struct database *database = NULL;
    assert_ok(database_open(load_store_path(load->state), false, &database));
    for (int64_t began_ms = lh_now_boot_ms(), has_new = 1; has_new; check_health(load, began_ms))
        assert_ok(database_number(
            database,
            "SELECT count(*) FROM (SELECT 1 FROM process WHERE due_ms = $1 LIMIT 1) AS one",
            SQL_VALUES(sql_number(UPKEEP_NEW)), &has_new));
    database_close(database);
}

double load_server_cpu_seconds(const struct fleet_load *load)
{
    clockid_t clock;
    struct timespec used;
    assert_int_equal(clock_getcpuclockid(load->server.pid, &clock), 0);
    assert_int_equal(clock_gettime(clock, &used), 0);
    return (double)used.tv_sec + (double)used.tv_nsec / 1e9;
}

static const char *read_of_thread(const struct fleet_load *load, long thread, const char *file)
{
    struct lh_bytes text = lh_bytes_of_text(""); // a thread may have ended
    lh_error_free(lh_file_read(test_arena(),
                               test_text("/proc/%d/task/%ld/%s", load->server.pid, thread, file),
                               LH_MIB, &text));
    return (const char *)text.data;
}

double load_ingest_cpu_seconds(const struct fleet_load *load)
{
    DIR *threads = opendir(test_text("/proc/%d/task", load->server.pid));
    assert_non_null(threads);
    double nanoseconds = 0;
    int counted = 0;
    for (const struct dirent *entry; (entry = readdir(threads));) {
        long thread = strtol(entry->d_name, NULL, 10);
        if (thread == load->server.pid ||
            strcmp(read_of_thread(load, thread, "comm"), "ingest\n") == 0) {
            double used = strtod(read_of_thread(load, thread, "schedstat"), NULL);
            nanoseconds += used;
            counted += used > 0;
        }
    }
    closedir(threads);
    assert_int_equal(counted, 2);
    return nanoseconds / 1e9;
}

static int64_t read_figure(const struct fleet_load *load, const char *file, const char *label)
{
    struct lh_bytes text;
    assert_ok(lh_file_read(test_arena(), test_text("/proc/%d/%s", load->server.pid, file), LH_MIB,
                           &text));
    const char *line = strstr((const char *)text.data, label);
    assert_non_null(line);
    return strtoll(line + strlen(label), NULL, 10);
}

int64_t load_server_peak_bytes(const struct fleet_load *load)
{
    return read_figure(load, "status", "VmHWM:") * (int64_t)LH_KIB;
}

int64_t load_server_written_bytes(const struct fleet_load *load)
{
    return read_figure(load, "io", "wchar:");
}

int64_t load_server_fetched_bytes(const struct fleet_load *load)
{
    return read_figure(load, "io", "read_bytes:");
}

void load_stop(struct fleet_load *load)
{
    load->stage.is_holding = true;
    load_await_settled(load);
    load_await_backlog(load, 0);
    uv_async_send(&load->stopper);
    pthread_join(load->thread, NULL);
    assert_int_equal(uv_loop_close(&load->stage.loop), 0);
    assert_ok(load->stage.fault);
    load_stop_server(load, SIGTERM);
}

void load_destroy(struct fleet_load *load)
{
    for (size_t i = 0; i < load->stage.cast.plan.nodes; i++)
        actor_deinit(&load->actors[i]);
    cast_deinit(&load->stage.cast);
}
