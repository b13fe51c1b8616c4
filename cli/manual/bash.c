#include "cli/manual/completion.h"

/// As complete.bash knows them.
static const char *const kind_words[] = {
    [VALUE_NONE] = "none",   [VALUE_TEXT] = "text",     [VALUE_CHOICE] = "choice",
    [VALUE_FILE] = "file",   [VALUE_FOLDER] = "folder", [VALUE_PROGRAM] = "program",
    [VALUE_TOPIC] = "topic",
};

// Only names and choices are written, and those are plain words.
static void add_cases(const struct topic *topic, struct lh_buffer *out)
{
    lh_buffer_printf(out, "    '%s')\n        words=%s default='%s' children='", topic->name,
                     kind_words[topic->words.kind],
                     topic->default_child ? topic_last_word(topic->default_child) : "");
    for (size_t i = 0; i < topic->children.count; i++)
        lh_buffer_printf(out, "%s%s", i ? " " : "", topic_last_word(&topic->children.items[i]));
    lh_buffer_append_text(out, "'\n        options=([--help]=none");
    for (size_t i = 0; i < topic->options.count; i++) {
        const struct topic_option *option = &topic->options.items[i];
        lh_buffer_printf(out, " [--%s]='%s", option->name, kind_words[option->value.kind]);
        for (size_t j = 0; j < option->value.choices.count; j++)
            lh_buffer_printf(out, " %s", option->value.choices.items[j]);
        lh_buffer_append_text(out, "'");
    }
    lh_buffer_append_text(out, ")\n        ;;\n");
    for (size_t i = 0; i < topic->children.count; i++)
        add_cases(&topic->children.items[i], out);
}

void completion_write_bash(const struct topic *program, const char *engine, struct lh_buffer *out)
{
    lh_buffer_printf(out, "%s\n_%s_describe() {\n    case $1 in\n", engine, program->name);
    add_cases(program, out);
    lh_buffer_printf(out,
                     "    *) return 1 ;;\n    esac\n}\n\n"
                     "_%1$s() { _leakhound_complete %1$s \"$2\"; }\n"
                     "complete -F _%1$s %1$s\n",
                     program->name);
}
