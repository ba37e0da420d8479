#include "dataplane/command/dispatch.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>

#include "dataplane/client/tracking.h"
#include "dataplane/client/waiter.h"
#include "dataplane/command/acl/check.h"
#include "dataplane/command/cluster/route.h"
#include "dataplane/command/eviction.h"
#include "dataplane/command/keys/migrate.h"
#include "dataplane/command/load/intake.h"
#include "dataplane/command/load/replay.h"
#include "dataplane/command/observe/observe.h"
#include "dataplane/command/pause.h"
#include "dataplane/command/replication/passage.h"
#include "dataplane/command/replication/role.h"
#include "dataplane/command/save.h"
#include "dataplane/command/saving.h"
#include "dataplane/command/shortcut.h"
#include "dataplane/command/transaction.h"

/* After this many parks for a latch, a command takes the token, and can't be passed over again. */
enum { PARKS_BEFORE_TOKEN = 32 };

enum { QUOTE_LIMIT = 128 };

enum admission {
    ADMITTED,
    REFUSED, /* With a reply. */
    PARKED,
};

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

static bool must_log(const struct call *call)
{
    unsigned readers = journal_readers(&call->worker->journal);
    return likely(!call->client->is_loader) ? readers
                                            : call->client->is_primary && readers & LOG_AOF;
}

static enum admission admit_write(struct call *call)
{
    struct worker *worker = call->worker;
    if (unlikely(worker->settings.snapshots.stops_writes) && !call->client->is_loader)
        return refuse(call, ERROR_SAVE_FAILED);
    call->logging = must_log(call);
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

static bool is_queued(const struct call *call)
{
    return transaction_is_open(call->client) && !(call->command->flags & STEERS_MULTI);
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
    else if (is_queued(call))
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
    call->logging = must_log(call);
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
    if (role->holds_writes && call->flags & (WRITE | MAY_WRITE | PROPAGATES) && !is_queued(call) &&
        !journal_error(&worker->journal)) {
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

static enum admission admit(struct call *call)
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
    if (unlikely(call->command->more_flags) && !is_queued(call))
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

struct naming {
    struct call *call;
    name_visitor *visit;
};

static void visit_position(void *context, size_t position)
{
    const struct naming *naming = context;
    naming->visit(naming->call, naming->call->args[position]);
}

static void each_name(struct call *call, name_visitor *visit)
{
    if (transaction_is_executing(call))
        transaction_each_name(call, visit);
    else
        command_each_key(call->command, call->request, visit_position,
                         &(struct naming){call, visit});
}

static void want_name(struct call *call, struct slice name)
{
    access_want(&call->access, partition_of(name));
}

static void enter_name(struct call *call, struct slice name)
{
    access_enter(&call->access, partition_of(name));
}

static void check_name_for_movers(struct call *call, struct slice name)
{
    if (waiter_any_with_destination(call->worker, name, partition_of(name)) ||
        migrate_holds_name(call, name))
        call->flags |= TOKEN;
}

/* Whether the write might have to serve a BLMOVE, whose destination it hasn't latched, or names a
 * key that MIGRATE is moving. */
static bool may_serve_a_move(struct call *call)
{
    const struct access *access = &call->access;
    for (unsigned i = 0; i < access->count; i++) {
        if (unlikely(
                atomic_load_explicit(&access->store->partitions[access->partitions[i]].interested,
                                     memory_order_relaxed))) {
            each_name(call, check_name_for_movers);
            return call->flags & TOKEN;
        }
    }
    return false;
}

static COLD bool latch_with_token(struct call *call)
{
    struct worker *worker = call->worker;
    /* Its holder may have to wait, which a nested turn can't do. */
    if (worker->nested || !worker_claim_token(worker)) {
        WORKER_COUNT(worker, parked_for_token);
        return false;
    }
    if (call->flags & (WRITE | MAY_WRITE) && migrate_holds_writer(call)) {
        worker_pass_token(worker);
        return false;
    }
    access_begin_with_token(&call->access, call->flags & (WRITE | MAY_WRITE));
    each_name(call, enter_name);
    return true;
}

static bool latch(struct call *call)
{
    const struct command *command = call->command;
    struct client *client = call->client;
    if (unlikely(call->flags & TOKEN || command_needs_token(command, call->request) ||
                 (client->parks >= PARKS_BEFORE_TOKEN && !call->worker->nested)))
        return latch_with_token(call);

    if (likely(call->first_key && command->keys.last == command->keys.first &&
               !command_has_movable_keys(command)))
        access_want(&call->access, call->first_key->partition);
    else
        each_name(call, want_name);
    bool exclusive = call->flags & (WRITE | MAY_WRITE);
    if (unlikely(
            !access_latch(&call->access, exclusive, client->parks ? RANK_PARKED : RANK_NEWCOMER))) {
        call_park_for_latch(call);
        return false;
    }
    if (!exclusive || likely(!may_serve_a_move(call)))
        return true;
    access_end(&call->access);
    return latch_with_token(call);
}

static void count_command(struct worker *worker, const struct plan *plan)
{
    WORKER_COUNT(worker, total_commands_processed);
    if (!plan->has_key)
        return;
    bool is_ours = plan->key.partition - worker->shard_start < worker->shard_size;
    counter_add(
        is_ours ? &worker->counters->commands_steered : &worker->counters->commands_borrowed, 1);
}

static COLD void park_if_snapshot_is_behind(struct call *call)
{
    call->parked = saving_holds_writes(call->worker);
    if (!call->parked)
        each_name(call, saving_check_name);
    if (call->parked)
        WORKER_COUNT(call->worker, parked_for_snapshot);
}

static ALWAYS_INLINE bool run_latched(struct call *call, const struct plan *plan)
{
    struct worker *worker = call->worker;
    bool has_token = call->access.has_token;
    /* A sum, since GCC makes two branches of an OR. */
    if (likely(!call->parked && call->client->is_primary + call->client->is_routed == 0))
        call_run_handler(call);
    else if (!call->parked && call->client->is_routed)
        route_run(call);
    else if (!call->parked)
        passage_run(call);
    call_finish(call);
    if (unlikely(has_token))
        worker_pass_token(worker);
    if (unlikely(call->client->waits & WAIT_RUNNING))
        client_resume(call->client, WAIT_RUNNING);
    if (unlikely(call->parked))
        return false;
    count_command(worker, plan);
    return true;
}

/* False if it has to park. */
static bool run(struct call *call, const struct plan *plan)
{
    struct worker *worker = call->worker;
    call->work = 0;
    if (unlikely(call->flags & UNBOUNDED && worker->nested) || unlikely(!latch(call)))
        return false;
    call->parked = pause_may_be_on(worker->server) && pause_holds_call(call);
    if (saving_concerns(call) && !call->parked)
        park_if_snapshot_is_behind(call);
    /* The log may have been turned on, and cut, since it was admitted. */
    call->parked |= call->flags & (WRITE | MAY_WRITE) && !call->logging && unlikely(must_log(call));
    call->access.leaves_idle = call->client->no_touch && strcmp(call->command->name, "touch") != 0;
    call->access.ignores_deadlines = call->client->is_loader;
    return run_latched(call, plan);
}

/* False, doing nothing, unless a script has run past busy-reply-threshold. */
static bool refuse_if_busy(struct call *call)
{
    const struct server *server = call->worker->server;
    if (likely(server->busy_scripts + server->busy_functions == 0) || call->flags & ALLOW_BUSY ||
        call->client->is_loader)
        return false;
    refuse(call,
           "BUSY Redis is busy running a script. You can only call %s KILL or SHUTDOWN NOSAVE.",
           server->busy_scripts ? "SCRIPT" : "FUNCTION");
    return true;
}

static void note_key(void *found, size_t position)
{
    *(bool *)found |= position > 0;
}

static bool names_a_key(const struct call *call, const struct plan *plan)
{
    bool found = plan->has_key;
    if (unlikely(!found) && command_has_movable_keys(call->command))
        command_each_key(call->command, call->request, note_key, &found);
    return found;
}

static NOINLINE bool admit_and_run(struct call *call, const struct plan *plan)
{
    enum admission admission = admit(call);
    if (unlikely(admission != ADMITTED))
        return admission == REFUSED;
    if (unlikely(is_queued(call))) {
        transaction_queue(call);
        return true;
    }
    /* Keys that a busy script hasn't touched are still served. PING is how a monitor finds out. */
    return (!names_a_key(call, plan) && refuse_if_busy(call)) || run(call, plan) ||
           refuse_if_busy(call);
}

/* An error that no handler gave is a refusal. */
static COLD void note_refusal(struct call *call, struct reply *reply)
{
    call->client->progress = (struct progress){0};
    route_end_asking(call);
    if (call->command)
        counter_add(&stats_of(call->worker, call->command)->rejected, 1);
    stats_note_error(call->worker, reply);
}

/* CLIENT CACHING holds for the next command other than CLIENT, or all of the next transaction. */
static COLD void end_caching_choice(struct call *call)
{
    if (!transaction_is_open(call->client) &&
        !(call->command && strncmp(call->command->name, "client|", 7) == 0))
        call->client->tracker->caching_given = false;
}

/* For a loader, and after CLIENT REPLY OFF or SKIP. */
static COLD bool run_muted(struct call *call, const struct plan *plan)
{
    struct client *client = call->client;
    if (client->is_loader && !client->is_primary && intake_is_step(call))
        return intake_run(call);
    struct queue output = {0};
    struct reply muted = {.queue = &output, .protocol = client->reply.protocol};
    bool skips_one = client->replies == REPLIES_SKIP_ONE;
    call->reply = &muted;
    /* A primary's stream has no choice of core, so it counts as neither steered nor borrowed. */
    struct plan counted = *plan;
    counted.has_key &= !client->is_primary;
    bool ran = admit_and_run(call, &counted);
    if (ran && skips_one && client->replies == REPLIES_SKIP_ONE)
        client->replies = REPLIES_ON;
    if (client->replies == REPLIES_SKIP_NEXT)
        client->replies = REPLIES_SKIP_ONE;
    if (muted.error_code[0])
        note_refusal(call, &muted);
    if (ran && client->is_loader) {
        replay_judge(call);
        call->worker->replayed_count += !client->is_primary;
    }
    queue_clear(&output);
    return ran;
}

bool dispatch(struct call *call, struct client *client, const struct request *request,
              struct plan *plan)
{
    call_resume(call,
                (struct invocation){plan->command, request, &client->reply, client->database});
    call->client = client;
    client->last_command = plan->command;
    /* A SELECT may have come between the plan and now. */
    if (unlikely(plan->key.database != client->database))
        plan->key.database = client->database;
    call->first_key = plan->has_key ? &plan->key : NULL;

    bool ran = likely(shortcut_begin(call))    ? run_latched(call, plan) || refuse_if_busy(call)
               : client->replies == REPLIES_ON ? admit_and_run(call, plan)
                                               : run_muted(call, plan);
    if (unlikely(!ran))
        return false;
    client->parks = 0;
    if (unlikely(client->reply.error_code[0]))
        note_refusal(call, &client->reply);
    if (unlikely(client->tracker))
        end_caching_choice(call);
    if (unlikely(client->reply.queue->size > CLIENT_OUTPUT_PAUSE_BYTES))
        client_wait(client, WAIT_OUTPUT);
    /* What it posted to its own core comes before the next command's reply. */
    if (unlikely(call->worker->cores_to_wake >> call->worker->index & 1))
        mail_deliver(call->worker);
    return true;
}
