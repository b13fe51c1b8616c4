// Drop-ins as systemd itself reads them, in a folder of the test's own.
#include <unistd.h>

#include "agent/control/drop_in.h"
#include "base/file.h"
#include "tests/support/child.h"
#include "tests/support/fake_manager.h"

#define PROBE "/opt/100%/libleakhound.so"

static struct systemd systemd;
static struct unit_facts facts;
static struct drop_in shop;

static char *write_file(const char *name, const char *text)
{
    char *path = test_text("%s/%s", systemd.unit_folder, name);
    assert_ok(lh_file_replace(path, lh_bytes_of_text(text), 0644));
    return path;
}

static const char *read_file(const char *name)
{
    struct lh_bytes bytes;
    assert_ok(
        lh_file_read(test_arena(), test_text("%s/%s", systemd.unit_folder, name), LH_MIB, &bytes));
    return (const char *)bytes.data;
}

static int set_up(LH_UNUSED void **state)
{
    systemd = (struct systemd){test_folder(), "true"};
    facts = (struct unit_facts){0};
    shop = (struct drop_in){.unit = "shop.service",
                            .service = "a \"b\" \\ %n $c é",
                            .address = "",
                            .sample_bytes = 4096,
                            .until_unix_ms = INT64_C(1900000000000)};
    write_file("shop.service", "[Service]\nExecStart=/bin/true\n");
    return 0;
}

/// At this level of logging, systemd-analyze prints the unit as it has understood it.
static const char *understood(void)
{
    require_systemd_analyze();
    const char *const *verify = WORDS("/usr/bin/systemd-analyze", "verify", "--man=no",
                                      test_text("%s/shop.service", systemd.unit_folder));
    struct child plain = child_run(verify, (struct child_options){0});
    assert_lacks(child_errors(&plain), "zz-leakhound");
    assert_int_equal(plain.status, 0);
    struct child dump =
        child_run(verify, (struct child_options){.environment = WORDS("SYSTEMD_LOG_LEVEL=debug")});
    return child_output(&dump);
}

TEST(systemd_reads_every_value_as_it_was_meant)
{
    assert_ok(systemd_split(test_arena(), "A=1 \"LD_PRELOAD=/a.so /old/libleakhound.so:/b.so\"",
                            &facts.environment));
    assert_ok(drop_in_install(&systemd, &shop, PROBE, &facts));
    write_file("shop.service.d/override.conf", "[Service]\nEnvironment=LD_PRELOAD=/a.so\n");
    const char *unit = understood();
    assert_contains(unit, "Environment: LD_PRELOAD=" PROBE ":/a.so:/b.so\n");
    assert_contains(unit, test_text("Environment: LEAKHOUND_SERVICE=%s\n", shop.service));
    assert_contains(unit, "Environment: LEAKHOUND_SAMPLE_BYTES=4096\n");
    assert_contains(unit, "Environment: LEAKHOUND_UNTIL=1900000000\n");
    assert_lacks(unit, "LEAKHOUND_FOLLOW_EXEC");
    struct drop_in alone = shop;
    alone.no_follow_exec = true;
    assert_ok(drop_in_install(&systemd, &alone, PROBE, &facts));
    assert_contains(understood(), "Environment: LEAKHOUND_FOLLOW_EXEC=0\n");
}

TEST(a_preload_from_an_environment_file_is_kept_by_a_later_one)
{
    write_file("1.env", "LD_PRELOAD=/stale.so\n");
    write_file("2.env", "# LD_PRELOAD=/no.so\n LD_PRELOAD='/usr/$LIB/je.so /c.so'\r\n");
    assert_true(LH_PUSH(test_arena(), &facts.environment_files, "/no/such"));
    assert_true(LH_PUSH(test_arena(), &facts.environment_files,
                        test_text("%s/*.env", systemd.unit_folder)));
    assert_ok(drop_in_install(&systemd, &shop, PROBE, &facts));
    assert_string_equal(read_file("shop.service.d/zz-leakhound.env"),
                        "LD_PRELOAD=\"" PROBE ":/usr/\\$LIB/je.so:/c.so\"\n");
    assert_contains(understood(), test_text("EnvironmentFile: -%s/shop.service.d/zz-leakhound.env",
                                            systemd.unit_folder));
    assert_ok(drop_in_remove(&systemd, shop.unit));
    assert_int_not_equal(access(test_text("%s/shop.service.d", systemd.unit_folder), F_OK), 0);
}

TEST(each_agent_reads_back_its_own)
{
    struct drop_in other = {.unit = "mail.service", .service = "mail", .address = "/a b"};
    assert_ok(drop_in_install(&systemd, &shop, PROBE, &facts));
    assert_ok(drop_in_install(&systemd, &other, PROBE, &facts));
    drop_ins list = {0};
    assert_ok(drop_in_list(&systemd, test_arena(), "", &list));
    assert_int_equal(list.count, 1);
    assert_string_equal(list.items[0].service, shop.service);
    assert_int_equal(list.items[0].sample_bytes, shop.sample_bytes);
    assert_int_equal(list.items[0].until_unix_ms, shop.until_unix_ms);
    assert_ok(drop_in_list(&systemd, test_arena(), "/a b", &list));
    assert_int_equal(list.count, 2);
    assert_string_equal(list.items[1].unit, "mail.service");
}

TEST(a_reload_that_fails_leaves_the_files_as_they_were)
{
    struct systemd broken = {systemd.unit_folder, "false"};
    struct drop_in found;
    assert_fails(drop_in_install(&broken, &shop, PROBE, &facts), LH_FAILED, "daemon-reload");
    assert_fails(drop_in_read(&systemd, test_arena(), shop.unit, &found), LH_NOT_FOUND, "shop");
    assert_ok(drop_in_install(&systemd, &shop, PROBE, &facts));
    const char *before = read_file("shop.service.d/zz-leakhound.conf");
    shop.sample_bytes = 1;
    assert_fails(drop_in_install(&broken, &shop, PROBE, &facts), LH_FAILED, "daemon-reload");
    assert_fails(drop_in_remove(&broken, shop.unit), LH_FAILED, "daemon-reload");
    assert_string_equal(read_file("shop.service.d/zz-leakhound.conf"), before);
}

TEST(a_template_stands_for_its_instances_only)
{
    assert_true(systemd_unit_is("web@1.service", "web@.service"));
    assert_false(systemd_unit_is("web2@1.service", "web@.service"));
    assert_false(systemd_unit_is("web@12.service", "web@1.service"));
}

TEST(a_program_with_a_sanitizer_still_starts_and_keeps_its_own_options)
{
    static const char *const environments[][2] = {
        {"A=1", ""},
        {"ASAN_OPTIONS=a=1", ":a=1"},
        {"ASAN_OPTIONS=verify_asan_link_order=0:a=1", ":a=1"}};
    for (size_t i = 0; i < LH_COUNT(environments); i++) {
        facts.environment.count = 0;
        assert_ok(systemd_split(test_arena(), environments[i][0], &facts.environment));
        assert_ok(drop_in_install(&systemd, &shop, PROBE, &facts));
        assert_contains(
            read_file("shop.service.d/zz-leakhound.conf"),
            test_text("\"ASAN_OPTIONS=verify_asan_link_order=0%s\"\n", environments[i][1]));
    }
    assert_true(LH_PUSH(test_arena(), &facts.environment_files,
                        write_file("env", "ASAN_OPTIONS=b=2 c=3\n")));
    assert_ok(drop_in_install(&systemd, &shop, PROBE, &facts));
    assert_string_equal(read_file("shop.service.d/zz-leakhound.env"),
                        "ASAN_OPTIONS=\"verify_asan_link_order=0:b=2 c=3\"\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(systemd_reads_every_value_as_it_was_meant, set_up),
        cmocka_unit_test_setup(a_preload_from_an_environment_file_is_kept_by_a_later_one, set_up),
        cmocka_unit_test_setup(each_agent_reads_back_its_own, set_up),
        cmocka_unit_test_setup(a_reload_that_fails_leaves_the_files_as_they_were, set_up),
        cmocka_unit_test_setup(a_template_stands_for_its_instances_only, set_up),
        cmocka_unit_test_setup(a_program_with_a_sanitizer_still_starts_and_keeps_its_own_options,
                               set_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
