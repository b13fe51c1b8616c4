#include "cli/source.h"

#include <elf.h>
#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "base/log.h"
#include "cli/core_snapshot.h"
#include "cli/home.h"
#include "proto/client.h"
#include "proto/renewal.h"
#include "server/analysis/selection.h"
#include "server/formats/snapshot_lines.h"

static struct lh_error *advise(struct lh_error *unreachable)
{
    if (!unreachable || unreachable->code != LH_UNAVAILABLE)
        return unreachable;
    struct lh_error *advised = lh_error_new(
        LH_UNAVAILABLE, "%s; check that leakhound-server runs there, or start 'leakhound up' here",
        unreachable->message);
    lh_error_free(unreachable);
    return advised;
}

static struct lh_error *renew(struct lh_arena *arena, struct lh_credentials credentials)
{
    if (access(credentials.folder, W_OK))
        return lh_error_errno(errno, "cannot write to %s", credentials.folder);
    LH_TRY(lh_client_renew(arena, &credentials));
    return lh_credentials_update(credentials.folder, &credentials);
}

/// Once the server is reached, so that one which is away costs no second wait.
static void renew_if_due(struct lh_arena *arena, const struct lh_credentials *credentials)
{
    static bool has_failed; // a command may ask many times
    struct lh_term term;
    struct lh_error *err = lh_certificate_term(credentials->certificate, &term);
    if (!err && !has_failed &&
        lh_now_unix_ms() >= lh_renewal_due_unix_ms(credentials->certificate, term))
        err = renew(arena, *credentials);
    has_failed |= err != NULL;
    lh_log_error(LH_LOG_WARNING, err, "cannot renew your certificate");
}

struct lh_error *source_connect(struct lh_arena *arena, struct lh_client **client)
{
    struct home home;
    struct lh_credentials credentials = {0};
    LH_TRY(home_find(arena, &home));
    LH_TRY(home_credentials(arena, &home, &credentials));
    LH_TRY(lh_renewal_check_in_time(&credentials, lh_now_unix_ms()));
    signal(SIGPIPE, SIG_IGN);
    LH_TRY(advise(lh_client_connect(&credentials, client)));
    renew_if_due(arena, &credentials);
    return NULL;
}

struct lh_error *source_ask(struct lh_arena *arena, const Lh__Query *query, Lh__Answer **answer)
{
    struct lh_client *client = NULL;
    LH_TRY(source_connect(arena, &client));
    struct lh_error *err = lh_client_ask(client, arena, query, answer);
    lh_client_destroy(client);
    return err;
}

static const char *name_of_file(const char *path)
{
    return strcmp(path, "-") == 0 ? "stdin" : path;
}

static struct lh_error *read_stream(FILE *in, struct lh_fleet *fleet)
{
    if (ungetc(getc(in), in) == ELFMAG0)
        return lh_error_new(LH_UNSUPPORTED, "a core cannot be read as a stream; name its file");
    return snapshot_lines_read(in, fleet);
}

static struct lh_error *read_file(struct invocation *call, const char *path, struct lh_fleet *fleet)
{
    if (strcmp(path, "-") == 0)
        return lh_error_wrap(read_stream(stdin, fleet), "stdin");
    if (core_file_is_one(path))
        return core_snapshot_add(call, path, fleet);
    FILE *file = fopen(path, "re");
    if (!file && errno == ENOENT && !strpbrk(path, "/."))
        return lh_error_new(LH_NOT_FOUND,
                            "cannot open %s: there is no such file; to select a service or a "
                            "process, give --service or --pid",
                            path);
    if (!file)
        return lh_error_errno(errno, "cannot open %s", path);
    struct lh_error *err = lh_error_wrap(read_stream(file, fleet), "%s", path);
    fclose(file);
    return err;
}

struct lh_error *source_check_paths(char *const *paths, size_t count)
{
    size_t uses = 0;
    for (size_t i = 0; i < count; i++)
        uses += strcmp(paths[i], "-") == 0;
    return uses > 1 ? lh_error_new(LH_USAGE, "stdin (-) can be read only once") : NULL;
}

struct lh_error *source_read(struct invocation *call, char *const *paths, size_t count,
                             struct lh_fleet *fleet)
{
    LH_TRY(source_check_paths(paths, count));
    for (size_t i = 0; i < count; i++)
        LH_TRY(read_file(call, paths[i], fleet));
    const char *name = count == 1 ? name_of_file(paths[0]) : "the files";
    if (!fleet->processes.count)
        return lh_error_new(LH_MALFORMED, "there is no snapshot in %s", name);
    LH_TRY(selection_apply(&call->shared.select, fleet));
    if (!fleet->processes.count) {
        char *note = lh_arena_printf(&call->arena, "Nothing in %s matches the selection.", name);
        LH_TRY_ALLOC(note);
        command_notes(call, &note, 1);
    }
    return NULL;
}
