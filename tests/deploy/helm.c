#include "tests/deploy/helm.h"

#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

static const char *find_helm(void)
{
    const char *installed = SOURCE "/build/helm/bin/helm";
    if (access(installed, X_OK) == 0)
        return installed;
    if (child_run(WORDS("sh", "-c", "command -v helm"), (struct child_options){0}).status == 0)
        return "helm";
    if (getenv("CI"))
        fail_msg("there is no helm; ./dev installs it with micromamba");
    print_message("there is no helm\n");
    skip();
    return NULL;
}

struct child helm_run(const char *const *words, const char *values)
{
    const char *argv[16] = {find_helm(), "--namespace=tools",
                            "--set=image.registry=registry.invalid/team",
                            test_text("--set=%s", values)};
    for (size_t count = 4; *words; count++) {
        assert_true(count + 1 < LH_COUNT(argv));
        argv[count] = *words++;
    }
    // So that no cluster of the user's is known to it.
    const char *home = test_folder();
    return child_run(
        argv, (struct child_options){.environment = WORDS(test_text("HOME=%s", home),
                                                          test_text("KUBECONFIG=%s/none", home),
                                                          "KUBERNETES_SERVICE_HOST")});
}

static char *output_of(struct child helm)
{
    if (helm.status)
        fail_msg("helm: %s", child_errors(&helm));
    return child_output(&helm);
}

json_t *helm_parse(const char *yaml)
{
    const char *path = test_text("%s/text", test_folder());
    assert_ok(lh_file_replace(path, lh_bytes_of_text(yaml), 0600));
    const char *output =
        output_of(helm_run(WORDS("template", test_text("%s/tests/deploy/to_json", SOURCE),
                                 test_text("--set-file=text=%s", path)),
                           ""));
    assert_lacks(output, "\"Error\":");
    return cli_at(cli_parse(strchr(output, '{')), "documents");
}

json_t *helm_render(const char *values)
{
    return helm_parse(output_of(helm_run(WORDS("template", "hound", CHART), values)));
}

const char *helm_notes(const char *values)
{
    const char *output =
        output_of(helm_run(WORDS("install", "hound", CHART, "--dry-run=client"), values));
    assert_contains(output, "\nNOTES:");
    return strstr(output, "\nNOTES:");
}

json_t *helm_find(json_t *objects, const char *kind, const char *part)
{
    for (size_t i = 0; i < json_array_size(objects); i++) {
        json_t *object = json_array_get(objects, i);
        if (lh_text_equal(cli_text(object, "kind"), kind) &&
            lh_text_equal(cli_text(object, "metadata.name"), test_text("hound-leakhound-%s", part)))
            return object;
    }
    return NULL;
}

json_t *helm_pod(json_t *objects, const char *part)
{
    const char *kind = lh_text_equal(part, "agent") ? "DaemonSet" : "StatefulSet";
    json_t *pod = cli_at(helm_find(objects, kind, part), "spec.template.spec");
    assert_non_null(pod);
    return pod;
}

json_t *helm_named(json_t *array, const char *name)
{
    for (size_t i = 0; i < json_array_size(array); i++)
        if (lh_text_equal(cli_text(json_array_get(array, i), "name"), name))
            return json_array_get(array, i);
    return NULL;
}
