#include "cli/manual/completion.h"

static const char *const actions[] = {
    [VALUE_TEXT] = " ",
    [VALUE_FILE] = "_files",
    [VALUE_FOLDER] = "_path_files -/",
    [VALUE_PROGRAM] = "_command_names -e",
};

/// For within single quotes, where `specials` would also mean something to the one who reads it.
static void add_quoted(const char *text, const char *specials, struct lh_buffer *out)
{
    for (; *text; text++) {
        if (*text == '\'')
            lh_buffer_append_text(out, "'\\''");
        else
            lh_buffer_printf(out, "%s%c", strchr(specials, *text) ? "\\" : "", *text);
    }
}

static void add_function_name(const struct topic *topic, struct lh_buffer *out)
{
    lh_buffer_append_text(out, "_");
    for (const char *at = topic->name; *at; at++)
        lh_buffer_append(out, *at == ' ' ? "_" : at, 1);
}

static void add_option(const struct topic_option *option, struct lh_buffer *out)
{
    const struct value *value = &option->value;
    lh_buffer_printf(out, " \\\n        '%s--%s%s[", option->repeats ? "*" : "", option->name,
                     value->kind == VALUE_NONE ? "" : "=");
    add_quoted(option->help, "\\[]:", out);
    lh_buffer_append_text(out, "]");
    if (value->kind != VALUE_NONE) {
        lh_buffer_append_text(out, ":");
        add_quoted(option->value_name, "\\:", out);
        lh_buffer_printf(out, ":%s", actions[value->kind] ?: "(");
    }
    for (size_t i = 0; i < value->choices.count; i++)
        lh_buffer_printf(out, "%s%s", value->choices.items[i],
                         i + 1 < value->choices.count ? " " : ")");
    lh_buffer_append_text(out, "'");
}

static void add_arguments(const struct topic *topic, struct lh_buffer *out)
{
    enum value_kind words = topic->words.kind;
    lh_buffer_printf(out, "_arguments -S%s : '(- *)--help[Show the help]'",
                     words == VALUE_PROGRAM ? " -A '-*'" : "");
    for (size_t i = 0; i < topic->options.count; i++)
        add_option(&topic->options.items[i], out);
    if (words == VALUE_PROGRAM)
        lh_buffer_append_text(out, " \\\n        '*:: :_leakhound_program'");
    else if (words == VALUE_TOPIC)
        lh_buffer_append_text(out, " \\\n        '*:: :_leakhound_topic'");
    else if (words == VALUE_TEXT) // a bare hint would keep an option from being completed
        lh_buffer_append_text(out, " \\\n        '*: :_guard \"^-*\" argument'");
    else if (words != VALUE_NONE)
        lh_buffer_printf(out, " \\\n        '*:argument:%s'", actions[words]);
    lh_buffer_append_text(out, "\n");
}

static void add_list_of_children(const struct topic *topic, struct lh_buffer *out)
{
    add_function_name(topic, out);
    lh_buffer_append_text(out, "_commands() {\n    local -a offered=(\n");
    for (size_t i = 0; i < topic->children.count; i++) {
        lh_buffer_printf(out, "        '%s:", topic_last_word(&topic->children.items[i]));
        add_quoted(topic->children.items[i].summary, "\\", out);
        lh_buffer_append_text(out, "'\n");
    }
    lh_buffer_append_text(out, "    )\n    _describe command offered\n}\n\n");
}

/// The body of a function that hands over to a child's.
static void add_dispatch(const struct topic *topic, struct lh_buffer *out)
{
    lh_buffer_append_text(out, "local self=");
    add_function_name(topic, out);
    lh_buffer_append_text(out, "\n    if [[ $words[2] == -* ]]; then\n        ");
    if (topic->default_child)
        lh_buffer_printf(out, "${self}_%s\n", topic_last_word(topic->default_child));
    else
        add_arguments(topic, out);
    lh_buffer_append_text(out, "    elif ((CURRENT == 2)); then\n"
                               "        ${self}_commands\n"
                               "    elif (($+functions[${self}_$words[2]])); then\n"
                               "        shift words && ((CURRENT--))\n"
                               "        ${self}_$words[1]\n"
                               "    fi\n");
}

static void add_functions(const struct topic *topic, struct lh_buffer *out)
{
    for (size_t i = 0; i < topic->children.count; i++)
        add_functions(&topic->children.items[i], out);
    if (topic->children.count)
        add_list_of_children(topic, out);
    add_function_name(topic, out);
    lh_buffer_append_text(out, "() {\n    ");
    if (topic->children.count)
        add_dispatch(topic, out);
    else
        add_arguments(topic, out);
    lh_buffer_append_text(out, "}\n\n");
}

/// Each sees only the command's own words.
static const char word_functions[] =
    "_leakhound_program() {\n"
    "    [[ $words[1] == -- ]] && shift words && ((CURRENT--))\n"
    "    _normal\n"
    "}\n\n"
    "_leakhound_topic() {\n"
    "    local -a path_of_list=(_leakhound $words[1,CURRENT-1] commands)\n"
    "    local list=${(j:_:)path_of_list}\n"
    "    (($+functions[$list])) && $list\n"
    "}\n\n";

void completion_write_zsh(const struct topic *program, struct lh_buffer *out)
{
    lh_buffer_printf(out, "#compdef %s\n\n%s", program->name,
                     program->children.count ? word_functions : "");
    add_functions(program, out);
    add_function_name(program, out);
    lh_buffer_append_text(out, " \"$@\"\n");
}
