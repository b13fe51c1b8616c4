#include "tests/deploy/installed.h"

#include "tests/support/child.h"

char *installed_tree(const char *component, const char *destination, const char *prefix)
{
    const char *const *install = WORDS(CMAKE_PROGRAM, "--install", BUILD_FOLDER, "--prefix", prefix,
                                       component ? "--component" : NULL, component);
    struct child cmake =
        child_run(install, (struct child_options){.environment =
                                                      WORDS(test_text("DESTDIR=%s", destination))});
    assert_string_equal(child_errors(&cmake), "");
    assert_int_equal(cmake.status, 0);
    return test_text("%s%s", destination, prefix);
}
