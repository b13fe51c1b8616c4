add_library(lh_dotnet
  diagnostics.c
  figures.c
  nettrace.c
  nettrace_blocks.c
  nettrace_text.c
  runtime.c
)
target_link_libraries(lh_dotnet PUBLIC lh_procfs)
