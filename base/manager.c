#include "base/manager.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

#include "base/log.h"
#include "base/text.h"

enum { LINE_BYTES = 512, SEND_PATIENCE_SECONDS = 2 };

static struct {
    int fd;
    struct sockaddr_un address;
    socklen_t address_len;
    bool has_journal, is_ready, is_stopping, has_failed;
    char status[LINE_BYTES], complaint[LINE_BYTES];
} manager = {.fd = -1};

static bool is_stderr(const char *stream)
{
    struct stat status;
    if (!stream || fstat(STDERR_FILENO, &status))
        return false;
    char own[64];
    snprintf(own, sizeof own, "%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
    return strcmp(stream, own) == 0;
}

static struct lh_error *open_socket(const char *name)
{
    size_t len = strlen(name);
    if ((*name != '/' && *name != '@') || len >= sizeof manager.address.sun_path)
        return lh_error_new(LH_USAGE, "'%s' is not the name of a Unix socket", name);
    manager.address = (struct sockaddr_un){.sun_family = AF_UNIX};
    memcpy(manager.address.sun_path, name, len);
    if (*name == '@')
        manager.address.sun_path[0] = '\0';
    manager.address_len = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + len);
    manager.fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    struct timeval patience = {.tv_sec = SEND_PATIENCE_SECONDS};
    if (manager.fd < 0 ||
        setsockopt(manager.fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience))
        return lh_error_errno(errno, "cannot make a socket");
    return NULL;
}

void lh_manager_connect(void)
{
    manager.has_journal = is_stderr(getenv("JOURNAL_STREAM"));
    const char *name = getenv("NOTIFY_SOCKET");
    if (name && *name)
        lh_log_error(LH_LOG_WARNING, open_socket(name), "NOTIFY_SOCKET");
    unsetenv("NOTIFY_SOCKET");
}

bool lh_manager_is_listening(void)
{
    return manager.fd >= 0;
}

bool lh_manager_has_journal(void)
{
    return manager.has_journal;
}

/// `assignments` are whole lines. The status goes with them.
static void tell(const char *assignments)
{
    if (manager.fd < 0)
        return;
    char message[3 * LINE_BYTES];
    snprintf(message, sizeof message, "%sSTATUS=%s%s%s", assignments, manager.status,
             *manager.complaint ? "; " : "", manager.complaint);
    bool has_failed =
        TEMP_FAILURE_RETRY(sendto(manager.fd, message, strlen(message), MSG_NOSIGNAL,
                                  (struct sockaddr *)&manager.address, manager.address_len)) < 0;
    if (has_failed && !manager.has_failed)
        lh_log(LH_LOG_WARNING, "cannot notify the service manager: %s", strerror(errno));
    manager.has_failed = has_failed;
}

void lh_manager_status(const char *format, ...)
{
    char status[LINE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(status, sizeof status, format, arguments);
    va_end(arguments);
    lh_text_clean(status);
    if (manager.is_stopping || strcmp(status, manager.status) == 0)
        return;
    memcpy(manager.status, status, sizeof status);
    tell("");
}

void lh_manager_ready(void)
{
    if (!manager.is_ready)
        tell("READY=1\n");
    manager.is_ready = true;
}

void lh_manager_reloading(void)
{
    enum { MICROSECONDS = 1000000, NANOSECONDS_EACH = 1000 };
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    char lines[64];
    snprintf(lines, sizeof lines, "RELOADING=1\nMONOTONIC_USEC=%jd\n",
             (intmax_t)now.tv_sec * MICROSECONDS + now.tv_nsec / NANOSECONDS_EACH);
    tell(lines);
}

void lh_manager_reloaded(const char *complaint)
{
    snprintf(manager.complaint, sizeof manager.complaint, "%s", complaint ? complaint : "");
    lh_text_clean(manager.complaint);
    tell("READY=1\n");
}

void lh_manager_stopping(void)
{
    if (manager.is_stopping)
        return;
    manager.is_stopping = true;
    snprintf(manager.status, sizeof manager.status, "Stopping");
    *manager.complaint = '\0';
    tell("STOPPING=1\n");
}
