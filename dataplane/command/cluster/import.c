/* The target's part in a move. What it is sent is logged as SET, RESTORE and DEL, so its AOF and
 * its replicas need know nothing of moves. */
#include "dataplane/command/cluster/moving.h"
#include "dataplane/command/cluster/transit.h"
#include "dataplane/command/keys/keys.h"
#include "dataplane/command/replication/wait.h"
#include "store/rdb/key.h"
#include "store/rdb/payload.h"
#include "store/string.h"

enum { WORK_OF_KEY = 16 };

void receive_command(struct call *call)
{
    uint64_t ticket;
    if (!moving_read_ticket(call, &ticket))
        return;
    if (moving_arrival(call->worker->map, ticket)) {
        call->client->is_mover = call->client->no_evict = true;
        reply_integer(call->reply, (int64_t)call->worker->server->flush_count);
    } else if (!transit_awaits_map(call)) {
        reply_integer(call->reply, -1);
    }
}

void confirm_command(struct call *call)
{
    uint64_t ticket;
    if (!moving_read_ticket(call, &ticket))
        return;
    bool knows = !moving_arrival(call->worker->map, ticket);
    if (knows || !transit_awaits_map(call))
        reply_integer(call->reply, knows);
}

/* NULL, having replied, if it won't do. */
static struct entry *read_payload(struct call *call, const struct slice *args)
{
    struct rdb_reader reader = {.rest = args[PUT_VALUE],
                                .pacer = call_pacer(call),
                                .expansion_limit_bytes = call_string_limit(call)};
    struct entry *entry = rdb_payload_is_intact(reader.rest, reader.pacer)
                              ? rdb_payload_read(&reader, &call->access, args[PUT_NAME])
                              : NULL;
    if (entry &&
        (args[PUT_ACTIVE_TIMES].size == 0 || rdb_apply_active_times(entry, args[PUT_ACTIVE_TIMES])))
        return entry;
    if (entry)
        garbage_add_entry(call->access.garbage, entry);
    reply_error(call->reply, "ERR the value of '%.*s' is damaged: %s",
                SLICE_PRINT(args[PUT_NAME], 128),
                reader.error ? reader.error : "its checksum, version or active times are wrong");
    return NULL;
}

static void log_key(struct call *call, const struct entry *entry, size_t first)
{
    const struct slice *args = &call->args[first];
    bool is_string = entry->type == TYPE_STRING, is_timed = entry_deadline(entry) != NO_DEADLINE;
    call_begin_effect(call, !is_string ? 6 : is_timed ? 5 : 3);
    call_effect_arg(call, is_string ? SLICE("SET") : SLICE("RESTORE"));
    call_effect_arg(call, args[PUT_NAME]);
    if (is_string) {
        call_effect_shared_arg(call, string_get(entry), string_blob(entry));
    } else {
        call_effect_arg(call, args[PUT_DEADLINE_MS]);
        call_effect_shared_arg(call, args[PUT_VALUE],
                               request_blob(call->request, first + PUT_VALUE));
        call_effect_arg(call, SLICE("REPLACE"));
        call_effect_arg(call, SLICE("ABSTTL"));
    }
    if (is_string && is_timed) {
        call_effect_arg(call, SLICE("PXAT"));
        call_effect_arg(call, args[PUT_DEADLINE_MS]);
    }
}

/* NULL, having replied, if it won't do. */
static struct entry *read_entry(struct call *call, size_t first, int64_t deadline_ms)
{
    const struct slice *args = &call->args[first];
    if (slice_is(args[PUT_FORM], PUT_FORM_STRING))
        return string_new(call->heap, args[PUT_NAME], args[PUT_VALUE],
                          request_blob(call->request, first + PUT_VALUE), deadline_ms);
    if (!slice_is(args[PUT_FORM], PUT_FORM_DUMP)) {
        reply_error(call->reply, ERROR_SYNTAX);
        return NULL;
    }
    struct entry *entry = read_payload(call, args);
    return entry ? entry_with_deadline(call->heap, entry, deadline_ms) : NULL;
}

/* The key whose arguments begin at `first`. False if it has replied. */
static bool put_key(struct call *call, struct key *key, size_t first)
{
    if (slice_is(call->args[first + PUT_FORM], PUT_FORM_GONE)) {
        if (keyspace_peek(&call->access, key)) {
            call_delete(call, key, EVENT(SILENT, "del"));
            CALL_EFFECT(call, SLICE("DEL"), key->name);
        }
        return true;
    }
    int64_t deadline_ms, idle_s, frequency;
    if (!call_integer_within(call, first + PUT_DEADLINE_MS, 0, INT64_MAX, &deadline_ms) ||
        !call_integer_within(call, first + PUT_IDLE_S, -1, INT64_MAX, &idle_s) ||
        !call_integer_within(call, first + PUT_FREQUENCY, -1, UINT8_MAX, &frequency))
        return false;
    struct entry *entry = read_entry(call, first, deadline_ms);
    if (!entry)
        return false;
    keyspace_peek(&call->access, key);
    keyspace_put(&call->access, key, entry);
    keys_restore_usage(call, key, idle_s, frequency);
    log_key(call, entry, first);
    call_changed(call, key, EVENT(SILENT, "restore"));
    return true;
}

/* Parks unless it has come to the end. False if it has replied. */
static bool put_slice(struct call *call, struct slot_batch batch, uint64_t *done_count)
{
    uint64_t map_version = call->worker->map_version;
    size_t work = 0;
    for (size_t first; (first = PUT_FIRST_KEY + *done_count * PUT_ARGS_PER_KEY) < call->count;
         ++*done_count) {
        struct key key = key_of(call->args[first + PUT_NAME], 0);
        if (!batch_has(batch, key.slot))
            return call_fail(call, "ERR '%.*s' is not in the batch", SLICE_PRINT(key.name, 128));
        /* A large value has a slice to itself, so that it keeps only one latch from others. */
        size_t cost = WORK_OF_KEY + call->args[first + PUT_VALUE].size / 16;
        if ((work > 0 && work + cost > WORK_PER_SLICE) || call_postpone(call, cost) ||
            !moving_enter(call, key.partition, map_version)) {
            moving_park(call, work > 0);
            return true;
        }
        if (!put_key(call, &key, first))
            return false;
        work += cost;
    }
    return true;
}

/* It does a slice and parks, so that each is admitted as any write is. */
void put_command(struct call *call)
{
    struct progress *progress = &call->client->progress;
    struct slot_batch batch;
    call->database = 0;
    if ((call->count - PUT_FIRST_KEY) % PUT_ARGS_PER_KEY != 0)
        call_reject_arity(call);
    else if (moving_find_arrival(call, &batch) && put_slice(call, batch, &progress->count) &&
             !call->parked)
        reply_ok(call->reply);
    if (!call->parked)
        *progress = (struct progress){0};
}

/* The source is holding the batch by now, so a later flush may be taken to follow the move. */
void seal_command(struct call *call)
{
    struct slot_batch batch;
    int64_t flush_count;
    if (!moving_find_arrival(call, &batch) || !call_integer(call, 3, &flush_count))
        return;
    if ((uint64_t)flush_count != call->worker->server->flush_count) {
        reply_error(call->reply, "ERR it was flushed during the copy");
        return;
    }
    /* A replica that has this has also what others deleted from these slots, such as a sweep. */
    call->omits |= RECORD_NOT_FOR_AOF;
    CALL_EFFECT(call, SLICE("PING"));
    reply_ok(call->reply);
}

void settle_command(struct call *call)
{
    struct worker *worker = call->worker;
    struct quorum quorum = {0};
    int64_t syncs;
    if (!call_integer(call, 2, &quorum.replicas) || !call_integer_within(call, 3, 0, 1, &syncs))
        return;
    /* Under `always` each reply has waited for its sync, and under `no` there may never be one. */
    quorum.needs_own_sync = syncs && worker->settings.appendfsync == FSYNC_EVERYSEC &&
                            worker->server->channel->shared->status.aof.state == AOF_ON;
    call_await_quorum(call, quorum, 0);
}
