#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MESSAGE_MAX_BYTES = 2048 };

static struct lh_error no_memory = {.code = LH_NO_MEMORY, .message = "out of memory"};

LH_PRINTF(3, 0)
static struct lh_error *compose(enum lh_code code, const char *cause, const char *format,
                                va_list arguments)
{
    char context[MESSAGE_MAX_BYTES];
    vsnprintf(context, sizeof context, format, arguments);
    size_t size = strlen(context) + (cause ? strlen(": ") + strlen(cause) : 0) + 1;
    struct lh_error *error = malloc(sizeof *error + size);
    if (!error)
        return &no_memory;
    char *message = (char *)(error + 1);
    snprintf(message, size, "%s%s%s", context, cause ? ": " : "", cause ? cause : "");
    *error = (struct lh_error){.code = code, .message = message};
    return error;
}

static enum lh_code code_of_errno(int errnum)
{
    switch (errnum) {
    case ENOMEM:
        return LH_NO_MEMORY;
    case ENOENT:
    case ESRCH:
        return LH_NOT_FOUND;
    case EACCES:
    case EPERM:
        return LH_DENIED;
    case ECONNREFUSED:
    case ECONNRESET:
    case EHOSTUNREACH:
    case ENETUNREACH:
    case EPIPE:
    case ETIMEDOUT:
        return LH_UNAVAILABLE;
    default:
        return LH_FAILED;
    }
}

struct lh_error *(lh_error_new)(enum lh_code code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    struct lh_error *error = compose(code, NULL, format, arguments);
    va_end(arguments);
    return error;
}

struct lh_error *(lh_error_errno)(int errnum, const char *format, ...)
{
    char meaning[128];
    va_list arguments;
    va_start(arguments, format);
    struct lh_error *error = compose(
        code_of_errno(errnum), strerror_r(errnum, meaning, sizeof meaning), format, arguments);
    va_end(arguments);
    return error;
}

struct lh_error *(lh_error_no_memory)(void)
{
    return &no_memory;
}

struct lh_error *lh_error_wrap(struct lh_error *cause, const char *format, ...)
{
    if (!cause)
        return NULL;
    va_list arguments;
    va_start(arguments, format);
    struct lh_error *error = compose(cause->code, cause->message, format, arguments);
    va_end(arguments);
    lh_error_free(cause);
    return error;
}

void lh_error_free(struct lh_error *error)
{
    if (error != &no_memory)
        free(error);
}

bool lh_succeeded(struct lh_error *error)
{
    bool is_fine = !error;
    lh_error_free(error);
    return is_fine;
}
