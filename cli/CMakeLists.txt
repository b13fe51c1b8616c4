add_library(lh_cli
  command.c
  command_table.c
  dispatch.c
  help.c
  shared_options.c
  commands/access.c
  commands/attach.c
  commands/audit.c
  commands/backup.c
  commands/counters.c
  commands/demo.c
  commands/diff.c
  commands/dump.c
  commands/enable.c
  commands/exec.c
  commands/export.c
  commands/findings.c
  commands/help.c
  commands/hunt.c
  commands/import.c
  commands/leaks.c
  commands/login.c
  commands/nodes.c
  commands/notify.c
  commands/ps.c
  commands/run.c
  commands/schedule.c
  commands/services.c
  commands/show.c
  commands/snapshot.c
  commands/status.c
  commands/symbols.c
  commands/token.c
  commands/top.c
  commands/triage.c
  commands/trigger.c
  commands/up.c
  commands/web.c
  commands/why.c
  files/compared_files.c
  files/core_file.c
  files/core_snapshot.c
  files/core_status.c
  files/export_files.c
  files/file_list.c
  files/file_notes.c
  files/file_walk.c
  files/files.c
  files/new_file.c
  files/source.c
  local/background.c
  local/fitness.c
  local/local_fleet.c
  local/preload.c
  local/program.c
  local/run_report.c
  local/signals.c
  names/binary_fit.c
  names/module_search.c
  names/profile_names.c
  names/symbol_tree.c
  remote/control.c
  remote/dump_transfer.c
  remote/dump_unpack.c
  remote/farewell.c
  remote/home.c
  remote/hunt_follow.c
  remote/patient_query.c
  remote/remote.c
  remote/symbol_upload.c
  remote/waiting.c
  remote/web_link.c
  text/allocators.c
  text/block_path.c
  text/block_sizes.c
  text/breakdown.c
  text/counters.c
  text/evidence.c
  text/findings.c
  text/growth_chart.c
  text/holders.c
  text/hunt_progress.c
  text/hunts.c
  text/import.c
  text/markdown.c
  text/meter.c
  text/next_step.c
  text/outcomes.c
  text/receivers.c
  text/report.c
  text/report_markdown.c
  text/report_words.c
  text/schedules.c
  text/screen.c
  text/short_name.c
  text/sparkline.c
  text/stack.c
  text/stack_lists.c
  text/symbols.c
  text/table.c
  text/tracked_findings.c
  text/triage.c
  text/triggers.c
)
target_link_libraries(lh_cli PUBLIC lh_core lh_formats lh_model
  PRIVATE lh_analysis lh_dossier lh_export lh_heap lh_link lh_symbols lh_zone m PkgConfig::libzstd)

add_executable(leakhound main.c)
target_link_libraries(leakhound PRIVATE lh_cli)

# The demo watches it as it would a released program; a sanitizer would replace its malloc.
add_executable(shop demo/shop.c)
target_compile_options(shop PRIVATE -O2 -g -fno-sanitize=all)
target_link_options(shop PRIVATE -fno-sanitize=all)
set_target_properties(shop PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec/leakhound)

# What its commands start.
add_dependencies(leakhound leakhound-agent leakhound-server
                 leakhound_probe shop)
if(LEAKHOUND_X86_64)
  add_dependencies(leakhound leakhound-attach leakhound-inspect)
endif()

add_subdirectory(manual)
