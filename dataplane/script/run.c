#include "dataplane/script/run.h"

#include <inttypes.h>

static _Atomic int *busy_count(const struct run *run)
{
    struct server *server = run->call->worker->server;
    return run->kind == RUN_SCRIPT ? &server->busy_scripts : &server->busy_functions;
}

static const char *command_for(enum run_kind kind)
{
    return kind == RUN_SCRIPT ? "SCRIPT" : "FUNCTION";
}

void run_begin(struct run *run, struct script_engine *engine)
{
    run->request = run->call->request;
    run->started_us = engine->worker->now_us;
    run->thread = engine->lua;
    run->protocol = 2;
    run->destinations = REPL_ALL;
    engine->run = run;
}

void run_end(struct run *run, struct script_engine *engine)
{
    engine->run = NULL;
    if (likely(!run->is_listed))
        return;
    library_lock(engine->worker);
    list_remove(&run->link);
    roll_unlock(&engine->library->roll);
    *busy_count(run) -= run->is_busy;
}

static void publicize(struct run *run)
{
    struct worker *worker = run->call->worker;
    uint64_t elapsed_ms = (worker->now_us - run->started_us) / 1000;
    uint64_t threshold_ms = (uint64_t)worker->settings.busy_reply_threshold_ms;
    bool turns_busy = !run->is_busy && threshold_ms > 0 && elapsed_ms >= threshold_ms;
    if (run->is_listed && !turns_busy)
        return;
    struct script_library *library = library_lock(worker);
    if (!run->is_listed)
        list_append(&library->long_runs, &run->link);
    run->is_listed = true;
    run->is_busy |= turns_busy;
    roll_unlock(&library->roll);
    if (!turns_busy)
        return;
    ++*busy_count(run);
    worker_log(worker, LOG_WARNING,
               "Slow script %s is still running after %" PRIu64 " ms; %s KILL may end it",
               run->name, elapsed_ms, command_for(run->kind));
}

const char *run_checkpoint(struct run *run)
{
    if (run->stop)
        return run->stop;
    if (run->deadline_us == 0)
        publicize(run);
    call_yield(run->call);
    if (run->deadline_us > 0 && run->call->worker->now_us > run->deadline_us)
        run->stop = "ERR FUNCTION LOAD timeout";
    else if (run->is_killed)
        run->stop = "ERR Script killed by user with SCRIPT KILL...";
    return run->stop;
}

bool run_commit_to_writing(struct run *run)
{
    if (likely(!run->is_listed))
        return run->has_written = true;
    struct script_library *library = library_lock(run->call->worker);
    run->has_written = !run->is_killed;
    roll_unlock(&library->roll);
    return run->has_written;
}

void run_kill(struct call *call, enum run_kind kind)
{
    bool killed = false, unkillable = false, other_kind = false;
    struct script_library *library = library_lock(call->worker);
    LIST_EACH (node, &library->long_runs) {
        struct run *run = CONTAINER_OF(node, struct run, link);
        /* Scripts run side by side, and one that is merely running is not the one that is meant. */
        if (!run->is_busy && node != library->long_runs.next)
            continue;
        if (run->has_written || run->call->client->is_loader)
            unkillable = true;
        else if ((run->kind == RUN_SCRIPT) != (kind == RUN_SCRIPT))
            other_kind = true;
        else
            run->is_killed = killed = true;
    }
    roll_unlock(&library->roll);
    if (killed)
        reply_ok(call->reply);
    else if (unkillable)
        reply_error(call->reply,
                    "UNKILLABLE Sorry the script already executed write commands against the "
                    "dataset. You can either wait the script termination or kill the server in a "
                    "hard way using the SHUTDOWN NOSAVE command.");
    else if (other_kind)
        reply_error(call->reply, ERROR_BUSY,
                    command_for(kind == RUN_SCRIPT ? RUN_FUNCTION : RUN_SCRIPT));
    else
        reply_error(call->reply, "NOTBUSY No scripts in execution right now.");
}

static void describe_run(struct reply *reply, const struct run *run, uint64_t now_us)
{
    reply_map(reply, 3);
    reply_text(reply, "name");
    reply_text(reply, run->name);
    reply_text(reply, "command");
    reply_array(reply, run->request->count);
    for (size_t i = 0; i < run->request->count; i++)
        reply_bulk_shared(reply, run->request->args[i], request_blob(run->request, i));
    reply_text(reply, "duration_ms");
    reply_integer(reply, (int64_t)(GREATER(now_us, run->started_us) - run->started_us) / 1000);
}

bool run_begin_stats(struct call *call)
{
    if (call->worker->server->busy_scripts > 0)
        return call_fail(call, ERROR_BUSY, command_for(RUN_SCRIPT));
    reply_map(call->reply, 2);
    reply_text(call->reply, "running_script");
    const struct run *oldest = NULL;
    struct script_library *library = library_lock(call->worker);
    LIST_EACH (node, &library->long_runs) {
        const struct run *run = CONTAINER_OF(node, struct run, link);
        if (!oldest && run->kind == RUN_FUNCTION)
            oldest = run;
    }
    if (oldest)
        describe_run(call->reply, oldest, call->worker->now_us);
    else
        reply_null(call->reply);
    roll_unlock(&library->roll);
    return true;
}

void run_describe_error(struct run *run, lua_State *lua, struct buffer *out)
{
    if (run->stop) {
        buffer_printf(out, "%s", run->stop);
    } else if (lua_istable(lua, -1)) {
        lua_pushliteral(lua, "err");
        lua_rawget(lua, -2);
        buffer_printf(out, "%s",
                      lua_isstring(lua, -1) ? lua_tostring(lua, -1) : "ERR unknown error");
    } else if (lua_isboolean(lua, -1)) {
        buffer_printf(out, "ERR %s", lua_toboolean(lua, -1) ? "true" : "false");
    } else {
        buffer_printf(out, "ERR %s",
                      lua_isstring(lua, -1) ? lua_tostring(lua, -1) : luaL_typename(lua, -1));
    }
}
