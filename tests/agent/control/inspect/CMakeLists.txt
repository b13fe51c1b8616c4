lh_subject(inspected_subject inspected_subject.c)

add_library(test_inspecting STATIC inspecting.c)
target_link_libraries(test_inspecting PUBLIC test_attaching test_cli lh_control lh_core lh_inspect
                                      PRIVATE PkgConfig::libzstd)
add_dependencies(test_inspecting leakhound-inspect inspected_subject)

lh_test(inspect_contents LABEL probe LIBRARIES test_inspecting)
lh_test(inspect_pause LABEL probe LIBRARIES test_inspecting)
lh_test(inspect_scan LABEL probe LIBRARIES test_inspecting NEEDS stack_subject)
lh_test(inspect_refusals LABEL probe LIBRARIES test_inspecting test_cgroup
        NEEDS confined_32_bit_subject)
