/* A command's row. Latching, the log, admission and COMMAND's replies all follow from it, so that a
 * handler holds only the command's meaning. Each family's file ends with its rows. */
#pragma once

#include "dataplane/resp/request.h"

struct call;
struct worker;

enum command_flag {
    /* Latches its keys exclusively, and its changes are logged. Any other command shares them. */
    WRITE = 1 << 0,
    READONLY = 1 << 1,
    DENYOOM = 1 << 2, /* Refused above maxmemory. */
    ADMIN = 1 << 3,
    FAST = 1 << 4,
    NOSCRIPT = 1 << 5,
    LOADING = 1 << 6, /* Allowed while the AOF loads. */
    STALE = 1 << 7,
    NO_AUTH = 1 << 8, /* Allowed before AUTH. */
    /* Runs with the token, and latches partitions as it meets them. */
    TOKEN = 1 << 9,
    /* Shown as a read, yet latched and logged as a write, since it may update a cached result. */
    MAY_WRITE = 1 << 10,
    BLOCKING = 1 << 11,
    PUBSUB = 1 << 12,
    /* Runs at once inside MULTI, or is refused there, rather than being queued. */
    STEERS_MULTI = 1 << 13,
    NO_MULTI = 1 << 14,
    /* Allowed on a RESP2 connection that has subscribed. */
    WHILE_SUBSCRIBED = 1 << 15,
    /* It can't foresee how long it will take, so it never starts in a nested turn. */
    UNBOUNDED = 1 << 16,
    /* Answered as usual while a script is past busy-reply-threshold. */
    ALLOW_BUSY = 1 << 17,
    /* It has no key, yet what it does reaches others as a write would: PUBLISH. */
    PROPAGATES = 1 << 18,
    /* In a cluster that goes to every node through control, and so not to replicas by the log. */
    BROADCASTS = 1 << 19,
    /* Its arguments are channels that it begins to listen to. */
    SUBSCRIBES = 1 << 20,
    /* It is about patterns, or shard channels, rather than ordinary channels. */
    ON_PATTERNS = 1 << 21,
    ON_SHARD_CHANNELS = 1 << 22,
    /* It reaches keys or channels that a user's patterns can't check. So although any of its
     * categories can take it away, only @admin and @dangerous grant it. */
    PRIVILEGED = 1 << 23,
    /* It deletes or replaces its keys' values, and changes no large one where it stands. So it
     * needn't wait for a snapshot to finish reading one. */
    DISCARDS = 1 << 24,
    /* A write by a lease's holder. Any other write voids the leases of its keys before it runs. */
    USES_LEASE = 1 << 27,
    /* No row has it. A call does if it was let in although no room could be made for it. */
    SHORT_OF_MEMORY = 1 << 30,
};

enum acl_category {
    ACL_KEYSPACE = 1 << 0,
    ACL_STRING = 1 << 1,
    ACL_CONNECTION = 1 << 2,
    ACL_DANGEROUS = 1 << 3,
    ACL_LIST = 1 << 4,
    ACL_SET = 1 << 5,
    ACL_SORTEDSET = 1 << 6,
    ACL_HASH = 1 << 7,
    ACL_STREAM = 1 << 8,
    ACL_BITMAP = 1 << 9,
    ACL_HYPERLOGLOG = 1 << 10,
    ACL_GEO = 1 << 11,
    ACL_TRANSACTION = 1 << 12,
    ACL_SCRIPTING = 1 << 13,
    ACL_BLOOM = 1 << 21,
    ACL_CUCKOO = 1 << 22,
    /* These follow from the flags, and no row gives them. */
    ACL_READ = 1 << 14,
    ACL_WRITE = 1 << 15,
    ACL_ADMIN = 1 << 16,
    ACL_FAST = 1 << 17,
    ACL_SLOW = 1 << 18,
    ACL_BLOCKING = 1 << 19,
    ACL_PUBSUB = 1 << 20,
};

/* Arguments `first` to `last` are keys, every `step`. A negative `last` counts from the end. */
struct key_range {
    int first, last, step;
};

#define KEYS(first, last, step) \
    {                           \
        first, last, step       \
    }
#define NO_KEYS KEYS(0, 0, 0)
#define ONE_KEY KEYS(1, 1, 1)

typedef void key_visitor(void *context, size_t position);

struct command {
    const char *name; /* In lower case. A subcommand's is "parent|name". */
    void (*run)(struct call *call);
    int arity; /* With the name. Negative means at least that many. */
    struct key_range keys;
    unsigned flags;
    unsigned acl;
    const char *usage; /* What follows the name. */
    const char *summary;
    const struct command *subcommands;

    /* Keys beyond the range: as many as the argument at `key_count_at` says, following it, or those
     * that `find_keys` visits. The arguments haven't been checked yet. Every key that the handler
     * goes on to touch must be found, unless `needs_token` is true of the request. */
    int key_count_at;
    void (*find_keys)(const struct request *request, key_visitor *visit, void *context);
    bool finds_all_keys; /* The range is only for COMMAND to show. */
    bool (*needs_token)(const struct request *request);
    /* Flags that depend on the request, such as a script's: any of MAY_WRITE, DENYOOM and TOKEN.
     * They are asked for when it is about to run, or else when it is `queued` for an EXEC. */
    unsigned (*more_flags)(struct worker *worker, const struct request *request, bool queued);
};

struct command_family {
    const char *group;
    const struct command *commands; /* Up to a row with no name, as are subcommands. */
};

/* Up to a family with no group. */
extern const struct command_family command_families[];

/* Every row, subcommands too, up to NULL. A constructor fills it, at this priority. */
enum { COMMANDS_INDEXED = 200 };
extern const struct command *command_rows[];

/* A row's place there, looked up by its address: no two rows begin in one cache line. */
extern uintptr_t command_first_line;
extern uint16_t *command_numbers;

static inline size_t command_number(const struct command *command)
{
    return command_numbers[(uintptr_t)command / CACHE_LINE - command_first_line];
}

struct label {
    unsigned bit;
    const char *name;
};

/* With their "@", in Redis's order, up to one with no name. */
extern const struct label command_category_labels[];

/* Without its "@", in any letter case. Zero if there is none. */
unsigned command_category_named(struct slice name);

/* Its own, and those that its flags imply. */
unsigned command_categories(const struct command *command);

/* By "name" or "parent|name". */
const struct command *command_find_by_full_name(struct slice name);

/* By its name in any letter case, or NULL. */
const struct command *command_find(struct slice name);
const struct command *command_find_subcommand(const struct command *parent, struct slice name);

/* The row that a request names, its subcommand's if it has those, or NULL. */
static inline const struct command *command_of(const struct request *request)
{
    const struct command *command = command_find(request->args[0]);
    if (unlikely(command && command->subcommands && request->count > 1))
        return command_find_subcommand(command, request->args[1]);
    return command;
}

static inline bool command_accepts(const struct command *command, size_t count)
{
    return command->arity > 0 ? count == (size_t)command->arity : count >= (size_t)-command->arity;
}

static inline bool command_has_movable_keys(const struct command *command)
{
    return command->key_count_at > 0 || command->find_keys;
}

static inline bool command_needs_token(const struct command *command, const struct request *request)
{
    return command->flags & TOKEN || (command->needs_token && command->needs_token(request));
}

static inline bool command_has_keys(const struct command *command)
{
    return command->keys.first > 0 || command_has_movable_keys(command);
}

/* Calls `visit` with the position of each key, in a request that the command accepts. */
void command_each_key(const struct command *command, const struct request *request,
                      key_visitor *visit, void *context);
