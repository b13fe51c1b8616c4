add_library(test_nettrace stream.c)
target_link_libraries(test_nettrace PUBLIC lh_dotnet)

add_library(test_mock_runtime mock_runtime.c)
target_link_libraries(test_mock_runtime PUBLIC test_nettrace test_support)

lh_test(nettrace LIBRARIES test_nettrace)
lh_test(diagnostics LIBRARIES test_mock_runtime)
lh_test(runtimes LIBRARIES test_mock_runtime lh_collect)
