/* Admits and latches the usual command in a few tests: one key, an ordinary client, and a core with
 * nothing out of the way going on. It refuses nothing and parks nothing. In any doubt it leaves the
 * command, untouched, to call_admit() and dispatch.c's run(), which it must otherwise equal. So a
 * rule that is added there needs a doubt here, or in string/quick_get.h if it bears on a read after
 * latching. tests/sim/shortcut_test.c compares the two ways. */
#pragma once

#include "dataplane/command/cluster/route.h"
#include "dataplane/command/eviction.h"
#include "dataplane/command/pause.h"
#include "dataplane/command/saving.h"

static ALWAYS_INLINE bool shortcut_suits_command(const struct command *command)
{
    return !(command->flags & ~(WRITE | READONLY | DENYOOM | FAST | DISCARDS)) &&
           command->keys.last == command->keys.first &&
           !((uintptr_t)command->key_count_at | (uintptr_t)command->find_keys |
             (uintptr_t)command->needs_token | (uintptr_t)command->more_flags);
}

static ALWAYS_INLINE bool shortcut_suits_client(const struct client *client)
{
    return client->authenticated &&
           !(client->parks | client->replies | client->is_restricted | client->is_loader |
             client->no_touch) &&
           !((uintptr_t)client->transaction | (uintptr_t)client->subscriptions);
}

static ALWAYS_INLINE bool shortcut_suits_core(const struct client *client, const struct key *key)
{
    const struct worker *worker = client->worker;
    return !worker->loading && !worker->congested_cores &&
           (likely(!worker->has_rules) ||
            (!worker->has_role_rules &&
             (!client->is_routed || route_is_plainly_here(client, key))));
}

/* Under the latch, which is where the log's readers have to be asked for. */
static ALWAYS_INLINE bool shortcut_admits_write(struct call *call,
                                                const struct partition *partition)
{
    struct worker *worker = call->worker;
    struct journal *journal = &worker->journal;
    call->logging = journal_readers(journal);
    return !(worker->awaits_compaction | worker->settings.snapshots.stops_writes) &&
           !eviction_may_be_needed(worker) && !saving_concerns(call) &&
           !atomic_load_explicit(&partition->interested, memory_order_relaxed) &&
           (!call->logging || (!journal_error(journal) && journal_admits(journal)));
}

/* If it is true, the call is ready for its handler. */
static ALWAYS_INLINE bool shortcut_begin(struct call *call)
{
    const struct key *key = call->first_key;
    struct access *access = &call->access;
    if (unlikely(!key || !shortcut_suits_command(call->command) ||
                 !shortcut_suits_client(call->client) || !shortcut_suits_core(call->client, key)))
        return false;
    bool writes = call->command->flags & WRITE;
    call->flags = call->command->flags;
    call->logging = call->parked = false;
    call->map_version = call->worker->map_version;
    call->omits = 0;
    call->work = 0;
    access->leaves_idle = access->ignores_deadlines = access->leaves_expired = false;
    if (unlikely(!access_try_one(access, key->partition, writes)))
        return false;
    if (likely(!pause_may_be_on(call->worker->server)) &&
        (writes ? likely(shortcut_admits_write(call, &access->store->partitions[key->partition]))
                : !(call->flags & DENYOOM)))
        return true;
    access_end(access);
    return false;
}
