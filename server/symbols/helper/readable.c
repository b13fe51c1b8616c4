#include "server/symbols/helper/readable.h"

#define HAVE_DECL_BASENAME 1 // or libiberty declares it anew
#include <demangle.h>
#include <setjmp.h>

#include "base/text.h"
#include "server/symbols/protocol.h"

/// The C++ demangler takes stack in proportion to its input.
enum { MAX_MANGLED_BYTES = 16 * LH_KIB };

/// The length of the one suffix, such as ".part.0", that `text` begins with; 0 if there is none.
static size_t clone_suffix_length(const char *text)
{
    static const char *const numbered[] = {".part.",     ".isra.",       ".constprop.",  ".cold.",
                                           ".lto_priv.", ".clone.",      ".llvm.",       ".__uniq.",
                                           ".__part.",   ".localalias.", ".specialized."};
    static const char *const plain[] = {".cold", ".localalias"};
    for (size_t i = 0; i < LH_COUNT(numbered); i++) {
        size_t len = strlen(numbered[i]);
        if (lh_text_starts_with(text, numbered[i]) && strspn(text + len, "0123456789"))
            return len + strspn(text + len, "0123456789");
    }
    for (size_t i = 0; i < LH_COUNT(plain); i++)
        if (lh_text_starts_with(text, plain[i]))
            return strlen(plain[i]);
    return 0;
}

/// Only known suffixes go: dots are also part of names in Go and Rust.
static void drop_clone_suffixes(char *name)
{
    for (char *dot = name; *dot && (dot = strchr(dot + 1, '.'));) {
        const char *rest = dot;
        for (size_t len; (len = clone_suffix_length(rest));)
            rest += len;
        if (!*rest)
            *dot = '\0';
    }
}

static void drop_abi_tags(char *name)
{
    for (char *tag = name, *end; (tag = strstr(tag, "[abi:")) && (end = strchr(tag, ']'));)
        memmove(tag, end + 1, strlen(end + 1) + 1);
}

struct demangling {
    char text[SYMBOLS_MAX_TEXT_BYTES + 1];
    size_t len;
    jmp_buf full; // a short name can expand without bound, and libiberty offers no way to stop
};

static void collect(const char *piece, size_t len, void *context)
{
    struct demangling *out = context;
    size_t kept = LH_MIN(len, SYMBOLS_MAX_TEXT_BYTES - out->len);
    memcpy(out->text + out->len, piece, kept);
    out->len += kept;
    out->text[out->len] = '\0';
    if (kept < len)
        longjmp(out->full, 1);
}

static bool demangle(const char *name, struct demangling *out)
{
    if (setjmp(out->full))
        return true;
    // Rust goes first, as its older names are also valid C++, with the hash as their last part.
    out->len = 0;
    if (rust_demangle_callback(name, DMGL_NO_OPTS, collect, out))
        return out->len > 0;
    out->len = 0;
    return cplus_demangle_v3_callback(
        name, DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP | DMGL_NO_RECURSE_LIMIT, collect, out);
}

char *readable_name(struct lh_arena *arena, const char *symbol)
{
    if (lh_text_starts_with(symbol, "__GI_"))
        symbol += strlen("__GI_");
    char name[MAX_MANGLED_BYTES + 1] = "";
    strncat(name, symbol, MAX_MANGLED_BYTES);
    name[strcspn(name, "@")] = '\0';
    drop_clone_suffixes(name);
    struct demangling demangled;
    char *text = demangle(name, &demangled) ? demangled.text : name;
    drop_abi_tags(text);
    return lh_arena_copy(arena, text, strnlen(text, SYMBOLS_MAX_TEXT_BYTES));
}

char *readable_variable(struct lh_arena *arena, const char *symbol)
{
    char *name = readable_name(arena, symbol);
    char *dot = name && *name ? strrchr(name + 1, '.') : NULL;
    if (dot && dot[1] && !dot[1 + strspn(dot + 1, "0123456789")])
        *dot = '\0';
    return name;
}

static void simplify_path(char *path)
{
    bool is_absolute = *path == '/';
    char *first = path + is_absolute, *end = first;
    size_t removable = 0; // parts that a ".." can take back
    for (const char *part = first; *part;) {
        size_t len = strcspn(part, "/");
        bool is_up = len == 2 && lh_text_starts_with(part, "..");
        const char *next = part + len + (part[len] == '/');
        if (is_up && removable) {
            char *slash = memrchr(first, '/', (size_t)(end - first));
            end = slash ? slash : first;
            removable--;
        } else if (len && !(len == 1 && *part == '.') && !(is_up && is_absolute)) {
            if (end > first)
                *end++ = '/';
            end = (char *)memmove(end, part, len) + len;
            removable += !is_up;
        }
        part = next;
    }
    *end = '\0';
}

char *readable_path(struct lh_arena *arena, const char *folder, const char *file)
{
    // libdw has already put a file of the folder itself under it, even if the folder is relative.
    bool is_joined = *file == '/' || !folder || !*folder ||
                     (lh_text_starts_with(file, folder) && file[strlen(folder)] == '/');
    int most = SYMBOLS_MAX_TEXT_BYTES;
    char *path = is_joined ? lh_arena_printf(arena, "%.*s", most, file)
                           : lh_arena_printf(arena, "%.*s/%.*s", most, folder, most, file);
    if (path)
        simplify_path(path);
    return path;
}
