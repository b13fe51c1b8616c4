#include "tests/support/fake_manager.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/file.h"

struct fake_manager fake_manager_start(bool is_abstract)
{
    const char *name = test_text("%s%s/notify", is_abstract ? "@" : "", test_folder());
    struct fake_manager manager = {socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0),
                                   test_text("NOTIFY_SOCKET=%s", name), ""};
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    assert_true(strlen(name) < sizeof address.sun_path);
    memcpy(address.sun_path + is_abstract, name + is_abstract, strlen(name + is_abstract));
    socklen_t len = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + strlen(name));
    assert_int_equal(bind(manager.fd, (struct sockaddr *)&address, len), 0);
    return manager;
}

const char *fake_manager_hear(struct fake_manager *manager)
{
    char message[4096];
    for (ssize_t len; (len = recv(manager->fd, message, sizeof message, 0)) > 0;)
        manager->heard = test_text("%s%.*s\n\n", manager->heard, (int)len, message);
    return manager->heard;
}

const char *fake_manager_reload(struct fake_manager *manager, pid_t daemon, const char *path,
                                const char *text)
{
    assert_ok(lh_file_replace(path, lh_bytes_of_text(text), 0600));
    fake_manager_hear(manager);
    manager->heard = "";
    assert_int_equal(kill(daemon, SIGHUP), 0);
    wait_until(strstr(fake_manager_hear(manager), "READY=1"));
    const char *begun = strstr(manager->heard, "RELOADING=1\nMONOTONIC_USEC=");
    const char *ended = strstr(manager->heard, "READY=1");
    assert_true(begun && begun < ended);
    return test_text("%.*s", (int)(strstr(ended, "\n\n") - ended), ended);
}

void fake_manager_reload_early(pid_t daemon, const char *fifo, const char *first,
                               const char *second)
{
    LH_AUTO(lh_close) int fd = -1;
    wait_until(fd >= 0 || (fd = open(fifo, O_WRONLY | O_NONBLOCK | O_CLOEXEC)) >= 0);
    assert_ok(lh_file_replace(fifo, lh_bytes_of_text(second), 0600));
    assert_ok(lh_write_all(fd, lh_bytes_of_text(first)));
    assert_int_equal(kill(daemon, SIGHUP), 0);
}

void require_systemd_analyze(void)
{
    bool is_installed = access("/usr/bin/systemd-analyze", X_OK) == 0;
    if (is_installed && (geteuid() == 0 || access("/run/systemd", F_OK) == 0))
        return;
    print_message("systemd-analyze %s\n",
                  is_installed ? "needs /run/systemd, or root to make it" : "is not installed");
    skip();
}
