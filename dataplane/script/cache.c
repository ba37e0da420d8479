#include "dataplane/script/cache.h"

#include "base/allocate.h"
#include "dataplane/script/analysis.h"

struct cached {
    struct named named; /* By its SHA. */
    struct script *script;
    int function; /* In the registry, or LUA_NOREF until it is first run. */
};

struct script_cache {
    struct index names;
    uint64_t removed_count;     /* The library's, at the last sweep. */
    struct cached *recent[256]; /* By a quick hash of the source. */
    const struct request *planned_request;
    struct cached *planned;
};

const struct script *cached_script(const struct cached *cached)
{
    return cached->script;
}

static struct slice source_of(const struct script *script)
{
    return (struct slice){script->source, script->size};
}

static void sweep(struct script_engine *engine, bool takes_all)
{
    struct script_cache *cache = engine->cache;
    struct buffer gone = {0};
    size_t cursor = 0;
    for (struct cached *cached; (cached = names_next(&cache->names, &cursor));) {
        if (takes_all || cached->script->is_gone)
            buffer_append(&gone, &cached, sizeof(void *));
    }
    for (size_t i = 0; i < gone.size / sizeof(void *); i++) {
        struct cached *cached = ((struct cached **)gone.data)[i];
        luaL_unref(engine->lua, LUA_REGISTRYINDEX, cached->function);
        script_release(cached->script);
        names_remove(&cache->names, &engine->worker->heap, cached);
    }
    buffer_free(&gone);
    memset(cache->recent, 0, sizeof cache->recent);
    cache->planned_request = NULL;
    if (cache->names.count == 0) {
        index_free(&cache->names, &engine->worker->heap);
        engine->residue |= RESIDUE_GARBAGE;
    }
}

void cache_free(struct script_engine *engine)
{
    if (engine->cache)
        sweep(engine, true);
    free(engine->cache);
}

static struct script_cache *cache_of(struct script_engine *engine)
{
    if (unlikely(!engine->cache))
        engine->cache = allocate_zeroed(sizeof *engine->cache);
    return engine->cache;
}

/* Takes the reference. */
static struct cached *adopt(struct script_engine *engine, struct script *script)
{
    struct index *names = &cache_of(engine)->names;
    struct cached *cached = names_find(names, sha_slice(&script->sha));
    if (!cached) {
        cached = names_add(names, &engine->worker->heap, sha_slice(&script->sha), sizeof *cached);
        cached->function = LUA_NOREF;
    }
    script_release(cached->script);
    cached->script = script;
    return cached;
}

static bool is_current(const struct cached *cached)
{
    return cached && !cached->script->is_gone;
}

static struct cached *find_by_sha(struct script_engine *engine, struct slice text)
{
    struct cached *cached = names_find(&engine->cache->names, text);
    if (likely(is_current(cached)))
        return cached;
    struct sha sha;
    struct script *script = sha_parse(text, &sha) ? library_find(engine->worker, &sha) : NULL;
    return script ? adopt(engine, script) : NULL;
}

static struct cached *find_by_source(struct script_engine *engine, struct slice source)
{
    struct script_cache *cache = engine->cache;
    struct cached **recent = &cache->recent[hash_of(source) % LENGTH(cache->recent)];
    if (likely(is_current(*recent) && slice_equal(source_of((*recent)->script), source)))
        return *recent;
    struct sha sha = sha_of(source);
    struct cached *cached = find_by_sha(engine, sha_slice(&sha));
    if (cached)
        *recent = cached;
    return cached;
}

/* Sweeps once a quarter of the cache may have gone from the library. */
static void catch_up(struct script_engine *engine)
{
    struct script_cache *cache = cache_of(engine);
    uint64_t removed_count = engine->library->removed_count;
    if (unlikely(removed_count - cache->removed_count > cache->names.count / 4)) {
        cache->removed_count = removed_count;
        sweep(engine, false);
    }
}

static struct cached *cache_find(struct script_engine *engine, struct slice argument, bool is_sha)
{
    catch_up(engine);
    struct cached *cached =
        is_sha ? find_by_sha(engine, argument) : find_by_source(engine, argument);
    if (cached && unlikely(!cached->script->was_used))
        cached->script->was_used = true;
    return cached;
}

struct cached *cache_plan(struct script_engine *engine, const struct request *request, bool is_sha)
{
    struct cached *cached = cache_find(engine, request->args[1], is_sha);
    engine->cache->planned_request = request;
    return engine->cache->planned = cached;
}

struct cached *cache_take_plan(struct call *call, bool is_sha)
{
    struct script_engine *engine = engine_for(call->worker);
    struct script_cache *cache = cache_of(engine);
    bool is_planned = call->mode == CALL_ALONE && cache->planned_request == call->request;
    cache->planned_request = NULL;
    return likely(is_planned) ? cache->planned : cache_find(engine, call->args[1], is_sha);
}

static bool compile(struct call *call, struct script_engine *engine, struct slice source)
{
    if (engine_compile(engine, call, shebang_skip(source), "@user_script"))
        return true;
    reply_error(call->reply, "ERR Error compiling script (new function): %s",
                lua_tostring(engine->lua, -1));
    engine_tidy(engine);
    return false;
}

struct cached *cache_add(struct call *call, struct slice source, bool kept)
{
    struct script_engine *engine = engine_for(call->worker);
    struct traits traits = {0};
    struct buffer why = {0};
    if (!traits_read_shebang(&traits, source, &why)) {
        reply_error(call->reply, "%s", why.data);
        buffer_free(&why);
        return NULL;
    }
    catch_up(engine);
    if (!compile(call, engine, source))
        return NULL;
    analysis_run(engine->lua, false, &traits);
    struct sha sha = sha_of(source);
    struct script *script = library_add(call->worker, &sha, source, traits, kept);
    struct cached *cached = script ? adopt(engine, script) : NULL;
    if (!cached)
        reply_error(call->reply, "OOM the loaded scripts would pass script-memory-limit; SCRIPT "
                                 "FLUSH removes them");
    else if (cached->function == LUA_NOREF)
        cached->function = luaL_ref(engine->lua, LUA_REGISTRYINDEX);
    engine_tidy(engine);
    return cached;
}

bool cache_push(struct call *call, struct cached *cached)
{
    struct script_engine *engine = call->worker->scripts;
    if (unlikely(cached->function == LUA_NOREF)) {
        if (!compile(call, engine, source_of(cached->script)))
            return false;
        cached->function = luaL_ref(engine->lua, LUA_REGISTRYINDEX);
    }
    lua_rawgeti(engine->lua, LUA_REGISTRYINDEX, cached->function);
    return true;
}
