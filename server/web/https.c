#include "server/web/https.h"

#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <stdlib.h>

#include "base/calendar.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/log.h"
#include "proto/mark.h"
#include "proto/renewal.h"
#include "proto/x509.h"

#define CERTIFICATE_BEGIN "-----BEGIN CERTIFICATE-----"

enum { MAX_FILE_BYTES = 256 * LH_KIB, LOOK_EVERY_MS = LH_SECOND_MS };

/// What the server shows of itself. Zeroed, it is empty.
struct face {
    X509 *certificate;
    STACK_OF(X509) * chain;
    EVP_PKEY *key;
    int64_t due_unix_ms; // for renewal, if it is the fleet's
};

struct https {
    struct https_plan plan;
    SSL_CTX *context;
    struct face face;
    uint64_t files_hash; // of the operator's, as last read
    int64_t next_look_boot_ms;
    bool is_failing;
};

static void face_deinit(struct face *face)
{
    X509_free(face->certificate);
    sk_X509_pop_free(face->chain, X509_free);
    EVP_PKEY_free(face->key);
}

static struct lh_error *read_chain(const char *pem, struct face *face)
{
    LH_TRY(lh_x509_read(pem, &face->certificate));
    LH_TRY_ALLOC(face->chain = sk_X509_new_null());
    for (pem = strstr(pem, CERTIFICATE_BEGIN); pem && (pem = strstr(pem + 1, CERTIFICATE_BEGIN));) {
        LH_AUTO(lh_x509_release) X509 *signer = NULL;
        LH_TRY(lh_x509_read(pem, &signer));
        LH_TRY_ALLOC(X509_add_cert(face->chain, signer, X509_ADD_FLAG_UP_REF));
    }
    return NULL;
}

static bool show_face(SSL *session, const struct face *face)
{
    return SSL_use_cert_and_key(session, face->certificate, face->key, face->chain, true) == 1;
}

/// Takes it on only if a handshake could use it.
static struct lh_error *adopt(struct https *https, const char *certificates, const char *key)
{
    LH_AUTO(face_deinit) struct face face = {0};
    LH_TRY(lh_error_wrap(read_chain(certificates, &face), "the certificate"));
    LH_TRY(lh_error_wrap(lh_key_read(key, &face.key), "the key, which must have no password"));
    SSL *trial = SSL_new(https->context);
    bool is_usable = trial && show_face(trial, &face);
    SSL_free(trial);
    if (!is_usable)
        return lh_error_openssl(LH_USAGE, "cannot use the certificate with that key");
    face.due_unix_ms = lh_renewal_due_unix_ms(certificates, lh_x509_term(face.certificate));
    struct face former = https->face;
    https->face = face;
    face = former;
    *https->plan.expires_unix_ms = lh_x509_term(https->face.certificate).expires_unix_ms;
    return NULL;
}

static bool names_host(X509 *certificate, const char *host)
{
    return X509_check_ip_asc(certificate, host, 0) == 1 ||
           X509_check_host(certificate, host, 0, 0, NULL) == 1;
}

static struct lh_error *read_operators(struct https *https, struct lh_arena *arena)
{
    const struct web_settings *settings = https->plan.settings;
    struct lh_bytes certificates, key;
    LH_TRY(lh_file_read(arena, settings->certificate_path, MAX_FILE_BYTES, &certificates));
    LH_TRY(lh_file_check_private(settings->key_path));
    LH_TRY(lh_file_read(arena, settings->key_path, MAX_FILE_BYTES, &key));
    uint64_t hash = lh_hash_bytes(lh_hash_bytes(0, certificates), key);
    if (hash == https->files_hash)
        return NULL;
    LH_TRY(adopt(https, (const char *)certificates.data, (const char *)key.data));
    https->files_hash = hash;
    int64_t ends_unix_ms = *https->plan.expires_unix_ms;
    if (ends_unix_ms < lh_now_unix_ms())
        lh_log(LH_LOG_WARNING, "%s expired at %s", settings->certificate_path,
               lh_format_rfc3339(ends_unix_ms).text);
    if (!names_host(https->face.certificate, https->plan.place->hosts[0]))
        lh_log(LH_LOG_WARNING, "%s is not for %s; set web-url to a name that it has",
               settings->certificate_path, https->plan.place->hosts[0]);
    return NULL;
}

/// Others trust an operator's CA too, so it is made to vouch for no more than the URL's host.
static size_t host_count(const struct https *https)
{
    return https->plan.authority->fleet ? 1 : https->plan.place->host_count;
}

static bool is_current(const struct https *https)
{
    const struct face *face = &https->face;
    int64_t now_unix_ms = lh_now_unix_ms();
    if (!face->certificate || now_unix_ms >= face->due_unix_ms ||
        now_unix_ms < lh_x509_term(face->certificate).issued_unix_ms)
        return false;
    for (size_t i = 0; i < host_count(https); i++)
        if (!names_host(face->certificate, https->plan.place->hosts[i]))
            return false;
    return true;
}

/// Whoever has told a browser to accept a certificate should not be asked again at each restart.
static struct lh_error *recall_issued(struct https *https, struct lh_arena *arena, const char *path)
{
    struct lh_bytes kept;
    LH_TRY(lh_file_check_private(path));
    LH_TRY(lh_file_read(arena, path, MAX_FILE_BYTES, &kept));
    const char *pem = (const char *)kept.data;
    return strstr(pem, https->plan.authority->certificate) ? adopt(https, pem, pem) : NULL;
}

static struct lh_error *renew_issued(struct https *https, struct lh_arena *arena)
{
    const struct https_plan *plan = &https->plan;
    const char *path = lh_arena_printf(arena, "%s/web.pem", plan->state_folder);
    LH_TRY_ALLOC(path);
    if (!https->face.certificate)
        lh_error_free(recall_issued(https, arena, path));
    if (is_current(https))
        return NULL;
    char *key, *certificate;
    LH_TRY(lh_authority_certify_hosts(arena, plan->authority, plan->place->hosts, host_count(https),
                                      lh_now_unix_ms(), &key, &certificate));
    const char *pem =
        lh_arena_printf(arena, "%s%s%s", key, certificate, plan->authority->certificate);
    LH_TRY_ALLOC(pem);
    LH_TRY(adopt(https, pem, pem));
    lh_log_error(LH_LOG_WARNING, lh_file_replace(path, lh_bytes_of_text(pem), 0600),
                 "cannot keep the web page's certificate");
    return NULL;
}

static struct lh_error *refresh(struct https *https)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    https->next_look_boot_ms = lh_now_boot_ms() + LOOK_EVERY_MS;
    if (!https->plan.settings->key_path)
        return renew_issued(https, &arena);
    return lh_error_wrap(read_operators(https, &arena), "web-certificate and web-key");
}

void https_keep_current(struct https *https)
{
    if (lh_now_boot_ms() < https->next_look_boot_ms)
        return;
    struct lh_error *err = refresh(https);
    enum lh_log_level level = https->is_failing ? LH_LOG_DEBUG : LH_LOG_ERROR;
    https->is_failing = err != NULL;
    lh_log_error(level, err, "the web page keeps its former certificate");
    ERR_clear_error();
}

static int on_handshake(SSL *session, void *context)
{
    struct https *https = context;
    https_keep_current(https);
    return show_face(session, &https->face);
}

struct lh_error *https_create(struct https_plan plan, struct https **created)
{
    struct https *https = *created = calloc(1, sizeof *https);
    LH_TRY_ALLOC(https);
    https->plan = plan;
    SSL_CTX *context = https->context = SSL_CTX_new(TLS_server_method());
    if (!context || !SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION) ||
        (plan.groups && !SSL_CTX_set1_groups_list(context, plan.groups)))
        return lh_error_openssl(LH_FAILED, "cannot set up HTTPS");
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
    // Otherwise a stream of key updates would keep one call to SSL_read from returning.
    SSL_CTX_clear_mode(context, SSL_MODE_AUTO_RETRY);
    SSL_CTX_set_cert_cb(context, on_handshake, https);
    return refresh(https);
}

void https_destroy(struct https *https)
{
    if (!https)
        return;
    SSL_CTX_free(https->context);
    face_deinit(&https->face);
    free(https);
}

SSL_CTX *https_context(const struct https *https)
{
    return https->context;
}
