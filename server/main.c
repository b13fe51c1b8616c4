#include "base/config/config.h"
#include "base/daemon.h"
#include "base/file.h"
#include "base/log.h"
#include "base/options.h"
#include "proto/endpoint.h"
#include "proto/token.h"
#include "server/jobs/debuginfod/job.h"
#include "server/state.h"
#include "server/store/store.h"
#include "server/web/place.h"

#define PROGRAM "leakhound-server"
#define DEFAULT_CONFIG "/etc/leakhound/server.conf"
#define SHORTEST_LIFETIME_MS (3 * LH_SECOND_MS)
#define LONGEST_LIFETIME_MS (3650 * LH_DAY_MS)

struct arguments {
    struct server_settings settings;
    char *config, *log_level, *restore;
    bool wants_version;
};

#define AT(field) offsetof(struct arguments, field)

static const struct lh_option options[] = {
    {"config", "FILE", LH_OPTION_TEXT, AT(config), "An INI file (root: " DEFAULT_CONFIG ")"},
    {"state", "DIR", LH_OPTION_TEXT, AT(settings.state_folder),
     "The store and CA (root: /var/lib/leakhound/server)"},
    {"database", "URL", LH_OPTION_TEXT, AT(settings.database),
     "Keep the store in postgresql://... (default: SQLite)"},
    {"listen", "HOST:PORT", LH_OPTION_TEXT, AT(settings.listen),
     "Where to listen (default: every address, port 7421)"},
    {"advertise", "HOST:PORT", LH_OPTION_TEXT, AT(settings.advertise),
     "What tokens tell others to dial (default: host name)"},
    {"web-listen", "HOST:PORT", LH_OPTION_TEXT, AT(settings.web.listen),
     "Where to serve HTTPS, or off (default: port 7422)"},
    {"web-url", "URL", LH_OPTION_TEXT, AT(settings.web.url),
     "What links begin with (default: the advertised host)"},
    {"web-certificate", "FILE", LH_OPTION_TEXT, AT(settings.web.certificate_path),
     "Your own for HTTPS (default: one from the fleet's CA)"},
    {"web-key", "FILE", LH_OPTION_TEXT, AT(settings.web.key_path), "Its key, of mode 0600"},
    {"web-timeout", "D", LH_OPTION_DURATION, AT(settings.web.timeout_ms),
     "For a client to send a request (default: 30s)"},
    {"ca-certificate", "FILE", LH_OPTION_TEXT, AT(settings.trust.certificate_path),
     "Your own CA's certificate, in place of the server's"},
    {"ca-key", "FILE", LH_OPTION_TEXT, AT(settings.trust.key_path), "Its key, of mode 0600"},
    {"certificate-life", "D", LH_OPTION_DURATION, AT(settings.trust.lifetime_ms),
     "How long a certificate lasts unrenewed (default: 365d)"},
    {"tls-groups", "LIST", LH_OPTION_TEXT, AT(settings.tls_groups),
     "Key exchange, such as X25519:P-256 (default: the system's)"},
    {"max-handshakes", "N", LH_OPTION_COUNT, AT(settings.limits.handshakes),
     "Unfinished at once; half from one address (default: 4096)"},
    {"max-report-rate", "N", LH_OPTION_COUNT, AT(settings.limits.report_rate),
     "Reports a second from one node (default: 1000)"},
    {"max-stack-rate", "N", LH_OPTION_COUNT, AT(settings.limits.stack_rate),
     "New stacks a second from one node (default: 10000)"},
    {"max-process-rate", "N", LH_OPTION_COUNT, AT(settings.limits.process_rate),
     "Processes a second from one node (default: 2000)"},
    {"max-query-rate", "N", LH_OPTION_COUNT, AT(settings.limits.query_rate),
     "Queries a second from one person (default: 200)"},
    {"max-web-connections", "N", LH_OPTION_COUNT, AT(settings.web.connections),
     "At once; half from one address (default: 512)"},
    {"restore", "FILE", LH_OPTION_TEXT, AT(restore),
     "Fill the empty store from a backup, and exit"},
    {"keep-all", "D", LH_OPTION_DURATION, AT(settings.retention.all_ms),
     "Keep all history this long (default: 1d)"},
    {"keep-hourly", "D", LH_OPTION_DURATION, AT(settings.retention.hourly_ms),
     "Keep hourly history until this age (default: 4w)"},
    {"keep-daily", "D", LH_OPTION_DURATION, AT(settings.retention.daily_ms),
     "Keep daily history until this age (default: 365d)"},
    {"max-store-size", "SIZE", LH_OPTION_SIZE, AT(settings.max_store_bytes),
     "Keep less history to stay under this (default: no cap)"},
    {"debuginfod", "URL", LH_OPTION_TEXTS, AT(settings.debuginfod_urls),
     "Ask it for debug files; repeatable (default: none)"},
    {"ready-fd", "N", LH_OPTION_COUNT, AT(settings.ready_fd),
     "Write a newline to this descriptor once ready"},
    {"log-level", "LEVEL", LH_OPTION_TEXT, AT(log_level),
     "error, warning, info (default) or debug"},
    {"version", NULL, LH_OPTION_FLAG, AT(wants_version), "Print the version"},
};

static struct lh_error *check_option(const struct lh_option *option, const void *field)
{
    char *const *text = field;
    const int64_t *number = field;
    const lh_texts *texts = field;
    switch (option->offset) {
    case AT(settings.listen):
        return lh_endpoint_parse(*text, &(struct lh_endpoint){0});
    case AT(settings.database):
        if (store_location_is_url(*text))
            return NULL;
        // Not quoted: it may have a password.
        return lh_error_new(LH_USAGE, "expected postgresql://USER@HOST/NAME; for SQLite, leave it "
                                      "out and choose the folder with --state");
    case AT(settings.advertise):
        return lh_endpoint_list_parse(*text, &(struct lh_endpoint_list){0});
    case AT(settings.web.listen):
        return place_parse_listen(*text, &(struct lh_endpoint){0}); // "off" has the form of a host
    case AT(settings.web.url):
        return place_parse_url(*text, &(struct lh_endpoint){0});
    case AT(settings.web.timeout_ms):
        if (*number < LH_SECOND_MS || *number > LH_HOUR_MS)
            return lh_error_new(LH_USAGE, "it must be from 1s to 1h");
        return NULL;
    case AT(settings.trust.lifetime_ms):
        if (*number < SHORTEST_LIFETIME_MS || *number > LONGEST_LIFETIME_MS)
            return lh_error_new(LH_USAGE, "it must be from 3s to 3650d");
        return NULL;
    case AT(settings.tls_groups):
        return lh_tls_check_groups(*text);
    case AT(settings.limits.handshakes):
    case AT(settings.web.connections):
        return *number < 2 ? lh_error_new(LH_USAGE, "it must be at least 2") : NULL;
    case AT(settings.limits.report_rate):
    case AT(settings.limits.stack_rate):
    case AT(settings.limits.process_rate):
    case AT(settings.limits.query_rate):
        return *number < 1 ? lh_error_new(LH_USAGE, "it must be at least 1") : NULL;
    case AT(settings.retention.all_ms):
    case AT(settings.retention.hourly_ms):
    case AT(settings.retention.daily_ms):
        return policy_check_span(*number);
    case AT(settings.max_store_bytes):
        return policy_check_cap(*number);
    case AT(settings.debuginfod_urls):
        return debuginfod_check_url(texts->items[texts->count - 1]);
    case AT(log_level):
        return lh_log_parse_level(*text, &(enum lh_log_level){0});
    default:
        return NULL;
    }
}

static const struct lh_command_line syntax = {
    .options = options, .option_count = LH_COUNT(options), .check = check_option};

static const char *const not_keys[] = {"config", "ready-fd", "restore", "version", NULL};
static const struct lh_config_syntax file_syntax = {&syntax, "server", not_keys};

static void print_help(void)
{
    puts("Usage: " PROGRAM " [OPTIONS]\n\n"
         "Stores what the fleet's agents send, and answers leakhound's queries.\n\n"
         "Options:");
    lh_options_print(&syntax, stdout);
    puts("\nExample:\n"
         "  " PROGRAM " --state /srv/leakhound --advertise leaks.example.com\n"
         "  LEAKHOUND_HOME=/srv/leakhound/operator leakhound token");
}

static void warn_if_password_is_exposed(const char *config, const char *url)
{
    const char *user = strstr(url, "://") + strlen("://");
    size_t user_length = strcspn(user, "@/");
    bool has_password =
        strstr(url, "password=") || (user[user_length] == '@' && memchr(user, ':', user_length));
    struct lh_error *exposed = has_password ? lh_file_check_private(config) : NULL;
    if (exposed)
        lh_log(LH_LOG_WARNING, "the database's password is exposed: %s", exposed->message);
    lh_error_free(exposed);
}

static struct lh_error *run(int argc, char **argv)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    struct arguments arguments = {.settings = {.listen = "[::]",
                                               .ready_fd = -1,
                                               .web = WEB_USUAL_SETTINGS,
                                               .limits = GATE_USUAL_LIMITS},
                                  .log_level = "info"};
    struct lh_words words;
    LH_TRY(lh_options_parse(&arena, &syntax, argc, argv, &arguments, &words));
    if (words.wants_help) {
        print_help();
        return NULL;
    }
    if (arguments.wants_version) {
        puts(PROGRAM " " LH_VERSION);
        return NULL;
    }
    if (words.list.count && strstr(words.list.items[0], "://"))
        return lh_error_new(LH_USAGE, "unexpected URL; did you mean --database URL?");
    if (words.list.count)
        return lh_error_new(LH_USAGE, "unexpected '%s'; see --help", words.list.items[0]);
    const char *database_flag = arguments.settings.database;
    const char *config = lh_config_choose(arguments.config, DEFAULT_CONFIG);
    if (config)
        LH_TRY(lh_config_read(&arena, &file_syntax, config, &words, &arguments));
    LH_TRY(policy_complete(&arguments.settings.retention));
    enum lh_log_level level;
    LH_TRY(lh_log_parse_level(arguments.log_level, &level));
    lh_log_init(PROGRAM, level);
    if (config && arguments.settings.database != database_flag)
        warn_if_password_is_exposed(config, arguments.settings.database);
    lh_daemon_prepare();
    if (arguments.restore)
        return state_restore(arguments.settings, arguments.restore);
    return server_run(arguments.settings);
}

int main(int argc, char **argv)
{
    return lh_exit_status(PROGRAM, lh_token_blot_error(run(argc, argv)));
}
