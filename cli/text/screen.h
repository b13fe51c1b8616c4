// Where text for people goes. All that is written here is cleaned first, so a name from a peer or a
// file can neither steer the terminal nor forge a line. Failures are kept until screen_flush.
//
// Prose is broken at SCREEN_COLUMNS everywhere. Tables, errors and functions' names are made to fit
// only on a terminal: in a pipe each stays whole, on a line that can be searched for.
#pragma once

#include <protobuf-c/protobuf-c.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "base/bytes.h"
#include "base/error.h"

enum { SCREEN_COLUMNS = 80 };

enum style { STYLE_PLAIN, STYLE_STRONG, STYLE_FAINT, STYLE_ALARM, STYLE_WARNING };

struct screen {
    FILE *file;
    bool has_colour, has_utf8;
    int width;  // of a terminal, but at least SCREEN_COLUMNS; 0 for a pipe or a file
    int column; // of the next character, from 0
    int errnum; // of the first failure
};

/// It has colour only on a terminal, and not if NO_COLOR is set. It has UTF-8 if the locale does.
struct screen screen_of(FILE *file);

/// Adds to the current line.
LH_PRINTF(3, 4) void screen_add(struct screen *screen, enum style style, const char *format, ...);

/// Adds to the current line, breaking between words onto lines that start at column `indent`.
LH_PRINTF(3, 4) void screen_flow(struct screen *screen, int indent, const char *format, ...);

/// Adds spaces up to `column`.
void screen_pad(struct screen *screen, int column);

/// Goes on to a new line that starts at `indent`, unless `width` more columns fit on this one.
/// Otherwise adds a space.
void screen_space_for(struct screen *screen, int width, int indent);

/// Goes to `column` for something `width` wide. If that is passed it takes a new line, and if a
/// terminal has too little room there, it starts further left.
void screen_move_for(struct screen *screen, int width, int column);

/// Adds the name in a headline, after a gap or on a line of its own. NULL adds nothing.
void screen_add_name(struct screen *screen, const char *name);

/// The room for a name that has `columns` on a terminal.
static inline size_t screen_room(const struct screen *screen, int columns)
{
    return screen->width ? (size_t)LH_MAX(columns, 0) : INT16_MAX;
}

void screen_end_line(struct screen *screen);

/// 0 unless it is a terminal on which a line can be erased.
int screen_terminal_columns(const struct screen *screen);
void screen_erase_line(struct screen *screen);

/// Whole lines, broken between words.
LH_PRINTF(2, 3) void screen_say(struct screen *screen, const char *format, ...);

/// A line of its own, after an empty one.
void screen_heading(struct screen *screen, const char *heading);

/// Says an error or a warning under the program's name.
void screen_complain(struct screen *screen, const char *message);

/// Says a reply's notes.
void screen_notes(struct screen *screen, char *const *notes, size_t count);

/// Says that a list was cut short, and how to see the rest.
void screen_truncated(struct screen *screen, size_t shown, int64_t total, const char *things);

LH_MUST_USE struct lh_error *screen_json(struct screen *screen, const ProtobufCMessage *message);

/// A whole file, whose writer has done the cleaning.
void screen_raw(struct screen *screen, struct lh_bytes bytes);

/// Fails if anything that was ever added did not get through.
LH_MUST_USE struct lh_error *screen_flush(struct screen *screen);

/// The columns that `len` bytes of UTF-8 take, at one a character.
int screen_width(const char *text, size_t len);

/// Of a whole string; 0 for NULL.
static inline int screen_text_width(const char *text)
{
    return text ? screen_width(text, strlen(text)) : 0;
}
