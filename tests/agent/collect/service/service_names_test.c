#include <signal.h>
#include <unistd.h>

#include "agent/collect/service/service.h"
#include "base/text.h"
#include "tests/support/child.h"

#define ID "3f4e8a9c1b2d3f4e8a9c1b2d3f4e8a9c1b2d3f4e8a9c1b2d3f4e8a9c1b2d0a1b"
#define POD "kubepods-burstable-pod9d1c2f6e_41aa_4c0b_8f55_0a1b2c3d4e5f.slice"
#define POD_FOLDER "pod9d1c2f6e-41aa-4c0b-8f55-0a1b2c3d4e5f"
#define IN_POD "0::/kubepods.slice/kubepods-burstable.slice/" POD "/cri-containerd-" ID ".scope\n"
#define AGENTS_UNIT "0::/system.slice/leakhound-agent.service\n"

static struct service_clues clues_of(const char *cgroups)
{
    return (struct service_clues){.group = control_group_parse(test_arena(), cgroups),
                                  .agents_group = control_group_parse(test_arena(), AGENTS_UNIT),
                                  .container = {"", "", "", {"node-7.example.com", ""}},
                                  .command = "program"};
}

static const char *service_in(const char *cgroups, const char *hostname, const char *mounts)
{
    struct service_clues clues = clues_of(cgroups);
    clues.container.hostname = hostname;
    clues.container.mounts = mounts;
    return service_choose(test_arena(), &clues);
}

static const char *mounts_of(const char *container)
{
    return test_text(
        "911 802 0:97 / / rw - overlay overlay rw,lowerdir=/var/lib/containerd/snapshots/7/fs\n"
        "920 911 8:1 /var/lib/kubelet/pods/9d1c/etc-hosts /etc/hosts rw - ext4 /dev/sda1 rw\n"
        "921 913 8:1 /var/lib/kubelet/pods/9d1c/containers/%s/5b1e77f0 /dev/termination-log rw "
        "- ext4 /dev/sda1 rw\n",
        container);
}

static const char *unit_of(const char *cgroups)
{
    const char *unit = control_group_parse(test_arena(), cgroups).unit;
    return unit ? unit : "";
}

TEST(the_unit_is_the_innermost_service)
{
    assert_string_equal(unit_of("0::/system.slice/nginx.service\n"), "nginx.service");
    assert_string_equal(unit_of("0::/system.slice/db@15.service/workers\n"), "db@15.service");
    assert_string_equal(unit_of("0::/user.slice/user@7.service/app.slice/a.service\n"),
                        "a.service");
    assert_string_equal(unit_of("4:memory:/b.service\n1:name=systemd:/a.service\n0::/\n"),
                        "a.service");
}

TEST(a_login_or_a_container_has_no_unit)
{
    assert_string_equal(unit_of("0::/user.slice/user-7.slice/session-3.scope\n"), "");
    assert_string_equal(unit_of("0::/user.slice/user@7.service/app.slice\n"), "");
    assert_string_equal(unit_of("0::/system.slice/containerd.service/cri-1f.scope\n"), "");
    assert_string_equal(unit_of("0::/system.slice/containerd.service/" POD ":cri-containerd:" ID),
                        "");
    assert_string_equal(unit_of(""), "");
}

TEST(a_unit_names_its_processes_unless_it_only_starts_others)
{
    static const char *const cases[][2] = {
        {"0::/system.slice/redis-server.service\n", "redis-server"},
        {"0::/system.slice/system-postgresql.slice/postgresql@15-main.service\n", "postgresql"},
        {"0::/user.slice/user-1000.slice/user@1000.service/app.slice/syncthing.service\n",
         "syncthing"},
        {"12:memory:/system.slice\n1:name=systemd:/system.slice/app-api.service\n0::/\n",
         "app-api"},
        {"0::/system.slice/web.service/libpod-payload-" ID "\n", "web"},
        {"0::/system.slice/docker-" ID ".scope/system.slice/nginx.service\n", "nginx"},
        {"0::/user.slice/user-1000.slice/session-3.scope\n", "program"},
        {"0::/user.slice/user-1000.slice/user@1000.service/init.scope\n", "program"},
        {"0::/user.slice/user@1000.service/app.slice/app-org.kde.konsole@1f.service\n", "program"},
        {"0::/system.slice/cron.service\n", "program"},
        {"0::/system.slice/ssh.service\n", "program"},
        {"0::/system.slice/system-serial\\x2dgetty.slice/serial-getty@ttyS0.service\n", "program"},
        {"0::/system.slice/run-r5c1d0a9e7b3f4c2d8e6a1b0c9d8e7f60.service\n", "program"},
        {"0::/system.slice/@.service\n", "program"},
        {AGENTS_UNIT, "program"},
        {"", "program"},
    };
    for (size_t i = 0; i < LH_COUNT(cases); i++)
        assert_string_equal(service_in(cases[i][0], "", ""), cases[i][1]);
}

TEST(each_runtime_and_cgroup_driver_shows_its_container)
{
    static const char *const texts[] = {
        IN_POD,
        "0::/../../" POD "/cri-containerd-" ID ".scope\n",
        "0::/../cri-containerd-" ID ".scope\n",
        "0::/../../" POD_FOLDER "/" ID "\n",
        "0::/kubepods.slice/" POD "/crio-" ID ".scope/container\n",
        "9:memory:/kubepods/besteffort/" POD_FOLDER "/" ID "\n0::/\n",
        "1:name=systemd:/system.slice/containerd.service/" POD ":cri-containerd:" ID "\n",
        "4:memory:/docker/" ID "\n1:name=systemd:/docker/" ID
        "\n0::/system.slice/containerd.service\n",
    };
    for (size_t i = 0; i < LH_COUNT(texts); i++)
        assert_string_equal(service_in(texts[i], "shop-7d9f8b6c5d-x7zqk", mounts_of("shop")),
                            "shop");
    assert_string_equal(service_in("0::/" POD "/crio-conmon-" ID ".scope\n", "other", ""),
                        "program");
}

TEST(the_pods_of_a_workload_share_a_name_and_a_sidecar_has_its_own)
{
    static const char *const cases[][3] = {
        {"checkout-5c689d88bb-2xvwn", "checkout", "checkout"},
        {"checkout-5c689d88bb-2xvwn", "istio-proxy", "checkout.istio-proxy"},
        {"checkout-v2-f7b9c4d6-24567", "app", "checkout-v2.app"},
        {"fluent-bit-9kq4z", "fluent-bit", "fluent-bit"},
        {"cache-redis-master-12", "redis", "cache-redis-master"},
        {"report-28930120-lm2pt", "report", "report"},
        {"my-nginx", "nginx", "my-nginx"},
        {"a-release-with-a-long-name-and-its-chart-and-a-part-7d9f8bx7zqk", "part",
         "a-release-with-a-long-name-and-its-chart-and-a-part"},
        {"", "checkout", "checkout"},
    };
    for (size_t i = 0; i < LH_COUNT(cases); i++)
        assert_string_equal(service_in(IN_POD, cases[i][0], mounts_of(cases[i][1])), cases[i][2]);
    assert_string_equal(service_in(IN_POD, "checkout-0", ""), "program");

    struct service_clues clues = clues_of(IN_POD);
    clues.container.mounts = mounts_of("kube-proxy");
    clues.container.hostname = "ip-10-0-1-23";
    clues.container.hosts = "# Kubernetes-managed hosts file (host network).";
    assert_string_equal(service_choose(test_arena(), &clues), "kube-proxy");
}

TEST(a_docker_container_has_the_name_that_a_person_gave_it_or_else_its_program)
{
    static const char docker[] = "0::/system.slice/docker-" ID ".scope\n";
    assert_string_equal(service_in(docker, "pay-2.internal", ""), "pay");
    assert_string_equal(service_in(docker, "p\x1b[0m", ""), "p?[0m");
    assert_string_equal(service_in(docker, "3f4e8a9c1b2d", ""), "program");
    assert_string_equal(service_in(docker, "node-7", ""), "program");

    struct service_clues clues = clues_of(docker);
    clues.container.hostname = "pay";
    clues.agents_group = clues.group;
    assert_string_equal(service_choose(test_arena(), &clues), "program");
}

TEST(a_real_process_is_named_by_its_words_and_one_that_has_gone_by_its_command)
{
    char *python = test_text("%s/python3", test_folder());
    assert_int_equal(symlink("/bin/sh", python), 0);
    struct child child =
        child_start(WORDS(python, "-s", "/srv/pay/main.py"), (struct child_options){0});
    child_write(&child, "echo ready\n");
    wait_until(*child_output(&child));
    assert_string_equal(service_of_process(test_arena(), child.pid, "python3"), "pay");
    child_stop(&child, SIGKILL);
    assert_string_equal(service_of_process(test_arena(), child.pid, "python3"), "python3");
}

TEST(a_long_unit_is_cut_to_text)
{
    const char *cgroups = test_text("0::/user.slice/%0126dé.service\n", 0);
    assert_true(lh_text_is_clean(service_in(cgroups, "", ""), LH_KIB));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_unit_is_the_innermost_service),
        cmocka_unit_test(a_login_or_a_container_has_no_unit),
        cmocka_unit_test(a_unit_names_its_processes_unless_it_only_starts_others),
        cmocka_unit_test(each_runtime_and_cgroup_driver_shows_its_container),
        cmocka_unit_test(the_pods_of_a_workload_share_a_name_and_a_sidecar_has_its_own),
        cmocka_unit_test(a_docker_container_has_the_name_that_a_person_gave_it_or_else_its_program),
        cmocka_unit_test(a_real_process_is_named_by_its_words_and_one_that_has_gone_by_its_command),
        cmocka_unit_test(a_long_unit_is_cut_to_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
