#include "dataplane/script/job.h"

#include "dataplane/command/cluster/mode.h"
#include "dataplane/command/observe/stats.h"
#include "dataplane/command/pause.h"
#include "dataplane/command/replication/role.h"
#include "dataplane/script/conversion.h"
#include "dataplane/script/locality.h"

static bool writes_nothing(struct traits traits, bool read_only)
{
    return read_only || traits.flags & SCRIPT_NO_WRITES;
}

unsigned job_flags(struct worker *worker, struct traits traits, bool read_only)
{
    unsigned flags = traits.keeps_to_keys ? 0 : TOKEN;
    if (writes_nothing(traits, read_only))
        return flags;
    if (traits.declares_flags)
        return flags | MAY_WRITE | (traits.flags & SCRIPT_ALLOW_OOM ? 0 : DENYOOM);
    /* With no shebang, it may read while the log is failing, and is refused when it writes. */
    if (unlikely(journal_error(&worker->journal)))
        return flags;
    /* CLIENT PAUSE WRITE holds it, whatever has been proven. */
    if (traits.only_reads && likely(!pause_may_be_on(worker->server)))
        return flags;
    return flags | MAY_WRITE;
}

bool job_count_keys(struct call *call, const char *complaint, size_t *key_count)
{
    int64_t count;
    if (!call_count(call, 2, INT64_MIN, complaint, &count))
        return false;
    if (count < 0)
        return call_fail(call, "ERR Number of keys can't be negative");
    *key_count = (size_t)count;
    return *key_count <= call->count - JOB_FIRST_KEY ||
           call_fail(call, "ERR Number of keys can't be greater than number of args");
}

static COLD void reply_with_failure(struct run *run, lua_State *lua, int status)
{
    struct buffer text = {0};
    int error = lua_gettop(lua);
    if (status == LUA_ERRMEM && !run->stop) {
        buffer_printf(&text, "ERR Error running script %s, not enough memory (script-memory-limit)",
                      run->name);
    } else {
        run_describe_error(run, lua, &text);
        if (run->error_place[0])
            buffer_printf(&text, " script: %s, on %s.", run->name, run->error_place);
    }
    conversion_reply_error(engine_of(lua), run->call->reply, buffer_slice(&text), error);
    buffer_free(&text);
}

static void push_array(lua_State *lua, const struct slice *items, size_t count)
{
    lua_createtable(lua, (int)count, 0);
    for (size_t i = 0; i < count; i++) {
        engine_push_slice(lua, items[i]);
        lua_rawseti(lua, -2, (int)i + 1);
    }
}

/* Pops the value. */
static void set_global(lua_State *lua, enum engine_slot name)
{
    lua_pushvalue(lua, (int)name);
    lua_insert(lua, -2);
    lua_rawset(lua, SLOT_GLOBALS);
}

static bool admit(struct run *run, const struct job *job)
{
    struct call *call = run->call;
    if (client_sees_cluster(call->client) && !locality_admits_job(run, job))
        return false;
    if (job->read_only && job->traits.declares_flags && !(job->traits.flags & SCRIPT_NO_WRITES))
        return call_fail(call, "ERR Can not execute a script with write flag using *_ro command.");
    if (role_is_stale(call->worker) && !(job->traits.flags & SCRIPT_ALLOW_STALE) &&
        !call->client->is_loader)
        return call_fail(call, ERROR_STALE);
    const char *refusal =
        job->traits.declares_flags && !run->read_only ? role_script_refusal(call) : NULL;
    if (unlikely(refusal))
        return call_fail(call, "%s", refusal);
    if (likely(!(call->flags & SHORT_OF_MEMORY)) || run->read_only ||
        job->traits.flags & SCRIPT_ALLOW_OOM)
        return true;
    run->is_short_of_memory = true;
    return !job->traits.declares_flags ||
           call_fail(call, "OOM allow-oom flag is not set on the script, can not run it when used "
                           "memory > 'maxmemory'");
}

static int execute(struct script_engine *engine, struct call *call, const struct job *job)
{
    lua_State *lua = engine->lua;
    size_t first_argument = JOB_FIRST_KEY + job->key_count;
    push_array(lua, call->args + JOB_FIRST_KEY, job->key_count);
    push_array(lua, call->args + first_argument, call->count - first_argument);
    if (job->kind == RUN_FUNCTION)
        return engine_call(engine, 2);
    set_global(lua, SLOT_ARGV_NAME);
    set_global(lua, SLOT_KEYS_NAME);
    int status = engine_call(engine, 0);
    for (enum engine_slot name = SLOT_KEYS_NAME; name <= SLOT_ARGV_NAME; name++) {
        lua_pushnil(lua);
        set_global(lua, name);
    }
    return status;
}

void job_run(struct call *call, const struct job *job)
{
    struct script_engine *engine = call->worker->scripts;
    struct run run = {.call = call,
                      .kind = job->kind,
                      .name = job->name,
                      .read_only = writes_nothing(job->traits, job->read_only)};
    if (admit(&run, job)) {
        struct invocation outer = call_invocation(call);
        enum call_mode mode = call->mode;
        call->mode = CALL_IN_SCRIPT;
        run_begin(&run, engine);
        int status = execute(engine, call, job);
        call_resume(call, outer);
        if (likely(status == 0 && !run.stop))
            conversion_reply(engine, call->reply);
        else
            reply_with_failure(&run, engine->lua, status);
        if (unlikely(run.repeats_error) && !call->reply->error_code[0])
            counter_add(&stats_of(call->worker, call->command)->failed, 1);
        run_end(&run, engine);
        call->mode = mode;
        call->changed = false;
    }
    if (unlikely(run.slots))
        free(run.slots);
    engine_tidy(engine);
}
