# What handlers are written over. It knows nothing of libevent.
add_library(lh_web_exchange exchange.c)
target_link_libraries(lh_web_exchange PUBLIC lh_api PRIVATE PkgConfig::jansson)

add_subdirectory(metrics)
add_subdirectory(rest)

# The page's files, for the server and for reports that stand alone.
file(GLOB_RECURSE page_files CONFIGURE_DEPENDS page/*)
file(CONFIGURE OUTPUT page_files.txt CONTENT "${page_files}") # so that a removal rebuilds too
add_custom_command(
  OUTPUT page_assets.c
  COMMAND ${CMAKE_COMMAND} -DFOLDER=${CMAKE_CURRENT_SOURCE_DIR}/page -DOUTPUT=page_assets.c
          -P ${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake
  DEPENDS embed.cmake ${page_files} ${CMAKE_CURRENT_BINARY_DIR}/page_files.txt)
add_library(lh_page assets.c page_assets.c)
target_link_libraries(lh_page PUBLIC lh_base)

add_library(lh_web_head head.c)
target_link_libraries(lh_web_head PUBLIC lh_model PRIVATE OpenSSL::Crypto)

add_library(lh_web connections.c credentials.c crew.c door.c https.c place.c porter.c reply.c
                   routes.c signpost.c web.c)
target_link_libraries(lh_web PUBLIC lh_web_exchange
  PRIVATE lh_metrics lh_page lh_rest lh_web_head OpenSSL::SSL PkgConfig::libevent PkgConfig::libevent_openssl)
