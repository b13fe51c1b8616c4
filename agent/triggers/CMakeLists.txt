add_library(lh_agent_triggers lookout.c sentry.c trigger_set.c tripwire.c)
target_link_libraries(lh_agent_triggers PUBLIC lh_collect)
