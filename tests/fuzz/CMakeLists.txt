# Each NAME_fuzz.c is a libFuzzer target. Other presets only compile them, so that they keep up.
function(lh_fuzzer name)
  if(LEAKHOUND_FUZZ)
    add_executable(${name}_fuzz ${name}_fuzz.c)
    target_link_options(${name}_fuzz PRIVATE -fsanitize=fuzzer)
  else()
    add_library(${name}_fuzz OBJECT ${name}_fuzz.c)
  endif()
  target_link_libraries(${name}_fuzz PRIVATE ${ARGN})
endfunction()

