#include "dataplane/command/popping.h"

bool popping_parse_count(struct call *call, int64_t *most)
{
    return call_count(call, 2, 0, "ERR value is out of range, must be positive", most);
}

static bool waits(const struct call *call)
{
    return call->command->flags & BLOCKING;
}

bool popping_find_first(struct call *call, struct block wanted, struct key *key)
{
    for (size_t i = 0; i < wanted.key_count; i++) {
        *key = call_key(call, wanted.first_key + i);
        if (call_can_see(call, key) && call_lookup(call, key))
            return key->entry->type == wanted.type || call_fail(call, ERROR_WRONG_TYPE);
        call_pace(call, 4);
    }
    if (waits(call) && call_may_block(call))
        call_block(call, wanted);
    else
        reply_null_array(call->reply);
    return false;
}

bool popping_parse_multiple(struct call *call, enum value_type type, const char *first,
                            const char *last, struct multiple_pop *pop)
{
    size_t first_key = waits(call) ? 3 : 2;
    int64_t key_count;
    if (!call_count(call, first_key - 1, 1, "ERR numkeys should be greater than 0", &key_count))
        return false;
    *pop = (struct multiple_pop){.wanted = {first_key, (size_t)key_count, type}, .most = 1};
    size_t position = first_key + (size_t)key_count;
    if (position >= call->count)
        return call_fail(call, ERROR_SYNTAX);
    struct slice end = call->args[position++];
    pop->takes_last = slice_is(end, last);
    if (!pop->takes_last && !slice_is(end, first))
        return call_fail(call, ERROR_SYNTAX);
    if (position + 1 < call->count && slice_is(call->args[position], "count")) {
        if (!call_count(call, position + 1, 1, "ERR count should be greater than 0", &pop->most))
            return false;
        position += 2;
    }
    if (position != call->count)
        return call_fail(call, ERROR_SYNTAX);
    return !waits(call) || call_timeout_in_seconds(call, 1, &pop->wanted.timeout_ms);
}
