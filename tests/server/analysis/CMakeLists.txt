# Fixtures are tables whose later columns are mostly left at zero.
add_compile_options(-Wno-missing-field-initializers)

add_library(analysis_fixtures STATIC fixtures.c scans.c simulator.c trials.c)
target_link_libraries(analysis_fixtures PUBLIC test_support lh_analysis m)

foreach(name IN ITEMS
    blame blind_spots diff leaks leaks_exact leaks_merge leaks_odd leaks_properties leaks_reach
    leaks_trials noise registry rise rivals selection show top triage versions why_analysis)
  lh_test(${name} LIBRARIES analysis_fixtures)
endforeach()
lh_test(managed_types LIBRARIES lh_analysis)
lh_test(renaming LIBRARIES lh_analysis)
