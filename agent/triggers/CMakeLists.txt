add_library(lh_agent_triggers lookout.c sentry.c tripwire.c trigger_set.c)
target_link_libraries(lh_agent_triggers PUBLIC lh_collect)
