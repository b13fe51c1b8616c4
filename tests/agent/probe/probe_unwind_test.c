// The unwinder beside libgcc's, on the stacks of real, optimised libraries.
#include <dlfcn.h>
#include <pthread.h>
#include <sqlite3.h>
#include <unwind.h>

#include "agent/probe/image.h"
#include "agent/probe/shortcuts.h"
#include "agent/probe/symbols.h"
#include "agent/probe/system.h"
#include "base/hash.h"
#include "tests/support/check.h"

struct reference {
    uintptr_t first_pc, pcs[LEDGER_MAX_DEPTH];
    size_t depth;
};

static struct {
    size_t walks, shortcuts, mismatches;
} seen;

static _Unwind_Reason_Code note_frame(struct _Unwind_Context *context, void *argument)
{
    struct reference *reference = argument;
    uintptr_t pc = _Unwind_GetIP(context);
    if (pc && (reference->depth || pc == reference->first_pc))
        reference->pcs[reference->depth++] = pc;
    return reference->depth < LEDGER_MAX_DEPTH ? _URC_NO_REASON : _URC_END_OF_STACK;
}

static bool matches(const struct reference *reference, const uintptr_t *pcs, size_t depth)
{
    return depth == reference->depth && memcmp(pcs, reference->pcs, depth * sizeof *pcs) == 0;
}

static PROBE_OUT_OF_LINE void compare_here(void)
{
    struct frame caller = ARCH_CALLER();
    struct reference reference = {.first_pc = caller.pc};
    _Unwind_Backtrace(note_frame, &reference);
    struct walk walk;
    unwind(&caller, &walk);
    seen.walks++;
    seen.mismatches += !matches(&reference, walk.pcs, walk.depth);

    uint32_t place;
    const struct stack *guessed = shortcuts_find(&caller, &place);
    if (guessed) {
        seen.shortcuts++;
        seen.mismatches += !matches(&reference, guessed->pcs, guessed->depth);
    } else {
        shortcuts_add(place, stacks_intern(&walk), &walk);
    }
}

static sqlite3_mem_methods sqlite_memory;

static void *compare_and_allocate(int bytes)
{
    compare_here();
    return sqlite_memory.xMalloc(bytes);
}

static void *run_queries(void *result)
{
    sqlite3 *database;
    sqlite3_open(":memory:", &database);
    *(int *)result = sqlite3_exec(
        database,
        "CREATE TABLE t(a INTEGER PRIMARY KEY, b TEXT UNIQUE); CREATE TABLE log(line);"
        "CREATE TRIGGER noted AFTER UPDATE ON t BEGIN INSERT INTO log VALUES(new.b); END;"
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 2000)"
        "  INSERT INTO t SELECT i, printf('%0200d', i * 7919) FROM n;"
        "UPDATE t SET b = upper(b) || a WHERE a IN (SELECT a FROM t WHERE a % 3 = 0);"
        "SELECT group_concat(b), sum(a) OVER (ORDER BY a) FROM t GROUP BY a % 50; VACUUM;",
        NULL, NULL, NULL);
    sqlite3_close(database);
    return NULL;
}

TEST(walks_and_shortcuts_match_libgcc_inside_sqlite_on_any_thread)
{
    assert_int_equal(sqlite3_config(SQLITE_CONFIG_GETMALLOC, &sqlite_memory), SQLITE_OK);
    sqlite3_mem_methods hooked = sqlite_memory;
    hooked.xMalloc = compare_and_allocate;
    assert_int_equal(sqlite3_config(SQLITE_CONFIG_MALLOC, &hooked), SQLITE_OK);
    int results[2];
    pthread_t thread;
    run_queries(&results[0]);
    assert_int_equal(pthread_create(&thread, NULL, run_queries, &results[1]), 0);
    pthread_join(thread, NULL);
    assert_true(results[0] == SQLITE_OK && results[1] == SQLITE_OK);
    assert_true(seen.walks > 5000 && seen.shortcuts > seen.walks / 2);
    assert_int_equal(seen.mismatches, 0);
}

static int compare_and_order(const void *a, const void *b)
{
    compare_here();
    return LH_COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

TEST(walks_and_shortcuts_match_libgcc_inside_libc)
{
    uint64_t numbers[500];
    for (size_t count = 2; count < LH_COUNT(numbers); count += count / 2) {
        for (size_t i = 0; i < count; i++)
            numbers[i] = lh_hash_mix(i + count);
        size_t walks_before = seen.walks;
        qsort(numbers, count, sizeof *numbers, compare_and_order);
        assert_true(seen.walks > walks_before);
    }
    assert_int_equal(seen.mismatches, 0);
}

TEST(the_search_for_older_glibc_finds_the_same_files)
{
    const uintptr_t addresses[] = {(uintptr_t)compare_here, symbols_find_first("qsort").address,
                                   symbols_find_first("sqlite3_exec").address,
                                   symbols_find_first(ARCH_VDSO_CLOCK).address};
    struct image found, listed;
    for (size_t i = 0; i < LH_COUNT(addresses); i++) {
        assert_true(image_find(addresses[i], &found));
        assert_true(image_find_in_list(addresses[i], &listed));
        assert_memory_equal(&found, &listed, sizeof found);
    }
    assert_false(image_find_in_list((uintptr_t)&found, &listed));
    assert_false(image_find_in_list(1, &listed));
}

TEST(symbols_are_found_where_the_loader_finds_them)
{
    static const char *const names[] = {"malloc", "memcpy", "realpath", "sqlite3_open", "absent"};
    for (size_t i = 0; i < LH_COUNT(names); i++)
        assert_ptr_equal(symbols_find_next(names[i]).address, dlsym(RTLD_NEXT, names[i]));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(walks_and_shortcuts_match_libgcc_inside_sqlite_on_any_thread),
        cmocka_unit_test(walks_and_shortcuts_match_libgcc_inside_libc),
        cmocka_unit_test(the_search_for_older_glibc_finds_the_same_files),
        cmocka_unit_test(symbols_are_found_where_the_loader_finds_them),
    };
    system_start();
    image_start();
    unwind_start();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
