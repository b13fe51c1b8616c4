#include "base/log.h"

#include <stdarg.h>
#include <stdio.h>
#include <syslog.h>

#include "base/manager.h"
#include "base/text.h"

static const char *const level_names[] = {"error", "warning", "info", "debug"};
static const int priorities[] = {LOG_ERR, LOG_WARNING, LOG_INFO, LOG_DEBUG};

static const char *_Atomic program_name = "leakhound";
static _Atomic enum lh_log_level threshold = LH_LOG_INFO;

void lh_log_init(const char *program, enum lh_log_level most_detailed)
{
    program_name = program;
    threshold = most_detailed;
}

struct lh_error *lh_log_parse_level(const char *text, enum lh_log_level *level)
{
    for (size_t i = 0; i < LH_COUNT(level_names); i++) {
        if (strcmp(text, level_names[i]) == 0) {
            *level = (enum lh_log_level)i;
            return NULL;
        }
    }
    return lh_error_new(LH_USAGE, "'%s' is not a log level; try error, warning, info or debug",
                        text);
}

bool lh_log_shows(enum lh_log_level level)
{
    return level <= threshold;
}

LH_PRINTF(3, 0)
static void write_line(enum lh_log_level level, const char *cause, const char *format,
                       va_list arguments)
{
    if (!lh_log_shows(level))
        return;
    char line[2048];
    vsnprintf(line, sizeof line, format, arguments);
    size_t len = strlen(line);
    if (cause)
        snprintf(line + len, sizeof line - len, ": %s", cause);
    lh_text_clean(line);
    if (lh_manager_has_journal()) // which adds the name, and shows the level its own way
        fprintf(stderr, "<%d>%s\n", priorities[level], line);
    else if (level == LH_LOG_INFO)
        fprintf(stderr, "%s: %s\n", program_name, line);
    else
        fprintf(stderr, "%s: %s: %s\n", program_name, level_names[level], line);
}

void lh_log(enum lh_log_level level, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_line(level, NULL, format, arguments);
    va_end(arguments);
}

void lh_log_error(enum lh_log_level level, struct lh_error *error, const char *format, ...)
{
    if (!error)
        return;
    va_list arguments;
    va_start(arguments, format);
    write_line(level, error->message, format, arguments);
    va_end(arguments);
    lh_error_free(error);
}
