#include "agent/join.h"

#include <errno.h>
#include <limits.h>
#include <unistd.h>

#include "base/file.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/text.h"
#include "proto/client.h"
#include "proto/token.h"

#define TOKEN_ID_FILE "token-id"

static bool is_from(const struct lh_credentials *credentials, const struct lh_token *token)
{
    struct lh_fingerprint authority;
    return lh_succeeded(lh_certificate_fingerprint(credentials->authority, &authority)) &&
           memcmp(&authority, &token->authority, sizeof authority) == 0;
}

static bool has_name(const struct lh_credentials *credentials, const char *name)
{
    struct lh_identity own;
    return lh_succeeded(lh_certificate_identity(credentials->certificate, &own)) &&
           strcmp(own.name, name) == 0;
}

/// A renewal is the one exchange that tells. What it gives is kept, as the server has recorded it.
static bool is_refused(struct lh_arena *arena, struct lh_credentials *credentials)
{
    struct lh_error *err = lh_client_renew(arena, credentials);
    bool is_denied = err && err->code == LH_DENIED;
    if (!err)
        err = lh_credentials_update(credentials->folder, credentials);
    lh_log_error(is_denied ? LH_LOG_INFO : LH_LOG_DEBUG, err, "the saved certificate");
    return is_denied;
}

static bool holds(struct lh_arena *arena, const char *path, const char *text)
{
    struct lh_bytes bytes;
    return lh_succeeded(lh_file_read(arena, path, LH_KIB, &bytes)) &&
           strcmp((const char *)bytes.data, text) == 0;
}

static struct lh_error *enrol(struct lh_arena *arena, const struct join_request *request,
                              const char *server, struct lh_credentials *credentials)
{
    char host[HOST_NAME_MAX + 1] = "";
    if (!request->name && gethostname(host, sizeof host - 1))
        return lh_error_errno(errno, "give --name, as the host's name is unknown");
    const char *name = request->name ? request->name : host;
    LH_TRY(lh_error_wrap(lh_name_check(name), "%s",
                         request->name ? "--name" : "give --name, as the host's will not do"));
    struct lh_enrolment enrolment = {server, request->token, name, .as_agent = true};
    LH_TRY(
        lh_error_wrap(lh_client_enrol(arena, &enrolment, credentials), "cannot join %s", server));
    LH_TRY(lh_credentials_save(request->folder, credentials));
    credentials->folder = request->folder;
    lh_log(LH_LOG_INFO, "joined %s as %s", server, name);
    return NULL;
}

static struct lh_error *join_with_token(struct lh_arena *arena, const struct join_request *request,
                                        struct lh_credentials *credentials)
{
    struct lh_token token;
    LH_TRY(lh_error_wrap(lh_token_parse(request->token, &token), "--join"));
    bool has_saved = lh_succeeded(lh_credentials_load(arena, request->folder, credentials));
    if (!has_saved && !request->server)
        return lh_error_new(LH_USAGE, "--join needs --server HOST:PORT");
    const char *server = request->server ? request->server : credentials->server;
    bool has_moved = has_saved && !lh_text_equal(server, credentials->server);
    credentials->server = server;
    struct lh_token_id id = lh_token_id_of(&token);
    char *id_path = lh_arena_printf(arena, "%s/" TOKEN_ID_FILE, request->folder);
    LH_TRY_ALLOC(id_path);
    bool is_ours = has_saved && (!request->name || has_name(credentials, request->name));
    bool is_used = is_ours && holds(arena, id_path, id.text);
    if (!is_used && (!is_ours || !is_from(credentials, &token) || is_refused(arena, credentials))) {
        LH_TRY(enrol(arena, request, server, credentials));
        return lh_file_replace(id_path, lh_bytes_of_text(id.text), 0644);
    }
    lh_log(LH_LOG_INFO, "this node has already joined");
    return has_moved ? lh_credentials_save(request->folder, credentials) : NULL;
}

struct lh_error *join_load(struct lh_arena *arena, const char *folder,
                           struct lh_credentials *credentials)
{
    struct lh_error *err = lh_credentials_load(arena, folder, credentials);
    if (!err || err->code != LH_NOT_FOUND)
        return err;
    lh_error_free(err);
    return lh_error_new(LH_NOT_FOUND,
                        "this node has not joined a server (%s has no credentials); run "
                        "'leakhound token' on the server for the command that joins it",
                        folder);
}

struct lh_error *join_fleet(const struct join_request *request)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    struct lh_credentials credentials = {0};
    return request->token ? join_with_token(&arena, request, &credentials)
                          : join_load(&arena, request->folder, &credentials);
}

bool join_is_done(const char *folder)
{
    struct lh_error *err = join_fleet(&(struct join_request){.folder = folder});
    bool is_done = !err;
    lh_error_free(err);
    return is_done;
}

uint64_t join_mark(const char *folder)
{
    static const char *const names[] = {"server", TOKEN_ID_FILE};
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    uint64_t mark = 0;
    for (size_t i = 0; i < LH_COUNT(names); i++) {
        const char *path = lh_arena_printf(&arena, "%s/%s", folder, names[i]);
        struct lh_bytes bytes = lh_bytes_of_text("");
        lh_error_free(path ? lh_file_read(&arena, path, 4 * LH_KIB, &bytes) : NULL);
        mark = lh_hash_bytes(mark, bytes);
    }
    return mark;
}
