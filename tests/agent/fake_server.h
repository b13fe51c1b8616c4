// A server for one agent, on loopback and in the test's own thread: it runs only inside
// fake_server_poll.
#pragma once

#include "proto/link.h"
#include "tests/agent/fake_store.h"

struct fake_server {
    struct fake_store store;
    const char *address, *token;
    bool holds_acks; // it then stores nothing either, and only counts the reports
    int enrolments, hellos, held_reports;
    size_t held_snapshots;
    size_t earlier_piece_bytes; // in the results of commands before the latest
    Lh__Hello *hello;

    uv_loop_t loop;
    int listener;
    struct lh_authority authority;
    struct lh_tls *tls;
    struct lh_link *link;
    uint64_t command_count;
    Lh__CommandResult *result; // of the latest command
};

void fake_server_init(struct fake_server *server);
void fake_server_deinit(struct fake_server *server);

/// Does what there is to do, and gives true.
bool fake_server_poll(struct fake_server *server);

void fake_server_hang_up(struct fake_server *server);
void fake_server_send(struct fake_server *server, Lh__Command command);

/// Sends the command and waits for its result, which lasts as long as the test program.
Lh__CommandResult *fake_server_ask(struct fake_server *server, Lh__Command command);
