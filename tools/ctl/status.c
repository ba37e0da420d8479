/* Reports that are a choice of INFO's fields. */
#include <math.h>

#include "control/stats/info_text.h"
#include "tools/ctl/report.h"
#include "tools/ctl/session.h"

/* A row with no `field` begins a group. One whose field INFO lacks is left out. */
struct pick {
    const char *name, *field;
    enum { AS_GIVEN, YES_OR_NO, SECONDS_SINCE } form;
};

static cJSON *pick_fields(struct slice info, const struct pick *picks)
{
    cJSON *report = cJSON_CreateObject(), *group = report;
    double now_s = floor(info_figure(info, "server_time_usec") / 1e6);
    for (const struct pick *pick = picks; pick->name; pick++) {
        struct slice value = pick->field ? info_find(info, pick->field) : (struct slice){0};
        if (!pick->field)
            group = cJSON_AddObjectToObject(report, pick->name);
        else if (value.data && pick->form == YES_OR_NO)
            cJSON_AddBoolToObject(group, pick->name, info_number(value) != 0);
        else if (value.data && pick->form == SECONDS_SINCE)
            report_number(group, pick->name, fmax(now_s - info_number(value), 0));
        else
            report_value(group, pick->name, value);
    }
    return report;
}

// clang-format off
static const struct pick status_picks[] = {
    {"server"},
    {"version", "shunt_version"},
    {"role", "role"},
    {"loading", "loading", YES_OR_NO},
    {"uptime_s", "uptime_in_seconds"},
    {"driver", "port_driver"},
    {"port", "tcp_port"},
    {"cores", "cores"},
    {"control_pid", "process_id"},
    {"data_plane_pid", "dataplane_process_id"},
    {"data_plane_restarts", "dataplane_restarts"},
    {"traffic"},
    {"clients", "connected_clients"},
    {"blocked_clients", "blocked_clients"},
    {"commands_per_second", "instantaneous_ops_per_sec"},
    {"errors", "total_error_replies"},
    {"memory"},
    {"used_bytes", "used_memory"},
    {"resident_bytes", "used_memory_rss"},
    {"limit_bytes", "maxmemory"},
    {"policy", "maxmemory_policy"},
    {"evicted_keys", "evicted_keys"},
    {"persistence"},
    {"aof", "aof_enabled", YES_OR_NO},
    {"aof_size_bytes", "aof_current_size"},
    {"aof_writes", "aof_last_write_status"},
    {"last_rewrite", "aof_last_bgrewrite_status"},
    {"last_snapshot", "rdb_last_bgsave_status"},
    {"snapshot_age_s", "rdb_last_save_time", SECONDS_SINCE},
    {"changes_since", "rdb_changes_since_last_save"},
    {0},
};

static const struct pick replication_picks[] = {
    {"role", "role"},
    {"id", "master_replid"},
    {"offset", "master_repl_offset"},
    {"backlog_bytes", "repl_backlog_histlen"},
    {"failover", "master_failover_state"},
    {"full_syncs_served", "sync_full"},
    {"partial_syncs_served", "sync_partial_ok"},
    {"primary"},
    {"host", "master_host"},
    {"port", "master_port"},
    {"link", "master_link_status"},
    {"error", "master_link_error"},
    {"last_heard_s", "master_last_io_seconds_ago"},
    {"syncing", "master_sync_in_progress", YES_OR_NO},
    {"sync_percent", "master_sync_perc"},
    {0},
};
// clang-format on

static enum ctl_status status(struct ctl *ctl)
{
    struct session session = session_open(ctl);
    struct slice info = session_info(&session, "default");
    cJSON *report = pick_fields(info, status_picks);
    double hits = info_figure(info, "keyspace_hits"),
           reads = hits + info_figure(info, "keyspace_misses");
    if (reads > 0)
        report_number(cJSON_GetObjectItem(report, "traffic"), "hit_ratio", hits / reads);
    cJSON *databases = cJSON_AddArrayToObject(report, "databases");
    for (struct slice name, value; info_next(&info, &name, &value);) {
        if (!info_take_prefix(&name, "db") || !info_find_pair(value, "keys").data)
            continue;
        cJSON *row = report_row(databases);
        report_value(row, "db", name);
        report_value(row, "keys", info_find_pair(value, "keys"));
        report_value(row, "with_deadline", info_find_pair(value, "expires"));
    }
    session_close(&session);
    return report_print(ctl, report, "");
}

static enum ctl_status replication(struct ctl *ctl)
{
    struct session session = session_open(ctl);
    struct slice info = session_info(&session, "default");
    cJSON *report = pick_fields(info, replication_picks);
    double offset = info_figure(info, "master_repl_offset");
    cJSON *replicas = cJSON_AddArrayToObject(report, "replicas");
    for (struct slice name, value; info_next(&info, &name, &value);) {
        if (!info_take_prefix(&name, "slave") || !info_find_pair(value, "state").data)
            continue;
        cJSON *row = report_row(replicas);
        report_text(row, "address", info_find_pair(value, "ip"));
        report_value(row, "port", info_find_pair(value, "port"));
        report_text(row, "state", info_find_pair(value, "state"));
        report_number(row, "behind_bytes",
                      fmax(offset - info_number(info_find_pair(value, "offset")), 0));
        report_value(row, "last_ack_s", info_find_pair(value, "lag"));
    }
    session_close(&session);
    return report_print(ctl, report, "");
}

const struct subcommand status_subcommands[] = {
    {"status", status, "", 0, 0, "Sums up the server's state."},
    {"replication", replication, "", 0, 0, "Shows the primary or the replicas, and their lag."},
    {0},
};
