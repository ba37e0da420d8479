#include "dataplane/command/dispatch.h"

#include "dataplane/client/tracking.h"
#include "dataplane/client/waiter.h"
#include "dataplane/command/admission.h"
#include "dataplane/command/cluster/route.h"
#include "dataplane/command/keys/migrate.h"
#include "dataplane/command/load/intake.h"
#include "dataplane/command/load/replay.h"
#include "dataplane/command/observe/observe.h"
#include "dataplane/command/pause.h"
#include "dataplane/command/replication/passage.h"
#include "dataplane/command/saving.h"
#include "dataplane/command/shortcut.h"
#include "dataplane/command/string/quick_get.h"
#include "dataplane/command/transaction.h"

/* After this many parks for a latch, a command takes the token, and can't be passed over again. */
enum { PARKS_BEFORE_TOKEN = 32 };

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
    call->parked |=
        call->flags & (WRITE | MAY_WRITE) && !call->logging && unlikely(call_must_log(call));
    call->access.leaves_idle = call->client->no_touch && strcmp(call->command->name, "touch") != 0;
    call->access.ignores_deadlines = call->client->is_loader;
    return run_latched(call, plan);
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
    enum admission admission = call_admit(call);
    if (unlikely(admission != ADMITTED))
        return admission == REFUSED;
    if (unlikely(call_is_queued(call))) {
        transaction_queue(call);
        return true;
    }
    /* Keys that a busy script hasn't touched are still served. PING is how a monitor finds out. */
    return (!names_a_key(call, plan) && call_refuse_if_busy(call)) || run(call, plan) ||
           call_refuse_if_busy(call);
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

static void pause_if_unread(struct client *client)
{
    if (unlikely(client->reply.queue->size > CLIENT_OUTPUT_PAUSE_BYTES))
        client_wait(client, WAIT_OUTPUT);
}

static NOINLINE bool make_call(struct call *call, struct client *client,
                               const struct request *request, struct plan *plan)
{
    call_resume(call,
                (struct invocation){plan->command, request, &client->reply, client->database});
    call->client = client;
    client->last_command = plan->command;
    /* A SELECT may have come between the plan and now. */
    if (unlikely(plan->key.database != client->database))
        plan->key.database = client->database;
    call->first_key = plan->has_key ? &plan->key : NULL;

    bool ran = likely(shortcut_begin(call)) ? run_latched(call, plan) || call_refuse_if_busy(call)
               : client->replies == REPLIES_ON ? admit_and_run(call, plan)
                                               : run_muted(call, plan);
    if (unlikely(!ran))
        return false;
    client->parks = 0;
    if (unlikely(client->reply.error_code[0]))
        note_refusal(call, &client->reply);
    if (unlikely(client->tracker))
        end_caching_choice(call);
    pause_if_unread(client);
    /* What it posted to its own core comes before the next command's reply. */
    if (unlikely(call->worker->cores_to_wake >> call->worker->index & 1))
        mail_deliver(call->worker);
    return true;
}

ALWAYS_INLINE bool dispatch(struct call *call, struct client *client, const struct request *request,
                            struct plan *plan)
{
    if (!plan->has_key || !quick_get(call, client, request, plan->command, &plan->key))
        return make_call(call, client, request, plan);
    /* It has posted nothing, so no mail has to come before the next reply. */
    count_command(call->worker, plan);
    pause_if_unread(client);
    return true;
}
