#include "tools/bench/request.h"

#include <emmintrin.h>

#include "base/allocate.h"
#include "base/number.h"
#include "dataplane/resp/reply.h"

enum {
    HEAD_BYTES = 48,
    /* What writing a request may touch, beside its value. */
    REQUEST_ROOM = HEAD_BYTES + RESP_HEADER_LIMIT,
    /* A larger value is queued by reference. */
    COPY_LIMIT_BYTES = 4096,
};

#define KEYED(start)                                                        \
    {                                                                       \
        start "000000000000\r\n", sizeof(start) - 1, sizeof(start) - 1 + 14 \
    }
#define KEYLESS(all)                          \
    {                                         \
        all, sizeof(all) - 1, sizeof(all) - 1 \
    }

/* All that comes before a value. The whole of `text` is copied, and the digits are put in even
 * where they land past the end, since that is cheaper than choosing. */
static const struct head {
    char text[HEAD_BYTES];
    size_t digits_at, size;
} heads[] = {
    [VERB_GET] = KEYED("*2\r\n$3\r\nGET\r\n$16\r\nkey:"),
    [VERB_SET] = KEYED("*3\r\n$3\r\nSET\r\n$16\r\nkey:"),
    [VERB_INCR] = KEYED("*2\r\n$4\r\nINCR\r\n$20\r\ncounter:"),
    [VERB_PING] = KEYLESS("*1\r\n$4\r\nPING\r\n"),
    [VERB_ASKING] = KEYLESS("*1\r\n$6\r\nASKING\r\n"),
};

const char *request_key_prefix(enum verb verb)
{
    return verb == VERB_INCR ? "counter:" : "key:";
}

void values_init(struct values *values, const struct sizes *sizes)
{
    size_t most = sizes->most;
    *values = (struct values){
        .sizes = sizes, .filler = allocate(most + 2), .are_alike = sizes->least == most};
    /* A prime period, so that bytes shifted by a segment or a buffer don't compare equal. */
    for (size_t i = 0; i < most; i++)
        values->filler[i] = (char)('!' + i % 89);
    memcpy(values->filler + most, "\r\n", 2);

    if (values->are_alike && most >= KEY_DIGITS && most <= COPY_LIMIT_BYTES) {
        char line[RESP_HEADER_LIMIT] = {0};
        values->usual_size = most;
        values->header_size = (size_t)(resp_put_header(line, '$', (int64_t)most) - line);
        values->header = load_u64(line);
        values->header_mask = UINT64_MAX >> (64 - 8 * values->header_size);
    }
}

void values_free(struct values *values)
{
    free(values->filler);
}

/* As many of the key's last digits as its value has room for. */
static struct slice value_digits(const struct request *request)
{
    size_t size = LESSER((size_t)request->value_size, (size_t)KEY_DIGITS);
    return (struct slice){(const char *)&request->digits + KEY_DIGITS - size, size};
}

static void keep_filler(void *owner)
{
    (void)owner;
}

static void write_any_value(const struct request *request, const struct values *values,
                            struct queue *queue)
{
    struct slice digits = value_digits(request);
    struct slice rest = {values->filler + digits.size, request->value_size - digits.size};
    bool is_copied = rest.size <= COPY_LIMIT_BYTES;
    char *out = queue_reserve(queue, REQUEST_ROOM + (is_copied ? rest.size : 0));
    out = mempcpy(resp_put_header(out, '$', request->value_size), digits.data, digits.size);
    if (is_copied) {
        queue_commit(queue, mempcpy(mempcpy(out, rest.data, rest.size), "\r\n", 2));
        return;
    }
    queue_commit(queue, out);
    queue_append_shared(queue, rest, keep_filler, NULL);
    queue_append(queue, "\r\n", 2);
}

static ALWAYS_INLINE char *put_head(char *out, const struct request *request)
{
    const struct head *head = &heads[request->verb];
    memcpy(out, head->text, sizeof head->text);
    digits_put(out + head->digits_at, request->digits);
    return out + head->size;
}

static NOINLINE void write_any_requests(const struct request *requests, unsigned count,
                                        const struct values *values, struct queue *queue)
{
    for (const struct request *request = requests; request < requests + count; request++) {
        queue_commit(queue, put_head(queue_reserve(queue, REQUEST_ROOM), request));
        if (request->verb == VERB_SET)
            write_any_value(request, values, queue);
    }
}

void requests_write(const struct request *requests, unsigned count, const struct values *values,
                    struct queue *queue)
{
    size_t value_size = values->usual_size;
    if (unlikely(!value_size)) {
        write_any_requests(requests, count, values, queue);
        return;
    }
    /* One run of memory, which the queue will keep for the next pipeline if it is small. */
    size_t room = 0;
    for (unsigned i = 0; i < count; i++)
        room += HEAD_BYTES + (requests[i].verb == VERB_SET ? value_size : 0);
    char *out = queue_reserve(queue, room);
    for (unsigned i = 0; i < count; i++) {
        out = put_head(out, &requests[i]);
        if (requests[i].verb != VERB_SET)
            continue;
        memcpy(out, &values->header, sizeof values->header);
        out += values->header_size;
        copy_bytes(out, values->filler, value_size + 2);
        digits_put(out, requests[i].digits);
        out += value_size + 2;
    }
    queue_commit(queue, out);
}

size_t reply_size(struct slice bytes)
{
    const char *newline = memchr(bytes.data, '\n', bytes.size);
    if (!newline)
        return 0;
    size_t size = (size_t)(newline + 1 - bytes.data);
    int64_t length;
    if (bytes.data[0] == '$' && size > 3 &&
        number_parse_integer((struct slice){bytes.data + 1, size - 3}, &length) && length >= 0)
        size += (size_t)length + 2;
    return size <= bytes.size ? size : 0;
}

/* Each matcher returns the size of the right reply, if `bytes` begin with all of it, or else 0. */

static ALWAYS_INLINE size_t match_text(struct slice text, struct slice bytes)
{
    return bytes.size >= text.size && memcmp(bytes.data, text.data, text.size) == 0 ? text.size : 0;
}

static NOINLINE size_t match_count(struct slice bytes)
{
    size_t size = reply_size(bytes);
    int64_t count;
    return size > 3 && bytes.data[0] == ':' && bytes.data[size - 2] == '\r' &&
                   number_parse_integer((struct slice){bytes.data + 1, size - 3}, &count) &&
                   count > 0
               ? size
               : 0;
}

static NOINLINE size_t match_any_value(const struct request *request, const struct values *values,
                                       struct slice bytes)
{
    char line[RESP_HEADER_LIMIT];
    size_t line_size = (size_t)(resp_put_header(line, '$', request->value_size) - line);
    size_t size = request->value_size;
    if (bytes.size < line_size + size + 2)
        return 0;
    struct slice digits = value_digits(request);
    const char *value = bytes.data + line_size;
    bool same =
        memcmp(bytes.data, line, line_size) == 0 && memcmp(value, digits.data, digits.size) == 0 &&
        memcmp(value + digits.size, values->filler + digits.size, size - digits.size) == 0 &&
        memcmp(value + size, "\r\n", 2) == 0;
    return same ? line_size + size + 2 : 0;
}

static ALWAYS_INLINE __m128i equal_lanes(const char *a, const char *b)
{
    return _mm_cmpeq_epi8(_mm_loadu_si128((const void *)a), _mm_loadu_si128((const void *)b));
}

static ALWAYS_INLINE bool same_bytes(const char *a, const char *b, size_t size)
{
    if (size - 16 > 16)
        return memcmp(a, b, size) == 0;
    return _mm_movemask_epi8(equal_lanes(a, b) & equal_lanes(a + size - 16, b + size - 16)) ==
           UINT16_MAX;
}

/* The same as match_any_value(), for values that have a `usual_size`. */
static ALWAYS_INLINE size_t match_usual_value(const struct request *request,
                                              const struct values *values, struct slice bytes)
{
    size_t size = values->header_size + request->value_size + 2;
    if (unlikely(bytes.size < size))
        return 0;
    const char *value = bytes.data + values->header_size;
    bool same = (load_u64(bytes.data) & values->header_mask) == values->header &&
                digits_are_at(value, request->digits) &&
                same_bytes(value + KEY_DIGITS, values->filler + KEY_DIGITS,
                           request->value_size + 2 - KEY_DIGITS);
    return likely(same) ? size : 0;
}

static ALWAYS_INLINE size_t match_reply(const struct request *request, const struct values *values,
                                        struct slice bytes)
{
    if (request->verb == VERB_GET)
        return likely(values->usual_size) ? match_usual_value(request, values, bytes)
                                          : match_any_value(request, values, bytes);
    if (likely(request->verb == VERB_SET) || request->verb == VERB_ASKING)
        return match_text(SLICE("+OK\r\n"), bytes);
    return request->verb == VERB_INCR ? match_count(bytes) : match_text(SLICE("+PONG\r\n"), bytes);
}

unsigned requests_match(const struct request *requests, unsigned count, const struct values *values,
                        struct slice *bytes)
{
    struct slice rest = *bytes;
    unsigned matched = 0;
    for (size_t size; matched < count && (size = match_reply(&requests[matched], values, rest));
         matched++)
        slice_advance(&rest, size);
    *bytes = rest;
    return matched;
}
