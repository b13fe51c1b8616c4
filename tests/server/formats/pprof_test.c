#include "proto/pb.h"
#include "server/formats/pprof.pb-c.h"
#include "tests/server/formats/profile_checks.h"

enum { PERIOD = 524288 };

static int64_t text(Pprof__Profile *profile, const char *string)
{
    assert_true(LH_PB_ADD(test_arena(), profile, strings, (char *)string));
    return (int64_t)profile->n_strings - 1;
}

#define NEW(type) lh_pb_new(test_arena(), &pprof__##type##__descriptor)
#define ADD(message, field, value) assert_true(LH_PB_ADD(test_arena(), message, field, value))

static Pprof__Column *column(Pprof__Profile *profile, const char *name, const char *unit)
{
    Pprof__Column *made = NEW(column);
    LH_PB_SET(made, name, text(profile, name));
    LH_PB_SET(made, unit, text(profile, unit));
    return made;
}

static void add_line(Pprof__Profile *profile, Pprof__Location *location, const char *name)
{
    Pprof__Function *function = NEW(function);
    Pprof__Line *line = NEW(line);
    LH_PB_SET(function, id, 100 + profile->n_functions);
    LH_PB_SET(function, name, text(profile, name));
    LH_PB_SET(line, function_id, function->id);
    LH_PB_SET(line, number, 7);
    ADD(profile, functions, function);
    ADD(location, lines, line);
}

/// A column for each name, and one sample with these values: an inlined pair, called from an
/// address that has no name.
static Pprof__Profile *profile_of(const char *const names[2], int64_t first, int64_t second)
{
    Pprof__Profile *profile = NEW(profile);
    text(profile, "");
    Pprof__Mapping *mapping = NEW(mapping);
    LH_PB_SET(mapping, id, 9);
    LH_PB_SET(mapping, start, 0x401000);
    LH_PB_SET(mapping, end, 0x402000);
    LH_PB_SET(mapping, file_offset, 0x1000);
    LH_PB_SET(mapping, path, text(profile, "/opt/shop"));
    LH_PB_SET(mapping, build_id, text(profile, "5f3a"));
    ADD(profile, mappings, mapping);
    Pprof__Sample *sample = NEW(sample);
    for (uint64_t i = 0; i < 2; i++) {
        Pprof__Location *location = NEW(location);
        LH_PB_SET(location, id, 50 - i);
        LH_PB_SET(location, mapping_id, mapping->id);
        LH_PB_SET(location, address, 0x401100 + i);
        ADD(profile, locations, location);
        ADD(sample, location_ids, location->id);
        ADD(sample, values, i ? second : first);
        ADD(profile, columns,
            column(profile, names[i], strstr(names[i], "space") ? "bytes" : "count"));
    }
    add_line(profile, profile->locations[0], "grow");
    add_line(profile, profile->locations[0], "put");
    ADD(profile, samples, sample);
    profile->period_type = column(profile, "space", "bytes");
    LH_PB_SET(profile, period, PERIOD);
    return profile;
}

#define COLUMNS(...) ((const char *const[]){__VA_ARGS__})

static Pprof__Profile *usual(void)
{
    return profile_of(COLUMNS("inuse_objects", "inuse_space"), 3, 96);
}

static struct lh_bytes packed(const Pprof__Profile *profile)
{
    struct lh_bytes bytes;
    assert_ok(lh_pb_pack(test_arena(), &profile->base, &bytes));
    return bytes;
}

#define FLEET_OF(profile)                                                                          \
    LH_AUTO(lh_fleet_deinit) struct lh_fleet fleet = {0};                                          \
    const char *warnings;                                                                          \
    assert_ok(read_bytes(packed(profile), (struct hints){0}, &fleet, &warnings))

TEST(a_profile_gives_its_frames_time_and_program)
{
    Pprof__Profile *profile = usual();
    LH_PB_SET(profile, time_unix_ns, 1790000000123456789);
    FLEET_OF(profile);
    assert_string_equal(frames_of(&fleet, 96), "grow:7* put:7 shop+401101");
    assert_string_equal(stack_of(&fleet, 96)->frames[2].module_id, "5f3a");
    assert_int_equal(only_snapshot(&fleet)->time_unix_ms, 1790000000123);
    assert_string_equal(fleet.processes.items->service, "shop");
    assert_string_equal(warnings, "");
}

TEST(an_offset_that_may_not_be_the_elf_address_gets_no_build_id)
{
    Pprof__Profile *profile = usual();
    profile->mappings[0]->start += 0x550000000000;
    profile->mappings[0]->end += 0x550000000000;
    profile->locations[1]->address += 0x550000000000;
    FLEET_OF(profile);
    assert_int_equal(stack_of(&fleet, 96)->frames[2].offset, 0x1101);
    assert_null(stack_of(&fleet, 96)->frames[2].module_id);
}

TEST(columns_are_chosen_by_name)
{
    static const struct {
        const char *names[2];
        int64_t bytes, count;
    } cases[] = {{{"inuse_space", "inuse_objects"}, 30, 20},
                 {{"objects", "space"}, 20, 30},
                 {{"alloc_space", "inuse_space"}, 20, 0},
                 {{"inuse_space", "alloc_objects"}, 30, 0}};
    for (size_t i = 0; i < LH_COUNT(cases); i++) {
        FLEET_OF(profile_of(cases[i].names, 30, 20));
        assert_int_equal(row_of(&fleet, cases[i].bytes)->live_count, cases[i].count);
    }
}

TEST(samples_are_worked_back_from_the_period)
{
    // Three samples of 512 KiB, as Go scales them: 4.7 blocks, rounded down.
    Pprof__Profile *profile = profile_of(COLUMNS("inuse_objects", "inuse_space"), 4, 2488234);
    Pprof__Label *label = NEW(label);
    LH_PB_SET(label, key, text(profile, "bytes"));
    LH_PB_SET(label, number, PERIOD);
    ADD(profile->samples[0], labels, label);
    FLEET_OF(profile);
    assert_int_equal(row_of(&fleet, 2488234)->samples, 3);
    assert_int_equal(only_snapshot(&fleet)->sample_bytes, PERIOD);
}

TEST(a_profile_over_a_span_of_time_gets_a_warning)
{
    Pprof__Profile *profile = usual();
    LH_PB_SET(profile, duration_ns, 30000000000);
    FLEET_OF(profile);
    assert_contains(warnings, "covers 30 s");
}

TEST(what_is_no_heap_profile_is_explained)
{
    assert_fails(read_and_drop(packed(profile_of(COLUMNS("samples", "cpu"), 1, 1))), LH_UNSUPPORTED,
                 "this is a CPU profile (its columns: samples/count, cpu/count)");
    assert_fails(read_and_drop(packed(profile_of(COLUMNS("alloc_objects", "alloc_space"), 1, 1))),
                 LH_UNSUPPORTED, "not what is still live");
    assert_fails(read_and_drop(packed(profile_of(COLUMNS("objects", "space"), -1, -8))),
                 LH_UNSUPPORTED, "difference of two profiles");
    static const uint64_t old_cpu_profile[] = {0, 3, 0, 10000, 0};
    assert_fails(
        read_and_drop((struct lh_bytes){(const void *)old_cpu_profile, sizeof old_cpu_profile}),
        LH_UNSUPPORTED, "CPU profile of gperftools");
}

#define assert_damage_is_found(damage, code, words)                                                \
    do {                                                                                           \
        Pprof__Profile *profile = usual();                                                         \
        (damage);                                                                                  \
        assert_fails(read_and_drop(packed(profile)), code, words);                                 \
    } while (0)

TEST(damage_is_refused)
{
    assert_damage_is_found(profile->samples[0]->n_values = 1, LH_MALFORMED,
                           "1 value for 2 columns");
    assert_damage_is_found(profile->samples[0]->location_ids[0] = 3, LH_MALFORMED, "no location 3");
    assert_damage_is_found(profile->samples[0]->values[1] = INT64_MAX, LH_LIMIT, "1 PiB");
    assert_damage_is_found(profile->functions[1]->name = -1, LH_MALFORMED, "Function 2 of");
    assert_damage_is_found(profile->n_functions = 1, LH_MALFORMED, "no function 101");
    assert_damage_is_found(profile->locations[1]->id = 50, LH_MALFORMED, "another has its id");
    struct lh_bytes cut = packed(usual());
    cut.len--;
    assert_fails(read_and_drop(cut), LH_MALFORMED, "cut short");
}

TEST(a_small_file_cannot_ask_for_endless_memory)
{
    enum { NAME_BYTES = 4000, STACKS = 400, DEPTH = 512 };
    Pprof__Profile *profile = usual();
    int64_t name = text(profile, test_text("%*s", NAME_BYTES, "f"));
    for (size_t i = 0; i < profile->n_functions; i++) {
        profile->functions[i]->name = name;
        LH_PB_SET(profile->functions[i], file, name);
    }
    for (size_t i = 0; i < STACKS; i++) {
        Pprof__Sample *sample = NEW(sample);
        sample->values = profile->samples[0]->values;
        sample->n_values = profile->n_columns;
        for (size_t j = 0; j < DEPTH; j++)
            ADD(sample, location_ids, profile->locations[i == j]->id);
        ADD(profile, samples, sample);
    }
    assert_fails(read_and_drop(packed(profile)), LH_LIMIT, "stacks would take more than");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_profile_gives_its_frames_time_and_program),
        cmocka_unit_test(an_offset_that_may_not_be_the_elf_address_gets_no_build_id),
        cmocka_unit_test(columns_are_chosen_by_name),
        cmocka_unit_test(samples_are_worked_back_from_the_period),
        cmocka_unit_test(a_profile_over_a_span_of_time_gets_a_warning),
        cmocka_unit_test(what_is_no_heap_profile_is_explained),
        cmocka_unit_test(damage_is_refused),
        cmocka_unit_test(a_small_file_cannot_ask_for_endless_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
