/* A core's Lua state, in which one script runs at a time. A nested turn never touches it.
 *
 * The memory limit holds only within engine_call() and engine_compile(). Outside them Lua's raw
 * functions can't fail, and so need no protection. */
#pragma once

#include <lauxlib.h>
#include <lua.h>

#include "dataplane/command/call.h"
#include "dataplane/script/library.h"

/* Lua's parser can't be interrupted, and counts in ints. */
enum { SOURCE_LIMIT_BYTES = 64 << 20 };

/* These stay at the bottom of the main thread's stack, where they cost no lookup. */
enum engine_slot {
    SLOT_GLOBALS = 1, /* The table behind the read-only one that scripts see. */
    SLOT_KEYS_NAME,
    SLOT_ARGV_NAME,
    SLOT_INSTANCES, /* By a library's id, its callbacks on this core. */
    SLOT_HANDLER,
    SLOT_TOP = SLOT_HANDLER,
};

/* What a script changed of the state's settings, to be undone when it ends. */
enum engine_residue {
    RESIDUE_COLLECTOR = 1 << 0,
    RESIDUE_JSON_OPTIONS = 1 << 1,
    RESIDUE_JSON_BUFFER = 1 << 2,
    RESIDUE_GARBAGE = 1 << 3,
};

struct script_engine {
    lua_State *lua;
    struct worker *worker;
    struct script_library *library;
    struct run *run; /* The one in progress. */
    size_t used_bytes, limit_bytes;
    size_t work; /* Since the last checkpoint, in instructions or their like. */
    unsigned residue;
    struct buffer scratch; /* For one C function at a time. */
    struct buffer arguments;
    struct queue replies;
    struct script_cache *cache;
    struct repertoire *repertoire;
    uint64_t repertoire_version;
};

/* Makes it on first use. */
struct script_engine *engine_for(struct worker *worker);
void engine_free(struct script_engine *engine);

static inline struct script_engine *engine_of(lua_State *lua)
{
    void *engine;
    lua_getallocf(lua, &engine);
    return engine;
}

/* Pushes the compiled source, or else an error message and is false. Bytecode is never taken. */
bool engine_load(lua_State *lua, struct slice source, const char *name);

/* The same under the memory limit, for when no script is running. */
bool engine_compile(struct script_engine *engine, const struct call *call, struct slice source,
                    const char *name);

/* As lua_pcall() with one result, for `engine->run`. */
int engine_call(struct script_engine *engine, int argument_count);

/* Empties the stack, and leaves nothing that the next script could notice. */
void engine_tidy(struct script_engine *engine);

/* The rest is for C functions that scripts call. Each may raise an error. */

/* Some tens of microseconds. */
enum { ENGINE_WORK_PER_SLICE = 10000 };

/* Lets the core take a turn, and raises an error if the script has been stopped. */
void engine_checkpoint(lua_State *lua);

static inline void engine_pace(struct script_engine *engine, lua_State *lua, size_t work)
{
    engine->work += work;
    if (unlikely(engine->work >= ENGINE_WORK_PER_SLICE))
        engine_checkpoint(lua);
}

/* Raises Lua's own memory error unless `size` more bytes fit under the limit, after a collection
 * if need be. */
void engine_need(lua_State *lua, size_t size);

/* Pushes Redis's form of an error: a table whose `err` is `message`, which begins with its code. */
void engine_push_error(lua_State *lua, struct slice message);

/* Raises that, for `return engine_raise(...)`. */
int engine_raise(lua_State *lua, const char *message);

/* A string or, converting it in place, a number. Its data is NULL for any other value. */
static inline struct slice engine_slice(lua_State *lua, int index)
{
    struct slice text;
    text.data = lua_tolstring(lua, index, &text.size);
    return text;
}

static inline struct slice engine_check_slice(lua_State *lua, int index)
{
    struct slice text;
    text.data = luaL_checklstring(lua, index, &text.size);
    return text;
}

static inline void engine_push_slice(lua_State *lua, struct slice text)
{
    lua_pushlstring(lua, text.data, text.size);
}

/* Truncates as x86 does, so that what is out of range becomes INT64_MIN. */
static inline int64_t engine_integer_of(double number)
{
    return number >= -0x1p63 && number < 0x1p63 ? (int64_t)number : INT64_MIN;
}
