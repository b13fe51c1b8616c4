#include "cli/manual/man.h"

#include <ctype.h>

#include "base/text.h"
#include "cli/manual/roff.h"

struct man_name man_name_of(const struct topic *topic)
{
    struct man_name name;
    snprintf(name.text, sizeof name.text, "%s", topic->name);
    for (char *space; (space = strchr(name.text, ' '));)
        *space = '-';
    return name;
}

static void end_line(struct lh_buffer *out)
{
    lh_buffer_append_text(out, "\n");
}

/// Sections have their headings in capitals.
static void add_heading(const char *macro, const char *heading, struct lh_buffer *out)
{
    char text[128];
    snprintf(text, sizeof text, "%s", heading);
    for (char *at = text; *at && lh_text_equal(macro, "SH"); at++)
        *at = (char)toupper((unsigned char)*at);
    lh_buffer_printf(out, ".%s \"", macro);
    roff_add(out, 'R', text);
    lh_buffer_append_text(out, "\"\n");
}

static void add_sentence(const char *text, struct lh_buffer *out)
{
    roff_add_prose(out, text);
    lh_buffer_append_text(out, lh_text_ends_with(text, ".") ? "\n" : ".\n");
}

static void add_usage(const struct topic *topic, struct lh_buffer *out)
{
    roff_add(out, 'B', topic->name);
    lh_buffer_append_text(out, *topic->usage ? " " : "");
    roff_add(out, 'R', topic->usage);
    lh_buffer_append_text(out, "\n.br\n");
}

static void add_description(const struct topic *topic, struct lh_buffer *out)
{
    add_sentence(topic->summary, out);
    add_sentence(topic->description, out);
}

static void add_option(const struct topic_option *option, struct lh_buffer *out)
{
    lh_buffer_append_text(out, ".TP\n");
    roff_add(out, 'B', "--");
    roff_add(out, 'B', option->name);
    if (option->value_name) {
        lh_buffer_append_text(out, " ");
        roff_add(out, 'I', option->value_name);
    }
    end_line(out);
    add_sentence(option->help, out);
    const lh_texts *choices = &option->value.choices;
    for (size_t i = 0; topic_option_hides_choices(option) && i < choices->count; i++) {
        lh_buffer_append_text(out, i ? ", " : "One of ");
        roff_add(out, 'B', choices->items[i]);
        lh_buffer_append_text(out, i + 1 < choices->count ? "" : ".\n");
    }
    if (option->variable && !strstr(option->help, option->variable))
        lh_buffer_printf(out, "[\\fB%s\\fR]\n", option->variable);
}

static void add_options(const struct topic *topic, bool has_headings, struct lh_buffer *out)
{
    const char *heading = NULL;
    for (size_t i = 0; i < topic->options.count; i++) {
        const struct topic_option *option = &topic->options.items[i];
        if (has_headings && !lh_text_equal(option->heading, heading))
            add_heading("SS", heading = option->heading, out);
        add_option(option, out);
    }
}

static void add_examples(const struct topic *topic, struct lh_buffer *out)
{
    for (size_t i = 0; i < topic->examples.count; i++) {
        lh_buffer_append_text(out, ".PP\n");
        roff_add_prose(out, topic->examples.items[i].meaning);
        lh_buffer_append_text(out, ":\n.RS 2\n.nf\n.ft B\n");
        roff_add_command(out, topic->examples.items[i].term);
        lh_buffer_append_text(out, ".ft R\n.fi\n.RE\n");
    }
}

static void add_section(const struct section *section, struct lh_buffer *out)
{
    add_heading("SH", section->heading, out);
    if (section->text)
        add_sentence(section->text, out);
    for (const struct definition *each = section->definitions; each && each->term; each++) {
        lh_buffer_append_text(out, ".TP\n");
        roff_add(out, 'B', each->term);
        end_line(out);
        add_sentence(each->meaning, out);
    }
}

static void add_commands(const struct topic *cli, struct lh_buffer *out)
{
    add_heading("SH", "Commands", out);
    lh_buffer_append_text(out, "Each has a page, such as \\fBleakhound\\-leaks\\fR(1), and takes "
                               "\\fB\\-\\-help\\fR.\n");
    for (size_t i = 0; i < cli->children.count; i++) {
        const struct topic *command = &cli->children.items[i];
        if (command->heading)
            add_heading("SS", command->heading, out);
        lh_buffer_append_text(out, command->heading ? ".PD 0\n.TP 10\n" : ".TP 10\n");
        roff_add(out, 'B', topic_last_word(command));
        end_line(out);
        add_sentence(command->summary, out);
        if (i + 1 == cli->children.count || command[1].heading)
            lh_buffer_append_text(out, ".PD\n");
    }
}

static void add_subcommands(const struct topic *group, struct lh_buffer *out)
{
    add_heading("SH", "Subcommands", out);
    for (size_t i = 0; i < group->children.count; i++) {
        const struct topic *child = &group->children.items[i];
        add_heading("SS", topic_last_word(child), out);
        add_description(child, out);
        if (child == group->default_child)
            add_sentence("This is the default subcommand", out);
        add_options(child, false, out);
        add_examples(child, out);
    }
}

static void add_link(const struct topic *topic, int section, const char *ending,
                     struct lh_buffer *out)
{
    roff_add(out, 'B', man_name_of(topic).text);
    lh_buffer_printf(out, "(%d)%s", section, ending);
}

static bool mentions(const struct topic *topic, const struct topic *other)
{
    const char *found = strstr(topic->description, other->name);
    bool is_found = found && !isalpha((unsigned char)found[strlen(other->name)]);
    for (size_t i = 0; strchr(topic->name, ' ') && i < topic->children.count; i++)
        is_found |= mentions(&topic->children.items[i], other);
    return is_found;
}

static void add_see_also(const struct manual *manual, const struct topic *topic, int section,
                         struct lh_buffer *out)
{
    add_heading("SH", "See also", out);
    const struct topic *cli = &manual->cli;
    if (topic != cli)
        add_link(cli, MAN_COMMANDS, ", ", out);
    for (const struct topic *other = cli->children.items;
         other < cli->children.items + cli->children.count; other++)
        if (other != topic && mentions(topic, other))
            add_link(other, MAN_COMMANDS, ", ", out);
    for (size_t i = 0; i < manual->daemons.count; i++)
        if (topic != &manual->daemons.items[i] && (topic == cli || section == MAN_DAEMONS))
            add_link(&manual->daemons.items[i], MAN_DAEMONS, ", ", out);
    lh_buffer_truncate(out, out->len - strlen(", "));
    end_line(out);
}

static void add_name(const struct topic *topic, int section, struct lh_buffer *out)
{
    struct man_name name = man_name_of(topic), capitals = name;
    for (char *at = capitals.text; *at; at++)
        *at = (char)toupper((unsigned char)*at);
    lh_buffer_append_text(out, ".TH ");
    roff_add(out, 'R', capitals.text);
    // Neither hyphenated nor stretched, so that an option can be searched for and copied.
    lh_buffer_printf(out, " %d \"\" \"leakhound %s\" \"leakhound manual\"\n", section, LH_VERSION);
    lh_buffer_append_text(out, ".nh\n.ad l\n.ss 12 0\n.SH NAME\n");
    roff_add(out, 'R', name.text);
    lh_buffer_printf(out, " \\- %c", tolower((unsigned char)*topic->summary));
    roff_add(out, 'R', topic->summary + 1);
    end_line(out);
}

void man_write(const struct manual *manual, const struct topic *topic, int section,
               struct lh_buffer *out)
{
    bool is_group = topic != &manual->cli && topic->children.count;
    add_name(topic, section, out);
    add_heading("SH", "Synopsis", out);
    for (size_t i = 0; is_group && i < topic->children.count; i++)
        add_usage(&topic->children.items[i], out);
    if (!is_group)
        add_usage(topic, out);
    add_heading("SH", "Description", out);
    add_description(topic, out);
    if (is_group)
        add_subcommands(topic, out);
    else if (topic->children.count)
        add_commands(topic, out);
    if (topic->options.count)
        add_heading("SH", "Options", out);
    add_options(topic, true, out);
    for (size_t i = 0; i < topic->sections.count; i++)
        add_section(&topic->sections.items[i], out);
    if (topic->examples.count)
        add_heading("SH", "Examples", out);
    add_examples(topic, out);
    add_see_also(manual, topic, section, out);
}
