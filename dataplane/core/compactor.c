#include "dataplane/core/compactor.h"

#include "base/allocate.h"
#include "store/memory/evacuation.h"

enum {
    WORK_PER_SLICE_OF_WALK = 512,
    PARTITION_WORK = 16,
    LOOK_INTERVAL_US = 1000,
    /* Unless the pass is urgent, a core that has clients to serve leaves this between slices. */
    SLICE_GAP_US = 200,
    PASS_GAP_US = 100 * 1000,
    RESIDUE_LASTS_US = 60 * 1000 * 1000,
    /* Moving large blocks leaves gaps that only later passes fill. */
    FRUITLESS_PASSES_AT_LIMIT = 8,
};

/* In thousandths of `maxmemory`. Together they keep occupied memory within 1.06 times it. */
enum {
    URGENT_WASTE = 20,
    WRITERS_START = 5,
    WRITERS_GROWTH = 15,
    COPIES_GROWTH = 20,
    MOST_RESIDENT = 1000 + URGENT_WASTE + WRITERS_START + WRITERS_GROWTH + COPIES_GROWTH,
};

struct plan {
    struct evacuation evacuation;
    struct memory_census before;
    size_t occupied_bytes;
    uint64_t changes;
    bool is_purge;
};

void compactor_open(struct compactor *compactor, struct worker *worker)
{
    *compactor = (struct compactor){.mover = {.heap = &worker->heap}};
    access_init(&compactor->access, &worker->garbage, NULL);
}

void compactor_close(struct compactor *compactor)
{
    mover_drop(&compactor->mover);
    free(compactor->plan);
}

static size_t share_of(size_t limit_bytes, size_t thousandths)
{
    return limit_bytes / 1000 * thousandths;
}

static size_t occupied_bytes(const struct worker *worker)
{
    return arena_occupied_bytes(worker->heap.arena);
}

static void wake_all(struct worker *worker)
{
    for (unsigned core = 0; core < worker->server->core_count; core++) {
        if (core != worker->index)
            worker_wake(worker, core);
    }
}

/* Deciding. */

static bool is_over_limit(const struct worker *worker)
{
    return worker->settings.maxmemory > 0 &&
           occupied_bytes(worker) > (size_t)worker->settings.maxmemory;
}

/* How much waste calls for a pass now. */
static size_t tolerated_bytes(const struct worker *worker)
{
    const struct settings *settings = &worker->settings;
    const struct server *server = worker->server;
    if (!settings->compaction.is_on)
        return SIZE_MAX;
    if (is_over_limit(worker))
        return GREATER(share_of((size_t)settings->maxmemory, URGENT_WASTE), CHUNK_BYTES);
    if (worker->now_us < server->compaction.ended_us + PASS_GAP_US ||
        server->store->garbage_count > 0)
        return SIZE_MAX;
    size_t used = (size_t)GREATER(heap_used_bytes(&worker->heap), (int64_t)0);
    return GREATER(used / 100 * (size_t)settings->compaction.waste_percent,
                   (size_t)settings->compaction.ignored_bytes);
}

static bool is_pass_needed(const struct worker *worker)
{
    const struct compaction *shared = &worker->server->compaction;
    size_t tolerated = tolerated_bytes(worker);
    if (tolerated == SIZE_MAX ||
        (int64_t)occupied_bytes(worker) - heap_used_bytes(&worker->heap) < (int64_t)tolerated)
        return false;
    bool is_moving = is_over_limit(worker) && shared->residue_bytes > 0 &&
                     channel_changes(worker->server->channel) != shared->changes_at_end;
    uint64_t lasts_us = is_moving ? PASS_GAP_US : RESIDUE_LASTS_US;
    size_t residue = worker->now_us < shared->ended_us + lasts_us ? shared->residue_bytes : 0;
    return memory_census(worker->heap.slabs).waste_bytes >= residue + tolerated;
}

/* `progress` is in thousandths. */
static void allow(struct compaction *shared, size_t progress)
{
    if (shared->limit_bytes == 0)
        return;
    size_t allowed = shared->base_bytes + share_of(shared->limit_bytes, WRITERS_START) +
                     share_of(shared->limit_bytes, WRITERS_GROWTH) / 1000 * progress;
    /* In whole chunks, so that this line is seldom written. */
    allowed = allowed / CHUNK_BYTES * CHUNK_BYTES;
    if (allowed > shared->allowed_bytes)
        shared->allowed_bytes = allowed;
}

static void begin_planning(struct compactor *compactor, struct worker *worker)
{
    struct compaction *shared = &worker->server->compaction;
    struct plan *plan = compactor->plan = allocate(sizeof *plan);
    plan->is_purge = atomic_exchange(&shared->is_purge_wanted, false);
    plan->before = memory_census(worker->heap.slabs);

    plan->occupied_bytes = occupied_bytes(worker);
    plan->changes = channel_changes(worker->server->channel);

    /* What writers were allowed during one pass is no ground for allowing them more in the next. */
    size_t limit = (size_t)worker->settings.maxmemory, base = plan->occupied_bytes;
    if (limit == shared->limit_bytes && worker->now_us < shared->ended_us + PASS_GAP_US)
        base = LESSER(base, shared->next_base_bytes);
    shared->limit_bytes = limit;
    shared->base_bytes = GREATER(base, limit + share_of(limit, URGENT_WASTE));
    size_t writers_most = shared->base_bytes + share_of(limit, WRITERS_START + WRITERS_GROWTH);
    size_t growth = GREATER(share_of(limit, COPIES_GROWTH), CHUNK_BYTES);
    shared->copies_limit_bytes = GREATER(plan->occupied_bytes, writers_most) + growth;
    size_t headroom = limit - LESSER(plan->occupied_bytes, limit);
    evacuation_begin(&plan->evacuation, worker->heap.slabs,
                     limit > 0 ? growth + headroom : SIZE_MAX);
    shared->is_urgent = plan->is_purge || is_over_limit(worker);
    shared->ready_cores = shared->finished_cores = shared->finished_partitions = 0;
    shared->moved_bytes = 0;
    allow(shared, 0);
    compactor->stage = COMPACTOR_PLANNING;
}

static void look(struct compactor *compactor, struct worker *worker)
{
    struct compaction *shared = &worker->server->compaction;
    compactor->next_us = worker->now_us + LOOK_INTERVAL_US;
    if (shared->maxmemory_bytes != (size_t)worker->settings.maxmemory)
        shared->maxmemory_bytes = (size_t)worker->settings.maxmemory;
    if (!shared->is_running && (shared->is_purge_wanted || is_pass_needed(worker)) &&
        !atomic_exchange(&shared->is_running, true))
        begin_planning(compactor, worker);
}

/* A pass. Its atomics are sequentially consistent, which also publishes the planner's fields. */

static void join(struct compactor *compactor, struct worker *worker)
{
    struct compaction *shared = &worker->server->compaction;
    compactor->pass = shared->pass;
    compactor->cursor = 0;
    compactor->stage = COMPACTOR_AWAITING_START;
    heap_flush(&worker->heap);
    if (++shared->ready_cores == worker->server->core_count)
        wake_all(worker);
}

static void plan_some(struct compactor *compactor, struct worker *worker)
{
    struct compaction *shared = &worker->server->compaction;
    if (!evacuation_plan(&compactor->plan->evacuation))
        return;
    shared->moving_bytes = compactor->plan->evacuation.moving_bytes;
    shared->pass++;
    wake_all(worker);
    join(compactor, worker);
}

static void report(struct compactor *compactor, struct worker *worker, unsigned partitions)
{
    struct compaction *shared = &worker->server->compaction;
    struct mover *mover = &compactor->mover;
    counter_add(&worker->counters->active_defrag_hits, (int64_t)mover->moved_blocks);
    counter_add(&worker->counters->active_defrag_misses, (int64_t)mover->unmoved_blocks);
    /* Either may be far behind: keys can share a partition, and doomed blocks can be deleted. */
    size_t by_bytes =
        (shared->moved_bytes += mover->moved_bytes) / (shared->moving_bytes / 1000 + 1);
    size_t by_partitions = (shared->finished_partitions += partitions) * 1000 / PARTITION_COUNT;
    allow(shared, LESSER(GREATER(by_bytes, by_partitions), (size_t)1000));
    mover->moved_blocks = mover->moved_bytes = mover->unmoved_blocks = 0;
}

/* False if the slice is over. */
static bool walk_partition(struct compactor *compactor, struct worker *worker)
{
    unsigned number = worker->shard_start + compactor->cursor;
    if (!access_try_alone(&compactor->access, number)) {
        compactor->next_us = worker->now_us + SLICE_GAP_US / 10;
        return false;
    }
    bool is_through =
        compact_partition(worker->server->store, number, &compactor->mover, &compactor->bookmark);
    access_end(&compactor->access);
    if (!is_through)
        return false;
    mover_drop(&compactor->mover);
    mover_spend(&compactor->mover, PARTITION_WORK);
    compactor->bookmark = (struct partition_bookmark){0};
    return ++compactor->cursor < worker->shard_size && compactor->mover.budget > 0;
}

static void walk_some(struct compactor *compactor, struct worker *worker)
{
    struct compaction *shared = &worker->server->compaction;
    struct mover *mover = &compactor->mover;
    uint64_t commands = counter_get(&worker->counters->total_commands_processed);
    if (commands != compactor->commands_at_slice && !shared->is_urgent && !is_over_limit(worker))
        compactor->next_us = worker->now_us + SLICE_GAP_US;
    compactor->commands_at_slice = commands;
    if (mover_copy_some(mover))
        return;

    mover->may_grow =
        shared->limit_bytes == 0 || occupied_bytes(worker) < shared->copies_limit_bytes;
    mover->budget = WORK_PER_SLICE_OF_WALK;
    unsigned start = compactor->cursor;
    while (walk_partition(compactor, worker))
        ;
    report(compactor, worker, compactor->cursor - start);
    if (compactor->cursor < worker->shard_size)
        return;
    compactor->stage = compactor->plan ? COMPACTOR_AWAITING_END : COMPACTOR_WATCHING;
    if (++shared->finished_cores == worker->server->core_count)
        wake_all(worker);
}

/* Sees to it that passes which get nowhere neither go on for ever nor hold writers up for ever. */
static void judge(const struct plan *plan, struct worker *worker)
{
    struct compaction *shared = &worker->server->compaction;
    struct memory_census after = memory_census(worker->heap.slabs);
    size_t occupied = occupied_bytes(worker);
    bool has_gained =
        occupied < plan->occupied_bytes || after.waste_bytes < plan->before.waste_bytes;
    shared->changes_at_end = channel_changes(worker->server->channel);
    size_t emptied = after.emptied_bytes - plan->before.emptied_bytes;
    bool was_fruitless = emptied <= plan->evacuation.doomed_bytes / 16 ||
                         (!has_gained && shared->changes_at_end == plan->changes);
    /* With no writes, only a new low ends the count, or passes that go round in a circle would
     * never stop. */
    if ((shared->changes_at_end != plan->changes && !was_fruitless) ||
        (shared->fruitless_passes > 0 && after.waste_bytes < shared->least_waste_bytes))
        shared->fruitless_passes = 0;
    else if (shared->fruitless_passes++ == 0)
        shared->least_waste_bytes = after.waste_bytes;
    bool was_futile = is_over_limit(worker) ? shared->fruitless_passes >= FRUITLESS_PASSES_AT_LIMIT
                                            : was_fruitless;
    if (was_futile)
        shared->fruitless_passes = 0;
    shared->residue_bytes = was_futile ? after.waste_bytes : 0;
    bool is_stuck = !has_gained && LESSER(occupied, plan->occupied_bytes) > shared->allowed_bytes;
    shared->next_base_bytes =
        was_futile
            ? SIZE_MAX
            : shared->base_bytes + (is_stuck ? share_of(shared->limit_bytes, WRITERS_START) : 0);
}

static void end_some(struct compactor *compactor, struct worker *worker)
{
    struct compaction *shared = &worker->server->compaction;
    struct plan *plan = compactor->plan;
    if (!evacuation_end(&plan->evacuation))
        return;
    judge(plan, worker);
    shared->ended_us = worker->now_us;
    shared->allowed_bytes = 0;
    if (plan->is_purge)
        shared->is_release_wanted = true;
    WORKER_COUNT(worker, active_defrag_passes);
    free(plan);
    compactor->plan = NULL;
    compactor->stage = COMPACTOR_WATCHING;
    shared->is_running = false;
    look(compactor, worker);
}

static bool is_awaiting_others(const struct compactor *compactor, const struct worker *worker)
{
    const struct server *server = worker->server;
    if (compactor->stage == COMPACTOR_AWAITING_START)
        return server->compaction.ready_cores < server->core_count;
    return compactor->stage == COMPACTOR_AWAITING_END &&
           server->compaction.finished_cores < server->core_count;
}

static COLD void step(struct compactor *compactor, struct worker *worker)
{
    switch (compactor->stage) {
    case COMPACTOR_WATCHING:
        look(compactor, worker);
        break;
    case COMPACTOR_PLANNING:
        plan_some(compactor, worker);
        break;
    case COMPACTOR_AWAITING_START:
    case COMPACTOR_AWAITING_END:
        compactor->stage += !is_awaiting_others(compactor, worker);
        break;
    case COMPACTOR_WALKING:
        walk_some(compactor, worker);
        break;
    case COMPACTOR_ENDING:
        end_some(compactor, worker);
        break;
    }
}

/* Idle chunks count against the limit too, until release.h's thread has given them back. */
static bool is_release_behind(const struct worker *worker)
{
    const struct arena *arena = worker->heap.arena;
    if (!arena->slabs || worker->settings.maxmemory == 0)
        return false;
    size_t resident = CHUNK_BYTES * (PEEK(arena->slabs->pages.resident_chunks) +
                                     PEEK(arena->fixed_slabs->pages.resident_chunks));
    return resident > share_of((size_t)worker->settings.maxmemory, MOST_RESIDENT) &&
           resident > occupied_bytes(worker) + 2 * CHUNK_BYTES;
}

void compactor_run(struct compactor *compactor, struct worker *worker)
{
    const struct compaction *shared = &worker->server->compaction;
    if (unlikely(shared->pass != compactor->pass))
        join(compactor, worker);
    else if (unlikely(worker->now_us >= compactor->next_us))
        step(compactor, worker);
    size_t allowed = shared->allowed_bytes;
    worker->awaits_compaction =
        (unlikely(allowed) && occupied_bytes(worker) > allowed) || is_release_behind(worker);
}

uint64_t compactor_next_us(const struct compactor *compactor, const struct worker *worker)
{
    const struct compaction *shared = &worker->server->compaction;
    if (shared->pass != compactor->pass)
        return 0;
    bool has_nothing = compactor->stage == COMPACTOR_WATCHING
                           ? !shared->is_purge_wanted || shared->is_running
                           : is_awaiting_others(compactor, worker);
    if (has_nothing)
        return UINT64_MAX;
    return compactor->next_us > worker->now_us ? compactor->next_us : 0;
}
