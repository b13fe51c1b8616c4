#include "cli/remote/remote.h"

#include <errno.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "cli/remote/home.h"
#include "cli/remote/waiting.h"
#include "proto/renewal.h"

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

/// As the server's own operator folder is to root. The server renews that itself, and could not
/// read files that root had put there.
static bool is_anothers(const char *folder)
{
    struct stat status;
    return stat(folder, &status) == 0 && status.st_uid != geteuid();
}

/// Once the server is reached, so that one which is away costs no second wait.
static void renew_if_due(struct lh_arena *arena, const struct lh_credentials *credentials)
{
    static bool has_failed; // a command may ask many times
    struct lh_term term;
    struct lh_error *err = lh_certificate_term(credentials->certificate, &term);
    if (!err && !has_failed && !is_anothers(credentials->folder) &&
        lh_now_unix_ms() >= lh_renewal_due_unix_ms(credentials->certificate, term))
        err = renew(arena, *credentials);
    has_failed |= err != NULL;
    lh_log_error(LH_LOG_WARNING, err, "cannot renew your certificate");
}

static struct lh_error *connect_home(struct lh_arena *arena, struct lh_client **client)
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

struct lh_error *remote_connect(struct invocation *call, struct lh_client **client)
{
    if (!call->client)
        LH_TRY(connect_home(&call->arena, &call->client));
    *client = call->client;
    return NULL;
}

void remote_disconnect(struct invocation *call)
{
    lh_client_destroy(call->client);
    call->client = NULL;
}

struct lh_error *remote_await(struct invocation *call, const char *doing, const Lh__Query *query,
                              Lh__Answer **answer)
{
    struct lh_client *client;
    LH_TRY(remote_connect(call, &client));
    LH_AUTO(waiting_end) struct waiting waiting;
    waiting_begin(&waiting, client, &call->err, doing);
    return lh_client_ask(client, &call->arena, query, answer);
}

struct lh_error *remote_ask(struct invocation *call, const Lh__Query *query, Lh__Answer **answer)
{
    return remote_await(call, "Waiting for the server", query, answer);
}
