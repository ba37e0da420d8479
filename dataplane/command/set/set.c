/* The set commands, but for those that combine sets. */
#include "store/set/set.h"

#include "dataplane/command/members.h"
#include "dataplane/command/popping.h"
#include "dataplane/command/set/algebra.h"
#include "store/members_sample.h"

/* So that whoever replays a large SPOP needn't hold it as one command. */
enum { MEMBERS_PER_EFFECT = 1024 };

static void sadd(struct call *call)
{
    struct key key = call_key(call, 1);
    if (call_postpone(call, call->count) || !call_find(call, &key, TYPE_SET))
        return;
    set_expect(&call->access, &key, call->count - 2);
    int64_t added = 0;
    for (size_t position = 2; position < call->count; position++) {
        added += set_add(&call->access, &key, call->args[position]);
        call_pace(call, members_search_work(key.entry, call->args[position]));
    }
    if (added > 0)
        call_changed(call, &key, EVENT(SET, "sadd"));
    reply_integer(call->reply, added);
}

static void srem(struct call *call)
{
    members_remove_command(call, TYPE_SET, set_remove, EVENT(SET, "srem"));
}

static void smove(struct call *call)
{
    struct key source = call_key(call, 1), destination = call_key(call, 2);
    struct slice member = call->args[3];
    if (!call_find(call, &source, TYPE_SET) ||
        (source.entry && !call_find(call, &destination, TYPE_SET)))
        return;
    if (!source.entry || source.entry == destination.entry) {
        reply_integer(call->reply, source.entry && set_contains(source.entry, member));
        return;
    }
    bool moved = set_remove(&call->access, &source, member);
    if (moved) {
        call_changed(call, &source, EVENT(SET, "srem"));
        if (set_add(&call->access, &destination, member))
            call_changed(call, &destination, EVENT(SET, "sadd"));
    }
    reply_integer(call->reply, moved);
}

static void sismember(struct call *call)
{
    struct key key = call_key(call, 1);
    if (call_find(call, &key, TYPE_SET))
        reply_integer(call->reply, key.entry && set_contains(key.entry, call->args[2]));
}

static void smismember(struct call *call)
{
    struct key key = call_key(call, 1);
    if (call_postpone(call, call->count) || !call_find(call, &key, TYPE_SET))
        return;
    reply_array(call->reply, call->count - 2);
    for (size_t position = 2; position < call->count; position++) {
        reply_integer(call->reply, key.entry && set_contains(key.entry, call->args[position]));
        call_pace(call, members_search_work(key.entry, call->args[position]));
    }
}

static void scard(struct call *call)
{
    members_count_command(call, TYPE_SET);
}

static void smembers(struct call *call)
{
    struct key key = call_key(call, 1);
    if (!call_find(call, &key, TYPE_SET))
        return;
    size_t count = key.entry ? members_count(key.entry) : 0;
    if (call_postpone(call, count))
        return;
    reply_set(call->reply, count);
    if (key.entry)
        members_reply_all(call, key.entry, SHOW_NAMES);
}

static void sscan(struct call *call)
{
    members_scan_command(call, TYPE_SET);
}

/* Removes `count` random members, which the set must have, and writes each to the reply. */
static void pop_some(struct call *call, struct key *key, size_t count)
{
    for (size_t popped = 0; popped < count; popped++) {
        if (popped % MEMBERS_PER_EFFECT == 0) {
            call_begin_effect(call, 2 + LESSER(count - popped, (size_t)MEMBERS_PER_EFFECT));
            call_effect_arg(call, SLICE("SREM"));
            call_effect_arg(call, key->name);
        }
        struct member member;
        members_pick(key->entry, &call->worker->random, &member);
        reply_bulk(call->reply, member.name);
        call_effect_arg(call, member.name);
        set_remove(&call->access, key, member.name);
        call_pace(call, 2 * members_search_work(key->entry, member.name));
    }
    call_changed(call, key, EVENT(SET, "spop"));
}

static void pop_all(struct call *call, struct key *key)
{
    members_reply_all(call, key->entry, SHOW_NAMES);
    call_changed(call, key, EVENT(SET, "spop"));
    call_delete(call, key, EVENT(GENERIC, "del"));
    CALL_EFFECT(call, SLICE("DEL"), key->name);
}

static void spop_with_count(struct call *call, struct key *key)
{
    int64_t asked;
    if (!popping_parse_count(call, &asked) || !call_find(call, key, TYPE_SET))
        return;
    size_t size = key->entry ? members_count(key->entry) : 0, count = LESSER((size_t)asked, size);
    if (call_postpone(call, count))
        return;
    reply_set(call->reply, count);
    if (count == 0)
        return;
    if (count == size)
        pop_all(call, key);
    else
        pop_some(call, key, count);
}

static void spop(struct call *call)
{
    struct key key = call_key(call, 1);
    if (call->count > 3) {
        reply_error(call->reply, ERROR_SYNTAX);
    } else if (call->count == 3) {
        spop_with_count(call, &key);
    } else if (call_find(call, &key, TYPE_SET)) {
        if (key.entry)
            pop_some(call, &key, 1);
        else
            reply_null(call->reply);
    }
}

static void srandmember(struct call *call)
{
    int64_t count;
    if (call->count > 3)
        reply_error(call->reply, ERROR_SYNTAX);
    else if (call->count == 2)
        members_pick_command(call, TYPE_SET);
    else if (call_integer_within(call, 2, -INT64_MAX, INT64_MAX, &count))
        members_sample_command(call, TYPE_SET, count, SHOW_NAMES);
}

// clang-format off
const struct command set_commands[] = {
    {"sadd", sadd, -3, ONE_KEY, WRITE | DENYOOM | FAST, ACL_SET,
     "key member [member ...]", "Adds members to a set."},
    {"scard", scard, 2, ONE_KEY, READONLY | FAST, ACL_SET,
     "key", "Counts a set's members."},
    {"sdiff", sdiff_command, -2, KEYS(1, -1, 1), READONLY, ACL_SET,
     "key [key ...]", "Lists the members of the first set that no other has."},
    {"sdiffstore", sdiffstore_command, -3, KEYS(1, -1, 1), WRITE | DENYOOM, ACL_SET,
     "destination key [key ...]", "Stores the members of the first set that no other has."},
    {"sinter", sinter_command, -2, KEYS(1, -1, 1), READONLY, ACL_SET,
     "key [key ...]", "Lists the members that all the sets have."},
    {"sintercard", sintercard_command, -3, NO_KEYS, READONLY, ACL_SET,
     "numkeys key [key ...] [LIMIT limit]", "Counts the members that all the sets have.",
     .key_count_at = 1},
    {"sinterstore", sinterstore_command, -3, KEYS(1, -1, 1), WRITE | DENYOOM, ACL_SET,
     "destination key [key ...]", "Stores the members that all the sets have."},
    {"sismember", sismember, 3, ONE_KEY, READONLY | FAST, ACL_SET,
     "key member", "Says whether a set has a member."},
    {"smembers", smembers, 2, ONE_KEY, READONLY, ACL_SET,
     "key", "Lists a set's members."},
    {"smismember", smismember, -3, ONE_KEY, READONLY | FAST, ACL_SET,
     "key member [member ...]", "Says which of several members a set has."},
    {"smove", smove, 4, KEYS(1, 2, 1), WRITE | FAST, ACL_SET,
     "source destination member", "Moves a member from one set to another."},
    {"spop", spop, -2, ONE_KEY, WRITE | FAST, ACL_SET,
     "key [count]", "Removes members at random and returns them."},
    {"srandmember", srandmember, -2, ONE_KEY, READONLY, ACL_SET,
     "key [count]", "Picks members at random. A negative count allows repeats."},
    {"srem", srem, -3, ONE_KEY, WRITE | FAST, ACL_SET,
     "key member [member ...]", "Removes members from a set."},
    {"sscan", sscan, -3, ONE_KEY, READONLY, ACL_SET,
     "key cursor [MATCH pattern] [COUNT count]", "Steps through a set's members."},
    {"sunion", sunion_command, -2, KEYS(1, -1, 1), READONLY, ACL_SET,
     "key [key ...]", "Lists the members that any of the sets has."},
    {"sunionstore", sunionstore_command, -3, KEYS(1, -1, 1), WRITE | DENYOOM, ACL_SET,
     "destination key [key ...]", "Stores the members that any of the sets has."},
    {0},
};
// clang-format on
