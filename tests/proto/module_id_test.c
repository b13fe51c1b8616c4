#include <elf.h>
#include <sys/mman.h>

#include "base/file.h"
#include "base/text.h"
#include "proto/debug_links.h"
#include "proto/module_id.h"
#include "tests/support/check.h"

#define SECTION_NAMES "\0.debug_info\0.gnu_debuglink\0.gnu_debugaltlink"

struct note {
    Elf64_Nhdr header;
    char owner[4];
    uint8_t contents[4];
};

struct small_elf {
    Elf64_Ehdr header;
    Elf64_Phdr segment;
    struct note notes[2];
    char names[sizeof SECTION_NAMES], link[16], shared_link[16];
    Elf64_Shdr sections[6];
};

#define SECTION(name, type, member)                                                                \
    {                                                                                              \
        .sh_name = (name), .sh_type = (type), .sh_offset = offsetof(struct small_elf, member),     \
        .sh_size = sizeof(((struct small_elf *)0)->member)                                         \
    }

static const struct small_elf sound = {
    .header = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB},
               .e_phoff = offsetof(struct small_elf, segment),
               .e_phentsize = sizeof(Elf64_Phdr),
               .e_phnum = 1,
               .e_shoff = offsetof(struct small_elf, sections),
               .e_shentsize = sizeof(Elf64_Shdr),
               .e_shnum = 6,
               .e_shstrndx = 1},
    .segment = {.p_type = PT_NOTE,
                .p_offset = offsetof(struct small_elf, notes),
                .p_filesz = 2 * sizeof(struct note)},
    .notes = {{{4, 4, NT_GNU_BUILD_ID}, "Not", {1, 2, 3, 4}},
              {{4, 4, NT_GNU_BUILD_ID}, "GNU", {0xde, 0xad, 0xbe, 0xef}}},
    .names = SECTION_NAMES,
    .link = "shop.debug",
    .shared_link = "../common.dwz\0\xab\xcd",
    .sections = {{0},
                 SECTION(0, SHT_STRTAB, names),
                 SECTION(0, SHT_NOTE, notes),
                 SECTION(1, SHT_PROGBITS, names),
                 SECTION(13, SHT_PROGBITS, link),
                 SECTION(28, SHT_PROGBITS, shared_link)},
};

static int file_of(const void *contents, size_t len)
{
    int fd = memfd_create("elf", MFD_CLOEXEC);
    assert_ok(lh_write_all(fd, (struct lh_bytes){contents, len}));
    return fd;
}

static struct lh_error *identify(const void *contents, size_t len, struct lh_module_id *id)
{
    LH_AUTO(lh_close) int fd = file_of(contents, len);
    return lh_module_id_of_file(fd, id);
}

static const char *id_of(const struct small_elf *elf, size_t len)
{
    struct lh_module_id id;
    assert_ok(identify(elf, len, &id));
    assert_true(lh_module_id_is_valid(id.text));
    return test_text("%s", id.text);
}

static struct lh_error *read_links(const struct small_elf *elf, size_t len,
                                   struct lh_debug_links *links)
{
    LH_AUTO(lh_close) int fd = file_of(elf, len);
    return lh_debug_links_of_file(fd, links);
}

TEST(build_id_is_found_through_sections_or_segments)
{
    struct small_elf elf = sound;
    elf.header.e_phnum = 0;
    assert_string_equal(id_of(&elf, sizeof elf), "deadbeef");
    assert_string_equal(id_of(&sound, offsetof(struct small_elf, sections)), "deadbeef");
}

TEST(file_without_a_sound_build_id_is_named_by_its_contents)
{
    struct small_elf elf = sound;
    elf.notes[1].header.n_descsz = UINT32_MAX;
    const char *first = id_of(&elf, sizeof elf);
    assert_true(lh_text_starts_with(first, "sha256-"));
    assert_string_equal(id_of(&elf, sizeof elf), first);
    elf.link[0]++;
    assert_string_not_equal(id_of(&elf, sizeof elf), first);
}

TEST(other_files_are_refused)
{
    struct lh_module_id id;
    assert_fails(identify("#!", 2, &id), LH_MALFORMED, "not an ELF file");
    assert_fails(identify(&sound, 20, &id), LH_MALFORMED, "cut short");
    struct small_elf elf = sound;
    elf.header.e_ident[EI_CLASS] = ELFCLASS32;
    assert_fails(identify(&elf, sizeof elf, &id), LH_UNSUPPORTED, "64-bit");
}

TEST(debug_links_are_read)
{
    struct lh_debug_links links;
    assert_ok(read_links(&sound, sizeof sound, &links));
    assert_true(links.has_dwarf);
    assert_string_equal(links.debug_name, "shop.debug");
    assert_string_equal(links.shared_path, "../common.dwz");
    assert_string_equal(links.shared_id.text, "abcd");

    struct small_elf elf = sound;
    elf.header.e_shnum = 4;
    elf.sections[3].sh_type = SHT_NOBITS;
    assert_ok(read_links(&elf, sizeof elf, &links));
    assert_true(!links.has_dwarf && !*links.debug_name && !*links.shared_id.text);
}

TEST(damaged_debug_links_are_refused)
{
    struct lh_debug_links links;
    assert_fails(read_links(&sound, sizeof sound - 1, &links), LH_MALFORMED, "section table");
    struct small_elf elf = sound;
    memset(elf.link, 'x', sizeof elf.link);
    assert_fails(read_links(&elf, sizeof elf, &links), LH_MALFORMED, "no end");
    elf.header.e_shstrndx = 99;
    assert_fails(read_links(&elf, sizeof elf, &links), LH_MALFORMED, "section names");
}

TEST(only_the_three_forms_are_valid)
{
    uint8_t long_id[2 * LH_MAX_BUILD_ID_BYTES] = {0};
    struct lh_module_id cut = lh_module_id_of_build_id((struct lh_bytes){long_id, sizeof long_id});
    assert_int_equal(strlen(cut.text), 2 * LH_MAX_BUILD_ID_BYTES);
    assert_true(lh_module_id_is_valid(cut.text));
    assert_true(lh_module_id_is_valid(lh_module_id_of_path("/opt/shop").text));
    const char *invalid[] = {"", "abc", "AB", "../ab", "path-", test_text("%s00", cut.text)};
    for (size_t i = 0; i < LH_COUNT(invalid); i++)
        assert_false(lh_module_id_is_valid(invalid[i]));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(build_id_is_found_through_sections_or_segments),
        cmocka_unit_test(file_without_a_sound_build_id_is_named_by_its_contents),
        cmocka_unit_test(other_files_are_refused),
        cmocka_unit_test(debug_links_are_read),
        cmocka_unit_test(damaged_debug_links_are_refused),
        cmocka_unit_test(only_the_three_forms_are_valid),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
