// SQLite writes each page to its log with two system calls, one for a header and one for the page.
// That costs four times as much as writing the same bytes in large pieces.
#pragma once

#include <sqlite3.h>

/// Runs COMMIT with those writes gathered, and returns SQLite's status. The connection must have
/// `synchronous = FULL`: the sync is what puts the last piece in the file before anyone reads it.
int sqlite_commit_gathered(sqlite3 *sqlite);
