#include "proto/credentials.h"

#include "base/file.h"
#include "base/text.h"
#include "proto/endpoint.h"

enum { MAX_FILE_BYTES = 64 * LH_KIB };

static struct lh_error *read_file(struct lh_arena *arena, const char *folder, const char *name,
                                  char **text)
{
    char *path = lh_arena_printf(arena, "%s/%s", folder, name);
    LH_TRY_ALLOC(path);
    struct lh_bytes bytes;
    LH_TRY(lh_file_read(arena, path, MAX_FILE_BYTES, &bytes));
    *text = (char *)bytes.data;
    return NULL;
}

static struct lh_error *split_identity(struct lh_arena *arena, const char *identity,
                                       struct lh_credentials *credentials)
{
    static const char certificate_end[] = "-----END CERTIFICATE-----";
    const char *end = strstr(identity, certificate_end);
    if (!end || !strstr(end, "PRIVATE KEY-----"))
        return lh_error_new(LH_MALFORMED, "it must hold a certificate and then its key");
    end += strlen(certificate_end);
    credentials->key = end + strspn(end, "\r\n");
    credentials->certificate =
        lh_arena_copy(arena, identity, (size_t)(credentials->key - identity));
    return credentials->certificate ? NULL : lh_error_no_memory();
}

/// People edit the file when the server moves, and editors add things.
static char *trim(char *text)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf", blanks[] = " \t\r\n";
    if (lh_text_starts_with(text, byte_order_mark))
        text += strlen(byte_order_mark);
    for (char *end = text + strlen(text); end > text && strchr(blanks, end[-1]);)
        *--end = '\0';
    return text + strspn(text, blanks);
}

static struct lh_error *read_server(struct lh_arena *arena, const char *folder,
                                    struct lh_credentials *credentials)
{
    char *server = "", *authority = NULL;
    LH_TRY(read_file(arena, folder, "server", &server));
    server = trim(server);
    struct lh_endpoint_list servers;
    LH_TRY(lh_error_wrap(lh_endpoint_list_parse(server, &servers), "%s/server", folder));
    LH_TRY(read_file(arena, folder, "ca.pem", &authority));
    credentials->server = server;
    credentials->authority = authority;
    return NULL;
}

struct lh_error *lh_credentials_load(struct lh_arena *arena, const char *folder,
                                     struct lh_credentials *credentials)
{
    char *identity = "";
    LH_TRY(read_file(arena, folder, "identity.pem", &identity));
    LH_TRY(lh_error_wrap(split_identity(arena, identity, credentials), "%s/identity.pem", folder));
    char *path = lh_arena_printf(arena, "%s/identity.pem", folder);
    LH_TRY_ALLOC(path);
    credentials->folder = folder;
    struct lh_error *err = read_server(arena, folder, credentials);
    err = err ? err : lh_file_check_private(path);
    // With an identity there, the folder is damaged rather than empty or misused.
    if (err && (err->code == LH_NOT_FOUND || err->code == LH_USAGE))
        err->code = LH_MALFORMED;
    return err;
}

static struct lh_error *write_file(const char *folder, const char *name, mode_t mode,
                                   const char *first, const char *second)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    char *path = lh_arena_printf(&arena, "%s/%s", folder, name);
    char *text = lh_arena_printf(&arena, "%s%s%s", first,
                                 lh_text_ends_with(first, "\n") ? "" : "\n", second);
    LH_TRY_ALLOC(path && text);
    return lh_file_replace(path, lh_bytes_of_text(text), mode);
}

struct lh_error *lh_credentials_update(const char *folder, const struct lh_credentials *credentials)
{
    LH_TRY(write_file(folder, "ca.pem", 0644, credentials->authority, ""));
    // Last, as it is what marks the folder as holding credentials.
    return write_file(folder, "identity.pem", 0600, credentials->certificate, credentials->key);
}

struct lh_error *lh_credentials_save(const char *folder, const struct lh_credentials *credentials)
{
    LH_TRY(lh_folder_make(folder));
    LH_TRY(write_file(folder, "server", 0644, credentials->server, ""));
    return lh_credentials_update(folder, credentials);
}
