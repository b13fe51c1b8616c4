#include "cli/remote/farewell.h"

#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static char farewell[1024];

static void say_farewell(int number)
{
    LH_UNUSED ssize_t written = write(STDERR_FILENO, farewell, strlen(farewell));
    raise(number);
}

static void handle_stop_signals(void (*handler)(int))
{
    static const int numbers[] = {SIGINT, SIGTERM};
    const struct sigaction action = {.sa_handler = handler, .sa_flags = (int)SA_RESETHAND};
    for (size_t i = 0; i < LH_COUNT(numbers); i++) {
        struct sigaction before;
        if (!sigaction(numbers[i], NULL, &before) && before.sa_handler != SIG_IGN)
            sigaction(numbers[i], &action, NULL);
    }
}

void farewell_set(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(farewell, sizeof farewell, format, arguments);
    va_end(arguments);
    handle_stop_signals(say_farewell);
}

void farewell_clear(void)
{
    handle_stop_signals(SIG_DFL);
}
