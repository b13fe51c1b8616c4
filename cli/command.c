#include "cli/command.h"

#include <stdalign.h>

#include "base/text.h"

/// What the parser fills.
struct values {
    struct shared_values shared;
    alignas(max_align_t) char settings[];
};

const char *command_last_word(const struct command *command)
{
    const char *space = strrchr(command->name, ' ');
    return space ? space + 1 : command->name;
}

struct lh_error *command_find_subcommand(struct lh_arena *arena, const struct command *group,
                                         const char *word, const struct command **subcommand)
{
    LH_VECTOR(const char *) words = {0};
    const char *listed = "";
    for (const struct command *const *each = group->subcommands; *each; each++) {
        const char *own = command_last_word(*each);
        if (strcmp(own, word) == 0) {
            *subcommand = *each;
            return NULL;
        }
        LH_TRY_ALLOC(LH_PUSH(arena, &words, own));
        listed = lh_arena_printf(arena, "%s%s%s", listed, *listed ? ", " : "", own);
        LH_TRY_ALLOC(listed);
    }
    const char *likely = lh_text_likeliest(word, words.items, words.count);
    if (likely)
        return lh_error_new(LH_USAGE, "'%s %s' is not a command; did you mean '%s %s'?",
                            group->name, word, group->name, likely);
    return lh_error_new(LH_USAGE, "'%s %s' is not a command; %s has %s", group->name, word,
                        group->name, listed);
}

struct lh_error *command_syntax(struct lh_arena *arena, const struct command *command,
                                struct lh_command_line *syntax)
{
    option_list options = {0};
    for (size_t i = 0; i < command->option_count; i++) {
        struct lh_option option = command->options[i];
        option.offset += offsetof(struct values, settings);
        LH_TRY_ALLOC(LH_PUSH(arena, &options, option));
    }
    LH_TRY(shared_options_list(arena, command->takes, &options));
    *syntax = (struct lh_command_line){.options = options.items,
                                       .option_count = options.count,
                                       .words_end_options = command->words_are_program};
    return NULL;
}

static struct lh_error *check_word_count(const struct command *command, const lh_texts *words)
{
    if (words->count < command->min_words)
        return lh_error_new(LH_USAGE, "%s needs %s", command->name, command->words_usage);
    if (words->count > command->max_words)
        return lh_error_new(LH_USAGE, "%s does not expect '%s'", command->name,
                            words->items[command->max_words]);
    return NULL;
}

struct lh_error *command_parse(struct invocation *call, int argc, char **argv, bool *wants_help)
{
    call->file_use = call->command->file_use;
    const struct command *command = call->command;
    struct lh_command_line syntax;
    LH_TRY(command_syntax(&call->arena, command, &syntax));
    struct values *values =
        lh_arena_alloc(&call->arena, 1, sizeof *values + command->defaults_size);
    LH_TRY_ALLOC(values);
    values->shared = shared_values_default();
    if (command->defaults)
        memcpy(values->settings, command->defaults, command->defaults_size);
    struct lh_words words;
    LH_TRY(lh_options_parse(&call->arena, &syntax, argc, argv, values, &words));
    *wants_help = words.wants_help;
    if (words.wants_help)
        return NULL;
    call->settings = values->settings;
    call->words = words.list;
    LH_TRY(check_word_count(command, &call->words));
    LH_TRY(shared_options_check(&call->arena, &values->shared, &call->shared));
    if (call->shared.file_words.count && !call->words.count)
        return lh_error_new(LH_USAGE, "%s is about files, and none is named",
                            call->shared.file_words.items[0]);
    return NULL;
}

void command_notes(struct invocation *call, char *const *notes, size_t count)
{
    // The screen keeps a failure for the last flush.
    lh_error_free(screen_flush(&call->out));
    screen_notes(&call->err, notes, count);
}
