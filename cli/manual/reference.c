#include "cli/manual/reference.h"

#include <ctype.h>

#include "base/text.h"

/// Where the manual says more of a command, in Markdown.
static const struct definition guides[] = {
    {"access", "[Revocation](security.md#revocation)"},
    {"attach", "[Switching sampling](sampling.md#attach-and-detach)"},
    {"audit", "[Audit log](security.md#audit-log)"},
    {"backup", "[Backup](operations.md#backup)"},
    {"counters", "[Counters](counters.md)"},
    {"detach", "[Switching sampling](sampling.md#attach-and-detach)"},
    {"diff", "[Top and diff](top-and-diff.md#diff)"},
    {"disable", "[Switching sampling](sampling.md#enable-and-disable)"},
    {"dump", "[Dumps](dumps.md)"},
    {"enable", "[Switching sampling](sampling.md#enable-and-disable)"},
    {"exec", "[The probe](probe.md)"},
    {"export", "[Export](formats.md#export)"},
    {"findings", "[Findings](findings.md)"},
    {"hunt", "[Hunts](hunts.md)"},
    {"import", "[Importing](formats.md#importing)"},
    {"leaks", "[Reading it](screens.md#leaks), [verdicts](verdicts.md)"},
    {"login", "[Security](security.md)"},
    {"nodes", "[Reading it](screens.md#services-and-nodes)"},
    {"notify", "[Notifications](notifications.md)"},
    {"ps", "[Reading it](screens.md#ps)"},
    {"run", "[One program](sampling.md#run)"},
    {"schedule", "[Daily diffs](daily-diffs.md)"},
    {"services", "[Reading it](screens.md#services-and-nodes)"},
    {"show", "[Reading it](screens.md#show)"},
    {"snapshot", "[Around one action](queries.md#around-one-action), [.NET](dotnet.md#types)"},
    {"status", "[Of a core](cores.md#status)"},
    {"symbols", "[Symbols](symbols.md)"},
    {"token", "[Tokens](security.md#tokens)"},
    {"top", "[Top and diff](top-and-diff.md#top)"},
    {"triage", "[Triage](triage.md)"},
    {"trigger", "[Triggers](triggers.md)"},
    {"up", "[One machine](sampling.md#up)"},
    {"web", "[The web page](web.md)"},
    {"why", "[Why](why.md), [.NET](dotnet.md#what-roots-a-type)"},
};

static const char preface[] =
    "# Commands\n\n"
    "<!-- Made from the command table by `cmake --build build --target reference`. -->\n\n"
    "This is what `leakhound help COMMAND` and `man leakhound-COMMAND` say, with examples there.\n"
    "The fields of `--json` are those of the command's route in [openapi.json](openapi.json).\n\n";

/// Options and 'quoted commands' become code, and nothing else is taken as Markdown.
static void add_prose(const char *text, struct lh_buffer *out)
{
    for (const char *at = text; *at;) {
        bool starts_word = at == text || at[-1] == ' ';
        const char *closing = strchr(at + 1, '\'');
        int len = 1;
        if (starts_word && *at == '\'' && closing) {
            len = (int)(closing - at) + 1;
            lh_buffer_printf(out, "`%.*s`", len - 2, at + 1);
        } else if (starts_word && lh_text_starts_with(at, "--")) {
            len = (int)strspn(at, "abcdefghijklmnopqrstuvwxyz-");
            lh_buffer_printf(out, "`%.*s`", len, at);
        } else {
            lh_buffer_printf(out, "%s%c", strchr("\\`*<[|~$", *at) ? "\\" : "", *at);
        }
        at += len;
    }
}

static void add_link(const char *heading, struct lh_buffer *out)
{
    lh_buffer_printf(out, "[%s](#", heading);
    for (; *heading; heading++)
        lh_buffer_printf(out, "%c", *heading == ' ' ? '-' : tolower((unsigned char)*heading));
    lh_buffer_append_text(out, ")");
}

static void add_contents(const struct topic *cli, struct lh_buffer *out)
{
    lh_buffer_append_text(out, "| To | Commands |\n|---|---|");
    for (size_t i = 0; i < cli->children.count; i++) {
        const struct topic *command = &cli->children.items[i];
        if (command->heading)
            lh_buffer_printf(out, "%s\n| %s | ", i ? " |" : "", command->heading);
        else
            lh_buffer_append_text(out, ", ");
        add_link(topic_last_word(command), out);
    }
    lh_buffer_append_text(out, " |\n");
}

static void add_section(const struct section *section, struct lh_buffer *out)
{
    lh_buffer_printf(out, "\n### %s\n", section->heading);
    if (section->text) {
        lh_buffer_append_text(out, "\n");
        add_prose(section->text, out);
        lh_buffer_append_text(out, "\n");
    }
    lh_buffer_append_text(out, section->definitions ? "\n| | Meaning |\n|---|---|\n" : "");
    for (const struct definition *each = section->definitions; each && each->term; each++) {
        lh_buffer_printf(out, "| `%s` | ", each->term);
        add_prose(each->meaning, out);
        lh_buffer_append_text(out, " |\n");
    }
}

static void add_option(const struct topic_option *option, bool is_first, struct lh_buffer *out)
{
    lh_buffer_printf(out, "%s| `--%s%s", is_first ? "\n| Option | Meaning |\n|---|---|\n" : "",
                     option->name, option->value_name ? " " : "");
    for (const char *at = option->value_name; at && *at; at++)
        lh_buffer_printf(out, "%s%c", *at == '|' ? "\\" : "", *at);
    lh_buffer_append_text(out, "` | ");
    add_prose(option->help, out);
    for (size_t i = 0; topic_option_hides_choices(option) && i < option->value.choices.count; i++)
        lh_buffer_printf(out, "%s`%s`", i ? ", " : ". One of ", option->value.choices.items[i]);
    lh_buffer_append_text(out, " |\n");
}

static bool is_listed(const topic_options *list, const struct topic_option *option)
{
    for (size_t i = 0; i < list->count; i++)
        if (lh_text_equal(list->items[i].name, option->name) &&
            lh_text_equal(list->items[i].help, option->help))
            return true;
    return false;
}

/// Each once, with those of one heading together.
static struct lh_error *list_shared(struct lh_arena *arena, const struct topic *topic,
                                    topic_options *list)
{
    for (size_t i = 0; i < topic->options.count; i++) {
        struct topic_option option = topic->options.items[i];
        if (!option.heading || is_listed(list, &option))
            continue;
        size_t place = list->count;
        for (size_t j = 0; j < list->count; j++)
            if (list->items[j].heading == option.heading)
                place = j + 1;
        LH_TRY_ALLOC(LH_PUSH(arena, list, option));
        memmove(list->items + place + 1, list->items + place,
                (list->count - 1 - place) * sizeof option);
        list->items[place] = option;
    }
    for (size_t i = 0; i < topic->children.count; i++)
        LH_TRY(list_shared(arena, &topic->children.items[i], list));
    return NULL;
}

static bool begins_heading(const topic_options *list, size_t index)
{
    return !index || list->items[index].heading != list->items[index - 1].heading;
}

static size_t count_under(const topic_options *list, const char *heading)
{
    size_t count = 0;
    for (size_t i = 0; i < list->count; i++)
        count += list->items[i].heading == heading;
    return count;
}

static void add_options(const struct topic *topic, const topic_options *shared,
                        struct lh_buffer *out)
{
    const topic_options *options = &topic->options;
    size_t own = count_under(options, NULL);
    for (size_t i = 0; i < own; i++)
        add_option(&options->items[i], i == 0, out);
    for (size_t i = own; i < options->count; i++) {
        const char *heading = options->items[i].heading;
        bool takes_all = count_under(options, heading) == count_under(shared, heading);
        if (begins_heading(options, i)) {
            lh_buffer_append_text(out, i == own ? "\n" : ". ");
            add_link(heading, out);
            lh_buffer_append_text(out, takes_all ? ": all" : ":");
        }
        if (!takes_all)
            lh_buffer_printf(out, " `--%s`", options->items[i].name);
    }
    lh_buffer_append_text(out, own < options->count ? ".\n" : "");
}

static void add_command(const struct topic *topic, bool is_default, const topic_options *shared,
                        struct lh_buffer *out)
{
    const char *name = strchr(topic->name, ' ') + 1;
    lh_buffer_printf(out, "\n###%s %s\n\n", strchr(name, ' ') ? "#" : "", name);
    if (!topic->children.count)
        lh_buffer_printf(out, "`%s%s%s`%s\n\n", name, *topic->usage ? " " : "", topic->usage,
                         is_default ? ", the default subcommand" : "");
    add_prose(topic->summary, out);
    lh_buffer_append_text(out, ". ");
    add_prose(topic->description, out);
    for (size_t i = 0; i < LH_COUNT(guides); i++)
        if (lh_text_equal(guides[i].term, name))
            lh_buffer_printf(out, "\nMore: %s.", guides[i].meaning);
    lh_buffer_append_text(out, "\n");
    add_options(topic, shared, out);
    for (const struct topic *child = topic->children.items;
         child && child < topic->children.items + topic->children.count; child++)
        add_command(child, child == topic->default_child, shared, out);
}

struct lh_error *reference_write(struct lh_arena *arena, const struct topic *cli,
                                 struct lh_buffer *out)
{
    topic_options shared = {0};
    LH_TRY(list_shared(arena, cli, &shared));
    lh_buffer_append_text(out, preface);
    add_contents(cli, out);
    lh_buffer_append_text(out, "\n## Conventions\n");
    for (size_t i = 0; i < cli->sections.count; i++)
        add_section(&cli->sections.items[i], out);
    lh_buffer_append_text(out, "\n## Shared options\n\nEach command below says which it takes.\n");
    for (size_t i = 0; i < shared.count; i++) {
        if (begins_heading(&shared, i))
            lh_buffer_printf(out, "\n### %s\n", shared.items[i].heading);
        add_option(&shared.items[i], begins_heading(&shared, i), out);
    }
    for (size_t i = 0; i < cli->children.count; i++) {
        if (cli->children.items[i].heading)
            lh_buffer_printf(out, "\n## %s\n", cli->children.items[i].heading);
        add_command(&cli->children.items[i], false, &shared, out);
    }
    return lh_buffer_error(out);
}
