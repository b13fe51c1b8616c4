#include "server/analysis/frames.h"

#include <ctype.h>
#include <inttypes.h>
#include <strings.h>

#include "base/hash.h"
#include "base/text.h"
#include "proto/stack.h"
#include "server/analysis/reply_values.h"

static const char *const runtime_modules[] = {
    "libc.so",  "libc-2.", "libstdc++", "libc++",      "libgcc_s",    "libpthread",
    "ld-linux", "ld-musl", "ld-2.",     "libjemalloc", "libtcmalloc", "libmimalloc",
};

/// Windows writes these in any case, and with or without ".dll".
static const char *const windows_runtime_modules[] = {
    "ntdll", "kernel32", "kernelbase", "ucrtbase", "msvcr", "msvcp", "vcruntime",
};

/// What Microsoft's C runtime puts into a program itself.
static const char *const windows_runtime_prefixes[] = {
    "_heap_alloc",       "heap_alloc_dbg",   "_nh_malloc",        "_malloc_",
    "_calloc_",          "_realloc_",        "__scrt_",           "invoke_main",
    "mainCRTStartup",    "wmainCRTStartup",  "WinMainCRTStartup", "wWinMainCRTStartup",
    "__tmainCRTStartup", "_callthreadstart", "_threadstart",
};

static const char *const runtime_prefixes[] = {
    "operator new", "std::",  "__gnu_cxx::", "__cxa_", "__libc_", "alloc::",
    "<alloc::",     "core::", "<core::",     "<std::", "__rust_", "__rdl_",
    "_Znw",         "_Zna",   "_ZNSt",       "_ZNKSt", "_ZSt",    "_ZN9__gnu_cxx",
};

static const char *const runtime_names[] = {
    "_start", "start_thread", "clone",  "clone3",         "__clone",     "__clone3",
    "mmap",   "mmap64",       "mremap", "pthread_create", "thrd_create",
};

/// The insides of jemalloc and tcmalloc, for where they are linked in, and Go's runtime.
static const char *const allocator_prefixes[] = {
    "je_",
    "_rjem_",
    "prof_backtrace",
    "prof_tctx_create",
    "prof_alloc_prep",
    "imalloc",
    "irealloc",
    "irallocx",
    "do_rallocx",
    "mallocx",
    "rallocx",
    "newImpl<",
    "fallback_impl<",
    "fallbackNewImpl<",
    "tikv_jemallocator::",
    "<tikv_jemallocator::",
    "tcmalloc::",
    "tc_new",
    "MallocHook",
    "DoSampledAllocation",
    "runtime.",
    "internal/runtime/",
    "reflect.unsafe_New",
};

/// What V8, node and the JVM run between a script's function and the allocator.
static const char *const engine_prefixes[] = {
    "v8::",        "node::",       "Builtins_", "Builtin:", "BytecodeHandler:",
    "Interpreter", "StubRoutines", "java.",     "jdk.",     "sun.",
};

/// As in xmalloc, ztrycalloc_usable, PyMem_RawRealloc and g_strdup.
static const char *const allocator_words[] = {
    "malloc", "calloc",  "realloc", "memalign",  "aligned_alloc",
    "strdup", "strndup", "memdup",  "mem_alloc",
};

static bool starts_with_any(const char *text, const char *const *prefixes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (*text == *prefixes[i] && lh_text_starts_with(text, prefixes[i]))
            return true;
    return false;
}

struct name {
    const char *qualified; // past the return type, with which a template function begins
    const char *own;       // past its namespaces and classes too
};

static struct name parse_name(const char *function)
{
    static const char anonymous[] = "(anonymous namespace)";
    struct name name = {function, function};
    int nesting = 0;
    for (const char *at = function; *at; at++) {
        nesting += (*at == '<') - (*at == '>');
        if (nesting)
            continue;
        if (*at == '(' && lh_text_starts_with(at, anonymous))
            at += strlen(anonymous) - 1;
        else if (*at == '(' || (at == name.own && lh_text_starts_with(at, "operator")))
            break;
        else if (*at == ' ' && (at[1] != '(' || lh_text_starts_with(at + 1, anonymous)))
            name.qualified = name.own = at + 1;
        else if (*at == ':' && at[1] == ':' && at[2] != '<')
            name.own = at + 2;
    }
    return name;
}

/// Where `word` first begins in `len` bytes, in any case. strcasestr takes far longer to set up.
static const char *find_word(const char *text, size_t len, const char *word)
{
    enum { LOWER_CASE = 'a' - 'A' };
    for (size_t i = 0; i < len; i++)
        if ((text[i] | LOWER_CASE) == *word && strncasecmp(text + i, word, strlen(word)) == 0)
            return text + i;
    return NULL;
}

/// The word must end the name or be followed by a suffix that allocators have, so that
/// "zmalloc_usable" counts and "reallocate_shards" does not.
static bool names_an_allocator(const char *name)
{
    static const char *const suffixes[] = {"_usable", "_internal", "_zero",    "_array",
                                           "array",   "zero",      "raw",      "_raw",
                                           "_impl",   "_or_",      "_default", "_pages"};
    size_t len = strcspn(name, "(<");
    for (size_t i = 0; i < LH_COUNT(allocator_words); i++) {
        const char *word = find_word(name, len, allocator_words[i]);
        if (!word)
            continue;
        const char *rest = word + strlen(allocator_words[i]);
        if (!isalpha((unsigned char)*rest) && *rest != '_')
            return true;
        for (size_t j = 0; j < LH_COUNT(suffixes); j++)
            if (strncasecmp(rest, suffixes[j], strlen(suffixes[j])) == 0)
                return true;
    }
    return false;
}

static bool is_runtime_module(const char *module)
{
    for (size_t i = 0; i < LH_COUNT(windows_runtime_modules); i++) {
        const char *name = windows_runtime_modules[i];
        if (tolower((unsigned char)*module) == *name && !strncasecmp(module, name, strlen(name)))
            return true;
    }
    return starts_with_any(module, runtime_modules, LH_COUNT(runtime_modules));
}

bool frame_is_plumbing(const struct lh_frame *frame)
{
    if (frame->module && is_runtime_module(frame->module))
        return true;
    // Debug information may name an inlined template without its namespace.
    if (frame->file && strstr(frame->file, "/include/c++/"))
        return true;
    if (!frame->function)
        return false;
    struct name name = parse_name(frame->function);
    for (size_t i = 0; i < LH_COUNT(runtime_names); i++)
        if (strcmp(name.qualified, runtime_names[i]) == 0)
            return true;
    return starts_with_any(name.qualified, runtime_prefixes, LH_COUNT(runtime_prefixes)) ||
           starts_with_any(name.qualified, windows_runtime_prefixes,
                           LH_COUNT(windows_runtime_prefixes)) ||
           starts_with_any(name.qualified, allocator_prefixes, LH_COUNT(allocator_prefixes)) ||
           names_an_allocator(name.own);
}

static bool is_engine(const struct lh_frame *frame)
{
    // Distributions strip them, so most of their frames have no name.
    static const char *const modules[] = {"libjvm.so", "libnode.so", "libv8"};
    return (frame->module ? starts_with_any(frame->module, modules, LH_COUNT(modules))
                          : !frame->function) ||
           (frame->file && lh_text_starts_with(frame->file, "node:")) ||
           (frame->function && starts_with_any(parse_name(frame->function).qualified,
                                               engine_prefixes, LH_COUNT(engine_prefixes)));
}

/// An engine is plumbing only where it works for a script's function that has a name.
static uint32_t skip_engine(const struct lh_stack *stack, uint32_t first)
{
    uint32_t next = first;
    while (next < stack->depth &&
           (is_engine(&stack->frames[next]) || frame_is_plumbing(&stack->frames[next])))
        next++;
    bool is_script =
        next < stack->depth && lh_text_equal(stack->frames[next].module, LH_GENERATED_MODULE);
    return is_script ? next : first;
}

bool frame_is_dotnet(const struct lh_frame *frame)
{
    static const char *const modules[] = {"libcoreclr.so", "libclrgc"};
    return frame->module && starts_with_any(frame->module, modules, LH_COUNT(modules));
}

bool frame_is_collector(const struct lh_frame *frame)
{
    static const char *const modules[] = {"libjvm.so", "libj9",    "libmonosgen", "libnode.so",
                                          "libv8",     "libmozjs", "libgc.so"};
    return frame_is_dotnet(frame) ||
           (frame->module && starts_with_any(frame->module, modules, LH_COUNT(modules))) ||
           (frame->function && lh_text_starts_with(parse_name(frame->function).qualified, "v8::"));
}

/// In a stripped library, a named allocator does its work in functions that have no name.
static bool works_for_an_allocator(const struct lh_stack *stack, uint32_t index)
{
    const struct lh_frame *frame = &stack->frames[index], *caller = frame + 1;
    return !frame->function && frame->module && index + 1 < stack->depth && caller->function &&
           lh_text_equal(frame->module, caller->module) && frame_is_plumbing(caller);
}

/// Of a stack that is all plumbing. Where the loader runs a library's constructor, that is the
/// frame that tells most.
static uint32_t outermost_beyond_loader(const struct lh_stack *stack)
{
    for (uint32_t i = stack->depth; i-- > 0;)
        if (!stack->frames[i].module || !lh_text_starts_with(stack->frames[i].module, "ld-"))
            return i;
    return stack->depth ? stack->depth - 1 : 0;
}

struct own_frames frames_own(const struct lh_stack *stack)
{
    const struct lh_frame *frames = stack->frames;
    uint32_t first = 0, end = stack->depth;
    while (first < end &&
           (frame_is_plumbing(&frames[first]) || works_for_an_allocator(stack, first)))
        first++;
    if (first == end)
        return (struct own_frames){.first = outermost_beyond_loader(stack), .end = end};
    first = skip_engine(stack, first);
    if (stack->truncated)
        return (struct own_frames){.first = first, .end = end};
    // A stripped program's _start has no name, but only it calls the runtime from the very top.
    if (end - first > 2 && !frames[end - 1].function && frame_is_plumbing(&frames[end - 2]))
        end--;
    while (frame_is_plumbing(&frames[end - 1]))
        end--;
    return (struct own_frames){.first = first, .end = end, .has_entry = true};
}

uint64_t frame_function_key(const struct lh_frame *frame)
{
    if (frame->function)
        return lh_hash_text(0, frame->function);
    uint64_t module = lh_hash_text(1, frame->module_id ? frame->module_id : frame->module);
    return lh_hash_add(module, frame->function_start ? frame->function_start : frame->offset);
}

struct lh_error *frames_export(struct lh_arena *arena, const struct lh_stack *stack,
                               Lh__Frame ***frames, size_t *count)
{
    LH_TRY_ALLOC(*frames = LH_NEW(arena, Lh__Frame *, stack->depth));
    for (*count = 0; *count < stack->depth; ++*count) {
        const struct lh_frame *frame = &stack->frames[*count];
        Lh__Frame *copy = lh_pb_new(arena, &lh__frame__descriptor);
        LH_TRY_ALLOC(copy && copy_text(arena, frame->function, &copy->function) &&
                     copy_text(arena, frame->module, &copy->module) &&
                     copy_text(arena, frame->file, &copy->file));
        if (frame->has_offset)
            LH_TRY_ALLOC(copy->offset = lh_arena_printf(arena, "0x%" PRIx64, frame->offset));
        if (frame->line)
            LH_PB_SET(copy, line, frame->line);
        copy->inlined = frame->inlined;
        (*frames)[*count] = copy;
    }
    return NULL;
}

size_t function_len_without_parameters(const char *name)
{
    const char *end = strrchr(name, ')');
    for (int depth = 0; end && end > name; end--) {
        depth += (*end == ')') - (*end == '(');
        if (!depth)
            return (size_t)(end - name);
    }
    return strlen(name);
}
