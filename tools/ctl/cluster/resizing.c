/* `cluster rebalance` and `cluster remove`. */
#include <stdio.h>

#include "tools/ctl/cluster/plan.h"
#include "tools/ctl/cluster/room.h"
#include "tools/ctl/cluster/rows.h"
#include "tools/ctl/cluster/subcommands.h"

static enum ctl_status stop(const struct ctl *ctl, struct contact *entry)
{
    cJSON *rows = cJSON_CreateArray();
    VIEW_EACH_SHARD (shard, &entry->view) {
        if (shard->move_to[0])
            rows_add_move(ctl, rows, shard, view_shard(&entry->view, shard->move_to),
                          &shard->moving);
    }
    if (!ctl_option(ctl, "dry-run"))
        plan_stop_moves(entry, NULL);
    contact_close(entry);
    return report_print(ctl, rows, "No slots are moving.");
}

enum ctl_status cluster_rebalance(struct ctl *ctl)
{
    struct contact entry;
    contact_open_entry(&entry, ctl);
    contact_require_etcd(&entry);
    if (ctl_option(ctl, "stop"))
        return stop(ctl, &entry);
    struct slots unowned = view_unowned_slots(&entry.view);
    if (slots_count(&unowned) > 0)
        ctl_exit(CTL_FAILED, UNOWNED_FAULT, slots_count(&unowned));

    struct plan plan = plan_make(&entry, NULL);
    plan_check(&plan, &entry.view);
    struct rooms rooms = rooms_check(&plan, &entry);
    cJSON *rows = plan_rows(ctl, &plan, &entry.view);
    if (!ctl_option(ctl, "dry-run")) {
        plan_carry_out(&plan, &entry);
        rooms_report_evictions(&rooms, ctl);
    }
    rooms_free(&rooms);
    plan_free(&plan);
    contact_close(&entry);
    return report_print(ctl, rows, "The shards are balanced.");
}

static void remove_node(struct contact *entry, const char *id)
{
    for (struct patience patience = patience_start(entry->ctl);;) {
        const struct view_node *node = view_node(&entry->view, id);
        if (!node || !node->shard)
            return;
        contact_change(entry, &patience, "REMOVE %s%s", id,
                       ctl_option(entry->ctl, "force") ? " FORCE" : "");
    }
}

/* The primary goes last, since running this again finds the shard by it. */
static void remove_members(struct contact *entry, const char *shard_id)
{
    for (const struct view_shard *shard; (shard = view_shard(&entry->view, shard_id));) {
        char id[NODE_ID_SIZE + 1];
        snprintf(id, sizeof id, "%s", shard->nodes[shard->node_count - 1].id);
        remove_node(entry, id);
    }
}

static void check_dissolution(const struct contact *entry, const struct view_shard *shard)
{
    const char *primary = shard->nodes[0].address;
    if (shard->node_count > 1 && !ctl_option(entry->ctl, "shard"))
        ctl_exit(CTL_FAILED,
                 "%s is a primary with replicas; to keep its shard, run \"shuntctl cluster "
                 "failover %s\" first, or to move its slots away and remove the replicas too, add "
                 "--shard",
                 primary, shard->nodes[1].address);
    VIEW_EACH_NODE (node, shard) {
        if (node->is_alive && ctl_option(entry->ctl, "force"))
            ctl_exit(
                CTL_FAILED, "--force is for a shard whose nodes are all down, and %s is up; %s",
                node->address,
                node == shard->nodes ? "leave it out, and the slots will move with their keys"
                                     : "make that the primary with \"shuntctl cluster failover\"");
    }
    if (entry->view.shard_count == 1 && !ctl_option(entry->ctl, "force") &&
        slots_count(&shard->slots) > 0)
        ctl_exit(CTL_FAILED, "%s leads the only shard, so its slots have nowhere to go", primary);
}

static struct plan plan_departure(struct contact *entry, const struct view_shard *shard)
{
    bool moves_slots = slots_count(&shard->slots) > 0 && !ctl_option(entry->ctl, "force");
    return moves_slots ? plan_make(entry, shard) : (struct plan){0};
}

static cJSON *dissolve(struct contact *entry, const struct view_shard *shard)
{
    const struct ctl *ctl = entry->ctl;
    check_dissolution(entry, shard);
    char shard_id[NODE_ID_SIZE + 1];
    snprintf(shard_id, sizeof shard_id, "%s", shard->id);
    struct plan plan = plan_departure(entry, shard);
    plan_check(&plan, &entry->view);
    struct rooms rooms = rooms_check(&plan, entry);
    bool is_dry = ctl_option(ctl, "dry-run");
    if (!is_dry) {
        plan_stop_moves(entry, shard_id);
        plan_free(&plan);
        shard = view_shard(&entry->view, shard_id);
        if (!shard)
            ctl_exit(CTL_FAILED, "another command has removed that shard");
        plan = plan_departure(entry, shard);
    }
    cJSON *report = cJSON_CreateObject();
    cJSON_AddItemToObject(report, "moves", plan_rows(ctl, &plan, &entry->view));
    cJSON_AddItemToObject(report, "removed", rows_of_members(ctl, &entry->view, shard));
    if (!is_dry) {
        plan_carry_out(&plan, entry);
        rooms_report_evictions(&rooms, ctl);
        remove_members(entry, shard_id);
    }
    rooms_free(&rooms);
    plan_free(&plan);
    return report;
}

static void say_what_is_left(const struct contact *entry)
{
    struct slots unowned = view_unowned_slots(&entry->view);
    fputs("A removed node that is running stays so, as a spare, with any keys that it has.\n",
          stderr);
    if (slots_count(&unowned) > 0)
        fprintf(stderr, "%u slots are down until \"shuntctl cluster %s\" gives them to a node.\n",
                slots_count(&unowned), entry->view.shard_count ? "add" : "create");
}

enum ctl_status cluster_remove(struct ctl *ctl)
{
    struct contact entry;
    contact_open_entry(&entry, ctl);
    contact_require_etcd(&entry);
    const struct view_node *node = contact_find(&entry, ctl->args[0]);
    char id[NODE_ID_SIZE + 1];
    snprintf(id, sizeof id, "%s", node->id);
    bool is_dry = ctl_option(ctl, "dry-run"), is_member = node->shard;

    if (is_member && !view_is_primary(node) && ctl_option(ctl, "shard"))
        ctl_exit(CTL_FAILED, "%s is a replica; with --shard, name its primary, %s", node->address,
                 node->shard->nodes[0].address);

    cJSON *report;
    if (view_is_primary(node)) {
        report = dissolve(&entry, node->shard);
    } else {
        report = cJSON_CreateObject();
        cJSON_AddArrayToObject(report, "moves");
        cJSON *removed = cJSON_AddArrayToObject(report, "removed");
        if (is_member)
            rows_add_node(ctl, removed, node);
        if (is_member && !is_dry)
            remove_node(&entry, id);
    }
    if (!is_member)
        fprintf(stderr, "%s is in no shard.\n", node->address);
    else if (is_dry)
        fputs("Nothing has been changed. This is what would be:\n", stderr);
    else
        say_what_is_left(&entry);
    contact_close(&entry);
    return report_print(ctl, report, "");
}
