// What a server's config says about its HTTPS.
#pragma once

#include <stdint.h>

#include "base/clock.h"

#define WEB_OFF "off"

struct web_settings {
    char *listen;                      // NULL for beside the link; or WEB_OFF
    char *url;                         // NULL for one made of what the link advertises
    char *certificate_path, *key_path; // both NULL for a certificate from the fleet's CA
    int64_t connections;
    int64_t timeout_ms;
};

#define WEB_USUAL_SETTINGS                                                                         \
    ((struct web_settings){.connections = 512, .timeout_ms = 30 * LH_SECOND_MS})
