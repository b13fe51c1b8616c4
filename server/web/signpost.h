// A refusal in the form that its reader wants: a small page for a person, or else JSON.
#pragma once

#include "server/web/call.h"

/// The page can load no file, so the policy names its one style sheet by this hash.
#define SIGNPOST_STYLE_HASH "'sha256-vu7rxHEG0J2ghnZXpSWXbx8zIiNeVKDPbGUjVqNudNQ='"

void signpost_refuse(struct call *call, int status, const char *code, const char *why);
