/* Users' bytes and numbers as text that is safe on a terminal and in JSON. */
#pragma once

#include "base/buffer.h"

/* Appends the bytes, and leaves a NUL after them. Characters that print stay as they are, if the
 * locale is UTF-8 or they are ASCII. Any other byte becomes \xHH, and a backslash two. */
void text_escape(struct buffer *out, struct slice bytes);

/* How many columns escaped text takes. */
size_t text_width(const char *text);

enum { TEXT_NUMBER_LIMIT = 32 };

/* These return `out`. */
const char *text_bytes(char out[static TEXT_NUMBER_LIMIT], double bytes);
const char *text_count(char out[static TEXT_NUMBER_LIMIT], double count);
const char *text_duration(char out[static TEXT_NUMBER_LIMIT], double microseconds);

/* It lasts to the end of the block. */
#define BYTES(size) text_bytes((char[TEXT_NUMBER_LIMIT]){0}, (double)(size))
