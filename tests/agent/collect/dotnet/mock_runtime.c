#include "tests/agent/collect/dotnet/mock_runtime.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "agent/collect/proc/procfs.h"
#include "base/file.h"

#define FLAG "--mock-runtime"

enum { BACKLOG = 255, MOST_COMMAND_BYTES = 4096 };

void mock_runtime_main(int argc, char **argv)
{
    if (argc != 3 || strcmp(argv[1], FLAG) != 0)
        return;
    prctl(PR_SET_NAME, ".NET Finalizer");
    int listener = (int)strtol(argv[2], NULL, 10);
    char byte;
    // The kernel takes the caller of listen for the peer.
    if (read(STDIN_FILENO, &byte, 1) == 1 && listen(listener, BACKLOG) == 0 &&
        close(listener) == 0 && write(STDOUT_FILENO, &byte, 1) == 1)
        _exit((int)read(STDIN_FILENO, &byte, 1));
    _exit(1);
}

/// By way of its folder, since the path may be too long for an address.
static void bind_to(int fd, const char *path)
{
    const char *name = strrchr(path, '/');
    LH_AUTO(lh_close)
    int folder = open(test_text("%.*s", (int)(name - path), path), O_PATH | O_CLOEXEC);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d%s", folder, name);
    assert_int_equal(bind(fd, (struct sockaddr *)&address, sizeof address), 0);
}

int mock_bind(const char *path)
{
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    bind_to(fd, path);
    return fd;
}

struct mock_runtime mock_runtime_start(void)
{
    const char *folder = test_folder();
    struct mock_runtime mock = {.listener = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0)};
    mock.child =
        child_start(WORDS("/proc/self/exe", FLAG, test_text("%d", mock.listener)),
                    (struct child_options){.environment = WORDS(test_text("TMPDIR=%s", folder))});
    assert_int_equal(fcntl(mock.listener, F_SETFD, FD_CLOEXEC), 0);
    struct proc_stat stat;
    assert_ok(proc_read_stat(mock.child.pid, &stat));
    mock.process = (struct dotnet_process){mock.child.pid, stat.start_ticks};
    mock.path = test_text("%s/dotnet-diagnostic-%d-%" PRIu64 "-socket", folder, mock.child.pid,
                          stat.start_ticks);
    mock.path = test_text("%.107s", mock.path);
    bind_to(mock.listener, mock.path);
    child_write(&mock.child, "!");
    wait_until(*child_output(&mock.child));
    return mock;
}

void mock_runtime_stop(struct mock_runtime *mock)
{
    lh_close(&mock->listener);
    assert_int_equal(child_wait(&mock->child), 0);
}

int mock_accept(const struct mock_runtime *mock, struct lh_bytes *command)
{
    int connection = accept4(mock->listener, NULL, NULL, SOCK_CLOEXEC);
    if (connection < 0 || !command)
        return connection;
    uint8_t *bytes = LH_NEW(test_arena(), uint8_t, MOST_COMMAND_BYTES);
    ssize_t len = read(connection, bytes, MOST_COMMAND_BYTES);
    assert_true(len >= 0);
    *command = (struct lh_bytes){bytes, (size_t)len};
    return connection;
}

struct lh_bytes mock_reply(uint8_t id, uint64_t value)
{
    LH_AUTO(lh_buffer_deinit) struct lh_buffer out = {0};
    size_t value_bytes = id ? sizeof(uint32_t) : sizeof(uint64_t);
    lh_buffer_append(&out, "DOTNET_IPC_V1", sizeof "DOTNET_IPC_V1");
    STREAM_PUT(&out, uint16_t, (uint16_t)(20 + value_bytes));
    STREAM_PUT(&out, uint8_t, 0xff);
    STREAM_PUT(&out, uint8_t, id);
    STREAM_PUT(&out, uint16_t, 0);
    lh_buffer_append(&out, &value, value_bytes);
    return (struct lh_bytes){lh_arena_copy(test_arena(), out.data, out.len), out.len};
}

bool mock_is_hung_up(int connection)
{
    return poll(&(struct pollfd){.fd = connection, .events = POLLRDHUP}, 1, 0) > 0;
}
