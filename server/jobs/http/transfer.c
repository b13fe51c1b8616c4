#include "server/jobs/http/transfer.h"

#include <pthread.h>

struct lh_error *transfer_check(CURLcode code, const char *option)
{
    return code ? lh_error_new(LH_FAILED, "libcurl: %s: %s", option, curl_easy_strerror(code))
                : NULL;
}

static void start_libcurl(void)
{
    curl_global_init(CURL_GLOBAL_DEFAULT);
}

struct lh_error *transfer_make_multi(CURLM **multi)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_libcurl);
    if (!*multi)
        LH_TRY_ALLOC(*multi = curl_multi_init());
    return NULL;
}

/// A name may lead elsewhere today than when it was entered, so each address is checked.
static curl_socket_t open_socket(void *context, LH_UNUSED curlsocktype purpose,
                                 struct curl_sockaddr *address)
{
    struct transfer *transfer = context;
    const char *refusal = url_address_refusal(&address->addr);
    if (!refusal)
        return socket(address->family, address->socktype | SOCK_CLOEXEC, address->protocol);
    transfer->refusal = refusal;
    return CURL_SOCKET_BAD;
}

struct lh_error *transfer_prepare(struct transfer *transfer, const struct url *url,
                                  int64_t timeout_ms)
{
    LH_TRY_ALLOC(transfer->easy = curl_easy_init());
#if CURL_AT_LEAST_VERSION(7, 85, 0)
    TRANSFER_SET(transfer, CURLOPT_PROTOCOLS_STR, "http,https");
#else
    TRANSFER_SET(transfer, CURLOPT_PROTOCOLS, (long)(CURLPROTO_HTTP | CURLPROTO_HTTPS));
#endif
#if CURL_AT_LEAST_VERSION(7, 87, 0)
    TRANSFER_SET(transfer, CURLOPT_QUICK_EXIT, 1L); // or its end waits for a look-up that hangs
#endif
    TRANSFER_SET(transfer, CURLOPT_NOSIGNAL, 1L);
    TRANSFER_SET(transfer, CURLOPT_TIMEOUT_MS, (long)timeout_ms);
    TRANSFER_SET(transfer, CURLOPT_OPENSOCKETFUNCTION, open_socket);
    TRANSFER_SET(transfer, CURLOPT_OPENSOCKETDATA, transfer);
    TRANSFER_SET(transfer, CURLOPT_URL, url->whole);
    TRANSFER_SET(transfer, CURLOPT_USERAGENT, "leakhound/" LH_VERSION);
    TRANSFER_SET(transfer, CURLOPT_ERRORBUFFER, transfer->error);
    if (url->is_loopback)
        TRANSFER_SET(transfer, CURLOPT_PROXY, ""); // a proxy's loopback is not ours
    return NULL;
}

void transfer_end(struct transfer *transfer, CURLM *multi)
{
    curl_multi_remove_handle(multi, transfer->easy);
    curl_easy_cleanup(transfer->easy);
    transfer->easy = NULL;
}

void transfer_explain(const struct transfer *transfer, CURLcode result, char *text, size_t size)
{
    if (transfer->refusal)
        snprintf(text, size, "its host's name leads to what is %s", transfer->refusal);
    else
        snprintf(text, size, "%.*s", (int)size - 1,
                 *transfer->error ? transfer->error : curl_easy_strerror(result));
}
