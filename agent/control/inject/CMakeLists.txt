add_library(lh_inject STATIC arch_x86_64.c errand.c linkage.c memory.c refusal.c safe_point.c
                             threads.c tracee.c)
target_link_libraries(lh_inject PUBLIC lh_collect)

add_executable(leakhound-attach main.c attach.c)
target_link_libraries(leakhound-attach PRIVATE lh_inject)
set_target_properties(leakhound-attach PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec/leakhound)
