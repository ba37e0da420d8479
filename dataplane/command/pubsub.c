/* The pub/sub commands. */
#include "dataplane/client/pubsub.h"

#include "base/glob.h"
#include "dataplane/command/help.h"

static enum topic_kind kind_of(const struct call *call)
{
    unsigned flags = call->command->flags;
    return flags & ON_PATTERNS         ? TOPIC_PATTERN
           : flags & ON_SHARD_CHANNELS ? TOPIC_SHARD
                                       : TOPIC_CHANNEL;
}

/* `name` has no data when there was nothing to unsubscribe from. A confirmation is a push, so
 * CLIENT REPLY OFF doesn't mute it. */
static void confirm(void *context, struct slice name)
{
    struct call *call = context;
    struct client *client = call->client;
    struct reply *reply = &client->reply;
    if (call->mode == CALL_ALONE)
        client_release_pushes(client);
    reply_push(reply, 3);
    reply_text(reply, call->command->name);
    if (name.data)
        reply_bulk(reply, name);
    else
        reply_null(reply);
    reply_integer(reply, (int64_t)(kind_of(call) == TOPIC_SHARD
                                       ? pubsub_count(client, TOPIC_SHARD)
                                       : pubsub_count(client, TOPIC_CHANNEL) +
                                             pubsub_count(client, TOPIC_PATTERN)));
}

static void subscribe(struct call *call)
{
    enum topic_kind kind = kind_of(call);
    if (kind == TOPIC_SHARD && call->mode != CALL_ALONE) {
        reply_error(call->reply, "ERR SSUBSCRIBE isn't allowed for a DENY BLOCKING client");
        return;
    }
    for (size_t position = 1; position < call->count; position++) {
        pubsub_subscribe(call->client, kind, call->args[position]);
        confirm(call, call->args[position]);
        call_pace(call, 16);
    }
}

static void unsubscribe(struct call *call)
{
    enum topic_kind kind = kind_of(call);
    /* Messages are delivered as it leaves, and must not land within a transaction's reply. */
    client_wait(call->client, WAIT_RUNNING);
    for (size_t position = 1; position < call->count; position++) {
        pubsub_unsubscribe(call->client, kind, call->args[position]);
        confirm(call, call->args[position]);
        call_pace(call, 16);
    }
    if (call->count == 1 && pubsub_count(call->client, kind) == 0)
        confirm(call, (struct slice){0});
    else if (call->count == 1)
        pubsub_unsubscribe_all(call->client, kind, confirm, call);
}

static void publish(struct call *call)
{
    enum topic_kind kind = kind_of(call);
    if (call->command->flags & BROADCASTS && call->worker->settings.start.is_clustered) {
        /* Replicas hear of it as any other node does, and so not from the log. */
        if (!call->client->is_loader) {
            broadcast_send(call->worker, call->args[1], call->args[2]);
            call->client->has_broadcast = true;
        }
    } else if (unlikely(call->logging) && !(call->omits & RECORD_NOT_FOR_REPLICAS) &&
               journal_readers(&call->worker->journal) & LOG_REPLICAS) {
        uint8_t omits = call->script_omits;
        call->script_omits |= RECORD_NOT_FOR_AOF;
        call_effect_as_sent(call);
        call->script_omits = omits;
    }
    reply_integer(call->reply,
                  (int64_t)pubsub_publish(call->worker, kind, call->args[1], call->args[2],
                                          request_blob(call->request, 2)));
}

static void deliver_from_node(struct call *call)
{
    if (!call->worker->settings.start.is_clustered) {
        reply_error(call->reply, "ERR This instance has cluster support disabled");
        return;
    }
    pubsub_publish(call->worker, TOPIC_CHANNEL, call->args[1], call->args[2],
                   request_blob(call->request, 2));
    reply_ok(call->reply);
}

struct listing {
    struct call *call;
    size_t count;
};

static void list_channel(void *context, struct slice name)
{
    struct listing *listing = context;
    const struct call *call = listing->call;
    if (call->count == 3 && !glob_match(call->args[2], name))
        return;
    reply_bulk(call->reply, name);
    listing->count++;
}

static void channels(struct call *call)
{
    if (call->count > 3) {
        call_reject_extra_args(call);
        return;
    }
    struct listing listing = {call, 0};
    struct chunk *deferred = reply_defer(call->reply);
    pubsub_each_name(call->worker, kind_of(call), list_channel, &listing);
    reply_finish_array(call->reply, deferred, listing.count);
}

static void numsub(struct call *call)
{
    enum topic_kind kind = kind_of(call);
    reply_array(call->reply, 2 * (call->count - 2));
    for (size_t position = 2; position < call->count; position++) {
        reply_bulk(call->reply, call->args[position]);
        reply_integer(call->reply,
                      (int64_t)pubsub_subscriber_count(call->worker, kind, call->args[position]));
        call_pace(call, 4);
    }
}

static void numpat(struct call *call)
{
    reply_integer(call->reply, call->worker->server->topic_counts[TOPIC_PATTERN]);
}

#define ANY_TIME (PUBSUB | LOADING | STALE)
#define LEAVING (ANY_TIME | NOSCRIPT | WHILE_SUBSCRIBED)
#define JOINING (LEAVING | SUBSCRIBES)

// clang-format off
static const struct command pubsub_subcommands[] = {
    {"pubsub|channels", channels, -2, NO_KEYS, ANY_TIME, 0,
     "[pattern]", "Lists the channels that have subscribers."},
    {"pubsub|numpat", numpat, 2, NO_KEYS, ANY_TIME, 0,
     "", "Counts the patterns that have subscribers."},
    {"pubsub|numsub", numsub, -2, NO_KEYS, ANY_TIME, 0,
     "[channel ...]", "Counts channels' subscribers."},
    {"pubsub|shardchannels", channels, -2, NO_KEYS, ANY_TIME | ON_SHARD_CHANNELS, 0,
     "[pattern]", "Lists the shard channels that have subscribers."},
    {"pubsub|shardnumsub", numsub, -2, NO_KEYS, ANY_TIME | ON_SHARD_CHANNELS, 0,
     "[channel ...]", "Counts shard channels' subscribers."},
    HELP_ROW("pubsub", 0),
    {0},
};

const struct command pubsub_commands[] = {
    {"psubscribe", subscribe, -2, NO_KEYS, JOINING | ON_PATTERNS, 0,
     "pattern [pattern ...]", "Listens to the channels that match."},
    {"publish", publish, 3, NO_KEYS, ANY_TIME | FAST | PROPAGATES | BROADCASTS, 0,
     "channel message", "Sends a message, and counts who gets it."},
    {"pubsub", NULL, -2, .summary = "Describes channels and their subscribers.",
     .subcommands = pubsub_subcommands},
    {"punsubscribe", unsubscribe, -1, NO_KEYS, LEAVING | ON_PATTERNS, 0,
     "[pattern ...]", "Stops listening to some patterns, or all."},
    {"spublish", publish, 3, ONE_KEY, ANY_TIME | FAST | PROPAGATES | ON_SHARD_CHANNELS, 0,
     "channel message", "Sends a message to a shard channel."},
    {"ssubscribe", subscribe, -2, KEYS(1, -1, 1), JOINING | ON_SHARD_CHANNELS, 0,
     "channel [channel ...]", "Listens to shard channels."},
    {"subscribe", subscribe, -2, NO_KEYS, JOINING, 0,
     "channel [channel ...]", "Listens to channels."},
    {"sunsubscribe", unsubscribe, -1, KEYS(1, -1, 1), LEAVING | ON_SHARD_CHANNELS, 0,
     "[channel ...]", "Stops listening to some shard channels, or all."},
    {"unsubscribe", unsubscribe, -1, NO_KEYS, LEAVING, 0,
     "[channel ...]", "Stops listening to some channels, or all."},
    {0},
};

const struct command bus_commands[] = {
    {"shunt.publish", deliver_from_node, 3, NO_KEYS,
     ADMIN | PRIVILEGED | NOSCRIPT | LOADING | STALE | ALLOW_BUSY, ACL_PUBSUB,
     "channel message", "Gives this node's subscribers what was published on another."},
    {0},
};
// clang-format on
