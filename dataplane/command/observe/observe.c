#include "dataplane/command/observe/observe.h"

#include "dataplane/client/waiter.h"
#include "dataplane/command/cache/hot.h"
#include "dataplane/command/cache/voiding.h"
#include "dataplane/command/tracking.h"

/* A call that reports this much is timed whether or not it was picked. */
enum { NOTABLE_WORK = 512 };

bool observe_is_secret(const struct call *call, size_t position)
{
    const char *name = call->command->name;
    const struct slice *args = call->args;
    if (strcmp(name, "auth") == 0)
        return position > 0;
    if (strcmp(name, "acl|setuser") == 0 || strcmp(name, "acl|getuser") == 0 ||
        strcmp(name, "acl|deluser") == 0)
        return position > 1;
    if (strcmp(name, "hello") == 0)
        return position > 2 &&
               (slice_is(args[position - 1], "auth") || slice_is(args[position - 2], "auth"));
    if (strcmp(name, "migrate") == 0)
        return position > 6 &&
               (slice_is(args[position - 1], "auth") || slice_is(args[position - 1], "auth2") ||
                slice_is(args[position - 2], "auth2"));
    if (strcmp(name, "config|set") == 0)
        return position > 2 && (slice_is(args[position - 1], "requirepass") ||
                                slice_is(args[position - 1], "masterauth") ||
                                slice_is(args[position - 1], "cluster-etcd-password") ||
                                slice_is(args[position - 1], "masteruser"));
    /* It carries another command, whose secrets these would be. */
    return position > 3 && strcmp(name, "acl|dryrun") == 0;
}

COLD void observe_duration(struct call *call, struct command_stats *stats, uint64_t began_us,
                           bool was_picked)
{
    struct worker *worker = call->worker;
    uint64_t duration_us = observe_clock_us(worker) - began_us;
    /* A slow one is no sample of the rest: it is counted once, and they wait for the next. */
    bool stands_for_others = was_picked && duration_us < EXACT_TIMING_BELOW_US;
    stats_note_duration(stats, duration_us, 1 + (stands_for_others ? stats->untimed : 0));
    stats->untimed = stands_for_others ? 0 : stats->untimed;

    /* A script's commands show as the script, and a transaction as its commands. */
    if (call->mode == CALL_IN_SCRIPT || call->client->is_loader)
        return;
    if (duration_us >= (uint64_t)worker->settings.slowlog_log_slower_than_us &&
        strcmp(call->command->name, "exec") != 0 && !call->client->waiter) {
        struct buffer caller = {0};
        slowlog_describe_caller(call->client, &caller);
        slowlog_add(call, buffer_slice(&caller), duration_us);
        buffer_free(&caller);
    }
    latency_add(worker, call->command->flags & FAST ? "fast-command" : "command", duration_us);
}

static ALWAYS_INLINE void run_and_log(struct call *call)
{
    call->changed = call->has_own_effects = false;
    cache_before_command(call);
    call->command->run(call);
    if (call->changed) {
        WORKER_COUNT(call->worker, total_writes_applied);
        if (call->logging && !call->has_own_effects)
            call_effect_as_sent(call);
    }
}

/* A waiter's command was counted when it blocked, and is timed when it is served. */
static COLD void run_for_waiter(struct call *call, struct command_stats *stats)
{
    uint64_t began_us = observe_clock_us(call->worker);
    run_and_log(call);
    counter_add(&stats->failed, call->reply->failed);
    uint64_t duration_us = observe_clock_us(call->worker) - began_us;
    if (!call->blocked_again &&
        duration_us >= (uint64_t)call->worker->settings.slowlog_log_slower_than_us)
        slowlog_add(call, buffer_slice(&CONTAINER_OF(call->reply, struct waiter, reply)->caller),
                    duration_us);
}

ALWAYS_INLINE void call_run_handler(struct call *call)
{
    struct worker *worker = call->worker;
    struct command_stats *stats = stats_of(worker, call->command);
    if (unlikely(call->mode == CALL_FOR_WAITER)) {
        run_for_waiter(call, stats);
        return;
    }
    /* A script is shown before its commands, and anything else once it is known not to park. */
    bool is_script = call->command->flags & UNBOUNDED;
    if (is_script && observe_is_monitored(worker))
        monitor_feed(call);
    bool picked = observe_picks(worker, stats);
    uint64_t began_us = unlikely(picked) ? observe_clock_us(worker) : worker->now_us,
             turn = worker->turn;
    size_t work = call->work;

    run_and_log(call);
    if (unlikely(call->parked))
        return;
    counter_add(&stats->calls, 1);
    hot_keys_note_command(call);
    if (unlikely(picked || worker->turn != turn || call->work - work >= NOTABLE_WORK ||
                 call->request->blobs))
        observe_duration(call, stats, began_us, picked);
    else
        stats->untimed++;
    if (unlikely(call->reply->error_code[0])) {
        counter_add(&stats->failed, 1);
        stats_note_error(worker, call->reply);
    }
    if (unlikely(call->client->tracker))
        call_track_reads(call);
    if (observe_is_monitored(worker) && !is_script)
        monitor_feed(call);
}
