#include "dataplane/command/eviction.h"

#include "base/allocate.h"
#include "dataplane/command/pause.h"
#include "dataplane/command/upkeep_call.h"
#include "store/eviction/reserve.h"
#include "store/eviction/soft_share.h"
#include "store/eviction/tidying.h"

enum {
    /* In keys looked at or blocks freed: some tens of microseconds. */
    SLICE_EFFORT = 512,
    DELETION_EFFORT = 4,
    SOFT_EFFORT = 12,
    LOOK_INTERVAL_US = 10 * 1000,
    /* The room that is kept ahead of need. */
    HEADROOM_SHARES = 256,
    HEADROOM_LIMIT_BYTES = 4 * 1024 * 1024,
};

struct eviction {
    bool is_behind; /* The last slice ahead of need ended with more to do. */
    bool is_tidying;
    uint64_t writes_seen, settings_seen;
    uint64_t next_look_us;
    /* When the limit has been lowered, or a larger store loaded, writers needn't wait until it is
     * met. Each has only to bring the store below this, which is where the last one left it. */
    int64_t grace_bytes;
    struct tidying tidying;
    struct soft_share soft_share;
    struct call call;
};

void eviction_open(struct worker *worker)
{
    struct eviction *eviction = worker->eviction = allocate_zeroed(sizeof *eviction);
    eviction->tidying.first_partition = worker->shard_start;
    eviction->tidying.end_partition = worker->shard_start + worker->shard_size;
    call_open(&eviction->call, worker);
    eviction->call.mode = CALL_FOR_UPKEEP;
}

void eviction_close(struct worker *worker)
{
    call_close(&worker->eviction->call);
    free(worker->eviction);
}

static bool has_policy(const struct worker *worker)
{
    return worker->evictor.usage.order != ORDER_NONE;
}

/* A large value that lives on only in a slow client's output is that client's to answer for. */
static int64_t data_bytes(const struct worker *worker)
{
    return heap_used_bytes(&worker->heap) - arena_lent_bytes(worker->heap.arena);
}

/* The limit, less what is being saved up. */
static int64_t target_bytes(const struct worker *worker)
{
    int64_t limit_bytes = settings_memory_limit(&worker->settings);
    if (limit_bytes < 0 || limit_bytes == INT64_MAX)
        return limit_bytes;
    return limit_bytes -
           (has_policy(worker) ? reserve_bytes(worker->server->store, limit_bytes) : 0);
}

static bool may_evict(struct worker *worker)
{
    return channel_settings_version(worker->server->channel) == worker->settings_version &&
           upkeep_may_delete(worker);
}

static void evict(struct call *call, struct key *victim, bool for_writer)
{
    struct worker *worker = call->worker;
    /* Asked again under the latch, so that nothing slips past a pause or a change of policy. */
    if (!may_evict(worker)) {
        access_end(&call->access);
        return;
    }
    upkeep_begin_call(call);
    if (keyspace_is_expired(&call->access, victim->entry)) {
        call_delete(call, victim, EVENT(EXPIRED, "expired"));
    } else {
        if (sampler_wants(&worker->sampler, victim))
            sampler_send(worker, SAMPLE_EVICTED, victim, victim->entry);
        call_delete(call, victim, EVENT(EVICTED, "evicted"));
        counter_add(&worker->counters->evicted_keys_by_writers, for_writer);
    }
    call_finish(call);
}

/* A pause or a failed disk may last, and the command is better refused than kept waiting. */
static bool needs_last_resort(struct worker *worker)
{
    return data_bytes(worker) > worker->settings.maxmemory && !pause_holds_writes(worker) &&
           !journal_error(&worker->journal);
}

/* False if it isn't their turn or, as a last resort, if there are none. */
static bool try_soft_entries(struct call *call, bool last_resort, int64_t *budget)
{
    struct worker *worker = call->worker;
    const struct store *store = call->access.store;
    struct soft_share *share = &worker->eviction->soft_share;
    struct soft_victim victim;
    if (likely(!store_has_had_soft(store)) ||
        !(last_resort ? needs_last_resort(worker) && soft_share_find_any(share, store, &victim)
                      : soft_share_takes_turn(share, store, &worker->random, &victim)))
        return false;
    *budget -= SOFT_EFFORT;
    if (!may_evict(worker) || !access_try_alone(&call->access, victim.partition))
        return true;
    upkeep_begin_call(call);
    counter_add(
        &worker->counters->cache_soft_evictions,
        soft_evict(&call->access, victim.partition, victim.shelf, last_resort, &worker->random));
    call_finish(call);
    return true;
}

/* One slice of bringing the store down to `goal_bytes`. */
static enum room evict_slice(struct worker *worker, int64_t goal_bytes, bool for_writer)
{
    struct call *call = &worker->eviction->call;
    for (int64_t budget = SLICE_EFFORT;; budget -= DELETION_EFFORT) {
        /* These may take a whole snapshot to come free, so they are waited for only when nothing
         * else can go. Read before the garbage, which they become. */
        bool has_flushed = call->access.store->flushed_count > 0;
        /* Read first. Pairs with garbage_collect(). */
        bool is_freeing =
            atomic_load_explicit(&call->access.store->garbage_count, memory_order_acquire) > 0;
        /* So that other cores don't evict for what this one has freed. */
        heap_report(&worker->heap);
        if (data_bytes(worker) <= goal_bytes)
            return ROOM_GRANTED;
        /* What was deleted is as good as free, so wait for it. */
        if (is_freeing && (garbage_is_empty(&worker->garbage) || budget <= 0))
            return ROOM_COMING;
        if (is_freeing) {
            garbage_collect(&worker->garbage, SLICE_EFFORT / 4);
            budget -= SLICE_EFFORT / 4;
            continue;
        }
        if (has_policy(worker) && (!may_evict(worker) || budget <= 0))
            return ROOM_COMING;
        if (has_policy(worker) && try_soft_entries(call, false, &budget))
            continue;
        struct key victim;
        enum choice choice = evictor_choose(&worker->evictor, &call->access, &victim, &budget);
        if (choice == CHOICE_MADE)
            evict(call, &victim, for_writer);
        else if (choice == CHOICE_IMPOSSIBLE && !try_soft_entries(call, true, &budget))
            return has_flushed ? ROOM_COMING : ROOM_DENIED;
        else if (budget <= 0)
            return ROOM_COMING;
    }
}

/* After anything that may have put the store far over the limit through no writer's fault. */
static void renew_grace(struct worker *worker)
{
    struct eviction *eviction = worker->eviction;
    if (unlikely(eviction->settings_seen != worker->settings_version || worker->loading)) {
        eviction->settings_seen = worker->loading ? 0 : worker->settings_version;
        eviction->grace_bytes = INT64_MAX;
        eviction->next_look_us = 0;
    }
}

/* True if the store is lower than it has been since the grace began. */
static bool note_progress(struct worker *worker, enum room room)
{
    struct eviction *eviction = worker->eviction;
    int64_t bytes = room == ROOM_COMING ? data_bytes(worker) : 0;
    bool is_lower = bytes < eviction->grace_bytes;
    eviction->grace_bytes = LESSER(eviction->grace_bytes, bytes);
    return is_lower;
}

enum room eviction_make_room(struct worker *worker)
{
    /* A replica holds what its primary does. In the other two cases the write won't run. */
    if (worker_is_replica(worker) ||
        (has_policy(worker) && (pause_holds_writes(worker) || journal_error(&worker->journal))))
        return ROOM_GRANTED;
    renew_grace(worker);
    uint64_t evicted = counter_get(&worker->counters->evicted_keys);
    enum room room = evict_slice(worker, target_bytes(worker), true);
    bool has_evicted = counter_get(&worker->counters->evicted_keys) != evicted;
    if (note_progress(worker, room) && room == ROOM_COMING && has_evicted)
        return ROOM_GRANTED;
    /* Saving up is no reason to refuse. */
    if (room == ROOM_DENIED && data_bytes(worker) <= settings_memory_limit(&worker->settings))
        return ROOM_GRANTED;
    counter_add(&worker->counters->parked_for_memory, room == ROOM_COMING);
    return room;
}

static void evict_ahead(struct worker *worker)
{
    struct eviction *eviction = worker->eviction;
    uint64_t writes = counter_get(&worker->counters->total_writes_applied);
    bool is_writing = writes != eviction->writes_seen || eviction->is_behind;
    eviction->writes_seen = writes;
    eviction->is_behind = false;
    renew_grace(worker);
    if (!is_writing && worker->now_us < eviction->next_look_us)
        return;
    eviction->next_look_us = worker->now_us + LOOK_INTERVAL_US;
    worker->memory_limit_bytes = target_bytes(worker);
    int64_t headroom_bytes =
        LESSER(worker->settings.maxmemory / HEADROOM_SHARES, (int64_t)HEADROOM_LIMIT_BYTES);
    int64_t goal_bytes = worker->memory_limit_bytes - (is_writing ? headroom_bytes : 0);
    if (data_bytes(worker) <= goal_bytes) {
        eviction->grace_bytes = 0;
    } else if (upkeep_may_delete(worker)) {
        enum room room = evict_slice(worker, goal_bytes, false);
        note_progress(worker, room);
        /* There is no hurrying what another core is freeing. */
        eviction->is_behind =
            room == ROOM_COMING &&
            (worker->server->store->garbage_count + worker->server->store->flushed_count == 0 ||
             !garbage_is_empty(&worker->garbage));
    }
}

void eviction_run(struct worker *worker)
{
    struct eviction *eviction = worker->eviction;
    if (has_policy(worker))
        evict_ahead(worker);
    if (unlikely(tidying_is_due(&eviction->tidying, &worker->evictor, worker->server->store)))
        eviction->is_tidying = tidying_run(&eviction->tidying, &eviction->call.access) &&
                               eviction->tidying.is_under_way;
}

bool eviction_is_busy(const struct worker *worker)
{
    return (worker->eviction->is_behind && has_policy(worker)) || worker->eviction->is_tidying;
}
