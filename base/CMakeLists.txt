add_library(lh_base arena.c buffer.c calendar.c clock.c daemon.c error.c file.c key_sort.c log.c
                    manager.c map.c options.c pair.c random.c reader.c shell.c signals.c
                    suggestion.c text.c units.c vector.c)
target_link_libraries(lh_base PRIVATE Threads::Threads)
add_subdirectory(config)
add_subdirectory(confine)
add_subdirectory(zone)
