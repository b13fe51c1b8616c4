#include "base/options.h"

#include <assert.h>
#include <getopt.h>

#include "base/calendar.h"
#include "base/clock.h"
#include "base/text.h"

// What getopt_long returns for a word that is no option, and for the table's first option.
enum { PLAIN_WORD = 1, FIRST_OPTION = 256 };
enum { COLUMNS = 80, FEWEST_HELP_COLUMNS = 20 };

bool lh_texts_equal(const lh_texts *a, const lh_texts *b)
{
    for (size_t i = 0; a->count == b->count && i < a->count; i++)
        if (strcmp(a->items[i], b->items[i]) != 0)
            return false;
    return a->count == b->count;
}

static struct lh_error *store_value(struct lh_arena *arena, const struct lh_option *option,
                                    char *text, void *field)
{
    if (option->type != LH_OPTION_FLAG && !*text)
        return lh_error_new(LH_USAGE, "the value is empty");
    switch (option->type) {
    case LH_OPTION_FLAG:
        *(bool *)field = true;
        break;
    case LH_OPTION_TEXT:
        *(char **)field = text;
        break;
    case LH_OPTION_TEXTS:
        LH_TRY_ALLOC(LH_PUSH(arena, (lh_texts *)field, text));
        break;
    case LH_OPTION_COUNT:
        return lh_parse_count(text, field);
    case LH_OPTION_SIZE:
        return lh_parse_size(text, field);
    case LH_OPTION_DURATION:
        return lh_parse_duration(text, field);
    case LH_OPTION_TIME:
        return lh_parse_time(text, lh_now_unix_ms(), field);
    }
    return NULL;
}

struct lh_error *lh_option_store(struct lh_arena *arena, const struct lh_command_line *syntax,
                                 const struct lh_option *option, char *text, void *field)
{
    LH_TRY(store_value(arena, option, text, field));
    return syntax->check ? syntax->check(option, field) : NULL;
}

static struct option *getopt_table(struct lh_arena *arena, const struct lh_command_line *syntax)
{
    struct option *table = LH_NEW(arena, struct option, syntax->option_count + 2);
    if (!table)
        return NULL;
    for (size_t i = 0; i < syntax->option_count; i++) {
        bool is_flag = syntax->options[i].type == LH_OPTION_FLAG;
        table[i] = (struct option){.name = syntax->options[i].name,
                                   .has_arg = is_flag ? no_argument : required_argument,
                                   .val = FIRST_OPTION + (int)i};
    }
    table[syntax->option_count] = (struct option){.name = "help", .val = 'h'};
    return table;
}

/// getopt_long takes abbreviations, but a script that used one would break on a later option.
static bool is_spelled_out(const char *word, const struct lh_option *option)
{
    return lh_text_starts_with(word + strlen("--"), option->name);
}

static struct lh_error *refuse_option(struct lh_arena *arena, const struct option *table,
                                      const char *word)
{
    // Its value may be a secret.
    const char *typed = lh_arena_printf(arena, "%.*s", (int)strcspn(word, "="), word);
    LH_TRY_ALLOC(typed);
    LH_VECTOR(const char *) names = {0};
    for (const struct option *each = table; each->name; each++)
        LH_TRY_ALLOC(LH_PUSH(arena, &names, each->name));
    const char *likely = lh_text_likeliest(typed + strspn(typed, "-"), names.items, names.count);
    if (likely)
        return lh_error_new(LH_USAGE, "unknown option %s; did you mean --%s?", typed, likely);
    return lh_error_new(LH_USAGE, "unknown option %s", typed);
}

struct lh_error *lh_options_parse(struct lh_arena *arena, const struct lh_command_line *syntax,
                                  int argc, char **argv, void *values, struct lh_words *words)
{
    assert(syntax->option_count <= LH_MAX_OPTIONS);
    struct option *table = getopt_table(arena, syntax);
    LH_TRY_ALLOC(table);
    *words = (struct lh_words){0};
    optind = 0;
    const char *letters = syntax->words_end_options ? "+:h" : "-:h";
    for (int at = 1, found; (found = getopt_long(argc, argv, letters, table, NULL)) != -1;
         at = optind) {
        const struct lh_option *option =
            found >= FIRST_OPTION ? &syntax->options[found - FIRST_OPTION] : NULL;
        if (found == PLAIN_WORD)
            LH_TRY_ALLOC(LH_PUSH(arena, &words->list, optarg));
        else if (found == 'h')
            words->wants_help = true;
        else if (found == ':')
            return lh_error_new(LH_USAGE, "%s needs a value", argv[at]);
        else if (found == '?' && optopt >= FIRST_OPTION)
            return lh_error_new(LH_USAGE, "--%s takes no value",
                                syntax->options[optopt - FIRST_OPTION].name);
        else if (!option || !is_spelled_out(argv[at], option))
            return refuse_option(arena, table, argv[at]);
        else
            LH_TRY(lh_error_wrap(
                lh_option_store(arena, syntax, option, optarg, (char *)values + option->offset),
                "--%s", option->name));
        if (option)
            words->given |= UINT64_C(1) << (found - FIRST_OPTION);
    }
    for (int i = optind; i < argc; i++)
        LH_TRY_ALLOC(LH_PUSH(arena, &words->list, argv[i]));
    LH_TRY_ALLOC(LH_PUSH(arena, &words->list, NULL));
    words->list.count--;
    return NULL;
}

static int usage_width(const struct lh_option *option)
{
    return (int)(strlen(option->name) + (option->value_name ? 1 + strlen(option->value_name) : 0));
}

/// The cursor is at column `indent`, where further lines start too.
static void print_wrapped(const char *text, int indent, FILE *out)
{
    for (int room = LH_MAX(COLUMNS - indent, FEWEST_HELP_COLUMNS); (int)strlen(text) > room;) {
        const char *end = memrchr(text, ' ', (size_t)room + 1);
        if (!end)
            break;
        fprintf(out, "%.*s\n%*s", (int)(end - text), text, indent, "");
        text = end + 1;
    }
    fprintf(out, "%s\n", text);
}

void lh_options_print(const struct lh_command_line *syntax, FILE *out)
{
    int widest = 0;
    for (size_t i = 0; i < syntax->option_count; i++)
        widest = LH_MAX(widest, usage_width(&syntax->options[i]));
    for (size_t i = 0; i < syntax->option_count; i++) {
        const struct lh_option *option = &syntax->options[i];
        int indent =
            fprintf(out, "  --%s%s%s%*s  ", option->name, option->value_name ? " " : "",
                    option->value_name ? option->value_name : "", widest - usage_width(option), "");
        print_wrapped(option->help, indent, out);
    }
}
