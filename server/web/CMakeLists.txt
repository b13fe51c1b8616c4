# What handlers are written over. It knows nothing of libevent.
add_library(lh_web_exchange exchange.c)
target_link_libraries(lh_web_exchange PUBLIC lh_api PRIVATE PkgConfig::jansson)

add_subdirectory(rest)
