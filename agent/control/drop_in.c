#include "agent/control/drop_in.h"

#include <dirent.h>
#include <errno.h>
#include <glob.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/calendar.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "proto/control.h"
#include "proto/preload.h"

enum { MAX_FILE_BYTES = LH_MIB };

/// Drop-ins apply in the order of their names, and this one must follow override.conf. A unit's
/// EnvironmentFile= beats any Environment=, so a variable from there takes a later such file.
enum part { PART_ENVIRONMENT, PART_CONF, PARTS };
static const char *const part_names[PARTS] = {"zz-leakhound.env", "zz-leakhound.conf"};

struct files {
    char folder[PATH_MAX], paths[PARTS][PATH_MAX];
    const char *texts[PARTS]; // NULL for one that is absent
};

static struct lh_error *read_text(struct lh_arena *arena, const char *path, const char **text)
{
    struct lh_bytes bytes = {0};
    struct lh_error *err = lh_file_read(arena, path, MAX_FILE_BYTES, &bytes);
    *text = (const char *)bytes.data;
    if (err && err->code != LH_NOT_FOUND)
        return err;
    lh_error_free(err);
    return NULL;
}

static struct lh_error *load_files(const struct systemd *systemd, struct lh_arena *arena,
                                   const char *unit, struct files *files)
{
    snprintf(files->folder, PATH_MAX, "%s/%s.d", systemd->unit_folder, unit);
    for (size_t i = 0; i < PARTS; i++) {
        if (snprintf(files->paths[i], PATH_MAX, "%s/%s.d/%s", systemd->unit_folder, unit,
                     part_names[i]) >= PATH_MAX)
            return lh_error_errno(ENAMETOOLONG, "the drop-in of %s", unit);
        LH_TRY(read_text(arena, files->paths[i], &files->texts[i]));
    }
    return NULL;
}

static struct lh_error *save_files(const struct files *files)
{
    if (files->texts[PART_CONF] && mkdir(files->folder, 0755) && errno != EEXIST)
        return lh_error_errno(errno, "cannot make the folder %s", files->folder);
    for (size_t i = 0; i < PARTS; i++) {
        if (files->texts[i])
            LH_TRY(lh_file_replace(files->paths[i], lh_bytes_of_text(files->texts[i]), 0644));
        else if (unlink(files->paths[i]) && errno != ENOENT)
            return lh_error_errno(errno, "cannot remove %s", files->paths[i]);
    }
    if (!files->texts[PART_CONF])
        rmdir(files->folder); // unless it holds others' drop-ins
    return NULL;
}

static struct lh_error *change_files(const struct systemd *systemd, const struct files *before,
                                     const struct files *after)
{
    struct lh_error *err = save_files(after);
    if (!err)
        err = systemd_reload(systemd);
    if (err)
        lh_log_error(LH_LOG_WARNING, save_files(before), "putting %s back", before->folder);
    return err;
}

/// The words after `key` on the lines that start with it.
static struct lh_error *words_after(struct lh_arena *arena, const char *text, const char *key,
                                    bool of_last_line, lh_texts *words)
{
    char *rest = lh_arena_strdup(arena, text);
    LH_TRY_ALLOC(rest);
    for (const char *line; (line = strsep(&rest, "\n"));) {
        line += strspn(line, " \t");
        if (!lh_text_starts_with(line, key))
            continue;
        line += strlen(key);
        line += strspn(line, " \t");
        if (*line != '=')
            continue;
        if (of_last_line)
            words->count = 0;
        LH_TRY(systemd_split(arena, line + 1, words));
        LH_TRY_ALLOC(LH_PUSH(arena, words, "")); // so that an empty value is still one
    }
    return NULL;
}

static const char *text_of(const lh_texts *environment, const char *name)
{
    char *value = systemd_variable(environment, name);
    for (char *at = value; at && (at = strstr(at, "%%")); at++)
        memmove(at, at + 1, strlen(at));
    return value ? value : "";
}

static int64_t number_of(const lh_texts *environment, const char *name, int64_t most)
{
    int64_t number = 0;
    lh_error_free(lh_parse_count(text_of(environment, name), &number));
    return LH_MIN(number, most);
}

struct lh_error *drop_in_read(const struct systemd *systemd, struct lh_arena *arena,
                              const char *unit, struct drop_in *drop_in)
{
    struct files files = {0};
    LH_TRY(load_files(systemd, arena, unit, &files));
    struct stat status;
    if (!files.texts[PART_CONF] || stat(files.paths[PART_CONF], &status))
        return lh_error_new(LH_NOT_FOUND, "%s is not enabled", unit);
    lh_texts environment = {0};
    LH_TRY(words_after(arena, files.texts[PART_CONF], "Environment", false, &environment));
    *drop_in = (struct drop_in){
        .unit = lh_arena_strdup(arena, unit),
        .service = text_of(&environment, "LEAKHOUND_SERVICE"),
        .address = text_of(&environment, "LEAKHOUND_AGENT"),
        .sample_bytes = number_of(&environment, "LEAKHOUND_SAMPLE_BYTES", LH_MAX_SAMPLE_BYTES),
        .until_unix_ms = LH_SECOND_MS * number_of(&environment, "LEAKHOUND_UNTIL",
                                                  LH_LATEST_UNIX_MS / LH_SECOND_MS),
        .written_unix_ms = status.st_mtim.tv_sec * LH_SECOND_MS + status.st_mtim.tv_nsec / 1000000,
    };
    return drop_in->unit ? NULL : lh_error_no_memory();
}

static int is_drop_in_folder(const struct dirent *entry)
{
    return lh_text_ends_with(entry->d_name, ".service.d");
}

struct lh_error *drop_in_list(const struct systemd *systemd, struct lh_arena *arena,
                              const char *address, drop_ins *list)
{
    struct dirent **entries;
    int count = scandir(systemd->unit_folder, &entries, is_drop_in_folder, alphasort);
    if (count < 0)
        return errno == ENOENT ? NULL
                               : lh_error_errno(errno, "cannot list %s", systemd->unit_folder);
    bool has_memory = true;
    for (int i = 0; i < count; i++) {
        char *unit = entries[i]->d_name;
        unit[strlen(unit) - strlen(".d")] = '\0';
        struct drop_in one = {0};
        lh_error_free(drop_in_read(systemd, arena, unit, &one));
        if (one.unit && strcmp(one.address, address) == 0)
            has_memory &= LH_PUSH(arena, list, one);
        free(entries[i]);
    }
    free(entries);
    return has_memory ? NULL : lh_error_no_memory();
}

static struct lh_error *read_file_variable(struct lh_arena *arena, const char *path,
                                           const char *name, lh_texts *words)
{
    const char *text = NULL;
    if (strcmp(lh_base_name(path), part_names[PART_ENVIRONMENT]) != 0)
        LH_TRY(read_text(arena, path, &text));
    return text ? words_after(arena, text, name, true, words) : NULL;
}

/// A list that the unit may have too, and that the drop-in puts something at the head of.
struct variable {
    const char *name;
    const char *own; // the unit's, or NULL
    bool is_from_file;
    struct lh_buffer value;
};

static void variable_deinit(struct variable *variable)
{
    lh_buffer_deinit(&variable->value);
}

static struct lh_error *find_own(struct lh_arena *arena, const struct unit_facts *facts,
                                 struct variable *variable)
{
    lh_texts words = {0};
    for (size_t i = 0; i < facts->environment_files.count; i++) {
        LH_AUTO(globfree) glob_t found = {0};
        if (glob(facts->environment_files.items[i], 0, NULL, &found) == GLOB_NOSPACE)
            return lh_error_no_memory();
        for (size_t j = 0; j < found.gl_pathc; j++)
            LH_TRY(read_file_variable(arena, found.gl_pathv[j], variable->name, &words));
    }
    variable->is_from_file = words.count > 0;
    variable->own =
        words.count ? words.items[0] : systemd_variable(&facts->environment, variable->name);
    for (size_t i = 1; i < words.count; i++)
        if (*words.items[i])
            LH_TRY_ALLOC(variable->own =
                             lh_arena_printf(arena, "%s %s", variable->own, words.items[i]));
    return NULL;
}

static void add_variable(struct lh_buffer *conf, const char *name, const char *value)
{
    lh_buffer_printf(conf, "Environment=\"%s=", name);
    for (const char *at = value; *at; at++) {
        if ((unsigned char)*at < ' ')
            lh_buffer_printf(conf, "\\x%02x", (unsigned)*at);
        else
            lh_buffer_printf(conf, "%s%c", *at == '%' ? "%" : strchr("\\\"", *at) ? "\\" : "", *at);
    }
    lh_buffer_append_text(conf, "\"\n");
}

static void add_settings(struct lh_buffer *conf, const struct drop_in *drop_in)
{
    add_variable(conf, "LEAKHOUND_SERVICE", drop_in->service);
    if (*drop_in->address)
        add_variable(conf, "LEAKHOUND_AGENT", drop_in->address);
    lh_buffer_printf(conf, "Environment=LEAKHOUND_SAMPLE_BYTES=%" PRId64 "\n",
                     drop_in->sample_bytes);
    if (drop_in->no_follow_exec)
        lh_buffer_append_text(conf, "Environment=LEAKHOUND_FOLLOW_EXEC=0\n");
    if (drop_in->until_unix_ms)
        lh_buffer_printf(conf, "Environment=LEAKHOUND_UNTIL=%" PRId64 "\n",
                         drop_in->until_unix_ms / LH_SECOND_MS);
}

static void add_list(struct lh_buffer texts[static PARTS], const struct variable *variable)
{
    const char *value = lh_buffer_text(&variable->value);
    add_variable(&texts[PART_CONF], variable->name, value);
    if (!variable->is_from_file)
        return;
    lh_buffer_printf(&texts[PART_ENVIRONMENT], "%s=\"", variable->name);
    for (const char *at = value; *at; at++)
        lh_buffer_printf(&texts[PART_ENVIRONMENT], "%s%c", strchr("\\\"$`", *at) ? "\\" : "", *at);
    lh_buffer_append_text(&texts[PART_ENVIRONMENT], "\"\n");
}

static void add_environment_file(struct lh_buffer *conf, const char *path)
{
    // The path is a pattern, in which a backslash would not stand for itself.
    lh_buffer_append_text(conf, "EnvironmentFile=-");
    for (const char *at = path; *at; at++)
        lh_buffer_printf(conf, "%s%c", *at == '%' ? "%" : "", *at == '\\' ? '?' : *at);
    lh_buffer_append_text(conf, "\n");
}

static struct lh_error *compose(struct lh_arena *arena, const struct drop_in *drop_in,
                                const char *probe_path, const struct unit_facts *facts,
                                struct files *files)
{
    LH_AUTO(variable_deinit) struct variable preload = {.name = "LD_PRELOAD"};
    LH_AUTO(variable_deinit) struct variable asan = {.name = "ASAN_OPTIONS"};
    LH_TRY(find_own(arena, facts, &preload));
    LH_TRY(find_own(arena, facts, &asan));
    lh_preload_list(probe_path, preload.own, &preload.value);
    lh_preload_asan_options(asan.own, &asan.value);

    struct lh_buffer texts[PARTS] = {0};
    lh_buffer_append_text(&texts[PART_CONF],
                          "# From 'leakhound enable'; 'leakhound disable' removes it.\n"
                          "[Service]\n");
    add_list(texts, &preload);
    add_list(texts, &asan);
    add_settings(&texts[PART_CONF], drop_in);
    if (texts[PART_ENVIRONMENT].len)
        add_environment_file(&texts[PART_CONF], files->paths[PART_ENVIRONMENT]);
    bool has_failed = preload.value.failed || asan.value.failed;
    for (size_t i = 0; i < PARTS; i++) {
        files->texts[i] = texts[i].len ? lh_arena_strdup(arena, lh_buffer_text(&texts[i])) : NULL;
        has_failed |= texts[i].failed || (texts[i].len && !files->texts[i]);
        lh_buffer_deinit(&texts[i]);
    }
    return has_failed ? lh_error_no_memory() : NULL;
}

struct lh_error *drop_in_install(const struct systemd *systemd, const struct drop_in *drop_in,
                                 const char *probe_path, const struct unit_facts *facts)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    if (access(systemd->unit_folder, W_OK) && errno == EROFS)
        return lh_error_new(LH_DENIED,
                            "%s is read-only for the agent; give its unit the drop-in "
                            "share/leakhound/drop-ins/enable.conf",
                            systemd->unit_folder);
    struct files before = {0};
    LH_TRY(load_files(systemd, &arena, drop_in->unit, &before));
    struct files after = before;
    LH_TRY(compose(&arena, drop_in, probe_path, facts, &after));
    return change_files(systemd, &before, &after);
}

struct lh_error *drop_in_remove(const struct systemd *systemd, const char *unit)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    struct files before = {0};
    LH_TRY(load_files(systemd, &arena, unit, &before));
    struct files after = before;
    memset(after.texts, 0, sizeof after.texts);
    return change_files(systemd, &before, &after);
}
