#include "tools/bench/replies.h"

#include "base/log.h"
#include "tools/bench/router.h"

static COLD void note_wrong_reply(struct load *load, struct slice reply)
{
    if (load->results.errors++ == 0)
        log_error("%s: wrong reply: %.*s", load->phase.label, SLICE_PRINT(reply, 400));
}

/* To the user's own commands, any reply will do that isn't an error. */
static NOINLINE struct slice frame_replies(struct load *load, struct connection *connection,
                                           struct slice bytes)
{
    while (connection->answered < connection->sent) {
        struct slice start = bytes;
        enum framing_status status = framing_feed(&connection->framing, &bytes);
        if (unlikely(status == FRAMING_NOT_RESP))
            load_fail(load, connection->pool, "the server sent something that isn't RESP: %.*s",
                      SLICE_PRINT(start, 200));
        if (status == FRAMING_INCOMPLETE || status == FRAMING_NOT_RESP)
            break;
        if (unlikely(status == FRAMING_ERROR_REPLY))
            note_wrong_reply(load, (struct slice){start.data, start.size - bytes.size});
        connection->answered++;
    }
    return bytes;
}

static NOINLINE struct slice match_replayed(struct load *load, struct connection *connection,
                                            struct slice bytes)
{
    for (; connection->answered < connection->sent; connection->answered++) {
        if (replay_match_reply(load->phase.replay, connection->index, connection->answered, &bytes))
            continue;
        struct slice reply = {bytes.data, reply_size(bytes)};
        if (reply.size == 0)
            break;
        note_wrong_reply(load, reply);
        slice_advance(&bytes, reply.size);
    }
    return bytes;
}

/* Takes a reply that isn't the expected one, and returns its size: 0 if it isn't all there. */
static NOINLINE size_t take_other_reply(struct load *load, struct connection *connection,
                                        struct slice bytes)
{
    struct slice reply = {bytes.data, reply_size(bytes)};
    if (reply.size == 0)
        return 0;
    struct request *request = &connection->requests[connection->answered++];
    if (load->options->skips_fill && request->verb == VERB_GET &&
        slice_equal(reply, SLICE("$-1\r\n")))
        load->results.misses++;
    else if (!load->router || !router_follow(load->router, connection->pool, request, reply))
        note_wrong_reply(load, reply);
    return reply.size;
}

static struct slice match_replies(struct load *load, struct connection *connection,
                                  struct slice bytes)
{
    for (size_t size = 1; size > 0 && connection->answered < connection->sent;
         slice_advance(&bytes, size)) {
        connection->answered += requests_match(connection->requests + connection->answered,
                                               connection->sent - connection->answered,
                                               load->phase.workload->values, &bytes);
        if (likely(connection->answered == connection->sent))
            break;
        size = take_other_reply(load, connection, bytes);
    }
    return bytes;
}

static void count_replies(struct load *load, uint64_t due_ns, unsigned count)
{
    load->results.requests += count;
    histogram_add(&load->results.latency, load->now_ns - due_ns, count);
}

static void finish_pipeline(struct load *load, struct connection *connection)
{
    load->busy--;
    if (unlikely(load->phase.reconnect) &&
        (connection->served += connection->sent) >= load->phase.reconnect)
        pool_replace(load, connection);
    else
        pool_put_idle(connection);
}

/* Checks the replies that `bytes` begin with, and returns what must wait for more. */
static struct slice check_replies(struct load *load, struct connection *connection,
                                  struct slice bytes)
{
    unsigned first = connection->answered;
    bytes = unlikely(load->phase.replay)   ? match_replayed(load, connection, bytes)
            : load->phase.workload->custom ? frame_replies(load, connection, bytes)
                                           : match_replies(load, connection, bytes);
    if (likely(!load->router)) {
        count_replies(load, connection->due_ns, connection->answered - first);
    } else {
        for (unsigned i = first; i < connection->answered; i++) {
            if (likely(!connection->requests[i].is_uncounted))
                count_replies(load, connection->requests[i].due_ns, 1);
        }
    }
    if (connection->answered == connection->sent) {
        finish_pipeline(load, connection);
        if (unlikely(bytes.size > 0))
            pool_receive(load, connection, bytes);
    }
    return bytes;
}

static void receive_rest(struct load *load, struct connection *connection, struct slice bytes)
{
    struct buffer *partial = &connection->partial;
    buffer_append(partial, bytes.data, bytes.size);
    bytes = check_replies(load, connection, buffer_slice(partial));
    if (bytes.size < partial->size)
        memmove(partial->data, bytes.data, bytes.size);
    partial->size = bytes.size;
    connection->has_partial = bytes.size > 0;
}

static NOINLINE void receive_any(struct load *load, struct connection *connection,
                                 struct slice bytes)
{
    if (unlikely(connection->state != CONNECTION_BUSY)) {
        pool_receive(load, connection, bytes);
    } else if (unlikely(connection->has_partial)) {
        receive_rest(load, connection, bytes);
    } else if (unlikely((bytes = check_replies(load, connection, bytes)).size > 0)) {
        buffer_append(&connection->partial, bytes.data, bytes.size);
        connection->has_partial = true;
    }
}

/* The usual case: the right reply to a lone request, and nothing else. If false, it did nothing. */
static bool receive_lone_reply(struct load *load, struct connection *connection, struct slice bytes)
{
    if (!load->plain_values || connection->state != CONNECTION_BUSY || connection->sent != 1 ||
        connection->has_partial ||
        !requests_match(connection->requests, 1, load->plain_values, &bytes) || bytes.size > 0)
        return false;
    count_replies(load, connection->due_ns, 1);
    load->busy--;
    pool_put_idle(connection);
    return true;
}

__attribute__((flatten)) void replies_receive(struct load *load, const struct arrival *arrivals,
                                              size_t count)
{
    load->has_received |= count > 0;
    for (const struct arrival *arrival = arrivals; arrival < arrivals + count; arrival++) {
        if (!receive_lone_reply(load, arrival->connection, arrival->bytes))
            receive_any(load, arrival->connection, arrival->bytes);
    }
}
