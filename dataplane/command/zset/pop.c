/* The commands that take a sorted set's lowest or highest members, at once or when it has some. */
#include "dataplane/command/popping.h"
#include "dataplane/command/zset/zset.h"

enum end { LOWEST, HIGHEST };

static struct zset_span span_at(const struct key *key, enum end end, int64_t most)
{
    size_t total = zset_count(key->entry), count = LESSER(total, (size_t)most);
    return (struct zset_span){end == HIGHEST ? total - count : 0, count};
}

/* Removes what has been replied with. Whatever the command was, it is logged as the plain pop. */
static void take(struct call *call, struct key *key, enum end end, struct zset_span span)
{
    zset_remove_span(&call->access, key, span, call_pacer(call));
    call_changed(call, key, EVENT(ZSET, end == HIGHEST ? "zpopmax" : "zpopmin"));
    char text[INTEGER_TEXT_LIMIT];
    struct slice effect[] = {end == HIGHEST ? SLICE("ZPOPMAX") : SLICE("ZPOPMIN"), key->name,
                             number_format_unsigned(text, span.count)};
    call_effect(call, span.count > 1 ? 3 : 2, effect);
}

static void pop(struct call *call, enum end end)
{
    bool has_count = call->count == 3;
    int64_t most = 1;
    struct key key = call_key(call, 1);
    if (call->count > 3) {
        reply_error(call->reply, ERROR_SYNTAX);
        return;
    }
    if ((has_count && !popping_parse_count(call, &most)) || !call_find(call, &key, TYPE_ZSET))
        return;
    struct zset_span span = span_at(&key, end, most);
    if (call_postpone(call, 3 * span.count))
        return;
    zset_reply_walk(call, has_count ? zset_listing(call, true) : LISTING_FLAT,
                    zset_walk(key.entry, span, end == HIGHEST));
    if (span.count > 0)
        take(call, &key, end, span);
}

static void blocking_pop(struct call *call, enum end end)
{
    struct block block = {.first_key = 1, .key_count = call->count - 2, .type = TYPE_ZSET};
    struct key key;
    if (!call_timeout_in_seconds(call, call->count - 1, &block.timeout_ms) ||
        !popping_find_first(call, block, &key))
        return;
    struct zset_span span = span_at(&key, end, 1);
    struct element element = zset_at(key.entry, span.first);
    reply_array(call->reply, 3);
    reply_bulk(call->reply, key.name);
    zset_reply_element(call, LISTING_FLAT, &element);
    take(call, &key, end, span);
}

void zmpop_command(struct call *call)
{
    struct multiple_pop asked;
    struct key key;
    if (!popping_parse_multiple(call, TYPE_ZSET, "min", "max", &asked) ||
        !popping_find_first(call, asked.wanted, &key))
        return;
    enum end end = asked.takes_last ? HIGHEST : LOWEST;
    struct zset_span span = span_at(&key, end, asked.most);
    if (call_postpone(call, 3 * span.count))
        return;
    reply_array(call->reply, 2);
    reply_bulk(call->reply, key.name);
    zset_reply_walk(call, LISTING_PAIRS, zset_walk(key.entry, span, end == HIGHEST));
    take(call, &key, end, span);
}

void zpopmin_command(struct call *call)
{
    pop(call, LOWEST);
}

void zpopmax_command(struct call *call)
{
    pop(call, HIGHEST);
}

void bzpopmin_command(struct call *call)
{
    blocking_pop(call, LOWEST);
}

void bzpopmax_command(struct call *call)
{
    blocking_pop(call, HIGHEST);
}
