add_subdirectory(analysis)
add_subdirectory(formats)
add_subdirectory(symbols)
