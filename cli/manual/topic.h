// All that the manual says of one program, command or subcommand. Topics are made from the tables
// that the programs parse by, and the writers of man pages and completions see nothing else.
#pragma once

#include <string.h>

#include "base/options.h"

enum value_kind {
    VALUE_NONE,    // a flag's; or the words of what takes none
    VALUE_TEXT,    // anything, so nothing is offered
    VALUE_CHOICE,  // one of `choices`
    VALUE_FILE,    // or a folder
    VALUE_FOLDER,  //
    VALUE_PROGRAM, // as words, with its arguments
    VALUE_TOPIC,   // the name of a command, as `help` takes it
};

struct value {
    enum value_kind kind;
    lh_texts choices;
};

struct topic_option {
    const char *name, *value_name, *help;
    struct value value;
    bool repeats;
    const char *heading;  // under which it is listed, or NULL; a command's own options have none
    const char *variable; // of the environment that also sets it, or NULL
};

struct definition {
    const char *term, *meaning;
};

struct section {
    const char *heading;
    const char *text;                     // may be NULL
    const struct definition *definitions; // NULL, or ended by one with no term
};

typedef LH_VECTOR(struct topic_option) topic_options;

struct topic {
    const char *name;    // as typed: "leakhound hunt start"
    const char *usage;   // what follows that
    const char *heading; // on the first of each group in its parent's list
    const char *summary, *description;
    topic_options options;
    struct value words;
    LH_VECTOR(struct definition) examples; // each a line and its purpose
    LH_VECTOR(struct section) sections;
    LH_VECTOR(struct topic) children;
    const struct topic *default_child;
};

struct manual {
    struct topic cli;
    LH_VECTOR(struct topic) daemons;
};

static inline const char *topic_last_word(const struct topic *topic)
{
    const char *space = strrchr(topic->name, ' ');
    return space ? space + 1 : topic->name;
}

/// Whether its help leaves a choice unsaid, so that a page has to list them.
static inline bool topic_option_hides_choices(const struct topic_option *option)
{
    for (size_t i = 0; option->value_name && i < option->value.choices.count; i++) {
        const char *choice = option->value.choices.items[i];
        if (!strstr(option->help, choice) && !strstr(option->value_name, choice))
            return true;
    }
    return false;
}
