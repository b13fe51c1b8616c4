// An import of a file as its tool wrote it. The CLI reads files itself; for curl, the server does.
#pragma once

#include "server/web/rest/routes.h"

/// Its form is an ImportForm.
route_fn import_file;
