#include "dataplane/script/engine.h"

#include "base/allocate.h"
#include "dataplane/script/modules.h"
#include "dataplane/script/run.h"
#include "dataplane/script/sandbox.h"

enum {
    BYTES_PER_WORK = 64,
    SCRATCH_KEPT_BYTES = 64 * 1024,
    /* A script that leaves this much behind has it collected at once. */
    GARBAGE_KEPT_BYTES = 16 << 20,
};

static void count_hook(lua_State *lua, lua_Debug *where)
{
    (void)where;
    engine_checkpoint(lua);
}

static void hook_after(lua_State *lua, int instructions)
{
    lua_sethook(lua, count_hook, LUA_MASKCOUNT, instructions);
}

static bool has_room(const struct script_engine *engine, size_t size)
{
    return size <= engine->limit_bytes && engine->used_bytes <= engine->limit_bytes - size;
}

static void *reallocate_within_limit(void *context, void *block, size_t old_size, size_t size)
{
    struct script_engine *engine = context;
    if (size == 0) {
        engine->used_bytes -= old_size;
        free(block);
        return NULL;
    }
    if (size > old_size && unlikely(!has_room(engine, size - old_size))) {
        engine->residue |= RESIDUE_GARBAGE;
        return NULL;
    }
    void *moved = block ? realloc(block, size) : malloc(size);
    if (unlikely(!moved))
        return NULL;
    engine->used_bytes += size - old_size;
    /* One instruction can copy a great deal, so the next checkpoint is brought forward. */
    engine->work += size / BYTES_PER_WORK;
    if (unlikely(engine->work >= ENGINE_WORK_PER_SLICE) && engine->run)
        hook_after(engine->run->thread, 1);
    return moved;
}

void engine_checkpoint(lua_State *lua)
{
    struct script_engine *engine = engine_of(lua);
    engine->work = 0;
    const char *stop = run_checkpoint(engine->run);
    /* Once stopped, every instruction raises the error again, so pcall can't hold on to it. */
    hook_after(lua, stop ? 1 : ENGINE_WORK_PER_SLICE);
    if (stop)
        engine_raise(lua, stop);
}

void engine_need(lua_State *lua, size_t size)
{
    struct script_engine *engine = engine_of(lua);
    if (likely(has_room(engine, size)))
        return;
    lua_gc(lua, LUA_GCCOLLECT, 0);
    engine_checkpoint(lua);
    /* Asking for too much is the only way to raise that kind of error. */
    if (!has_room(engine, size))
        lua_newuserdata(lua, PTRDIFF_MAX);
}

void engine_push_error(lua_State *lua, struct slice message)
{
    lua_createtable(lua, 0, 1);
    engine_push_slice(lua, message);
    lua_setfield(lua, -2, "err");
}

int engine_raise(lua_State *lua, const char *message)
{
    engine_push_error(lua, slice_of(message));
    return lua_error(lua);
}

/* Notes where an uncaught error arose: in the innermost function, or its caller if it is C. */
static int locate_error(lua_State *lua)
{
    struct run *run = engine_of(lua)->run;
    lua_Debug where;
    for (int level = 1; level <= 2; level++) {
        if (!lua_getstack(lua, level, &where) || !lua_getinfo(lua, "Sl", &where)) {
            run->error_place[0] = '\0';
            break;
        }
        snprintf(run->error_place, sizeof run->error_place, "%s:%d", where.source,
                 where.currentline);
        if (strcmp(where.what, "C") != 0)
            break;
    }
    return 1;
}

struct script_engine *engine_for(struct worker *worker)
{
    if (likely(worker->scripts))
        return worker->scripts;
    struct script_engine *engine = worker->scripts = allocate_zeroed(sizeof *engine);
    engine->worker = worker;
    engine->library = library_of(worker);
    engine->limit_bytes = SIZE_MAX;
    lua_State *lua = engine->lua = lua_newstate(reallocate_within_limit, engine);
    if (!lua)
        allocate_failed(sizeof *engine);
    sandbox_open(lua);
    lua_pushliteral(lua, "KEYS");
    lua_pushliteral(lua, "ARGV");
    lua_newtable(lua);
    lua_pushcfunction(lua, locate_error);
    return engine;
}

void engine_free(struct script_engine *engine)
{
    lua_close(engine->lua);
    buffer_free(&engine->scratch);
    buffer_free(&engine->arguments);
    queue_clear(&engine->replies);
    engine->worker->scripts = NULL;
    free(engine);
}

struct reading {
    struct slice pieces[2];
    size_t next;
};

static const char *read_piece(lua_State *lua, void *context, size_t *size)
{
    (void)lua;
    struct reading *reading = context;
    if (reading->next == LENGTH(reading->pieces))
        return NULL;
    *size = reading->pieces[reading->next].size;
    return reading->pieces[reading->next++].data;
}

bool engine_load(lua_State *lua, struct slice source, const char *name)
{
    if (source.size > SOURCE_LIMIT_BYTES) {
        lua_pushfstring(lua, "the source is over %d bytes", SOURCE_LIMIT_BYTES);
        return false;
    }
    /* Lua tells bytecode by its first byte, so after a space everything is text. */
    return lua_load(lua, read_piece, &(struct reading){{SLICE(" "), source}}, name) == 0;
}

/* A replay repeats what was once allowed. */
static void apply_limit(struct script_engine *engine, const struct call *call)
{
    if (!call->client->is_loader)
        engine->limit_bytes = (size_t)engine->worker->settings.script_memory_bytes;
}

bool engine_compile(struct script_engine *engine, const struct call *call, struct slice source,
                    const char *name)
{
    if (source.size <= SOURCE_LIMIT_BYTES)
        apply_limit(engine, call);
    bool compiled = engine_load(engine->lua, source, name);
    engine->limit_bytes = SIZE_MAX;
    return compiled;
}

int engine_call(struct script_engine *engine, int argument_count)
{
    size_t before_bytes = engine->used_bytes;
    apply_limit(engine, engine->run->call);
    engine->work = 0;
    hook_after(engine->lua, ENGINE_WORK_PER_SLICE);
    int status = lua_pcall(engine->lua, argument_count, 1, SLOT_HANDLER);
    engine->limit_bytes = SIZE_MAX;
    if (unlikely(engine->used_bytes > before_bytes + GARBAGE_KEPT_BYTES))
        engine->residue |= RESIDUE_GARBAGE;
    return status;
}

static COLD void clear_residue(struct script_engine *engine)
{
    lua_State *lua = engine->lua;
    lua_sethook(lua, NULL, 0, 0);
    if (engine->residue & RESIDUE_COLLECTOR) {
        lua_gc(lua, LUA_GCSETPAUSE, LUAI_GCPAUSE);
        lua_gc(lua, LUA_GCSETSTEPMUL, LUAI_GCMUL);
        lua_gc(lua, LUA_GCRESTART, 0);
    }
    if (engine->residue & (RESIDUE_JSON_OPTIONS | RESIDUE_JSON_BUFFER))
        json_reset(lua);
    if (engine->residue & RESIDUE_GARBAGE)
        lua_gc(lua, LUA_GCCOLLECT, 0);
    engine->residue = 0;
}

void engine_tidy(struct script_engine *engine)
{
    lua_settop(engine->lua, SLOT_TOP);
    if (unlikely(engine->residue))
        clear_residue(engine);
    if (unlikely(engine->scratch.capacity > SCRATCH_KEPT_BYTES))
        buffer_free(&engine->scratch);
    if (unlikely(engine->arguments.capacity > SCRATCH_KEPT_BYTES))
        buffer_free(&engine->arguments);
    queue_drop(&engine->replies, engine->replies.size);
    counter_set(&engine->library->lua_memory[engine->worker->index].bytes, engine->used_bytes);
}
