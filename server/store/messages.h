// Statements whose rows are one packed message each. For the store's own files only.
#pragma once

#include "proto/pb.h"
#include "server/store/database/database.h"
#include "server/store/store.h"

/// Appends to `list`, which points to an LH_VECTOR of pointers to messages of that type.
LH_MUST_USE struct lh_error *store_read_messages(struct transaction *tx, struct lh_arena *arena,
                                                 const char *sql, const struct sql_value *values,
                                                 const ProtobufCMessageDescriptor *type,
                                                 void *list);

/// `message` points to the pointer to set, which becomes NULL if there is no row.
LH_MUST_USE struct lh_error *store_read_message(struct transaction *tx, struct lh_arena *arena,
                                                const char *sql, const struct sql_value *values,
                                                const ProtobufCMessageDescriptor *type,
                                                void *message);
