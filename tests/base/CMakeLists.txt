foreach(name IN ITEMS arena buffer calendar clock error file hash map options reader text units
                      vector)
  lh_test(${name})
endforeach()
lh_test(zone LIBRARIES lh_zone)
lh_test(daemon SOURCES capture.c)
lh_test(log SOURCES capture.c)
lh_test(random LIBRARIES Threads::Threads)
lh_test(config LIBRARIES lh_config)
