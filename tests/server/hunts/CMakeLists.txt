add_library(test_model_node model_node.c)
target_link_libraries(test_model_node PUBLIC test_support lh_model)
add_library(test_hunt_rig rig.c)
target_link_libraries(test_hunt_rig PUBLIC test_model_node lh_hunt_machine)

lh_test(hunt_machine LIBRARIES test_hunt_rig)
lh_test(hunt_managed LIBRARIES test_hunt_rig)
lh_test(hunt_weeks LIBRARIES test_hunt_rig)
lh_test(hunt_job LABEL server LIBRARIES test_model_node test_site lh_store NEEDS leakhound-server)
