pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)
enable_language(CXX)

# One folder below the build tree's root, as bin/ is, so that lh_installed_path works in tests.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

# So that a sanitizer builds only what it runs.
foreach(label IN ITEMS unit server probe e2e)
  add_custom_target(${label}_tests)
endforeach()

# lh_test(NAME [POSTGRESQL] [SYMBOLIZED] [LABEL label] [LIBRARIES ...] [SOURCES ...] [NEEDS ...])
# builds NAME_test.c. The label is "unit" unless given. Those and "server" also run under
# sanitizers; "probe" and "e2e" cannot, as a sanitizer replaces malloc. With POSTGRESQL the
# program is run again as NAME_postgresql, with its stores in that database; but not under a
# sanitizer, where the tests that are about PostgreSQL itself cover its driver. A SYMBOLIZED test
# has the product name addresses in the test itself, and so keeps its debug information.
function(lh_test name)
  cmake_parse_arguments(PARSE_ARGV 1 test "POSTGRESQL;SYMBOLIZED" "LABEL" "LIBRARIES;SOURCES;NEEDS")
  if(NOT test_LABEL)
    set(test_LABEL unit)
  endif()
  add_executable(${name}_test ${name}_test.c ${test_SOURCES})
  target_link_libraries(${name}_test PRIVATE test_support ${test_LIBRARIES})
  if(CMAKE_BUILD_TYPE STREQUAL RelWithDebInfo AND NOT test_LABEL STREQUAL probe
     AND NOT test_SYMBOLIZED)
    # These only drive the optimised product, and build three times as fast so.
    target_compile_options(${name}_test PRIVATE -O0 -g0)
    target_link_options(${name}_test PRIVATE LINKER:--strip-debug)
  endif()
  if(test_NEEDS)
    add_dependencies(${name}_test ${test_NEEDS})
  endif()
  add_dependencies(${test_LABEL}_tests ${name}_test)
  add_test(NAME ${name} COMMAND ${name}_test)
  set_tests_properties(${name} PROPERTIES LABELS ${test_LABEL})
  if(test_POSTGRESQL AND NOT LEAKHOUND_SANITIZE)
    add_test(NAME ${name}_postgresql COMMAND ${name}_test)
    set_tests_properties(${name}_postgresql PROPERTIES
                         LABELS ${test_LABEL} ENVIRONMENT LEAKHOUND_TEST_DATABASE=postgresql)
  endif()
endfunction()

# lh_subject(NAME SOURCES...) builds a program for tests to watch: optimised, with debug
# information, and without sanitizers, which would replace its malloc.
function(lh_subject name)
  add_executable(${name} ${ARGN})
  target_compile_options(${name} PRIVATE -O2 -g -fno-sanitize=all)
  if(NOT CMAKE_C_FLAGS MATCHES no-omit-frame-pointer)
    target_compile_options(${name} PRIVATE -fomit-frame-pointer)
  endif()
  target_link_options(${name} PRIVATE -fno-sanitize=all)
  target_link_libraries(${name} PRIVATE Threads::Threads)
endfunction()

add_subdirectory(support)
if(NOT LEAKHOUND_X86_64) # many of the others attach or pause, which exists only there
  add_subdirectory(agent/probe)
  return()
endif()
add_subdirectory(base)
add_subdirectory(proto)
add_subdirectory(agent)
add_subdirectory(server)
add_subdirectory(cli)
add_subdirectory(e2e)
add_subdirectory(deploy)
add_subdirectory(docs)
add_subdirectory(released)
add_subdirectory(page)
add_subdirectory(faults)
add_subdirectory(bench)
add_subdirectory(fuzz)
