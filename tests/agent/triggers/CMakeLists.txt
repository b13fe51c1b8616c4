lh_test(sentry LIBRARIES lh_agent_triggers)
lh_test(trigger_set LIBRARIES lh_agent_triggers)
