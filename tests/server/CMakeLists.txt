add_library(test_site site.c)
target_link_libraries(test_site PUBLIC test_support lh_link)

add_subdirectory(analysis)
add_subdirectory(formats)
add_subdirectory(symbols)
add_subdirectory(store)

foreach(name IN ITEMS access counter_queries ingest naming queries)
  lh_test(${name} LABEL server LIBRARIES test_site NEEDS leakhound-server)
endforeach()
target_link_libraries(naming_test PRIVATE lh_store)
lh_test(finding_ids LABEL server LIBRARIES test_site lh_store Threads::Threads NEEDS leakhound-server)
lh_test(loading LABEL server LIBRARIES test_site lh_api NEEDS leakhound-server)
lh_test(runner LIBRARIES lh_jobs)

foreach(name IN ITEMS notify_message notify_retry notify_url)
  lh_test(${name} LIBRARIES lh_notify test_cli)
endforeach()
lh_test(notify LABEL server LIBRARIES lh_notify test_cli test_http test_site NEEDS leakhound)
target_compile_definitions(notify_test
  PRIVATE NOTIFICATIONS_PAGE="${PROJECT_SOURCE_DIR}/docs/notifications.md")
lh_test(server_config LABEL server NEEDS leakhound-server)
