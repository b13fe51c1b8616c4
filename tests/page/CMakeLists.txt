# `./dev test` installs what these need: node, chromium and the packages in package-lock.json.
add_test(NAME page_words COMMAND node ${CMAKE_CURRENT_SOURCE_DIR}/words_test.js)
add_test(NAME page_flame COMMAND node ${CMAKE_CURRENT_SOURCE_DIR}/flame_test.js)
add_test(NAME page COMMAND node ${CMAKE_CURRENT_SOURCE_DIR}/page_test.js $<TARGET_FILE:leakhound>)
set_tests_properties(page page_flame page_words PROPERTIES LABELS e2e)
set_tests_properties(page PROPERTIES PROCESSORS 2)
