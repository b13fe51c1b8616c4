add_library(lh_collect
  ledger_reader.c
  ledger_rows.c
  ledger_stacks.c
)
target_link_libraries(lh_collect PUBLIC lh_model)
