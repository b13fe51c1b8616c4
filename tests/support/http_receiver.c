#include "tests/support/http_receiver.h"

#include <arpa/inet.h>
#include <pthread.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/vector.h"

struct answer {
    int status;
    const char *headers, *body;
};

struct http_receiver {
    int listener;
    char *url;
    pthread_t thread;
    pthread_mutex_t lock; // for the rest
    struct answer answer;
    struct lh_arena arena;
    LH_VECTOR(struct http_request) requests;
    LH_VECTOR(int) held;
};

/// Gives the length of the head, or 0 if the client left before the request was whole.
static size_t read_request(int fd, struct lh_buffer *in)
{
    static const char length_header[] = "\r\nContent-Length:";
    char piece[16 * LH_KIB];
    for (ssize_t got; (got = recv(fd, piece, sizeof piece, 0)) > 0;) {
        lh_buffer_append(in, piece, (size_t)got);
        const char *text = lh_buffer_text(in), *end = strstr(text, "\r\n\r\n");
        if (!end)
            continue;
        size_t head_len = (size_t)(end - text) + 4;
        const char *length = strcasestr(text, length_header);
        size_t body_len =
            length && length < end ? strtoul(length + strlen(length_header), NULL, 10) : 0;
        if (in->len >= head_len + body_len)
            return head_len;
    }
    return 0;
}

static struct answer keep(struct http_receiver *receiver, int fd, const struct lh_buffer *in,
                          size_t head_len)
{
    pthread_mutex_lock(&receiver->lock);
    struct lh_arena *arena = &receiver->arena;
    struct answer answer = receiver->answer;
    struct http_request request = {lh_arena_copy(arena, in->data, head_len),
                                   lh_arena_strdup(arena, lh_buffer_text(in) + head_len),
                                   answer.status};
    if (!request.head || !request.body || !LH_PUSH(arena, &receiver->requests, request) ||
        (answer.status == HTTP_NO_ANSWER && !LH_PUSH(arena, &receiver->held, fd)))
        abort();
    pthread_mutex_unlock(&receiver->lock);
    return answer;
}

static void serve_one(struct http_receiver *receiver, int fd)
{
    LH_AUTO(lh_buffer_deinit) struct lh_buffer in = {0};
    LH_AUTO(lh_buffer_deinit) struct lh_buffer out = {0};
    size_t head_len = read_request(fd, &in);
    if (head_len) {
        struct answer answer = keep(receiver, fd, &in, head_len);
        if (answer.status == HTTP_NO_ANSWER)
            return;
        lh_buffer_printf(&out,
                         "HTTP/1.1 %d Status\r\nConnection: close\r\nContent-Length: %zu\r\n"
                         "%s\r\n%s",
                         answer.status, strlen(answer.body), answer.headers, answer.body);
        send(fd, out.data, out.len, MSG_NOSIGNAL);
    }
    close(fd);
}

static void *serve(void *argument)
{
    struct http_receiver *receiver = argument;
    for (int fd; (fd = accept4(receiver->listener, NULL, NULL, SOCK_CLOEXEC)) >= 0;)
        serve_one(receiver, fd);
    return NULL;
}

struct http_receiver *http_receiver_start(void)
{
    struct http_receiver *receiver = calloc(1, sizeof *receiver);
    assert_non_null(receiver);
    receiver->answer = (struct answer){200, "", "ok"};
    receiver->listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    assert_true(receiver->listener >= 0);
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t len = sizeof address;
    assert_int_equal(bind(receiver->listener, (struct sockaddr *)&address, len), 0);
    assert_int_equal(getsockname(receiver->listener, (struct sockaddr *)&address, &len), 0);
    assert_int_equal(listen(receiver->listener, SOMAXCONN), 0);
    receiver->url = test_text("http://127.0.0.1:%u", ntohs(address.sin_port));
    pthread_mutex_init(&receiver->lock, NULL);
    assert_int_equal(pthread_create(&receiver->thread, NULL, serve, receiver), 0);
    return receiver;
}

void http_receiver_stop(struct http_receiver *receiver)
{
    shutdown(receiver->listener, SHUT_RDWR);
    pthread_join(receiver->thread, NULL);
    close(receiver->listener);
    for (size_t i = 0; i < receiver->held.count; i++)
        close(receiver->held.items[i]);
    pthread_mutex_destroy(&receiver->lock);
    lh_arena_deinit(&receiver->arena);
    free(receiver);
}

const char *http_receiver_url(const struct http_receiver *receiver)
{
    return receiver->url;
}

void http_receiver_answer(struct http_receiver *receiver, int status, const char *headers,
                          const char *body)
{
    pthread_mutex_lock(&receiver->lock);
    receiver->answer = (struct answer){status, headers, body};
    pthread_mutex_unlock(&receiver->lock);
}

size_t http_receiver_count(struct http_receiver *receiver)
{
    pthread_mutex_lock(&receiver->lock);
    size_t count = receiver->requests.count;
    pthread_mutex_unlock(&receiver->lock);
    return count;
}

struct http_request http_receiver_await(struct http_receiver *receiver, size_t index)
{
    wait_until(http_receiver_count(receiver) > index);
    pthread_mutex_lock(&receiver->lock);
    struct http_request request = receiver->requests.items[index];
    pthread_mutex_unlock(&receiver->lock);
    return (struct http_request){test_text("%s", request.head), test_text("%s", request.body),
                                 request.status};
}

struct http_request http_receiver_await_words(struct http_receiver *receiver, const char *words)
{
    for (size_t i = 0;; i++) {
        struct http_request request = http_receiver_await(receiver, i);
        if (strstr(request.body, words))
            return request;
    }
}

char *http_header(struct http_request request, const char *name)
{
    const char *start = test_text("\r\n%s: ", name), *line = strcasestr(request.head, start);
    if (!line)
        return NULL;
    const char *value = line + strlen(start);
    return test_text("%.*s", (int)strcspn(value, "\r"), value);
}
