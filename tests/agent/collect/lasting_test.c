#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "agent/collect/lasting.h"
#include "tests/support/check.h"

enum { BLOCK_BYTES = 96 * LH_KIB }; // too small for malloc to give it a mapping of its own

static uint8_t byte_at(size_t offset)
{
    return (uint8_t)(offset % 251 + 1);
}

static uint8_t *fill(uint8_t *block, size_t bytes)
{
    assert_non_null(block);
    for (size_t i = 0; i < bytes; i++)
        block[i] = byte_at(i);
    return block;
}

static void assert_filled(const uint8_t *block, size_t bytes)
{
    assert_non_null(block);
    size_t same = 0;
    while (same < bytes && block[same] == byte_at(same))
        same++;
    assert_int_equal(same, bytes);
}

static bool is_resident(uintptr_t address)
{
    unsigned char state = 0;
    uintptr_t page = address - address % (uintptr_t)sysconf(_SC_PAGESIZE);
    return mincore((void *)page, 1, &state) == 0 && state % 2;
}

TEST(a_block_that_moves_leaves_no_pages_behind)
{
    if (sysconf(_SC_PAGESIZE) > BLOCK_BYTES / 4)
        skip();
    uint8_t *block = fill(lasting_resize(NULL, 0, BLOCK_BYTES), BLOCK_BYTES);
    uint8_t *neighbour = fill(malloc(BLOCK_BYTES), BLOCK_BYTES);
    uintptr_t middle = (uintptr_t)block + BLOCK_BYTES / 2;
    assert_true(is_resident(middle));
    block = lasting_resize(block, BLOCK_BYTES, BLOCK_BYTES + LH_KIB);
    assert_false(is_resident(middle));
    assert_filled(block, BLOCK_BYTES);
    assert_filled(neighbour, BLOCK_BYTES);
    free(block);
    free(neighbour);
}

TEST(blocks_of_any_size_keep_their_bytes_and_spare_their_neighbours)
{
    for (size_t bytes = 1; bytes < 5 * (size_t)BLOCK_BYTES; bytes += bytes / 8 + 1) {
        uint8_t *before = fill(malloc(bytes), bytes);
        uint8_t *block = fill(lasting_resize(NULL, 0, bytes), bytes);
        uint8_t *after = fill(malloc(bytes), bytes);
        assert_filled(block = lasting_resize(block, bytes, 2 * bytes), bytes);
        assert_filled(block = lasting_resize(block, bytes / 2 + 1, bytes / 2 + 1), bytes / 2 + 1);
        assert_filled(before, bytes);
        assert_filled(after, bytes);
        free(before);
        free(block);
        free(after);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_block_that_moves_leaves_no_pages_behind),
        cmocka_unit_test(blocks_of_any_size_keep_their_bytes_and_spare_their_neighbours),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
