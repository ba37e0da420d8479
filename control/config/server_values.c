#include "control/config/server_values.h"

#include <event2/util.h>
#include <inttypes.h>
#include <netinet/in.h>

#include "base/words.h"
#include "control/config/directive.h"
#include "store/access.h"

enum {
    ALL_CLASSES = EVENT_GENERIC | EVENT_STRING | EVENT_LIST | EVENT_SET | EVENT_HASH | EVENT_ZSET |
                  EVENT_EXPIRED | EVENT_EVICTED | EVENT_STREAM | EVENT_MODULE,
};

/* In the order in which they are written. */
static const struct {
    char letter;
    unsigned bits;
} event_letters[] = {
    {'A', ALL_CLASSES},     {'g', EVENT_GENERIC},   {'$', EVENT_STRING}, {'l', EVENT_LIST},
    {'s', EVENT_SET},       {'h', EVENT_HASH},      {'z', EVENT_ZSET},   {'x', EVENT_EXPIRED},
    {'e', EVENT_EVICTED},   {'t', EVENT_STREAM},    {'d', EVENT_MODULE}, {'n', EVENT_NEW},
    {'K', NOTIFY_KEYSPACE}, {'E', NOTIFY_KEYEVENT}, {'m', EVENT_MISS},
};

static bool parse_event_classes(const struct directive *directive, const char *value, void *field,
                                struct buffer *why)
{
    (void)directive;
    unsigned bits = 0;
    for (; *value; value++) {
        size_t i = 0;
        while (i < LENGTH(event_letters) && event_letters[i].letter != *value)
            i++;
        if (i == LENGTH(event_letters))
            return REFUSE(why, "Invalid event class character. Use 'Ag$lshzxeKEtmdn'.");
        bits |= event_letters[i].bits;
    }
    *(unsigned *)field = bits;
    return true;
}

static void format_event_classes(const struct directive *directive, const void *field,
                                 struct buffer *out)
{
    (void)directive;
    unsigned left = *(const unsigned *)field;
    for (size_t i = 0; i < LENGTH(event_letters); i++) {
        if ((left & event_letters[i].bits) != event_letters[i].bits)
            continue;
        buffer_printf(out, "%c", event_letters[i].letter);
        left &= ~event_letters[i].bits;
    }
}

const struct value_syntax event_classes_syntax = {parse_event_classes, format_event_classes};

static bool take_amount(struct slice *rest, const struct value_syntax *syntax, int64_t *amount)
{
    struct buffer word = {0}, why = {0};
    bool taken = words_next(rest, &word) == WORD_FOUND;
    buffer_append(&word, "", 1);
    taken = taken && syntax->parse(&(struct directive){.most = INT64_MAX}, word.data, amount, &why);
    buffer_free(&word);
    buffer_free(&why);
    return taken;
}

/* Sets the classes that it names, and leaves the others. */
static bool parse_output_limits(const struct directive *directive, const char *value, void *field,
                                struct buffer *why)
{
    (void)directive;
    struct output_limit *limits = field;
    struct slice rest = slice_of(value);
    struct buffer name = {0};
    for (; why->size == 0 && words_next(&rest, &name) != WORD_END; name.size = 0) {
        int class = client_class_named(buffer_slice(&name));
        if (class < 0)
            buffer_printf(why, "Invalid client class specified in buffer limit configuration.");
        else if (!take_amount(&rest, &byte_count_syntax, &limits[class].hard_bytes) ||
                 !take_amount(&rest, &byte_count_syntax, &limits[class].soft_bytes) ||
                 !take_amount(&rest, &integer_syntax, &limits[class].soft_s))
            buffer_printf(
                why, "Error in hard, soft or soft_seconds setting in buffer limit configuration.");
    }
    buffer_free(&name);
    return why->size == 0;
}

static void format_output_limits(const struct directive *directive, const void *field,
                                 struct buffer *out)
{
    (void)directive;
    static const char *const names[] = {"normal", "slave", "pubsub"};
    const struct output_limit *limits = field;
    for (size_t class = 0; class < CLIENT_CLASS_COUNT; class ++)
        buffer_printf(out, "%s%s %" PRId64 " %" PRId64 " %" PRId64, class ? " " : "", names[class],
                      limits[class].hard_bytes, limits[class].soft_bytes, limits[class].soft_s);
}

const struct value_syntax output_limits_syntax = {parse_output_limits, format_output_limits,
                                                  .takes_words = true};

/* Each one adds a line, which the cores parse. */
static bool parse_user_line(const struct directive *directive, const char *value, void *field,
                            struct buffer *why)
{
    size_t used = strlen(field);
    if (!*value || strchr(value, '\n'))
        return REFUSE(why, "argument must be a name and its rules, on one line");
    if (used + sizeof "user \n" + strlen(value) > directive->size)
        return REFUSE(why, "these directives hold over %zu bytes; use aclfile", directive->size);
    sprintf((char *)field + used, "user %s\n", value);
    return true;
}

/* They are never shown: they may hold passwords, and ACL LIST has what is in force. */
const struct value_syntax user_line_syntax = {parse_user_line, value_format_nothing,
                                              .takes_words = true};

static bool parse_socket_address(const struct directive *directive, const char *value, void *field,
                                 struct buffer *why)
{
    struct sockaddr_storage parsed;
    int size = sizeof parsed;
    /* The port is in the same place in both families. */
    if (*value && (evutil_parse_sockaddr_port(value, (struct sockaddr *)&parsed, &size) != 0 ||
                   ((struct sockaddr_in *)&parsed)->sin_port == 0))
        return REFUSE(why, "argument must be an IP address and a port, such as 127.0.0.1:9121");
    return text_syntax.parse(directive, value, field, why);
}

const struct value_syntax socket_address_syntax = {parse_socket_address, value_format_text};
