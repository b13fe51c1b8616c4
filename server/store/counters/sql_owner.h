// An owner of samples as a value in a statement. For the store's own files only.
#pragma once

#include "server/store/counters/filed.h"
#include "server/store/database/database.h"

static inline struct sql_value sql_owner(struct sample_owner owner)
{
    return owner.node ? sql_text(owner.node) : sql_number(owner.process);
}
