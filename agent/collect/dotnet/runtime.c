#include "agent/collect/dotnet/runtime.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "agent/collect/proc/environment.h"
#include "agent/collect/proc/reach.h"
#include "base/file.h"
#include "base/text.h"

enum { MOST_THREADS_READ = 16 }; // the runtime's own are among a process's first

static bool is_runtimes_thread(int threads, const char *id)
{
    char path[sizeof((struct dirent *)0)->d_name + sizeof "/comm"], name[17] = "";
    snprintf(path, sizeof path, "%s/comm", id);
    LH_AUTO(lh_close) int fd = openat(threads, path, O_RDONLY | O_CLOEXEC);
    return fd >= 0 && read(fd, name, sizeof name - 1) > 0 && lh_text_starts_with(name, ".NET ");
}

bool dotnet_runs_in(pid_t pid)
{
    DIR *threads = opendir(proc_path(pid, "task").text);
    if (!threads)
        return false;
    bool is_found = false;
    int left = MOST_THREADS_READ;
    for (struct dirent *entry; !is_found && left && (entry = readdir(threads));) {
        if (*entry->d_name == '.')
            continue;
        is_found = is_runtimes_thread(dirfd(threads), entry->d_name);
        left--;
    }
    closedir(threads);
    return is_found;
}

struct lh_error *dotnet_check_alive(struct dotnet_process process)
{
    struct proc_stat stat;
    if (proc_try_stat(process.pid, &stat) && stat.start_ticks == process.start_ticks &&
        !stat.is_exiting)
        return NULL;
    return lh_error_new(LH_NOT_FOUND, "process %d has ended", process.pid);
}

static struct lh_error *explain_absence(pid_t pid, const struct environment *environment,
                                        const char *path)
{
    if (!dotnet_runs_in(pid))
        return lh_error_new(LH_UNSUPPORTED, "process %d is not a .NET process", pid);
    if (environment->diagnostics_switch)
        return lh_error_new(LH_UNSUPPORTED,
                            "its diagnostics are switched off by %s; restart it without that",
                            environment->diagnostics_switch);
    return lh_error_new(LH_UNAVAILABLE,
                        "its diagnostics socket %s is missing: it was deleted, or the folder was "
                        "not writable, or its runtimeconfig.json switches diagnostics off; "
                        "correct that and restart it",
                        path);
}

/// By way of the pin, as the socket's own path may be out of our reach or too long for an address.
static struct lh_error *connect_pin(int pin, const char *path, int *fd)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", proc_path_of_fd(pin).text);
    *fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (*fd >= 0 && connect(*fd, (struct sockaddr *)&address, sizeof address) == 0)
        return NULL;
    if (errno == ECONNREFUSED)
        return lh_error_new(LH_UNAVAILABLE,
                            "its diagnostics socket %s is stale: nothing listens there; restart it",
                            path);
    if (errno == EAGAIN)
        return lh_error_new(LH_UNAVAILABLE, "its runtime accepts no connections: it is stopped, "
                                            "or stuck with another diagnostics tool");
    if (errno == EACCES)
        return lh_error_new(LH_DENIED,
                            "its diagnostics socket %s is open only to its own user and root; "
                            "under systemd the agent needs share/leakhound/drop-ins/dotnet.conf",
                            path);
    return lh_error_errno(errno, "connecting to its diagnostics socket %s", path);
}

static struct lh_error *check_peer(int fd, pid_t pid, const char *path)
{
    struct ucred peer;
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}))
        return lh_error_errno(errno, "asking who listens at %s", path);
    if (peer.pid != pid)
        return lh_error_new(LH_DENIED, "another process listens at its diagnostics socket %s",
                            path);
    return NULL;
}

static struct lh_error *connect_to(struct dotnet_process process, int *fd)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    struct proc_status status;
    LH_TRY(proc_read_status(process.pid, &status));
    struct environment environment = environment_read(&arena, process.pid);
    const char *folder = *environment.temporary_folder ? environment.temporary_folder : "/tmp";
    // The runtime cuts the path to what an address holds.
    char path[sizeof((struct sockaddr_un *)0)->sun_path];
    const char *whole =
        lh_arena_printf(&arena, "%s%sdotnet-diagnostic-%" PRId64 "-%" PRIu64 "-socket", folder,
                        lh_text_ends_with(folder, "/") ? "" : "/",
                        status.inner_pid ? status.inner_pid : process.pid, process.start_ticks);
    LH_TRY_ALLOC(whole);
    snprintf(path, sizeof path, "%s", whole);

    LH_AUTO(lh_close) int pin = reach_pin_entry(process.pid, path);
    int reason = errno;
    lh_text_clean(path);
    if (pin < 0 && (reason == EACCES || reason == EPERM))
        return lh_error_new(LH_DENIED, "the agent may not look for its diagnostics socket; run "
                                       "the agent as root or as the process's user");
    if (pin < 0)
        return explain_absence(process.pid, &environment, path);
    // Merely connecting to someone else's socket could start a service.
    struct stat file;
    if (fstat(pin, &file) || !S_ISSOCK(file.st_mode) || file.st_uid != status.user.uid)
        return lh_error_new(LH_DENIED, "%s is not a socket of the process's own user", path);
    LH_TRY(connect_pin(pin, path, fd));
    return check_peer(*fd, process.pid, path);
}

struct lh_error *dotnet_connect(struct dotnet_process process, int *fd)
{
    *fd = -1;
    LH_TRY(dotnet_check_alive(process));
    struct lh_error *err = connect_to(process, fd), *ended = dotnet_check_alive(process);
    if (err || ended)
        lh_close(fd);
    if (ended)
        lh_error_free(err);
    return ended ? ended : err;
}
