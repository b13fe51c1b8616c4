#include "agent/spool/spool.h"

#include <dirent.h>
#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"

enum {
    NAME_DIGITS = 16,
    TALLY_WORDS = sizeof(struct spool_tally) / sizeof(uint64_t),
    TALLY_STRIDE = 512, // a sector apart
};

static const char suffix[] = ".reports";

struct path {
    char text[PATH_MAX];
};

static struct path path_of(const struct spool *spool, uint64_t file)
{
    struct path path;
    snprintf(path.text, sizeof path.text, "%s/%016" PRIx64 "%s", spool->folder, file, suffix);
    return path;
}

static struct path path_of_tally(const struct spool *spool)
{
    struct path path;
    snprintf(path.text, sizeof path.text, "%s/tally", spool->folder);
    return path;
}

static int compare_files(const void *a, const void *b)
{
    return LH_COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

struct lh_error *spool_list(const struct spool *spool, struct lh_arena *arena, spool_files *files)
{
    DIR *folder = opendir(spool->folder);
    if (!folder && (errno == ENOENT || errno == ENOTDIR))
        return NULL;
    if (!folder)
        return lh_error_errno(errno, "cannot list %s", spool->folder);
    bool has_memory = true;
    for (const struct dirent *entry; has_memory && (entry = readdir(folder));)
        if (strspn(entry->d_name, "0123456789abcdef") == NAME_DIGITS &&
            strcmp(entry->d_name + NAME_DIGITS, suffix) == 0)
            has_memory = LH_PUSH(arena, files, strtoull(entry->d_name, NULL, 16));
    closedir(folder);
    lh_sort(files->items, files->count, sizeof *files->items, compare_files);
    return has_memory ? NULL : lh_error_no_memory();
}

size_t spool_size(const struct spool *spool, uint64_t file)
{
    struct stat status;
    return lstat(path_of(spool, file).text, &status) ? 0 : (size_t)status.st_size;
}

static int open_file(const char *path, int flags)
{
    return open(path, flags | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0600);
}

struct lh_error *spool_read(const struct spool *spool, uint64_t file, size_t offset, size_t len,
                            struct lh_arena *arena, struct lh_bytes *bytes)
{
    struct path path = path_of(spool, file);
    LH_AUTO(lh_close) int fd = open_file(path.text, O_RDONLY);
    if (fd < 0 && (errno == EMFILE || errno == ENFILE))
        return lh_error_new(LH_UNAVAILABLE, "cannot open %s: too many files are open", path.text);
    if (fd < 0)
        return lh_error_errno(errno, "cannot open %s", path.text);
    uint8_t *data = LH_NEW(arena, uint8_t, len);
    LH_TRY_ALLOC(data);
    *bytes = (struct lh_bytes){data, len};
    return lh_error_wrap(lh_read_at(fd, offset, data, len), "%s", path.text);
}

static struct lh_error *write_record(const struct spool *spool, const char *path, size_t offset,
                                     const struct spool_record *record)
{
    LH_AUTO(lh_close) int fd = open_file(path, O_WRONLY | O_CREAT);
    if (fd < 0 && errno == ENOENT) {
        LH_TRY(lh_folder_make(spool->folder));
        fd = open_file(path, O_WRONLY | O_CREAT);
    }
    uint8_t header[SPOOL_HEADER_BYTES];
    spool_record_header(record, SPOOL_VERSION, header);
    __auto_type write_at = spool->write_at ? spool->write_at : lh_write_at;
    int errnum = fd < 0 ? errno : write_at(fd, offset, (struct lh_bytes){header, sizeof header});
    if (!errnum)
        errnum = write_at(fd, offset + sizeof header, record->body);
    return errnum ? lh_error_errno(errnum, "cannot write to %s", spool->folder) : NULL;
}

struct lh_error *spool_append(const struct spool *spool, uint64_t file, size_t offset,
                              const struct spool_record *record)
{
    struct lh_error *err = write_record(spool, path_of(spool, file).text, offset, record);
    if (err)
        spool_cut(spool, file, offset);
    return err;
}

void spool_cut(const struct spool *spool, uint64_t file, size_t len)
{
    // What a failure leaves is sent again after a restart, and the server stores it once.
    struct path path = path_of(spool, file);
    LH_AUTO(lh_close) int fd = len ? open_file(path.text, O_WRONLY) : -1;
    LH_UNUSED int status = len ? ftruncate(fd, (off_t)len) : unlink(path.text);
}

struct lh_error *spool_check_version(const struct spool *spool, const struct spool_scan *scan)
{
    if (!scan->later_version)
        return NULL;
    return lh_error_new(LH_UNSUPPORTED,
                        "%s is from a later leakhound (format %" PRIu32 ", and this one reads %d) "
                        "and is left as it is; upgrade the agent, or remove that folder",
                        spool->folder, scan->later_version, SPOOL_VERSION);
}

static bool read_tally(struct lh_bytes body, struct spool_tally *tally)
{
    struct lh_reader in = lh_reader_of(body);
    uint64_t words[TALLY_WORDS];
    for (size_t i = 0; i < TALLY_WORDS; i++)
        words[i] = lh_read_u64le(&in);
    if (!in.failed)
        memcpy(tally, words, sizeof words);
    return !in.failed;
}

struct lh_error *spool_load_tally(struct spool *spool, struct spool_tally *tally)
{
    *tally = (struct spool_tally){0};
    struct path path = path_of_tally(spool);
    if (access(path.text, F_OK))
        return NULL;
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    struct spool_scan scan = {0};
    LH_TRY(lh_file_read(&arena, path.text, LH_MIB, &scan.bytes));
    for (struct spool_record record; spool_scan_next(&scan, &record);)
        if (record.sequence >= spool->tallies_written && read_tally(record.body, tally))
            spool->tallies_written = record.sequence + 1;
    LH_TRY(spool_check_version(spool, &scan));
    if (scan.bytes.len && !spool->tallies_written)
        return lh_error_new(LH_MALFORMED, "%s is damaged", path.text);
    return NULL;
}

struct lh_error *spool_save_tally(struct spool *spool, const struct spool_tally *tally)
{
    uint64_t words[TALLY_WORDS];
    memcpy(words, tally, sizeof words);
    for (size_t i = 0; i < TALLY_WORDS; i++)
        words[i] = htole64(words[i]);
    struct spool_record record = {spool->tallies_written, 0, {(uint8_t *)words, sizeof words}};
    LH_TRY(write_record(spool, path_of_tally(spool).text, record.sequence % 2 * TALLY_STRIDE,
                        &record));
    spool->tallies_written++;
    return NULL;
}

static void sync_path(const char *path)
{
    LH_AUTO(lh_close) int fd = open_file(path, O_RDONLY);
    fsync(fd);
}

void spool_sync(const struct spool *spool, uint64_t file)
{
    sync_path(path_of(spool, file).text);
    sync_path(path_of_tally(spool).text);
    sync_path(spool->folder);
}
