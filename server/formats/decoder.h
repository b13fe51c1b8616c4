// Text in any of iconv's encodings, as UTF-8.
#pragma once

#include <iconv.h>

#include "base/buffer.h"

/// Zeroed, it is closed.
struct decoder {
    iconv_t converter;
};

/// Closes what it had open. An encoding that iconv does not know is LH_USAGE.
LH_MUST_USE struct lh_error *decoder_open(struct decoder *decoder, const char *encoding);
void decoder_close(struct decoder *decoder);

enum decoded { DECODED_ALL, DECODED_TO_PART_OF_A_CHARACTER, DECODED_TO_A_FAULT };

/// Appends to `out`, and leaves in `text` what it could not take.
enum decoded decoder_convert(struct decoder *decoder, struct lh_bytes *text, struct lh_buffer *out);

/// Whether its characters take two bytes or more, so that its text has NULs.
bool decoder_is_wide(struct decoder *decoder);

bool bytes_are_ascii(struct lh_bytes text);

/// The encoding that a file's first bytes show, by their mark or, for UTF-16, by their zeros; or
/// NULL.
const char *encoding_shown_by(struct lh_bytes start);
