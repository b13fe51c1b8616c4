// Statements are written once, in what SQLite and PostgreSQL have in common and with SQLite's
// types, and are turned into either dialect when they are prepared.
//
// On PostgreSQL INTEGER becomes BIGINT, and an INTEGER PRIMARY KEY numbers itself. TEXT and BLOB
// both become BYTEA: names come from nodes and need not be UTF-8, and they must sort by their bytes
// whatever the database's locale. So there is no min(), max() or lower() of text. WITHOUT ROWID and
// INDEXED BY are left out.
#pragma once

#include "base/buffer.h"

enum dialect { DIALECT_SQLITE, DIALECT_POSTGRESQL };

/// A part of a statement that differs. Each text is taken as it stands.
#define SQL_EITHER(sqlite, postgresql) "\001" sqlite "\002" postgresql "\003"

/// Appends `sql` as that database needs it.
void dialect_translate(enum dialect dialect, const char *sql, struct lh_buffer *translated);
