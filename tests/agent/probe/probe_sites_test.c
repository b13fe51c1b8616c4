// What the probe encodes, the agent decodes. The tests share one table of sites, and fill it.
#include <sys/mman.h>
#include <unistd.h>

#include "agent/collect/ledger_frames.h"
#include "agent/probe/modules.h"
#include "agent/probe/sites.h"
#include "agent/probe/stacks.h"
#include "agent/probe/system.h"
#include "base/file.h"
#include "tests/support/check.h"

enum { PLACE_COUNT = 4 * LEDGER_MAX_SITES, HIDDEN_PLACE = PLACE_COUNT - 1 };

/// Any address in a file will do for a call site.
static const char places[PLACE_COUNT] = {1};

#define IN_NO_FILE UINT64_C(0x7000000000)

static struct ledger {
    struct ledger_header header;
    char unused[LEDGER_RECORDS_OFFSET - sizeof(struct ledger_header)];
    struct ledger_module module;
    uint64_t module_offset, sites[LEDGER_MAX_SITES];
} * ledger;

static const struct lh_module program = {"deadbeef", "/bin/shop"};
static struct ledger_frames frames;
static size_t next_place;
static uint64_t draws;

static const struct lh_module *identify(LH_UNUSED void *context, LH_UNUSED const char *path,
                                        LH_UNUSED struct lh_bytes build_id)
{
    return &program;
}

static int set_up(LH_UNUSED void **state)
{
    system_start();
    image_start();
    sites_hide((struct address_range){(uintptr_t)&places[HIDDEN_PLACE], 1});
    frames =
        (struct ledger_frames){.fd = memfd_create("ledger", MFD_CLOEXEC), .identify = identify};
    assert_int_equal(ftruncate(frames.fd, sizeof *ledger), 0);
    ledger = mmap(NULL, sizeof *ledger, PROT_READ | PROT_WRITE, MAP_SHARED, frames.fd, 0);
    assert_true(ledger != MAP_FAILED);
    ledger->module_offset = offsetof(struct ledger, module);
    ledger->header.modules = (struct ledger_list){1, {offsetof(struct ledger, module_offset)}};
    for (uint32_t extent = 0, first = 0; first < LEDGER_MAX_SITES;
         first += ledger_extent_entries(extent++))
        ledger->header.sites.extents[extent] =
            (uint32_t)(offsetof(struct ledger, sites) + first * sizeof *ledger->sites);
    return 0;
}

static int tear_down(LH_UNUSED void **state)
{
    ledger_frames_deinit(&frames);
    lh_close(&frames.fd);
    return munmap(ledger, sizeof *ledger);
}

static uintptr_t pc_at(size_t place)
{
    return (uintptr_t)&places[place] + 1;
}

static struct walk walk_of_new_sites(uint32_t depth)
{
    struct walk walk = {.depth = depth};
    for (size_t i = 0; i < depth; i++)
        walk.pcs[i] = pc_at(next_place++);
    return walk;
}

/// Checks that the stack comes back as it was. As in a real ledger, each site is copied only once.
static size_t words_for(const struct walk *walk)
{
    const struct ledger_stack *record = sites_encode(walk);
    for (uint32_t *count = &ledger->header.sites.count; *count < sites_count(); ++*count)
        ledger->sites[*count] = sites_get(*count + 1);
    struct lh_address addresses[LEDGER_MAX_DEPTH];
    struct lh_raw_stack stack = {0};
    assert_ok(ledger_frames_decode(&frames, record, addresses, &stack));
    size_t depth = 0;
    for (size_t i = 0; i < walk->depth; i++) {
        if (walk->pcs[i] == pc_at(HIDDEN_PLACE))
            continue;
        bool is_in_file = walk->pcs[i] - pc_at(0) < PLACE_COUNT;
        assert_true(depth < stack.depth);
        assert_ptr_equal(addresses[depth].module, is_in_file ? &program : NULL);
        assert_int_equal(addresses[depth++].offset,
                         walk->pcs[i] - 1 - (is_in_file ? modules_get(1)->bias : 0));
    }
    assert_int_equal(stack.depth, depth);
    assert_int_equal(stack.truncated, walk->truncated);
    return record->word_count;
}

/// Of old sites, new ones, generated code, hidden frames and recursion.
static void check_random_stacks(size_t count)
{
    while (count--) {
        struct walk walk = {.depth = 1 + (uint32_t)(lh_hash_mix(++draws) % LEDGER_MAX_DEPTH),
                            .truncated = count % 2};
        for (size_t i = 0; i < walk.depth; i++) {
            uint64_t random = lh_hash_mix(++draws), choice = random >> 8;
            uintptr_t pcs[] = {pc_at(choice % 4), pc_at(choice % HIDDEN_PLACE), pc_at(HIDDEN_PLACE),
                               IN_NO_FILE + choice % 64, i ? walk.pcs[i - 1] : pc_at(0)};
            walk.pcs[i] = pcs[random % LH_COUNT(pcs)];
        }
        words_for(&walk);
    }
}

TEST(a_chain_of_callers_takes_a_word_for_each_eight_frames_in_every_stack_that_shares_it)
{
    struct walk walk = walk_of_new_sites(48);
    assert_int_equal(words_for(&walk), 6);
    walk.pcs[0] = pc_at(next_place++);
    assert_int_equal(words_for(&walk), 6);
    walk.pcs[3] = pc_at(next_place++);
    assert_int_equal(words_for(&walk), 7);
    assert_int_equal(sites_count(), 50);
}

TEST(known_sites_in_any_order_take_a_word_each)
{
    struct walk walk = {.depth = 48};
    for (size_t i = 0; i < walk.depth; i++)
        walk.pcs[i] = pc_at(47 - i);
    assert_int_equal(words_for(&walk), 48);
}

TEST(a_stack_of_hidden_frames_is_empty)
{
    assert_int_equal(words_for(&(struct walk){.depth = 1, .pcs = {pc_at(HIDDEN_PLACE)}}), 0);
}

TEST(generated_code_leaves_half_of_the_table_to_files)
{
    check_random_stacks(100);
    for (size_t i = 0; i < LEDGER_MAX_SITES; i++)
        words_for(&(struct walk){.depth = 1, .pcs = {IN_NO_FILE + i}});
    assert_int_equal(sites_count(), LEDGER_MAX_SITES / 2);
}

TEST(a_full_table_loses_no_frame)
{
    check_random_stacks(2000);
    assert_int_equal(sites_count(), LEDGER_MAX_SITES);
    struct walk walk = {.depth = LEDGER_MAX_DEPTH};
    for (size_t i = 0; i < walk.depth; i++)
        walk.pcs[i] = 2 * IN_NO_FILE + i;
    assert_int_equal(words_for(&walk), LEDGER_MAX_STACK_WORDS);
}

/// No frames are compared, so only the hash keeps this from being taken for an earlier stack.
static void assert_is_new_and_found_again(struct walk *walk)
{
    const struct stack *stack = stacks_intern(walk, STACK_WHILE_HELD, NULL);
    assert_int_equal(stack->holders, 1);
    assert_ptr_equal(stacks_intern(walk, STACK_WHILE_HELD, NULL), stack);
}

TEST(recursions_that_differ_only_in_depth_order_or_library_are_different_stacks)
{
    struct walk walk = {0};
    while (walk.depth < LEDGER_MAX_DEPTH) {
        walk.pcs[walk.depth++] = pc_at(0);
        walk.native_depth = walk.depth;
        for (unsigned traits = 0; traits < 4; traits++) {
            walk.truncated = traits % 2;
            walk.libraries.marks = traits / 2;
            assert_is_new_and_found_again(&walk);
        }
    }
    for (size_t i = 0; i < walk.depth; i++) {
        for (size_t j = 0; j < walk.depth; j++) {
            walk.pcs[i] = pc_at(1);
            walk.pcs[j] = pc_at(2);
            assert_is_new_and_found_again(&walk);
            walk.pcs[i] = walk.pcs[j] = pc_at(0);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(
            a_chain_of_callers_takes_a_word_for_each_eight_frames_in_every_stack_that_shares_it),
        cmocka_unit_test(known_sites_in_any_order_take_a_word_each),
        cmocka_unit_test(a_stack_of_hidden_frames_is_empty),
        cmocka_unit_test(generated_code_leaves_half_of_the_table_to_files),
        cmocka_unit_test(a_full_table_loses_no_frame),
        cmocka_unit_test(
            recursions_that_differ_only_in_depth_order_or_library_are_different_stacks),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
