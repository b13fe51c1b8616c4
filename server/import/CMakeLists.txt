add_library(lh_import check.c matching.c storing.c)
target_link_libraries(lh_import PUBLIC lh_store PRIVATE OpenSSL::Crypto)
