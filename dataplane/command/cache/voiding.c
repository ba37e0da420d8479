#include "dataplane/command/cache/voiding.h"

#include "dataplane/command/blocking.h"
#include "dataplane/command/key_use.h"
#include "dataplane/command/upkeep_call.h"

enum {
    PARTITIONS_PER_SLICE = 64,
    RETRY_US = 1000,
    /* Deadlines are on the wall clock, which may be set meanwhile. */
    LONGEST_SLEEP_MS = 60 * 1000,
};

static void void_if_written(void *context, size_t position)
{
    struct call *call = context;
    struct key key = call_key(call, position);
    if (soft_has(&call->access, &key) &&
        key_use_of(call->command, call->request, position) & (USE_UPDATE | USE_INSERT | USE_DELETE))
        soft_void(&call->access, &key);
    call_pace(call, 2);
}

void cache_void_written_keys(struct call *call)
{
    /* A waiter's command did this when it was sent. */
    if (!(call->command->flags & USES_LEASE) && call->mode != CALL_FOR_WAITER)
        command_each_key(call->command, call->request, void_if_written, call);
}

void cache_void_all(struct call *call)
{
    for (unsigned database = 0; database < DATABASE_COUNT; database++) {
        soft_void_database(&call->access, database);
        for (unsigned partition = 0; partition < PARTITION_COUNT; partition++) {
            if (call->access.store->partitions[partition].interested > 0)
                call_note_all_ready(call, partition, database);
        }
    }
}

/* Sequentially consistent, as is a partition's `soft_due_ms`: either a pass that is beginning sees
 * the new deadline there, or whoever added it sees the pass's NEVER here. */
static bool bring_forward(struct worker *owner, uint64_t due_us)
{
    for (uint64_t old_us = owner->soft_due_us; due_us < old_us;) {
        if (atomic_compare_exchange_weak(&owner->soft_due_us, &old_us, due_us))
            return true;
    }
    return false;
}

/* An entry lives through its deadline's millisecond. */
static uint64_t due_us_of(const struct worker *worker, int64_t now_ms, int64_t deadline_ms)
{
    int64_t wait_ms = LESSER(deadline_ms - now_ms, (int64_t)LONGEST_SLEEP_MS) + 1;
    return worker->now_us + (uint64_t)GREATER(wait_ms, (int64_t)0) * 1000;
}

void cache_expect_deadline(struct call *call, unsigned partition, int64_t deadline_ms)
{
    struct worker *worker = call->worker;
    unsigned owner = store_owner(call->access.store, partition);
    if (bring_forward(worker->server->workers[owner],
                      due_us_of(worker, call_now_ms(call), deadline_ms)) &&
        owner != worker->index)
        worker_wake(worker, owner);
}

void soft_sweep_run(struct soft_sweep *sweep, struct call *call)
{
    struct worker *worker = call->worker;
    if (sweep->cursor == 0)
        worker->soft_due_us = NEVER;
    int64_t now_ms = worker_unix_ms(worker);
    bool tended = false;
    for (unsigned looked = 0;
         looked < PARTITIONS_PER_SLICE && sweep->cursor < worker->shard_size && !tended; looked++) {
        unsigned number = worker->shard_start + sweep->cursor++;
        const struct partition *partition = &call->access.store->partitions[number];
        if (partition->soft_due_ms < now_ms) {
            if (!access_try_alone(&call->access, number)) {
                bring_forward(worker, worker->now_us + RETRY_US);
                continue;
            }
            upkeep_begin_call(call);
            /* Leases still end while writes are held, but serving a waiter deletes no key. */
            call->access.leaves_expired = !upkeep_may_delete(worker);
            soft_expire_some(&call->access, number);
            call_finish(call);
            call->access.leaves_expired = false;
            tended = true;
        }
        int64_t due_ms = partition->soft_due_ms;
        if (due_ms != NO_BOUND)
            bring_forward(worker, due_us_of(worker, now_ms, due_ms));
    }
    if (sweep->cursor == worker->shard_size)
        sweep->cursor = 0;
}
