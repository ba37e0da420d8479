/* Those of Lua's own functions that could overflow, run on past a KILL, or leave a trace for the
 * next script, mended. */

#include <math.h>

#include "base/random.h"
#include "dataplane/script/modules.h"
#include "dataplane/script/run.h"
#include "dataplane/script/sandbox.h"

static int collect_garbage(lua_State *lua)
{
    struct script_engine *engine = engine_of(lua);
    if (strcmp(luaL_optstring(lua, 1, ""), "count") != 0) {
        engine->residue |= RESIDUE_COLLECTOR;
        engine_pace(engine, lua, engine->used_bytes / 64);
    }
    return sandbox_delegate(lua);
}

static int unpack(lua_State *lua)
{
    luaL_checktype(lua, 1, LUA_TTABLE);
    int64_t first = luaL_optint(lua, 2, 1);
    int64_t last = luaL_opt(lua, luaL_checkint, 3, (int)lua_objlen(lua, 1));
    int64_t count = GREATER(last - first + 1, 0L);
    if (count > LUAI_MAXCSTACK || !lua_checkstack(lua, (int)count))
        return luaL_error(lua, "too many results to unpack");
    engine_pace(engine_of(lua), lua, (size_t)count);
    for (int64_t i = first; i <= last; i++)
        lua_rawgeti(lua, 1, (int)i);
    return (int)count;
}

/* A handler called from within the count hook would run with no hook, so it is passed over. */
static int handle_unless_stopped(lua_State *lua)
{
    if (engine_of(lua)->run->stop)
        return 1;
    lua_pushvalue(lua, lua_upvalueindex(1));
    lua_insert(lua, 1);
    lua_call(lua, lua_gettop(lua) - 1, 1);
    return 1;
}

static int call_with_handler(lua_State *lua)
{
    luaL_checkany(lua, 2);
    lua_settop(lua, 2);
    lua_pushcclosure(lua, handle_unless_stopped, 1);
    return sandbox_delegate(lua);
}

/* Each coroutine counts its own instructions from zero, so many short ones would reach no hook. */
static int resume(lua_State *lua)
{
    struct script_engine *engine = engine_of(lua);
    engine_pace(engine, lua, ENGINE_WORK_PER_SLICE / 100);
    lua_State *thread = lua_tothread(lua, 1);
    luaL_argcheck(lua, thread, 1, "coroutine expected");
    /* Protected, so that `run->thread` never outlives its coroutine. */
    lua_pushvalue(lua, lua_upvalueindex(1));
    lua_insert(lua, 1);
    lua_pushvalue(lua, 2);
    lua_insert(lua, 1);
    engine->run->thread = thread;
    int status = lua_pcall(lua, lua_gettop(lua) - 2, LUA_MULTRET, 0);
    engine->run->thread = lua;
    return status == 0 ? lua_gettop(lua) - 1 : lua_error(lua);
}

/* Its upvalues are Lua's `resume` and the coroutine. */
static int resume_wrapped(lua_State *lua)
{
    lua_pushvalue(lua, lua_upvalueindex(2));
    lua_insert(lua, 1);
    int count = resume(lua);
    if (lua_toboolean(lua, -count))
        return count - 1;
    if (lua_isstring(lua, -1)) {
        luaL_where(lua, 1);
        lua_insert(lua, -2);
        lua_concat(lua, 2);
    }
    return lua_error(lua);
}

static int wrap(lua_State *lua)
{
    luaL_argcheck(lua, lua_isfunction(lua, 1) && !lua_iscfunction(lua, 1), 1,
                  "Lua function expected");
    lua_pushvalue(lua, lua_upvalueindex(1));
    lua_State *thread = lua_newthread(lua);
    lua_pushvalue(lua, 1);
    lua_xmove(lua, thread, 1);
    lua_pushcclosure(lua, resume_wrapped, 2);
    return 1;
}

static void move_item(struct script_engine *engine, lua_State *lua, int64_t from, int64_t to)
{
    lua_rawgeti(lua, 1, (int)from);
    lua_rawseti(lua, 1, (int)to);
    engine_pace(engine, lua, 2);
}

static int insert(lua_State *lua)
{
    luaL_checktype(lua, 1, LUA_TTABLE);
    sandbox_check_writable(lua);
    int64_t end = (int64_t)lua_objlen(lua, 1) + 1, position = end;
    if (lua_gettop(lua) == 3)
        position = luaL_checkint(lua, 2);
    else if (lua_gettop(lua) != 2)
        return luaL_error(lua, "wrong number of arguments to 'insert'");
    for (int64_t i = end; i > position; i--)
        move_item(engine_of(lua), lua, i - 1, i);
    lua_rawseti(lua, 1, (int)position);
    return 0;
}

static int remove_item(lua_State *lua)
{
    luaL_checktype(lua, 1, LUA_TTABLE);
    int last = (int)lua_objlen(lua, 1), position = luaL_optint(lua, 2, last);
    if (position < 1 || position > last)
        return 0;
    lua_rawgeti(lua, 1, position);
    for (int i = position; i < last; i++)
        move_item(engine_of(lua), lua, i + 1, i);
    lua_pushnil(lua);
    lua_rawseti(lua, 1, last);
    return 1;
}

/* For a function whose work grows with its first argument's length. */
static int paced_by_length(lua_State *lua)
{
    if (lua_istable(lua, 1) || lua_type(lua, 1) == LUA_TSTRING)
        engine_pace(engine_of(lua), lua, lua_objlen(lua, 1));
    return sandbox_delegate(lua);
}

static size_t text_bytes(lua_State *lua, int position)
{
    return lua_type(lua, position) == LUA_TSTRING ? lua_objlen(lua, position) : 0;
}

/* Calls its upvalue with its two arguments, or compares them if that is nil. */
static int paced_callback(lua_State *lua)
{
    engine_pace(engine_of(lua), lua, 4 + (text_bytes(lua, 1) + text_bytes(lua, 2)) / 64);
    if (lua_isnil(lua, lua_upvalueindex(1))) {
        lua_pushboolean(lua, lua_lessthan(lua, 1, 2));
    } else {
        lua_pushvalue(lua, lua_upvalueindex(1));
        lua_insert(lua, 1);
        lua_call(lua, 2, 1);
    }
    return 1;
}

static void pace_callback(lua_State *lua)
{
    lua_settop(lua, 2);
    lua_pushcclosure(lua, paced_callback, 1);
}

/* A callback that is written in C runs no instruction, and so would reach no hook. */
static int paced_by_callback(lua_State *lua)
{
    if (lua_iscfunction(lua, 2))
        pace_callback(lua);
    return paced_by_length(lua);
}

/* Whether Lua's own comparisons will be soon over, even in the order that makes them quadratic. */
static bool is_quick_to_sort(lua_State *lua)
{
    enum { MOST_ITEMS = 4096, MOST_TEXT_BYTES = 256 };
    size_t count = lua_objlen(lua, 1);
    bool is_quick = count <= MOST_ITEMS;
    for (size_t i = 1; is_quick && i <= count; i++) {
        lua_rawgeti(lua, 1, (int)i);
        is_quick = lua_isstring(lua, -1) && text_bytes(lua, -1) <= MOST_TEXT_BYTES;
        lua_pop(lua, 1);
    }
    return is_quick;
}

static int sort(lua_State *lua)
{
    luaL_checktype(lua, 1, LUA_TTABLE);
    if (!lua_isnoneornil(lua, 2))
        return paced_by_callback(lua);
    if (!is_quick_to_sort(lua))
        pace_callback(lua);
    return paced_by_length(lua);
}

static int repeat(lua_State *lua)
{
    struct slice text = engine_check_slice(lua, 1);
    int64_t count = engine_integer_of(luaL_checknumber(lua, 2));
    size_t size = 0;
    if (count > 0 && __builtin_mul_overflow(text.size, (size_t)count, &size))
        size = SIZE_MAX;
    engine_need(lua, size);
    struct buffer *scratch = &engine_of(lua)->scratch;
    scratch->size = 0;
    char *out = buffer_reserve(scratch, size + 1);
    memcpy(out, text.data, LESSER(text.size, size));
    for (size_t done = text.size; done < size; done *= 2) {
        memcpy(out + done, out, LESSER(done, size - done));
        engine_pace(engine_of(lua), lua, done / 64);
    }
    lua_pushlstring(lua, out, size);
    return 1;
}

/* Negating the least width would overflow in the library. */
static int to_hex(lua_State *lua)
{
    if (!lua_isnone(lua, 2)) {
        double shifted = luaL_checknumber(lua, 2) + 0x1.8p52;
        int32_t width = (int32_t)load_u32(&shifted);
        lua_pushinteger(lua, GREATER(width, -8));
        lua_replace(lua, 2);
    }
    return sandbox_delegate(lua);
}

/* POSIX's lrand48(), so that a seed gives the numbers that it gives in Redis. */
static double next_fraction(struct run *run)
{
    if (!run->is_seeded)
        run->random = random_next(&run->call->worker->random);
    run->is_seeded = true;
    run->random = (run->random * 0x5deece66d + 0xb) & (((uint64_t)1 << 48) - 1);
    return (double)((run->random >> 17) % INT32_MAX) / INT32_MAX;
}

static int random_number(lua_State *lua)
{
    double fraction = next_fraction(engine_of(lua)->run);
    int count = lua_gettop(lua);
    if (count > 2)
        return luaL_error(lua, "wrong number of arguments");
    if (count > 0) {
        double least = count == 2 ? luaL_checkint(lua, 1) : 1, most = luaL_checkint(lua, count);
        luaL_argcheck(lua, least <= most, count, "interval is empty");
        fraction = floor(fraction * (most - least + 1)) + least;
    }
    lua_pushnumber(lua, fraction);
    return 1;
}

static int random_seed(lua_State *lua)
{
    struct run *run = engine_of(lua)->run;
    run->random = (uint64_t)(uint32_t)luaL_checkint(lua, 1) << 16 | 0x330e;
    run->is_seeded = true;
    return 0;
}

void bounds_apply(lua_State *lua)
{
    static const struct {
        const char *library, *name;
        lua_CFunction replacement;
    } changes[] = {
        {NULL, "collectgarbage", collect_garbage},
        {NULL, "unpack", unpack},
        {NULL, "xpcall", call_with_handler},
        {"coroutine", "resume", resume},
        {"table", "insert", insert},
        {"table", "remove", remove_item},
        {"table", "concat", paced_by_length},
        {"table", "sort", sort},
        {"table", "foreach", paced_by_callback},
        {"table", "foreachi", paced_by_callback},
        {"table", "maxn", paced_by_length},
        {"string", "rep", repeat},
        {"bit", "tohex", to_hex},
        {"math", "random", random_number},
        {"math", "randomseed", random_seed},
    };
    lua_getfield(lua, -1, "coroutine");
    lua_getfield(lua, -1, "resume");
    lua_pushcclosure(lua, wrap, 1);
    lua_setfield(lua, -2, "wrap");
    lua_pop(lua, 1);
    for (size_t i = 0; i < LENGTH(changes); i++) {
        if (changes[i].library)
            lua_getfield(lua, -1, changes[i].library);
        else
            lua_pushvalue(lua, -1);
        sandbox_wrap(lua, changes[i].name, changes[i].replacement);
        lua_pop(lua, 1);
    }
}
