// Rows that wait to be sent together by COPY, in its binary format.
#pragma once

#include "server/store/database/database.h"

enum { MOST_COPIES = 4 };

struct copy {
    const char *insert; // the statement that it stands for; NULL while the slot is free
    struct lh_buffer rows;
};

/// Zeroed, it is empty.
struct copies {
    struct copy list[MOST_COPIES];
};

struct connection;

LH_MUST_USE struct lh_error *copies_add(struct connection *connection, const char *insert,
                                        const struct sql_value *values);

/// Sends the rows of the tables that `sql` names; with NULL, of all.
LH_MUST_USE struct lh_error *copies_send(struct connection *connection, const char *sql);

void copies_clear(struct copies *copies);
