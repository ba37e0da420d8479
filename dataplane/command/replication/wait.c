/* WAIT and WAITAOF. */
#include "dataplane/command/replication/wait.h"

#include "dataplane/client/waiter.h"
#include "dataplane/command/blocking.h"
#include "dataplane/command/replication/handlers.h"

void call_await_quorum(struct call *call, struct quorum quorum, int64_t timeout_ms)
{
    quorum.stamp = call->client->last_write_stamp;
    if (!call_may_block(call) || quorum_is_met(call->worker, &quorum)) {
        quorum_reply(call->worker, &quorum, call->reply);
        return;
    }
    call_block(call, (struct block){.timeout_ms = timeout_ms});
    quorum_await(call->client, quorum);
}

void wait_command(struct call *call)
{
    struct quorum quorum = {0};
    int64_t timeout_ms;
    if (worker_is_replica(call->worker))
        reply_error(call->reply,
                    "ERR WAIT cannot be used with replica instances. Please also note that since "
                    "Redis 4.0 if a replica is configured to be writable (which is not the "
                    "default) writes to replicas are just local and are not propagated.");
    else if (call_integer(call, 1, &quorum.replicas) && call_timeout_in_ms(call, 2, &timeout_ms))
        call_await_quorum(call, quorum, timeout_ms);
}

void waitaof_command(struct call *call)
{
    struct quorum quorum = {.counts_syncs = true};
    int64_t local, timeout_ms;
    if (!call_integer_within(call, 1, 0, 1, &local) ||
        !call_count(call, 2, 0, "ERR value is out of range, must be positive", &quorum.replicas) ||
        !call_timeout_in_ms(call, 3, &timeout_ms))
        return;
    quorum.needs_own_sync = local;
    if (worker_is_replica(call->worker))
        reply_error(call->reply,
                    "ERR WAITAOF cannot be used with replica instances. Please also note that "
                    "writes to replicas are just local and are not propagated.");
    else if (local && call->worker->server->channel->shared->status.aof.state == AOF_OFF)
        reply_error(call->reply,
                    "ERR WAITAOF cannot be used when numlocal is set but appendonly is disabled.");
    else
        call_await_quorum(call, quorum, timeout_ms);
}
