foreach(name IN ITEMS dispatch findings_text screen short_name)
  lh_test(${name} LIBRARIES lh_cli)
endforeach()
