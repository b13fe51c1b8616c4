#include "cli/remote/patient_query.h"

#include <poll.h>

enum { PAUSE_MS = 1000, MOST_PAUSES = 60 };

struct lh_error *ask_patiently(struct lh_client *client, struct lh_arena *arena,
                               const Lh__Query *query, Lh__Answer **answer)
{
    for (int pauses = 0;; pauses++) {
        struct lh_error *err = lh_client_ask(client, arena, query, answer);
        if (!err || err->code != LH_LIMIT || !strstr(err->message, "max-query-rate") ||
            pauses == MOST_PAUSES)
            return err;
        lh_error_free(err);
        poll(NULL, 0, PAUSE_MS);
    }
}
