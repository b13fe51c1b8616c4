#include "server/web/assets.h"

#include "base/text.h"

const struct page_asset *page_asset(const char *path)
{
    for (const struct page_asset *asset = page_assets; asset->path; asset++)
        if (strcmp(asset->path, path) == 0)
            return asset;
    return NULL;
}

const char *page_asset_type(const struct page_asset *asset)
{
    static const char *const types[][2] = {{".html", "text/html; charset=utf-8"},
                                           {".js", "text/javascript; charset=utf-8"},
                                           {".css", "text/css; charset=utf-8"},
                                           {".svg", "image/svg+xml"}};
    for (size_t i = 0; i < LH_COUNT(types); i++)
        if (lh_text_ends_with(asset->path, types[i][0]))
            return types[i][1];
    return "text/plain; charset=utf-8";
}
