#include "server/state.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/daemon.h"
#include "base/file.h"
#include "base/units.h"
#include "server/store/access.h"
#include "server/store/restore.h"

static char *file_in(struct lh_arena *arena, const char *folder)
{
    return lh_arena_printf(arena, "%s/leakhound.db", folder);
}

/// The service could not open the files that root would leave there.
static struct lh_error *check_not_the_services(void)
{
    static const char folder[] = LH_SYSTEM_STATE "/server";
    struct stat status;
    if (geteuid() != 0 || stat(folder, &status) || status.st_uid == 0)
        return NULL;
    return lh_error_new(LH_DENIED,
                        "%s is not root's; run the same command as its owner, with "
                        "'sudo -u leakhound' for the service's, or give --state DIR",
                        folder);
}

struct lh_error *state_claim(struct lh_arena *arena, struct server_settings *settings,
                             struct state *state)
{
    if (!settings->state_folder)
        LH_TRY(check_not_the_services());
    LH_TRY(lh_daemon_claim_state(arena, "server", &settings->state_folder, &state->folder_lock_fd));
    if ((state->location = settings->database))
        return NULL;
    LH_TRY_ALLOC(state->location = file_in(arena, settings->state_folder));
    // A link or a mount can bring one file into two folders.
    struct lh_error *err = lh_file_lock(state->location, &state->file_lock_fd);
    if (err && err->code == LH_UNAVAILABLE)
        return lh_error_wrap(err, "an SQLite file is for one server, and several need PostgreSQL");
    return err;
}

struct lh_error *state_check_moved(struct store *store, const char *folder)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    const char *file = file_in(&arena, folder);
    LH_TRY_ALLOC(file);
    if (!store_is_shared(store) || access(file, F_OK))
        return NULL;
    LH_AUTO(transaction_end) struct transaction tx = {0};
    struct lh_authority authority = {0};
    LH_TRY(store_begin_read(store, &tx));
    LH_TRY(store_get_authority(&tx, &arena, &authority));
    LH_TRY(store_get_fleet(&tx, &authority.fleet));
    if (authority.key || authority.fleet)
        return NULL;
    return lh_error_new(LH_USAGE,
                        "the database is new, and no node of the old store could connect; move "
                        "that with --restore %s, or give another --state to begin a new fleet",
                        file);
}

void state_release(struct state *state)
{
    lh_close(&state->file_lock_fd);
    lh_close(&state->folder_lock_fd);
}

static bool is_same_file(const char *path, const struct stat *other)
{
    struct stat status;
    return !stat(path, &status) && status.st_dev == other->st_dev && status.st_ino == other->st_ino;
}

struct lh_error *state_restore(struct server_settings settings, const char *backup)
{
    if (store_location_is_url(backup))
        return lh_error_new(LH_USAGE, "--restore takes an SQLite file; PostgreSQL has pg_restore");
    LH_AUTO(lh_close) int fd = open(backup, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return lh_error_errno(errno, "cannot open %s", backup);
    struct stat status;
    if (fstat(fd, &status) == 0 && !S_ISREG(status.st_mode))
        return lh_error_new(LH_USAGE, "%s is no file; give a backup, or a leakhound.db", backup);
    if (flock(fd, LOCK_SH | LOCK_NB) && errno == EWOULDBLOCK)
        return lh_error_new(LH_UNAVAILABLE,
                            "a server is using %s; stop it, or what it stores from now on is lost",
                            backup);
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    LH_TRY(lh_error_wrap(store_check_backup(backup), "cannot restore %s", backup));
    LH_AUTO(state_release) struct state state = STATE_INIT;
    struct lh_error *err = state_claim(&arena, &settings, &state);
    if (err && state.location && is_same_file(state.location, &status)) {
        lh_error_free(err);
        return lh_error_new(
            LH_USAGE, "%s is itself the store to fill; give a new --database or --state", backup);
    }
    LH_TRY(err);
    struct restored restored;
    LH_TRY(lh_error_wrap(store_restore(backup, state.location, &restored), "cannot restore %s",
                         backup));
    printf("Restored %s rows of %s tables to %s. Now start the server without --restore.\n",
           lh_format_count(restored.rows).text, lh_format_count(restored.tables).text,
           settings.database ? "PostgreSQL" : state.location);
    return NULL;
}
