add_library(test_support check.c child.c emulator.c fake_manager.c)
target_link_libraries(test_support PUBLIC lh_base PkgConfig::cmocka)

add_library(test_cli cli.c real_fleet.c)
target_link_libraries(test_cli PUBLIC test_support PkgConfig::jansson)

add_library(test_http http_receiver.c)
target_link_libraries(test_http PUBLIC test_support PRIVATE Threads::Threads)

add_library(test_postgres postgres.c)
target_link_libraries(test_postgres PUBLIC test_support PRIVATE lh_store PkgConfig::libpq)

add_library(test_core_builder core_builder.c)
target_link_libraries(test_core_builder PUBLIC lh_base)

add_library(test_formats format_text.c packing.c)
target_link_libraries(test_formats PUBLIC test_support lh_formats
                      PRIVATE PkgConfig::libzstd PkgConfig::zlib)

add_library(shifted_clock MODULE shifted_clock_library.c)
target_compile_options(shifted_clock PRIVATE -fno-sanitize=all)
target_link_options(shifted_clock PRIVATE -fno-sanitize=all)
