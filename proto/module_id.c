#include "proto/module_id.h"

#include <elf.h>
#include <errno.h>
#include <inttypes.h>
#include <openssl/evp.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "base/hash.h"
#include "base/text.h"
#include "proto/elf_file.h"
#include "proto/elf_note.h"

enum {
    DIGEST_ID_BYTES = 20,
    MAX_NOTE_AREAS = 64,
    MAX_NOTE_AREA_BYTES = 8 * LH_KIB,
};

static const char digest_prefix[] = "sha256-", path_prefix[] = "path-";

bool lh_module_id_is_valid(const char *text)
{
    if (strlen(text) >= sizeof(struct lh_module_id))
        return false;
    if (lh_text_starts_with(text, digest_prefix))
        text += strlen(digest_prefix);
    else if (lh_text_starts_with(text, path_prefix))
        text += strlen(path_prefix);
    size_t digits = strspn(text, "0123456789abcdef");
    return digits > 0 && digits % 2 == 0 && !text[digits];
}

struct lh_module_id lh_module_id_of_build_id(struct lh_bytes build_id)
{
    struct lh_module_id id = {0};
    build_id.len = LH_MIN(build_id.len, (size_t)LH_MAX_BUILD_ID_BYTES);
    lh_hex_encode(build_id, id.text);
    return id;
}

struct lh_module_id lh_module_id_of_path(const char *path)
{
    struct lh_module_id id = {0};
    snprintf(id.text, sizeof id.text, "%s%016" PRIx64, path_prefix, lh_hash_text(0, path));
    return id;
}

static bool find_build_id_note(int fd, uint64_t offset, uint64_t size, uint64_t alignment,
                               struct lh_module_id *id)
{
    uint8_t area[MAX_NOTE_AREA_BYTES];
    struct lh_bytes notes = {area, LH_MIN(size, sizeof area)};
    if (!lh_succeeded(lh_read_at(fd, offset, area, notes.len)))
        return false;
    struct lh_bytes build_id = lh_elf_build_id(notes, alignment);
    if (build_id.len)
        *id = lh_module_id_of_build_id(build_id);
    return build_id.len > 0;
}

static bool find_build_id_in_sections(const struct lh_elf_file *file, struct lh_module_id *id)
{
    uint64_t count;
    if (!lh_succeeded(lh_elf_count_sections(file, &count)))
        return false;
    for (uint64_t i = 0, areas = 0; i < count && areas < MAX_NOTE_AREAS; i++) {
        Elf64_Shdr section;
        if (!lh_succeeded(lh_elf_read_section(file, i, &section)))
            return false;
        if (section.sh_type != SHT_NOTE)
            continue;
        if (find_build_id_note(file->fd, section.sh_offset, section.sh_size, section.sh_addralign,
                               id))
            return true;
        areas++;
    }
    return false;
}

static bool find_build_id_in_segments(const struct lh_elf_file *file, struct lh_module_id *id)
{
    if (file->header.e_phentsize != sizeof(Elf64_Phdr))
        return false;
    for (uint64_t i = 0, areas = 0; i < file->header.e_phnum && areas < MAX_NOTE_AREAS; i++) {
        Elf64_Phdr segment;
        uint64_t offset = file->header.e_phoff + i * sizeof segment;
        if (!lh_succeeded(lh_read_at(file->fd, offset, &segment, sizeof segment)))
            return false;
        if (segment.p_type != PT_NOTE)
            continue;
        if (find_build_id_note(file->fd, segment.p_offset, segment.p_filesz, segment.p_align, id))
            return true;
        areas++;
    }
    return false;
}

static void free_digest(EVP_MD_CTX **digest)
{
    EVP_MD_CTX_free(*digest);
}

static struct lh_error *id_of_contents(int fd, struct lh_module_id *id)
{
    LH_AUTO(free_digest) EVP_MD_CTX *digest = EVP_MD_CTX_new();
    LH_TRY_ALLOC(digest);
    bool works = EVP_DigestInit_ex(digest, EVP_sha256(), NULL);
    uint8_t chunk[32 * LH_KIB], sum[EVP_MAX_MD_SIZE];
    for (off_t offset = 0; works;) {
        ssize_t got = TEMP_FAILURE_RETRY(pread(fd, chunk, sizeof chunk, offset));
        if (got < 0)
            return lh_error_errno(errno, "cannot read");
        if (got == 0)
            break;
        works = EVP_DigestUpdate(digest, chunk, (size_t)got);
        offset += got;
    }
    if (!works || !EVP_DigestFinal_ex(digest, sum, NULL))
        return lh_error_new(LH_FAILED, "OpenSSL cannot compute a SHA-256");
    *id = (struct lh_module_id){0};
    lh_hex_encode((struct lh_bytes){sum, DIGEST_ID_BYTES}, stpcpy(id->text, digest_prefix));
    return NULL;
}

/// Sections first: a debug file may keep its binary's program headers, which point elsewhere.
static bool find_build_id(const struct lh_elf_file *file, struct lh_module_id *id)
{
    return find_build_id_in_sections(file, id) || find_build_id_in_segments(file, id);
}

struct lh_error *lh_module_id_of_file(int fd, struct lh_module_id *id)
{
    struct lh_elf_file file;
    LH_TRY(lh_elf_open(fd, &file));
    return find_build_id(&file, id) ? NULL : id_of_contents(fd, id);
}

bool lh_build_id_of_file(int fd, struct lh_module_id *id)
{
    struct lh_elf_file file;
    return lh_succeeded(lh_elf_open(fd, &file)) && find_build_id(&file, id);
}
