#include "dataplane/command/save.h"

#include "dataplane/command/aof.h"
#include "dataplane/command/info_line.h"

static void bgsave(struct call *call)
{
    if (call->count > 2 || (call->count == 2 && !slice_is(call->args[1], "schedule"))) {
        reply_error(call->reply, ERROR_SYNTAX);
        return;
    }
    const struct slice args[] = {SLICE("bgsave"), call->mode != CALL_ALONE ? SLICE("later")
                                                  : call->count == 2       ? SLICE("schedule")
                                                                           : SLICE("now")};
    pending_ask_control(call->client, call_pending_place(call), args, LENGTH(args), NULL);
}

static const struct channel_layout *shared_of(const struct worker *worker)
{
    return worker->server->channel->shared;
}

static void lastsave(struct call *call)
{
    reply_integer(call->reply, shared_of(call->worker)->dump.saved_at_s);
}

static void shutdown_command(struct call *call)
{
    const struct server *server = call->worker->server;
    bool saves_nothing = false;
    for (size_t i = 1; i < call->count; i++)
        saves_nothing |= slice_is(call->args[i], "nosave") || slice_is(call->args[i], "abort");
    if (saves_nothing || server->busy_scripts + server->busy_functions == 0)
        call_forward_to_control(call);
    else
        reply_error(call->reply, ERROR_BUSY, server->busy_scripts ? "SCRIPT" : "FUNCTION");
}

void save_after_flush(struct call *call)
{
    const struct worker *worker = call->worker;
    if (!call->client->is_loader &&
        (worker->settings.snapshots.has_save_rules || shared_of(worker)->dump.began_us != 0))
        pending_ask_control(call->client, PENDING_ASIDE, &SLICE("flushall"), 1, NULL);
}

void save_write_info(struct worker *worker, struct buffer *out)
{
    const struct snapshot_desk *desk = &shared_of(worker)->snapshot;
    const struct dump_status *dump = &shared_of(worker)->dump;
    /* A control process that has gone leaves these as they were. */
    bool has_control = worker->server->control_id != 0;
    uint64_t began_us = has_control ? dump->began_us : 0;
    uint64_t written = has_control ? counter_get(&desk->keys_written) : 0;
    uint64_t total = has_control ? counter_get(&desk->keys_total) : 0;
    uint64_t saved_changes = dump->saved_changes;

    buffer_printf(out, "current_fork_perc:%.2f\r\n",
                  total ? 100.0 * (double)LESSER(written, total) / (double)total : 0.0);
    info_line(out, "current_save_keys_processed", (int64_t)written);
    info_line(out, "current_save_keys_total", (int64_t)total);
    info_line(out, "current_save_bytes", has_control ? (int64_t)counter_get(&desk->file_bytes) : 0);
    info_line(out, "rdb_changes_since_last_save",
              (int64_t)(channel_changes(worker->server->channel) - saved_changes));
    info_line(out, "rdb_bgsave_in_progress",
              began_us != 0 || (has_control && desk->is_for_replicas));
    info_line(out, "rdb_last_save_time", dump->saved_at_s);
    buffer_printf(out, "rdb_last_bgsave_status:%s\r\n", dump->failed ? "err" : "ok");
    info_line(out, "rdb_last_bgsave_time_sec", dump->last_duration_s);
    info_line(out, "rdb_current_bgsave_time_sec",
              began_us ? (int64_t)(GREATER(worker->now_us, began_us) - began_us) / 1000000 : -1);
    info_line(out, "rdb_saves", (int64_t)counter_get(&dump->saves));
}

// clang-format off
const struct command save_commands[] = {
    {"bgrewriteaof", bgrewriteaof_command, 1, NO_KEYS, ADMIN | NOSCRIPT, 0,
     "", "Begins rewriting the AOF as a snapshot and the writes that follow it."},
    {"bgsave", bgsave, -1, NO_KEYS, ADMIN | NOSCRIPT, 0,
     "[SCHEDULE]", "Begins writing the dump, and replies once its instant is fixed."},
    {"lastsave", lastsave, 1, NO_KEYS, LOADING | STALE | FAST, ACL_ADMIN | ACL_DANGEROUS,
     "", "Gives the Unix time of the last dump."},
    {"save", call_forward_to_control, 1, NO_KEYS, ADMIN | NOSCRIPT | NO_MULTI, 0,
     "", "Writes the dump. Only this client waits."},
    {"shutdown", shutdown_command, -1, NO_KEYS,
     ADMIN | NOSCRIPT | LOADING | STALE | NO_MULTI | ALLOW_BUSY, 0,
     "[NOSAVE|SAVE] [NOW] [FORCE] [ABORT]", "Saves, syncs the AOF and stops both processes."},
    {0},
};
// clang-format on
