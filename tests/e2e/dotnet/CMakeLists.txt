# Finds the runtimes that ./dev installed, or else those of a dotnet on PATH. The program is
# compiled against the oldest, so that it runs on all.
set(programs Cache.cs Events.cs Native.cs Orders.cs Program.cs Roots.cs)

set(roots ${PROJECT_SOURCE_DIR}/build/dotnet/*/lib/dotnet)
find_program(dotnet_on_path dotnet NO_CACHE)
if(dotnet_on_path)
  file(REAL_PATH ${dotnet_on_path} dotnet_on_path)
  cmake_path(GET dotnet_on_path PARENT_PATH root)
  list(PREPEND roots ${root})
endif()

# Sets `found` to the last path that matches below a root, or to "".
function(find_in_dotnet pattern)
  list(TRANSFORM roots APPEND /${pattern} OUTPUT_VARIABLE patterns)
  file(GLOB paths CONFIGURE_DEPENDS ${patterns})
  list(SORT paths COMPARE NATURAL)
  list(POP_BACK paths path)
  set(found "${path}" PARENT_SCOPE)
endfunction()

add_library(test_dotnet shop.c)
target_link_libraries(test_dotnet PUBLIC test_support lh_dotnet)

find_in_dotnet(sdk/*/Roslyn/bincore/csc.dll)
set(compiler ${found})
foreach(major IN ITEMS 10 8)
  set(found "")
  if(compiler)
    find_in_dotnet(shared/Microsoft.NETCore.App/${major}.*)
  endif()
  target_compile_definitions(test_dotnet PRIVATE RUNTIME_${major}="${found}")
  if(found)
    set(oldest ${found})
  endif()
endforeach()

if(oldest)
  set(folder ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/shop)
  file(CONFIGURE OUTPUT ${folder}/Shop.runtimeconfig.json CONTENT
       [[{"runtimeOptions": {"framework": {"name": "Microsoft.NETCore.App", "version": "8.0.0"}}}]])
  file(GLOB references ${oldest}/System*.dll)
  list(TRANSFORM references PREPEND -r:)
  string(REGEX REPLACE "/sdk/[^/]*/Roslyn/.*" /dotnet host ${compiler})
  add_custom_command(OUTPUT ${folder}/Shop.dll DEPENDS ${programs} VERBATIM
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
    COMMAND ${CMAKE_COMMAND} -E env DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1
            DOTNET_EnableDiagnostics=0 DOTNET_LTTNG=0 ${host} ${compiler} -nologo -noconfig
            -optimize -unsafe -warnaserror -out:${folder}/Shop.dll ${references} ${programs})
  add_custom_target(shop_program DEPENDS ${folder}/Shop.dll)
  add_dependencies(test_dotnet shop_program)
endif()
