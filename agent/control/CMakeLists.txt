if(LEAKHOUND_X86_64)
  add_subdirectory(inject)
  add_subdirectory(inspect)
endif()

add_library(lh_control
  allocations.c
  attach.c
  controller.c
  drop_in.c
  dump_shelf.c
  dumper.c
  enable.c
  inspection.c
  policy.c
  subprocess.c
  systemd.c
  types.c
  why.c
)
target_link_libraries(lh_control PUBLIC lh_collect PkgConfig::libuv)
