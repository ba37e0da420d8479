/* `cluster status`: the map as one node has it, and what each member says of itself. */
#include <stdarg.h>
#include <stdio.h>

#include "control/stats/info_text.h"
#include "tools/ctl/cluster/contact.h"
#include "tools/ctl/cluster/rows.h"
#include "tools/ctl/cluster/subcommands.h"

struct survey {
    const struct ctl *ctl;
    cJSON *nodes, *moves, *faults;
};

/* What a node has said. A figure is negative if it hasn't. */
struct health {
    const char *state;
    double keys, used_bytes, offset;
};

PRINTF(2, 3) static void add_fault(struct survey *survey, const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    report_text(report_row(survey->faults), "fault", slice_of(text));
}

static const char *judge(struct survey *survey, const struct view_node *node,
                         const struct view *own, struct slice info)
{
    const char *address = node->address;
    struct slice why = info_find(info, "master_link_error");
    if (strcmp(own->self.id, node->id) != 0) {
        add_fault(survey,
                  "another node now has the address %s; run \"shuntctl cluster remove %.*s\"",
                  address, SHORT_ID_SIZE, node->id);
        return "replaced";
    }
    if (own->etcd_error[0] || own->revision == 0) {
        add_fault(survey, "%s can't use etcd (%s)", address,
                  own->etcd_error[0] ? own->etcd_error : "no answer yet");
        return "no etcd";
    }
    if (!node->shard)
        return "ok";
    if (view_is_primary(node)) {
        if (!own->accepts_writes)
            add_fault(survey, "%s takes no writes%s", address,
                      own->has_data ? "" : ": it lacks its shard's data, and waits for a replica");
        return own->accepts_writes ? "ok" : "fenced";
    }
    if (own->has_data && slice_is(info_find(info, "master_link_status"), "up"))
        return "ok";
    if (info_figure(info, "master_sync_in_progress")) {
        add_fault(survey, "%s is still syncing", address);
        return "syncing";
    }
    add_fault(survey, "%s has no link to its primary%s%.*s", address, why.data ? ": " : "",
              SLICE_PRINT(why, 300));
    return "no link";
}

static struct health examine(struct survey *survey, const struct view_node *node)
{
    struct health health = {node->is_alive ? "no answer" : "down", -1, -1, -1};
    struct contact contact;
    struct buffer why = {0};
    if (!node->is_alive) {
        add_fault(survey, "%s is down, or cut off from etcd", node->address);
        return health;
    }
    long limit_s = ctl_option_number(survey->ctl, "timeout", 1, PATIENCE_LIMIT_S, 5);
    if (contact_try(&contact, survey->ctl, node->address, limit_s, &why) != CTL_OK) {
        add_fault(survey, "%s", why.data);
        buffer_free(&why);
        return health;
    }
    const struct slice args[] = {SLICE("INFO"), SLICE("replication"), SLICE("keyspace"),
                                 SLICE("memory")};
    const redisReply *reply = session_try(&contact.session, args, LENGTH(args));
    if (reply && reply->type == REDIS_REPLY_STRING) {
        struct slice info = reply_slice(reply);
        health = (struct health){judge(survey, node, &contact.view, info),
                                 info_number(info_find_pair(info_find(info, "db0"), "keys")),
                                 info_figure(info, "used_memory"),
                                 info_figure(info, "master_repl_offset")};
    } else {
        add_fault(survey, "%s didn't answer INFO (%s)", node->address,
                  reply ? reply->str : session_failure(&contact.session));
    }
    contact_close(&contact);
    return health;
}

static void add_figure(cJSON *row, const char *name, double figure)
{
    cJSON_AddItemToObject(row, name, figure >= 0 ? cJSON_CreateNumber(figure) : cJSON_CreateNull());
}

static struct health add_node(struct survey *survey, const struct view_node *node,
                              double primary_offset)
{
    struct health health = examine(survey, node);
    cJSON *row = rows_add_node(survey->ctl, survey->nodes, node);
    report_text(row, "state", slice_of(health.state));
    add_figure(row, "keys", health.keys);
    add_figure(row, "memory_bytes", health.used_bytes);
    /* The primary was asked first, so a replica may seem to be ahead. */
    double lag = GREATER(primary_offset - health.offset, 0.0);
    add_figure(row, "lag_bytes", primary_offset >= 0 && health.offset >= 0 ? lag : -1);
    return health;
}

static void survey_map(struct survey *survey, const struct view *view)
{
    VIEW_EACH_SHARD (shard, view) {
        double offset = add_node(survey, &shard->nodes[0], -1).offset;
        for (unsigned i = 1; i < shard->node_count; i++)
            add_node(survey, &shard->nodes[i], offset);
        if (shard->is_electing || shard->heir[0])
            add_fault(survey, "the shard of %s is changing its primary", shard->nodes[0].address);
        if (shard->move_error[0])
            add_fault(survey, "the move from %s is held up: %s", shard->nodes[0].address,
                      shard->move_error);
        if (shard->move_to[0])
            rows_add_move(survey->ctl, survey->moves, shard, view_shard(view, shard->move_to),
                          &shard->moving);
    }
    for (unsigned i = 0; i < view->spare_count; i++)
        add_node(survey, &view->spares[i], -1);
    struct slots unowned = view_unowned_slots(view);
    if (slots_count(&unowned) > 0)
        add_fault(survey, UNOWNED_FAULT, slots_count(&unowned));
}

enum ctl_status cluster_status(struct ctl *ctl)
{
    struct contact entry;
    contact_open_entry(&entry, ctl);
    if (entry.view.revision == 0)
        contact_require_etcd(&entry);
    struct survey survey = {ctl, cJSON_CreateArray(), cJSON_CreateArray(), cJSON_CreateArray()};
    if (entry.view.etcd_error[0])
        add_fault(&survey, "this map may be old, since %s can't use etcd", entry.view.self.address);
    survey_map(&survey, &entry.view);

    bool is_sound = !survey.faults->child;
    cJSON *report = cJSON_CreateObject();
    report_text(report, "name", slice_of(entry.view.name));
    report_text(report, "state", slice_of(is_sound ? "ok" : "faulty"));
    report_number(report, "shards", entry.view.shard_count);
    cJSON_AddItemToObject(report, "nodes", survey.nodes);
    cJSON_AddItemToObject(report, "moves", survey.moves);
    cJSON_AddItemToObject(report, "faults", survey.faults);
    contact_close(&entry);
    report_print(ctl, report, "");
    return is_sound ? CTL_OK : CTL_FAILED;
}
