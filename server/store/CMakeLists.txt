add_library(lh_store access.c compression.c database.c findings.c history.c hunts.c labels.c modules.c nodes.c
                     outbox.c processes.c receivers.c samples.c schema.c snapshots.c stacks.c store.c
                     firings.c triggers.c dialect.c)
target_sources(lh_store PRIVATE last_why.c schedules.c tracked_findings.c)
target_link_libraries(lh_store PUBLIC lh_model
                               PRIVATE PkgConfig::sqlite3 PkgConfig::libzstd Threads::Threads)
target_sources(lh_store PRIVATE file_stacks.c import_pieces.c import_samples.c imports.c)
target_sources(lh_store PRIVATE symbol_files.c unprobed.c)
target_sources(lh_store PRIVATE line.c partitions.c sqlite.c postgresql/address.c
                                postgresql/connection.c postgresql/copy.c postgresql/driver.c
                                postgresql/ahead.c postgresql/notices.c postgresql/values.c)
target_link_libraries(lh_store PRIVATE PkgConfig::libpq)
target_sources(lh_store PRIVATE audit.c members.c)
target_sources(lh_store PRIVATE backup.c fence.c restore.c servers.c)
target_sources(lh_store PRIVATE collection.c left_out.c retention.c space.c stack_use.c thinning.c)
target_sources(lh_store PRIVATE bundles.c filed.c filing.c gauges.c sampling.c sqlite_commit.c strip.c)
target_sources(lh_store PRIVATE passes.c)
