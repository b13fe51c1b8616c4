// A daemon's signals: SIGTERM and SIGINT ask it to stop, and SIGHUP to reload. The handlers stay
// until it exits, so no repeat can kill it halfway.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

enum lh_request { LH_REQUEST_NONE, LH_REQUEST_RELOAD, LH_REQUEST_STOP };

/// Makes a request to reload wait for lh_signals_catch. One to stop kills until then, as status 0
/// would be a lie from a command that only joins, checks or restores.
void lh_signals_hold_reload(void);

/// At first a request to stop is an exit with status 0: start-up may wait long for a peer, and has
/// nothing to lose.
LH_MUST_USE struct lh_error *lh_signals_catch(void);

/// From now on a request to stop waits to be taken, as one to reload does. Gives a descriptor that
/// is readable when one has come.
int lh_signals_defer(void);

/// Once it is LH_REQUEST_STOP, it stays so. Main thread only.
enum lh_request lh_signals_take(void);

bool lh_signals_ask_to_stop(void);

/// Takes the next request, within the time.
enum lh_request lh_signals_await(int64_t timeout_ms);
