#include "server/analysis/frames.h"
#include "server/analysis/identity/renaming.h"
#include "tests/support/check.h"

#define AT(address, ...)                                                                           \
    {                                                                                              \
        .module = "shop", .offset = (address), .has_offset = true, __VA_ARGS__                     \
    }

static const struct lh_frame bare[] = {AT(0x10, ), AT(0x20, )};
static const struct lh_frame named[] = {
    AT(0x10, .function = "grow", .line = 3, .inlined = true),
    AT(0x10, .function = "push", .line = 9),
    AT(0x20, .function = "remember", .line = 20, .inlined = true),
    AT(0x20, .function = "open_session", .line = 31)};

/// The finding is blamed on its last frame.
static const Lh__Finding *renamed_by(struct lh_stack had, struct lh_stack now)
{
    Lh__Finding finding = LH__FINDING__INIT;
    assert_ok(frames_export(test_arena(), &had, &finding.frames, &finding.n_frames));
    finding.blame = had.depth - 1;
    LH_AUTO(lh_fleet_deinit) struct lh_fleet fleet = {0};
    assert_true(lh_map_put(&fleet.stacks, 1, &now) && lh_map_put(&fleet.stacks, 2, NULL));
    const Lh__Finding *renamed;
    assert_ok(finding_renamed(test_arena(), &fleet, &finding, &renamed));
    return renamed;
}

#define STACK(array, count) ((struct lh_stack){.frames = (array), .depth = (count)})

TEST(blame_stays_at_its_address_when_inlined_frames_appear)
{
    const Lh__Finding *renamed = renamed_by(STACK(bare, 2), STACK(named, 4));
    assert_int_equal(renamed->n_frames, 4);
    assert_string_equal(renamed->frames[renamed->blame]->function, "open_session");
}

TEST(other_addresses_and_poorer_names_change_nothing)
{
    assert_null(renamed_by(STACK(bare, 2), STACK(named, 2)));
    assert_null(renamed_by(STACK(bare, 1), STACK(named, 4)));
    assert_null(renamed_by(STACK(bare, 1), STACK(named + 2, 2)));
    assert_null(renamed_by(STACK(named, 4), STACK(bare, 2)));
    assert_null(renamed_by(STACK(named, 4), STACK(named, 4)));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(blame_stays_at_its_address_when_inlined_frames_appear),
        cmocka_unit_test(other_addresses_and_poorer_names_change_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
