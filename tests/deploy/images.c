#include "tests/deploy/images.h"

char *shell_output(const char *script, const char *argument)
{
    return child_succeed(WORDS("sh", "-ec", script, argument));
}

char *image_instructions(const char *stage, const char *keyword)
{
    return shell_output(test_text("sed -z 's/\\\\\\n//g' \"$0\" | "
                                  "sed -n '/^FROM .* AS %s$/,/^FROM /s/^%s //p'",
                                  stage, keyword),
                        SOURCE "/deploy/docker/Dockerfile");
}

/// Gives the folder that stands for the build stage's root.
static const char *install(void)
{
    static const char *root;
    if (root)
        return root;
    const char *step = strstr(image_instructions("build", "RUN"), "for part in");
    const char *out = step ? strstr(step, " /out/") : NULL;
    assert_non_null(out);
    root = test_folder();
    shell_output(test_text("cd \"$0\"; ln -s '%s' build; %.*s \"$0\"%s", test_built("."),
                           (int)(out - step), step, out + 1),
                 root);
    return root;
}

const char *image_files(const char *stage)
{
    const char *files = test_folder();
    char *rest = image_instructions(stage, "COPY --from=build");
    assert_contains(rest, "/out/");
    for (const char *from; (from = strtok_r(rest, " \n", &rest));)
        shell_output(
            test_text("cp -alf \"$0%s.\" '%s%s'", from, files, strtok_r(rest, "\n", &rest)),
            install());
    return files;
}
