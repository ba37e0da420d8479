#include "dataplane/script/locality.h"

#include "base/allocate.h"
#include "dataplane/command/cluster/route.h"

static void allow_slot(struct run *run, unsigned slot)
{
    run->slots[slot / 64] |= (uint64_t)1 << slot % 64;
    run->has_slot = true;
}

bool locality_admits_job(struct run *run, const struct job *job)
{
    struct call *call = run->call;
    if (!job->traits.declares_flags)
        return true;
    if (job->traits.flags & SCRIPT_NO_CLUSTER)
        return call_fail(call, "ERR Can not run script on cluster, 'no-cluster' flag is set.");
    /* One that says that it writes is a write, and so is no replica's to run. */
    if (!run->read_only && !call->worker->leads && call->mode == CALL_ALONE) {
        struct route route = route_find(call->client, call->command, call->request, WRITE);
        if (route.verdict != ROUTE_HERE) {
            route_refuse(call, route);
            return false;
        }
    }
    if (job->traits.flags & SCRIPT_ALLOW_CROSS_SLOT || job->traits.keeps_to_keys)
        return true;
    run->slots = allocate_zeroed(SLOT_COUNT / 8);
    for (size_t i = 0; i < job->key_count; i++)
        allow_slot(run, slot_of(call->args[JOB_FIRST_KEY + i]));
    return true;
}

struct inspection {
    struct run *run;
    const struct request *request;
    bool strays;
};

static void inspect_key(void *context, size_t position)
{
    struct inspection *inspection = context;
    struct run *run = inspection->run;
    unsigned slot = slot_of(inspection->request->args[position]);
    if (!run->has_slot)
        allow_slot(run, slot);
    inspection->strays |= !(run->slots[slot / 64] >> slot % 64 & 1);
}

bool locality_admits_command(struct run *run, const struct command *command,
                             const struct request *request, struct reply *reply)
{
    const struct call *call = run->call;
    /* Without the token it keeps to its keys, which have been routed, though perhaps as a read. */
    if (likely(!call->access.has_token && !(command->flags & PROPAGATES)))
        return true;
    struct route route = route_find(call->client, command, request, command->flags);
    struct inspection inspection = {run, request};
    if (route.verdict == ROUTE_HERE && run->slots)
        command_each_key(command, request, inspect_key, &inspection);
    const char *attempt = route.verdict == ROUTE_DOWN
                              ? "execute a command while the cluster is down"
                          : route.verdict != ROUTE_HERE ? "access a non local key in a cluster node"
                          : inspection.strays ? "access keys that do not hash to the same slot"
                                              : NULL;
    if (attempt)
        reply_error(reply, "ERR Script attempted to %s", attempt);
    return !attempt;
}
