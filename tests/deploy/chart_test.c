// What the chart renders for several sets of values, and what it refuses.
#include "tests/deploy/helm.h"

#define POSTGRESQL "server.replicas=3,server.databaseSecret.name=db"
#define AGENTS_ONLY "server.enabled=false,agent.server=leaks.invalid:7500"

static const char *json_of(json_t *value, const char *path)
{
    char *dumped = json_dumps(cli_at(value, path), JSON_COMPACT | JSON_ENCODE_ANY | JSON_SORT_KEYS);
    const char *text = test_text("%s", dumped ? dumped : "");
    free(dumped);
    return text;
}

static const char *config_of(json_t *objects, const char *part)
{
    json_t *files = cli_at(helm_find(objects, "ConfigMap", part), "data");
    const char *text = json_string_value(json_object_get(files, test_text("%s.conf", part)));
    assert_non_null(text);
    return text;
}

static const char *capabilities_of(json_t *objects)
{
    return json_of(helm_pod(objects, "agent"), "containers.0.securityContext.capabilities");
}

static void assert_selects(json_t *selector, json_t *workload, bool wanted)
{
    json_t *labels = cli_at(workload, "spec.template.metadata.labels"), *value;
    const char *key;
    bool selects = json_object_size(selector) > 0;
    json_object_foreach(selector, key, value)
    {
        selects &= json_equal(value, json_object_get(labels, key));
    }
    assert_int_equal(selects, wanted);
}

TEST(it_is_clean_under_strict_lint)
{
    static const char *const sets[] = {"", POSTGRESQL, AGENTS_ONLY, "agent.enabled=false"};
    for (size_t i = 0; i < LH_COUNT(sets); i++) {
        struct child lint = helm_run(WORDS("lint", "--strict", CHART), sets[i]);
        if (lint.status)
            fail_msg("%s: %s%s", sets[i], child_output(&lint), child_errors(&lint));
    }
}

TEST(by_default_one_server_keeps_its_volume_and_agents_may_only_read)
{
    json_t *objects = helm_render("");
    json_t *agent = helm_pod(objects, "agent"), *server = helm_pod(objects, "server");
    assert_string_equal(cli_text(agent, "containers.0.image"),
                        "registry.invalid/team/leakhound-agent:" LH_VERSION);
    assert_string_equal(cli_text(server, "containers.0.image"),
                        "registry.invalid/team/leakhound-server:" LH_VERSION);
    assert_string_equal(capabilities_of(objects),
                        "{\"add\":[\"SYS_PTRACE\",\"DAC_READ_SEARCH\"],\"drop\":[\"ALL\"]}");
    assert_lacks(config_of(objects, "agent"), "true");
    assert_string_equal(json_of(agent, "automountServiceAccountToken"), "false");
    assert_string_equal(json_of(server, "containers.0.securityContext.runAsNonRoot"), "true");
    json_t *claim = helm_find(objects, "PersistentVolumeClaim", "server");
    assert_string_equal(json_of(claim, "metadata.annotations"),
                        "{\"helm.sh/resource-policy\":\"keep\"}");
    assert_string_equal(
        cli_text(helm_named(cli_at(server, "volumes"), "state"), "persistentVolumeClaim.claimName"),
        cli_text(claim, "metadata.name"));
}

TEST(with_postgresql_replicas_have_no_claim_and_the_url_stays_in_its_secret)
{
    json_t *objects = helm_render(POSTGRESQL);
    assert_string_equal(json_of(helm_find(objects, "StatefulSet", "server"), "spec.replicas"), "3");
    assert_null(helm_find(objects, "PersistentVolumeClaim", "server"));
    assert_non_null(helm_find(objects, "PodDisruptionBudget", "server"));
    assert_string_equal(json_of(helm_pod(objects, "server"), "containers.0.env.0.valueFrom"),
                        "{\"secretKeyRef\":{\"key\":\"url\",\"name\":\"db\"}}");
}

TEST(selectors_find_their_own_pods_whatever_labels_are_added)
{
    json_t *objects =
        helm_render(POSTGRESQL ",agent.podLabels.team=a,"
                               "agent.podLabels.app\\.kubernetes\\.io/component=server");
    json_t *agents = helm_find(objects, "DaemonSet", "agent");
    json_t *servers = helm_find(objects, "StatefulSet", "server");
    assert_string_equal(cli_text(agents, "spec.template.metadata.labels.team"), "a");
    assert_selects(cli_at(agents, "spec.selector.matchLabels"), agents, true);
    json_t *selectors[] = {
        cli_at(servers, "spec.selector.matchLabels"),
        cli_at(helm_find(objects, "Service", "server"), "spec.selector"),
        cli_at(helm_find(objects, "Service", "server-pods"), "spec.selector"),
        cli_at(helm_find(objects, "PodDisruptionBudget", "server"), "spec.selector.matchLabels")};
    for (size_t i = 0; i < LH_COUNT(selectors); i++) {
        assert_selects(selectors[i], servers, true);
        assert_selects(selectors[i], agents, false);
    }
}

TEST(agents_alone_dial_the_named_server_and_get_the_rights_of_their_policy)
{
    json_t *objects = helm_render(AGENTS_ONLY ",agent.policy.allowHeapGraph=true,"
                                              "agent.policy.minSampleBytes=64K");
    assert_null(helm_find(objects, "StatefulSet", "server"));
    assert_null(helm_find(objects, "Service", "server"));
    assert_contains(config_of(objects, "agent"), "\nserver = \"leaks.invalid:7500\"");
    assert_contains(config_of(objects, "agent"), "\nmin-sample-bytes = \"64K\"");
    assert_contains(capabilities_of(objects), "\"DAC_OVERRIDE\",\"SETUID\",\"SETGID\",\"KILL\"]");
    assert_lacks(helm_notes(AGENTS_ONLY), " exec ");
}

TEST(an_outside_address_is_for_tokens_and_links_but_not_for_the_charts_agents)
{
    json_t *objects = helm_render("server.advertise=leaks.invalid:7000,server.service.webPort=443,"
                                  "server.service.linkPort=7000,"
                                  "server.config.debuginfod={https://a.invalid,https://b.invalid}");
    const char *config = config_of(objects, "server");
    assert_contains(config, "\nadvertise = \"leaks.invalid:7000\"");
    assert_contains(config, "\nweb-url = \"https://leaks.invalid:443\"");
    assert_contains(config, "a.invalid\"\ndebuginfod = \"https://b.invalid\"");
    assert_contains(config_of(objects, "agent"), "\"hound-leakhound-server.tools.svc:7000\"");
}

TEST(a_changed_config_restarts_only_its_own_pods_and_large_numbers_stay_whole)
{
    struct child changed = helm_run(
        WORDS("template", "hound", CHART, "--set-json=agent.policy.minSampleBytes=4194304"), "");
    json_t *before = helm_render(""), *after = helm_parse(child_output(&changed));
    assert_contains(config_of(after, "agent"), "\"4194304\"");
    assert_false(json_equal(helm_find(before, "DaemonSet", "agent"),
                            helm_find(after, "DaemonSet", "agent")));
    assert_true(json_equal(helm_find(before, "StatefulSet", "server"),
                           helm_find(after, "StatefulSet", "server")));
}

TEST(an_old_cluster_gets_the_annotation_for_apparmor_in_place_of_the_field)
{
    struct child old = helm_run(WORDS("template", CHART, "--kube-version=1.29.4-gke.1"), "");
    assert_contains(child_output(&old), "apparmor.security.beta.kubernetes.io/agent: unconfined");
    assert_lacks(child_output(&old), "appArmorProfile");
}

TEST(impossible_values_are_refused_by_name)
{
    static const char *const cases[][2] = {
        {"image.registry=", "set image.registry"},
        {"image.registry=team/tools", "set image.registry"}, // a runtime would add a host
        {"server.replicas=2", "SQLite is for one server"},
        {"server.enabled=false", "set agent.server"},
        {"server.enabled=false,agent.enabled=false", "nothing to install"},
        {"agent.server=leaks.invalid", "set server.enabled to false"},
        {POSTGRESQL ",server.storage.existingClaim=old", "is for SQLite"},
        {"server.service.webPort=7421", "must differ"},
        {"agent.policy.allowSeccompFilter=true", "without agent.policy.allowAttach"},
        {"agent.config.allow-enable=yes", "cannot change the node's systemd units"},
        {"server.config.database=x", "belongs in the Secret"},
        {"agent.policy.allowAtach=true", "allowAtach"},
        {"agent.labels.zone=a\nallow-dump = yes", "zone"},
        {"agent.stateHostPath=state", "stateHostPath"},
    };
    for (size_t i = 0; i < LH_COUNT(cases); i++) {
        struct child helm = helm_run(WORDS("template", CHART), cases[i][0]);
        assert_int_not_equal(helm.status, 0);
        assert_contains(child_errors(&helm), cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_is_clean_under_strict_lint),
        cmocka_unit_test(by_default_one_server_keeps_its_volume_and_agents_may_only_read),
        cmocka_unit_test(with_postgresql_replicas_have_no_claim_and_the_url_stays_in_its_secret),
        cmocka_unit_test(selectors_find_their_own_pods_whatever_labels_are_added),
        cmocka_unit_test(agents_alone_dial_the_named_server_and_get_the_rights_of_their_policy),
        cmocka_unit_test(an_outside_address_is_for_tokens_and_links_but_not_for_the_charts_agents),
        cmocka_unit_test(a_changed_config_restarts_only_its_own_pods_and_large_numbers_stay_whole),
        cmocka_unit_test(an_old_cluster_gets_the_annotation_for_apparmor_in_place_of_the_field),
        cmocka_unit_test(impossible_values_are_refused_by_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
