#include <inttypes.h>

#include "base/calendar.h"
#include "cli/command.h"
#include "cli/remote/remote.h"
#include "cli/remote/web_link.h"
#include "proto/question.h"
#include "proto/view.h"

struct settings {
    bool no_open, wants_ca;
};

static const struct settings defaults = {0};

static const struct lh_option options[] = {
    {"no-open", NULL, LH_OPTION_FLAG, offsetof(struct settings, no_open), "Only print the link"},
    {"ca", NULL, LH_OPTION_FLAG, offsetof(struct settings, wants_ca),
     "Print the certificate of the fleet's CA instead"},
};

static struct lh_error *print_ca(struct invocation *call)
{
    enum { PEM_COLUMNS = 64 };
    Lh__WebCaQuery query = LH__WEB_CA_QUERY__INIT;
    Lh__Answer *answer;
    LH_TRY(remote_ask(call, LH_QUERY(WEB_CA, web_ca, &query), &answer));
    if (call->shared.json)
        return screen_json(&call->out, &answer->web_ca->base);
    const char *digits = answer->web_ca->certificate;
    screen_say(&call->out, "-----BEGIN CERTIFICATE-----");
    for (size_t at = 0, len = strlen(digits); at < len; at += PEM_COLUMNS)
        screen_say(&call->out, "%.*s", PEM_COLUMNS, digits + at);
    screen_say(&call->out, "-----END CERTIFICATE-----");
    return NULL;
}

static void add_step(struct lh_buffer *view, const char *section, const char *name)
{
    lh_buffer_printf(view, "/%s/", section);
    lh_view_append_escaped(view, name, "");
}

static void add_parameter(struct lh_buffer *view, const char *name, const char *value)
{
    if (!value)
        return;
    lh_buffer_printf(view, "%c%s=", strchr(lh_buffer_text(view), '?') ? '&' : '?', name);
    lh_view_append_escaped(view, value, "");
}

/// A process's view is under its node, which the server knows.
static struct lh_error *find_node(struct invocation *call)
{
    Lh__Selection *select = &call->shared.select;
    Lh__PsQuery query = LH__PS_QUERY__INIT;
    query.select = select;
    query.all = true;
    Lh__Answer *answer;
    LH_TRY(remote_ask(call, LH_QUERY(PS, ps, &query), &answer));
    if (!answer->ps->n_processes)
        return lh_error_new(LH_NOT_FOUND, "no process matches; 'leakhound ps --all' lists them");
    select->node = answer->ps->processes[0]->node;
    return NULL;
}

static struct lh_error *write_view(const struct invocation *call, struct lh_buffer *view)
{
    const Lh__Selection *select = &call->shared.select;
    bool is_service = select->service && !select->has_pid;
    if (call->words.count)
        add_step(view, "findings", call->words.items[0]);
    else if (is_service)
        add_step(view, "services", select->service);
    else if (select->node)
        add_step(view, "nodes", select->node);
    else
        lh_buffer_append_text(view, "/");
    if (select->has_pid)
        lh_buffer_printf(view, "/%" PRId64, (int64_t)select->pid);
    if (is_service)
        add_parameter(view, "node", select->node);
    add_parameter(view, "version", select->version);
    for (size_t i = 0; i < select->n_labels; i++)
        add_parameter(view, "label", select->labels[i]);
    if (select->has_since_unix_ms)
        add_parameter(view, "since", lh_format_rfc3339(select->since_unix_ms).text);
    if (select->has_until_unix_ms)
        add_parameter(view, "until", lh_format_rfc3339(select->until_unix_ms).text);
    return lh_buffer_error(view);
}

static struct lh_error *ask_link(struct invocation *call, struct lh_client *client,
                                 Lh__WebLinkReply **link)
{
    if (call->shared.select.has_pid && !call->shared.select.node)
        LH_TRY(find_node(call));
    LH_AUTO(lh_buffer_deinit) struct lh_buffer view = {0};
    LH_TRY(write_view(call, &view));
    return web_link_ask(&call->arena, client, lh_buffer_text(&view), link);
}

static struct lh_error *run_web(struct invocation *call)
{
    const struct settings *settings = call->settings;
    const Lh__Selection *select = &call->shared.select;
    if (settings->wants_ca)
        return print_ca(call);
    if (call->words.count && (select->service || select->node || select->has_pid))
        return lh_error_new(LH_USAGE, "give either a finding, or --service, --node or --pid");
    struct lh_client *client;
    LH_TRY(remote_connect(call, &client));
    Lh__WebLinkReply *link;
    LH_TRY(ask_link(call, client, &link));
    return web_link_present(call, link, !settings->no_open);
}

const struct command web_command = {
    .name = "web",
    .words_usage = "[ID]",
    .summary = "Open the web page",
    .description = "It prints a link that logs a browser in as you, once and within five minutes, "
                   "and opens it if there is a desktop or $BROWSER is set. The page opens at the "
                   "fleet, or at the finding ID, or the service, node or process that you name.",
    .examples = {{"See the fleet", "leakhound web"},
                 {"See one finding", "leakhound web 7f3a9c"},
                 {"See a service's last day", "leakhound web --service shop --since 1d"},
                 {"Let curl or Prometheus check the server", "leakhound web --ca"}},
    .max_words = 1,
    .takes = TAKES_SELECTION | TAKES_JSON,
    OWN_OPTIONS(options, defaults),
    .run = run_web,
};
