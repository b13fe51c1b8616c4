// A private PostgreSQL on a loopback port, with a password. As root it runs as nobody. It ends with
// the test program at the latest. It never waits for the disk, so it survives a crash of its own
// but not of the machine.
#pragma once

#include "tests/support/child.h"

struct postgres {
    const char *folder, *password;
    int port;
    struct child process;
    bool is_frozen;
};

/// The path of one of its tools, such as "psql".
const char *postgres_program(const char *name);

/// Makes and starts one. A test program should share it between its tests.
struct postgres *postgres_start(void);

/// A copy that follows `primary`, whose commits wait for it from now on.
struct postgres *postgres_add_standby(struct postgres *primary);
/// Makes a standby writable, and waits until it is.
void postgres_promote(struct postgres *standby);

/// Ends it at once, as a crash would.
void postgres_crash(struct postgres *postgres);
/// After a crash, on the same files and port.
void postgres_restart(struct postgres *postgres);
/// Stops or continues all of its processes. Its kernel still accepts connections.
void postgres_freeze(struct postgres *postgres, bool is_frozen);

/// Makes an empty database, and gives its URL.
const char *postgres_new_database(struct postgres *postgres);

/// The same database on either of two hosts, tried in this order.
const char *postgres_url_of_both(const char *url, const struct postgres *first,
                                 const struct postgres *second);

/// Runs statements, and gives the first value of the last one as text, or "".
const char *postgres_ask(const char *url, const char *sql);

/// With LEAKHOUND_TEST_DATABASE=postgresql, the URL of a new database with empty tables, on an
/// instance that the whole test program shares. Otherwise NULL.
const char *test_database(void);

/// For store_open: test_database(), or else the path of a new SQLite file.
const char *test_store_location(void);
