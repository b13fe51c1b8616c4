#include "server/store/database/postgresql/values.h"

#include <endian.h>
#include <limits.h>

#include "base/hash.h"

enum { BOOLEAN = 16, BYTEA = 17, BIGINT = 20, SMALLINT = 21, INTEGER = 23, NUMERIC = 1700 };

struct lh_error *values_bind(const struct sql_value *values, struct bound_values *bound)
{
    bound->count = 0;
    bound->signature = 0;
    for (const struct sql_value *value = values; value && value->type != SQL_END; value++) {
        if (bound->count == MOST_VALUES || value->bytes.len > INT_MAX)
            return lh_error_new(LH_FAILED, "database: too many values, or one that is too large");
        int i = bound->count++;
        bool is_number = value->type == SQL_NUMBER;
        bound->types[i] = is_number ? BIGINT : BYTEA;
        bound->signature = lh_hash_add(bound->signature, bound->types[i]);
        bound->formats[i] = BINARY_FORMAT;
        bound->numbers[i] = htobe64((uint64_t)value->number);
        bound->lengths[i] = (int)(is_number ? sizeof bound->numbers[i] : value->bytes.len);
        const void *data = is_number ? (const void *)&bound->numbers[i] : value->bytes.data;
        bound->data[i] = value->is_null ? NULL : data ? data : "";
    }
    return NULL;
}

/// Signed, most significant byte first.
static int64_t integer_of(const uint8_t *data, size_t len)
{
    uint64_t bits = len && data[0] > INT8_MAX ? UINT64_MAX : 0;
    for (size_t i = 0; i < len; i++)
        bits = bits << CHAR_BIT | data[i];
    return (int64_t)bits;
}

/// Pairs of bytes: the count of digits, the first one's power, the sign, the scale, then the
/// digits, in base 10,000 and with no zeros at the end.
static bool read_numeric(struct lh_bytes value, int64_t *number)
{
    enum { PAIR = 2, HEADER = 4 * PAIR, BASE = 10000, SIGN_AT = 2 * PAIR };
    if (value.len < HEADER)
        return false;
    int64_t power = integer_of(value.data + PAIR, PAIR);
    int64_t sign = integer_of(value.data + SIGN_AT, PAIR) ? -1 : 1;
    *number = 0;
    for (size_t at = HEADER; power >= 0; power--, at += PAIR) {
        int64_t digit = at + PAIR <= value.len ? integer_of(value.data + at, PAIR) : 0;
        if (__builtin_mul_overflow(*number, BASE, number) ||
            __builtin_add_overflow(*number, sign * digit, number))
            return false;
    }
    return true;
}

struct lh_error *values_number(Oid type, struct lh_bytes value, int64_t *number)
{
    *number = 0;
    if (!value.data)
        return NULL;
    if (type == BIGINT || type == INTEGER || type == SMALLINT || type == BOOLEAN)
        *number = integer_of(value.data, value.len);
    else if (type != NUMERIC || !read_numeric(value, number))
        return lh_error_new(LH_FAILED, "database: a value of type %u is no 64-bit integer", type);
    return NULL;
}
