#include "dataplane/command/admission.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>

#include "dataplane/command/acl/check.h"
#include "dataplane/command/cluster/route.h"
#include "dataplane/command/eviction.h"
#include "dataplane/command/replication/role.h"
#include "dataplane/command/save.h"

enum { QUOTE_LIMIT = 128 };

/* A refusal spoils an open transaction, and a refused EXEC ends one. */
static COLD PRINTF(2, 3) enum admission refuse(struct call *call, const char *format, ...)
{
    char message[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);

    if (call->command && strcmp(call->command->name, "exec") == 0) {
        transaction_discard(call->client);
        reply_error(call->reply, "EXECABORT Transaction discarded because of: %s",
                    message + (strncmp(message, "ERR ", 4) == 0 ? 4 : 0));
        return REFUSED;
    }
    if (transaction_is_open(call->client))
        call->client->transaction->is_spoilt = true;
    reply_error(call->reply, "%s", message);
    return REFUSED;
}

static void refuse_unknown(struct call *call)
{
    const struct slice *args = call->args;
    const struct command *parent =
        call->request->naming == NAMED_IN_VAIN ? NULL : command_find(args[0]);
    struct buffer text = {0};
    if (parent) {
        for (const char *letter = parent->name; *letter; letter++)
            buffer_printf(&text, "%c", toupper(*letter));
        refuse(call, "ERR unknown subcommand '%.*s'. Try %s HELP.",
               SLICE_PRINT(args[1], QUOTE_LIMIT), text.data);
    } else {
        for (size_t i = 1; i < call->count && text.size < QUOTE_LIMIT; i++)
            buffer_printf(&text, "'%.*s' ", SLICE_PRINT(args[i], QUOTE_LIMIT - text.size));
        refuse(call, "ERR unknown command '%.*s', with args beginning with: %s",
               SLICE_PRINT(args[0], QUOTE_LIMIT), text.data ? text.data : "");
    }
    buffer_free(&text);
}

static COLD enum admission refuse_unplanned(struct call *call)
{
    const struct slice *args = call->args;
    if (call->request->malformed) {
        WORKER_COUNT(call->worker, total_protocol_errors);
        reply_error(call->reply, "ERR Protocol error: %.*s", SLICE_PRINT(args[0], QUOTE_LIMIT));
        client_close_after_replies(call->client);
    } else if (slice_is(args[0], "post") || slice_is(args[0], "host:")) {
        /* A web page can make a browser send this, with commands in the body. */
        client_cut_off(call->client);
    } else if (call->request->naming != NAMED_IN_VAIN &&
               (call->command = command_of(call->request))) {
        refuse(call, "ERR wrong number of arguments for '%s' command", call->command->name);
    } else {
        refuse_unknown(call);
    }
    return REFUSED;
}

/* A script that declares no flags may run when there is no room, and is refused write by write. */
static enum admission admit_near_maxmemory(struct call *call)
{
    if (call->client->is_loader)
        return ADMITTED;
    enum room room = eviction_make_room(call->worker);
    if (room == ROOM_DENIED && call->flags & DENYOOM)
        return refuse(call, "OOM command not allowed when used memory > 'maxmemory'.");
    call->flags |= room == ROOM_DENIED ? SHORT_OF_MEMORY : 0;
    return room == ROOM_COMING ? PARKED : ADMITTED;
}

static enum admission admit_write(struct call *call)
{
    struct worker *worker = call->worker;
    if (unlikely(worker->settings.snapshots.stops_writes) && !call->client->is_loader)
        return refuse(call, ERROR_SAVE_FAILED);
    call->logging = call_must_log(call);
    if (!call->logging)
        return ADMITTED;
    int error = journal_error(&worker->journal);
    if (unlikely(error))
        return refuse(call, "MISCONF Errors writing to the AOF file: %s", strerrordesc_np(error));
    if (likely(journal_admits(&worker->journal)))
        return ADMITTED;
    WORKER_COUNT(worker, parked_for_log);
    return PARKED;
}

/* For a client that has a transaction or subscriptions. */
static COLD enum admission admit_in_mode(struct call *call)
{
    const struct client *client = call->client;
    if (transaction_is_open(client) && call->flags & NO_MULTI)
        return refuse(call, "ERR Command not allowed inside a transaction");
    if (client->subscriptions && client->reply.protocol == 2 && !(call->flags & WHILE_SUBSCRIBED))
        return refuse(
            call,
            "ERR Can't execute '%s': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT / "
            "RESET are allowed in this context",
            call->command->name);
    if (transaction_is_executing(call))
        call->flags |= client->transaction->is_spoilt ? 0 : client->transaction->flags;
    else if (call_is_queued(call))
        call->flags |= DENYOOM; /* The queue takes memory, whatever is in it. */
    return ADMITTED;
}

static COLD enum admission admit_restricted(struct call *call)
{
    struct buffer why = {0};
    enum admission admission = call_is_permitted(call, call->command, call->request, &why)
                                   ? ADMITTED
                                   : refuse(call, "NOPERM %s", why.data);
    buffer_free(&why);
    return admission;
}

static COLD bool may_run_while_loading(const struct call *call)
{
    if (call->client->is_loader)
        return true;
    /* What it has queued may date from before the load. */
    for (const struct request *request =
             transaction_is_executing(call) ? call->client->transaction->requests : NULL;
         request; request = request->next) {
        if (!(command_of(request)->flags & LOADING))
            return false;
    }
    return call->flags & LOADING;
}

/* Each of a primary's commands goes into the log, for the offset's sake. None is ever refused. */
static enum admission admit_primary(struct call *call)
{
    struct journal *journal = &call->worker->journal;
    call->flags |= MAY_WRITE;
    call->omits = RECORD_NOT_FOR_REPLICAS;
    call->logging = call_must_log(call);
    if (likely(!journal_error(journal) && journal_admits(journal)))
        return ADMITTED;
    WORKER_COUNT(call->worker, parked_for_log);
    return PARKED;
}

static enum admission admit_by_role(struct call *call)
{
    struct worker *worker = call->worker;
    const struct replication_settings *role = &worker->settings.replication;
    const char *refusal = role_refusal(call);
    if (refusal == route_error_down) {
        route_refuse(call, (struct route){ROUTE_DOWN});
        return REFUSED;
    }
    if (refusal)
        return refuse(call, "%s", refusal);
    if (role->holds_writes && call->flags & (WRITE | MAY_WRITE | PROPAGATES) &&
        !call_is_queued(call) && !journal_error(&worker->journal)) {
        client_set_paused(call->client, true);
        return PARKED;
    }
    if (worker_is_replica(worker)) {
        call->omits = RECORD_NOT_FOR_REPLICAS;
        call->access.leaves_expired = role->read_only;
    }
    return ADMITTED;
}

/* A message goes to replicas through the log, but isn't worth refusing for that. */
static bool must_propagate(const struct call *call)
{
    const struct worker *worker = call->worker;
    if (worker->settings.start.is_clustered && call->command->flags & BROADCASTS)
        return false;
    return call->flags & PROPAGATES && journal_readers(&worker->journal) & LOG_REPLICAS &&
           !worker_is_replica(worker) && !journal_error(&worker->journal) &&
           !worker->settings.snapshots.stops_writes && worker->server->control_id != 0;
}

enum admission call_admit(struct call *call)
{
    struct worker *worker = call->worker;
    const struct client *client = call->client;
    if (unlikely(!call->command))
        return refuse_unplanned(call);
    call->flags = call->command->flags;
    call->logging = false;
    call->omits = 0;
    call->access.leaves_expired = false;
    if (client_needs_password(client) && !(call->flags & NO_AUTH))
        return refuse(call, "NOAUTH Authentication required.");
    if (unlikely(client->is_restricted) && admit_restricted(call) == REFUSED)
        return REFUSED;
    if (unlikely(worker->loading) && !may_run_while_loading(call))
        return refuse(call, "LOADING Redis is loading the dataset in memory");
    if (unlikely(client->transaction || client->subscriptions) && admit_in_mode(call) == REFUSED)
        return REFUSED;
    if (unlikely(call->command->more_flags) && !call_is_queued(call))
        call->flags |= call->command->more_flags(worker, call->request, false);
    if (unlikely(worker->congested_cores) && mail_is_congested(worker))
        return PARKED;
    enum admission admission = ADMITTED;
    if (unlikely(worker->has_rules)) {
        if (client->is_routed && !route_admits(call))
            return REFUSED;
        if (worker->has_role_rules && client->is_primary)
            return admit_primary(call);
        if (worker->has_role_rules && !client->is_loader &&
            (admission = admit_by_role(call)) != ADMITTED)
            return admission;
    }
    if (likely(!(call->flags & (WRITE | MAY_WRITE | DENYOOM | PROPAGATES))))
        return ADMITTED;

    if (unlikely(worker->awaits_compaction) && call->flags & (DENYOOM | MAY_WRITE)) {
        WORKER_COUNT(worker, parked_for_compaction);
        return PARKED;
    }
    if (unlikely(call->flags & (PROPAGATES | MAY_WRITE))) {
        if (client->has_broadcast && broadcast_is_behind(worker))
            return PARKED;
        call->flags |= must_propagate(call) ? MAY_WRITE : 0;
    }
    if (call->flags & (DENYOOM | MAY_WRITE) && unlikely(eviction_may_be_needed(worker)))
        admission = admit_near_maxmemory(call);
    return admission == ADMITTED && call->flags & (WRITE | MAY_WRITE) ? admit_write(call)
                                                                      : admission;
}

bool call_refuse_if_busy(struct call *call)
{
    const struct server *server = call->worker->server;
    if (likely(server->busy_scripts + server->busy_functions == 0) || call->flags & ALLOW_BUSY ||
        call->client->is_loader)
        return false;
    refuse(call, ERROR_BUSY, server->busy_scripts ? "SCRIPT" : "FUNCTION");
    return true;
}
