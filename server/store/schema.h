// The tables, as numbered migrations.
#pragma once

#include "server/store/database/database.h"

/// Brings a database up to date, inside a write transaction. One from a later release is
/// LH_UNSUPPORTED and is left as it is.
LH_MUST_USE struct lh_error *schema_migrate(struct database *database);

/// That of the last migration.
int64_t schema_number(void);
