#include "cli/remote/web_link.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/calendar.h"
#include "base/file.h"
#include "cli/remote/home.h"
#include "proto/question.h"

struct lh_error *web_link_ask(struct lh_arena *arena, struct lh_client *client, const char *view,
                              Lh__WebLinkReply **link)
{
    Lh__WebLinkQuery query = LH__WEB_LINK_QUERY__INIT;
    query.view = (char *)view;
    Lh__Answer *answer;
    LH_TRY(lh_client_ask(client, arena, LH_QUERY(WEB_LINK, web_link, &query), &answer));
    *link = answer->web_link;
    return NULL;
}

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

/// NULL if there is none.
static const char *find_browser(void)
{
    if (variable("BROWSER"))
        return variable("BROWSER");
    return variable("DISPLAY") || variable("WAYLAND_DISPLAY") ? "xdg-open" : NULL;
}

/// Every user can read a command line, so the browser is given a private file that leads on.
static struct lh_error *write_forwarder(struct lh_arena *arena, const char *url, char **path)
{
    if (strncmp(url, "https://", strlen("https://")) != 0 || strpbrk(url, "\"<>"))
        return lh_error_new(LH_MALFORMED, "the server's link is not an HTTPS URL");
    struct home home;
    LH_TRY(home_find(arena, &home));
    LH_TRY(lh_folder_make(home.folder));
    const char *page = lh_arena_printf(arena,
                                       "<!doctype html><title>leakhound</title><meta "
                                       "http-equiv=\"refresh\" content=\"0;url=%s\">\n",
                                       url);
    LH_TRY_ALLOC(page && (*path = lh_arena_printf(arena, "%s/login.html", home.folder)));
    return lh_file_replace(*path, lh_bytes_of_text(page), 0600);
}

/// In a session of its own and with none of our signals held, as it may outlast this command.
static struct lh_error *start_browser(const char *browser, char *path)
{
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    sigset_t none;
    sigemptyset(&none);
    posix_spawn_file_actions_init(&files);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        posix_spawn_file_actions_addopen(&files, fd, "/dev/null", O_RDWR, 0);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);
    int status = posix_spawnp(&(pid_t){0}, browser, &files, &attributes,
                              (char *[]){(char *)browser, path, NULL}, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    return status ? lh_error_errno(status, "cannot run %s", browser) : NULL;
}

static void open_link(struct invocation *call, const char *browser, const char *url)
{
    char *path = NULL;
    struct lh_error *err = write_forwarder(&call->arena, url, &path);
    if (err || (err = start_browser(browser, path)))
        screen_say(&call->err, "Open it yourself: %s.", err->message);
    else
        screen_say(&call->err, "Opening it in your browser.");
    lh_error_free(err);
}

struct lh_error *web_link_present(struct invocation *call, const Lh__WebLinkReply *link,
                                  bool may_open)
{
    if (call->shared.json) {
        LH_TRY(screen_json(&call->out, &link->base));
        return screen_flush(&call->out);
    }
    screen_say(&call->err, "This link logs you in, once, until %s. Keep it to yourself.",
               lh_format_local_time(link->expires_unix_ms).text);
    screen_add(&call->out, STYLE_STRONG, "%s", link->url);
    screen_end_line(&call->out);
    LH_TRY(screen_flush(&call->out));
    screen_add(&call->err, STYLE_PLAIN, "To share: %s", link->view_url);
    screen_end_line(&call->err);
    if (link->fleet_certificate)
        screen_say(&call->err,
                   "A browser will warn that it does not know who issued the page's certificate: "
                   "that is the fleet's own CA, which 'leakhound web --ca' prints. The server's "
                   "web-certificate setting takes one that browsers trust.");
    if (may_open && find_browser())
        open_link(call, find_browser(), link->url);
    return NULL;
}
