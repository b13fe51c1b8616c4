add_library(lh_confine confine.c)
string(COMPARE NOTEQUAL "${LEAKHOUND_SANITIZE}" "" sanitized)
target_compile_definitions(lh_confine PUBLIC LH_SANITIZED=${sanitized})
target_link_libraries(lh_confine PUBLIC lh_base)
