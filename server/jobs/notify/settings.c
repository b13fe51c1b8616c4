#include "server/jobs/notify/settings.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/rand.h>

#include "base/text.h"
#include "proto/identity.h"
#include "server/jobs/http/url.h"
#include "server/jobs/notify/message.h"

enum {
    MIN_SECRET_BYTES = 16,
    MADE_SECRET_BYTES = 32,
    MAX_TEXT_BYTES = 256,
    MAX_FILTERS = 100,
    MAX_CA_BYTES = 64 * LH_KIB,
};

static struct lh_error *check_secret(const Lh__ReceiverSettings *settings)
{
    if (settings->format != LH__RECEIVER_FORMAT__WEBHOOK)
        return lh_error_new(LH_USAGE, "only a webhook is signed, so only it takes a secret");
    size_t len = strlen(settings->secret);
    if (len < MIN_SECRET_BYTES || len > MAX_TEXT_BYTES)
        return lh_error_new(LH_USAGE,
                            "the secret has %zu byte%s and needs %d to %d; give none to have one "
                            "made",
                            len, lh_plural(len), MIN_SECRET_BYTES, MAX_TEXT_BYTES);
    return NULL;
}

static struct lh_error *check_authority(const char *pem, const struct url *url)
{
    if (!url->is_https)
        return lh_error_new(LH_USAGE, "a CA is of use only with an https URL");
    if (strlen(pem) > MAX_CA_BYTES || strstr(pem, "PRIVATE KEY-----"))
        return lh_error_new(LH_USAGE, "the CA file must hold only certificates, %d KiB at most",
                            MAX_CA_BYTES / 1024);
    BIO *in = BIO_new_mem_buf(pem, -1);
    X509 *certificate = in ? PEM_read_bio_X509(in, NULL, NULL, "") : NULL;
    bool is_certificate = certificate != NULL;
    X509_free(certificate);
    BIO_free(in);
    ERR_clear_error();
    return is_certificate ? NULL : lh_error_new(LH_USAGE, "the CA file holds no PEM certificate");
}

static struct lh_error *check_filters(const Lh__ReceiverSettings *settings)
{
    if (settings->n_services > MAX_FILTERS || settings->n_events > MAX_FILTERS)
        return lh_error_new(LH_USAGE, "a receiver takes at most %d services or kinds of event",
                            MAX_FILTERS);
    for (size_t i = 0; i < settings->n_services; i++)
        if (!*settings->services[i] || strlen(settings->services[i]) > MAX_TEXT_BYTES)
            return lh_error_new(LH_USAGE, "a service's name has 1 to %d bytes", MAX_TEXT_BYTES);
    for (size_t i = 0; i < settings->n_events; i++) {
        if (!protobuf_c_enum_descriptor_get_value(&lh__event__kind__descriptor,
                                                  settings->events[i]))
            return lh_error_new(LH_USAGE, "the server does not know that kind of event");
        if (settings->events[i] == LH__EVENT__KIND__TEST)
            return lh_error_new(LH_USAGE, "a test passes every filter, and so cannot be one");
    }
    return NULL;
}

struct lh_error *settings_check(struct lh_arena *arena, Lh__ReceiverSettings *settings)
{
    if (strstr(settings->name, "://"))
        return lh_error_new(LH_USAGE, "a receiver's name is a word of your choice, not its URL");
    LH_TRY(lh_name_check(settings->name));
    if (!protobuf_c_enum_descriptor_get_value(&lh__receiver_format__descriptor, settings->format))
        return lh_error_new(LH_USAGE, "the server does not know that format");
    bool is_alertmanager = settings->format == LH__RECEIVER_FORMAT__ALERTMANAGER;
    struct url url;
    LH_TRY(url_parse(arena, settings->url, is_alertmanager ? ALERTMANAGER_PATH : NULL, &url));
    if (is_alertmanager && strstr(url.whole, "/api/v1/"))
        return lh_error_new(LH_USAGE, "the URL's path is of Alertmanager's v1 API; leave it out");
    settings->url = url.whole;
    if (settings->secret)
        LH_TRY(check_secret(settings));
    if (settings->ca_pem)
        LH_TRY(check_authority(settings->ca_pem, &url));
    return check_filters(settings);
}

struct lh_error *settings_make_secret(struct lh_arena *arena, char **secret)
{
    uint8_t bytes[MADE_SECRET_BYTES];
    if (RAND_bytes(bytes, sizeof bytes) != 1)
        return lh_error_new(LH_FAILED, "there is no randomness for a secret");
    LH_TRY_ALLOC(*secret = LH_NEW(arena, char, 2 * sizeof bytes + 1));
    lh_hex_encode((struct lh_bytes){bytes, sizeof bytes}, *secret);
    return NULL;
}
