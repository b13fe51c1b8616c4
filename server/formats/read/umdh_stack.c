#include "server/formats/read/umdh_stack.h"

#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>

#include "server/formats/read/scan.h"

enum {
    MOST_MODULES = 65536,
    RECORDED_FRAMES = 32, // Windows keeps no more
};

void umdh_stacks_deinit(struct umdh_stacks *stacks)
{
    free(stacks->modules.items);
    free(stacks->frames.items);
    lh_arena_deinit(&stacks->texts);
}

struct lh_error *umdh_add_module(struct umdh_stacks *stacks, struct umdh_module module)
{
    if (stacks->modules.count == MOST_MODULES)
        return lh_error_new(LH_LIMIT, "there are more than %d modules", MOST_MODULES);
    LH_TRY_ALLOC(module.name && LH_PUSH(NULL, &stacks->modules, module));
    stacks->modules_are_sorted = false;
    return NULL;
}

static int by_base(const void *left, const void *right)
{
    const struct umdh_module *a = left, *b = right;
    return LH_COMPARE(a->base, b->base);
}

static int by_extent(const void *address, const void *item)
{
    const struct umdh_module *module = item;
    uint64_t at = *(const uint64_t *)address;
    return at < module->base ? -1 : at - module->base >= module->size;
}

static struct lh_frame frame_at(struct umdh_stacks *stacks, uint64_t address)
{
    struct umdh_module *modules = stacks->modules.items;
    size_t count = stacks->modules.count;
    if (!stacks->modules_are_sorted)
        lh_sort(modules, count, sizeof *modules, by_base);
    stacks->modules_are_sorted = true;
    const struct umdh_module *module =
        count ? bsearch(&address, modules, count, sizeof *modules, by_extent) : NULL;
    return (struct lh_frame){.module = module ? module->name : NULL,
                             .offset = address - (module ? module->base : 0),
                             .has_offset = true};
}

static bool is_address(struct lh_bytes text, uint64_t *address)
{
    return scan_hex(&text, address) && !text.len;
}

static bool is_alias(struct lh_bytes line)
{
    return scan_text(&line, "Alias") && !line.len;
}

bool umdh_is_frame(struct lh_bytes line)
{
    uint64_t address;
    if (is_address(line, &address) || is_alias(line))
        return true;
    // A module's name may have spaces, but a prompt or a remark is no module.
    struct lh_bytes function = line;
    if (!scan_past(&function, "!") || !function.len || *function.data == ' ')
        return false;
    line.len -= function.len;
    return !scan_has(line, ":") && !scan_has(line, "//");
}

/// Leaves what is before the last `mark` in `text`, and gives what is after it.
static bool split_at_last(struct lh_bytes *text, char mark, struct lh_bytes *tail)
{
    const uint8_t *found = memrchr(text->data, mark, text->len);
    if (!found)
        return false;
    *tail = *text;
    *text = scan_take(tail, (size_t)(found - text->data));
    scan_take(tail, 1);
    return true;
}

/// Cuts "+3B (dir\file.cxx, 348)" down to "+3B". A path may have brackets and commas of its own.
static struct lh_error *take_place(struct umdh_stacks *stacks, struct lh_bytes *text,
                                   struct lh_frame *frame)
{
    struct lh_bytes before = *text, number;
    uint64_t line, offset;
    if (!split_at_last(&before, ',', &number) || !scan_number(&number, 10, &line) ||
        !scan_text(&number, ")") || number.len)
        return NULL;
    for (struct lh_bytes path = before; scan_past(&path, "+");) {
        if (!scan_hex(&path, &offset) || !lh_bytes_start_with(path, " ("))
            continue;
        text->len = (size_t)(path.data - text->data);
        scan_text(&path, "(");
        char *file = input_text(stacks->reading->input, &stacks->texts, path);
        LH_TRY_ALLOC(frame->file = file);
        // As in debug information from any other system, so that paths are shortened alike.
        while ((file = strchr(file, '\\')))
            *file = '/';
        frame->line = (uint32_t)LH_MIN(line, UINT32_MAX);
        break;
    }
    return NULL;
}

static struct lh_error *parse_named(struct umdh_stacks *stacks, struct lh_bytes line,
                                    struct lh_frame *frame)
{
    struct input *input = stacks->reading->input;
    scan_blanks(&line);
    struct lh_bytes module = line, tail;
    scan_past(&line, "!");
    module.len -= line.len + 1;
    bool is_unnamed = lh_bytes_start_with(line, "???");
    uint64_t number;
    if (is_unnamed && scan_past(&line, ":") && is_address(line, &number))
        *frame = frame_at(stacks, number);
    if (!frame->module && module.len && !lh_bytes_start_with(module, "<no module>"))
        LH_TRY_ALLOC(frame->module = input_text(input, &stacks->texts, module));
    if (is_unnamed)
        return NULL;
    LH_TRY(take_place(stacks, &line, frame));
    struct lh_bytes function = line;
    frame->has_offset = split_at_last(&function, '+', &tail) && is_address(tail, &number);
    frame->offset = frame->has_offset ? number : 0;
    LH_TRY_ALLOC(frame->function =
                     input_text(input, &stacks->texts, frame->has_offset ? function : line));
    return NULL;
}

struct lh_error *umdh_add_frame(struct umdh_stacks *stacks, struct lh_bytes line)
{
    stacks->is_aliased |= is_alias(line);
    if (stacks->is_aliased)
        return NULL;
    if (stacks->frames.count == FILE_MAX_FRAMES)
        return lh_error_new(LH_LIMIT, "a stack has more than %d frames", FILE_MAX_FRAMES);
    struct lh_frame frame = {0};
    uint64_t address;
    if (is_address(line, &address))
        frame = frame_at(stacks, address);
    else
        LH_TRY(parse_named(stacks, line, &frame));
    LH_TRY_ALLOC(LH_PUSH(NULL, &stacks->frames, frame));
    return NULL;
}

struct lh_error *umdh_finish_stack(struct umdh_stacks *stacks, uint64_t trace_id,
                                   uint64_t *stack_id)
{
    if (!stacks->frames.count) {
        struct lh_frame frame = {
            .function = lh_arena_printf(&stacks->texts, "BackTrace%" PRIX64, trace_id)};
        LH_TRY_ALLOC(frame.function && LH_PUSH(NULL, &stacks->frames, frame));
    }
    struct lh_stack stack = {.frames = stacks->frames.items,
                             .depth = (uint32_t)stacks->frames.count};
    // Every thread begins in ntdll.
    const char *outermost = stack.frames[stack.depth - 1].module;
    stack.truncated = stack.depth == RECORDED_FRAMES &&
                      (!outermost || strncasecmp(outermost, "ntdll", strlen("ntdll")) != 0);
    struct lh_error *err = fleet_builder_add_stack(stacks->reading->builder, &stack, stack_id);
    stacks->frames.count = 0;
    stacks->is_aliased = false;
    lh_arena_deinit(&stacks->texts);
    return err;
}
