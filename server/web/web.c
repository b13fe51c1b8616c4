#include "server/web/web.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/event.h>
#include <event2/listener.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/resource.h>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "server/web/connections.h"
#include "server/web/crew.h"
#include "server/web/https.h"
#include "server/web/reply.h"

#define MAX_CALL_BYTES LH_GIB

// Strangers reach only the door's threads, and each sort of query holds up only its like.
enum { DOOR_THREADS = 4 };
static const size_t query_threads[SORT_COUNT] = {
    [SORT_QUICK] = 8, [SORT_WAITING] = 32, [SORT_LOADING] = 8};

struct errand {
    struct task task;
    struct web *web;
    struct evhttp_request *request; // the loop's alone
    struct call call;
};

STAILQ_HEAD(task_line, task);

struct web {
    struct web_plan plan;
    struct lh_arena arena;
    struct web_place place;
    struct https *https;
    struct door door;
    struct crew *door_crew, *query_crews[SORT_COUNT];

    struct event_base *base;
    struct evhttp *http;
    struct connections *connections;
    pthread_t thread;
    bool has_thread;
    atomic_bool is_stopping;

    int bell_fd;
    struct event *bell;
    pthread_mutex_t lock;
    struct task_line done;
};

static void finish(struct errand *errand)
{
    connections_end_call(errand->request, &errand->call);
    reply_send(errand->request, &errand->call);
    lh_arena_deinit(&errand->call.arena);
    free(errand);
}

static void finish_done(struct web *web)
{
    struct task_line done = STAILQ_HEAD_INITIALIZER(done);
    pthread_mutex_lock(&web->lock);
    STAILQ_CONCAT(&done, &web->done);
    pthread_mutex_unlock(&web->lock);
    for (struct task *task = STAILQ_FIRST(&done), *next; task; task = next) {
        next = STAILQ_NEXT(task, in_line);
        finish(LH_CONTAINER_OF(task, struct errand, task));
    }
}

static void on_bell(evutil_socket_t fd, LH_UNUSED short what, void *web)
{
    eventfd_read(fd, &(eventfd_t){0});
    finish_done(web);
}

static void hand_back(struct errand *errand)
{
    struct web *web = errand->web;
    pthread_mutex_lock(&web->lock);
    STAILQ_INSERT_TAIL(&web->done, &errand->task, in_line);
    pthread_mutex_unlock(&web->lock);
    eventfd_write(web->bell_fd, 1);
}

static void hand_on(struct errand *errand, struct crew *crew, void (*run)(struct task *task))
{
    errand->task.run = run;
    struct lh_error *err = crew_add(crew, &errand->task);
    if (!err)
        return;
    web_fail(&errand->call.arena, err, &errand->call.response);
    hand_back(errand);
}

static void answer(struct task *task)
{
    struct errand *errand = LH_CONTAINER_OF(task, struct errand, task);
    door_answer(&errand->web->door, &errand->call);
    hand_back(errand);
}

static void receive(struct task *task)
{
    struct errand *errand = LH_CONTAINER_OF(task, struct errand, task);
    door_receive(&errand->web->door, &errand->call);
    if (errand->call.handler)
        hand_on(errand, errand->web->query_crews[errand->call.sort], answer);
    else
        hand_back(errand);
}

static struct lh_error *copy_head(struct evhttp_request *request, struct call *call)
{
    struct head *head = &call->head;
    const struct {
        const char *name, **value;
    } wanted[] = {{"Authorization", &head->authorization},
                  {"Cookie", &head->cookie},
                  {"Content-Type", &head->content_type},
                  {"Accept", &head->accept},
                  {"If-None-Match", &head->if_none_match},
                  {"Host", &head->host},
                  {"Origin", &head->origin},
                  {"Sec-Fetch-Site", &head->fetch_site},
                  {"Sec-Fetch-Dest", &head->fetch_dest}};
    for (size_t i = 0; i < LH_COUNT(wanted); i++) {
        const char *value =
            evhttp_find_header(evhttp_request_get_input_headers(request), wanted[i].name);
        if (value)
            LH_TRY_ALLOC(*wanted[i].value = lh_arena_strdup(&call->arena, value));
    }
    return head_parse_target(&call->arena, evhttp_request_get_uri(request), &call->request);
}

static struct lh_error *copy_body(struct evhttp_request *request, struct call *call)
{
    struct evbuffer *input = evhttp_request_get_input_buffer(request);
    size_t len = evbuffer_get_length(input);
    uint8_t *body = LH_NEW(&call->arena, uint8_t, len + 1);
    LH_TRY_ALLOC(body);
    evbuffer_remove(input, body, len);
    call->request.body = (struct lh_bytes){body, len};
    return NULL;
}

/// False if the call has its response.
static bool take_in(struct web *web, struct evhttp_request *request, struct call *call)
{
    enum evhttp_cmd_type method = evhttp_request_get_command(request);
    call->request.method = method == EVHTTP_REQ_POST ? WEB_POST : WEB_GET;
    call->is_head = method == EVHTTP_REQ_HEAD;
    // evhttp reads no body for some other methods, and would take one for the next request.
    call->ends_connection = method != EVHTTP_REQ_GET && method != EVHTTP_REQ_POST;
    struct lh_error *err = connections_begin_call(web->connections, request, call)
                               ? copy_head(request, call)
                               : lh_error_new(LH_DENIED, "this server speaks only HTTPS");
    if (err || (err = copy_body(request, call))) {
        web_fail(&call->arena, err, &call->response);
        return false;
    }
    if (!call->ends_connection || call->is_head)
        return door_screen(&web->door, call);
    web_refuse(&call->arena, STATUS_BAD_METHOD, "method_not_allowed",
               "the methods are GET, HEAD and POST", &call->response);
    call->response.allow = "GET, HEAD, POST";
    return false;
}

static void on_request(struct evhttp_request *request, void *context)
{
    struct web *web = context;
    https_keep_current(web->https); // a scraper may never shake hands again
    struct errand *errand = malloc(sizeof *errand);
    if (!errand) {
        evhttp_send_error(request, STATUS_UNAVAILABLE, NULL);
        return;
    }
    *errand = (struct errand){
        .web = web,
        .request = request,
        .call = {.arena = lh_arena_with_limit(MAX_CALL_BYTES), .response.status = STATUS_OK}};
    if (take_in(web, request, &errand->call))
        hand_on(errand, web->door_crew, receive);
    else
        finish(errand);
}

/// Its messages may quote a request, and so a secret.
static void drop_libevent_message(LH_UNUSED int severity, LH_UNUSED const char *message)
{
}

static bool is_off(const struct web_settings *settings)
{
    return lh_text_equal(settings->listen, WEB_OFF);
}

/// Agents need descriptors more than browsers do.
size_t web_most_connections(const struct web_settings *settings)
{
    struct rlimit files = {.rlim_cur = RLIM_INFINITY};
    getrlimit(RLIMIT_NOFILE, &files);
    return is_off(settings) ? 0 : LH_MIN((size_t)settings->connections, files.rlim_cur / 4);
}

static struct lh_error *make_loop(struct web *web)
{
    event_set_log_callback(drop_libevent_message);
    if ((web->bell_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)) < 0 ||
        !(web->base = event_base_new()))
        return lh_error_errno(errno, "cannot start the web page's event loop");
    web->bell = event_new(web->base, web->bell_fd, EV_READ | EV_PERSIST, on_bell, web);
    LH_TRY_ALLOC(web->bell && !event_add(web->bell, NULL) && (web->http = evhttp_new(web->base)));
    evhttp_set_gencb(web->http, on_request, web);
    evhttp_set_max_headers_size(web->http, WEB_MAX_HEAD_BYTES);
    evhttp_set_max_body_size(web->http, WEB_MAX_BODY_BYTES);
    // Closing on a client that is still sending would lose it the 413.
    evhttp_set_flags(web->http, EVHTTP_SERVER_LINGERING_CLOSE);
    evhttp_set_allowed_methods(web->http, UINT16_MAX);
    evhttp_set_default_content_type(web->http, NULL);

    struct evconnlistener *listener =
        evconnlistener_new(web->base, NULL, NULL, LEV_OPT_CLOSE_ON_EXEC, 0, web->place.fd);
    LH_TRY_ALLOC(listener);
    if (!evhttp_bind_listener(web->http, listener)) {
        evconnlistener_free(listener);
        return lh_error_no_memory();
    }
    const struct web_settings *settings = web->plan.settings;
    return connections_create(
        (struct connections_plan){web->base, web->http, listener, https_context(web->https),
                                  &web->door, web_most_connections(settings), settings->timeout_ms},
        &web->connections);
}

struct lh_error *web_create(struct web_plan plan, struct web **created)
{
    if (is_off(plan.settings))
        return NULL;
    struct web *web = *created = malloc(sizeof *web);
    LH_TRY_ALLOC(web);
    *web = (struct web){
        .plan = plan, .place.fd = -1, .bell_fd = -1, .lock = PTHREAD_MUTEX_INITIALIZER};
    STAILQ_INIT(&web->done);
    LH_TRY(place_open(&web->arena, plan.settings, &plan.link, plan.state_folder, &web->place));
    LH_TRY(https_create((struct https_plan){plan.settings, &web->place, &plan.api->authority,
                                            plan.state_folder, plan.tls_groups,
                                            &plan.api->meters->web_certificate_expires_unix_ms},
                        &web->https));
    LH_TRY(door_init(&web->door, plan.api, plan.query_rate));
    LH_TRY(crew_create(DOOR_THREADS, &web->door_crew));
    for (size_t sort = 0; sort < SORT_COUNT; sort++)
        LH_TRY(crew_create(query_threads[sort], &web->query_crews[sort]));
    LH_TRY_ALLOC(plan.api->web_url = lh_arena_strdup(plan.api_arena, web->place.url));
    plan.api->has_own_web_certificate = plan.settings->key_path != NULL;
    return make_loop(web);
}

static void *run_loop(void *context)
{
    struct web *web = context;
    while (!web->is_stopping)
        event_base_loop(web->base, EVLOOP_ONCE);
    return NULL;
}

struct lh_error *web_start(struct web *web)
{
    if (!web)
        return NULL;
    int status = pthread_create(&web->thread, NULL, run_loop, web);
    if (status)
        return lh_error_errno(status, "cannot start a thread");
    web->has_thread = true;
    pthread_setname_np(web->thread, "web");
    lh_log(LH_LOG_INFO, "the web page and API are at %s", web->place.url);
    return NULL;
}

void web_set_query_rate(struct web *web, int64_t query_rate)
{
    if (!web)
        return;
    web->door.query_rate = query_rate;
    porter_set_query_rate(web->door.porter, query_rate);
}

void web_destroy(struct web *web)
{
    if (!web)
        return;
    web->is_stopping = true;
    if (web->has_thread) {
        eventfd_write(web->bell_fd, 1);
        pthread_join(web->thread, NULL);
    }
    connections_stop(web->connections);
    crew_destroy(web->door_crew); // first, as it hands calls to the others
    for (size_t sort = 0; sort < SORT_COUNT; sort++)
        crew_destroy(web->query_crews[sort]);
    finish_done(web);
    door_deinit(&web->door);
    if (web->http)
        evhttp_free(web->http);
    if (web->bell)
        event_free(web->bell);
    if (web->base) {
        event_base_loop(web->base, EVLOOP_NONBLOCK); // libevent puts off the freeing of streams
        event_base_free(web->base);
    }
    connections_destroy(web->connections);
    https_destroy(web->https);
    lh_close(&web->bell_fd);
    lh_close(&web->place.fd);
    pthread_mutex_destroy(&web->lock);
    lh_arena_deinit(&web->arena);
    free(web);
}
