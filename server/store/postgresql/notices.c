#include "server/store/postgresql/notices.h"

#include <poll.h>
#include <stdlib.h>

#include "base/clock.h"
#include "server/store/postgresql/connection.h"

struct lh_error *notices_send(struct database *database, const char *channel, const char *text)
{
    return database_run(database, "SELECT pg_notify(encode($1, 'escape'), encode($2, 'hex'))",
                        SQL_VALUES(sql_text(channel), sql_text(text)));
}

static struct lh_error *take(PGnotify *heard, struct lh_arena *arena, struct store_notice *notice)
{
    size_t length = strlen(heard->extra) / 2;
    char *text = LH_NEW(arena, char, length + 1);
    for (size_t i = 0; text && i < length; i++)
        text[i] = (char)strtol((char[]){heard->extra[2 * i], heard->extra[2 * i + 1], 0}, NULL, 16);
    *notice = (struct store_notice){lh_arena_strdup(arena, heard->relname), text};
    PQfreemem(heard);
    return notice->channel && text ? NULL : lh_error_no_memory();
}

struct lh_error *notices_wait(struct database *database, int timeout_ms, int wake_fd,
                              struct lh_arena *arena, struct store_notice *notice)
{
    struct connection *connection = connection_of(database);
    *notice = (struct store_notice){0};
    for (int64_t end_boot_ms = lh_now_boot_ms() + timeout_ms;;) {
        LH_TRY(connection_receive(connection));
        PGnotify *heard = PQnotifies(connection->pq);
        if (heard)
            return take(heard, arena, notice);
        int64_t left_ms = end_boot_ms - lh_now_boot_ms();
        struct pollfd fds[] = {{PQsocket(connection->pq), POLLIN, 0}, {wake_fd, POLLIN, 0}};
        if (left_ms <= 0 || (poll(fds, LH_COUNT(fds), (int)left_ms) > 0 && fds[1].revents))
            return NULL;
    }
}
