lh_subject(errand_subject errand_subject.c)
lh_subject(static_subject errand_subject.c)
target_link_options(static_subject PRIVATE -static)

lh_test(demo LABEL e2e LIBRARIES test_cli NEEDS leakhound)
target_compile_definitions(demo_test PRIVATE SHOP_SOURCE="${PROJECT_SOURCE_DIR}/cli/demo/shop.c")
lh_subject(asan_subject asan_subject.cpp)
target_compile_options(asan_subject PRIVATE -fsanitize=address)
target_link_options(asan_subject PRIVATE -fsanitize=address)
lh_test(exec LABEL e2e LIBRARIES test_cli NEEDS leakhound asan_subject)
lh_test(run LABEL e2e LIBRARIES test_cli NEEDS leakhound errand_subject static_subject)
lh_test(up LABEL e2e LIBRARIES test_cli NEEDS leakhound errand_subject)

lh_subject(depot_subject depot_subject.c)
# The same program under another build-id, so that the server has to fetch it anew.
lh_subject(other_depot_subject depot_subject.c)
target_link_options(other_depot_subject PRIVATE -Wl,--build-id=md5)
lh_test(fleet LABEL e2e LIBRARIES test_cli m NEEDS leakhound depot_subject other_depot_subject)

lh_test(jit LABEL e2e LIBRARIES test_cli NEEDS leakhound stack_subject)
lh_subject(elusive_subject elusive_subject.c)
target_link_libraries(elusive_subject PRIVATE ${CMAKE_DL_LIBS})
lh_subject(own_malloc_subject errand_subject.c own_malloc.c)
lh_subject(own_malloc_old_hash_subject errand_subject.c own_malloc.c)
target_link_options(own_malloc_old_hash_subject PRIVATE -Wl,--hash-style=sysv)
lh_subject(narrow_subject narrow_subject.c)
target_compile_options(narrow_subject PRIVATE -m32 -ffreestanding -fno-stack-protector)
target_link_options(narrow_subject PRIVATE -m32 -nostdlib -static -Wl,--entry=wait_for_input)
lh_test(coverage LABEL e2e LIBRARIES test_cli NEEDS leakhound errand_subject static_subject
        elusive_subject own_malloc_subject own_malloc_old_hash_subject narrow_subject)
lh_test(unprobed LABEL e2e LIBRARIES test_cli NEEDS leakhound errand_subject elusive_subject)
lh_subject(hoarder_subject hoarder_subject.c)
lh_test(counters LABEL e2e LIBRARIES test_cli lh_collect NEEDS leakhound hoarder_subject)

# Two releases of a library, each with a build-id and without.
foreach(release IN ITEMS first second)
  foreach(id IN ITEMS sha1 none)
    add_library(shelf_${release}_${id} MODULE shelf_library.c)
    target_compile_definitions(shelf_${release}_${id} PRIVATE FILL_SHELF=fill_${release}_shelf)
    target_compile_options(shelf_${release}_${id} PRIVATE -fno-sanitize=all)
    target_link_options(shelf_${release}_${id} PRIVATE -fno-sanitize=all -Wl,--build-id=${id})
    list(APPEND shelves shelf_${release}_${id})
  endforeach()
endforeach()
lh_test(confined LABEL e2e LIBRARIES test_cli
        NEEDS leakhound errand_subject elusive_subject ${shelves})
lh_test(switching LABEL e2e LIBRARIES test_cli NEEDS leakhound depot_subject)

# Two releases of one program, and a library that both use.
add_library(tariff SHARED tariff_library.c)
target_compile_options(tariff PRIVATE -fno-sanitize=all)
target_link_options(tariff PRIVATE -fno-sanitize=all)
foreach(release IN ITEMS 1 2)
  lh_subject(till${release}_subject till_subject.c)
  target_compile_definitions(till${release}_subject PRIVATE RELEASE=${release})
  target_link_libraries(till${release}_subject PRIVATE tariff)
endforeach()
lh_test(comparing LABEL e2e LIBRARIES test_cli
        NEEDS leakhound errand_subject till1_subject till2_subject)
