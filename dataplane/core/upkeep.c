#include "dataplane/core/upkeep.h"

#include "dataplane/client/tracking.h"
#include "dataplane/command/cache/big.h"
#include "dataplane/command/cache/hot.h"
#include "dataplane/command/eviction.h"
#include "dataplane/command/pause.h"
#include "dataplane/command/upkeep_call.h"

enum {
    FREED_PER_SLICE = 512,
    PARTITIONS_PER_SLICE = 64,
    CLIENTS_PER_SLICE = 64,
    SWEEP_INTERVAL_US = 10 * 1000,
    /* How late a sleeping core may be for a deadline that another core has set in its shard. */
    SLEEPING_SWEEP_INTERVAL_MS = 100,
    PATROL_INTERVAL_US = 500 * 1000,
};

void upkeep_open(struct upkeep *upkeep, struct worker *worker)
{
    call_open(&upkeep->call, worker);
    upkeep->call.mode = CALL_FOR_UPKEEP;
    eviction_open(worker);
    hot_keys_open(worker);
    big_keys_open(worker);
}

void upkeep_close(struct upkeep *upkeep)
{
    eviction_close(upkeep->call.worker);
    hot_keys_close(upkeep->call.worker);
    big_keys_close(upkeep->call.worker);
    call_close(&upkeep->call);
}

/* A partition that is busy is left for the next sweep. */
static bool tend(struct upkeep *upkeep, unsigned partition, bool expires)
{
    struct call *call = &upkeep->call;
    if (!access_try_alone(&call->access, partition))
        return false;
    upkeep_begin_call(call);
    keyspace_tend(&call->access, partition, expires && !pause_holds_writes(call->worker));
    call_finish(call);
    return true;
}

static void end_sweep(struct upkeep *upkeep)
{
    struct worker *worker = upkeep->call.worker;
    upkeep->next_sweep_us = worker->now_us + (upkeep->found_work ? 0 : SWEEP_INTERVAL_US);
    int64_t wait_ms =
        LESSER(upkeep->soonest_ms - upkeep->sweep_began_ms, (int64_t)SLEEPING_SWEEP_INTERVAL_MS);
    upkeep->next_deadline_us = worker->now_us + (uint64_t)GREATER(wait_ms + 1, (int64_t)0) * 1000;
    upkeep->cursor = 0;
    upkeep->found_work = false;
    heap_reclaim(&worker->heap);
    heap_report(&worker->heap);
}

static void sweep(struct upkeep *upkeep)
{
    struct worker *worker = upkeep->call.worker;
    const struct server *server = worker->server;
    if (upkeep->cursor == 0) {
        upkeep->sweep_began_ms = worker_unix_ms(worker);
        upkeep->soonest_ms = NO_BOUND;
        upkeep->commands_at_sweep = counter_get(&worker->counters->total_commands_processed);
    }
    bool tended = false;
    for (unsigned looked = 0;
         looked < PARTITIONS_PER_SLICE && upkeep->cursor < worker->shard_size && !tended;
         looked++) {
        unsigned number = worker->shard_start + upkeep->cursor++;
        const struct partition *partition = &server->store->partitions[number];
        int64_t soonest_ms = partition_soonest_ms(partition);
        bool expires = soonest_ms < upkeep->sweep_began_ms && upkeep_may_delete(worker);
        tended = (expires || partition_is_resizing(partition)) && tend(upkeep, number, expires);
        upkeep->soonest_ms = LESSER(upkeep->soonest_ms, soonest_ms);
    }
    upkeep->found_work |= tended;
    if (upkeep->cursor == worker->shard_size)
        end_sweep(upkeep);
}

static void patrol(struct upkeep *upkeep)
{
    struct worker *worker = upkeep->call.worker;
    /* With no timeout and nobody over a soft limit, 100,000 idle clients needn't be visited. */
    if (!worker->patrolled && (worker->settings.timeout_s > 0 || worker->has_laggards)) {
        worker->patrolled = worker->clients.next;
        worker->has_laggards = false;
    }
    for (unsigned i = 0;
         i < CLIENTS_PER_SLICE && worker->patrolled && worker->patrolled != &worker->clients; i++) {
        client_inspect(CONTAINER_OF(worker->patrolled, struct client, link));
        worker->patrolled = worker->patrolled->next;
    }
    if (!worker->patrolled || worker->patrolled == &worker->clients) {
        worker->patrolled = NULL;
        upkeep->next_patrol_us = worker->now_us + PATROL_INTERVAL_US;
    }
}

void upkeep_run(struct upkeep *upkeep)
{
    struct worker *worker = upkeep->call.worker;
    if (unlikely(!garbage_is_empty(&worker->garbage)))
        garbage_collect(&worker->garbage, FREED_PER_SLICE);
    eviction_run(worker);
    int64_t tracked_limit = worker->settings.tracking_table_max_keys;
    if (unlikely(worker->server->tracked_key_count > tracked_limit) && tracked_limit > 0 &&
        !mail_is_congested(worker))
        tracking_trim(worker);
    if (unlikely(worker->now_us >= upkeep->next_sweep_us))
        sweep(upkeep);
    if (unlikely(worker->now_us >= upkeep->next_patrol_us || worker->patrolled))
        patrol(upkeep);
    if (unlikely(worker->now_us >= soft_sweep_next_us(&upkeep->soft_sweep, worker)))
        soft_sweep_run(&upkeep->soft_sweep, &upkeep->call);
    if (unlikely(worker->now_us >= worker->hot_keys->period_ends_us))
        hot_keys_begin_period(worker);
    if (unlikely(big_keys_need_upkeep(worker)))
        big_keys_tend(&upkeep->call);
    if (unlikely(worker->ledger.limit_bytes > 0))
        ledger_enforce(worker);
    if (unlikely(worker->settings.start.is_clustered))
        parting_run(&upkeep->parting, &upkeep->call);
}

static uint64_t next_for_store_us(const struct upkeep *upkeep)
{
    const struct worker *worker = upkeep->call.worker;
    if (!garbage_is_empty(&worker->garbage) || worker->now_us >= upkeep->next_sweep_us ||
        worker->patrolled || eviction_is_busy(worker))
        return 0;
    if (upkeep->commands_at_sweep != counter_get(&worker->counters->total_commands_processed))
        return upkeep->next_sweep_us;
    return GREATER(upkeep->next_sweep_us, upkeep->next_deadline_us);
}

uint64_t upkeep_next_us(const struct upkeep *upkeep)
{
    const struct worker *worker = upkeep->call.worker;
    if (worker->settings.start.is_clustered && parting_has_work(&upkeep->parting, worker))
        return 0;
    return LESSER(next_for_store_us(upkeep), LESSER(soft_sweep_next_us(&upkeep->soft_sweep, worker),
                                                    worker->big_keys->next_us));
}
