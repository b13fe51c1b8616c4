# The same two programs, with debug information in each of the forms that it comes in.
function(marked_subjects form)
  foreach(language IN ITEMS c cpp)
    lh_subject(marked_${language}_${form} marked_subject.${language})
    target_compile_options(marked_${language}_${form} PRIVATE -ffunction-sections ${ARGN})
    target_link_options(marked_${language}_${form} PRIVATE LINKER:--gc-sections,--build-id ${ARGN})
    list(APPEND subjects marked_${language}_${form})
  endforeach()
  set(subjects ${subjects} PARENT_SCOPE)
endfunction()

set(subjects)
marked_subjects(dwarf4 -gdwarf-4)
marked_subjects(dwarf5 -gdwarf-5)
marked_subjects(compressed -gz=zlib)

add_library(marked_support marks.c)
target_link_libraries(marked_support PUBLIC test_support lh_symbols)
add_dependencies(marked_support ${subjects})

lh_test(symbolize LIBRARIES marked_support)
target_compile_definitions(symbolize_test PRIVATE SOURCE_ROOT="${PROJECT_SOURCE_DIR}")
lh_test(symbolize_damage LIBRARIES marked_support)
lh_test(helper_process LIBRARIES lh_symbols)
lh_test(symbol_reply LIBRARIES lh_symbols)
lh_test(readable LIBRARIES lh_resolve)
lh_test(sandbox LIBRARIES lh_resolve)

# This one runs in an installation of its own, whose helper crashes when given a debug file.
set(fragile ${PROJECT_BINARY_DIR}/tests/fragile)
lh_test(symbolize_crash LIBRARIES marked_support)
set_target_properties(symbolize_crash_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${fragile}/bin)
file(GENERATE OUTPUT ${fragile}/libexec/leakhound/leakhound-symbolize
     CONTENT "#!/bin/sh\n[ -f /proc/self/fd/4 ] && kill -KILL $$\nexec '$<TARGET_FILE:leakhound-symbolize>'\n"
     FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ
                      WORLD_EXECUTE)
