/* Deletes the keys of slots that a node doesn't serve: before they arrive, or after they leave. */
#include "dataplane/command/cluster/moving.h"

enum {
    WORK_OF_DELETING = 16,
    /* Then it replies, so that its caller can tell a long job from a dead node. */
    SLICES_PER_REPLY = 256,
};

struct sweep {
    struct call *call;
    struct slot_batch slots;
    unsigned standings; /* A bit for each that it deletes. */
    uint64_t map_version;
    struct buffer doomed; /* Entries. */
    size_t work;
};

static bool wants_slot(const struct sweep *sweep, unsigned slot)
{
    return batch_has(sweep->slots, slot) &&
           sweep->standings >> sweep->call->worker->map->standings[slot] & 1;
}

static bool wants_partition(const struct sweep *sweep, unsigned partition)
{
    for (unsigned i = 0; i < PARTITION_SLOTS; i++) {
        if (wants_slot(sweep, partition * PARTITION_SLOTS + i))
            return true;
    }
    return false;
}

static void consider(void *context, struct entry *entry)
{
    struct sweep *sweep = context;
    if (wants_slot(sweep, slot_of(entry_key(entry))))
        buffer_append(&sweep->doomed, &entry, sizeof entry);
    sweep->work += 4;
}

/* The name lies within the entry, so the deletion comes last. */
static void remove_entry(struct call *call, struct entry *entry)
{
    struct key key = key_of(entry_key(entry), 0);
    key.entry = entry;
    CALL_EFFECT(call, SLICE("DEL"), key.name);
    call_delete(call, &key, EVENT(SILENT, "del"));
}

/* The cursor is a partition, above a cursor within it. False if it can't be latched. */
static bool advance(struct sweep *sweep, uint64_t *cursor)
{
    struct call *call = sweep->call;
    unsigned partition = (unsigned)(*cursor >> 32);
    uint32_t position = 0;
    sweep->doomed.size = 0;
    if (wants_partition(sweep, partition)) {
        if (!moving_enter(call, partition, sweep->map_version))
            return false;
        position = index_scan_scattered(&call->access.store->partitions[partition].keysets[0].index,
                                        (uint32_t)*cursor, consider, sweep);
    }
    struct entry **doomed = (struct entry **)sweep->doomed.data;
    size_t count = sweep->doomed.size / sizeof *doomed;
    for (size_t i = 0; i < count; i++)
        remove_entry(call, doomed[i]);
    sweep->work += 4 + count * WORK_OF_DELETING;
    *cursor = (uint64_t)(partition + (position == 0)) << 32 | position;
    return true;
}

/* The command's last argument is the cursor. */
static void run_slice(struct call *call, struct slot_batch slots, unsigned standings)
{
    struct progress *progress = &call->client->progress;
    struct sweep sweep = {call, slots, standings, call->worker->map_version};
    uint64_t start = (uint64_t)(slots.first / PARTITION_SLOTS) << 32,
             end = (uint64_t)(slots.last / PARTITION_SLOTS + 1) << 32;
    int64_t given;
    if (!call_integer_within(call, call->count - 1, 0, INT64_MAX, &given))
        return;
    call->database = 0;
    progress->cursor = GREATER(progress->cursor, GREATER((uint64_t)given, start));
    while (progress->cursor < end && sweep.work < WORK_PER_SLICE &&
           advance(&sweep, &progress->cursor))
        continue;
    buffer_free(&sweep.doomed);
    progress->count += sweep.work > 0;
    if (progress->cursor < end && progress->count < SLICES_PER_REPLY) {
        moving_park(call, sweep.work > 0);
        return;
    }
    reply_integer(call->reply, progress->cursor < end ? (int64_t)progress->cursor : 0);
    *progress = (struct progress){0};
}

void clear_command(struct call *call)
{
    struct slot_batch batch;
    if (moving_find_arrival(call, &batch))
        run_slice(call, batch, 1U << SLOT_ARRIVING);
}

void sweep_command(struct call *call)
{
    int64_t first, last;
    if (moving_is_from_control(call) && call_integer_within(call, 2, 0, SLOT_COUNT - 1, &first) &&
        call_integer_within(call, 3, first, SLOT_COUNT - 1, &last))
        run_slice(call, (struct slot_batch){.first = (uint16_t)first, .last = (uint16_t)last},
                  1U << SLOT_ELSEWHERE | 1U << SLOT_HANDED_OVER);
}
