// The Debian packages' own scripts, as `dpkg --root --force-script-chrootless` runs them. They run
// as nobody, so that one which strays from its root can harm nothing.
#include <sys/stat.h>
#include <unistd.h>

#include "agent/control/drop_in.h"
#include "base/file.h"
#include "tests/deploy/installed.h"
#include "tests/support/child.h"

#define PROBE "/usr/lib/libleakhound.so"

static char *root;

static char *in_root(const char *script)
{
    return child_succeed(WORDS("sh", "-ec", test_text("cd \"$0\"; %s", script), root));
}

static int set_up(LH_UNUSED void **state)
{
    char *folder = test_folder();
    assert_int_equal(chmod(folder, 0755), 0);
    root = test_text("%s/a root", folder);
    installed_tree("agent", root, "/usr");
    child_succeed(WORDS("cp", "-R", test_text("%s/deploy/debian", SOURCE_FOLDER), root));
    in_root("mkdir -p etc/leakhound var/lib/dpkg");
    return 0;
}

static struct child run_script(const char *name, const char *action)
{
    in_root("[ $(id -u) != 0 ] || chown -hR 65534:65534 ..");
    const char *const *environment =
        WORDS(test_text("DPKG_ROOT=%s", root), test_text("DPKG_ADMINDIR=%s/var/lib/dpkg", root));
    struct child script =
        child_run(WORDS("sh", test_text("%s/debian/leakhound-%s", root, name), action),
                  (struct child_options){environment, .as_nobody = true});
    if (script.status)
        fail_msg("%s: %s", name, child_errors(&script));
    return script;
}

/// Gives the drop-in's path.
static char *enable_in(const char *unit_folder)
{
    struct systemd systemd = {test_text("%s%s", root, unit_folder), "true"};
    child_succeed(WORDS("mkdir", "-p", systemd.unit_folder));
    struct drop_in drop_in = {
        .unit = "shop.service", .service = "shop", .address = "", .sample_bytes = 1};
    assert_ok(drop_in_install(&systemd, &drop_in, PROBE, &(struct unit_facts){0}));
    return test_text("%s/shop.service.d/zz-leakhound.conf", systemd.unit_folder);
}

TEST(removal_undoes_enable_in_systemds_folders_and_in_no_other_root)
{
    char *usual = enable_in("/etc/systemd/system");
    char *unusual = enable_in("/etc/systemd/system.control");
    char *outside = enable_in("/../outside");
    in_root("ln -s \"$PWD/../outside/shop.service.d\" etc/systemd/system/linked.service.d\n"
            "echo LD_PRELOAD=" PROBE " >etc/environment");
    struct child removal = run_script("agent.prerm", "remove");
    assert_int_not_equal(access(usual, F_OK), 0);
    assert_int_not_equal(access(unusual, F_OK), 0);
    assert_int_equal(access(outside, F_OK), 0);
    assert_contains(child_errors(&removal), "a root/etc/environment still names " PROBE);
}

TEST(removal_undoes_enable_in_the_folder_that_the_config_names)
{
    static const char *const writers[] = {
        "printf '#unit-folder = /old\\nunit-folder = /srv/my units#1 # why'",
        "printf '[agent]\\r\\n  Unit_Folder: \"/srv/my units#1\" ; why\\r\\n'",
        "echo \"--unit-folder='/srv/my units#1'\"",
        "echo 'unit folder = “/srv/my units#1”' | iconv -f UTF-8 -t UTF-16",
    };
    char *unnamed = enable_in("/old");
    for (size_t i = 0; i < LH_COUNT(writers); i++) {
        char *drop_in = enable_in("/srv/my units#1");
        in_root(
            test_text("%s >etc/leakhound/agent.conf\n"
                      "usr/bin/leakhound-agent --check-config --config etc/leakhound/agent.conf",
                      writers[i]));
        struct child removal = run_script("agent.prerm", "remove");
        assert_string_equal(child_errors(&removal), "");
        assert_int_not_equal(access(drop_in, F_OK), 0);
    }
    assert_int_equal(access(unnamed, F_OK), 0);
}

TEST(a_purge_deletes_the_agents_state_and_keeps_the_servers)
{
    in_root("cd var/lib; mkdir -p leakhound/agent leakhound/server\n"
            "touch leakhound/agent/key leakhound/server/key");
    run_script("agent.postrm", "purge");
    struct child purge = run_script("server.postrm", "purge");
    assert_contains(child_output(&purge), test_text("kept %s/var/lib/leakhound/server", root));
    assert_string_equal(in_root("ls var/lib/leakhound; rm var/lib/leakhound/server/key"),
                        "server\n");
    run_script("server.postrm", "purge");
    assert_string_equal(in_root("ls var/lib"), "dpkg\n");
}

TEST(the_servers_files_go_to_the_user_that_the_root_knows)
{
    unsigned user = geteuid() ? geteuid() : 65534, group = geteuid() ? getegid() : 65534;
    in_root(test_text("echo leakhound:x:%u:%u::/:/bin/false >etc/passwd\n"
                      "echo leakhound:x:%u: >etc/group; touch etc/leakhound/server.conf",
                      user, group, group));
    run_script("server.postinst", "configure");
    assert_string_equal(
        in_root("stat -c '%u %g %a' var/lib/leakhound/server etc/leakhound/server.conf"),
        test_text("%1$u %2$u 700\n%1$u %2$u 640\n", user, group));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(removal_undoes_enable_in_systemds_folders_and_in_no_other_root,
                               set_up),
        cmocka_unit_test_setup(removal_undoes_enable_in_the_folder_that_the_config_names, set_up),
        cmocka_unit_test_setup(a_purge_deletes_the_agents_state_and_keeps_the_servers, set_up),
        cmocka_unit_test_setup(the_servers_files_go_to_the_user_that_the_root_knows, set_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
