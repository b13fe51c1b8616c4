#include "agent/collect/service/application.h"

#include <ctype.h>

#include "base/text.h"

/// Each list has a space before and after every word.
static const struct host {
    const char *commands; // without a version
    const char *valued;   // options whose value is the next word
    const char *naming;   // options whose value is the application
    const char *inlined;  // options whose value is the code itself
    const char *suffixes; // of its files
    bool needs_suffix;    // any other word is a subcommand
    bool runs_classes;
} hosts[] = {
    {" python pypy ", " -W -X ", " -m ", " -c ", .suffixes = " .py .pyc .pyz "},
    {" node nodejs ", " -r --require --import --loader -C --conditions --env-file ", "",
     " -e --eval -p --print ", .suffixes = " .js .mjs .cjs .ts "},
    {" ruby ", " -I -r -C -E ", " -S ", " -e ", .suffixes = " .rb "},
    {" perl ", " -I -M -m -F ", "", " -e -E ", .suffixes = " .pl "},
    {" php ", " -c -d -z ", " -f ", " -r -S ", .suffixes = " .php .phar "},
    {" java ",
     " -cp -classpath --class-path -p --module-path --add-modules --add-opens --add-exports "
     "--add-reads --patch-module ",
     " -jar -m --module ", "", " .jar .war .java ", .runs_classes = true},
    {" dotnet ",
     " --depsfile --runtimeconfig --additionalprobingpath --additional-deps --fx-version "
     "--roll-forward ",
     "", "", " .dll ", .needs_suffix = true},
};

#define COMMON_FILES " main __main__ app application index server run start manage cli www Main "
#define COMMON_FOLDERS " . src dist build bin lib out target current "

static bool lists(const char *list, const char *word, size_t len)
{
    for (const char *at = list; len && (at = strchr(at, ' ')); at++)
        if (strcspn(at + 1, " ") == len && memcmp(at + 1, word, len) == 0)
            return true;
    return false;
}

static bool lists_word(const char *list, const char *word)
{
    return lists(list, word, strlen(word));
}

static const struct host *find_host(const char *path)
{
    const char *command = lh_base_name(path);
    size_t len = strlen(command);
    while (len && strchr("0123456789.", command[len - 1]))
        len--;
    for (size_t i = 0; i < LH_COUNT(hosts); i++)
        if (lists(hosts[i].commands, command, len))
            return &hosts[i];
    return NULL;
}

/// Short options may share a word with each other, and with the last one's value, as in "-uc" and
/// "-mcelery". Gives the letter of the first that takes a value, or NULL.
static const char *find_valued_letter(const struct host *host, const char *word)
{
    if (*word != '-' || !*host->inlined) // Java and .NET have long options with one dash
        return NULL;
    for (const char *at = word + 1; isalnum((unsigned char)*at); at++) {
        const char option[] = {'-', *at, '\0'};
        if (lists_word(host->inlined, option) || lists_word(host->naming, option) ||
            lists_word(host->valued, option))
            return at;
    }
    return NULL;
}

/// Never code or a program's own arguments, which may hold secrets.
static const char *find_program(const struct host *host, const char *const *words, size_t count)
{
    for (size_t at = 1; at < count; at++) {
        const char *word = words[at], *letter = find_valued_letter(host, word);
        const char *option = letter ? (const char[]){'-', *letter, '\0'} : word;
        const char *joined = letter && letter[1] ? letter + 1 : NULL;
        if (!strcmp(word, "-") || lists(host->inlined, option, strcspn(option, "=")))
            return NULL;
        if (lists_word(host->naming, option))
            return joined || at + 1 == count ? joined : words[at + 1];
        if (lists_word(host->valued, option))
            at += !joined;
        else if (*word != '-' && *word != '@' && !(host->needs_suffix && !strcmp(word, "exec")))
            return word;
    }
    return NULL;
}

/// So that a release keeps the name: "shop-2.4.0" is "shop".
static void cut_version(char *name)
{
    for (char *dash = name; *dash && (dash = strchr(dash + 1, '-'));) {
        size_t digits = strspn(dash + 1, "0123456789");
        if (digits && dash[1 + digits] == '.')
            *dash = '\0';
    }
}

/// The innermost whose name tells something, or NULL.
static char *telling_folder(char *path)
{
    for (char *slash; (slash = strrchr(path, '/')); *slash = '\0') {
        char *name = slash + 1;
        if (!strcmp(name, ".."))
            return NULL;
        if (*name && !lists_word(COMMON_FOLDERS, name) && !lists_word(COMMON_FILES, name))
            return name;
    }
    return NULL;
}

char *application_of_words(struct lh_arena *arena, const char *const *words, size_t count,
                           const char *folder)
{
    const struct host *host = count ? find_host(*words) : NULL;
    const char *program = host ? find_program(host, words, count) : NULL;
    char *path =
        program ? lh_arena_printf(arena, "%s/%s", *program == '/' ? "" : folder, program) : NULL;
    if (!path)
        return NULL;
    char *name = strrchr(path, '/') + 1, *dot = strrchr(name, '.');
    name[-1] = '\0';
    bool is_file = dot && lists_word(host->suffixes, dot);
    if (is_file)
        *dot = '\0';
    else if (host->needs_suffix)
        return NULL;
    else if (dot && host->runs_classes && !lists_word(COMMON_FILES, dot + 1))
        name = dot + 1;
    char *better = lists_word(COMMON_FILES, name) ? telling_folder(path) : NULL;
    if (better)
        name = better;
    cut_version(name);
    return *name ? lh_text_clean_copy(arena, name, LONGEST_SERVICE_BYTES) : NULL;
}
