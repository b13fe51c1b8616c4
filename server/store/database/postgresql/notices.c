#include "server/store/database/postgresql/notices.h"

#include <poll.h>

#include "base/clock.h"
#include "server/store/database/postgresql/connection.h"

struct lh_error *notices_wait(struct database *database, int timeout_ms, int wake_fd,
                              bool *has_heard)
{
    struct connection *connection = connection_of(database);
    *has_heard = false;
    for (int64_t end_boot_ms = lh_now_boot_ms() + timeout_ms;;) {
        LH_TRY(connection_receive(connection));
        for (PGnotify *notice; (notice = PQnotifies(connection->pq)); PQfreemem(notice))
            *has_heard = true;
        int64_t left_ms = *has_heard ? 0 : end_boot_ms - lh_now_boot_ms();
        struct pollfd fds[] = {{PQsocket(connection->pq), POLLIN, 0}, {wake_fd, POLLIN, 0}};
        if (left_ms <= 0 || (poll(fds, LH_COUNT(fds), (int)left_ms) > 0 && fds[1].revents))
            return NULL;
    }
}
