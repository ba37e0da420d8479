/* EVAL, EVALSHA and SCRIPT. */
#include "dataplane/command/script.h"

#include "dataplane/command/help.h"
#include "dataplane/script/cache.h"
#include "dataplane/script/job.h"

#define ERROR_NO_SCRIPT "NOSCRIPT No matching script. Please use EVAL."

static struct traits traits_of_unknown(struct slice source)
{
    struct traits traits = {0};
    struct buffer why = {0};
    if (!traits_read_shebang(&traits, source, &why))
        traits = (struct traits){0};
    buffer_free(&why);
    return traits;
}

/* A script's traits follow from its SHA, so they hold until EXEC. It may be loaded only later. */
static struct traits traits_for_exec(struct worker *worker, struct slice argument, bool is_sha)
{
    struct sha sha;
    if (!is_sha)
        sha = sha_of(argument);
    else if (!sha_parse(argument, &sha))
        return (struct traits){0};
    struct script *script = library_find(worker, &sha);
    if (!script)
        return traits_of_unknown(is_sha ? SLICE("") : argument);
    struct traits traits = script->traits;
    script_release(script);
    return traits;
}

static unsigned flags_of(struct worker *worker, const struct request *request, bool queued,
                         bool is_sha)
{
    bool read_only = script_is_read_only(request);
    if (queued)
        return job_flags(worker, traits_for_exec(worker, request->args[1], is_sha), read_only);
    if (worker->nested)
        return 0; /* It is about to park. */
    const struct cached *cached = cache_plan(engine_for(worker), request, is_sha);
    if (likely(cached))
        return job_flags(worker, cached_script(cached)->traits, read_only);
    return is_sha ? 0 : job_flags(worker, traits_of_unknown(request->args[1]), read_only);
}

static unsigned script_eval_flags(struct worker *worker, const struct request *request, bool queued)
{
    return flags_of(worker, request, queued, false);
}

static unsigned script_evalsha_flags(struct worker *worker, const struct request *request,
                                     bool queued)
{
    return flags_of(worker, request, queued, true);
}

static void evaluate(struct call *call, bool is_sha)
{
    struct cached *cached = cache_take_plan(call, is_sha);
    struct job job = {.kind = RUN_SCRIPT, .read_only = script_is_read_only(call->request)};
    if (!job_count_keys(call, ERROR_NOT_INTEGER, &job.key_count))
        return;
    if (!cached && is_sha)
        reply_error(call->reply, ERROR_NO_SCRIPT);
    else if (!cached)
        cached = cache_add(call, call->args[1], false);
    if (!cached || !cache_push(call, cached))
        return;
    job.name = cached_script(cached)->sha.text;
    job.traits = cached_script(cached)->traits;
    job_run(call, &job);
}

static void script_eval(struct call *call)
{
    evaluate(call, false);
}

static void script_evalsha(struct call *call)
{
    if (call->args[1].size == SHA_SIZE)
        evaluate(call, true);
    else
        reply_error(call->reply, ERROR_NO_SCRIPT);
}

static void script_load(struct call *call)
{
    const struct cached *cached = cache_add(call, call->args[2], true);
    if (cached)
        reply_bulk(call->reply, sha_slice(&cached_script(cached)->sha));
}

static void script_exists(struct call *call)
{
    reply_array(call->reply, call->count - 2);
    for (size_t position = 2; position < call->count; position++) {
        struct sha sha;
        struct script *script =
            sha_parse(call->args[position], &sha) ? library_find(call->worker, &sha) : NULL;
        reply_integer(call->reply, script != NULL);
        script_release(script);
        call_pace(call, 4);
    }
}

static void script_flush(struct call *call)
{
    if (!script_accepts_flush(call)) {
        reply_error(call->reply, "ERR SCRIPT FLUSH only support SYNC|ASYNC option");
        return;
    }
    library_flush(call->worker);
    reply_ok(call->reply);
}

static void script_kill(struct call *call)
{
    run_kill(call, RUN_SCRIPT);
}

static void script_debug(struct call *call)
{
    if (slice_is(call->args[2], "no"))
        reply_ok(call->reply);
    else if (slice_is(call->args[2], "yes") || slice_is(call->args[2], "sync"))
        reply_error(call->reply, "ERR Shunt has no Lua debugger; redis.log() can trace a script");
    else
        reply_error(call->reply, "ERR Use SCRIPT DEBUG YES/SYNC/NO");
}

// clang-format off
static const struct command script_subcommands[] = {
    {"script|debug", script_debug, 3, NO_KEYS, NOSCRIPT, ACL_SCRIPTING,
     "NO", "Confirms that scripts run without a debugger, as there is none."},
    {"script|exists", script_exists, -3, NO_KEYS, NOSCRIPT, ACL_SCRIPTING,
     "sha1 [sha1 ...]", "Tells which of these scripts EVALSHA would find."},
    {"script|flush", script_flush, -2, NO_KEYS, NOSCRIPT, ACL_SCRIPTING,
     "[ASYNC|SYNC]", "Forgets all scripts."},
    {"script|kill", script_kill, 2, NO_KEYS, NOSCRIPT | ALLOW_BUSY, ACL_SCRIPTING,
     "", "Ends a script that is running long, unless it has written."},
    {"script|load", script_load, 3, NO_KEYS, NOSCRIPT | STALE | UNBOUNDED, ACL_SCRIPTING,
     "script", "Keeps a script for EVALSHA, and returns its SHA-1."},
    HELP_ROW("script", ACL_SCRIPTING),
    {0},
};

const struct command script_commands[] = {
    {"eval", script_eval, -3, NO_KEYS, RUNS_LUA, ACL_SCRIPTING,
     "script numkeys [key ...] [arg ...]", "Runs a Lua script atomically.",
     .key_count_at = 2, .more_flags = script_eval_flags},
    {"eval_ro", script_eval, -3, NO_KEYS, RUNS_LUA | READONLY, ACL_SCRIPTING,
     "script numkeys [key ...] [arg ...]", "Runs a Lua script that may not write.",
     .key_count_at = 2, .more_flags = script_eval_flags},
    {"evalsha", script_evalsha, -3, NO_KEYS, RUNS_LUA, ACL_SCRIPTING,
     "sha1 numkeys [key ...] [arg ...]", "Runs a known script by its SHA-1.",
     .key_count_at = 2, .more_flags = script_evalsha_flags},
    {"evalsha_ro", script_evalsha, -3, NO_KEYS, RUNS_LUA | READONLY, ACL_SCRIPTING,
     "sha1 numkeys [key ...] [arg ...]", "Runs a known script that may not write.",
     .key_count_at = 2, .more_flags = script_evalsha_flags},
    {"script", NULL, -2, .summary = "Manages Lua scripts.", .subcommands = script_subcommands},
    {0},
};
// clang-format on
