/* The EXPIRE and TTL families. */
#include "dataplane/command/deadline.h"

#include "base/random.h"

int64_t deadline_jitter_percent(const struct call *call)
{
    const struct jitter *jitter = &call->worker->settings.expire_jitter;
    if (likely(jitter->percent == 0) || call->client->is_loader)
        return 0;
    /* MSETEX has a count before its first key, which speaks for the rest. */
    struct slice name = call->args[call->command->keys.first > 0 ? 1 : 2];
    bool applies = name.size >= jitter->prefix_size &&
                   memcmp(name.data, jitter->prefix, jitter->prefix_size) == 0;
    return applies ? jitter->percent : 0;
}

int64_t deadline_lengthen(struct call *call, int64_t life_ms, int64_t percent)
{
    if (likely(percent == 0) || life_ms <= 0)
        return life_ms;
    int64_t share_ms = life_ms / 100 * percent + life_ms % 100 * percent / 100;
    int64_t room_ms = GREATER(INT64_MAX - call_now_ms(call) - life_ms, (int64_t)0);
    return life_ms +
           (int64_t)random_below(&call->worker->random, (uint64_t)LESSER(share_ms, room_ms) + 1);
}

/* Turns a time from now into a deadline. False if that overflows. */
static bool add_now(struct call *call, int64_t *ms)
{
    return !__builtin_add_overflow(deadline_lengthen(call, *ms, deadline_jitter_percent(call)),
                                   call_now_ms(call), ms);
}

static bool parse(struct call *call, size_t position, enum time_form form, int64_t least,
                  int64_t *deadline_ms)
{
    int64_t given;
    if (!call_integer(call, position, &given))
        return false;
    if (given < least ||
        __builtin_mul_overflow(given, time_form_is_seconds(form) ? 1000 : 1, deadline_ms) ||
        (time_form_is_relative(form) && !add_now(call, deadline_ms)))
        return call_fail(call, "ERR invalid expire time in '%s' command", call->command->name);
    return true;
}

bool deadline_parse(struct call *call, size_t position, enum time_form form, int64_t *deadline_ms)
{
    return parse(call, position, form, INT64_MIN, deadline_ms);
}

bool deadline_parse_positive(struct call *call, size_t position, enum time_form form,
                             int64_t *deadline_ms)
{
    return parse(call, position, form, 1, deadline_ms);
}

void deadline_set(struct call *call, struct key *key, int64_t deadline_ms)
{
    /* A key lives through its deadline's millisecond, but one set to now goes at once. */
    if (deadline_ms <= 0 || keyspace_has_passed(&call->access, deadline_ms - 1)) {
        call_delete(call, key, EVENT(GENERIC, "del"));
        CALL_EFFECT(call, SLICE("DEL"), key->name);
        return;
    }
    char text[INTEGER_TEXT_LIMIT];
    keyspace_set_deadline(&call->access, key, deadline_ms);
    call_changed(call, key, EVENT(GENERIC, "expire"));
    CALL_EFFECT(call, SLICE("PEXPIREAT"), key->name, number_format_integer(text, deadline_ms));
}

bool deadline_remove(struct call *call, struct key *key)
{
    if (entry_deadline(key->entry) == NO_DEADLINE)
        return false;
    keyspace_set_deadline(&call->access, key, NO_DEADLINE);
    call_changed(call, key, EVENT(GENERIC, "persist"));
    CALL_EFFECT(call, SLICE("PERSIST"), key->name);
    return true;
}

unsigned deadline_condition_named(struct slice option)
{
    return slice_is(option, "nx")   ? IF_NO_DEADLINE
           : slice_is(option, "xx") ? IF_ANY_DEADLINE
           : slice_is(option, "gt") ? IF_LATER
           : slice_is(option, "lt") ? IF_EARLIER
                                    : 0;
}

bool deadline_conditions_hold(unsigned conditions, int64_t old_ms, int64_t new_ms)
{
    /* No deadline counts as one infinitely far off. */
    if (old_ms == NO_DEADLINE)
        return !(conditions & (IF_ANY_DEADLINE | IF_LATER));
    return !(conditions & IF_NO_DEADLINE) && (!(conditions & IF_LATER) || new_ms > old_ms) &&
           (!(conditions & IF_EARLIER) || new_ms < old_ms);
}

static bool parse_conditions(struct call *call, unsigned *conditions)
{
    for (size_t position = 3; position < call->count; position++) {
        struct slice option = call->args[position];
        unsigned condition = deadline_condition_named(option);
        if (!condition)
            return call_fail(call, "ERR Unsupported option %.*s", SLICE_PRINT(option, 512));
        *conditions |= condition;
    }
    if (*conditions & IF_NO_DEADLINE && *conditions != IF_NO_DEADLINE)
        return call_fail(call,
                         "ERR NX and XX, GT or LT options at the same time are not compatible");
    if (*conditions & IF_LATER && *conditions & IF_EARLIER)
        return call_fail(call, "ERR GT and LT options at the same time are not compatible");
    return true;
}

static void expire_by(struct call *call, enum time_form form)
{
    unsigned conditions = 0;
    int64_t deadline_ms;
    if (!parse_conditions(call, &conditions) || !deadline_parse(call, 2, form, &deadline_ms))
        return;
    struct key key = call_key(call, 1);
    bool applies = call_lookup(call, &key) &&
                   deadline_conditions_hold(conditions, entry_deadline(key.entry), deadline_ms);
    if (applies)
        deadline_set(call, &key, deadline_ms);
    reply_integer(call->reply, applies);
}

static void report(struct call *call, enum time_form form)
{
    struct key key = call_key(call, 1);
    if (!call_peek(call, &key) || entry_deadline(key.entry) == NO_DEADLINE) {
        reply_integer(call->reply, key.entry ? -1 : -2);
        return;
    }
    int64_t ms = entry_deadline(key.entry) - (time_form_is_relative(form) ? call_now_ms(call) : 0);
    ms = GREATER(ms, (int64_t)0);
    reply_integer(call->reply, time_form_is_seconds(form) ? ms / 1000 + (ms % 1000 >= 500) : ms);
}

TIME_HANDLER(expire, expire_by, TIME_IN_SECONDS)
TIME_HANDLER(pexpire, expire_by, TIME_IN_MS)
TIME_HANDLER(expireat, expire_by, TIME_AT_SECONDS)
TIME_HANDLER(pexpireat, expire_by, TIME_AT_MS)
TIME_HANDLER(ttl, report, TIME_IN_SECONDS)
TIME_HANDLER(pttl, report, TIME_IN_MS)
TIME_HANDLER(expiretime, report, TIME_AT_SECONDS)
TIME_HANDLER(pexpiretime, report, TIME_AT_MS)

static void persist(struct call *call)
{
    struct key key = call_key(call, 1);
    reply_integer(call->reply, call_lookup(call, &key) && deadline_remove(call, &key));
}

// clang-format off
const struct command expire_commands[] = {
    {"expire", expire, -3, ONE_KEY, WRITE | FAST, ACL_KEYSPACE,
     "key seconds [NX|XX|GT|LT]", "Sets a deadline, in seconds from now."},
    {"expireat", expireat, -3, ONE_KEY, WRITE | FAST, ACL_KEYSPACE,
     "key time [NX|XX|GT|LT]", "Sets a deadline, in Unix seconds."},
    {"expiretime", expiretime, 2, ONE_KEY, READONLY | FAST, ACL_KEYSPACE,
     "key", "Gives the deadline, in Unix seconds."},
    {"persist", persist, 2, ONE_KEY, WRITE | FAST, ACL_KEYSPACE,
     "key", "Removes the deadline."},
    {"pexpire", pexpire, -3, ONE_KEY, WRITE | FAST, ACL_KEYSPACE,
     "key ms [NX|XX|GT|LT]", "Sets a deadline, in milliseconds from now."},
    {"pexpireat", pexpireat, -3, ONE_KEY, WRITE | FAST, ACL_KEYSPACE,
     "key time [NX|XX|GT|LT]", "Sets a deadline, in Unix milliseconds."},
    {"pexpiretime", pexpiretime, 2, ONE_KEY, READONLY | FAST, ACL_KEYSPACE,
     "key", "Gives the deadline, in Unix milliseconds."},
    {"pttl", pttl, 2, ONE_KEY, READONLY | FAST, ACL_KEYSPACE,
     "key", "Gives the milliseconds left."},
    {"ttl", ttl, 2, ONE_KEY, READONLY | FAST, ACL_KEYSPACE,
     "key", "Gives the seconds left."},
    {0},
};
// clang-format on
