/* Writes RESP into a queue. Each function gives the shape that the client's protocol calls for, so
 * that a handler never asks which one that is unless Redis's own replies differ further. */
#pragma once

#include "base/number.h"
#include "base/queue.h"
#include "store/blob.h"

struct reply {
    struct queue *queue;
    uint8_t protocol;    /* 2 or 3. */
    bool failed;         /* An error has been written. The reader clears it. */
    char error_code[22]; /* The last error's first word, until that has been counted. */
};

/* Room for a type byte, a number and CRLF. */
enum { RESP_HEADER_LIMIT = 1 + INTEGER_TEXT_LIMIT + 2 };

/* Writes such a line at `out`, and returns its end. */
static inline char *resp_put_header(char *out, char type, int64_t number)
{
    *out++ = type;
    if ((uint64_t)number < 10) {
        *out++ = (char)('0' + number);
    } else if ((uint64_t)number < 100) {
        *out++ = (char)('0' + (unsigned)number / 10);
        *out++ = (char)('0' + (unsigned)number % 10);
    } else {
        out += number_format_integer(out, number).size;
    }
    return mempcpy(out, "\r\n", 2);
}

/* Finished RESP of a few bytes. */
static inline void reply_raw(struct reply *reply, struct slice bytes)
{
    queue_commit(reply->queue,
                 mempcpy(queue_reserve(reply->queue, bytes.size), bytes.data, bytes.size));
}

static inline void reply_header(struct reply *reply, char type, int64_t number)
{
    queue_commit(reply->queue,
                 resp_put_header(queue_reserve(reply->queue, RESP_HEADER_LIMIT), type, number));
}

static inline void reply_ok(struct reply *reply)
{
    reply_raw(reply, SLICE("+OK\r\n"));
}

static inline void reply_integer(struct reply *reply, int64_t value)
{
    reply_header(reply, ':', value);
}

static inline void reply_array(struct reply *reply, size_t count)
{
    reply_header(reply, '*', (int64_t)count);
}

void reply_map(struct reply *reply, size_t pairs);
void reply_set(struct reply *reply, size_t count);
void reply_push(struct reply *reply, size_t count);

/* For an aggregate whose size is known only once its elements have been written. */
static inline struct chunk *reply_defer(struct reply *reply)
{
    return queue_leave_gap(reply->queue);
}
void reply_finish_array(struct reply *reply, struct chunk *deferred, size_t count);
void reply_finish_map(struct reply *reply, struct chunk *deferred, size_t pairs);
void reply_finish_set(struct reply *reply, struct chunk *deferred, size_t count);

/* RESP2 has two nulls: one where a string was expected, and one where an array was. */
void reply_null(struct reply *reply);
void reply_null_array(struct reply *reply);

/* `text` is the program's own, with no line break in it. */
void reply_status(struct reply *reply, const char *text);

/* The message begins with its code, such as "ERR". It may quote a user: line breaks become
 * spaces. */
PRINTF(2, 3) void reply_error(struct reply *reply, const char *format, ...);

void reply_bulk(struct reply *reply, struct slice bytes);
void reply_text(struct reply *reply, const char *text);
void reply_bulk_integer(struct reply *reply, int64_t value);
void reply_double(struct reply *reply, double value);

/* One pair of a map. */
void reply_field(struct reply *reply, const char *name, struct slice value);
void reply_field_integer(struct reply *reply, const char *name, int64_t value);

/* Bytes that lie within `blob`, if that isn't NULL: many of them are queued by reference. */
void reply_bulk_shared(struct reply *reply, struct slice bytes, struct blob *blob);

/* Text for people, which RESP3 clients print as it is. */
void reply_verbatim(struct reply *reply, struct slice text);
