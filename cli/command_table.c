#include "cli/command_table.h"

#include "base/text.h"

// Each is defined beside its code, under commands/.
extern const struct command attach_command, backup_command, counters_command, demo_command,
    detach_command, diff_command, disable_command, enable_command, exec_command, findings_command,
    help_command, hunt_command, leaks_command, login_command, nodes_command, notify_command,
    ps_command, run_command, show_command, snapshot_command, status_command, token_command,
    top_command, triage_command, trigger_command, up_command, why_command;

extern const struct command access_command, audit_command, dump_command, schedule_command;
extern const struct command export_command, import_command, services_command, symbols_command,
    web_command;

const struct command_entry command_table[] = {
    {"Watch programs", &demo_command},
    {NULL, &run_command},
    {NULL, &up_command},
    {NULL, &exec_command},
    {NULL, &attach_command},
    {NULL, &detach_command},
    {NULL, &enable_command},
    {NULL, &disable_command},
    {"Find leaks", &leaks_command},
    {NULL, &findings_command},
    {NULL, &show_command},
    {NULL, &web_command},
    {NULL, &why_command},
    {NULL, &hunt_command},
    {NULL, &triage_command},
    {NULL, &top_command},
    {NULL, &diff_command},
    {NULL, &counters_command},
    {NULL, &snapshot_command},
    {NULL, &dump_command},
    {NULL, &import_command},
    {NULL, &export_command},
    {NULL, &trigger_command},
    {NULL, &schedule_command},
    {"Look after a fleet", &status_command},
    {NULL, &services_command},
    {NULL, &nodes_command},
    {NULL, &ps_command},
    {NULL, &symbols_command},
    {NULL, &notify_command},
    {NULL, &token_command},
    {NULL, &login_command},
    {NULL, &access_command},
    {NULL, &audit_command},
    {NULL, &backup_command},
    {"Learn more", &help_command},
    {NULL, NULL},
};

static const char *likely_name(const char *typed)
{
    const char *names[LH_COUNT(command_table) - 1];
    size_t count = 0;
    for (; count < LH_COUNT(names) && command_table[count].command; count++)
        names[count] = command_table[count].command->name;
    return lh_text_likeliest(typed, names, count);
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
