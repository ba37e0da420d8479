/* Answers the usual GET without making a call of it, in half the instructions. Like shortcut.h,
 * whose doubts it shares, it leaves anything else untouched: a client or a core that is out of the
 * ordinary, and a value that is large, expired or no string. tests/sim/shortcut_test.c compares it
 * with get_command() and all that surrounds that. */
#pragma once

#include "dataplane/command/cache/hot.h"
#include "dataplane/command/shortcut.h"
#include "dataplane/command/string/handlers.h"

static ALWAYS_INLINE bool quick_get_suits(const struct client *client, const struct key *key)
{
    const struct worker *worker = client->worker;
    return key->database == client->database && shortcut_suits_client(client) && !client->tracker &&
           shortcut_suits_core(client, key) && !observe_is_monitored(worker) &&
           !sampler_wants(&worker->sampler, key);
}

/* Under the key's latch. */
static ALWAYS_INLINE bool quick_get_reply(struct access *access, struct client *client,
                                          const struct key *key)
{
    struct worker *worker = client->worker;
    if (pause_may_be_on(worker->server) || unlikely(worker->settings.appendfsync == FSYNC_ALWAYS) ||
        (unlikely(client->is_routed) &&
         (client->is_asking || worker->has_transit || route_is_stale(worker, worker->map_version))))
        return false;
    PREEMPTION_POINT();
    struct entry *entry =
        index_find(&store_keyset(access->store, key)->index, key->name, key->hash);
    if (unlikely(!entry)) {
        if (worker->settings.notify_keyspace_events & EVENT_MISS)
            return false;
        WORKER_COUNT(worker, keyspace_misses);
        reply_null(&client->reply);
        return true;
    }
    if (unlikely(entry->type != TYPE_STRING || entry_has_object(entry)) ||
        (entry->flags & ENTRY_HAS_DEADLINE && entry_deadline(entry) < worker_unix_ms(worker)))
        return false;
    usage_note(access->usage, entry);
    WORKER_COUNT(worker, keyspace_hits);
    reply_bulk(&client->reply, entry_value_slice(entry));
    return true;
}

/* If this is false it has done nothing. */
static ALWAYS_INLINE bool quick_get(struct call *call, struct client *client,
                                    const struct request *request, const struct command *command,
                                    const struct key *key)
{
    if (command->run != get_command || unlikely(request->blobs || !quick_get_suits(client, key)))
        return false;
    struct worker *worker = client->worker;
    struct command_stats *stats = stats_of(worker, command);
    bool picked = observe_picks(worker, stats);
    uint64_t began_us = unlikely(picked) ? observe_clock_us(worker) : 0;
    if (unlikely(!access_begin_glance(&call->access, key->partition)))
        return false;
    bool replied = quick_get_reply(&call->access, client, key);
    access_end_glance(&call->access, key->partition);
    if (unlikely(!replied))
        return false;

    client->last_command = command;
    counter_add(&stats->calls, 1);
    if (unlikely(picked || worker->commands_to_hot_sample == 1)) {
        /* The slow log and the hot keys learn of a command from its call. */
        call_resume(call, (struct invocation){command, request, &client->reply, client->database});
        call->client = client;
    }
    hot_keys_note_command(call);
    if (unlikely(picked))
        observe_duration(call, stats, began_us, true);
    else
        stats->untimed++;
    return true;
}
