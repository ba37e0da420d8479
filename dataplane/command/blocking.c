#include "dataplane/command/blocking.h"

#include <math.h>

#include "base/allocate.h"
#include "dataplane/client/tracking.h"
#include "dataplane/client/waiter.h"
#include "dataplane/command/acl/users.h"
#include "dataplane/command/cluster/route.h"
#include "dataplane/command/observe/observe.h"
#include "dataplane/command/saving.h"
#include "dataplane/command/tracking.h"

static bool check_timeout(struct call *call, int64_t timeout_ms)
{
    if (timeout_ms < 0)
        return call_fail(call, "ERR timeout is negative");
    return timeout_ms <= INT64_MAX - call_now_ms(call) ||
           call_fail(call, "ERR timeout is out of range");
}

bool call_timeout_in_seconds(struct call *call, size_t position, int64_t *timeout_ms)
{
    long double seconds;
    if (!number_parse_long_double(call->args[position], &seconds))
        return call_fail(call, "ERR timeout is not a float or out of range");
    long double ms = ceill(seconds * 1000);
    if (ms > (long double)INT64_MAX)
        return call_fail(call, "ERR timeout is out of range");
    *timeout_ms = ms < 0 ? -1 : (int64_t)ms;
    return check_timeout(call, *timeout_ms);
}

bool call_timeout_in_ms(struct call *call, size_t position, int64_t *timeout_ms)
{
    if (!number_parse_integer(call->args[position], timeout_ms))
        return call_fail(call, "ERR timeout is not an integer or out of range");
    return check_timeout(call, *timeout_ms);
}

bool call_may_block(const struct call *call)
{
    return call->mode == CALL_FOR_WAITER || (call->mode == CALL_ALONE && !call->client->is_loader);
}

bool call_can_see(const struct call *call, const struct key *key)
{
    return call->mode != CALL_FOR_WAITER || access_covers(&call->access, key->partition);
}

void call_block(struct call *call, struct block block)
{
    if (call->mode == CALL_FOR_WAITER) {
        call->blocked_again = true;
        call->line_is_held_up = block.holds_up_line;
        return;
    }
    struct waiter *waiter = waiter_new(call->client, block.key_count, block.timeout_ms);
    waiter->command = call->command;
    waiter->request = request_copy(
        block.args ? &(struct request){.count = call->count, .args = (struct slice *)block.args}
                   : call->request);
    waiter->database = (uint8_t)call->database;
    waiter->type = block.type;
    waiter->wakes_on_loss = block.wakes_on_loss;
    if (block.reply_on_timeout)
        waiter->reply_on_timeout = block.reply_on_timeout;
    waiter->destination = block.destination;
    struct tracker *tracker = call_tracker(call);
    waiter->tracker = tracker ? tracker_hold(tracker) : NULL;
    slowlog_describe_caller(call->client, &waiter->caller);
    waiter->is_muted = call->reply != &call->client->reply;
    for (size_t i = 0; i < block.key_count; i++) {
        struct key key = call_key(call, block.first_key + i);
        waiter_join(waiter, &key);
    }
}

/* The name is a copy, since the key may be gone by the time that it is looked at. */
struct ready_key {
    unsigned database;
    struct slice name;
};

static size_t ready_count(const struct call *call)
{
    return call->ready_keys.size / sizeof(struct ready_key);
}

static struct ready_key ready_at(const struct call *call, size_t i)
{
    return ((const struct ready_key *)call->ready_keys.data)[i];
}

void call_note_ready(struct call *call, unsigned database, struct slice name)
{
    /* A repeat does no harm, so only the usual one is looked for. */
    size_t count = ready_count(call);
    if (count > call->next_ready && ready_at(call, count - 1).database == database &&
        slice_equal(ready_at(call, count - 1).name, name))
        return;
    struct ready_key ready = {database,
                              {memcpy(allocate(name.size), name.data, name.size), name.size}};
    buffer_append(&call->ready_keys, &ready, sizeof ready);
}

struct waking {
    struct call *call;
    unsigned database;
};

static void wake(void *context, struct slice name)
{
    const struct waking *waking = context;
    call_note_ready(waking->call, waking->database, name);
}

void call_note_all_ready(struct call *call, unsigned partition, unsigned database)
{
    waiter_each_name(call->worker, partition, database, wake, &(struct waking){call, database});
}

static void rerun(struct call *call, struct waiter *waiter)
{
    if (unlikely(call->worker->settings.start.is_clustered) &&
        !route_keeps_waiter(call->worker, waiter->command, waiter->request)) {
        waiter_put_back(waiter);
        return;
    }
    enum waiter_standing standing = users_judge_waiter(call->worker, waiter);
    call->blocked_again = standing == WAITER_USER_GONE;
    if (standing == WAITER_PERMITTED) {
        enum call_mode mode = call->mode;
        call->mode = CALL_FOR_WAITER;
        call_invoke(call, (struct invocation){waiter->command, waiter->request, &waiter->reply,
                                              waiter->database});
        if (waiter->tracker && !call->blocked_again)
            call_track_for(call, waiter->tracker);
        call->mode = mode;
    }
    if (call->blocked_again) {
        waiter_put_back(waiter);
    } else {
        mail_chain(&call->served, &waiter->mail);
        waiter_finish(call->worker, waiter);
    }
}

static void serve_key(struct call *call, struct key *key)
{
    struct line_walk walk;
    if (!line_walk_begin(&walk, call->worker, key))
        return;
    for (call->line_is_held_up = false; !call->line_is_held_up;) {
        int needed;
        struct waiter *waiter =
            line_walk_claim(&walk, keyspace_peek(&call->access, key), &call->access, &needed);
        /* With nobody claimed, since it may wait. A write that could get here has the token. */
        if (needed >= 0)
            access_enter(&call->access, (unsigned)needed);
        else if (walk.obstacle)
            saving_wait_for(call, walk.obstacle);
        else if (waiter)
            rerun(call, waiter);
        else
            break;
        call_pace(call, 16);
    }
    line_walk_end(&walk);
}

void call_serve_waiters(struct call *call)
{
    struct invocation outer = call_invocation(call);
    while (call->next_ready < ready_count(call)) {
        struct ready_key ready = ready_at(call, call->next_ready++);
        struct key key = key_of(ready.name, ready.database);
        serve_key(call, &key);
        free((char *)ready.name.data);
    }
    call->next_ready = 0;
    buffer_free(&call->ready_keys);
    if (outer.request)
        call_resume(call, outer);
    else
        call->request = NULL;
}
