# Cross-compiles for arm64 with what `./dev arm64` unpacks into build/arm64.
get_filename_component(unpacked ${CMAKE_CURRENT_LIST_DIR}/../../build/arm64 ABSOLUTE)

set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_SYSROOT ${unpacked}/sysroot)
set(CMAKE_C_COMPILER ${unpacked}/bin/aarch64-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER ${unpacked}/bin/aarch64-linux-gnu-g++)

set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(ENV{PKG_CONFIG_SYSROOT_DIR} ${CMAKE_SYSROOT})
set(ENV{PKG_CONFIG_LIBDIR} ${CMAKE_SYSROOT}/usr/lib/aarch64-linux-gnu/pkgconfig)
