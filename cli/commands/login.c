#include <errno.h>
#include <pwd.h>
#include <signal.h>
#include <unistd.h>

#include "base/file.h"
#include "cli/command.h"
#include "cli/remote/home.h"
#include "proto/client.h"
#include "proto/identity.h"
#include "proto/pb.h"

struct settings {
    char *server, *token, *name;
};

static const struct settings defaults = {0};

static const struct lh_option options[] = {
    {"server", "HOST:PORT", LH_OPTION_TEXT, offsetof(struct settings, server),
     "The server, or several with commas between"},
    {"token", "TOKEN", LH_OPTION_TEXT, offsetof(struct settings, token),
     "From 'leakhound token --role viewer' or '--role operator'"},
    {"name", "NAME", LH_OPTION_TEXT, offsetof(struct settings, name),
     "Your name on the server (default: your user name)"},
};

static struct lh_error *make_enrolment(const struct settings *settings,
                                       struct lh_enrolment *enrolment)
{
    *enrolment = (struct lh_enrolment){
        .server = settings->server, .token = settings->token, .name = settings->name};
    if (!settings->server || !settings->token)
        return lh_error_new(LH_USAGE, "login needs --server and --token; an operator's "
                                      "'leakhound token --role viewer' prints both");
    if (!settings->name) {
        const struct passwd *user = getpwuid(geteuid());
        if (!user)
            return lh_error_new(LH_USAGE, "this user has no name; give --name");
        enrolment->name = user->pw_name;
    }
    return lh_error_wrap(lh_name_check(enrolment->name), "--name");
}

static struct lh_error *run_login(struct invocation *call)
{
    struct lh_enrolment enrolment;
    struct home home;
    LH_TRY(make_enrolment(call->settings, &enrolment));
    LH_TRY(home_find(&call->arena, &home));
    // Before the token is spent.
    LH_TRY(lh_folder_make(home.login));
    if (access(home.login, W_OK))
        return lh_error_errno(errno, "cannot write to %s", home.login);

    struct lh_credentials credentials;
    signal(SIGPIPE, SIG_IGN);
    LH_TRY(lh_client_enrol(&call->arena, &enrolment, &credentials));
    LH_TRY(lh_credentials_save(home.login, &credentials));
    Lh__LoginReport report = LH__LOGIN_REPORT__INIT;
    report.server = (char *)credentials.server;
    report.user = (char *)enrolment.name;
    if (home_has_running_up(&home))
        LH_TRY_ALLOC(LH_PB_SAY(&call->arena, &report, notes,
                               "Until it is stopped, your 'leakhound up' answers instead."));
    if (call->shared.json)
        return screen_json(&call->out, &report.base);
    screen_say(&call->out, "Logged in to %s as %s. Try 'leakhound status'.", report.server,
               report.user);
    command_notes(call, report.notes, report.n_notes);
    return NULL;
}

const struct command login_command = {
    .name = "login",
    .summary = "Get access to a fleet's server",
    .description = "It makes a key here, has the server certify it, and saves both under "
                   "LEAKHOUND_HOME (default: ~/.local/state/leakhound).",
    .examples = {{"With the address and token that an operator gave you",
                  "leakhound login --server leaks.example:7421 --token TOKEN"}},
    .takes = TAKES_JSON,
    OWN_OPTIONS(options, defaults),
    .run = run_login,
};
