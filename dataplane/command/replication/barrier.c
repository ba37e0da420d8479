/* The steps by which control waits out every write that began under earlier settings. It sends
 * them in this order, through a pipe:
 *
 *     REPLCONF BARRIER SETTLE       Each core takes up the settings, between two commands.
 *     REPLCONF BARRIER CUT id       A command that was under way ends before this cut in the log.
 *                                   ROLE, in place of CUT, also voids the old role's leases.
 *     REPLCONF BARRIER UNBLOCK      On becoming a replica: nobody may pop a primary's push. */
#include "dataplane/client/waiter.h"
#include "dataplane/command/cache/voiding.h"
#include "dataplane/command/cluster/parting.h"
#include "dataplane/command/replication/handlers.h"

bool barrier_is_named(const struct request *request)
{
    return request->count >= 3 && slice_is(request->args[1], "barrier");
}

static bool is_cut(const struct request *request)
{
    return request->count == 4 && barrier_is_named(request);
}

unsigned barrier_flags(struct worker *worker, const struct request *request, bool queued)
{
    (void)worker, (void)queued;
    return is_cut(request) ? TOKEN : 0;
}

static void settle(struct worker *worker, struct tour *tour)
{
    (void)tour;
    worker_refresh(worker);
}

static void unblock(struct worker *worker, struct tour *tour)
{
    (void)tour;
    LIST_EACH (node, &worker->clients) {
        struct client *client = CONTAINER_OF(node, struct client, link);
        parting_reroute_waiter(client);
        if (waiter_dismiss(client, "UNBLOCKED force unblock from blocking operation, instance "
                                   "state changed (master -> replica?)"))
            client_close_after_replies(client);
    }
}

static void cut(struct call *call)
{
    int64_t id;
    if (!call_integer(call, 3, &id))
        return;
    /* It isn't admitted as a write, since it must pass where writes are held or refused. */
    call->access.exclusive = true;
    access_enter_all(&call->access);
    call->parked = !journal_commit_cut(&call->worker->journal, &call->access, (uint64_t)id);
    if (!call->parked && slice_is(call->args[2], "role"))
        cache_void_all(call);
}

void barrier_command(struct call *call)
{
    if (is_cut(call->request)) {
        cut(call);
        return;
    }
    tour_start_plain(call->client, call_pending_place(call),
                     slice_is(call->args[2], "unblock") ? unblock : settle);
}
