add_subdirectory(probe)
add_subdirectory(collect)
add_subdirectory(control/inject)
add_subdirectory(control/inspect)
add_subdirectory(control)
add_subdirectory(graph)
add_subdirectory(core)
add_subdirectory(heap)
add_subdirectory(managed)
add_subdirectory(triggers)

lh_subject(agent_subject agent_subject.c)
target_link_options(agent_subject PRIVATE LINKER:--build-id=0xa9e4700102030405)
lh_subject(agent_subject_without_id agent_subject.c)
target_link_options(agent_subject_without_id PRIVATE LINKER:--build-id=none)

add_library(test_agent_rig STATIC fake_server.c fake_store.c offering.c rig.c)
target_link_libraries(test_agent_rig PUBLIC test_support lh_agent)

lh_test(redial LIBRARIES lh_agent)
lh_test(type_rows LIBRARIES lh_agent)
lh_test(outbox LIBRARIES lh_agent)
lh_test(reporter LIBRARIES test_agent_rig test_plain_snapshot)
lh_test(agent_program LIBRARIES test_agent_rig NEEDS leakhound-agent)
lh_test(agent_watching LABEL probe LIBRARIES test_agent_rig
        NEEDS leakhound-agent leakhound_probe agent_subject agent_subject_without_id)
lh_test(agent_service LABEL probe LIBRARIES test_agent_rig
        NEEDS leakhound-agent leakhound_probe agent_subject)
