#include "cli/command_table.h"

#include "base/text.h"

// Each is defined beside its code, under commands/.
extern const struct command demo_command, diff_command, exec_command, help_command, leaks_command,
    login_command, nodes_command, ps_command, run_command, snapshot_command, status_command,
    token_command, top_command, up_command;

const struct command_entry command_table[] = {
    {"Watch programs", &demo_command},
    {NULL, &run_command},
    {NULL, &up_command},
    {NULL, &exec_command},
    {"Find leaks", &leaks_command},
    {NULL, &top_command},
    {NULL, &diff_command},
    {NULL, &snapshot_command},
    {"Look after a fleet", &status_command},
    {NULL, &nodes_command},
    {NULL, &ps_command},
    {NULL, &token_command},
    {NULL, &login_command},
    {"Learn more", &help_command},
    {NULL, NULL},
};

/// Whether `edits` insertions, deletions, replacements or swaps of neighbours turn `a` into `b`.
static bool is_within_edits(const char *a, const char *b, int edits)
{
    for (; *a && *a == *b; a++)
        b++;
    if (!*a || !*b)
        return strlen(a) + strlen(b) <= (size_t)edits;
    if (!edits)
        return false;
    return is_within_edits(a + 1, b, edits - 1) || is_within_edits(a, b + 1, edits - 1) ||
           is_within_edits(a + 1, b + 1, edits - 1) ||
           (a[0] == b[1] && a[1] == b[0] && is_within_edits(a + 2, b + 2, edits - 1));
}

static const char *likely_name(const char *typed)
{
    // Two edits turn any short word into some command.
    int most_edits = strlen(typed) > 4 ? 2 : 1;
    for (int edits = 0; *typed && edits <= most_edits; edits++) {
        for (const struct command_entry *entry = command_table; entry->command; entry++) {
            const char *name = entry->command->name;
            if (edits ? is_within_edits(typed, name, edits) : lh_text_starts_with(name, typed))
                return name;
        }
    }
    return NULL;
}

struct lh_error *command_table_find(const char *name, const struct command **command)
{
    for (const struct command_entry *entry = command_table; entry->command; entry++) {
        if (strcmp(entry->command->name, name) == 0) {
            *command = entry->command;
            return NULL;
        }
    }
    const char *likely = likely_name(name);
    if (likely)
        return lh_error_new(LH_USAGE, "'%s' is not a command; did you mean '%s'?", name, likely);
    return lh_error_new(LH_USAGE, "'%s' is not a command; 'leakhound help' lists them", name);
}
