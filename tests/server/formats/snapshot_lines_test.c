#include "proto/size_class.h"
#include "server/formats/export/snapshot_lines.h"
#include "tests/support/check.h"
#include "tests/support/format_text.h"

static struct lh_fleet fleet;

/// Tests write JSON with apostrophes for quotes.
static char *json(const char *text)
{
    char *copy = test_text("%s", text);
    for (char *quote = copy; (quote = strchr(quote, '\''));)
        *quote = '"';
    return copy;
}

static struct lh_error *add_file(const char *text)
{
    return read_text(json(text), (struct hints){0}, &fleet, NULL);
}

static struct lh_error *read_file(const char *text)
{
    lh_fleet_deinit(&fleet);
    return add_file(text);
}

static char *written(void)
{
    LH_AUTO(lh_buffer_deinit) struct lh_buffer out = {0};
    assert_ok(snapshot_lines_write(&fleet, &out));
    return test_text("%s", lh_buffer_text(&out));
}

static const struct lh_snapshot *snapshot_at(size_t process, size_t number)
{
    assert_true(process < fleet.processes.count &&
                number < fleet.processes.items[process].snapshots.count);
    return &fleet.processes.items[process].snapshots.items[number];
}

static char *line_with(const char *fields, const char *stack_fields)
{
    return test_text("{'time':9000,%s'stacks':[{'frames':['f'],%s}]}", fields, stack_fields);
}

static const struct lh_row *read_row(const char *fields, const char *stack_fields)
{
    assert_ok(read_file(line_with(fields, stack_fields)));
    assert_int_equal(snapshot_at(0, 0)->row_count, 1);
    return &snapshot_at(0, 0)->rows[0];
}

static const char full_line[] =
    "{'service':'shop','node':'n','pid':7,'version':'2','boot':'b','labels':['zone=a'],"
    "'started':1000,'observed_since':1790000000.123,'time':1790000060.5,'age_ms':60001,"
    "'ended':true,'sample_bytes':512,'cohort_seconds':4,'lost_samples':3,'final':true,"
    "'stacks':[{'frames':['malloc',{'function':'put','module':'shop','offset':'0x0',"
    "'file':'a.c','line':9,'inlined':true,'module_id':'ab12'},"
    "{'offset':'0xffffffffffffffff','function_start':'0x10'}],'truncated':true,'kind':'mmap',"
    "'size_class':'huge','live_bytes':900,'live_count':9,'samples':6,'freed_samples':5,"
    "'inherited_bytes':100,'inherited_samples':1,'born':[500,0,300],'born_samples':[1,0,4]}],"
    "'counters':[{'time':1790000030,'private_bytes':1,'resident_bytes':2,'virtual_bytes':3}]}\n";

TEST(every_field_is_read)
{
    assert_ok(read_file(full_line));
    const struct lh_snapshot *snapshot = snapshot_at(0, 0);
    const struct lh_history *process = &fleet.processes.items[0];
    assert_string_equal(test_text("%s %s %s %s %s", process->service, process->node,
                                  process->version, process->boot, process->labels[0]),
                        "shop n 2 b zone=a");
    assert_true(process->pid == 7 && process->ended && process->started_unix_ms == 1000000);
    assert_int_equal(process->observed_since_unix_ms, 1790000000123);
    assert_int_equal(lh_counters_latest(&process->counters, LH_COUNTER_RESIDENT), 2);
    assert_true(snapshot->time_unix_ms == 1790000060500 && snapshot->age_ms == 60001);
    assert_true(snapshot->sample_bytes == 512 && snapshot->lost_samples == 3 && snapshot->final);
    const struct lh_row *row = &snapshot->rows[0];
    assert_true(row->kind == LH__KIND__MMAP && row->size_class == LH_SIZE_HUGE);
    assert_true(row->live_bytes == 900 && row->live_count == 9 && row->samples == 6);
    assert_true(row->freed_samples == 5 && row->inherited.bytes == 100 && row->cohort_count == 3);
    assert_true(row->cohorts[2].bytes == 300 && row->cohorts[2].samples == 4);
    const struct lh_stack *stack = lh_fleet_stack(&fleet, row->stack);
    assert_true(stack->depth == 3 && stack->truncated && !stack->frames[0].has_offset);
    assert_true(stack->frames[1].has_offset && stack->frames[1].inlined);
    assert_true(!stack->frames[2].function && stack->frames[2].offset == UINT64_MAX);
}

TEST(what_is_read_is_written_back_unchanged)
{
    const char *files[] = {
        full_line,
        "{'time':5,'stacks':[]}\n{'time':9,'stacks':[{'frames':[],'live_bytes':1}]}\n",
        "{'time':5,'age_ms':5000,'stacks':[]}\n",
        "{'time':5,'sample_bytes':8,'stacks':[{'frames':[{}],'live_bytes':99,'samples':0}]}\n",
    };
    for (size_t i = 0; i < LH_COUNT(files); i++) {
        assert_ok(read_file(files[i]));
        assert_string_equal(written(), json(files[i]));
    }
}

TEST(lines_in_any_order_and_file_join_their_process)
{
    assert_ok(read_file("{'pid':1,'started':100,'time':400,'version':'new','stacks':[]}\n"
                        "{'pid':1,'started':350,'time':500,'stacks':[]}\n"
                        "{'pid':1,'started':100,'time':200,'version':'old','stacks':[]}\n"));
    assert_ok(add_file("{'pid':1,'started':'1970-01-01T01:01:40+01:00','time':300,'stacks':[]}\n"
                       "{'pid':1,'started':100,'time':300,'node':'other','stacks':[]}\n"
                       "{'pid':1,'started':100,'time':300,'boot':'other','stacks':[]}\n"
                       "{'pid':1,'started':100,'time':300,'observed_since':290,'stacks':[]}\n"));
    assert_int_equal(fleet.processes.count, 5);
    assert_string_equal(fleet.processes.items[0].version, "new");
    for (size_t i = 0; i < 3; i++)
        assert_int_equal(snapshot_at(0, i)->age_ms, (i + 1) * 100 * LH_SECOND_MS);
    assert_int_equal(snapshot_at(4, 0)->age_ms, 10 * LH_SECOND_MS);
}

TEST(without_a_start_ages_count_from_the_first_snapshot_of_any_file)
{
    assert_ok(read_file("{'time':30,'stacks':[]}\n{'time':20,'stacks':[]}"));
    assert_ok(add_file("{'time':5,'stacks':[]}"));
    assert_int_equal(snapshot_at(0, 0)->age_ms, 0);
    assert_int_equal(snapshot_at(0, 2)->age_ms, 25 * LH_SECOND_MS);
}

TEST(services_without_pids_are_different_processes)
{
    assert_ok(read_file("{'service':'a','time':5,'stacks':[]}\n"
                        "{'service':'b','time':5,'stacks':[]}"));
    assert_int_equal(fleet.processes.count, 2);
}

TEST(repeated_snapshot_counts_once_and_a_conflicting_one_is_refused)
{
    assert_ok(read_file(full_line));
    assert_ok(add_file(full_line));
    assert_string_equal(written(), json(full_line));
    read_row("", "'live_bytes':1");
    assert_ok(add_file(line_with("'final':true,", "'live_bytes':2")));
    assert_true(snapshot_at(0, 1)->final && snapshot_at(0, 1)->age_ms > snapshot_at(0, 0)->age_ms);
    assert_fails(add_file(line_with("", "'live_bytes':3")), LH_MALFORMED, "a different snapshot");
}

TEST(equal_stacks_are_one_stack_and_one_row)
{
    assert_ok(read_file("{'time':1,'stacks':[{'frames':['a','b'],'live_bytes':1},"
                        "{'frames':['a',{'function':'b','line':null}],'live_bytes':2}]}\n"
                        "{'time':2,'stacks':[{'frames':['ab'],'live_bytes':1}]}"));
    assert_int_equal(fleet.stacks.count, 2);
    assert_int_equal(snapshot_at(0, 0)->row_count, 1);
    assert_int_equal(snapshot_at(0, 0)->rows[0].live_bytes, 3);
}

TEST(size_class_follows_from_the_mean_block)
{
    assert_int_equal(read_row("", "'live_bytes':8192,'live_count':2")->size_class, LH_SIZE_MEDIUM);
    assert_int_equal(read_row("", "'live_bytes':8192")->size_class, LH_SIZE_UNKNOWN);
}

TEST(missing_samples_are_estimated_from_the_rate_and_the_block_size)
{
    const char *sampled = "'sample_bytes':1000,";
    assert_int_equal(read_row(sampled, "'live_bytes':50000,'live_count':50000")->samples, 50);
    assert_int_equal(read_row(sampled, "'live_bytes':50000,'live_count':2")->samples, 2);
    assert_int_equal(read_row(sampled, "'live_bytes':50000")->samples, 50);
    assert_int_equal(read_row("'sample_bytes':1,", "'live_bytes':9,'live_count':9")->samples, 9);
    assert_int_equal(read_row("", "'live_bytes':50000,'live_count':2")->samples, 0);
}

TEST(missing_born_samples_follow_the_bytes_and_add_up)
{
    const struct lh_row *row = read_row(
        "'cohort_seconds':8,", "'live_bytes':3000,'samples':10,'born':[1000,0,1000,1000,0,0]");
    assert_int_equal(row->cohort_count, 4);
    const int64_t expected[] = {3, 0, 4, 3};
    for (size_t i = 0; i < LH_COUNT(expected); i++)
        assert_int_equal(row->cohorts[i].samples, expected[i]);
}

TEST(too_many_cohorts_are_folded)
{
    const char *born = "1";
    for (int i = 1; i < 65; i++)
        born = test_text("%s,1", born);
    const struct lh_row *row =
        read_row("'cohort_seconds':10,", test_text("'live_bytes':65,'born':[%s,0]", born));
    assert_int_equal(snapshot_at(0, 0)->cohort_seconds, 40);
    assert_int_equal(row->cohort_count, 17);
    assert_true(row->cohorts[0].bytes == 4 && row->cohorts[16].bytes == 1);
}

TEST(texts_are_cleaned_and_loose_forms_are_taken)
{
    const struct lh_row *row =
        read_row("'service':'a\\u001b\\u0000\\u00e9','version':2,'labels':{'k':'v\\n'},'new':[],",
                 "'live_bytes':1.5e3,'live_count':2.6");
    const struct lh_history *process = &fleet.processes.items[0];
    assert_string_equal(process->service, "a?\?\xc3\xa9");
    assert_string_equal(process->version, "2");
    assert_string_equal(process->labels[0], "k=v?");
    assert_true(row->live_bytes == 1500 && row->live_count == 3);
}

TEST(digits_in_quotes_are_numbers)
{
    char *plain = "", *quoted = "";
    for (int i = 0; i < 3 * LH_MAX_COHORTS; i++) {
        plain = test_text("%s,%d", plain, i);
        quoted = test_text("%s,'%d'", quoted, i);
    }
    read_row("'pid':7,'started':100,'cohort_seconds':2,",
             test_text("'live_bytes':9000,'born':[%s]", plain + 1));
    char *expected = written();
    read_row("'pid':'7','started':'100','cohort_seconds':'2',",
             test_text("'live_bytes':'9000','born':[%s]", quoted + 1));
    assert_string_equal(written(), expected);
}

TEST(bad_line_is_named_with_the_field_at_fault)
{
    const char *cases[][2] = {
        {"{'time':1,'stacks':[", "not one whole JSON object"},
        {"{'time':1,'time':2,'stacks':[]}", "not one whole JSON object: duplicate"},
        {"{'node':'\xff'}", "not one whole JSON object"},
        {"7", "not a JSON object"},
        {"[{'time':1,'stacks':[]}]", "an array, not one object a line; jq"},
        {"{\n'time':1,'stacks':[]}", "an object on several lines"},
        {"{'stacks':[]}", "'time' is missing"},
        {"{'time':1}", "'stacks' is missing"},
        {"{'time':1,'stacks':{}}", "'stacks' must be an array"},
        {"{'time':'2026-03-01 14:00','stacks':[]}", "'time' must be Unix seconds or"},
        {"{'time':1790000000000,'stacks':[]}", "'time' must be Unix seconds, not milli"},
        {"{'time':1,'started':2,'stacks':[]}", "'started' must be no later"},
        {"{'time':1,'final':1,'stacks':[]}", "'final' must be true or false"},
        {"{'time':1,'labels':['x'],'stacks':[]}", "'labels' must be"},
        {"{'time':1,'counters':[{}],'stacks':[]}", "counters[0]: 'time' is missing"},
        {"{'time':1,'stacks':[{'live_bytes':1}]}", "stacks[0]: 'frames' is missing"},
        {"{'time':1,'stacks':[{'live_bytes':1,'frames':['a',{'offset':'0xg'}]}]}",
         "stacks[0]: frames[1]: 'offset' must be"},
        {line_with("", "'live_bytes':-1"), "stacks[0]: 'live_bytes' must be a number"},
        {line_with("", "'live_bytes':'1.234'"), "stacks[0]: 'live_bytes' must be a number"},
        {line_with("", "'live_bytes':1,'kind':'x'"), "stacks[0]: 'kind' must be heap"},
        {line_with("", "'live_bytes':1,'born':[1]"), "stacks[0]: 'cohort_seconds' must be given"},
        {line_with("'cohort_seconds':1,", "'live_bytes':1,'born':[99]"), "stacks[0]: 'born' must"},
        {line_with("'cohort_seconds':1,", "'live_bytes':1,'samples':1,'born_samples':[2]"),
         "stacks[0]: 'born_samples' must"},
    };
    for (size_t i = 0; i < LH_COUNT(cases); i++)
        assert_fails(read_file(test_text("{'time':0,'stacks':[]}\r\n\r\n%s\r\n", cases[i][0])),
                     LH_MALFORMED, test_text("line 3: %s", json(cases[i][1])));
}

TEST(a_title_is_skipped_but_a_line_that_lost_its_start_is_not)
{
    assert_ok(read_file(full_line));
    char *expected = written();
    assert_ok(
        read_file(test_text("[root@web-1 ~]# cat shop\r```json\r%s\r```\rPS C:\\> ", full_line)));
    assert_string_equal(written(), expected);
    assert_fails(read_file(test_text("'live_bytes':1}]}\n%s", full_line)), LH_MALFORMED, "line 1");
}

TEST(hints_fill_in_only_what_a_line_lacks)
{
    lh_fleet_deinit(&fleet);
    struct hints hints = {.service = "till", .node = "n2", .time_unix_ms = 5000};
    assert_ok(read_text(json("{'service':'shop','stacks':[]}"), hints, &fleet, NULL));
    assert_string_equal(fleet.processes.items->service, "shop");
    assert_string_equal(fleet.processes.items->node, "n2");
    assert_int_equal(snapshot_at(0, 0)->time_unix_ms, 5000);
}

TEST(figures_beyond_the_limits_are_refused)
{
    assert_fails(read_file(line_with("", "'live_bytes':1e18")), LH_LIMIT, "live_bytes");
    assert_fails(read_file("{'time':1,'stacks':[{'frames':['a'],'live_bytes':1e15},"
                           "{'frames':['b'],'live_bytes':1e15}]}"),
                 LH_LIMIT, "1 PiB");
}

static int release_fleet(LH_UNUSED void **state)
{
    lh_fleet_deinit(&fleet);
    return 0;
}

TEST(the_room_left_and_a_reported_life_survive_writing)
{
    const char *line = "{'node':'n','pid':1,'time':9,'ended':false,'stacks':[],"
                       "'counters':[{'time':9,'cgroup_bytes':30,'cgroup_limit_bytes':100}],"
                       "'node_counters':[{'time':8,'available_bytes':500}]}\n";
    assert_ok(read_file(line));
    assert_string_equal(written(), json(line));
    assert_true(fleet.processes.items[0].end_is_reported && !fleet.processes.items[0].ended);
    assert_int_equal(lh_fleet_headroom(&fleet, fleet.processes.items).bytes, 70);

    assert_ok(add_file("{'node':'n','pid':2,'time':9,'stacks':[],'node_counters':["
                       "{'time':9,'available_bytes':60},{'time':7,'available_bytes':900}]}"));
    assert_int_equal(fleet.nodes.count, 1);
    assert_int_equal(lh_fleet_headroom(&fleet, fleet.processes.items).bytes, 60);
    assert_fails(read_file("{'time':9,'stacks':[],'node_counters':[{}]}"), LH_MALFORMED,
                 "line 1: node_counters[0]: \"time\" is missing");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_field_is_read),
        cmocka_unit_test(what_is_read_is_written_back_unchanged),
        cmocka_unit_test(lines_in_any_order_and_file_join_their_process),
        cmocka_unit_test(without_a_start_ages_count_from_the_first_snapshot_of_any_file),
        cmocka_unit_test(services_without_pids_are_different_processes),
        cmocka_unit_test(repeated_snapshot_counts_once_and_a_conflicting_one_is_refused),
        cmocka_unit_test(equal_stacks_are_one_stack_and_one_row),
        cmocka_unit_test(size_class_follows_from_the_mean_block),
        cmocka_unit_test(missing_samples_are_estimated_from_the_rate_and_the_block_size),
        cmocka_unit_test(missing_born_samples_follow_the_bytes_and_add_up),
        cmocka_unit_test(too_many_cohorts_are_folded),
        cmocka_unit_test(texts_are_cleaned_and_loose_forms_are_taken),
        cmocka_unit_test(digits_in_quotes_are_numbers),
        cmocka_unit_test(bad_line_is_named_with_the_field_at_fault),
        cmocka_unit_test(a_title_is_skipped_but_a_line_that_lost_its_start_is_not),
        cmocka_unit_test(hints_fill_in_only_what_a_line_lacks),
        cmocka_unit_test(figures_beyond_the_limits_are_refused),
        cmocka_unit_test(the_room_left_and_a_reported_life_survive_writing),
    };
    return cmocka_run_group_tests(tests, NULL, release_fleet);
}
