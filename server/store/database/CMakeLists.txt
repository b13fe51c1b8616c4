add_library(lh_database
  database.c
  dialect.c
  sqlite.c
  sqlite_commit.c
  postgresql/address.c
  postgresql/ahead.c
  postgresql/connection.c
  postgresql/copy.c
  postgresql/driver.c
  postgresql/notices.c
  postgresql/values.c
)
target_link_libraries(lh_database PUBLIC lh_base
                      PRIVATE PkgConfig::libpq PkgConfig::sqlite3 Threads::Threads)
