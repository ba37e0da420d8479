/* FUNCTION and FCALL.
 *
 * Whatever changes the libraries holds the token, which makes such changes one at a time, and one
 * and the same partition, whose stamp gives them that order in the log. */
#include "base/glob.h"
#include "dataplane/command/help.h"
#include "dataplane/command/script.h"
#include "dataplane/script/instance.h"
#include "dataplane/script/job.h"
#include "store/rdb/checksum.h"
#include "store/rdb/payload.h"

enum {
    ORDERING_PARTITION = 0,
    QUOTE_LIMIT = 900,
    /* A payload is an opcode and a string for each library, a version and a checksum. */
    PAYLOAD_FOOTER_BYTES = 10,
};

static void reply_with(struct call *call, struct buffer *why)
{
    reply_error(call->reply, "%s", why->data);
    buffer_free(why);
}

static unsigned fcall_flags(struct worker *worker, const struct request *request, bool queued)
{
    bool read_only = script_is_read_only(request);
    if (queued) {
        /* It may be replaced before EXEC by one that needs more. */
        return TOKEN | (read_only ? 0 : MAY_WRITE);
    }
    if (worker->nested)
        return 0; /* It is about to park. */
    const struct function *function =
        repertoire_find_function(instance_refresh(engine_for(worker)), request->args[1]);
    return function ? job_flags(worker, function->traits, read_only) : 0;
}

static void fcall(struct call *call)
{
    struct script_engine *engine = engine_for(call->worker);
    /* It was admitted and latched for what the function was then. */
    if (call->mode == CALL_ALONE &&
        engine->repertoire_version != engine->library->repertoire_version) {
        call->parked = true;
        return;
    }
    const struct function *function = repertoire_find_function(
        call->mode == CALL_ALONE ? engine->repertoire : instance_refresh(engine), call->args[1]);
    if (!function) {
        reply_error(call->reply, "ERR Function not found");
        return;
    }
    struct job job = {RUN_FUNCTION, function->name, function->traits,
                      script_is_read_only(call->request)};
    struct buffer why = {0};
    if (!job_count_keys(call, "ERR Bad number of keys provided", &job.key_count))
        return;
    if (instance_push(call, function, &why))
        job_run(call, &job);
    else
        reply_with(call, &why);
}

/* Libraries on their way into the repertoire. */
struct change {
    struct call *call;
    struct repertoire *base; /* NULL if they take the place of all. */
    bool replaces, is_restore;
    struct buffer added;
    size_t added_bytes, replaced_bytes;
    struct buffer why;
};

static struct function_library **added_libraries(const struct change *change, size_t *count)
{
    *count = change->added.size / sizeof(void *);
    return (struct function_library **)change->added.data;
}

static bool add_named(struct change *change, struct slice name, struct slice code)
{
    size_t count;
    struct function_library **added = added_libraries(change, &count);
    const struct repertoire so_far = {.library_count = count, .libraries = added};
    const struct function_library *old =
        change->base ? repertoire_find_library(change->base, name) : NULL;
    if (old && !change->replaces)
        return script_fail(&change->why,
                           change->is_restore ? "ERR Library %.*s already exists"
                                              : "ERR Library '%.*s' already exists",
                           SLICE_PRINT(name, QUOTE_LIMIT));
    if (repertoire_find_library(&so_far, name))
        return script_fail(&change->why, "ERR Library '%.*s' already exists",
                           SLICE_PRINT(name, QUOTE_LIMIT));
    change->added_bytes += code.size;
    change->replaced_bytes += old ? old->code.size : 0;
    size_t kept_bytes = change->base ? change->base->code_bytes - change->replaced_bytes : 0;
    if (kept_bytes + change->added_bytes >
            (size_t)change->call->worker->settings.script_memory_bytes &&
        !change->call->client->is_loader)
        return script_fail(&change->why, "OOM the libraries' code would pass script-memory-limit");
    struct function_library *library = instance_create(change->call, name, code, &change->why);
    if (library)
        buffer_append(&change->added, &library, sizeof(void *));
    call_pace(change->call, WORK_PER_SLICE / 2);
    return library;
}

static bool add_library(struct change *change, struct slice code)
{
    struct buffer name = {0};
    bool added = shebang_read_library(code, &name, &change->why) &&
                 add_named(change, buffer_slice(&name), code);
    buffer_free(&name);
    return added;
}

static void publish(struct call *call, struct repertoire *repertoire)
{
    access_enter(&call->access, ORDERING_PARTITION);
    repertoire_publish(call->worker, repertoire);
    if (call->worker->scripts)
        instance_refresh(call->worker->scripts);
    call->changed = true;
    call_count_changes(call, 1);
}

/* False, having replied, if the change has failed or fails now. */
static bool commit(struct change *change)
{
    size_t count;
    struct function_library **added = added_libraries(change, &count);
    struct repertoire *repertoire =
        change->why.size ? NULL : repertoire_derive(change->base, NULL, added, count, &change->why);
    if (repertoire) {
        publish(change->call, repertoire);
        return true;
    }
    for (size_t i = 0; i < count; i++)
        instance_discard(change->call->worker->scripts, added[i]);
    reply_with(change->call, &change->why);
    return false;
}

static void end_change(struct change *change)
{
    size_t count;
    struct function_library **added = added_libraries(change, &count);
    for (size_t i = 0; i < count; i++)
        function_library_release(added[i]);
    buffer_free(&change->added);
    repertoire_release(change->base);
}

static void function_load(struct call *call)
{
    for (size_t position = 2; position < call->count - 1; position++) {
        if (!slice_is(call->args[position], "replace")) {
            reply_error(call->reply, "ERR Unknown option given: %.*s",
                        SLICE_PRINT(call->args[position], QUOTE_LIMIT));
            return;
        }
    }
    struct change change = {call, repertoire_current(call->worker), .replaces = call->count > 3};
    add_library(&change, call->args[call->count - 1]);
    size_t count;
    if (commit(&change))
        reply_bulk(call->reply, buffer_slice(&added_libraries(&change, &count)[0]->name));
    end_change(&change);
}

static void write_payload(struct call *call, struct buffer *out,
                          struct function_library *const *libraries, size_t count)
{
    struct rdb_writer writer = {out, call_pacer(call)};
    for (size_t i = 0; i < count; i++) {
        rdb_write_byte(&writer, RDB_OP_FUNCTION);
        rdb_write_string(&writer, buffer_slice(&libraries[i]->code));
    }
    buffer_append(out, &(uint16_t){RDB_VERSION_WRITTEN}, sizeof(uint16_t));
    rdb_write_int64(&writer, (int64_t)rdb_checksum(0, buffer_slice(out), writer.pacer));
}

static void function_dump(struct call *call)
{
    struct repertoire *repertoire = repertoire_current(call->worker);
    struct buffer payload = {0};
    write_payload(call, &payload, repertoire->libraries, repertoire->library_count);
    reply_bulk(call->reply, buffer_slice(&payload));
    buffer_free(&payload);
    repertoire_release(repertoire);
}

static void add_payload(struct change *change, struct slice payload)
{
    struct rdb_reader reader = {.rest = {payload.data, payload.size - PAYLOAD_FOOTER_BYTES},
                                .pacer = call_pacer(change->call),
                                .expansion_limit_bytes = SOURCE_LIMIT_BYTES};
    struct buffer scratch = {0};
    struct slice code;
    for (uint8_t opcode; !change->why.size && rdb_read_byte(&reader, &opcode);) {
        if (opcode == RDB_OP_FUNCTION_BEFORE_RELEASE)
            buffer_printf(&change->why, "ERR Pre-GA function format not supported");
        else if (opcode != RDB_OP_FUNCTION)
            buffer_printf(&change->why, "ERR given type is not a function");
        else if (!rdb_read_string(&reader, &scratch, &code))
            buffer_printf(&change->why, "ERR Failed loading library payload");
        else
            add_library(change, code);
    }
    buffer_free(&scratch);
}

/* The payload is logged afresh, since it may have come in a version that Redis 7.0 can't read. */
static void log_restore(const struct change *change, struct slice policy)
{
    size_t count;
    struct function_library **added = added_libraries(change, &count);
    struct buffer payload = {0};
    write_payload(change->call, &payload, added, count);
    CALL_EFFECT(change->call, SLICE("FUNCTION"), SLICE("RESTORE"), buffer_slice(&payload), policy);
    buffer_free(&payload);
}

static void function_restore(struct call *call)
{
    struct slice policy = call->count > 3 ? call->args[3] : SLICE("APPEND");
    struct change change = {call, .replaces = slice_is(policy, "replace"), .is_restore = true};
    if (call->count > 4) {
        call_reject_extra_args(call);
    } else if (!change.replaces && !slice_is(policy, "append") && !slice_is(policy, "flush")) {
        reply_error(call->reply, "ERR Wrong restore policy given, value should be either FLUSH, "
                                 "APPEND or REPLACE.");
    } else if (!rdb_payload_is_intact(call->args[2], call_pacer(call))) {
        reply_error(call->reply, "ERR DUMP payload version or checksum are wrong");
    } else {
        change.base = slice_is(policy, "flush") ? NULL : repertoire_current(call->worker);
        add_payload(&change, call->args[2]);
        if (commit(&change)) {
            log_restore(&change, policy);
            reply_ok(call->reply);
        }
        end_change(&change);
    }
}

static void function_delete(struct call *call)
{
    struct repertoire *base = repertoire_current(call->worker);
    const struct function_library *library = repertoire_find_library(base, call->args[2]);
    if (library) {
        publish(call, repertoire_derive(base, library, NULL, 0, NULL));
        reply_ok(call->reply);
    } else {
        reply_error(call->reply, "ERR Library not found");
    }
    repertoire_release(base);
}

static void function_flush(struct call *call)
{
    if (call->count > 3) {
        call_reject_extra_args(call);
    } else if (!script_accepts_flush(call)) {
        reply_error(call->reply, "ERR FUNCTION FLUSH only supports SYNC|ASYNC option");
    } else {
        publish(call, NULL);
        reply_ok(call->reply);
    }
}

static void describe_function(struct reply *reply, const struct function *function)
{
    reply_map(reply, 3);
    reply_text(reply, "name");
    reply_text(reply, function->name);
    reply_text(reply, "description");
    if (function->description.data)
        reply_bulk(reply, function->description);
    else
        reply_null(reply);
    reply_text(reply, "flags");
    reply_set(reply, (size_t)__builtin_popcount(function->traits.flags));
    for (unsigned bit = 0; bit < SCRIPT_FLAG_COUNT; bit++) {
        if (function->traits.flags >> bit & 1)
            reply_status(reply, script_flag_names[bit]);
    }
}

static void describe_library(struct reply *reply, const struct function_library *library,
                             bool with_code)
{
    reply_map(reply, 3 + with_code);
    reply_field(reply, "library_name", buffer_slice(&library->name));
    reply_text(reply, "engine");
    reply_text(reply, "LUA");
    reply_text(reply, "functions");
    reply_array(reply, library->function_count);
    for (size_t i = 0; i < library->function_count; i++)
        describe_function(reply, &library->functions[i]);
    if (with_code)
        reply_field(reply, "library_code", buffer_slice(&library->code));
}

static bool read_list_options(struct call *call, bool *with_code, const struct slice **pattern)
{
    for (size_t position = 2; position < call->count; position++) {
        struct slice option = call->args[position];
        if (!*with_code && slice_is(option, "withcode"))
            *with_code = true;
        else if (*pattern || !slice_is(option, "libraryname"))
            return call_fail(call, "ERR Unknown argument %.*s", SLICE_PRINT(option, QUOTE_LIMIT));
        else if (++position == call->count)
            return call_fail(call, "ERR library name argument was not given");
        else
            *pattern = &call->args[position];
    }
    return true;
}

static void function_list(struct call *call)
{
    bool with_code = false;
    const struct slice *pattern = NULL;
    if (!read_list_options(call, &with_code, &pattern))
        return;
    struct repertoire *repertoire = repertoire_current(call->worker);
    struct chunk *header = reply_defer(call->reply);
    size_t count = 0;
    for (size_t i = 0; i < repertoire->library_count; i++) {
        const struct function_library *library = repertoire->libraries[i];
        if (pattern && !glob_match_any_case(*pattern, buffer_slice(&library->name)))
            continue;
        describe_library(call->reply, library, with_code);
        count++;
        call_pace(call, 8 * library->function_count);
    }
    reply_finish_array(call->reply, header, count);
    repertoire_release(repertoire);
}

static void function_stats(struct call *call)
{
    if (!run_begin_stats(call))
        return;
    struct repertoire *repertoire = repertoire_current(call->worker);
    reply_text(call->reply, "engines");
    reply_map(call->reply, 1);
    reply_text(call->reply, "LUA");
    reply_map(call->reply, 2);
    reply_field_integer(call->reply, "libraries_count", (int64_t)repertoire->library_count);
    reply_field_integer(call->reply, "functions_count", (int64_t)repertoire->function_count);
    repertoire_release(repertoire);
}

static void function_kill(struct call *call)
{
    run_kill(call, RUN_FUNCTION);
}

#define CHANGES_LIBRARIES (WRITE | NOSCRIPT | TOKEN | UNBOUNDED)

// clang-format off
static const struct command function_subcommands[] = {
    {"function|delete", function_delete, 3, NO_KEYS, CHANGES_LIBRARIES, ACL_SCRIPTING,
     "library", "Deletes a library and its functions."},
    {"function|dump", function_dump, 2, NO_KEYS, NOSCRIPT, ACL_SCRIPTING,
     "", "Returns all libraries, for FUNCTION RESTORE."},
    {"function|flush", function_flush, -2, NO_KEYS, CHANGES_LIBRARIES, ACL_SCRIPTING,
     "[ASYNC|SYNC]", "Deletes all libraries."},
    {"function|kill", function_kill, 2, NO_KEYS, NOSCRIPT | ALLOW_BUSY, ACL_SCRIPTING,
     "", "Ends a function that is running long, unless it has written."},
    {"function|list", function_list, -2, NO_KEYS, NOSCRIPT, ACL_SCRIPTING,
     "[LIBRARYNAME pattern] [WITHCODE]", "Describes the libraries and their functions."},
    {"function|load", function_load, -3, NO_KEYS, CHANGES_LIBRARIES | DENYOOM, ACL_SCRIPTING,
     "[REPLACE] code", "Adds a library, and returns its name."},
    {"function|restore", function_restore, -3, NO_KEYS, CHANGES_LIBRARIES | DENYOOM, ACL_SCRIPTING,
     "payload [FLUSH|APPEND|REPLACE]", "Adds the libraries that FUNCTION DUMP gave."},
    {"function|stats", function_stats, 2, NO_KEYS, NOSCRIPT | ALLOW_BUSY, ACL_SCRIPTING,
     "", "Describes the function that has run longest, and counts the libraries."},
    HELP_ROW("function", ACL_SCRIPTING),
    {0},
};

const struct command function_commands[] = {
    {"fcall", fcall, -3, NO_KEYS, RUNS_LUA, ACL_SCRIPTING,
     "function numkeys [key ...] [arg ...]", "Runs a library's function atomically.",
     .key_count_at = 2, .more_flags = fcall_flags},
    {"fcall_ro", fcall, -3, NO_KEYS, RUNS_LUA | READONLY, ACL_SCRIPTING,
     "function numkeys [key ...] [arg ...]", "Runs a function that is flagged no-writes.",
     .key_count_at = 2, .more_flags = fcall_flags},
    {"function", NULL, -2, .summary = "Manages libraries of functions.",
     .subcommands = function_subcommands},
    {0},
};
// clang-format on
