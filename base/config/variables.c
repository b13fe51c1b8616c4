#include "base/config/variables.h"

#include <ctype.h>
#include <unistd.h>

#include "base/config/exposure.h"
#include "base/file.h"
#include "base/text.h"

#define PREFIX "LEAKHOUND_"
#define FILE_SUFFIX "_FILE"
#define BLANKS " \t\r\n"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum { MAX_FILE_BYTES = 64 * LH_KIB };

struct lh_variable_name lh_variable_of(const struct lh_program *program, const char *option)
{
    struct lh_variable_name name = {""};
    if (!lh_config_is_key(&program->syntax, option) && strcmp(option, "config") != 0)
        return name;
    snprintf(name.text, sizeof name.text, PREFIX "%s", option);
    for (char *at = name.text; *at; at++)
        *at = (char)(*at == '-' ? '_' : toupper((unsigned char)*at));
    for (size_t i = 0; i < LH_COUNT(program->spellings); i++)
        if (lh_text_equal(program->spellings[i].key, option))
            snprintf(name.text, sizeof name.text, "%s", program->spellings[i].variable);
    return name;
}

struct lh_error *lh_variables_copy(struct lh_arena *arena, lh_texts *variables)
{
    for (char **entry = environ; *entry; entry++) {
        if (!lh_text_starts_with(*entry, PREFIX))
            continue;
        char *copy = lh_arena_strdup(arena, *entry);
        LH_TRY_ALLOC(copy && LH_PUSH(arena, variables, copy));
    }
    return NULL;
}

/// NULL if it is unset.
static const char *find(const lh_texts *variables, const char *name, const char *suffix)
{
    char start[sizeof(struct lh_variable_name) + sizeof FILE_SUFFIX "="];
    size_t len = (size_t)snprintf(start, sizeof start, "%s%s=", name, suffix);
    for (size_t i = 0; i < variables->count; i++) {
        const char *entry = variables->items[i];
        if (lh_text_starts_with(entry, start))
            return entry[len + strspn(entry + len, BLANKS)] ? entry + len : NULL;
    }
    return NULL;
}

bool lh_variables_have_others(const struct lh_program *program, const lh_texts *variables,
                              const char *const *options)
{
    const struct lh_command_line *table = program->syntax.options;
    for (size_t i = 0; i < table->option_count; i++) {
        struct lh_variable_name name = lh_variable_of(program, table->options[i].name);
        if (!lh_config_lists(options, table->options[i].name) &&
            (find(variables, name.text, "") || find(variables, name.text, FILE_SUFFIX)))
            return true;
    }
    return false;
}

static char *trim(char *text)
{
    for (char *end = text + strlen(text); end > text && strchr(BLANKS, end[-1]);)
        *--end = '\0';
    return text + strspn(text, BLANKS);
}

static struct lh_error *read_value(struct lh_arena *arena, const char *path, char **text)
{
    struct lh_bytes bytes;
    LH_TRY(lh_file_read(arena, path, MAX_FILE_BYTES, &bytes));
    *text = (char *)bytes.data;
    if (strlen(*text) != bytes.len)
        return lh_error_new(LH_USAGE, "%s is not text; save it as UTF-8", path);
    if (lh_text_starts_with(*text, BYTE_ORDER_MARK))
        *text += strlen(BYTE_ORDER_MARK);
    return NULL;
}

static struct lh_error *store(struct lh_arena *arena, const struct lh_command_line *table,
                              struct lh_words *words, size_t index, char *text, void *values)
{
    if (table->options[index].type != LH_OPTION_TEXTS) {
        if (strpbrk(text = trim(text), "\r\n"))
            return lh_error_new(LH_USAGE, "the value has more than one line");
        LH_TRY(lh_config_store(arena, table, words, index, text, values));
    } else {
        for (char *item; (item = strsep(&text, ",\n"));)
            if (*(item = trim(item)))
                LH_TRY(lh_config_store(arena, table, words, index, item, values));
    }
    words->given |= UINT64_C(1) << index;
    return NULL;
}

struct lh_error *lh_variables_read(struct lh_arena *arena, const struct lh_program *program,
                                   const lh_texts *variables, struct lh_words *words, void *values)
{
    const struct lh_command_line *table = program->syntax.options;
    for (size_t i = 0; i < table->option_count; i++) {
        struct lh_variable_name name = lh_variable_of(program, table->options[i].name);
        const char *value = find(variables, name.text, "");
        const char *path = find(variables, name.text, FILE_SUFFIX);
        if (!value && !path)
            continue;
        if (value && path)
            return lh_error_new(LH_USAGE, "set %s or %s" FILE_SUFFIX ", not both", name.text,
                                name.text);
        if (path && table->options[i].offset == LH_COMMON_AT(config))
            return lh_error_new(LH_USAGE, "%s" FILE_SUFFIX ": %s names the config file", name.text,
                                name.text);
        char *text = NULL;
        if (value)
            LH_TRY_ALLOC(text = lh_arena_strdup(arena, value));
        struct lh_error *err = path ? read_value(arena, path, &text) : NULL;
        const char *key = table->options[i].name;
        if (path && !err && program->syntax.is_secret && program->syntax.is_secret(key, text))
            lh_warn_if_exposed(path, key);
        LH_TRY(lh_error_wrap(err ? err : store(arena, table, words, i, text, values), "%s%s",
                             name.text, path ? FILE_SUFFIX : ""));
    }
    return NULL;
}
