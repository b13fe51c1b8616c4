#include "agent/control/systemd.h"

#include "agent/control/subprocess.h"
#include "base/clock.h"
#include "base/text.h"

enum { SHOW_TIMEOUT_MS = 10 * LH_SECOND_MS, RELOAD_TIMEOUT_MS = 30 * LH_SECOND_MS };

#define TEMPLATE_END "@.service"

/// `*at` is just after a backslash, and is left on the last character of the escape.
static char unescape(const char **at)
{
    uint8_t byte;
    if (**at == 'x' && lh_hex_decode(*at + 1, 1, &byte)) {
        *at += 2;
        return (char)byte;
    }
    return (char)(**at == 'n' ? '\n' : **at == 't' ? '\t' : **at);
}

struct lh_error *systemd_split(struct lh_arena *arena, const char *line, lh_texts *words)
{
    static const char blanks[] = " \t\r";
    char *to = LH_NEW(arena, char, strlen(line) + 1);
    LH_TRY_ALLOC(to);
    for (const char *at = line; *(at += strspn(at, blanks)); to++) {
        LH_TRY_ALLOC(LH_PUSH(arena, words, to));
        for (char quote = 0; *at && (quote || !strchr(blanks, *at)); at++) {
            if (*at == '\\' && at[1]) {
                at++;
                *to++ = unescape(&at);
            } else if (quote ? *at == quote : *at == '"' || *at == '\'') {
                quote = (char)(quote ? 0 : *at);
            } else {
                *to++ = *at;
            }
        }
    }
    return NULL;
}

char *systemd_variable(const lh_texts *environment, const char *name)
{
    for (size_t i = environment->count; i--;) {
        char *entry = environment->items[i];
        if (lh_text_starts_with(entry, name) && entry[strlen(name)] == '=')
            return entry + strlen(name) + 1;
    }
    return NULL;
}

bool systemd_unit_is(const char *unit, const char *named)
{
    if (lh_text_ends_with(named, TEMPLATE_END))
        return strncmp(unit, named, strlen(named) - strlen(".service")) == 0;
    return strcmp(unit, named) == 0;
}

static struct lh_error *take_property(struct lh_arena *arena, const char *name, char *value,
                                      struct unit_facts *facts)
{
    if (strcmp(name, "Environment") == 0)
        return systemd_split(arena, value, &facts->environment);
    if (strcmp(name, "UnsetEnvironment") == 0)
        return systemd_split(arena, value, &facts->unset_names);
    if (strcmp(name, "Id") == 0) {
        facts->name = value;
    } else if (strcmp(name, "LoadState") == 0) {
        facts->load_state = value;
    } else if (strcmp(name, "EnvironmentFiles") == 0 && *value) {
        char *remark = strstr(value, " (ignore_errors=");
        if (remark)
            *remark = '\0';
        LH_TRY_ALLOC(LH_PUSH(arena, &facts->environment_files, value));
    }
    return NULL;
}

struct lh_error *systemd_show(const struct systemd *systemd, struct lh_arena *arena,
                              const char *unit, struct unit_facts *facts)
{
    // systemd shows no template, but it shows any instance of one.
    bool is_template = lh_text_ends_with(unit, TEMPLATE_END);
    int stem = (int)(strlen(unit) - (is_template ? strlen(TEMPLATE_END) : 0));
    char *shown = lh_arena_printf(arena, "%.*s%s", stem, unit, is_template ? "@any.service" : "");
    LH_TRY_ALLOC(shown);
    const char *argv[] = {systemd->systemctl,
                          "show",
                          "--property=Id,LoadState,Environment,EnvironmentFiles,UnsetEnvironment",
                          "--",
                          shown,
                          NULL};
    char *output;
    LH_TRY(lh_error_wrap(subprocess_run(arena, argv, SHOW_TIMEOUT_MS, &output), "systemctl show"));
    *facts = (struct unit_facts){0};
    for (char *value; (value = strsep(&output, "\n"));) {
        const char *name = strsep(&value, "=");
        if (value)
            LH_TRY(take_property(arena, name, value, facts));
    }
    if (!facts->name || !facts->load_state)
        return lh_error_new(LH_FAILED, "systemctl shows nothing of %s; is systemd running?", unit);
    if (is_template)
        facts->name = (char *)unit;
    return NULL;
}

struct lh_error *systemd_reload(const struct systemd *systemd)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    const char *argv[] = {systemd->systemctl, "daemon-reload", NULL};
    return lh_error_wrap(subprocess_run(&arena, argv, RELOAD_TIMEOUT_MS, &(char *){NULL}),
                         "systemctl daemon-reload");
}

struct lh_error *systemd_start(const struct systemd *systemd, const char *unit)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    const char *argv[] = {systemd->systemctl, "enable", "--now", "--", unit, NULL};
    return lh_error_wrap(subprocess_run(&arena, argv, RELOAD_TIMEOUT_MS, &(char *){NULL}),
                         "systemctl enable --now %s", unit);
}
