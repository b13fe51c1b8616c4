foreach(name IN ITEMS counters_text dispatch findings_text screen short_name)
  lh_test(${name} LIBRARIES lh_cli)
endforeach()
