#include <fcntl.h>
#include <sys/stat.h>
#include <zstd.h>

#include "base/file.h"
#include "cli/remote/dump_unpack.h"
#include "cli/text/meter.h"
#include "tests/cli/capture.h"

enum { CORE_BYTES = 5 * LH_MIB + 123, NOISE_BYTES = 3 * LH_MIB / 2 };

static uint8_t core[CORE_BYTES], packed[CORE_BYTES];
static const char *core_path;

/// Noise, a hole, one byte at an odd place, and a hole to the end.
static size_t pack(bool has_checksum)
{
    uint64_t noise = 1;
    for (size_t i = 0; i < NOISE_BYTES; i++)
        core[i] = (uint8_t)((noise = noise * 6364136223846793005 + 1) >> 56);
    core[3 * LH_MIB + 4095] = 1;
    ZSTD_CCtx *context = ZSTD_createCCtx();
    ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, has_checksum);
    size_t len = ZSTD_compress2(context, packed, sizeof packed, core, sizeof core);
    ZSTD_freeCCtx(context);
    assert_false(ZSTD_isError(len));
    return len;
}

static void note(void *latest, int64_t done_bytes)
{
    *(int64_t *)latest = done_bytes;
}

static struct lh_error *unpack(size_t packed_bytes, int64_t core_bytes)
{
    char *folder = test_folder(), *path = test_text("%s/packed", folder);
    core_path = test_text("%s/core", folder);
    assert_ok(lh_file_replace(path, (struct lh_bytes){packed, packed_bytes}, 0600));
    assert_ok(lh_file_replace(core_path, (struct lh_bytes){packed, sizeof packed}, 0600));
    LH_AUTO(lh_close) int from = open(path, O_RDONLY | O_CLOEXEC);
    LH_AUTO(lh_close) int to = open(core_path, O_WRONLY | O_CLOEXEC);
    int64_t done_bytes = 0;
    LH_TRY(dump_unpack(
        &(struct unpacking){from, to, (int64_t)packed_bytes, core_bytes, note, &done_bytes}));
    assert_int_equal(done_bytes, core_bytes);
    return NULL;
}

TEST(the_core_is_the_same_and_its_zeros_take_no_room)
{
    assert_ok(unpack(pack(true), CORE_BYTES));
    struct lh_bytes made;
    assert_ok(lh_file_read(test_arena(), core_path, 2 * (size_t)CORE_BYTES, &made));
    assert_int_equal(made.len, CORE_BYTES);
    assert_memory_equal(made.data, core, CORE_BYTES);
    struct stat status;
    assert_int_equal(stat(core_path, &status), 0);
    assert_in_range(status.st_blocks * 512, 0, 2 * LH_MIB);
}

TEST(damage_a_wrong_size_or_a_missing_checksum_is_refused)
{
    assert_fails(unpack(pack(false), CORE_BYTES), LH_MALFORMED, "no checksum");
    size_t len = pack(true);
    assert_fails(unpack(len - 1, CORE_BYTES), LH_MALFORMED, "too soon");
    assert_fails(unpack(len, CORE_BYTES + 1), LH_MALFORMED, "too soon");
    assert_fails(unpack(len, CORE_BYTES - 1), LH_MALFORMED, "more than its size");
    assert_fails(unpack(len + 9, CORE_BYTES), LH_MALFORMED, "no checksum");
    packed[1000] ^= 1;
    assert_fails(unpack(len, CORE_BYTES), LH_MALFORMED, "match checksum");
}

TEST(progress_is_one_redrawn_line_and_only_on_a_terminal)
{
    struct capture capture;
    struct meter meter = meter_on(capture_begin(&capture));
    meter_begin(&meter, "Downloading", 40 * LH_MIB, 400 * LH_MIB, 0);
    for (int64_t second = 1; second < 30; second++)
        meter_show(&meter, (40 + 4 * second) * (int64_t)LH_MIB, second * LH_SECOND_MS);
    assert_string_equal(capture_end(&capture), "");

    meter = (struct meter){.screen = capture_begin(&capture), .terminal_columns = 80};
    meter_begin(&meter, "Downloading", 40 * LH_MIB, 400 * LH_MIB, 0);
    meter_show(&meter, 100 * LH_MIB, 15 * LH_SECOND_MS);
    assert_string_equal(capture_end(&capture),
                        "Downloading: 25% of 400 MiB at 4.0 MiB/s, 75 s to go");

    meter = (struct meter){.screen = capture_begin(&capture), .terminal_columns = 40};
    meter_begin(&meter, "Taking", 0, 0, 0);
    meter_show(&meter, 0, LH_SECOND_MS / 2);
    meter_show(&meter, 0, 3 * LH_SECOND_MS);
    meter_show(&meter, 0, 4 * LH_SECOND_MS);
    meter_clear(&meter);
    assert_string_equal(capture_end(&capture), "Taking: 3 s\r\033[KTaking: 4 s\r\033[K");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_core_is_the_same_and_its_zeros_take_no_room),
        cmocka_unit_test(damage_a_wrong_size_or_a_missing_checksum_is_refused),
        cmocka_unit_test(progress_is_one_redrawn_line_and_only_on_a_terminal),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
