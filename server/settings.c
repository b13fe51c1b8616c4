#include "server/settings.h"

#include "base/log.h"
#include "base/text.h"
#include "proto/endpoint.h"
#include "proto/token.h"
#include "server/jobs/debuginfod/job.h"
#include "server/store/store.h"
#include "server/web/place.h"

#define CONFIG_PATH "/etc/leakhound/server.conf"
#define SHORTEST_LIFETIME_MS (3 * LH_SECOND_MS)
#define LONGEST_LIFETIME_MS (3650 * LH_DAY_MS)

#define AT(field) offsetof(struct server_settings, field)

static const struct lh_option options[] = {
    LH_CONFIG_OPTIONS(CONFIG_PATH),
    {"state", "DIR", LH_OPTION_TEXT, AT(state_folder),
     "The store and CA (default for root: /var/lib/leakhound/server)"},
    {"database", "URL", LH_OPTION_TEXT, AT(database),
     "Keep the store in postgresql://... (default: SQLite)"},
    {"listen", "HOST:PORT", LH_OPTION_TEXT, AT(listen),
     "Where to listen (default: every address, port 7421)"},
    {"advertise", "HOST:PORT", LH_OPTION_TEXT, AT(advertise),
     "What tokens tell others to dial (default: host name)"},
    {"web-listen", "HOST:PORT", LH_OPTION_TEXT, AT(web.listen),
     "Where to serve HTTPS, or off (default: port 7422)"},
    {"web-url", "URL", LH_OPTION_TEXT, AT(web.url),
     "What links begin with (default: the advertised host)"},
    {"web-certificate", "FILE", LH_OPTION_TEXT, AT(web.certificate_path),
     "Your own for HTTPS (default: one from the fleet's CA)"},
    {"web-key", "FILE", LH_OPTION_TEXT, AT(web.key_path), "Its key, of mode 0600"},
    {"web-timeout", "D", LH_OPTION_DURATION, AT(web.timeout_ms),
     "For a client to send a request (default: 30s)"},
    {"ca-certificate", "FILE", LH_OPTION_TEXT, AT(trust.certificate_path),
     "Your own CA's certificate, in place of the server's"},
    {"ca-key", "FILE", LH_OPTION_TEXT, AT(trust.key_path), "Its key, of mode 0600"},
    {"certificate-life", "D", LH_OPTION_DURATION, AT(trust.lifetime_ms),
     "How long a certificate lasts unrenewed (default: 365d)"},
    {"tls-groups", "LIST", LH_OPTION_TEXT, AT(tls_groups),
     "Key exchange, such as X25519:P-256 (default: the system's)"},
    {"max-handshakes", "N", LH_OPTION_COUNT, AT(limits.handshakes),
     "Unfinished at once; half from one address (default: 4096)"},
    {"max-report-rate", "N", LH_OPTION_COUNT, AT(limits.report_rate),
     "Reports a second from one node (default: 1000)"},
    {"max-stack-rate", "N", LH_OPTION_COUNT, AT(limits.stack_rate),
     "New stacks a second from one node (default: 10000)"},
    {"max-process-rate", "N", LH_OPTION_COUNT, AT(limits.process_rate),
     "Processes a second from one node (default: 2000)"},
    {"max-query-rate", "N", LH_OPTION_COUNT, AT(limits.query_rate),
     "Queries a second from one person (default: 200)"},
    {"max-web-connections", "N", LH_OPTION_COUNT, AT(web.connections),
     "At once; half from one address (default: 512)"},
    {"restore", "FILE", LH_OPTION_TEXT, AT(restore),
     "Fill the empty store from a backup, and exit"},
    {"keep-all", "D", LH_OPTION_DURATION, AT(retention.all_ms),
     "Keep all history this long (default: 1d)"},
    {"keep-hourly", "D", LH_OPTION_DURATION, AT(retention.hourly_ms),
     "Keep hourly history until this age (default: 4w)"},
    {"keep-daily", "D", LH_OPTION_DURATION, AT(retention.daily_ms),
     "Keep daily history until this age (default: 365d)"},
    {"max-store-size", "SIZE", LH_OPTION_SIZE, AT(max_store_bytes),
     "Keep less history to stay under this (default: no cap)"},
    {"debuginfod", "URL", LH_OPTION_TEXTS, AT(debuginfod_urls),
     "Ask it for debug files; repeatable (default: none)"},
    {"ready-fd", "N", LH_OPTION_COUNT, AT(ready_fd),
     "Write a newline to this descriptor once ready"},
    LH_CLOSING_OPTIONS,
};

static struct lh_error *check_option(const struct lh_option *option, const void *field)
{
    char *const *text = field;
    const int64_t *number = field;
    const lh_texts *texts = field;
    switch (option->offset) {
    case AT(listen):
        return lh_endpoint_parse(*text, &(struct lh_endpoint){0});
    case AT(database):
        if (store_location_is_url(*text))
            return NULL;
        // Not quoted: it may have a password.
        return lh_error_new(LH_USAGE, "expected postgresql://USER@HOST/NAME; for SQLite, leave it "
                                      "out and choose the folder with --state");
    case AT(advertise):
        return lh_endpoint_list_parse(*text, &(struct lh_endpoint_list){0});
    case AT(web.listen):
        return place_parse_listen(*text, &(struct lh_endpoint){0}); // "off" has the form of a host
    case AT(web.url):
        return place_parse_url(*text, &(struct lh_endpoint){0});
    case AT(web.timeout_ms):
        if (*number < LH_SECOND_MS || *number > LH_HOUR_MS)
            return lh_error_new(LH_USAGE, "it must be from 1s to 1h");
        return NULL;
    case AT(trust.lifetime_ms):
        if (*number < SHORTEST_LIFETIME_MS || *number > LONGEST_LIFETIME_MS)
            return lh_error_new(LH_USAGE, "it must be from 3s to 3650d");
        return NULL;
    case AT(tls_groups):
        return lh_tls_check_groups(*text);
    case AT(limits.handshakes):
    case AT(web.connections):
        return *number < 2 ? lh_error_new(LH_USAGE, "it must be at least 2") : NULL;
    case AT(limits.report_rate):
    case AT(limits.stack_rate):
    case AT(limits.process_rate):
    case AT(limits.query_rate):
        return *number < 1 ? lh_error_new(LH_USAGE, "it must be at least 1") : NULL;
    case AT(retention.all_ms):
    case AT(retention.hourly_ms):
    case AT(retention.daily_ms):
        return policy_check_span(*number);
    case AT(max_store_bytes):
        return policy_check_cap(*number);
    case AT(debuginfod_urls):
        return debuginfod_check_url(texts->items[texts->count - 1]);
    case AT(common.log_level):
        return lh_log_parse_level(*text, &(enum lh_log_level){0});
    default:
        return NULL;
    }
}

static const struct lh_command_line command_line = {
    .options = options, .option_count = LH_COUNT(options), .check = check_option};

static bool is_secret(const char *key, const char *value)
{
    return (lh_text_equal(key, "database") || lh_text_equal(key, "debuginfod")) &&
           lh_urls_have_password(value);
}

static struct lh_error *complete(void *values, LH_UNUSED const void *without_file,
                                 LH_UNUSED const char *path)
{
    struct server_settings *settings = values;
    if (!settings->trust.certificate_path != !settings->trust.key_path)
        return lh_error_new(LH_USAGE, "--ca-certificate and --ca-key go together");
    if (!settings->web.certificate_path != !settings->web.key_path)
        return lh_error_new(LH_USAGE, "--web-certificate and --web-key go together");
    return policy_complete(&settings->retention);
}

static const struct server_settings defaults = {
    .common.log_level = "info",
    .listen = "[::]",
    .ready_fd = -1,
    .trust.lifetime_ms = LH_USUAL_LIFETIME_MS,
    .web = WEB_USUAL_SETTINGS,
    .limits = GATE_USUAL_LIMITS,
};

static const char *const not_keys[] = {"config",  "check-config", "ready-fd",
                                       "restore", "version",      NULL};

static const char *const reloadable[] = {
    // clang-format off
    "max-handshakes", "max-report-rate", "max-stack-rate", "max-process-rate", "max-query-rate",
    "keep-all", "keep-hourly", "keep-daily", "max-store-size", "debuginfod", "log-level", NULL,
    // clang-format on
};

const struct lh_program server_program = {
    .name = "leakhound-server",
    .summary = "Store what the fleet's agents send, and answer queries",
    .description = "Nodes and the leakhound command dial its port 7421, and browsers 7422.",
    .examples = {{"Run it",
                  "leakhound-server --state /srv/leakhound --advertise leaks.example.com"},
                 {"Then print the command that joins a node",
                  "LEAKHOUND_HOME=/srv/leakhound/operator leakhound token"},
                 {"Check an edited file before a reload", "leakhound-server --check-config"}},
    .syntax = {&command_line, "server", not_keys, is_secret},
    .config_path = CONFIG_PATH,
    .reloadable = reloadable,
    .defaults = &defaults,
    .settings_bytes = sizeof defaults,
    .complete = complete,
    .censor = lh_token_blot_error,
};
