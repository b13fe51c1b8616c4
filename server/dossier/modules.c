#include "server/dossier/modules.h"

#include <limits.h>
#include <openssl/evp.h>
#include <stdio.h>

#include "base/text.h"
#include "base/vector.h"
#include "server/web/assets.h"

#define LINKS "lib/link.js"
#define LINKS_STAND_IN "standalone/link.js"

/// The modules that are needed, in the order in which they were met.
struct needed {
    struct lh_arena arena;
    LH_VECTOR(const struct page_asset *) assets;
};

static void needed_deinit(struct needed *needed)
{
    lh_arena_deinit(&needed->arena);
}

static struct lh_error *find_asset(const char *path, const struct page_asset **asset)
{
    *asset = page_asset(path);
    return *asset ? NULL : lh_error_new(LH_FAILED, "this build's page has no %s", path);
}

static const char *text_of(const struct page_asset *asset)
{
    return (const char *)asset->bytes.data;
}

static void append_data_url(struct lh_buffer *out, const char *type, struct lh_bytes bytes)
{
    lh_buffer_printf(out, "data:%s;base64,", type);
    uint8_t *digits = lh_buffer_extend(out, (bytes.len + 2) / 3 * 4);
    if (digits)
        EVP_EncodeBlock(digits, bytes.data, (int)bytes.len); // its NUL lands on the buffer's own
}

static struct lh_error *need(struct needed *needed, const char *path,
                             const struct page_asset **asset)
{
    LH_TRY(find_asset(lh_text_equal(path, LINKS) ? LINKS_STAND_IN : path, asset));
    for (size_t i = 0; i < needed->assets.count; i++)
        if (needed->assets.items[i] == *asset)
            return NULL;
    LH_TRY_ALLOC(LH_PUSH(&needed->arena, &needed->assets, *asset));
    return NULL;
}

/// The relative specifier on a line that ends an import, as the formatter lays them out; or NULL.
/// Imports of types, which are in comments, are not among them.
static const char *specifier_on(const char *line, size_t len)
{
    static const char from[] = " from \".";
    if (lh_text_starts_with(line, "import \"."))
        return strchr(line, '.');
    if (!lh_text_starts_with(line, "import ") && !lh_text_starts_with(line, "export ") &&
        !lh_text_starts_with(line, "} from "))
        return NULL;
    const char *found = memmem(line, len, from, strlen(from));
    return found ? strchr(found, '.') : NULL;
}

static size_t parent_len(const char *path, size_t len)
{
    while (len && path[--len] != '/')
        ;
    return len;
}

/// `specifier` ends at a quote.
static void resolve(const char *importer, const char *specifier, char path[static PATH_MAX])
{
    size_t folder_len = parent_len(importer, strlen(importer));
    specifier += lh_text_starts_with(specifier, "./") ? strlen("./") : 0;
    for (; lh_text_starts_with(specifier, "../"); specifier += strlen("../"))
        folder_len = parent_len(importer, folder_len);
    snprintf(path, PATH_MAX, "%.*s%s%.*s", (int)folder_len, importer, folder_len ? "/" : "",
             (int)strcspn(specifier, "\""), specifier);
}

static struct lh_error *append_module(struct lh_buffer *out, struct needed *needed,
                                      const struct page_asset *module)
{
    LH_AUTO(lh_buffer_deinit) struct lh_buffer source = {0};
    const char *copied_to = text_of(module);
    for (const char *line = copied_to, *end; *line; line = end + (*end == '\n')) {
        end = strchrnul(line, '\n');
        const char *specifier = specifier_on(line, (size_t)(end - line));
        if (!specifier)
            continue;
        char path[PATH_MAX];
        resolve(module->path, specifier, path);
        const struct page_asset *imported;
        LH_TRY(need(needed, path, &imported));
        lh_buffer_append(&source, copied_to, (size_t)(specifier - copied_to));
        lh_buffer_append_text(&source, imported->path);
        copied_to = strchrnul(specifier, '"');
    }
    // The name also keeps the whole URL out of a browser's stack traces.
    lh_buffer_printf(&source, "%s//# sourceURL=%s\n", copied_to, module->path);
    LH_TRY(lh_buffer_error(&source));
    lh_buffer_printf(out, "\"%s\":\"", module->path);
    append_data_url(out, "text/javascript", lh_buffer_bytes(&source));
    lh_buffer_append_text(out, "\"");
    return NULL;
}

struct lh_error *modules_append_import_map(struct lh_buffer *out)
{
    LH_AUTO(needed_deinit) struct needed needed = {0};
    LH_TRY(need(&needed, MODULES_ENTRY, &(const struct page_asset *){NULL}));
    lh_buffer_append_text(out, "{\"imports\":{");
    for (size_t i = 0; i < needed.assets.count; i++) {
        lh_buffer_append_text(out, i ? ",\n" : "\n");
        LH_TRY(append_module(out, &needed, needed.assets.items[i]));
    }
    lh_buffer_append_text(out, "\n}}");
    return NULL;
}

static struct lh_error *append_sheet(struct lh_buffer *out, const char *path)
{
    const struct page_asset *sheet;
    LH_TRY(find_asset(path, &sheet));
    lh_buffer_printf(out, "%s\n", text_of(sheet));
    return NULL;
}

struct lh_error *modules_append_styles(struct lh_buffer *out)
{
    static const char link[] = "rel=\"stylesheet\" href=\"/assets/";
    const struct page_asset *page;
    LH_TRY(find_asset("index.html", &page));
    for (const char *at = text_of(page); (at = strstr(at, link));) {
        at += strlen(link);
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%.*s", (int)strcspn(at, "\""), at);
        LH_TRY(append_sheet(out, path));
    }
    return append_sheet(out, "standalone/report.css");
}

struct lh_error *modules_append_icon_url(struct lh_buffer *out)
{
    const struct page_asset *icon;
    LH_TRY(find_asset("icon.svg", &icon));
    append_data_url(out, page_asset_type(icon), icon->bytes);
    return NULL;
}

struct lh_error *modules_licence(const char **text)
{
    const struct page_asset *licence;
    LH_TRY(find_asset("vendor/uPlot.LICENSE.txt", &licence));
    *text = text_of(licence);
    return NULL;
}
