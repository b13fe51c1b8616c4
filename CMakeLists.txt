cmake_minimum_required(VERSION 3.22)
project(leakhound VERSION 0.1.0 LANGUAGES C)

option(LEAKHOUND_WERROR "Treat compiler warnings as errors" OFF)
option(LEAKHOUND_TESTS "Build the tests and benchmarks" ON)
option(LEAKHOUND_FUZZ "Build the libFuzzer targets (needs clang)" OFF)
set(LEAKHOUND_SANITIZE "" CACHE STRING "Sanitizers, as for -fsanitize=")

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

# The build tree has the shape of an installation, so the programs find each other in both.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

include_directories(${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR})
add_compile_definitions(_GNU_SOURCE LH_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wformat=2 -Wvla -Wundef -Wpointer-arith
                    $<$<COMPILE_LANGUAGE:C>:-Wstrict-prototypes>
                    $<$<COMPILE_LANGUAGE:C>:-Wmissing-prototypes>
                    $<$<BOOL:${LEAKHOUND_WERROR}>:-Werror>)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  set(LEAKHOUND_X86_64 ON) # attaching and pausing exist only there
else()
  add_compile_options(-fsigned-char -ffp-contract=off) # so that results are the same as there
endif()
if(LEAKHOUND_SANITIZE)
  add_compile_options(-fsanitize=${LEAKHOUND_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${LEAKHOUND_SANITIZE})
endif()

find_package(Threads REQUIRED)
find_package(OpenSSL 3.0 REQUIRED)
# Hides OpenSSL's oldest names, among them a macro called lh_error. It keeps the plain SHA-256
# calls, which need no memory and so cannot fail.
add_compile_definitions(OPENSSL_NO_DEPRECATED OPENSSL_API_COMPAT=10101)
find_package(PkgConfig REQUIRED)
foreach(package IN ITEMS inih jansson libcurl libdw libelf libevent libevent_openssl libpq
                         libprotobuf-c libuv libzstd sqlite3 zlib)
  pkg_check_modules(${package} REQUIRED IMPORTED_TARGET ${package})
endforeach()

add_subdirectory(base)
add_subdirectory(proto)
add_subdirectory(agent)
add_subdirectory(server)
add_subdirectory(cli)
add_subdirectory(deploy)

if(LEAKHOUND_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
