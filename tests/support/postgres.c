#include "tests/support/postgres.h"

#include <dirent.h>
#include <glob.h>
#include <inttypes.h>
#include <libpq-fe.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/random.h"
#include "base/vector.h"
#include "server/store/store.h"

// The ports lie below those that the kernel hands out, so one stays free during a restart.
enum { NOBODY = 65534, FIRST_PORT = 20000, PORT_COUNT = 12000, MOST_TRIES = 20 };

static LH_VECTOR(struct postgres *) instances;
static pid_t owner;

const char *postgres_program(const char *name)
{
    glob_t found = {0};
    const char *path = name;
    if (glob("/usr/lib/postgresql/*/bin/initdb", 0, NULL, &found) == 0) {
        const char *newest = found.gl_pathv[found.gl_pathc - 1];
        path = test_text("%.*s/%s", (int)(strrchr(newest, '/') - newest), newest, name);
    }
    globfree(&found);
    return path;
}

static void run_tool(const char *const *argv)
{
    struct child tool = child_run(argv, (struct child_options){.as_nobody = true});
    if (tool.status)
        fail_msg("%s failed (is PostgreSQL installed?): %s", argv[0], child_errors(&tool));
}

static void give_away(const char *path)
{
    if (geteuid() == 0)
        assert_int_equal(chown(path, NOBODY, NOBODY), 0);
}

static const char *data_of(const struct postgres *postgres)
{
    return test_text("%s/data", postgres->folder);
}

static const char *url_of(const struct postgres *postgres, const char *database)
{
    return test_text("postgresql://leakhound:%s@127.0.0.1:%d/%s", postgres->password,
                     postgres->port, database);
}

static const char *own_url(const struct postgres *postgres)
{
    return url_of(postgres, "postgres");
}

/// They each lead a session, so no group holds them.
static void signal_children(pid_t parent, int number)
{
    DIR *processes = opendir("/proc");
    for (struct dirent *entry; processes && (entry = readdir(processes));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        struct lh_bytes status = {0};
        if (pid > 0)
            lh_error_free(
                lh_file_read(test_arena(), test_text("/proc/%d/status", pid), LH_MIB, &status));
        if (status.data && strstr((const char *)status.data, test_text("\nPPid:\t%d\n", parent)))
            kill(pid, number);
    }
    if (processes)
        closedir(processes);
}

void postgres_freeze(struct postgres *postgres, bool is_frozen)
{
    int number = is_frozen ? SIGSTOP : SIGCONT;
    assert_int_equal(kill(postgres->process.pid, number), 0);
    if (is_frozen) // or it could yet start another
        waitid(P_PID, (id_t)postgres->process.pid, &(siginfo_t){0}, WSTOPPED | WEXITED | WNOWAIT);
    signal_children(postgres->process.pid, number);
    postgres->is_frozen = is_frozen;
}

void postgres_crash(struct postgres *postgres)
{
    if (!postgres->process.pid || child_has_ended(&postgres->process))
        return;
    kill(postgres->process.pid, SIGQUIT);
    if (postgres->is_frozen)
        postgres_freeze(postgres, false);
    child_wait(&postgres->process);
}

/// If it were killed it would leave its shared memory behind.
static void end_all(void)
{
    for (size_t i = 0; getpid() == owner && i < instances.count; i++) {
        postgres_crash(instances.items[i]);
        lh_error_free(lh_folder_remove(instances.items[i]->folder));
    }
}

/// Each database has hundreds of files, and on some disks removing them takes longer than the test.
static const char *folder_in_memory(void)
{
    struct statvfs memory;
    bool has_room = !getenv("TMPDIR") && statvfs("/dev/shm", &memory) == 0 &&
                    (uint64_t)memory.f_bavail * memory.f_frsize >= 2 * (uint64_t)LH_GIB;
    const char *folder = has_room ? mkdtemp(test_text("/dev/shm/leakhound-test-XXXXXX")) : NULL;
    return folder ? folder : test_folder();
}

static struct postgres *new_instance(const char *password)
{
    struct postgres *postgres = LH_NEW(test_arena(), struct postgres, 1);
    assert_true(postgres && LH_PUSH(test_arena(), &instances, postgres));
    *postgres = (struct postgres){.folder = folder_in_memory(), .password = password};
    give_away(postgres->folder);
    if (!owner) {
        owner = getpid();
        atexit(end_all);
    }
    return postgres;
}

static bool launch(struct postgres *postgres)
{
    postgres->process =
        child_start(WORDS(postgres_program("postgres"), "-D", data_of(postgres), "-p",
                          test_text("%d", postgres->port), "--listen_addresses=127.0.0.1",
                          "--unix_socket_directories=", "--fsync=off", "--full_page_writes=off",
                          "--shared_buffers=32MB", "--dynamic_shared_memory_type=mmap"),
                    (struct child_options){.as_nobody = true});
    wait_until(child_has_ended(&postgres->process) ||
               strstr(child_errors(&postgres->process), "ready to accept"));
    return !child_has_ended(&postgres->process);
}

static void launch_on_free_port(struct postgres *postgres)
{
    for (int i = 0; i < MOST_TRIES; i++) {
        postgres->port = FIRST_PORT + (int)(lh_random() % PORT_COUNT);
        if (launch(postgres))
            return;
    }
    fail_msg("PostgreSQL did not start: %s", child_errors(&postgres->process));
}

void postgres_restart(struct postgres *postgres)
{
    postgres_crash(postgres);
    if (!launch(postgres))
        fail_msg("PostgreSQL did not start again: %s", child_errors(&postgres->process));
}

static bool succeeds(const char *const *argv)
{
    return child_run(argv, (struct child_options){0}).status == 0;
}

/// Where the build tree keeps what initdb made, which is several times cheaper to copy than to
/// make.
static const char *seed_folder(void)
{
    struct stat initdb = {0};
    if (stat(postgres_program("initdb"), &initdb))
        return NULL;
    return test_text("%s/postgres-seed-%u-%" PRId64, test_built("tests"), geteuid(),
                     (int64_t)initdb.st_mtime);
}

static void make_files(const struct postgres *postgres, const char *seed)
{
    const char *password_file = test_text("%s/password", postgres->folder);
    assert_ok(lh_file_replace(password_file, lh_bytes_of_text(postgres->password), 0600));
    give_away(password_file);
    run_tool(WORDS(postgres_program("initdb"), "-D", data_of(postgres), "--no-sync", "--locale=C",
                   "--encoding=UTF8", "--wal-segsize=1", "--username=leakhound", "--auth=md5",
                   "--pwfile", password_file));
    if (!seed)
        return;
    // Another test may be doing the same, and the build tree may be read-only.
    const char *draft = test_text("%s.%d", seed, getpid());
    if (!succeeds(WORDS("cp", "-RT", postgres->folder, draft)) || rename(draft, seed))
        lh_error_free(lh_folder_remove(draft));
}

static void copy_files(struct postgres *postgres, const char *seed)
{
    struct lh_bytes password;
    assert_ok(lh_file_read(test_arena(), test_text("%s/password", seed), LH_KIB, &password));
    postgres->password = (const char *)password.data;
    assert_true(succeeds(WORDS("cp", "-R", test_text("%s/data", seed), data_of(postgres))));
    if (geteuid() == 0)
        assert_true(succeeds(WORDS("chown", "-R", test_text("%d", NOBODY), data_of(postgres))));
}

struct postgres *postgres_start(void)
{
    struct postgres *postgres = new_instance(test_text("pw%016" PRIx64, lh_random()));
    const char *seed = seed_folder();
    if (seed && access(seed, F_OK) == 0)
        copy_files(postgres, seed);
    else
        make_files(postgres, seed);
    launch_on_free_port(postgres);
    return postgres;
}

static bool says(const struct postgres *postgres, const char *sql, const char *answer)
{
    return strcmp(postgres_ask(own_url(postgres), sql), answer) == 0;
}

static void set_standbys(struct postgres *postgres, const char *names)
{
    postgres_ask(own_url(postgres),
                 test_text("ALTER SYSTEM SET synchronous_standby_names = '%s'", names));
    postgres_ask(own_url(postgres), "SELECT pg_reload_conf()");
    wait_until(says(postgres, "SHOW synchronous_standby_names", names));
}

struct postgres *postgres_add_standby(struct postgres *primary)
{
    struct postgres *standby = new_instance(primary->password);
    run_tool(WORDS(postgres_program("pg_basebackup"), "-D", data_of(standby), "-d",
                   own_url(primary), "--write-recovery-conf", "--checkpoint=fast", "--no-sync",
                   "--no-manifest"));
    launch_on_free_port(standby);
    set_standbys(primary, "*");
    wait_until(says(primary, "SELECT max(sync_state) FROM pg_stat_replication", "sync"));
    return standby;
}

void postgres_promote(struct postgres *standby)
{
    set_standbys(standby, "");
    assert_true(says(standby, "SELECT pg_promote()", "t"));
}

static bool has_strategies(const struct postgres *postgres)
{
    struct lh_bytes version;
    assert_ok(lh_file_read(test_arena(), test_text("%s/PG_VERSION", data_of(postgres)), LH_KIB,
                           &version));
    return strtol((const char *)version.data, NULL, 10) >= 15;
}

static const char *copy_database(struct postgres *postgres, const char *original)
{
    static int count;
    const char *name = test_text("store%d", ++count);
    // Before 15 that was the only way, and had no name.
    const char *strategy = has_strategies(postgres) ? " STRATEGY file_copy" : "";
    postgres_ask(own_url(postgres),
                 test_text("CREATE DATABASE %s TEMPLATE %s%s", name, original, strategy));
    return url_of(postgres, name);
}

const char *postgres_new_database(struct postgres *postgres)
{
    return copy_database(postgres, "template0");
}

const char *postgres_url_of_both(const char *url, const struct postgres *first,
                                 const struct postgres *second)
{
    return test_text("postgresql://leakhound:%s@127.0.0.1:%d,127.0.0.1:%d%s", first->password,
                     first->port, second->port, strrchr(url, '/'));
}

const char *postgres_ask(const char *url, const char *sql)
{
    PGconn *connection = PQconnectdb(url);
    PGresult *result = PQexec(connection, sql);
    ExecStatusType status = PQresultStatus(result);
    if (status != PGRES_COMMAND_OK && status != PGRES_TUPLES_OK)
        fail_msg("%s: %s", sql, PQerrorMessage(connection));
    const char *value = test_text("%s", PQntuples(result) ? PQgetvalue(result, 0, 0) : "");
    PQclear(result);
    PQfinish(connection);
    return value;
}

const char *test_database(void)
{
    static struct postgres *shared;
    const char *wanted = getenv("LEAKHOUND_TEST_DATABASE");
    if (!wanted || strcmp(wanted, "sqlite") == 0)
        return NULL;
    assert_string_equal(wanted, "postgresql");
    if (!shared) {
        // Tables are cheaper to copy than to make.
        struct store *store;
        shared = postgres_start();
        assert_ok(store_open(url_of(shared, "template1"), &store));
        store_close(store);
    }
    return copy_database(shared, "template1");
}

const char *test_store_location(void)
{
    const char *url = test_database();
    return url ? url : test_text("%s/leakhound.db", test_folder());
}
