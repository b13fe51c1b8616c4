#include "cli/manual/values.h"

#include "base/text.h"
#include "proto/identity.h"
#include "proto/wire.pb-c.h"
#include "server/formats/export/export.h"
#include "server/formats/format.h"

/// A set is a list, then the values of an enum, then the names in a table.
struct fixed_set {
    const char *option;
    const char *owner; // NULL wherever the option is
    const char *listed;
    const ProtobufCEnumDescriptor *enumerated;
    const char *(*name_at)(size_t index);
};

/// Those that a token can give.
static const char *role_name_at(size_t index)
{
    size_t role = LH_ROLE_AGENT + index;
    return role <= LH_ROLE_OPERATOR ? lh_role_name((enum lh_role)role) : NULL;
}

static const struct fixed_set fixed_sets[] = {
    {"action", "leakhound trigger add", .enumerated = &lh__trigger__action__descriptor},
    {"by", .enumerated = &lh__grouping__descriptor},
    {"decimal", .listed = "point|comma"},
    {"event", .listed = "findings", .enumerated = &lh__event__kind__descriptor},
    {"format", .name_at = export_format_name_at},
    {"input-format", .name_at = format_name_at},
    {"kind", .enumerated = &lh__kind__descriptor},
    {"log-level", .listed = "error|warning|info|debug"},
    {"role", .name_at = role_name_at},
    {"state", "leakhound findings list", .enumerated = &lh__finding__state__descriptor},
};

/// The first that is in a value's name decides.
static const struct {
    const char *word;
    enum value_kind kind;
} placeholders[] = {
    {"PROGRAM", VALUE_PROGRAM}, {"COMMAND", VALUE_TOPIC}, {"FILE", VALUE_FILE},
    {"CORE", VALUE_FILE},       {"PATH", VALUE_FILE},     {"DIR", VALUE_FOLDER},
    {"FOLDER", VALUE_FOLDER},
};

struct value value_of_words(const char *usage)
{
    for (size_t i = 0; usage && i < LH_COUNT(placeholders); i++)
        if (strstr(usage, placeholders[i].word))
            return (struct value){.kind = placeholders[i].kind};
    return (struct value){.kind = usage ? VALUE_TEXT : VALUE_NONE};
}

static bool add_choice(struct lh_arena *arena, const char *choice, lh_texts *choices)
{
    char *copy = lh_arena_strdup(arena, choice);
    return copy && LH_PUSH(arena, choices, copy);
}

static struct lh_error *list_choices(struct lh_arena *arena, const struct fixed_set *set,
                                     struct value *value)
{
    *value = (struct value){.kind = VALUE_CHOICE};
    char *rest = NULL;
    if (set->listed)
        LH_TRY_ALLOC(rest = lh_arena_strdup(arena, set->listed));
    while (rest)
        LH_TRY_ALLOC(add_choice(arena, strsep(&rest, "|"), &value->choices));
    const ProtobufCEnumDescriptor *type = set->enumerated;
    for (size_t i = 0; type && i < type->n_values; i++)
        LH_TRY_ALLOC(
            add_choice(arena, lh_pb_enum_name(type, type->values[i].value).text, &value->choices));
    for (size_t i = 0; set->name_at && set->name_at(i); i++)
        LH_TRY_ALLOC(add_choice(arena, set->name_at(i), &value->choices));
    return NULL;
}

/// "mdy|dmy" does, but not "N|N%".
static bool spells_choices(const char *value_name)
{
    return value_name && strchr(value_name, '|') &&
           !value_name[strspn(value_name, "abcdefghijklmnopqrstuvwxyz0123456789|")];
}

struct lh_error *value_of_option(struct lh_arena *arena, const char *owner,
                                 const struct lh_option *option, struct value *value)
{
    for (const struct fixed_set *set = fixed_sets; set < fixed_sets + LH_COUNT(fixed_sets); set++)
        if (lh_text_equal(set->option, option->name) && lh_text_equal(set->owner ?: owner, owner))
            return list_choices(arena, set, value);
    if (spells_choices(option->value_name))
        return list_choices(arena, &(struct fixed_set){.listed = option->value_name}, value);
    *value = value_of_words(option->value_name);
    return NULL;
}
