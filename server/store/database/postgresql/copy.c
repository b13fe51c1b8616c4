#include "server/store/database/postgresql/copy.h"

#include <assert.h>
#include <ctype.h>
#include <endian.h>

#include "server/store/database/postgresql/connection.h"
#include "server/store/database/postgresql/values.h"

#define INSERT_INTO "INSERT INTO "

enum { MOST_WAITING_BYTES = 4 << 20 };

static bool is_in_word(char letter)
{
    return isalnum((unsigned char)letter) || letter == '_';
}

static bool names_table(const char *sql, const struct copy *copy)
{
    const char *table = copy->insert + strlen(INSERT_INTO), *end = sql + strlen(sql);
    size_t length = strcspn(table, " ");
    for (const char *at = sql; (at = memmem(at, (size_t)(end - at), table, length)); at += length)
        if ((at == sql || !is_in_word(at[-1])) && !is_in_word(at[length]))
            return true;
    return false;
}

static struct lh_error *send_copy(struct connection *connection, struct copy *copy)
{
    const char *target = copy->insert + strlen(INSERT_INTO), *end = strstr(target, "VALUES");
    assert(end);
    LH_AUTO(lh_buffer_deinit) struct lh_buffer command = {0}, rows = copy->rows;
    *copy = (struct copy){0};
    lh_buffer_printf(&command, "COPY %.*s FROM STDIN (FORMAT binary)", (int)(end - target), target);
    lh_buffer_append_text(&rows, "\xff\xff");
    LH_TRY(lh_buffer_error(&command));
    LH_TRY(lh_buffer_error(&rows));
    return connection_script(connection, lh_buffer_text(&command), lh_buffer_bytes(&rows));
}

struct lh_error *copies_send(struct connection *connection, const char *sql)
{
    for (size_t i = 0; i < MOST_COPIES; i++) {
        struct copy *copy = &connection->copies.list[i];
        if (copy->insert && (!sql || names_table(sql, copy)))
            LH_TRY(send_copy(connection, copy));
    }
    return NULL;
}

static struct copy *find_slot(struct copies *copies, const char *insert)
{
    for (size_t i = 0; i < MOST_COPIES; i++)
        if (copies->list[i].insert == insert)
            return &copies->list[i];
    return NULL;
}

static struct lh_error *begin_copy(struct connection *connection, const char *insert,
                                   struct copy **begun)
{
    // The signature, then no flags and no extensions.
    static const char header[19] = "PGCOPY\n\xff\r\n";
    assert(strncmp(insert, INSERT_INTO, strlen(INSERT_INTO)) == 0);
    struct copy *copy = find_slot(&connection->copies, NULL);
    if (!copy)
        LH_TRY(send_copy(connection, copy = &connection->copies.list[0]));
    copy->insert = insert;
    lh_buffer_append(&copy->rows, header, sizeof header);
    *begun = copy;
    return NULL;
}

struct lh_error *copies_add(struct connection *connection, const char *insert,
                            const struct sql_value *values)
{
    struct bound_values bound;
    LH_TRY(values_bind(values, &bound));
    struct copy *copy = find_slot(&connection->copies, insert);
    if (!copy)
        LH_TRY(begin_copy(connection, insert, &copy));
    uint16_t count = htobe16((uint16_t)bound.count);
    lh_buffer_append(&copy->rows, &count, sizeof count);
    for (int i = 0; i < bound.count; i++) {
        uint32_t length = htobe32(bound.data[i] ? (uint32_t)bound.lengths[i] : UINT32_MAX);
        lh_buffer_append(&copy->rows, &length, sizeof length);
        if (bound.data[i])
            lh_buffer_append(&copy->rows, bound.data[i], (size_t)bound.lengths[i]);
    }
    LH_TRY(lh_buffer_error(&copy->rows));
    return copy->rows.len > MOST_WAITING_BYTES ? send_copy(connection, copy) : NULL;
}

void copies_clear(struct copies *copies)
{
    for (size_t i = 0; i < MOST_COPIES; i++) {
        lh_buffer_deinit(&copies->list[i].rows);
        copies->list[i].insert = NULL;
    }
}
