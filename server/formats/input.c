#include "server/formats/input.h"

#include <stdlib.h>

#include "base/text.h"
#include "base/units.h"
#include "server/formats/decoder.h"
#include "server/formats/unpacker.h"

enum {
    CHUNK_BYTES = 128 * LH_KIB,
    MOST_LINE_BYTES = 256 * LH_MIB,
    MOST_NAME_BYTES = 4096,
    LONGEST_LINE_END = 3, // CR CR LF, of a file that was converted twice
};

#define ALLOWANCE_BYTES (4 * (int64_t)LH_GIB)
#define UTF8_MARK "\xef\xbb\xbf"

struct input {
    struct input_options options;
    struct unpacker *unpacker;
    const char *encoding;       // NULL until something settles it
    struct decoder stream;      // closed if the bytes serve as they are
    struct lh_buffer undecoded; // a chunk, and between chunks the start of a character
    struct lh_buffer text;
    size_t taken; // of `text`
    size_t line_number;
    bool has_ended;
    struct lh_error *failure; // it waits for the lines before it, so that its own is named
    struct decoder utf8, code_page;
    struct lh_buffer name;
};

static struct lh_bytes after(struct lh_bytes bytes, size_t count)
{
    return count ? (struct lh_bytes){bytes.data + count, bytes.len - count} : bytes;
}

static struct lh_error *unpack_chunk(struct input *input, struct lh_buffer *into)
{
    if (input->options.is_cancelled && *input->options.is_cancelled)
        return lh_error_new(LH_UNAVAILABLE, "the reading was cancelled");
    uint8_t *room = lh_buffer_extend(into, CHUNK_BYTES);
    LH_TRY_ALLOC(room);
    size_t filled = 0;
    struct lh_error *err = NULL;
    for (size_t got; !err && !input->has_ended && filled < CHUNK_BYTES; filled += got) {
        err = unpacker_read(input->unpacker, room + filled, CHUNK_BYTES - filled, &got);
        input->has_ended = !got;
    }
    lh_buffer_truncate(into, into->len - CHUNK_BYTES + filled);
    if (input->options.on_progress)
        input->options.on_progress(input->options.context, unpacker_file_bytes(input->unpacker));
    return err;
}

static struct lh_error *decode_chunk(struct input *input)
{
    struct lh_bytes rest = lh_buffer_bytes(&input->undecoded);
    enum decoded decoded = decoder_convert(&input->stream, &rest, &input->text);
    LH_TRY(lh_buffer_error(&input->text));
    lh_buffer_consume(&input->undecoded, input->undecoded.len - rest.len);
    if (decoded == DECODED_TO_A_FAULT)
        return lh_error_new(LH_MALFORMED, "the text is not valid %s%s", input->encoding,
                            input->encoding == input->options.encoding ? "; check --encoding" : "");
    if (decoded == DECODED_TO_PART_OF_A_CHARACTER && input->has_ended)
        return lh_error_new(LH_MALFORMED, "its %s ends in the middle of a character",
                            input->encoding);
    return NULL;
}

/// Keeps the first failure, which ends the text.
static void note_failure(struct input *input, struct lh_error *err)
{
    if (input->failure)
        lh_error_free(err);
    else
        input->failure = err;
    input->has_ended |= input->failure != NULL;
}

static void read_more(struct input *input)
{
    lh_buffer_consume(&input->text, input->taken);
    input->taken = 0;
    bool decodes = input->stream.converter != NULL;
    note_failure(input, unpack_chunk(input, decodes ? &input->undecoded : &input->text));
    if (decodes)
        note_failure(input, decode_chunk(input));
}

/// What a file shows outranks the option, so that one option serves a folder of mixed files.
static struct lh_error *choose_encoding(struct input *input)
{
    struct lh_bytes start = lh_buffer_bytes(&input->text);
    const char *shown = encoding_shown_by(start);
    input->encoding = shown ? shown : input->options.encoding;
    if (!input->encoding || lh_text_equal(shown, "UTF-8"))
        return NULL;
    LH_TRY(decoder_open(&input->stream, input->encoding));
    if (!shown && start.len && memchr(start.data, 0, start.len) &&
        !decoder_is_wide(&input->stream)) {
        decoder_close(&input->stream); // it is no text
        return NULL;
    }
    input->undecoded = input->text;
    input->text = (struct lh_buffer){0};
    note_failure(input, decode_chunk(input));
    return NULL;
}

/// Its last character may be cut short.
static bool is_utf8(struct input *input, struct lh_bytes text)
{
    lh_buffer_truncate(&input->name, 0);
    return decoder_convert(&input->utf8, &text, &input->name) != DECODED_TO_A_FAULT;
}

static struct lh_error *read_head(struct input *input)
{
    read_more(input);
    LH_TRY(choose_encoding(input));
    while (!input->has_ended && input->text.len < INPUT_HEAD_BYTES)
        read_more(input);
    LH_TRY_ALLOC(lh_buffer_extend(&input->text, 0));
    if (lh_bytes_start_with(lh_buffer_bytes(&input->text), UTF8_MARK))
        input->taken = strlen(UTF8_MARK);
    struct lh_bytes head = input_head(input);
    if (!input->encoding && !bytes_are_ascii(head) && is_utf8(input, head))
        input->encoding = "UTF-8";
    return NULL;
}

struct lh_error *input_create(FILE *file, struct input_options options, struct input **input)
{
    struct input *made = *input = calloc(1, sizeof *made);
    LH_TRY_ALLOC(made);
    made->options = options;
    made->options.most_line_bytes = options.most_line_bytes ?: MOST_LINE_BYTES;
    struct lh_error *err =
        unpacker_create(file, options.allowance_bytes ?: ALLOWANCE_BYTES, &made->unpacker);
    err = err ?: decoder_open(&made->utf8, "UTF-8");
    err = err ?: read_head(made);
    if (err) {
        input_destroy(made);
        *input = NULL;
    }
    return err;
}

void input_destroy(struct input *input)
{
    if (!input)
        return;
    unpacker_destroy(input->unpacker);
    decoder_close(&input->stream);
    decoder_close(&input->utf8);
    decoder_close(&input->code_page);
    lh_buffer_deinit(&input->undecoded);
    lh_buffer_deinit(&input->text);
    lh_buffer_deinit(&input->name);
    lh_error_free(input->failure);
    free(input);
}

struct lh_bytes input_head(const struct input *input)
{
    struct lh_bytes head = after(lh_buffer_bytes(&input->text), input->taken);
    return (struct lh_bytes){head.data, LH_MIN(head.len, INPUT_HEAD_BYTES)};
}

struct lh_error *input_failure(const struct input *input)
{
    return input->failure ? lh_error_new(input->failure->code, "%s", input->failure->message)
                          : NULL;
}

/// The place of the first CR or LF from `at` on, or else the length. It looks through a window, or
/// each line of a file with no LF would cost a search of all the rest.
static inline size_t find_line_end(struct lh_bytes text, size_t at)
{
    enum { WINDOW_BYTES = 512 };
    for (size_t len; at < text.len; at += len) {
        len = LH_MIN(text.len - at, WINDOW_BYTES);
        const uint8_t *start = text.data + at, *feed = memchr(start, '\n', len);
        const uint8_t *end = memchr(start, '\r', feed ? (size_t)(feed - start) : len) ?: feed;
        if (end)
            return (size_t)(end - text.data);
    }
    return text.len;
}

/// Where the line after the one that ends at `end` begins.
static inline size_t skip_line_end(struct lh_bytes text, size_t end)
{
    for (size_t at = end; at < text.len && at < end + LONGEST_LINE_END; at++) {
        if (text.data[at] == '\n')
            return at + 1;
        if (text.data[at] != '\r')
            break;
    }
    return LH_MIN(end + 1, text.len);
}

static inline struct lh_bytes trim(struct lh_bytes line)
{
    // Among the controls is the Ctrl-Z with which Windows' `copy` ends a file.
    while (line.len && line.data[line.len - 1] <= ' ')
        line.len--;
    // On any line, as files may have been joined with cat.
    return lh_bytes_start_with(line, UTF8_MARK) ? after(line, strlen(UTF8_MARK)) : line;
}

bool head_next_line(struct lh_bytes *head, struct lh_bytes *line)
{
    for (*line = (struct lh_bytes){0}; head->len && !line->len;) {
        size_t end = find_line_end(*head, 0);
        *line = trim((struct lh_bytes){head->data, end});
        *head = after(*head, skip_line_end(*head, end));
    }
    return line->len > 0;
}

struct lh_error *input_next_line(struct input *input, struct lh_bytes *line)
{
    *line = (struct lh_bytes){0};
    for (size_t end = 0, number = input->line_number + 1;;) {
        struct lh_bytes text = {input->text.data + input->taken, input->text.len - input->taken};
        end = find_line_end(text, end);
        if (LH_UNLIKELY(end > input->options.most_line_bytes)) {
            input->line_number = number;
            return lh_error_new(LH_LIMIT, "longer than the limit of %s",
                                lh_format_size((int64_t)input->options.most_line_bytes).text);
        }
        if (LH_UNLIKELY(text.len - end < LONGEST_LINE_END)) {
            if (!input->has_ended) {
                read_more(input);
                continue;
            }
            if (end == text.len && input->failure)
                input->line_number = number;
            if (!text.len || (end == text.len && input->failure))
                return input_failure(input);
        }
        input->taken += skip_line_end(text, end);
        *line = trim((struct lh_bytes){text.data, end});
        if (line->len) {
            input->line_number = number;
            return NULL;
        }
        number++;
        end = 0;
    }
}

size_t input_line_number(const struct input *input)
{
    return input->line_number;
}

struct lh_error *input_read_all(struct input *input, size_t most_bytes, struct lh_buffer *bytes)
{
    for (size_t total = 0;; read_more(input)) {
        size_t len = input->text.len - input->taken;
        total += len;
        if (total > most_bytes)
            return lh_error_new(LH_LIMIT, "it is larger than the limit of %s, unpacked",
                                lh_format_size((int64_t)most_bytes).text);
        lh_buffer_append(bytes, input->text.data + input->taken, len);
        LH_TRY(lh_buffer_error(bytes));
        input->taken += len;
        if (input->has_ended)
            return input_failure(input);
    }
}

/// Into `input->name`. False if there is no memory.
static bool decode_name(struct input *input, struct lh_bytes text)
{
    struct lh_bytes rest = text;
    lh_buffer_truncate(&input->name, 0);
    if (decoder_convert(&input->utf8, &rest, &input->name) == DECODED_ALL)
        return true;
    struct lh_error *err =
        input->code_page.converter ? NULL : input_set_code_page(input, "WINDOWS-1252");
    // Without the code page, what is not UTF-8 still shows as question marks.
    struct decoder *decoder = err ? &input->utf8 : &input->code_page;
    lh_error_free(err);
    lh_buffer_truncate(&input->name, 0);
    for (; decoder_convert(decoder, &text, &input->name) != DECODED_ALL; text = after(text, 1))
        lh_buffer_append_text(&input->name, "?");
    return !input->name.failed;
}

char *input_text(struct input *input, struct lh_arena *arena, struct lh_bytes text)
{
    if (!bytes_are_ascii(text)) {
        if (!decode_name(input, text))
            return NULL;
        text = lh_buffer_bytes(&input->name);
    }
    size_t len = LH_MIN(text.len, MOST_NAME_BYTES);
    while (len && len < text.len && (text.data[len] & 0xc0) == 0x80)
        len--;
    char *name = lh_arena_copy(arena, len ? (const void *)text.data : "", len);
    for (char *nul = name; nul && (nul = memchr(nul, 0, len - (size_t)(nul - name)));)
        *nul = '?';
    lh_text_clean(name);
    return name;
}

struct lh_error *input_set_code_page(struct input *input, const char *name)
{
    return decoder_open(&input->code_page, name);
}

bool input_knows_encoding(const struct input *input)
{
    return input->encoding != NULL;
}
