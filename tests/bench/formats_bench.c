// The time and memory that `leakhound top` takes for a large UMDH log, against `wc -w`.
#include <inttypes.h>
#include <stdio.h>

#include "base/hash.h"
#include "base/units.h"
#include "tests/bench/runs.h"
#include "tests/support/cli.h"

enum { STACKS = 20000, MODULES = 60, CALL_SITES = 5000, ROUNDS = 3, SMALL_LOG_SHARE = 8 };

#define MODULE_BASE UINT64_C(0x7FFE00000000)
#define MODULE_BYTES UINT64_C(0x200000)

static int64_t log_bytes = 1000 * 1000 * 1000;

struct umdh_log {
    const char *path;
    int64_t live_bytes, blocks;
};

static void write_header(FILE *out)
{
    fputs("// UMDH: version 10.0.19041.1: Logtime 2026-03-01 14:00 - Machine=BENCH - PID=4211\r\n",
          out);
    for (int i = 0; i < MODULES; i++)
        fprintf(out, "//     %" PRIX64 " %8" PRIX64 " C:\\bench\\module%d.%s\r\n",
                MODULE_BASE + i * MODULE_BYTES, MODULE_BYTES, i, i ? "dll" : "exe");
    fputs("*- - - - - - - - - - Start of data for heap @ 206ED000000 - - - - - - - - - -\r\n", out);
}

static int64_t write_stack(FILE *out, uint64_t stack)
{
    int64_t written = 0;
    for (uint64_t i = 0; i < 16 + stack % 17; i++) {
        uint64_t site = lh_hash_add(stack, i) % CALL_SITES + 1;
        written += fprintf(out, "\t%" PRIX64 "\r\n",
                           MODULE_BASE + lh_hash_mix(site) % (MODULES * MODULE_BYTES));
    }
    return written + fprintf(out, "\r\n");
}

/// Blocks take their stacks at random, so that no look-up gains from the one before.
static struct umdh_log write_log(int64_t bytes)
{
    struct umdh_log log = {.path = test_text("%s/heap.log", test_folder())};
    FILE *out = fopen(log.path, "we");
    assert_non_null(out);
    write_header(out);
    for (int64_t written = 0; written < bytes; log.blocks++) {
        uint64_t random = lh_hash_add(0, log.blocks),
                 size = 1 + (random >> 32) % (16 << random % 9);
        uint64_t stack = log.blocks < STACKS ? (uint64_t)log.blocks : (random >> 8) % STACKS;
        written += fprintf(
            out, "%" PRIX64 " bytes + %" PRIX64 " at %" PRIX64 " by BackTrace%" PRIX32 "\r\n", size,
            0x30 - size % 16, 0x206ED000000 + log.live_bytes, (uint32_t)stack * 0x9E3779B1U);
        written += log.blocks < STACKS ? write_stack(out, stack) : 0;
        log.live_bytes += (int64_t)size;
    }
    fputs("*- - - - - - - - - - End of data for heap @ 206ED000000 - - - - - - - - - -\r\n", out);
    assert_int_equal(fclose(out), 0);
    return log;
}

static struct usage run(const char *const *argv, const char *locale, char **output)
{
    struct watched program = {
        .child = child_start(argv, (struct child_options){.environment = WORDS(locale)}),
        .listener = -1};
    struct usage used = run_finish(&program, &(struct side){0});
    *output = child_output(&program.child);
    return used;
}

static struct usage run_top(const struct umdh_log *log)
{
    char *output;
    struct usage used =
        run(WORDS(test_built("bin/leakhound"), "top", "--json", log->path), "LC_ALL=C", &output);
    json_t *reply = cli_parse(output);
    assert_int_equal(json_integer_value(cli_at(reply, "live_bytes")), log->live_bytes);
    assert_int_equal(json_integer_value(cli_at(reply, "live_count")), log->blocks);
    return used;
}

TEST(umdh_part)
{
    static const char *const locales[] = {"LC_ALL=C", "LC_ALL=C.UTF-8"};
    struct umdh_log log = write_log(log_bytes), small = write_log(log_bytes / SMALL_LOG_SHARE);
    double top_s[ROUNDS], wc_s[LH_COUNT(locales)][ROUNDS];
    int64_t peak_bytes = 0;
    for (int round = 0; round < ROUNDS; round++) {
        char *output;
        for (size_t i = 0; i < LH_COUNT(locales); i++)
            wc_s[i][round] = run(WORDS("wc", "-w", log.path), locales[i], &output).cpu_s;
        struct usage used = run_top(&log);
        top_s[round] = used.cpu_s;
        peak_bytes = LH_MAX(peak_bytes, used.peak_resident_bytes);
    }
    int64_t small_peak_bytes = run_top(&small).peak_resident_bytes;
    double top = median(top_s, ROUNDS), plain = median(wc_s[0], ROUNDS);
    double unicode = median(wc_s[1], ROUNDS);
    printf("%s, %s blocks, %d stacks\n", lh_format_size(log_bytes).text,
           lh_format_count(log.blocks).text, STACKS);
    printf("top: %.2f s of CPU; wc -w: %.2f s in the C locale, %.2f s in UTF-8\n", top, plain,
           unicode);
    printf("peak memory: %s, and %s for a log of 1/%d the size\n", lh_format_size(peak_bytes).text,
           lh_format_size(small_peak_bytes).text, SMALL_LOG_SHARE);
    expect_at_most("time against the faster wc -w", top / LH_MIN(plain, unicode), 2);
    expect_at_most("memory against the smaller log", (double)peak_bytes / (double)small_peak_bytes,
                   1.1);
    expect_at_most("KiB of memory a stack", (double)peak_bytes / LH_KIB / STACKS, 5);
    assert_targets_met();
}

int main(int argc, char **argv)
{
    struct lh_error *err = argc == 2 ? lh_parse_size(argv[1], &log_bytes) : NULL;
    if (err || argc > 2 || log_bytes < 100 * (int64_t)LH_MIB) {
        lh_error_free(err);
        fprintf(stderr, "usage: formats_bench [SIZE], of 100M or more\n");
        return 2;
    }
    const struct CMUnitTest parts[] = {cmocka_unit_test(umdh_part)};
    return cmocka_run_group_tests(parts, NULL, NULL) != 0;
}
