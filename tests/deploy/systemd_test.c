// The installed units as systemd reads them. `./dev prove fleet` also runs them.
#include "agent/control/drop_in.h"
#include "base/file.h"
#include "tests/deploy/installed.h"
#include "tests/support/child.h"
#include "tests/support/fake_manager.h"

static char *tree;

static int set_up(LH_UNUSED void **state)
{
    tree = installed_tree(NULL, "", test_text("%s/100%% my tools", test_folder()));
    return 0;
}

static char *unit_of(const char *daemon)
{
    return test_text("%s/lib/systemd/system/leakhound-%s.service", tree, daemon);
}

static char *read_file(const char *path)
{
    struct lh_bytes bytes;
    assert_ok(lh_file_read(test_arena(), path, LH_MIB, &bytes));
    return (char *)bytes.data;
}

/// It only warns of an unknown key or value, so it must also be silent.
static void verify(const char *daemon)
{
    require_systemd_analyze();
    if (!strstr(child_succeed(WORDS("systemd-analyze", "--help")), "--recursive-errors")) {
        print_message("this systemd is older than 250\n");
        skip();
    }
    struct child analyze = child_run(
        WORDS("systemd-analyze", "verify", "--man=no", "--recursive-errors=no", unit_of(daemon)),
        (struct child_options){0});
    assert_string_equal(child_errors(&analyze), "");
    assert_int_equal(analyze.status, 0);
}

/// In tenths; a unit with no sandbox has 96.
static void assert_exposure_at_most(const char *daemon, const char *most)
{
    child_succeed(WORDS("systemd-analyze", "security", "--offline=yes", "--threshold", most,
                        unit_of(daemon)));
}

TEST(the_units_are_valid_and_confined)
{
    verify("agent");
    verify("server");
    assert_exposure_at_most("agent", "40");
    assert_exposure_at_most("server", "20");
}

TEST(the_agents_unit_is_valid_with_its_drop_ins)
{
    child_succeed(WORDS("cp", "-R", test_text("%s/share/leakhound/drop-ins", tree),
                        test_text("%s.d", unit_of("agent"))));
    verify("agent");
}

TEST(the_agents_sandbox_hides_nothing_that_it_watches)
{
    char *unit = read_file(unit_of("agent"));
    for (const char *const *key =
             WORDS("User", "DynamicUser", "ProtectProc", "ProcSubset", "PrivateUsers",
                   "PrivateNetwork", "PrivateDevices", "ProtectKernelLogs", "RestrictSUIDSGID");
         *key; key++)
        assert_lacks(unit, test_text("\n%s=", *key));
}

TEST(a_staged_unit_names_the_prefix_and_not_the_stage)
{
    char *staged = installed_tree("agent", test_folder(), "/usr");
    assert_contains(read_file(test_text("%s/lib/systemd/system/leakhound-agent.service", staged)),
                    "\nExecStart=\"/usr/bin/leakhound-agent\"\n");
}

static void enable(const struct systemd *systemd, char *unit, const char *probe,
                   const struct unit_facts *facts)
{
    struct drop_in drop_in = {.unit = unit, .service = "shop", .address = "", .sample_bytes = 1};
    assert_ok(drop_in_install(systemd, &drop_in, probe, facts));
}

TEST(disable_units_undoes_what_the_agent_wrote_and_names_what_people_did)
{
    char *own = installed_tree("agent", "", test_text("%s/100%%", test_folder()));
    const char *probe = test_text("%s/lib/libleakhound.so", own), *folder = test_folder();
    struct systemd systemd = {(char *)folder, "true"};
    char *variables = test_text("%s/variables", test_folder());
    assert_ok(lh_file_replace(variables, lh_bytes_of_text("LD_PRELOAD=libjemalloc.so.2\n"), 0644));
    struct unit_facts plain = {0}, with_file = {0};
    assert_true(LH_PUSH(test_arena(), &with_file.environment_files, variables));
    enable(&systemd, "linked.service", probe, &plain);
    child_succeed(WORDS("sh", "-c",
                        "cd \"$0\" && mv linked.service.d real && ln -s real linked.service.d",
                        folder));
    enable(&systemd, "plain.service", probe, &plain);
    enable(&systemd, "with-file@.service", probe, &with_file);
    enable(&systemd, "by-hand.service", probe, &plain);
    enable(&systemd, "foreign.service", test_text("/opt%s", probe), &plain);
    char *by_hand = test_text("%s/by-hand.service.d/override.conf", folder);
    assert_ok(lh_file_replace(by_hand, lh_bytes_of_text(probe), 0644));

    struct child disable =
        child_run(WORDS(test_text("%s/libexec/leakhound/disable-units", own), folder),
                  (struct child_options){0});
    assert_int_equal(disable.status, 0);
    assert_contains(child_output(&disable), "with-file@.service will start without the probe");
    assert_contains(child_errors(&disable), test_text("%s still names", by_hand));
    assert_string_equal(child_succeed(WORDS("sh", "-c", "cd \"$0\" && echo * */*", folder)),
                        "by-hand.service.d foreign.service.d linked.service.d real "
                        "by-hand.service.d/override.conf foreign.service.d/zz-leakhound.conf\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_units_are_valid_and_confined),
        cmocka_unit_test(the_agents_unit_is_valid_with_its_drop_ins),
        cmocka_unit_test(the_agents_sandbox_hides_nothing_that_it_watches),
        cmocka_unit_test(a_staged_unit_names_the_prefix_and_not_the_stage),
        cmocka_unit_test(disable_units_undoes_what_the_agent_wrote_and_names_what_people_did),
    };
    return cmocka_run_group_tests(tests, set_up, NULL);
}
