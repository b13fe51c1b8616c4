add_library(test_https https_client.c)
target_link_libraries(test_https PUBLIC test_site OpenSSL::SSL)

lh_test(head LIBRARIES lh_web_head)
lh_test(web_access POSTGRESQL LABEL server LIBRARIES test_https lh_store NEEDS leakhound-server)
lh_test(web_guards LABEL server LIBRARIES synthetic_fleet test_https NEEDS leakhound-server)
lh_test(web_certificate LABEL server LIBRARIES test_https NEEDS leakhound-server)
lh_test(web_command LABEL server LIBRARIES test_https test_cli NEEDS leakhound)
