#include "server/jobs/notify/courier.h"

#include <stdlib.h>

#include "base/text.h"
#include "server/jobs/http/transfer.h"

enum { MAX_ANSWER_BYTES = 64 * LH_KIB, MAX_CODE_BYTES = 40 };

struct post {
    struct post *next;
    size_t tag;
    struct lh_arena arena;
    struct url url;
    struct transfer transfer;
    struct curl_slist *headers;
    size_t answer_bytes;
    char answer_start[MAX_CODE_BYTES + 1];
};

static void post_destroy(struct courier *courier, struct post *post)
{
    struct post **link = &courier->posts;
    while (*link != post)
        link = &(*link)->next;
    *link = post->next;
    transfer_end(&post->transfer, courier->multi);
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

static struct lh_error *prepare(struct post *post, const Lh__ReceiverSettings *receiver,
                                const struct message *message)
{
    struct transfer *transfer = &post->transfer;
    LH_TRY(url_parse(&post->arena, receiver->url, NULL, &post->url));
    LH_TRY(transfer_prepare(transfer, &post->url, COURIER_TIMEOUT_MS));
    LH_TRY_ALLOC(add_header(post, "Content-Type: application/json") && add_header(post, "Expect:"));
    for (size_t i = 0; i < message->headers.count; i++)
        LH_TRY_ALLOC(add_header(post, message->headers.items[i]));
    TRANSFER_SET(transfer, CURLOPT_WRITEFUNCTION, take_answer);
    TRANSFER_SET(transfer, CURLOPT_WRITEDATA, post);
    TRANSFER_SET(transfer, CURLOPT_HTTPHEADER, post->headers);
    TRANSFER_SET(transfer, CURLOPT_COPYPOSTFIELDS, message->body);
    if (receiver->ca_pem) {
        struct curl_blob pem = {receiver->ca_pem, strlen(receiver->ca_pem), CURL_BLOB_COPY};
        TRANSFER_SET(transfer, CURLOPT_CAINFO_BLOB, &pem);
        TRANSFER_SET(transfer, CURLOPT_CAINFO, NULL);
        TRANSFER_SET(transfer, CURLOPT_CAPATH, NULL);
    }
    return NULL;
}

struct lh_error *courier_start(struct courier *courier, const Lh__ReceiverSettings *receiver,
                               const struct message *message, size_t tag)
{
    LH_TRY(transfer_make_multi(&courier->multi));
    struct post *post = malloc(sizeof *post);
    LH_TRY_ALLOC(post);
    *post = (struct post){.next = courier->posts, .tag = tag};
    courier->posts = post;
    struct lh_error *err = prepare(post, receiver, message);
    if (!err && curl_multi_add_handle(courier->multi, post->transfer.easy))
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
    curl_easy_getinfo(post->transfer.easy, CURLINFO_RESPONSE_CODE, &status);
    curl_easy_getinfo(post->transfer.easy, CURLINFO_RETRY_AFTER, &pause_seconds);
    // The status is the answer, even if what followed it was too long or was cut short.
    struct attempt attempt = {.status = status >= 200 ? (int)status : 0,
                              .retry_after_ms =
                                  LH_MAX(0, LH_MIN(pause_seconds, INT32_MAX)) * LH_SECOND_MS};
    if (attempt_succeeded(&attempt))
        return attempt;
    const char *reason = reason_of(post, status);
    if (attempt.status && reason)
        snprintf(attempt.error, sizeof attempt.error, "HTTP %ld (%s)", status, reason);
    else if (attempt.status)
        snprintf(attempt.error, sizeof attempt.error, "HTTP %ld", status);
    else
        transfer_explain(&post->transfer, result, attempt.error, sizeof attempt.error);
    lh_text_clean(attempt.error);
    return attempt;
}

static bool take_ended(struct courier *courier, size_t *tag, struct attempt *attempt)
{
    int count;
    curl_multi_perform(courier->multi, &count);
    const CURLMsg *ended = curl_multi_info_read(courier->multi, &count);
    for (struct post *post = courier->posts; ended && post; post = post->next) {
        if (post->transfer.easy == ended->easy_handle) {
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
