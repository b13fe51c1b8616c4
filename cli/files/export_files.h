// The answer to an export query from the command's files, as the server gives it from its store.
#pragma once

#include "cli/command.h"
#include "server/formats/export/export.h"

LH_MUST_USE struct lh_error *export_files(struct invocation *call, const Lh__ExportQuery *query,
                                          const struct export_format *format,
                                          Lh__ExportReply **reply);
