foreach(name IN ITEMS notify_message notify_retry notify_url)
  lh_test(${name} LIBRARIES lh_notify test_cli)
endforeach()
lh_test(notify LABEL server LIBRARIES lh_notify test_cli test_http test_site NEEDS leakhound)
target_compile_definitions(notify_test
  PRIVATE NOTIFICATIONS_PAGE="${PROJECT_SOURCE_DIR}/docs/notifications.md")
