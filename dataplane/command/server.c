/* Commands on the server or a whole database, some of which control runs. */
#include "base/clock.h"
#include "dataplane/command/cluster/census.h"
#include "dataplane/command/cluster/mode.h"
#include "dataplane/command/help.h"
#include "dataplane/command/info.h"
#include "dataplane/command/observe/stats.h"
#include "dataplane/command/replication/report.h"
#include "dataplane/command/save.h"

static void dbsize(struct call *call)
{
    if (client_sees_cluster(call->client)) {
        reply_integer(call->reply, (int64_t)census_in_sight(call));
        return;
    }
    access_enter_all(&call->access);
    reply_integer(call->reply, (int64_t)store_census(call->access.store, call->database).keys);
}

static bool flush(struct call *call, unsigned first, unsigned last)
{
    bool in_background = call->count == 2 && slice_is(call->args[1], "async");
    if (call->count > 2 || (call->count == 2 && !in_background && !slice_is(call->args[1], "sync")))
        return call_fail(call, ERROR_SYNTAX);
    access_enter_all(&call->access);
    for (unsigned database = first; database <= last; database++) {
        call_count_changes(call, store_census(call->access.store, database).keys);
        keyspace_flush(&call->access, database);
    }
    call_effect_as_sent(call);
    while (!in_background && !garbage_is_empty(call->access.garbage)) {
        garbage_collect(call->access.garbage, WORK_PER_SLICE);
        if (!garbage_is_empty(call->access.garbage))
            call_yield(call);
    }
    reply_ok(call->reply);
    return true;
}

static void flushdb(struct call *call)
{
    flush(call, call->database, call->database);
}

static void flushall(struct call *call)
{
    if (flush(call, 0, DATABASE_COUNT - 1))
        save_after_flush(call);
}

static void zero_counters(struct worker *worker, struct tour *tour)
{
    stats_reset(worker);
    replication_reset_stats(worker);
    struct lane *lane = &worker->server->channel->shared->lanes[worker->index];
#define ZERO(name, help) counter_set(&lane->counters.name, 0);
    CORE_COUNTERS(ZERO)
#undef ZERO
#define ZERO(name, help) counter_set(&lane->net_counters.name, 0);
    NET_COUNTERS(ZERO)
#undef ZERO
    if (worker->index == tour->origin)
        worker->server->channel->shared->sampling.reset_at_us = worker->now_us;
#define ZERO(name, help) counter_set(&lane->turns.name, 0);
    TURN_COUNTERS(ZERO)
#undef ZERO
}

static void config_resetstat(struct call *call)
{
    tour_start_plain(call->client, call_pending_place(call), zero_counters);
}

static void time_command(struct call *call)
{
    int64_t now_us = clock_unix_us();
    reply_array(call->reply, 2);
    reply_bulk_integer(call->reply, now_us / 1000000);
    reply_bulk_integer(call->reply, now_us % 1000000);
}

#define FOR_OPERATORS (ADMIN | NOSCRIPT | LOADING | STALE)

// clang-format off
static const struct command config_subcommands[] = {
    {"config|get", call_forward_to_control, -3, NO_KEYS, FOR_OPERATORS, 0,
     "pattern [pattern ...]", "Gives the directives that match."},
    {"config|resetstat", config_resetstat, 2, NO_KEYS, FOR_OPERATORS, 0,
     "", "Sets INFO's counters to zero."},
    {"config|rewrite", call_forward_to_control, 2, NO_KEYS, FOR_OPERATORS, 0,
     "", "Writes the directives that have changed to the config file."},
    {"config|set", call_forward_to_control, -4, NO_KEYS, FOR_OPERATORS, 0,
     "directive value [directive value ...]", "Changes directives: all of them, or none."},
    HELP_ROW("config", 0),
    {0},
};

const struct command server_commands[] = {
    {"config", NULL, -2, .summary = "Reads and changes directives.",
     .subcommands = config_subcommands},
    {"dbsize", dbsize, 1, NO_KEYS, READONLY | FAST | TOKEN, ACL_KEYSPACE,
     "", "Counts the database's keys."},
    {"flushall", flushall, -1, NO_KEYS, WRITE | TOKEN, ACL_KEYSPACE | ACL_DANGEROUS,
     "[ASYNC|SYNC]", "Empties every database."},
    {"flushdb", flushdb, -1, NO_KEYS, WRITE | TOKEN, ACL_KEYSPACE | ACL_DANGEROUS,
     "[ASYNC|SYNC]", "Empties the database."},
    {"info", info_command, -1, NO_KEYS, LOADING | STALE | ALLOW_BUSY, ACL_DANGEROUS,
     "[section ...]", "Reports on the server, with all cores as one."},
    {"time", time_command, 1, NO_KEYS, LOADING | STALE | FAST, 0,
     "", "Gives Unix time, in seconds and microseconds."},
    {0},
};
// clang-format on
