// Generated code's names, and cut stacks, from a running program all the way to the screen.
#include <signal.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "tests/support/cli.h"

static const char *home;
static struct child up;

static int start(LH_UNUSED void **state)
{
    home = test_folder();
    up = cli_up(home);
    return 0;
}

static int stop(LH_UNUSED void **state)
{
    return child_stop(&up, SIGTERM);
}

static struct child start_subject(const char *service, const char *step)
{
    struct child subject = cli_start(home, WORDS("exec", "--exact", "--service", service, "--",
                                                 test_built("tests/stack_subject")));
    child_write(&subject, step);
    wait_until(*child_output(&subject));
    return subject;
}

static void end(struct child *subject)
{
    assert_int_equal(child_wait(subject), 0);
    unlink(test_text("/tmp/perf-%d.map", subject->pid));
}

static char *top_text(const char *service)
{
    struct child top = cli_run(home, WORDS("top", "--service", service));
    return child_output(&top);
}

static json_t *top_stacks(const char *service)
{
    return cli_at(cli_ask(home, WORDS("top", "--service", service)), "stacks");
}

TEST(all_compilations_in_all_processes_are_one_named_stack)
{
    struct child first = start_subject("shop", "from_listed_code 300\n");
    struct child second = start_subject("shop", "from_listed_code 200\n");
    wait_until(strstr(top_text("shop"), "in 500 blocks"));
    assert_contains(top_text("shop"), "inner");
    json_t *stack = cli_at(top_stacks("shop"), "0");
    assert_int_equal(json_integer_value(cli_at(stack, "live_count")), 500);
    assert_string_equal(json_string_value(cli_at(stack, "frames.1.function")), "inner");
    assert_string_equal(json_string_value(cli_at(stack, "frames.1.module")), "[jit]");
    assert_string_equal(json_string_value(cli_at(stack, "frames.1.file")), "/srv/app.js");
    assert_int_equal(json_integer_value(cli_at(stack, "frames.1.line")), 7);
    assert_string_equal(json_string_value(cli_at(stack, "frames.2.function")), "outer");
    assert_true(json_is_false(cli_at(stack, "cut")));
    end(&first);
    end(&second);
}

/// As a JVM's is, when jcmd asks for it.
TEST(a_map_that_is_written_later_names_stacks_that_were_already_reported)
{
    struct child subject = start_subject("late", "from_framed_code 400\n");
    wait_until(strstr(top_text("late"), "in 400 blocks"));
    assert_int_equal(cli_total(top_stacks("late"), "Shop.sell()", "live_count"), 0);
    assert_ok(lh_file_replace(test_text("/tmp/perf-%d.map", subject.pid),
                              lh_bytes_of_text("0 800000000000 void Shop.sell()\n"), 0600));
    wait_until(cli_total(top_stacks("late"), "Shop.sell()", "live_count") == 400);
    end(&subject);
}

TEST(a_leak_in_node_is_blamed_on_its_script)
{
    if (child_run(WORDS("sh", "-c", "command -v node"), (struct child_options){0}).status) {
        print_message("node is not installed\n");
        skip();
    }
    const char *script =
        "const kept = []; function keepBuffer() { kept.push(Buffer.alloc(1 << 20)); }"
        "for (let i = 0; i < 50; i++) keepBuffer(); process.stdin.resume();";
    struct child node =
        cli_start(home, WORDS("exec", "--service", "node", "--", "node", "--perf-basic-prof",
                              "--interpreted-frames-native-stack", "--logfile=/dev/null",
                              "--no-logfile-per-isolate", "-e", script));
    wait_until(strstr(top_text("node"), "> keepBuffer"));
    end(&node);
}

TEST(a_deep_stack_says_that_it_was_cut)
{
    struct child subject = start_subject("deep", "recurse 1000\n");
    wait_until(strstr(top_text("deep"), "(cut after 128 frames"));
    size_t cut_count = 0;
    json_t *stacks = top_stacks("deep");
    for (size_t i = 0; i < json_array_size(stacks); i++)
        cut_count += json_is_true(cli_at(json_array_get(stacks, i), "cut"));
    assert_int_equal(cut_count, 1);
    end(&subject);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(all_compilations_in_all_processes_are_one_named_stack),
        cmocka_unit_test(a_map_that_is_written_later_names_stacks_that_were_already_reported),
        cmocka_unit_test(a_leak_in_node_is_blamed_on_its_script),
        cmocka_unit_test(a_deep_stack_says_that_it_was_cut),
    };
    return cmocka_run_group_tests(tests, start, stop);
}
