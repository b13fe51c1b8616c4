#include "tests/support/emulator.h"

#include <stdio.h>
#include <unistd.h>

#include "base/text.h"
#include "base/vector.h"
#include "tests/support/check.h"

static const char *tree(void)
{
    return getenv("LEAKHOUND_TEST_TREE");
}

bool emulator_is_in_use(void)
{
    return tree();
}

void emulator_cannot(const char *deed)
{
    if (!tree())
        return;
    print_message("skipped: the emulator cannot %s\n", deed);
    skip();
}

void emulator_is_slow_at_this(void)
{
    if (!getenv("LEAKHOUND_TEST_SLOW"))
        emulator_cannot("do this quickly; './dev arm64 slow' runs it");
}

bool emulator_is_for(const char *program)
{
    return tree() && lh_text_starts_with(program, tree());
}

char *emulator_find_built(const char *relative)
{
    if (!tree())
        return NULL;
    char *path = test_text("%s/%s", tree(), relative);
    // This machine's subject or probe must not pass the test in the other's place.
    bool may_be_ours =
        lh_text_starts_with(relative, "bin/") || lh_text_starts_with(relative, "libexec/");
    return may_be_ours && access(path, F_OK) ? NULL : path;
}

void emulator_exec(const char *const *argv)
{
    const char *emulator = getenv("LEAKHOUND_TEST_EMULATOR"), *preload = getenv("LD_PRELOAD");
    if (!emulator || !emulator_is_for(argv[0]))
        return;
    if (preload) // it is for the program, and not for the emulator
        setenv("QEMU_SET_ENV", test_text("LD_PRELOAD=%s", preload), true);
    unsetenv("LD_PRELOAD");
    LH_VECTOR(const char *) words = {0};
    bool has_room = LH_PUSH(test_arena(), &words, emulator);
    do
        has_room &= LH_PUSH(test_arena(), &words, *argv);
    while (*argv++);
    if (has_room)
        execv(emulator, (char *const *)words.items);
    perror(emulator);
    _exit(1);
}
