/* Reading and storing whole strings, and the rows of the string commands. */
#include "store/string.h"

#include "dataplane/command/deadline.h"
#include "dataplane/command/string/comparison.h"
#include "dataplane/command/string/handlers.h"

static inline void reply_string(struct call *call, const struct entry *entry)
{
    if (unlikely(!entry))
        reply_null(call->reply);
    else if (likely(!entry_has_object(entry)))
        reply_bulk(call->reply, entry_value_slice(entry));
    else
        reply_bulk_shared(call->reply, string_get(entry), string_blob(entry));
}

/* Finds the key and replies with its value. False if it isn't a string. */
static bool find_and_reply(struct call *call, struct key *key)
{
    if (!call_find(call, key, TYPE_STRING))
        return false;
    reply_string(call, key->entry);
    return true;
}

/* Sets a key that has been looked up to the argument at `position`. */
static ALWAYS_INLINE void store(struct call *call, struct key *key, size_t position,
                                int64_t deadline_ms)
{
    string_set(&call->access, key, call->args[position], request_blob(call->request, position),
               deadline_ms);
    call_changed(call, key, EVENT(STRING, "set"));
}

static void store_until(struct call *call, struct key *key, size_t position, int64_t deadline_ms)
{
    char text[INTEGER_TEXT_LIMIT];
    store(call, key, position, deadline_ms);
    call_changed(call, key, EVENT(GENERIC, "expire"));
    CALL_EFFECT(call, SLICE("SET"), key->name, call->args[position], SLICE("PXAT"),
                number_format_integer(text, deadline_ms));
}

void get_command(struct call *call)
{
    struct key key = call_key(call, 1);
    find_and_reply(call, &key);
}

enum option {
    OPTION_NX = 1 << 0,
    OPTION_XX = 1 << 1,
    OPTION_GET = 1 << 2,
    OPTION_KEEPTTL = 1 << 3,
    OPTION_PERSIST = 1 << 4,
    OPTION_EX = 1 << 5,
    OPTION_PX = 1 << 6,
    OPTION_EXAT = 1 << 7,
    OPTION_PXAT = 1 << 8,
    OPTION_IF = 1 << 9,

    OPTIONS_OF_CONDITION = OPTION_NX | OPTION_XX | OPTION_IF,
    OPTIONS_WITH_TIME = OPTION_EX | OPTION_PX | OPTION_EXAT | OPTION_PXAT,
    OPTIONS_OF_DEADLINE = OPTIONS_WITH_TIME | OPTION_KEEPTTL | OPTION_PERSIST,
};

struct options {
    unsigned given;
    size_t time_position;
    enum time_form time_form;
    struct comparison comparison;
};

static bool parse_options(struct call *call, size_t first, unsigned allowed,
                          struct options *options)
{
    static const struct {
        const char *name;
        enum option option;
        unsigned group; /* Of which only one may be given, though it may be repeated. */
        enum time_form form;
    } known[] = {
        {"ex", OPTION_EX, OPTIONS_OF_DEADLINE, TIME_IN_SECONDS},
        {"px", OPTION_PX, OPTIONS_OF_DEADLINE, TIME_IN_MS},
        {"nx", OPTION_NX, OPTIONS_OF_CONDITION, 0},
        {"xx", OPTION_XX, OPTIONS_OF_CONDITION, 0},
        {"pxat", OPTION_PXAT, OPTIONS_OF_DEADLINE, TIME_AT_MS},
        {"exat", OPTION_EXAT, OPTIONS_OF_DEADLINE, TIME_AT_SECONDS},
        {"get", OPTION_GET, 0, 0},
        {"keepttl", OPTION_KEEPTTL, OPTIONS_OF_DEADLINE, 0},
        {"persist", OPTION_PERSIST, OPTIONS_OF_DEADLINE, 0},
    };
    *options = (struct options){0};
    for (size_t position = first; position < call->count; position++) {
        size_t i = 0;
        while (i < LENGTH(known) && !slice_is(call->args[position], known[i].name))
            i++;
        if (i == LENGTH(known) && allowed & OPTION_IF && !(options->given & OPTIONS_OF_CONDITION) &&
            position + 1 < call->count &&
            comparison_parse(call->args[position], call->args[position + 1],
                             &options->comparison)) {
            options->given |= OPTION_IF;
            position++;
            continue;
        }
        if (i == LENGTH(known) || !(known[i].option & allowed) ||
            options->given & known[i].group & ~known[i].option)
            return call_fail(call, ERROR_SYNTAX);
        options->given |= known[i].option;
        if (known[i].option & OPTIONS_WITH_TIME) {
            if (++position == call->count)
                return call_fail(call, ERROR_SYNTAX);
            options->time_position = position;
            options->time_form = known[i].form;
        }
    }
    return true;
}

static NOINLINE void set_with_options(struct call *call, struct key *key)
{
    struct options options;
    int64_t deadline_ms = NO_DEADLINE;
    if (!parse_options(call, 3, ~(unsigned)OPTION_PERSIST, &options) ||
        (options.time_position &&
         !deadline_parse_positive(call, options.time_position, options.time_form, &deadline_ms)))
        return;
    bool get = options.given & OPTION_GET, compares = options.given & OPTION_IF;
    if (!get && !compares)
        call_lookup(call, key);
    else if (!call_find(call, key, TYPE_STRING))
        return;
    bool applies = compares ? !options.comparison.wants_equal
                            : !(options.given & (key->entry ? OPTION_NX : OPTION_XX));
    if (compares && key->entry && !comparison_test(call, options.comparison, key->entry, &applies))
        return;
    if (get || !applies)
        reply_string(call, get ? key->entry : NULL);
    if (!applies)
        return;

    bool keeps = options.given & OPTION_KEEPTTL;
    if (deadline_ms != NO_DEADLINE) {
        store_until(call, key, 2, deadline_ms);
    } else {
        store(call, key, 2, keeps ? deadline_of(key) : NO_DEADLINE);
        call_effect(call, 3 + keeps,
                    (struct slice[]){SLICE("SET"), key->name, call->args[2], SLICE("KEEPTTL")});
    }
    if (!get)
        reply_ok(call->reply);
}

static void set(struct call *call)
{
    struct key key = call_key(call, 1);
    if (call->count > 3) {
        set_with_options(call, &key);
        return;
    }
    call_lookup(call, &key);
    store(call, &key, 2, NO_DEADLINE);
    reply_ok(call->reply);
}

static void setnx(struct call *call)
{
    struct key key = call_key(call, 1);
    bool missing = !call_lookup(call, &key);
    if (missing)
        store(call, &key, 2, NO_DEADLINE);
    reply_integer(call->reply, missing);
}

static void set_for(struct call *call, enum time_form form)
{
    int64_t deadline_ms;
    if (!deadline_parse_positive(call, 2, form, &deadline_ms))
        return;
    struct key key = call_key(call, 1);
    call_lookup(call, &key);
    store_until(call, &key, 3, deadline_ms);
    reply_ok(call->reply);
}

static void setex(struct call *call)
{
    set_for(call, TIME_IN_SECONDS);
}

static void psetex(struct call *call)
{
    set_for(call, TIME_IN_MS);
}

static void getset(struct call *call)
{
    struct key key = call_key(call, 1);
    if (!find_and_reply(call, &key))
        return;
    store(call, &key, 2, NO_DEADLINE);
    CALL_EFFECT(call, SLICE("SET"), key.name, call->args[2]);
}

static void getdel(struct call *call)
{
    struct key key = call_key(call, 1);
    if (!find_and_reply(call, &key) || !key.entry)
        return;
    call_delete(call, &key, EVENT(GENERIC, "del"));
    CALL_EFFECT(call, SLICE("DEL"), key.name);
}

static void getex(struct call *call)
{
    struct options options;
    struct key key = call_key(call, 1);
    int64_t deadline_ms = NO_DEADLINE;
    if (!parse_options(call, 2, OPTIONS_WITH_TIME | OPTION_PERSIST, &options) ||
        !call_find(call, &key, TYPE_STRING) ||
        (key.entry && options.time_position &&
         !deadline_parse_positive(call, options.time_position, options.time_form, &deadline_ms)))
        return;
    reply_string(call, key.entry);
    if (deadline_ms != NO_DEADLINE)
        deadline_set(call, &key, deadline_ms);
    else if (key.entry && options.given & OPTION_PERSIST)
        deadline_remove(call, &key);
}

static void mget(struct call *call)
{
    reply_array(call->reply, call->count - 1);
    for (size_t position = 1; position < call->count; position++) {
        struct key key = call_key(call, position);
        const struct entry *entry = call_lookup(call, &key);
        reply_string(call, entry && entry->type == TYPE_STRING ? entry : NULL);
        call_pace(call, 4);
    }
}

static bool has_pairs(struct call *call)
{
    if (call->count % 2 == 0)
        call_reject_arity(call);
    return call->count % 2 == 1;
}

static void store_pairs(struct call *call)
{
    for (size_t position = 1; position < call->count; position += 2) {
        struct key key = call_key(call, position);
        call_lookup(call, &key);
        store(call, &key, position + 1, NO_DEADLINE);
        call_pace(call, 4);
    }
}

static void mset(struct call *call)
{
    if (!has_pairs(call))
        return;
    store_pairs(call);
    reply_ok(call->reply);
}

static void msetnx(struct call *call)
{
    if (!has_pairs(call))
        return;
    bool all_missing = true;
    for (size_t position = 1; all_missing && position < call->count; position += 2) {
        struct key key = call_key(call, position);
        all_missing = !call_lookup(call, &key);
        call_pace(call, 4);
    }
    if (all_missing)
        store_pairs(call);
    reply_integer(call->reply, all_missing);
}

/* Where MSETEX's pairs end, or 0 if its count won't do. */
static size_t end_of_counted_pairs(const struct request *request)
{
    int64_t count;
    return number_parse_integer(request->args[1], &count) && count > 0 &&
                   (size_t)count <= (request->count - 2) / 2
               ? 2 + 2 * (size_t)count
               : 0;
}

static void msetex_find_keys(const struct request *request, key_visitor *visit, void *context)
{
    for (size_t position = 2, end = end_of_counted_pairs(request); position < end; position += 2)
        visit(context, position);
}

/* It is logged as SETs, which every server takes. */
static void store_pair(struct call *call, size_t position, bool keeps, int64_t deadline_ms)
{
    struct key key = call_key(call, position);
    call_lookup(call, &key);
    if (deadline_ms != NO_DEADLINE) {
        store_until(call, &key, position + 1, deadline_ms);
        return;
    }
    store(call, &key, position + 1, keeps ? deadline_of(&key) : NO_DEADLINE);
    const struct slice args[] = {SLICE("SET"), key.name, call->args[position + 1],
                                 SLICE("KEEPTTL")};
    call_effect(call, LENGTH(args) - !keeps, args);
}

static void msetex(struct call *call)
{
    struct options options;
    int64_t count, deadline_ms = NO_DEADLINE;
    size_t end = end_of_counted_pairs(call->request);
    if (!call_count(call, 1, 1, "ERR invalid numkeys value", &count) ||
        (end == 0 && !call_fail(call, "ERR wrong number of key-value pairs")) ||
        !parse_options(call, end, OPTION_NX | OPTION_XX | OPTIONS_WITH_TIME | OPTION_KEEPTTL,
                       &options) ||
        (options.time_position &&
         !deadline_parse_positive(call, options.time_position, options.time_form, &deadline_ms)))
        return;
    bool applies = true;
    for (size_t at = 2; at < end && applies && options.given & OPTIONS_OF_CONDITION; at += 2) {
        struct key key = call_key(call, at);
        applies = !(options.given & (call_lookup(call, &key) ? OPTION_NX : OPTION_XX));
        call_pace(call, 4);
    }
    for (size_t at = 2; at < end && applies; at += 2) {
        store_pair(call, at, options.given & OPTION_KEEPTTL, deadline_ms);
        call_pace(call, 4);
    }
    reply_integer(call->reply, applies);
}

// clang-format off
const struct command string_commands[] = {
    {"append", append_command, 3, ONE_KEY, WRITE | DENYOOM | FAST, ACL_STRING,
     "key value", "Adds to the end of a string."},
    {"decr", decr_command, 2, ONE_KEY, WRITE | DENYOOM | FAST, ACL_STRING,
     "key", "Takes one from an integer."},
    {"decrby", decrby_command, 3, ONE_KEY, WRITE | DENYOOM | FAST, ACL_STRING,
     "key decrement", "Subtracts from an integer."},
    {"get", get_command, 2, ONE_KEY, READONLY | FAST, ACL_STRING,
     "key", "Reads a string."},
    {"getdel", getdel, 2, ONE_KEY, WRITE | FAST | DISCARDS, ACL_STRING,
     "key", "Reads a string and deletes it."},
    {"getex", getex, -2, ONE_KEY, WRITE | FAST, ACL_STRING,
     "key [EX seconds|PX ms|EXAT time|PXAT time|PERSIST]", "Reads a string and changes its deadline."},
    {"getrange", getrange_command, 4, ONE_KEY, READONLY, ACL_STRING,
     "key start end", "Reads part of a string."},
    {"getset", getset, 3, ONE_KEY, WRITE | DENYOOM | FAST | DISCARDS, ACL_STRING,
     "key value", "Replaces a string and returns the old one."},
    {"incr", incr_command, 2, ONE_KEY, WRITE | DENYOOM | FAST, ACL_STRING,
     "key", "Adds one to an integer."},
    {"incrby", incrby_command, 3, ONE_KEY, WRITE | DENYOOM | FAST, ACL_STRING,
     "key increment", "Adds to an integer."},
    {"incrbyfloat", incrbyfloat_command, 3, ONE_KEY, WRITE | DENYOOM | FAST, ACL_STRING,
     "key increment", "Adds to a decimal number."},
    {"lcs", lcs_command, -3, KEYS(1, 2, 1), READONLY, ACL_STRING,
     "key1 key2 [LEN] [IDX] [MINMATCHLEN length] [WITHMATCHLEN]",
     "Finds the longest subsequence that two strings share."},
    {"mget", mget, -2, KEYS(1, -1, 1), READONLY | FAST, ACL_STRING,
     "key [key ...]", "Reads several strings at one instant."},
    {"mset", mset, -3, KEYS(1, -1, 2), WRITE | DENYOOM | DISCARDS, ACL_STRING,
     "key value [key value ...]", "Stores several strings at one instant."},
    {"msetex", msetex, -4, NO_KEYS, WRITE | DENYOOM, ACL_STRING,
     "numkeys key value [key value ...] [NX|XX] [EX s|PX ms|EXAT s|PXAT ms|KEEPTTL]",
     "Stores several strings at one instant, with one deadline.", .find_keys = msetex_find_keys},
    {"msetnx", msetnx, -3, KEYS(1, -1, 2), WRITE | DENYOOM, ACL_STRING,
     "key value [key value ...]", "Stores several strings if none of the keys exists."},
    {"psetex", psetex, 4, ONE_KEY, WRITE | DENYOOM | DISCARDS, ACL_STRING,
     "key ms value", "Stores a string for some milliseconds."},
    {"set", set, -3, ONE_KEY, WRITE | DENYOOM | DISCARDS, ACL_STRING,
     "key value [NX|XX|IFEQ value|IFNE value|IFDEQ digest|IFDNE digest] [GET] "
     "[EX seconds|PX ms|EXAT time|PXAT time|KEEPTTL]", "Stores a string."},
    {"setex", setex, 4, ONE_KEY, WRITE | DENYOOM | DISCARDS, ACL_STRING,
     "key seconds value", "Stores a string for some seconds."},
    {"setnx", setnx, 3, ONE_KEY, WRITE | DENYOOM | FAST, ACL_STRING,
     "key value", "Stores a string if the key doesn't exist."},
    {"setrange", setrange_command, 4, ONE_KEY, WRITE | DENYOOM, ACL_STRING,
     "key offset value", "Overwrites part of a string."},
    {"strlen", strlen_command, 2, ONE_KEY, READONLY | FAST, ACL_STRING,
     "key", "Gives a string's length."},
    {"substr", getrange_command, 4, ONE_KEY, READONLY, ACL_STRING,
     "key start end", "An old name for GETRANGE."},
    {0},
};
// clang-format on
