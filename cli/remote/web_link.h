// A login link for the web page: asking for one, telling of it, and opening it.
#pragma once

#include "cli/command.h"
#include "proto/client.h"

/// `view` may be NULL.
LH_MUST_USE struct lh_error *web_link_ask(struct lh_arena *arena, struct lh_client *client,
                                          const char *view, Lh__WebLinkReply **link);

/// Prints it, or with --json the reply. Without --json it also opens a browser, if it
/// may and there is one.
LH_MUST_USE struct lh_error *web_link_present(struct invocation *call, const Lh__WebLinkReply *link,
                                              bool may_open);
