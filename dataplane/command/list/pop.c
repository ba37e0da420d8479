/* The commands that take elements from a list's ends, at once or when there are some. */
#include "dataplane/command/list/list.h"
#include "dataplane/command/popping.h"

static bool parse_side(struct call *call, size_t position, enum side *side)
{
    bool is_left = slice_is(call->args[position], "left");
    *side = is_left ? SIDE_HEAD : SIDE_TAIL;
    return is_left || slice_is(call->args[position], "right") || call_fail(call, ERROR_SYNTAX);
}

static struct slice pop_name(enum side side)
{
    return side == SIDE_HEAD ? SLICE("LPOP") : SLICE("RPOP");
}

static void discard(struct call *call, struct key *key, enum side side, size_t count)
{
    deque_trim(&call->access, key, side, count, call_pacer(call));
    call_changed(call, key, EVENT(LIST, side == SIDE_HEAD ? "lpop" : "rpop"));
}

static void take(struct call *call, struct key *key, enum side side, size_t count)
{
    list_reply_elements(call, key->entry, side, 0, count);
    discard(call, key, side, count);
}

static void pop_several(struct call *call, struct key *key, enum side side)
{
    int64_t most;
    if (!popping_parse_count(call, &most) || !call_find(call, key, TYPE_LIST))
        return;
    if (!key->entry) {
        reply_null_array(call->reply);
        return;
    }
    size_t count = LESSER((size_t)most, deque_count(key->entry));
    if (call_postpone(call, count))
        return;
    reply_array(call->reply, count);
    if (count > 0)
        take(call, key, side, count);
}

static void pop(struct call *call, enum side side)
{
    struct key key = call_key(call, 1);
    if (call->count > 3)
        call_reject_arity(call);
    else if (call->count == 3)
        pop_several(call, &key, side);
    else if (!call_find(call, &key, TYPE_LIST))
        return;
    else if (key.entry)
        take(call, &key, side, 1);
    else
        reply_null(call->reply);
}

void lpop_command(struct call *call)
{
    pop(call, SIDE_HEAD);
}

void rpop_command(struct call *call)
{
    pop(call, SIDE_TAIL);
}

static void blocking_pop(struct call *call, enum side side)
{
    struct block wanted = {.first_key = 1, .key_count = call->count - 2, .type = TYPE_LIST};
    struct key key;
    if (!call_timeout_in_seconds(call, call->count - 1, &wanted.timeout_ms) ||
        !popping_find_first(call, wanted, &key))
        return;
    reply_array(call->reply, 2);
    reply_bulk(call->reply, key.name);
    take(call, &key, side, 1);
    CALL_EFFECT(call, pop_name(side), key.name);
}

void blpop_command(struct call *call)
{
    blocking_pop(call, SIDE_HEAD);
}

void brpop_command(struct call *call)
{
    blocking_pop(call, SIDE_TAIL);
}

void lmpop_command(struct call *call)
{
    struct multiple_pop asked;
    struct key key;
    if (!popping_parse_multiple(call, TYPE_LIST, "left", "right", &asked) ||
        !popping_find_first(call, asked.wanted, &key))
        return;
    enum side side = asked.takes_last ? SIDE_TAIL : SIDE_HEAD;
    size_t count = LESSER((size_t)asked.most, deque_count(key.entry));
    if (call_postpone(call, count))
        return;
    reply_array(call->reply, 2);
    reply_bulk(call->reply, key.name);
    reply_array(call->reply, count);
    take(call, &key, side, count);
    char text[INTEGER_TEXT_LIMIT];
    CALL_EFFECT(call, pop_name(side), key.name, number_format_unsigned(text, count));
}

/* Moves an element from a source that has a list. False if the destination is no list. */
static bool move_element(struct call *call, struct key *source, enum side from, enum side to)
{
    struct key other = call_key(call, 2);
    struct key *destination = slice_equal(other.name, source->name) ? source : &other;
    if (destination != source && !call_find(call, destination, TYPE_LIST))
        return false;
    struct deque_reader reader = deque_read(source->entry, from, 0);
    struct item item = deque_next(&reader);
    reply_bulk_shared(call->reply, item.bytes, item.blob);

    char copy[BLOB_SMALLEST];
    if (destination == source && !item.blob)
        item.bytes.data = memcpy(copy, item.bytes.data, item.bytes.size);
    /* The push comes first, so that a list of one that is rotated is never empty. */
    deque_push(&call->access, destination, to, item);
    call_changed(call, destination, EVENT(LIST, to == SIDE_HEAD ? "lpush" : "rpush"));
    discard(call, source, from, 1);
    return true;
}

static void move(struct call *call, enum side from, enum side to)
{
    struct key source = call_key(call, 1);
    if (!call_find(call, &source, TYPE_LIST))
        return;
    if (source.entry)
        move_element(call, &source, from, to);
    else
        reply_null(call->reply);
}

/* True if an element was moved. The timeout is the last argument. */
static bool blocking_move(struct call *call, enum side from, enum side to)
{
    struct block wanted = {.first_key = 1, .key_count = 1, .type = TYPE_LIST, .destination = 2};
    struct key source = call_key(call, 1);
    if (!call_timeout_in_seconds(call, call->count - 1, &wanted.timeout_ms) ||
        !call_find(call, &source, TYPE_LIST))
        return false;
    if (source.entry)
        return move_element(call, &source, from, to);
    if (call_may_block(call))
        call_block(call, wanted);
    else
        reply_null(call->reply);
    return false;
}

void lmove_command(struct call *call)
{
    enum side from, to;
    if (parse_side(call, 3, &from) && parse_side(call, 4, &to))
        move(call, from, to);
}

void blmove_command(struct call *call)
{
    const struct slice *args = call->args;
    enum side from, to;
    if (parse_side(call, 3, &from) && parse_side(call, 4, &to) && blocking_move(call, from, to))
        CALL_EFFECT(call, SLICE("LMOVE"), args[1], args[2], args[3], args[4]);
}

void rpoplpush_command(struct call *call)
{
    move(call, SIDE_TAIL, SIDE_HEAD);
}

void brpoplpush_command(struct call *call)
{
    if (blocking_move(call, SIDE_TAIL, SIDE_HEAD))
        CALL_EFFECT(call, SLICE("RPOPLPUSH"), call->args[1], call->args[2]);
}
