#include "server/jobs/notify/courier.h"

#include <curl/curl.h>
#include <pthread.h>
#include <stdlib.h>

#include "base/text.h"
#include "server/jobs/notify/url.h"

enum { MAX_ANSWER_BYTES = 64 * LH_KIB, MAX_CODE_BYTES = 40 };

struct post {
    struct post *next;
    size_t tag;
    struct lh_arena arena;
    struct url url;
    CURL *easy;
    struct curl_slist *headers;
    const char *refusal; // of an address that the host's name led to
    size_t answer_bytes;
    char answer_start[MAX_CODE_BYTES + 1];
    char error[CURL_ERROR_SIZE];
};

static void post_destroy(struct courier *courier, struct post *post)
{
    struct post **link = &courier->posts;
    while (*link != post)
        link = &(*link)->next;
    *link = post->next;
    curl_multi_remove_handle(courier->multi, post->easy);
    curl_easy_cleanup(post->easy);
    curl_slist_free_all(post->headers);
    lh_arena_deinit(&post->arena);
    free(post);
}

void courier_deinit(struct courier *courier)
{
    while (courier->posts)
        post_destroy(courier, courier->posts);
    if (courier->multi)
        curl_multi_cleanup(courier->multi);
    courier->multi = NULL;
}

/// A name may lead elsewhere today than when it was entered, so each address is checked.
static curl_socket_t open_socket(void *context, LH_UNUSED curlsocktype purpose,
                                 struct curl_sockaddr *address)
{
    struct post *post = context;
    const char *refusal = url_address_refusal(&address->addr);
    if (!refusal)
        return socket(address->family, address->socktype | SOCK_CLOEXEC, address->protocol);
    post->refusal = refusal;
    return CURL_SOCKET_BAD;
}

static size_t take_answer(char *data, LH_UNUSED size_t one, size_t len, void *context)
{
    struct post *post = context;
    if (post->answer_bytes < MAX_CODE_BYTES)
        memcpy(post->answer_start + post->answer_bytes, data,
               LH_MIN(len, MAX_CODE_BYTES - post->answer_bytes));
    post->answer_bytes += len;
    return post->answer_bytes > MAX_ANSWER_BYTES ? 0 : len;
}

static bool add_header(struct post *post, const char *line)
{
    struct curl_slist *longer = curl_slist_append(post->headers, line);
    if (longer)
        post->headers = longer;
    return longer != NULL;
}

#define SET(option, value)                                                                         \
    do {                                                                                           \
        CURLcode code_ = curl_easy_setopt(post->easy, option, value);                              \
        if (code_)                                                                                 \
            return lh_error_new(LH_FAILED, "libcurl: %s: %s", #option, curl_easy_strerror(code_)); \
    } while (0)

static struct lh_error *confine(struct post *post)
{
#if CURL_AT_LEAST_VERSION(7, 85, 0)
    SET(CURLOPT_PROTOCOLS_STR, "http,https");
#else
    SET(CURLOPT_PROTOCOLS, (long)(CURLPROTO_HTTP | CURLPROTO_HTTPS));
#endif
#if CURL_AT_LEAST_VERSION(7, 87, 0)
    SET(CURLOPT_QUICK_EXIT, 1L); // or ending a post would wait for a look-up that hangs
#endif
    SET(CURLOPT_NOSIGNAL, 1L);
    SET(CURLOPT_TIMEOUT_MS, (long)COURIER_TIMEOUT_MS);
    SET(CURLOPT_OPENSOCKETFUNCTION, open_socket);
    SET(CURLOPT_OPENSOCKETDATA, post);
    SET(CURLOPT_WRITEFUNCTION, take_answer);
    SET(CURLOPT_WRITEDATA, post);
    if (post->url.is_loopback)
        SET(CURLOPT_PROXY, ""); // a proxy's loopback is not ours
    return NULL;
}

static struct lh_error *prepare(struct post *post, const Lh__ReceiverSettings *receiver,
                                const struct message *message)
{
    LH_TRY_ALLOC(post->easy = curl_easy_init());
    LH_TRY(url_parse(&post->arena, receiver->url, NULL, &post->url));
    LH_TRY(confine(post));
    LH_TRY_ALLOC(add_header(post, "Content-Type: application/json") && add_header(post, "Expect:"));
    for (size_t i = 0; i < message->headers.count; i++)
        LH_TRY_ALLOC(add_header(post, message->headers.items[i]));
    SET(CURLOPT_URL, post->url.whole);
    SET(CURLOPT_HTTPHEADER, post->headers);
    SET(CURLOPT_USERAGENT, "leakhound/" LH_VERSION);
    SET(CURLOPT_COPYPOSTFIELDS, message->body);
    SET(CURLOPT_ERRORBUFFER, post->error);
    if (receiver->ca_pem) {
        struct curl_blob pem = {receiver->ca_pem, strlen(receiver->ca_pem), CURL_BLOB_COPY};
        SET(CURLOPT_CAINFO_BLOB, &pem);
        SET(CURLOPT_CAINFO, NULL);
        SET(CURLOPT_CAPATH, NULL);
    }
    return NULL;
}

static void start_libcurl(void)
{
    curl_global_init(CURL_GLOBAL_DEFAULT);
}

struct lh_error *courier_start(struct courier *courier, const Lh__ReceiverSettings *receiver,
                               const struct message *message, size_t tag)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_libcurl);
    if (!courier->multi)
        LH_TRY_ALLOC(courier->multi = curl_multi_init());
    struct post *post = malloc(sizeof *post);
    LH_TRY_ALLOC(post);
    *post = (struct post){.next = courier->posts, .tag = tag};
    courier->posts = post;
    struct lh_error *err = prepare(post, receiver, message);
    if (!err && curl_multi_add_handle(courier->multi, post->easy))
        err = lh_error_no_memory();
    if (err)
        post_destroy(courier, post);
    return err;
}

/// Slack explains a refusal in one word, such as "channel_not_found". Anything more is not shown:
/// an error page often repeats the URL, and viewers read this.
static const char *reason_of(const struct post *post, long status)
{
    const char *code = post->answer_start;
    if (status < 400)
        return "a redirect, which is not followed";
    bool is_code = post->answer_bytes && !strstr(post->url.whole, code) &&
                   strspn(code, "abcdefghijklmnopqrstuvwxyz_") == post->answer_bytes;
    return is_code ? code : NULL;
}

static struct attempt judge(const struct post *post, CURLcode result)
{
    long status = 0;
    curl_off_t pause_seconds = 0;
    curl_easy_getinfo(post->easy, CURLINFO_RESPONSE_CODE, &status);
    curl_easy_getinfo(post->easy, CURLINFO_RETRY_AFTER, &pause_seconds);
    // The status is the answer, even if what followed it was too long or was cut short.
    struct attempt attempt = {.status = status >= 200 ? (int)status : 0,
                              .retry_after_ms =
                                  LH_MAX(0, LH_MIN(pause_seconds, INT32_MAX)) * LH_SECOND_MS};
    if (attempt_succeeded(&attempt))
        return attempt;
    const char *reason = reason_of(post, status);
    const int room = (int)sizeof attempt.error - 1;
    if (attempt.status && reason)
        snprintf(attempt.error, sizeof attempt.error, "HTTP %ld (%s)", status, reason);
    else if (attempt.status)
        snprintf(attempt.error, sizeof attempt.error, "HTTP %ld", status);
    else if (post->refusal)
        snprintf(attempt.error, sizeof attempt.error, "its host's name leads to what is %s",
                 post->refusal);
    else
        snprintf(attempt.error, sizeof attempt.error, "%.*s", room,
                 *post->error ? post->error : curl_easy_strerror(result));
    lh_text_clean(attempt.error);
    return attempt;
}

static bool take_ended(struct courier *courier, size_t *tag, struct attempt *attempt)
{
    int count;
    curl_multi_perform(courier->multi, &count);
    const CURLMsg *ended = curl_multi_info_read(courier->multi, &count);
    for (struct post *post = courier->posts; ended && post; post = post->next) {
        if (post->easy == ended->easy_handle) {
            *tag = post->tag;
            *attempt = judge(post, ended->data.result);
            post_destroy(courier, post);
            return true;
        }
    }
    return false;
}

bool courier_collect(struct courier *courier, int wait_ms, size_t *tag, struct attempt *attempt)
{
    if (take_ended(courier, tag, attempt))
        return true;
    curl_multi_poll(courier->multi, NULL, 0, wait_ms, NULL);
    return take_ended(courier, tag, attempt);
}
