// The unwinder beside libgcc's, on the stacks of real, optimised libraries.
#include <dlfcn.h>
#include <openssl/bn.h>
#include <openssl/evp.h>
#include <pthread.h>
#include <signal.h>
#include <sqlite3.h>
#include <sys/auxv.h>
#include <sys/time.h>
#include <unwind.h>

#include "agent/probe/image.h"
#include "agent/probe/shortcuts.h"
#include "agent/probe/symbols.h"
#include "agent/probe/system.h"
#include "base/hash.h"
#include "tests/agent/probe/stepper.h"
#include "tests/support/check.h"

struct reference {
    uintptr_t first_pc, pcs[LEDGER_MAX_DEPTH];
    size_t depth;
};

static struct {
    size_t walks, shortcuts, mismatches, cuts;
} volatile seen;

static _Unwind_Reason_Code note_frame(struct _Unwind_Context *context, void *argument)
{
    struct reference *reference = argument;
    int is_interrupted;
    uintptr_t pc = _Unwind_GetIPInfo(context, &is_interrupted);
    if (pc && (reference->depth || pc == reference->first_pc)) {
        if (is_interrupted) // neither this frame nor the trampoline made a call
            reference->pcs[reference->depth - 1]++;
        reference->pcs[reference->depth++] = pc + (uintptr_t)is_interrupted;
    }
    return reference->depth < LEDGER_MAX_DEPTH ? _URC_NO_REASON : _URC_END_OF_STACK;
}

static bool matches(const struct reference *reference, const uintptr_t *pcs, size_t depth)
{
    return depth == reference->depth && memcmp(pcs, reference->pcs, depth * sizeof *pcs) == 0;
}

static bool lacks_table(uintptr_t pc)
{
    return !_Unwind_FindEnclosingFunction((void *)pc);
}

static _Thread_local struct walk earlier; // whose places the unwinder tries first

static PROBE_OUT_OF_LINE void compare_here(void)
{
    struct frame caller = ARCH_CALLER();
    struct reference reference = {.first_pc = caller.pc};
    _Unwind_Backtrace(note_frame, &reference);
    struct walk walk = earlier;
    unwind(&caller, &walk);
    earlier = walk;
    seen.walks++;
    seen.cuts += walk.truncated;
    // Where there is no table, libgcc gives up, but frame pointers may lead on.
    bool goes_further =
        walk.depth > reference.depth && lacks_table(reference.pcs[reference.depth - 1]);
    seen.mismatches += !matches(&reference, walk.pcs, goes_further ? reference.depth : walk.depth);

    uint32_t place;
    const struct stack *guessed = shortcuts_find(&caller, &place);
    if (guessed) {
        seen.shortcuts++;
        seen.mismatches += guessed != stacks_intern(&walk, STACK_FOR_GOOD, NULL);
    } else if (walk.is_repeatable) {
        shortcuts_add(place, stacks_intern(&walk, STACK_FOR_GOOD, NULL), &walk);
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

static void *open_built(const char *name)
{
    void *library = dlopen(test_built(test_text("tests/lib%s.so", name)), RTLD_LAZY);
    assert_non_null(library);
    return library;
}

static caller_fn *function_of(void *library, const char *name)
{
    void *function = dlsym(library, name);
    assert_non_null(function);
    return (caller_fn *)function;
}

static const char *const levels[] = {"O0", "O1", "O2", "O3", "Os"};

TEST(realigned_frames_and_exceptions_match_libgcc_at_every_level_of_optimisation)
{
    size_t cuts = seen.cuts;
    for (size_t i = 0; i < LH_COUNT(levels); i++) {
        void *library = open_built(test_text("obstacles_%s", levels[i]));
        size_t walks = seen.walks;
        for (int round = 0; round < 3; round++) {
            function_of(library, "run_frames")(compare_here);
            function_of(library, "run_exceptions")(compare_here);
        }
        assert_true(seen.walks >= walks + 30);
        dlclose(library);
    }
    assert_int_equal(seen.mismatches, 0);
    assert_int_equal(seen.cuts, cuts);
}

static PROBE_OUT_OF_LINE bool is_whole_here(void)
{
    struct frame caller = ARCH_CALLER();
    struct walk walk = {0};
    unwind(&caller, &walk);
    return !walk.truncated;
}

/// libgcc may crash on these: in GCC's table, the last instructions of a realigned frame; and in
/// that of arm64's glibc, the first of lazy binding.
static bool has_wrong_table(const uint8_t *pc)
{
#if defined(__aarch64__)
    return ((const uint32_t *)pc)[1] == 0xa9b327e8; // stp x8, x9, [sp, -208]!
#else
    static const uint8_t restores_sp[] = {0x49, 0x8d, 0x62, 0xf8}; // lea -8(%r10), %rsp
    return memcmp(pc, restores_sp, sizeof restores_sp) == 0 ||
           (*pc == 0xc3 && memcmp(pc - sizeof restores_sp, restores_sp, sizeof restores_sp) == 0);
#endif
}

/// arm64's PLT has no table, so libgcc cannot say who the caller is. The link register does.
static bool has_missed_caller(LH_UNUSED const ucontext_t *context)
{
#if defined(__aarch64__)
    uintptr_t pc = context->uc_mcontext.pc + 1;
    for (size_t i = 0; lacks_table(pc) && i + 1 < earlier.depth; i++)
        if (earlier.pcs[i] == pc)
            return earlier.pcs[i + 1] != context->uc_mcontext.regs[30];
#endif
    return false;
}

/// On arm64, glibc's table for that is wrong, and leads libgcc astray.
static PROBE_OUT_OF_LINE bool is_whole_through_lazy_binding(void)
{
    struct frame caller = ARCH_CALLER();
    struct walk walk = {0};
    struct image image;
    if (ARCH_HAS_LINK_REGISTER)
        unwind(&caller, &walk);
    for (size_t i = 0; i < walk.depth && !walk.truncated; i++)
        if (image_find(walk.pcs[i], &image) && image.bias == _r_debug.r_ldbase)
            return walk.pcs[walk.depth - 1] == earlier.pcs[earlier.depth - 1];
    return false;
}

static void compare_in_handler(LH_UNUSED int signal, siginfo_t *info, void *context)
{
    stepper_arrive();
    if (has_wrong_table(info->si_addr))
        is_whole_here(); // which must at least do no harm
    else if (!is_whole_through_lazy_binding())
        compare_here();
    seen.mismatches += has_missed_caller(context);
    stepper_go_on(context);
}

static void handle(int signal, int flags)
{
    static char stack[64 << 10];
    assert_int_equal(sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL), 0);
    struct sigaction action = {.sa_sigaction = compare_in_handler, .sa_flags = flags | SA_SIGINFO};
    assert_int_equal(sigaction(signal, &action, NULL), 0);
}

static void do_nothing(void)
{
}

/// This takes in prologues, epilogues, PLT entries and the loader's lazy binding.
TEST(a_signal_at_every_instruction_matches_libgcc_on_either_stack)
{
    size_t cuts = seen.cuts;
    for (size_t i = 0; i < 2 * LH_COUNT(levels); i++) {
        void *library = open_built(test_text("obstacles_%s", levels[i / 2]));
        handle(SIGTRAP, i % 2 ? SA_ONSTACK : 0);
        size_t walks = seen.walks;
        step_through(do_nothing, function_of(library, "run_frames"));
        assert_true(seen.walks > walks + 200);
        dlclose(library);
    }
    assert_int_equal(seen.mismatches, 0);
    assert_int_equal(seen.cuts, cuts);
}

static void run_cryptography(void)
{
    static uint8_t bytes[16 << 10];
    const EVP_MD *const digests[] = {EVP_sha1(), EVP_sha256(), EVP_sha512(), EVP_sha3_256()};
    for (size_t i = 0; i < LH_COUNT(digests); i++)
        assert_true(EVP_Digest(bytes, sizeof bytes, bytes, NULL, digests[i], NULL));
    BN_CTX *context = BN_CTX_new();
    BIGNUM *modulus = BN_bin2bn(bytes, 64, NULL), *power = BN_bin2bn(bytes + 1, 32, NULL);
    assert_true(BN_set_bit(modulus, 0) && BN_set_bit(modulus, 2047) &&
                BN_mod_exp_mont_consttime(power, power, power, modulus, context, NULL));
    BN_free(modulus);
    BN_free(power);
    BN_CTX_free(context);
}

/// libgcc trusts tables blindly, and those of hand-written code are wrong at a few instructions.
/// It is only asked where the probe's own checks have found the whole stack.
static void compare_if_whole(LH_UNUSED int signal)
{
    if (!is_whole_here())
        seen.cuts++;
    else if (!is_whole_through_lazy_binding())
        compare_here();
}

TEST(signals_at_random_moments_in_openssl_and_sqlite_match_libgcc)
{
    size_t walks = seen.walks, cuts = seen.cuts, wanted = (size_t)test_rounds(3000, 300000);
    struct sigaction action = {.sa_handler = compare_if_whole, .sa_flags = SA_RESTART};
    assert_int_equal(sigaction(SIGALRM, &action, NULL), 0);
    sqlite3_shutdown();
    assert_int_equal(sqlite3_config(SQLITE_CONFIG_MALLOC, &sqlite_memory), SQLITE_OK);
    assert_int_equal(setitimer(ITIMER_REAL, &(struct itimerval){{0, 199}, {0, 199}}, NULL), 0);
    for (int round = 0, result; seen.walks + seen.cuts < walks + cuts + wanted; round++)
        round % 100 ? run_cryptography() : (void)run_queries(&result);
    assert_int_equal(setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL), 0);
    assert_int_equal(seen.mismatches, 0);
    assert_in_range(seen.cuts - cuts, 0, wanted / 10);
}

TEST(a_library_loaded_where_another_was_gets_its_own_rules_and_shortcuts)
{
    static const char *const twins[] = {"small_sha1", "large_sha1", "small_none", "large_none"};
    caller_fn *place = NULL;
    size_t reuses = 0, shortcuts = seen.shortcuts, cuts = seen.cuts;
    for (size_t i = 0; i < 3 * LH_COUNT(twins); i++) {
        void *library = open_built(test_text("twin_%s", twins[i % LH_COUNT(twins)]));
        caller_fn *call = function_of(library, "call");
        reuses += call == place;
        place = call;
        for (volatile int round = 0; round < 5; round++)
            call(compare_here);
        dlclose(library);
    }
    assert_true(reuses > LH_COUNT(twins) && seen.shortcuts > shortcuts);
    assert_int_equal(seen.mismatches, 0);
    assert_int_equal(seen.cuts, cuts);
}

static bool is_permanent(const void *code)
{
    struct image image;
    assert_true(image_find((uintptr_t)code, &image));
    return image_is_permanent(&image);
}

TEST(only_what_came_with_the_program_is_permanent_even_if_the_probe_starts_late)
{
    void *library = open_built("twin_small_sha1");
    image_start();
    assert_false(is_permanent(function_of(library, "call")));
    assert_true(is_permanent(compare_here));
    static const char *const names[] = {"qsort", "sqlite3_exec", "EVP_Digest", "cbrt"};
    for (size_t i = 0; i < LH_COUNT(names); i++)
        assert_true(is_permanent(dlsym(RTLD_NEXT, names[i])));
    dlclose(library);
}

TEST(the_search_for_older_glibc_finds_the_same_files)
{
    const uintptr_t addresses[] = {(uintptr_t)compare_here, symbols_find_first("qsort").address,
                                   symbols_find_first("sqlite3_exec").address,
                                   symbols_find_first(ARCH_VDSO_CLOCK).address};
    size_t count = LH_COUNT(addresses) - !getauxval(AT_SYSINFO_EHDR); // an emulator may have none
    struct image found, listed;
    for (size_t i = 0; i < count; i++) {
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
        cmocka_unit_test(
            realigned_frames_and_exceptions_match_libgcc_at_every_level_of_optimisation),
        cmocka_unit_test(a_signal_at_every_instruction_matches_libgcc_on_either_stack),
        cmocka_unit_test(signals_at_random_moments_in_openssl_and_sqlite_match_libgcc),
        cmocka_unit_test(a_library_loaded_where_another_was_gets_its_own_rules_and_shortcuts),
        cmocka_unit_test(
            only_what_came_with_the_program_is_permanent_even_if_the_probe_starts_late),
        cmocka_unit_test(the_search_for_older_glibc_finds_the_same_files),
        cmocka_unit_test(symbols_are_found_where_the_loader_finds_them),
    };
    system_start();
    image_start();
    unwind_start();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
