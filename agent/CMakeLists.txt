add_subdirectory(probe)
add_subdirectory(collect)
add_subdirectory(control)
add_subdirectory(core)
add_subdirectory(graph)
add_subdirectory(heap)
add_subdirectory(managed)
add_subdirectory(spool)
add_subdirectory(triggers)

add_library(lh_agent_settings settings.c)
target_link_libraries(lh_agent_settings PUBLIC lh_config lh_control lh_link)

add_library(lh_agent
  agent.c
  commands.c
  draft.c
  handover.c
  join.c
  limbo.c
  parts.c
  redial.c
  renewer.c
  reporter.c
  segment.c
  sent_stacks.c
  type_rows.c
  uplink.c
)
target_link_libraries(lh_agent PUBLIC lh_agent_settings lh_agent_triggers lh_collect lh_control
                      lh_link lh_spool)

add_executable(leakhound-agent main.c)
target_link_libraries(leakhound-agent PRIVATE lh_agent)
target_link_options(leakhound-agent PRIVATE LINKER:--gc-sections)
