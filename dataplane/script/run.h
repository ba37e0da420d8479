/* One run of a script or a function, which to the rest of the server is one command.
 *
 * A short run touches nothing shared. One that reaches a checkpoint is listed in the library, where
 * KILL and STATS find it from any core. */
#pragma once

#include "dataplane/script/engine.h"

enum run_kind {
    RUN_SCRIPT,
    RUN_FUNCTION,
    RUN_LOAD, /* A library's top level, which can call no command. */
};

/* As redis.set_repl() takes them. */
enum { REPL_AOF = 1, REPL_REPLICA = 2, REPL_ALL = REPL_AOF | REPL_REPLICA };

struct run {
    struct call *call;
    enum run_kind kind;
    const char *name;
    const struct request *request;
    uint64_t started_us;
    uint64_t deadline_us; /* For a load, or zero. */
    lua_State *thread;    /* The coroutine that is running. */
    struct draft *draft;  /* What a load registers functions in. */

    /* A bit for each slot that it may touch, or NULL for any that this node serves. With no key
     * declared, the first that it touches decides. */
    uint64_t *slots;
    bool has_slot;

    bool read_only;
    bool is_short_of_memory; /* It may not begin to write with a command that takes more. */
    uint8_t protocol;
    uint8_t destinations;
    bool repeats_error; /* Its reply holds an error that has been counted. */
    bool is_listed, is_seeded;
    uint64_t random;
    const char *stop; /* The error that is ending it. */
    char error_place[96];

    /* Once it is listed, these change only under the library's lock. */
    struct list link;
    bool has_written, is_busy;
    _Atomic bool is_killed;
};

/* Bracket engine_call() for a `run` that has its call, kind and name. */
void run_begin(struct run *run, struct script_engine *engine);
void run_end(struct run *run, struct script_engine *engine);

/* Appends the error that engine_call() left on the stack, beginning with its code. */
void run_describe_error(struct run *run, lua_State *lua, struct buffer *out);

/* Yields, and returns the error that the run must end with, or NULL. */
const char *run_checkpoint(struct run *run);

/* Makes the run unkillable, before its first write. False if it was killed first. */
bool run_commit_to_writing(struct run *run);

/* SCRIPT KILL or FUNCTION KILL. */
void run_kill(struct call *call, enum run_kind kind);

/* Replies with FUNCTION STATS's first pair. False, with an error instead, if a script is busy. */
bool run_begin_stats(struct call *call);
