// The page's own files, in the form that one HTML file can hold them.
#pragma once

#include "base/buffer.h"

/// The specifier under which the import map has the report's first module.
#define MODULES_ENTRY "standalone/main.js"

/// The JSON of an import map, with a data: URL for each module that the entry needs. A data: URL
/// is no base for a relative import, so the modules import each other by their whole paths.
LH_MUST_USE struct lh_error *modules_append_import_map(struct lh_buffer *out);

/// The style sheets that index.html links, and then the report's own.
LH_MUST_USE struct lh_error *modules_append_styles(struct lh_buffer *out);

LH_MUST_USE struct lh_error *modules_append_icon_url(struct lh_buffer *out);

/// The licence of the library that is among the modules.
LH_MUST_USE struct lh_error *modules_licence(const char **text);
