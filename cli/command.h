// What a command declares about itself, and what it is given. The declarations are the only source
// of dispatch, option parsing and help.
#pragma once

#include "base/options.h"
#include "cli/shared_options.h"
#include "cli/text/screen.h"

enum { EXIT_USAGE = 2, EXIT_LEAK_FOUND = 3 };

#define ANY_WORDS SIZE_MAX

/// How much the times of a series of files matter.
enum file_use {
    FILES_FOR_ORDER,
    FILES_FOR_LATEST,
    FILES_FOR_RATES, // so a series whose times are unknown is refused
};

/// One use of a command.
struct invocation {
    const struct command *command;
    struct lh_arena arena;
    struct screen out, err; // for results; for progress and warnings
    struct shared_options shared;
    const void *settings;          // the command's own options, of the type of its `defaults`
    enum file_use file_use;        // the command's, unless it depends on the options
    lh_texts words;                // followed by a NULL
    struct lh_client *client;      // once remote_connect has made it
    struct file_notes *held_notes; // if set, files_read adds to them and says nothing
    int status;                    // to exit with; unless it is 0, it also overrides an error's
};

struct example {
    const char *purpose;
    const char *line;
};

struct command {
    const char *name;        // a subcommand's is both words: "hunt start"
    const char *words_usage; // such as "[FILE...]"; NULL if it takes none
    const char *summary;     // for the list of commands
    const char *description;
    struct example examples[4];

    size_t min_words, max_words;
    bool words_are_program; // the first word ends the options
    unsigned takes;         // enum shared_group
    enum file_use file_use;
    const struct lh_option *options;
    size_t option_count;
    const void *defaults; // the struct that `options` fill
    size_t defaults_size;

    struct lh_error *(*run)(struct invocation *call);

    // A group has these instead of words, options and `run`. It needs no examples of its own.
    const struct command *const *subcommands; // followed by a NULL
    const struct command *default_subcommand; // if NULL, the group alone prints its help
};

/// Among the initialisers of a group.
#define SUBCOMMANDS(...)                                                                           \
    .subcommands = (const struct command *const[])                                                 \
    {                                                                                              \
        __VA_ARGS__, NULL                                                                          \
    }

/// "start" for "hunt start".
const char *command_last_word(const struct command *command);

/// The error is LH_USAGE, and suggests a subcommand that is spelled much alike, or lists them all.
LH_MUST_USE struct lh_error *command_find_subcommand(struct lh_arena *arena,
                                                     const struct command *group, const char *word,
                                                     const struct command **subcommand);

/// Among the initialisers of a command that has options of its own.
#define OWN_OPTIONS(option_array, default_settings)                                                \
    .options = (option_array), .option_count = LH_COUNT(option_array),                             \
    .defaults = &(default_settings), .defaults_size = sizeof(default_settings)

/// The command's own options, then the shared ones.
LH_MUST_USE struct lh_error *command_syntax(struct lh_arena *arena, const struct command *command,
                                            struct lh_command_line *syntax);

/// Fills in the options and words of `call`, whose command is set. argv[0] is the command's name.
LH_MUST_USE struct lh_error *command_parse(struct invocation *call, int argc, char **argv,
                                           bool *wants_help);

/// Says a reply's notes on stderr, after the results.
void command_notes(struct invocation *call, char *const *notes, size_t count);
