/* One command as it runs: all that a handler is given. Its keys are latched before the handler
 * starts, and stay so until its effects are in the log.
 *
 * A handler checks its arguments, finds its keys, changes them through store/keyspace.h, announces
 * each with call_changed(), and replies once. If it changed anything it is logged as it was sent,
 * unless it gives effects of its own, as it must when a replay could turn out otherwise. */
#pragma once

#include "dataplane/client/pending.h"
#include "dataplane/command/command.h"
#include "store/keyspace.h"

/* A write's effects, as RESP, on their way to becoming one record. */
struct effects {
    struct queue bytes;
    struct reply writer;
    struct record record; /* For `bytes`. */
    size_t count;         /* Of those that must be replayed together. */
    struct queue parts;   /* Earlier effects that go elsewhere, each run with its header. */
};

enum call_mode {
    CALL_ALONE,
    CALL_IN_TRANSACTION,
    CALL_IN_SCRIPT,
    CALL_FOR_WAITER, /* A writer is rerunning a blocked client's command. */
    CALL_FOR_UPKEEP,
};

struct call {
    const struct slice *args;
    size_t count;
    struct reply *reply;
    struct client *client;
    struct worker *worker;
    struct heap *heap;
    unsigned database;

    /* The rest is for the machinery around handlers. */
    enum call_mode mode;
    unsigned flags; /* The command's or, for EXEC, the transaction's. */
    const struct command *command;
    const struct request *request;
    const struct key *first_key; /* Hashed ahead of time, or NULL. */
    uint64_t map_version;        /* Of the map that let it in. */
    bool logging;
    uint8_t omits;        /* RECORD_NOT_FOR_ flags, for all of its effects. */
    uint8_t script_omits; /* More of them, by redis.set_repl(). They spare expiry. */
    bool changed, has_own_effects;
    bool parked;
    size_t work;
    const struct entry *created; /* The last new key's. Only to be compared. */
    bool blocked_again, line_is_held_up;
    struct buffer ready_keys; /* Changed keys that have waiters. */
    size_t next_ready;
    struct buffer broadcasts; /* The names of changed keys, while any client tracks prefixes. */
    bool replaced_database;
    struct mail *served; /* Those waiters' replies. */
    struct effects effects;
    struct access access;
};

void call_open(struct call *call, struct worker *worker);
void call_close(struct call *call);

#define ERROR_SYNTAX "ERR syntax error"
#define ERROR_NOT_INTEGER "ERR value is not an integer or out of range"
#define ERROR_NOT_FLOAT "ERR value is not a valid float"
#define ERROR_BUSY \
    "BUSY Redis is busy running a script. You can only call %s KILL or SHUTDOWN NOSAVE."
#define ERROR_WRONG_TYPE "WRONGTYPE Operation against a key holding the wrong kind of value"

/* Replies with an error and is false, for `return call_fail(...)`. */
#define call_fail(call, ...) (reply_error((call)->reply, __VA_ARGS__), false)

void call_reject_arity(struct call *call);

/* For a subcommand that has been given arguments that it has no use for. It is false. */
bool call_reject_extra_args(struct call *call);

/* These reply with an error and are false if the argument isn't such a number. */
bool call_integer(struct call *call, size_t position, int64_t *value);
bool call_integer_within(struct call *call, size_t position, int64_t least, int64_t most,
                         int64_t *value);

/* For a count: an integer of at least `least`, or else the error `complaint`, whatever is wrong. */
bool call_count(struct call *call, size_t position, int64_t least, const char *complaint,
                int64_t *value);

bool call_double(struct call *call, size_t position, double *value);

/* The key that an argument names, in the client's database. */
static inline struct key call_key(const struct call *call, size_t position)
{
    if (likely(call->first_key && call->first_key->name.data == call->args[position].data &&
               call->first_key->name.size == call->args[position].size))
        return *call->first_key;
    return key_of(call->args[position], call->database);
}

void call_note_miss(struct call *call, const struct key *key);

static inline void call_note_lookup(struct call *call, const struct key *key)
{
    if (call->command->flags & WRITE)
        return;
    if (sampler_wants(&call->worker->sampler, key))
        sampler_send(call->worker, key->entry ? SAMPLE_HIT : SAMPLE_MISS, key, key->entry);
    if (likely(key->entry))
        WORKER_COUNT(call->worker, keyspace_hits);
    else
        call_note_miss(call, key);
}

/* Finds a key of any type. */
static inline struct entry *call_lookup(struct call *call, struct key *key)
{
    keyspace_find(&call->access, key);
    call_note_lookup(call, key);
    return key->entry;
}

/* The same, for commands such as TYPE and TTL that don't count as a use of the key. */
struct entry *call_peek(struct call *call, struct key *key);

/* Finds a key, and is false, having replied, if it has another type. If it is missing this is true
 * and `key->entry` is NULL. */
static inline bool call_find(struct call *call, struct key *key, enum value_type type)
{
    struct entry *entry = call_lookup(call, key);
    return likely(!entry || entry->type == type) || call_fail(call, ERROR_WRONG_TYPE);
}

static inline void call_changed(struct call *call, struct key *key, struct event event)
{
    keyspace_changed(&call->access, key, event);
}

static inline void call_delete(struct call *call, struct key *key, struct event event)
{
    keyspace_delete(&call->access, key, event);
}

/* Towards the `save` rules. call_changed() counts its own. A load's are in a file already. */
static inline void call_count_changes(struct call *call, uint64_t count)
{
    if (likely(!call->worker->loading))
        counter_add(&call->worker->journal.lane->changes, (int64_t)count);
}

/* Ends a ...STORE command: `result`, a detached key's entry under the destination's name, replaces
 * the destination. If it is NULL or empty, the destination is deleted instead. */
void call_store(struct call *call, struct key *destination, struct entry *result,
                struct event event);

static inline int64_t call_now_ms(struct call *call)
{
    return access_now_ms(&call->access);
}

/* The longest string that a command may build. A replay repeats what was once allowed. */
static inline size_t call_string_limit(const struct call *call)
{
    return call->client->is_loader ? UINT32_MAX : (size_t)call->worker->settings.proto_max_bulk_len;
}

/* Logs a command in place of the one that is running: begin, then give `count` arguments. */
void call_begin_effect(struct call *call, size_t count);
void call_effect_arg(struct call *call, struct slice arg);

/* The same, for an argument that is the whole of `blob`, if that isn't NULL. */
void call_effect_shared_arg(struct call *call, struct slice arg, struct blob *blob);

void call_effect(struct call *call, size_t count, const struct slice *args);

#define CALL_EFFECT(call, ...)                               \
    do {                                                     \
        const struct slice effect_args[] = {__VA_ARGS__};    \
        call_effect(call, LENGTH(effect_args), effect_args); \
    } while (0)

/* Logs the running command as it was sent. */
void call_effect_as_sent(struct call *call);

/* Room for bytes that go to replicas as they are, and leave the client's database selected. */
struct reply *call_effect_verbatim(struct call *call);

/* Publishes a keyspace event, if its class is wanted. call_changed() does this itself. */
void call_notify(struct call *call, const struct key *key, struct event event);

/* Lets the core take one nested turn, while this command keeps its latches and arguments. It does
 * nothing within a nested turn. */
void call_yield(struct call *call);

static inline bool call_can_yield(const struct call *call)
{
    return !call->worker->nested && call->mode != CALL_FOR_WAITER && call->mode != CALL_FOR_UPKEEP;
}

/* In elements handled, or 64-byte blocks: some tens of microseconds. */
enum { WORK_PER_SLICE = 2048 };

/* A long loop reports its work here, and yields now and then. */
static inline void call_pace(struct call *call, size_t work)
{
    call->work += work;
    if (unlikely(call->work >= WORK_PER_SLICE))
        call_yield(call);
}

/* Has the store's long loops do the same. */
struct pacer call_pacer(struct call *call);

/* Before its first change or reply, a command that foresees `work` asks this. If it is true the
 * handler returns at once, and is run again in a turn where it can yield. */
bool call_postpone(struct call *call, size_t work);

/* For a handler that takes latches of its own, and found one busy before it had done anything. */
void call_park_for_latch(struct call *call);

/* Has control run the command, and the client wait for its answer. */
void call_forward_to_control(struct call *call);

/* Where a reply that comes later belongs. */
enum pending_place call_pending_place(const struct call *call);

/* The rest is for dispatch, EXEC, blocking and upkeep. */

/* One command within a call. */
struct invocation {
    const struct command *command;
    const struct request *request;
    struct reply *reply;
    unsigned database;
};

static inline struct invocation call_invocation(const struct call *call)
{
    return (struct invocation){call->command, call->request, call->reply, call->database};
}

/* Makes it the call's current command. */
static inline void call_resume(struct call *call, struct invocation invocation)
{
    call->command = invocation.command;
    call->request = invocation.request;
    call->args = invocation.request->args;
    call->count = invocation.request->count;
    call->reply = invocation.reply;
    call->database = invocation.database;
    call->first_key = NULL;
}

/* Runs a command under the call's latches, with its effects in the call's record. */
void call_invoke(struct call *call, struct invocation invocation);

/* Serves the waiters that its changes woke, logs, and unlatches. */
void call_finish(struct call *call);

void call_effect_of_expiry(struct call *call, const struct key *key);
void call_effect_of_field_expiry(struct call *call, const struct key *key, struct slice name);
void call_commit(struct call *call);

/* Yields, and lets another core have the CPU. */
void call_wait_a_moment(struct call *call);

/* A log may name any that the store has, so that lowering `databases` loses nothing. */
static inline bool call_has_database(const struct call *call, int64_t number)
{
    return number >= 0 &&
           number <
               (call->client->is_loader ? DATABASE_COUNT : call->worker->settings.start.databases);
}
