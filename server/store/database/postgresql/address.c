#include "server/store/database/postgresql/address.h"

#include <ctype.h>

#include "base/buffer.h"

enum { MOST_PARAMETERS = 128 };

/// Where a keyword comes twice the last counts.
struct parameters {
    const char *keywords[MOST_PARAMETERS + 1], *values[MOST_PARAMETERS + 1];
    size_t count;
};

// The URL can override these. A host that has vanished is noticed in about ten seconds.
static const char *const defaults[][2] = {
    {"target_session_attrs", "read-write"},
    {"connect_timeout", "5"},
    {"keepalives_idle", "4"},
    {"keepalives_interval", "2"},
    {"keepalives_count", "3"},
    {"tcp_user_timeout", "10000"},
    {"fallback_application_name", "leakhound"},
};

static void add(struct parameters *parameters, const char *keyword, const char *value)
{
    if (!value || parameters->count == MOST_PARAMETERS)
        return;
    parameters->keywords[parameters->count] = keyword;
    parameters->values[parameters->count++] = value;
}

static bool is_named(const PQconninfoOption *option, const char *keyword)
{
    return strcmp(option->keyword, keyword) == 0;
}

struct lh_error *address_error(enum lh_code code, const char *what, const char *message)
{
    LH_AUTO(lh_buffer_deinit) struct lh_buffer line = {0};
    while (*message) {
        size_t length = strcspn(message, "\n");
        // Indented lines are libpq's guesses at the cause.
        if (length && !isspace((unsigned char)*message))
            lh_buffer_printf(&line, "%s%.*s", line.len ? "; " : "", (int)length, message);
        message += length + (message[length] != 0);
    }
    return lh_error_new(code, "%s: %s", what, lh_buffer_text(&line));
}

/// A bare @ or / in a password makes libpq take a piece of it for something that errors show.
static bool has_stray_password(const PQconninfoOption *options)
{
    for (const PQconninfoOption *option = options; option->keyword; option++) {
        const char *value = option->val;
        if (value && (is_named(option, "host") || is_named(option, "dbname")) && strchr(value, '@'))
            return true;
        if (value && is_named(option, "port") && value[strspn(value, "0123456789,")])
            return true;
    }
    return false;
}

static struct lh_error *connect_with(const PQconninfoOption *options, PGconn **connected)
{
    struct parameters parameters = {0};
    for (size_t i = 0; i < LH_COUNT(defaults); i++)
        add(&parameters, defaults[i][0], defaults[i][1]);
    for (const PQconninfoOption *option = options; option->keyword; option++)
        add(&parameters, option->keyword, option->val);
    PGconn *connection = PQconnectdbParams(parameters.keywords, parameters.values, false);
    LH_TRY_ALLOC(connection);
    if (PQstatus(connection) == CONNECTION_OK) {
        *connected = connection;
        return NULL;
    }
    struct lh_error *err =
        address_error(LH_UNAVAILABLE, "cannot connect to PostgreSQL", PQerrorMessage(connection));
    PQfinish(connection);
    return err;
}

struct lh_error *address_connect(const char *url, PGconn **connection)
{
    // libpq's own complaint would quote the URL.
    PQconninfoOption *options = PQconninfoParse(url, NULL);
    struct lh_error *err =
        options && !has_stray_password(options)
            ? connect_with(options, connection)
            : lh_error_new(LH_USAGE,
                           "the database's URL is malformed or has an unknown parameter; write "
                           "postgresql://USER:PASSWORD@HOST:PORT/NAME, with %%40 for @, %%2F for / "
                           "and %%25 for %% in a password");
    PQconninfoFree(options);
    return err;
}

bool address_responds(PGconn *connection)
{
    PQconninfoOption *options = PQconninfo(connection);
    if (!options)
        return true;
    struct parameters parameters = {0};
    for (const PQconninfoOption *option = options; option->keyword; option++)
        if (!is_named(option, "host") && !is_named(option, "hostaddr") && !is_named(option, "port"))
            add(&parameters, option->keyword, option->val);
    add(&parameters, "host", PQhost(connection));
    add(&parameters, "hostaddr", PQhostaddr(connection));
    add(&parameters, "port", PQport(connection));
    PGPing answer = PQpingParams(parameters.keywords, parameters.values, false);
    PQconninfoFree(options);
    return answer != PQPING_NO_RESPONSE;
}
