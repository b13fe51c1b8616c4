#include "tests/docs/shell.h"

#include "base/buffer.h"
#include "base/text.h"

static const char *read_commands(const char *at, shell_commands *commands);

static char *read_word(const char **cursor, shell_commands *commands)
{
    LH_AUTO(lh_buffer_deinit) struct lh_buffer word = {0};
    const char *at = *cursor;
    for (char quote = 0; *at && (quote || !strchr(" \n;&|<>()", *at));) {
        if (quote != '\'' && lh_text_starts_with(at, "$(")) {
            lh_buffer_append_text(&word, "$");
            at = read_commands(at + 2, commands);
        } else if (quote != '\'' && *at == '\\' && at[1]) {
            lh_buffer_append(&word, at + 1, 1);
            at += 2;
        } else if (quote ? *at == quote : *at == '\'' || *at == '"') {
            quote = (char)(quote ? 0 : *at);
            at++;
        } else {
            lh_buffer_append(&word, at++, 1);
        }
    }
    *cursor = at;
    return test_text("%s", lh_buffer_text(&word));
}

static bool is_assignment(const char *word)
{
    size_t name_length = strcspn(word, "=/-");
    return name_length && word[name_length] == '=';
}

static void end_command(lh_texts *words, shell_commands *commands)
{
    assert_true(!words->count || LH_PUSH(test_arena(), commands, *words));
    *words = (lh_texts){0};
}

/// Up to and including the parenthesis that closes them, if one does.
static const char *read_commands(const char *at, shell_commands *commands)
{
    lh_texts words = {0};
    const char *document_end = NULL;
    while (*at && *at != ')') {
        if (*at == ' ' || lh_text_starts_with(at, "\\\n")) {
            at += *at == ' ' ? 1 : 2;
        } else if (*at == '#') {
            at += strcspn(at, "\n");
        } else if (*at == '(') {
            at = read_commands(at + 1, commands);
        } else if (strchr("<>", *at) || lh_text_starts_with(at, "2>")) {
            bool is_document = strspn(at, "<") == 2;
            at += 1 + strspn(at + 1, "<>& ");
            const char *target = read_word(&at, commands);
            document_end = is_document ? test_text("\n%s\n", target) : document_end;
        } else if (*at == '\n' && document_end && strstr(at, document_end)) {
            at = strstr(at, document_end) + strlen(document_end) - 1;
            document_end = NULL;
        } else if (strchr("\n;&|", *at)) {
            end_command(&words, commands);
            at++;
        } else {
            char *word = read_word(&at, commands);
            if (words.count || !is_assignment(word))
                assert_true(LH_PUSH(test_arena(), &words, word));
        }
    }
    end_command(&words, commands);
    return at + (*at == ')');
}

shell_commands shell_split(const char *script)
{
    shell_commands commands = {0};
    for (const char *at = script; *at;)
        at = read_commands(at, &commands);
    return commands;
}
