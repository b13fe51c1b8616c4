if(NOT TARGET manual)
  return()
endif()

add_library(test_pages pages.c shell.c)
target_link_libraries(test_pages PUBLIC test_openapi)

lh_test(links LIBRARIES test_pages)
lh_test(mentions LIBRARIES test_pages lh_manual)
lh_test(references LIBRARIES test_pages lh_manual)
lh_test(man LABEL e2e LIBRARIES lh_manual NEEDS manual leakhound-agent leakhound-server)
lh_test(completion LABEL e2e LIBRARIES lh_manual NEEDS manual)
lh_test(examples LABEL e2e SOURCES excuses.c stage.c LIBRARIES test_pages test_http
        NEEDS leakhound dripping_subject)
