// Values in PostgreSQL's binary format.
#pragma once

#include <libpq-fe.h>

#include "server/store/database/database.h"

enum { BINARY_FORMAT = 1, MOST_VALUES = 64 };

/// The arrays that libpq takes. They point into the values and into the struct itself.
struct bound_values {
    int count;
    uint64_t signature; // differs wherever the types do
    Oid types[MOST_VALUES];
    const char *data[MOST_VALUES]; // NULL for NULL
    int lengths[MOST_VALUES], formats[MOST_VALUES];
    uint64_t numbers[MOST_VALUES];
};

LH_MUST_USE struct lh_error *values_bind(const struct sql_value *values,
                                         struct bound_values *bound);

/// From any integer, a boolean, or the NUMERIC that sum() gives, less its fraction. 0 from NULL.
LH_MUST_USE struct lh_error *values_number(Oid type, struct lh_bytes value, int64_t *number);
