#include "dataplane/command/load/replay.h"

#include <inttypes.h>

#include "base/words.h"
#include "dataplane/channel/load.h"

enum {
    ERROR_QUOTE_LIMIT = 256,
    ARGS_QUOTED = 12,
    ARG_QUOTE_LIMIT = 64,
};

static bool is_down_to_data(struct slice error)
{
    static const char *const beginnings[] = {
        "WRONGTYPE ",
        "BUSYKEY ",
        "BUSYGROUP ",
        "NOGROUP ",
        "INVALIDOBJ ",
        "ERR no such key",
        "ERR index out of range",
        "ERR value is not an integer or out of range",
        "ERR value is not a valid float",
        "ERR hash value is not ",
        "ERR increment or decrement would overflow",
        "ERR increment would produce NaN",
        "ERR resulting score is not a number",
        "ERR One or more scores can't be converted",
        "ERR could not decode requested zset member",
        "ERR The stream has exhausted the last possible ID",
        "ERR The ID specified in XADD is equal or smaller",
        "ERR The ID specified in XSETID is smaller",
        "ERR The entries_added specified in XSETID is smaller",
        "ERR The XGROUP subcommand requires the key to exist",
        "ERR item exists",
        "ERR not found",
        "Not found",
        "Cuckoo filter was not found",
        "Maximum expansions reached",
        "Couldn't load chunk!",
    };
    for (size_t i = 0; i < LENGTH(beginnings); i++) {
        size_t size = strlen(beginnings[i]);
        if (error.size >= size && memcmp(error.data, beginnings[i], size) == 0)
            return true;
    }
    return false;
}

static void describe(const struct call *call, struct slice error, struct buffer *out)
{
    for (size_t i = 0; i < LESSER(call->count, (size_t)ARGS_QUOTED); i++) {
        buffer_printf(out, "%s", i > 0 ? " " : "");
        words_quote_start(out, call->args[i], ARG_QUOTE_LIMIT);
    }
    buffer_printf(out, "%s%s: %.*s", call->count > ARGS_QUOTED ? " ..." : "",
                  call->mode == CALL_IN_TRANSACTION ? " (in a transaction)" : "",
                  SLICE_PRINT(error, ERROR_QUOTE_LIMIT));
}

static COLD void judge_error(struct call *call)
{
    struct worker *worker = call->worker;
    struct client *client = call->client;
    char bytes[ERROR_QUOTE_LIMIT + 1] = "";
    queue_peek(call->reply->queue, 0, bytes, LESSER(call->reply->queue->size, sizeof bytes - 1));
    /* Otherwise it is one element of a script's reply. */
    if (bytes[0] != '-' || client->has_failed)
        return;
    struct slice error = {bytes + 1, strcspn(bytes + 1, "\r\n")};
    struct buffer text = {0};
    client->has_failed = client->is_primary || !is_down_to_data(error);
    if (client->has_failed) {
        if (client->is_primary)
            buffer_printf(&text, "%c",
                          is_down_to_data(error) ? PRIMARY_DRIFTED : PRIMARY_UNSUPPORTED);
        else
            buffer_printf(&text, "%c%" PRIu64 " ", LOAD_FAILED_COMMAND, worker->replayed_count);
        describe(call, error, &text);
        buffer_printf(&text, "\n");
        queue_append(client->reply.queue, text.data, text.size);
        client_close_after_replies(client);
    } else {
        if (counter_get(&worker->counters->unexpected_error_replies) == 0) {
            describe(call, error, &text);
            worker_log(worker, LOG_WARNING,
                       "a replayed command failed, and unexpected_error_replies counts such: %s",
                       text.data);
        }
        WORKER_COUNT(worker, unexpected_error_replies);
    }
    buffer_free(&text);
}

void replay_judge(struct call *call)
{
    if (unlikely(call->reply->failed))
        judge_error(call);
    call->reply->failed = false;
    queue_drop(call->reply->queue, call->reply->queue->size);
}
