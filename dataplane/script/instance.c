#include "dataplane/script/instance.h"

#include "base/allocate.h"
#include "dataplane/script/analysis.h"
#include "dataplane/script/modules.h"
#include "dataplane/script/run.h"
#include "dataplane/script/sandbox.h"

/* In the registry: those of the library that is loading, by name. */
#define CALLBACKS "callbacks"

enum { LOAD_TIMEOUT_MS = 500 };

struct draft {
    struct buffer functions;
    size_t bytes;
};

/* Where register_function() puts its arguments, however they were given. */
enum { AT_NAME = 1, AT_CALLBACK, AT_DESCRIPTION, AT_FLAGS, AT_TABLE };

static void check(lua_State *lua, bool condition, const char *complaint)
{
    if (!condition)
        engine_raise(lua, lua_pushfstring(lua, "ERR %s", complaint));
}

static void spread_named_arguments(lua_State *lua)
{
    static const struct {
        const char *name;
        int type;
        const char *complaint;
    } arguments[] = {
        {"function_name", LUA_TSTRING,
         "function_name argument given to redis.register_function must be a string"},
        {"callback", LUA_TFUNCTION,
         "callback argument given to redis.register_function must be a function"},
        {"description", LUA_TSTRING,
         "description argument given to redis.register_function must be a string"},
        {"flags", LUA_TTABLE,
         "flags argument to redis.register_function must be a table representing function flags"},
    };
    check(lua, lua_istable(lua, 1),
          "calling redis.register_function with a single argument is only applicable to Lua table "
          "(representing named arguments).");
    lua_settop(lua, AT_TABLE);
    lua_pushvalue(lua, 1);
    lua_replace(lua, AT_TABLE);
    lua_pushnil(lua);
    lua_replace(lua, AT_NAME);
    for (lua_pushnil(lua); lua_next(lua, AT_TABLE);) {
        check(lua, lua_isstring(lua, -2),
              "named argument key given to redis.register_function is not a string");
        int i = 0;
        for (; !slice_is(engine_slice(lua, -2), arguments[i].name); i++)
            check(lua, i + 1 < (int)LENGTH(arguments),
                  "unknown argument given to redis.register_function");
        check(lua, (lua_isstring(lua, -1) ? LUA_TSTRING : lua_type(lua, -1)) == arguments[i].type,
              arguments[i].complaint);
        lua_replace(lua, AT_NAME + i);
    }
    check(lua, !lua_isnil(lua, AT_NAME),
          "redis.register_function must get a function name argument");
    check(lua, !lua_isnil(lua, AT_CALLBACK),
          "redis.register_function must get a callback argument");
}

static unsigned read_flags(lua_State *lua)
{
    unsigned flags = 0;
    for (int i = 1; lua_istable(lua, AT_FLAGS); i++) {
        lua_rawgeti(lua, AT_FLAGS, i);
        if (lua_isnil(lua, -1))
            break;
        unsigned bit = 0;
        for (; !slice_is(engine_slice(lua, -1), script_flag_names[bit]); bit++)
            check(lua, bit + 1 < SCRIPT_FLAG_COUNT, "unknown flag given");
        flags |= 1U << bit;
        lua_pop(lua, 1);
    }
    return flags;
}

/* The description lies after the name, in one allocation. */
static void draft_function(lua_State *lua, struct draft *draft, unsigned flags)
{
    struct slice name = engine_slice(lua, AT_NAME), description = engine_slice(lua, AT_DESCRIPTION);
    draft->bytes += sizeof(struct function) + name.size + description.size;
    engine_need(lua, draft->bytes);
    struct function function = {.name = allocate(name.size + 1 + description.size),
                                .traits = {.flags = flags, .declares_flags = true}};
    char *end = mempcpy(function.name, name.data, name.size + 1);
    if (description.data)
        function.description =
            (struct slice){memcpy(end, description.data, description.size), description.size};
    lua_pushvalue(lua, AT_CALLBACK);
    analysis_run(lua, true, &function.traits);
    buffer_append(&draft->functions, &function, sizeof function);
    engine_pace(engine_of(lua), lua, ENGINE_WORK_PER_SLICE / 10);
}

int redis_register_function(lua_State *lua)
{
    struct run *run = engine_of(lua)->run;
    int count = lua_gettop(lua);
    check(lua, run->kind == RUN_LOAD,
          "redis.register_function can only be called on FUNCTION LOAD command");
    check(lua, count == 1 || count == 2, "wrong number of arguments to redis.register_function");
    if (count == 1)
        spread_named_arguments(lua);
    check(lua, lua_isstring(lua, AT_NAME),
          "first argument to redis.register_function must be a string");
    check(lua, lua_isfunction(lua, AT_CALLBACK),
          "second argument to redis.register_function must be a function");
    lua_settop(lua, AT_FLAGS);
    unsigned flags = read_flags(lua);
    if (!script_name_is_valid(engine_slice(lua, AT_NAME)))
        return engine_raise(lua, ERROR_SCRIPT_NAME);

    lua_getfield(lua, LUA_REGISTRYINDEX, CALLBACKS);
    lua_getfield(lua, -1, lua_tostring(lua, AT_NAME));
    check(lua, lua_isnil(lua, -1), "Function already exists in the library");
    lua_pushvalue(lua, AT_CALLBACK);
    lua_setfield(lua, -3, lua_tostring(lua, AT_NAME));
    if (run->draft)
        draft_function(lua, run->draft, flags);
    return 0;
}

/* Pops the library's callbacks, or nil. */
static void set_instance(lua_State *lua, const struct function_library *library)
{
    lua_pushnumber(lua, (double)library->id);
    lua_insert(lua, -2);
    lua_rawset(lua, SLOT_INSTANCES);
}

static void push_instance(lua_State *lua, const struct function_library *library)
{
    lua_pushnumber(lua, (double)library->id);
    lua_rawget(lua, SLOT_INSTANCES);
}

/* Only a library's first run, which has a `draft`, can time out. Later ones can be killed. */
static bool run_top_level(struct call *call, const struct function_library *library,
                          struct draft *draft, struct buffer *why)
{
    struct script_engine *engine = engine_for(call->worker);
    lua_State *lua = engine->lua;
    if (!engine_compile(engine, call, shebang_skip(buffer_slice(&library->code)),
                        "@user_function")) {
        buffer_printf(why, "ERR Error compiling function: %s", lua_tostring(lua, -1));
        engine_tidy(engine);
        return false;
    }
    lua_newtable(lua);
    lua_setfield(lua, LUA_REGISTRYINDEX, CALLBACKS);
    struct run run = {.call = call, .kind = RUN_LOAD, .name = library->name.data, .draft = draft};
    run_begin(&run, engine);
    if (draft && !call->client->is_loader)
        run.deadline_us = run.started_us + LOAD_TIMEOUT_MS * 1000UL;
    sandbox_set_loading(lua, true);
    bool succeeded = engine_call(engine, 0) == 0;
    sandbox_set_loading(lua, false);
    run_end(&run, engine);
    if (succeeded) {
        lua_getfield(lua, LUA_REGISTRYINDEX, CALLBACKS);
        set_instance(lua, library);
    } else {
        buffer_printf(why, "ERR Error registering functions: ");
        run_describe_error(&run, lua, why);
    }
    lua_pushnil(lua);
    lua_setfield(lua, LUA_REGISTRYINDEX, CALLBACKS);
    engine_tidy(engine);
    return succeeded;
}

struct function_library *instance_create(struct call *call, struct slice name, struct slice code,
                                         struct buffer *why)
{
    struct function_library *library = allocate(sizeof *library);
    *library = (struct function_library){.references = 1,
                                         .id = ++library_of(call->worker)->last_library_id};
    buffer_printf(&library->name, "%.*s", (int)name.size, name.data);
    buffer_append(&library->code, code.data, code.size);
    struct draft draft = {0};
    bool succeeded = run_top_level(call, library, &draft, why);
    library->functions = (struct function *)draft.functions.data;
    library->function_count = draft.functions.size / sizeof(struct function);
    for (size_t i = 0; i < library->function_count; i++)
        library->functions[i].library = library;
    if (succeeded &&
        (library->function_count > 0 || script_fail(why, "ERR No functions registered")))
        return library;
    instance_discard(call->worker->scripts, library);
    function_library_release(library);
    return NULL;
}

void instance_discard(struct script_engine *engine, const struct function_library *library)
{
    lua_pushnil(engine->lua);
    set_instance(engine->lua, library);
}

const struct repertoire *instance_refresh(struct script_engine *engine)
{
    uint64_t version = engine->library->repertoire_version;
    if (likely(engine->repertoire && engine->repertoire_version == version))
        return engine->repertoire;
    struct repertoire *earlier = engine->repertoire;
    const struct repertoire *repertoire = engine->repertoire = repertoire_current(engine->worker);
    engine->repertoire_version = version;
    bool keeps_all = earlier && repertoire_extends(repertoire, earlier);
    repertoire_release(earlier);
    if (keeps_all)
        return repertoire;
    lua_State *lua = engine->lua;
    lua_newtable(lua);
    for (size_t i = 0; i < repertoire->library_count; i++) {
        lua_pushnumber(lua, (double)repertoire->libraries[i]->id);
        push_instance(lua, repertoire->libraries[i]);
        lua_rawset(lua, -3);
    }
    lua_replace(lua, SLOT_INSTANCES);
    return repertoire;
}

bool instance_push(struct call *call, const struct function *function, struct buffer *why)
{
    lua_State *lua = call->worker->scripts->lua;
    push_instance(lua, function->library);
    if (unlikely(lua_isnil(lua, -1))) {
        lua_pop(lua, 1);
        if (!run_top_level(call, function->library, NULL, why))
            return false;
        push_instance(lua, function->library);
    }
    /* A top level sees nothing that varies, so it has registered the same names as ever. */
    lua_getfield(lua, -1, function->name);
    lua_remove(lua, -2);
    return true;
}
