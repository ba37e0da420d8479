#include "dataplane/command/change.h"

#include "dataplane/client/departure.h"
#include "dataplane/client/pubsub.h"
#include "dataplane/client/tracking.h"
#include "dataplane/client/transaction.h"
#include "dataplane/client/waiter.h"
#include "dataplane/command/blocking.h"
#include "dataplane/command/cache/big.h"
#include "dataplane/command/saving.h"
#include "dataplane/command/tracking.h"
#include "store/value.h"

static struct call *call_of(struct access *access)
{
    return CONTAINER_OF(access, struct call, access);
}

static void publish(struct worker *worker, const char *space, unsigned database,
                    struct slice suffix, struct slice payload)
{
    struct buffer channel = {0};
    buffer_printf(&channel, "__%s@%u__:", space, database);
    buffer_append(&channel, suffix.data, suffix.size);
    pubsub_publish(worker, TOPIC_CHANNEL, buffer_slice(&channel), payload, NULL);
    buffer_free(&channel);
}

void call_notify(struct call *call, const struct key *key, struct event event)
{
    struct worker *worker = call->worker;
    unsigned wanted = worker->settings.notify_keyspace_events;
    if (!(wanted & event.class) ||
        worker->server->topic_counts[TOPIC_CHANNEL] + worker->server->topic_counts[TOPIC_PATTERN] ==
            0)
        return;
    if (wanted & NOTIFY_KEYSPACE)
        publish(worker, "keyspace", key->database, key->name, slice_of(event.name));
    if (wanted & NOTIFY_KEYEVENT)
        publish(worker, "keyevent", key->database, slice_of(event.name), key->name);
}

static COLD void tell_the_interested(struct call *call, const struct key *key, struct event event)
{
    departure_note_change(call->worker, key);
    if (event.class != EVENT_EXPIRED && !event.incidental)
        watch_note_change(call->worker, key);
    if (!event.incidental)
        tracking_invalidate(call->worker, key->name, key->partition,
                            event.class == EVENT_EXPIRED ? 0 : call_writer(call));
    /* Bookkeeping, such as an XACK, has nothing for a waiter. */
    if (!(event.incidental && event.class == EVENT_SILENT) && waiter_any_for(call->worker, key))
        call_note_ready(call, key->database, key->name);
}

static void key_changed(struct access *access, const struct key *key, struct event event)
{
    struct call *call = call_of(access);
    if (unlikely(event.class == EVENT_EXPIRED)) {
        WORKER_COUNT(call->worker, expired_keys);
        counter_add(&call->worker->counters->expired_keys_on_access, call->mode != CALL_FOR_UPKEEP);
        call_effect_of_expiry(call, key);
    } else if (unlikely(event.class == EVENT_EVICTED)) {
        WORKER_COUNT(call->worker, evicted_keys);
        call_effect_of_expiry(call, key);
    } else {
        call->changed = true;
        call_count_changes(call, 1);
    }
    big_keys_note_change(call, key);
    if (sampler_wants(&call->worker->sampler, key) && event.class != EVENT_EVICTED) {
        bool is_gone = !key->entry || value_is_empty(key->entry);
        sampler_send(call->worker, is_gone ? SAMPLE_REMOVED : SAMPLE_WRITTEN, key,
                     is_gone ? NULL : key->entry);
    }
    /* Whoever joined did so under this latch, so no ordering is needed here. */
    if (unlikely(atomic_load_explicit(&access->store->partitions[key->partition].interested,
                                      memory_order_relaxed)))
        tell_the_interested(call, key, event);
    if (unlikely(tracking_has_prefixes(call->worker->server)) && !event.incidental)
        call_note_broadcast(call, key->name);
    if (unlikely(call->worker->settings.notify_keyspace_events))
        call_notify(call, key, event);
}

static void key_created(struct access *access, const struct key *key)
{
    struct call *call = call_of(access);
    call->created = key->entry;
    if (unlikely(call->worker->settings.notify_keyspace_events) && !call->worker->loading)
        call_notify(call, key, EVENT(NEW, "new"));
}

static void field_expired(struct access *access, const struct key *key, struct slice name)
{
    struct call *call = call_of(access);
    WORKER_COUNT(call->worker, expired_subkeys);
    call_effect_of_field_expiry(call, key, name);
}

static void lease_ended(struct access *access, const struct key *key)
{
    struct call *call = call_of(access);
    if (waiter_any_for(call->worker, key))
        call_note_ready(call, key->database, key->name);
}

static void database_replaced(struct access *access, unsigned database)
{
    struct call *call = call_of(access);
    call->replaced_database = true;
    call->worker->server->flush_count++;
    sampler_send_flush(call->worker, database);
    for (unsigned partition = 0; partition < PARTITION_COUNT; partition++) {
        if (access->store->partitions[partition].interested == 0)
            continue;
        watch_note_replacement(call->worker, access, partition, database);
        call_note_all_ready(call, partition, database);
    }
}

static void pace(struct access *access, size_t work)
{
    call_pace(call_of(access), work);
}

static void wait_for_latch(struct access *access)
{
    call_wait_a_moment(call_of(access));
}

static int64_t read_clock_ms(struct access *access)
{
    return worker_unix_ms(call_of(access)->worker);
}

const struct access_hooks change_hooks = {.changed = key_changed,
                                          .created = key_created,
                                          .field_expired = field_expired,
                                          .replaced = database_replaced,
                                          .lease_ended = lease_ended,
                                          .wait = wait_for_latch,
                                          .pace = pace,
                                          .read_clock_ms = read_clock_ms,
                                          .save = saving_save,
                                          .await_snapshot = saving_await};
