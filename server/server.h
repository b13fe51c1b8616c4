// The daemon: wires the store, the threads and the listener together.
//
// The loop thread does TLS and nothing slow. One thread ingests, one talks to other servers,
// each job has one, and a few answer queries; they reach connections only by the mailbox.
#pragma once

#include "base/config/settings.h"

/// The settings are the server's. Serves until it is asked to stop.
LH_MUST_USE struct lh_error *server_run(struct lh_settings *settings);
