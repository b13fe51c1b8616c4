// Folded stacks: "outer;middle;inner 1234", as flame graphs are made from.
#include <ctype.h>
#include <stdlib.h>

#include "base/text.h"
#include "base/units.h"
#include "server/formats/read/heap_builder.h"

struct entry {
    struct lh_bytes stack;
    double value;
};

/// What the head shows of the whole file.
struct layout {
    bool has_callers;    // some stack has several frames
    bool has_two_values; // "stack before after", from difffolded.pl
    bool takes_titles;   // the user has said that it is folded
};

struct passed_over {
    size_t count, first_line;
};

static bool is_blank(uint8_t byte)
{
    return byte == ' ' || byte == '\t';
}

/// Whether `mark` parts the digits before any other mark into thousands.
static bool groups_thousands(const char *text, char mark)
{
    static const char digits[] = "0123456789";
    size_t groups = 0, lead = strspn(text, digits);
    if (!lead || lead > 3 || *text == '0')
        return false;
    for (text += lead; *text == mark && strspn(text + 1, digits) == 3; text += 4)
        groups++;
    // Every tool that writes these files has a decimal point, so "1.234" is a fraction.
    return *text != mark && groups > (mark == '.' && *text != ',');
}

static bool parse_value(struct lh_bytes word, double *value)
{
    struct lh_label given = {0}, plain = {0};
    if (!word.len || word.len >= sizeof given.text)
        return false;
    memcpy(given.text, word.data, word.len);
    const char *digits = given.text + (*given.text == '-');
    if (!isdigit((unsigned char)*digits) || strspn(given.text, "0123456789.,'eE+-") != word.len)
        return false;
    char mark = digits[strspn(digits, "0123456789")], *end = plain.text;
    bool is_grouped = mark && strchr(".,'", mark) && groups_thousands(digits, mark);
    for (const char *at = given.text; *at; at++)
        if (!is_grouped || *at != mark)
            *end++ = (char)(*at == ',' ? '.' : *at);
    *value = strtod(plain.text, &end);
    return !*end;
}

static struct lh_bytes trim(struct lh_bytes text)
{
    while (text.len && is_blank(*text.data))
        text = (struct lh_bytes){text.data + 1, text.len - 1};
    while (text.len && is_blank(text.data[text.len - 1]))
        text.len--;
    return text;
}

static bool split(struct lh_bytes line, struct entry *entry)
{
    size_t start = line.len;
    while (start && !is_blank(line.data[start - 1]))
        start--;
    entry->stack = trim((struct lh_bytes){line.data, start});
    return start &&
           parse_value((struct lh_bytes){line.data + start, line.len - start}, &entry->value);
}

static bool is_comment(struct lh_bytes line)
{
    return line.data[0] == '#' || lh_bytes_start_with(line, "//");
}

static bool has_callers(struct lh_bytes stack)
{
    return memchr(stack.data, ';', stack.len) != NULL;
}

/// "Heap of March 2026" and "$ cd out; head -n 5" end in numbers too. A function's name has its
/// blanks in brackets, as a rule.
static bool reads_as_prose(struct lh_bytes stack)
{
    if (has_callers(stack))
        return memmem(stack.data, stack.len, "; ", 2) != NULL;
    int depth = 0;
    for (size_t i = 0; i < stack.len; i++) {
        uint8_t byte = stack.data[i];
        depth += byte == '<' || byte == '(' || byte == '[';
        depth -= depth && (byte == '>' || byte == ')' || byte == ']');
        if (!depth && is_blank(byte))
            return true;
    }
    return false;
}

/// Gives whether most lines, from the first stack on, are stacks.
static bool survey(struct lh_bytes head, struct layout *layout)
{
    bool is_cut = head.len == INPUT_HEAD_BYTES;
    size_t stacks = 0, doubles = 0, others = 0;
    struct entry entry, before;
    for (struct lh_bytes line; head_next_line(&head, &line) && (head.len || !is_cut);) {
        if (is_comment(line))
            continue;
        bool has_value = split(line, &entry);
        bool is_double = has_value && split(entry.stack, &before);
        if (!has_value || (!stacks && reads_as_prose(is_double ? before.stack : entry.stack))) {
            others += stacks > 0;
            continue;
        }
        stacks++;
        doubles += is_double;
        layout->has_callers |= has_callers(entry.stack);
    }
    layout->has_two_values = stacks > 1 && doubles == stacks;
    return stacks && others <= (layout->has_callers ? stacks : 0);
}

static bool recognises(struct lh_bytes head)
{
    return !memchr(head.data, 0, head.len) && survey(head, &(struct layout){0});
}

static struct lh_error *add_entry(struct heap_builder *heap, struct entry entry)
{
    if (entry.value == 0)
        return NULL;
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    LH_VECTOR(struct lh_frame) frames = {0};
    for (struct lh_bytes rest = entry.stack; rest.len;) {
        const uint8_t *mark = memrchr(rest.data, ';', rest.len);
        size_t start = mark ? (size_t)(mark - rest.data) + 1 : 0;
        struct lh_bytes name = {rest.data + start, rest.len - start};
        rest.len = start - (mark != NULL);
        if (!name.len)
            continue;
        if (frames.count == FILE_MAX_FRAMES)
            return lh_error_new(LH_LIMIT, "the stack has more frames than the limit of %d",
                                FILE_MAX_FRAMES);
        struct lh_frame frame = {.function = input_text(heap->reading->input, &arena, name)};
        LH_TRY_ALLOC(frame.function && LH_PUSH(&arena, &frames, frame));
    }
    struct lh_stack stack = {.frames = frames.items, .depth = (uint32_t)frames.count};
    struct heap_record record = {.bytes = entry.value};
    LH_TRY(fleet_builder_add_stack(heap->reading->builder, &stack, &record.stack));
    return heap_builder_add(heap, record);
}

static struct lh_error *say_assumptions(struct reading *reading, struct layout layout,
                                        struct passed_over titles, struct passed_over others)
{
    LH_TRY(reading_warn(reading, "folded stacks have no unit, so values are taken as live bytes"));
    if (layout.has_two_values)
        LH_TRY(reading_warn(reading, "each stack has two values, and the second is used"));
    if (titles.count)
        LH_TRY(reading_warn(reading,
                            "line %zu is taken as a title, though it ends in a number; with "
                            "--input-format folded it counts",
                            titles.first_line));
    if (!others.count)
        return NULL;
    return reading_warn(reading, "left out %zu line%s with no value, from line %zu", others.count,
                        lh_plural(others.count), others.first_line);
}

static struct lh_error *read_folded(struct reading *reading)
{
    LH_AUTO(heap_builder_deinit)
    struct heap_builder heap = {.reading = reading, .kind = LH__KIND__HEAP};
    struct layout layout = {.takes_titles = reading->hints->format != NULL};
    survey(input_head(reading->input), &layout);
    struct passed_over titles = {0}, others = {0};
    bool has_begun = false;
    for (;;) {
        struct lh_bytes line;
        LH_TRY(input_next_line(reading->input, &line));
        if (!line.len)
            break;
        if (is_comment(line))
            continue;
        struct entry entry, before;
        bool has_value = split(line, &entry);
        if (has_value && layout.has_two_values && split(entry.stack, &before))
            entry.stack = before.stack;
        if (has_value && (has_begun || layout.takes_titles || !reads_as_prose(entry.stack))) {
            has_begun = true;
            LH_TRY(add_entry(&heap, entry));
        } else if (has_value || has_begun) {
            struct passed_over *kind = has_begun ? &others : &titles;
            if (!kind->count++)
                kind->first_line = input_line_number(reading->input);
        }
    }
    if (!has_begun)
        return lh_error_new(LH_MALFORMED, "no line is a stack and a value, as 'main;f 42' is");
    LH_TRY(say_assumptions(reading, layout, titles, others));
    return heap_builder_finish(&heap, (struct heap_origin){0});
}

const struct format folded_format = {"folded", recognises, read_folded};
