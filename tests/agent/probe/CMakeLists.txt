add_library(test_plain_snapshot STATIC ../plain_snapshot.c)
target_link_libraries(test_plain_snapshot PUBLIC test_support lh_collect)

add_library(test_watched STATIC watched.c)
target_link_libraries(test_watched PUBLIC test_plain_snapshot PRIVATE PkgConfig::libelf m)
add_dependencies(test_watched leakhound_probe)

add_library(test_attaching STATIC ../control/inject/attaching.c)
target_link_libraries(test_attaching PUBLIC test_watched)

lh_subject(heap_subject heap_subject.c)
target_link_libraries(heap_subject PRIVATE m)
lh_test(probe_heap LABEL probe LIBRARIES test_watched NEEDS heap_subject)

lh_subject(process_subject process_subject.c)
lh_test(probe_process LABEL probe LIBRARIES test_watched NEEDS process_subject)

lh_subject(paths_subject paths_subject.c)
lh_subject(high_paths_subject paths_subject.c)
target_compile_options(high_paths_subject PRIVATE -fPIE)
target_link_options(high_paths_subject PRIVATE -pie LINKER:-Ttext-segment=0x200000000000)
lh_test(probe_reuse LABEL probe LIBRARIES test_watched NEEDS paths_subject high_paths_subject)

lh_subject(allocator_subject allocator_subject.c)
target_link_libraries(allocator_subject PRIVATE ${CMAKE_DL_LIBS})
set(allocator_subjects allocator_subject)
foreach(library libjemalloc.so.2 libtcmalloc_minimal.so.4 libmimalloc.so.2)
  string(REGEX REPLACE "^lib([a-z_]+).*" "\\1_subject" subject ${library})
  lh_subject(${subject} allocator_subject.c)
  target_link_libraries(${subject} PRIVATE -Wl,--no-as-needed -l:${library} ${CMAKE_DL_LIBS})
  list(APPEND allocator_subjects ${subject})
endforeach()
target_link_options(mimalloc_subject PRIVATE LINKER:-z,now,-z,relro)
foreach(library sized_free_library rival_library)
  add_library(${library} MODULE ${library}.c)
  target_compile_options(${library} PRIVATE -fno-builtin -fno-sanitize=all)
  target_link_options(${library} PRIVATE -fno-sanitize=all)
endforeach()
# Its symbols share a segment with its code, as most libraries' do on arm64.
add_library(one_segment_library SHARED sized_free_library.c)
target_compile_options(one_segment_library PRIVATE -fno-builtin -fno-sanitize=all)
target_link_options(one_segment_library PRIVATE -fno-sanitize=all LINKER:-z,noseparate-code)
lh_subject(sealed_code_subject sealed_code_subject.c)
target_link_libraries(sealed_code_subject PRIVATE one_segment_library ${CMAKE_DL_LIBS})
target_link_options(sealed_code_subject PRIVATE LINKER:-z,lazy)
add_library(pool_library SHARED pool_library.c)
add_library(pool_plugin MODULE pool_plugin.c)
target_link_libraries(pool_plugin PRIVATE pool_library)
foreach(library pool_library pool_plugin)
  target_compile_options(${library} PRIVATE -fno-builtin -fno-sanitize=all)
  target_link_options(${library} PRIVATE -fno-sanitize=all LINKER:-z,lazy)
endforeach()
lh_test(probe_allocators LABEL probe LIBRARIES test_attaching
        NEEDS ${allocator_subjects} heap_subject sized_free_library rival_library
              sealed_code_subject pool_plugin)

lh_subject(mapping_subject mapping_subject.c)
lh_test(probe_mappings LABEL probe LIBRARIES test_attaching NEEDS mapping_subject)

lh_subject(thread_subject thread_subject.c)
lh_test(probe_threads LABEL probe LIBRARIES test_attaching NEEDS thread_subject)

lh_test(probe_estimates LABEL probe LIBRARIES test_watched m NEEDS heap_subject)

lh_subject(guest_subject guest_subject.c)
# The loader preloads nothing into a set-id program, so this one is linked to the probe.
lh_subject(linked_guest_subject guest_subject.c)
target_link_libraries(linked_guest_subject PRIVATE leakhound_probe)
set_target_properties(linked_guest_subject PROPERTIES BUILD_RPATH ${PROJECT_BINARY_DIR}/lib)
add_library(early_library MODULE early_library.c)
target_compile_options(early_library PRIVATE -fno-sanitize=all)
target_link_options(early_library PRIVATE -fno-sanitize=all)
target_link_libraries(early_library PRIVATE ${CMAKE_DL_LIBS})
lh_test(probe_guest LABEL probe LIBRARIES test_watched
        NEEDS guest_subject linked_guest_subject early_library)

lh_subject(sandbox_subject sandbox_subject.c)
lh_test(probe_sandbox LABEL probe LIBRARIES test_watched NEEDS sandbox_subject)
target_compile_definitions(probe_sandbox_test PRIVATE SOURCE_FOLDER="${PROJECT_SOURCE_DIR}")

lh_subject(stress_subject stress_subject.cpp)
target_link_libraries(stress_subject PRIVATE ${CMAKE_DL_LIBS})
add_library(stress_plugin MODULE stress_plugin.cpp)
target_compile_options(stress_plugin PRIVATE -O2 -fno-sanitize=all)
target_link_options(stress_plugin PRIVATE -fno-sanitize=all)
lh_test(probe_stress LABEL probe LIBRARIES test_watched NEEDS stress_subject stress_plugin)

lh_test(probe_programs LABEL probe LIBRARIES test_watched)
target_compile_definitions(probe_programs_test PRIVATE
                           SCRIPT_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}/programs")

lh_subject(stack_subject stack_subject.c)
target_link_libraries(stack_subject PRIVATE ${CMAKE_DL_LIBS})
target_compile_definitions(stack_subject PRIVATE TWINS_FOLDER="${CMAKE_LIBRARY_OUTPUT_DIRECTORY}")
if(CMAKE_C_FLAGS MATCHES no-omit-frame-pointer)
  target_compile_definitions(stack_subject PRIVATE HAS_FRAME_POINTERS)
endif()
lh_test(probe_stacks LABEL probe LIBRARIES test_attaching NEEDS stack_subject)

lh_subject(operators_subject operators_subject.cpp)
lh_subject(replacing_subject operators_subject.cpp)
target_compile_definitions(replacing_subject PRIVATE REPLACES_OPERATORS)
target_compile_options(replacing_subject PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-sized-deallocation>)
add_library(operators_plugin MODULE operators_subject.cpp)
target_compile_options(operators_plugin PRIVATE -O2 -fno-sanitize=all)
target_link_options(operators_plugin PRIVATE -fno-sanitize=all)
set_source_files_properties(operators_subject.cpp PROPERTIES
                            COMPILE_OPTIONS "-std=c++17;-fsized-deallocation")
lh_subject(plugin_host_subject plugin_host_subject.c)
target_link_libraries(plugin_host_subject PRIVATE ${CMAKE_DL_LIBS})
lh_test(probe_operators LABEL probe LIBRARIES test_watched
        NEEDS operators_subject replacing_subject operators_plugin plugin_host_subject)

lh_test(probe_arm64 LABEL probe LIBRARIES test_watched)
if(LEAKHOUND_X86_64)
  set_tests_properties(probe_arm64 PROPERTIES DISABLED ON) # `./dev arm64` runs it
  add_library(only_for_the_linter OBJECT EXCLUDE_FROM_ALL
              arm64_subject.c floor_subject.c guarded_library.c)
else()
  lh_subject(arm64_subject arm64_subject.c)
  # Debian's start files have no landing pads, and would leave the library unguarded.
  add_library(guarded_library MODULE guarded_library.c sized_free_library.c)
  target_compile_options(guarded_library PRIVATE -O2 -mbranch-protection=standard -fno-sanitize=all)
  target_link_options(guarded_library PRIVATE -nostartfiles -fno-sanitize=all)
  lh_subject(musl_subject floor_subject.c)
  target_compile_options(musl_subject PRIVATE
                         -nostdinc -isystem ${CMAKE_SYSROOT}/usr/include/aarch64-linux-musl)
  target_link_libraries(musl_subject PRIVATE ${CMAKE_SYSROOT}/usr/lib/aarch64-linux-musl/Scrt1.o
                        -L${CMAKE_SYSROOT}/lib/aarch64-linux-musl -lc)
  target_link_options(musl_subject PRIVATE -nostdlib LINKER:--dynamic-linker,/lib/ld-musl-aarch64.so.1)
  add_dependencies(probe_arm64_test arm64_subject guarded_library musl_subject)
endif()

lh_test(probe_library LABEL probe NEEDS leakhound_probe early_library)
if(LEAKHOUND_X86_64)
  lh_test(probe_floor LABEL probe LIBRARIES test_watched)
  target_compile_definitions(probe_floor_test PRIVATE SOURCE_FOLDER="${PROJECT_SOURCE_DIR}")
endif()

# The probe's parts without its hooks. They read stacks and the loader's tables, which a sanitizer
# would take for errors.
set(parts cfi.c expression.c image.c lock.c modules.c readable.c registers.c rules.c shortcuts.c
          sites.c stack_pool.c stacks.c stubs_arm64.c symbols.c system.c unwind.c)
list(TRANSFORM parts PREPEND ${PROJECT_SOURCE_DIR}/agent/probe/)
add_library(probe_parts STATIC ${parts})
target_compile_options(probe_parts PRIVATE -O2 -fno-sanitize=all)
target_link_libraries(probe_parts PUBLIC Threads::Threads)

# The same awkward code as several compiler settings build it.
set(obstacles)
foreach(level O0 O1 O2 O3 Os)
  add_library(obstacles_${level} MODULE obstacles.cpp)
  target_compile_options(obstacles_${level} PRIVATE -${level} -fno-sanitize=all -U_FORTIFY_SOURCE)
  target_link_options(obstacles_${level} PRIVATE -fno-sanitize=all LINKER:-z,lazy,--build-id)
  list(APPEND obstacles obstacles_${level})
endforeach()
target_compile_options(obstacles_O1 PRIVATE -fno-omit-frame-pointer)

# Libraries with the same return addresses, but other frames and other names.
set(twins)
foreach(twin small_sha1 large_sha1 small_none large_none)
  string(REPLACE "_" ";" traits ${twin})
  list(GET traits 0 size)
  list(GET traits 1 build_id)
  add_library(twin_${twin} MODULE twin.c)
  target_compile_definitions(twin_${twin} PRIVATE TWIN=${size})
  target_compile_options(twin_${twin} PRIVATE -fno-sanitize=all)
  target_link_options(twin_${twin} PRIVATE -fno-sanitize=all LINKER:--build-id=${build_id})
  if(CMAKE_CROSSCOMPILING) # the emulator uses an address again only when it is asked to
    target_link_options(twin_${twin} PRIVATE LINKER:-Ttext-segment=0x7000000000)
  endif()
  list(APPEND twins twin_${twin})
endforeach()
add_dependencies(stack_subject ${twins})

lh_test(probe_unwind LABEL probe SOURCES stepper.c NEEDS ${obstacles} ${twins}
        LIBRARIES probe_parts PkgConfig::sqlite3 OpenSSL::Crypto ${CMAKE_DL_LIBS})
lh_test(probe_expression LIBRARIES probe_parts)
lh_test(probe_sites LIBRARIES probe_parts lh_collect)
lh_test(probe_lock LIBRARIES probe_parts)
lh_test(probe_freed_counts SOURCES ${PROJECT_SOURCE_DIR}/agent/probe/freed_counts.c)
lh_test(probe_poisson SOURCES ${PROJECT_SOURCE_DIR}/agent/probe/poisson.c LIBRARIES m)
