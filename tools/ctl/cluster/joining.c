/* `cluster create` and `cluster add`. */
#include <stdio.h>
#include <sys/resource.h>

#include "base/allocate.h"
#include "control/stats/info_text.h"
#include "tools/ctl/cluster/contact.h"
#include "tools/ctl/cluster/rows.h"
#include "tools/ctl/cluster/subcommands.h"
#include "tools/ctl/progress.h"

/* JOIN itself sees that any keys which it brings are in its slots. */
static void require_no_keys(struct contact *node, bool may_bring_keys)
{
    struct slice info = session_info(&node->session, "keyspace"), database, counts;
    while (info_next(&info, &database, &counts)) {
        double keys = info_number(info_find_pair(counts, "keys"));
        if (keys > 0 && !(may_bring_keys && slice_is(database, "db0")))
            ctl_exit(CTL_FAILED, "%s isn't empty: it has %.0f keys in %.*s; run FLUSHALL there%s",
                     node->name, keys, SLICE_PRINT(database, 16),
                     slice_is(database, "db0")
                         ? ", or to keep them create a cluster of that node alone, and add to it"
                         : ", or move them to database 0, which is a cluster's only one");
    }
}

/* Without this a replica would never sync, and no slot would ever move. */
static void require_login_for_peers(struct contact *node)
{
    const struct slice args[] = {SLICE("CONFIG"), SLICE("GET"), SLICE("masterauth")};
    const redisReply *reply = session_try(&node->session, args, LENGTH(args));
    if (reply && reply->type == REDIS_REPLY_ARRAY && reply->elements == 2 &&
        reply->element[1]->len == 0)
        ctl_exit(
            CTL_FAILED,
            "%s has no \"masterauth\", so it couldn't log in to other nodes; set that, and any "
            "\"masteruser\", on every node",
            node->name);
}

static void require_free_address(const struct contact *node)
{
    const struct view_node *self = &node->view.self;
    const struct view_node *holder = view_member_at(&node->view, self->address);
    if (holder && strcmp(holder->id, self->id) != 0)
        ctl_exit(CTL_FAILED,
                 "%s announces %s, as the member %s does; give it another address, or if it "
                 "replaces that member run \"shuntctl cluster remove %.*s\" first",
                 node->name, self->address, holder->id, SHORT_ID_SIZE, holder->id);
}

static void join(struct contact *node, const char *role, const char *words)
{
    for (struct patience patience = patience_start(node->ctl); !node->view.self.shard;)
        contact_change(node, &patience, "JOIN %s%s", role, words);
}

static void join_as_primary(struct contact *node, const struct slots *slots)
{
    struct buffer runs = {0};
    view_list_slots(&runs, slots, SLOT_COUNT);
    join(node, "PRIMARY", runs.data);
    buffer_free(&runs);
}

static void join_as_replica(struct contact *node, const char *member_id)
{
    join(node, "REPLICA ", member_id);
}

/* Until a primary takes writes, or a replica has its data and follows it. */
static void await_service(struct contact *node, struct progress *progress, double done_ratio,
                          double share_ratio)
{
    for (struct patience patience = patience_start(node->ctl);; contact_refresh(node)) {
        const struct view *view = &node->view;
        struct slice info = session_info(&node->session, "replication persistence");
        if (view_is_primary(&view->self)
                ? view->accepts_writes
                : view->has_data && slice_is(info_find(info, "master_link_status"), "up"))
            break;
        patience_note(&patience, info_figure(info, "master_sync_read_bytes") +
                                     info_figure(info, "loading_loaded_bytes"));
        progress_show(progress,
                      done_ratio + share_ratio * info_figure(info, "master_sync_perc") / 100);
        struct slice why = info_find(info, "master_link_error");
        if (!why.data)
            why = SLICE("its log says why");
        if (!patience_wait(&patience))
            ctl_exit(CTL_FAILED, "%s has joined, but isn't serving after %ld s (%.*s)", node->name,
                     patience.limit_s, SLICE_PRINT(why, 300));
    }
    progress_show(progress, done_ratio + share_ratio);
}

/* Node i is in shard i % shard_count. */
struct founding {
    struct contact *nodes;
    unsigned node_count, shard_count;
    uint16_t owners[SLOT_COUNT];
};

static struct slots share_of(const struct founding *founding, unsigned place)
{
    struct slots slots = {0};
    for (unsigned slot = 0, shard = place % founding->shard_count; slot < SLOT_COUNT; slot++) {
        if (founding->owners[slot] == shard)
            slots_add(&slots, slot, slot);
    }
    return slots;
}

static bool is_as_planned(const struct founding *founding, const struct view_node *member)
{
    for (unsigned i = 0; i < founding->node_count; i++) {
        if (strcmp(founding->nodes[i].view.self.id, member->id) != 0)
            continue;
        struct slots planned = share_of(founding, i);
        return memcmp(&planned, &member->shard->slots, sizeof planned) == 0;
    }
    return false;
}

static void require_distinct(const struct contact *a, const struct contact *b)
{
    bool shares_id = strcmp(a->view.self.id, b->view.self.id) == 0;
    bool shares_address = strcmp(a->view.self.address, b->view.self.address) == 0;
    if (shares_id && shares_address)
        ctl_exit(CTL_FAILED, "%s and %s are the same node; name each once", a->name, b->name);
    if (shares_id)
        ctl_exit(CTL_FAILED,
                 "%s and %s have the same id, as after copying a dir; stop one, and delete its "
                 "shunt.node",
                 a->name, b->name);
    if (shares_address)
        ctl_exit(CTL_FAILED, "%s and %s both announce %s; correct \"cluster-announce-ip\"", a->name,
                 b->name, a->view.self.address);
}

static void check_founding(const struct founding *founding)
{
    struct contact *nodes = founding->nodes;
    bool needs_password = false;
    for (unsigned i = 0; i < founding->node_count; i++) {
        for (unsigned earlier = 0; earlier < i; earlier++)
            require_distinct(&nodes[earlier], &nodes[i]);
        needs_password |= nodes[i].needs_password;
    }
    for (unsigned i = 0; i < founding->node_count; i++) {
        contact_require_etcd(&nodes[i]);
        if (i > 0)
            contact_require_same_cluster(&nodes[0], &nodes[i]);
    }
    VIEW_EACH_SHARD (shard, &nodes[0].view) {
        VIEW_EACH_NODE (member, shard) {
            if (!is_as_planned(founding, member))
                ctl_exit(CTL_FAILED,
                         "the cluster '%s' exists already, with %s in another place than this "
                         "would give it; use \"shuntctl cluster add\", or another \"cluster-name\"",
                         nodes[0].view.name, member->address);
        }
    }
    for (unsigned i = 0; i < founding->node_count; i++) {
        if (!nodes[i].view.self.shard)
            require_no_keys(&nodes[i], i == 0 && founding->shard_count == 1);
        if (needs_password && founding->node_count > 1)
            require_login_for_peers(&nodes[i]);
    }
}

static void found(const struct founding *founding)
{
    struct contact *nodes = founding->nodes;
    struct progress progress = {"Joining"};
    double step_ratio = 0.5 / founding->node_count, revision = 0;
    for (unsigned i = 0; i < founding->node_count; i++) {
        struct slots share = share_of(founding, i);
        progress_show(&progress, i * step_ratio);
        if (i < founding->shard_count)
            join_as_primary(&nodes[i], &share);
        else
            join_as_replica(&nodes[i], nodes[i - founding->shard_count].view.self.id);
        revision = GREATER(revision, nodes[i].view.last_change);
    }
    for (unsigned i = 0; i < founding->node_count; i++) {
        contact_await_revision(&nodes[i], revision);
        await_service(&nodes[i], &progress, 0.5 + i * step_ratio, step_ratio);
    }
    progress_show(&progress, 1);
    progress_end(&progress);
}

enum ctl_status cluster_create(struct ctl *ctl)
{
    unsigned shard_size = 1 + (unsigned)ctl_option_number(ctl, "replicas", 0, MEMBER_LIMIT - 1, 0);
    unsigned count = (unsigned)ctl->count;
    if (count % shard_size != 0)
        ctl_exit(CTL_USAGE,
                 "with --replicas %u each shard takes %u nodes, so give a multiple of that and not "
                 "%u; \"shuntctl cluster add\" adds others later",
                 shard_size - 1, shard_size, count);
    if (count > NODE_LIMIT)
        ctl_exit(CTL_USAGE, "a cluster may have at most %d nodes", NODE_LIMIT);
    for (unsigned i = 0; i < count; i++)
        contact_check_address(ctl->args[i]);

    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    struct founding founding = {allocate(count * sizeof(struct contact)), count,
                                count / shard_size};
    for (unsigned i = 0; i < count; i++)
        contact_open(&founding.nodes[i], ctl, ctl->args[i]);
    balance_afresh(founding.owners, contact_sharing(&founding.nodes[0], founding.shard_count));
    check_founding(&founding);
    found(&founding);
    cJSON *rows = rows_of_members(ctl, &founding.nodes[0].view, NULL);
    for (unsigned i = 0; i < count; i++)
        contact_close(&founding.nodes[i]);
    free(founding.nodes);
    return report_print(ctl, rows, "");
}

/* `host` is a member of the shard that it is to join, or NULL for a new one. */
static void check_addition(struct contact *node, const struct view_node *host, bool takes_slots)
{
    const struct view_node *self = &node->view.self;
    if (self->shard) {
        if (host ? strcmp(host->shard->id, self->shard->id) != 0 : !view_is_primary(self))
            ctl_exit(CTL_FAILED,
                     "%s is in the cluster already, as %s of the shard %.*s; run \"shuntctl "
                     "cluster remove\" on it first",
                     node->name, view_is_primary(self) ? "the primary" : "a replica", SHORT_ID_SIZE,
                     self->shard->id);
        return;
    }
    if (host && host->shard->node_count == MEMBER_LIMIT)
        ctl_exit(CTL_FAILED, "the shard of %s has %d nodes, which is the most that one may",
                 host->address, MEMBER_LIMIT);
    require_free_address(node);
    require_no_keys(node, takes_slots);
    if (node->needs_password)
        require_login_for_peers(node);
}

enum ctl_status cluster_add(struct ctl *ctl)
{
    contact_check_address(ctl->args[0]);
    struct contact entry, node;
    contact_open_entry(&entry, ctl);
    contact_require_etcd(&entry);
    if (entry.view.shard_count == 0)
        ctl_exit(CTL_FAILED, "the cluster '%s' has no shards yet; run \"shuntctl cluster create\"",
                 entry.view.name);
    contact_open(&node, ctl, ctl->args[0]);
    contact_require_etcd(&node);
    contact_require_same_cluster(&entry, &node);
    contact_await_revision(&node, entry.view.last_change);
    const struct view_node *known = view_node(&entry.view, node.view.self.id);
    if (known && known->is_alive && strcmp(known->address, node.view.self.address) != 0)
        ctl_exit(CTL_FAILED,
                 "%s has the same id as %s, as after copying a dir; stop it, and delete its "
                 "shunt.node",
                 node.name, known->address);

    const char *host_name = ctl_option(ctl, "replica-of");
    const struct view_node *host = host_name ? contact_find(&entry, host_name) : NULL;
    if (host && !host->shard)
        ctl_exit(CTL_FAILED, "%s is in no shard, so it can have no replica; add it first",
                 host_name);
    struct slots unowned = view_unowned_slots(&entry.view);
    check_addition(&node, host, !host && slots_count(&unowned) > 0);
    if (host)
        join_as_replica(&node, host->id);
    else
        join_as_primary(&node, &unowned);

    struct progress progress = {host ? "Syncing" : "Joining"};
    await_service(&node, &progress, 0, 1);
    progress_end(&progress);
    contact_await_revision(&entry, node.view.last_change);
    const struct view_shard *shard = node.view.self.shard;
    if (shard && slots_count(&shard->slots) == 0)
        fputs("Its shard has no slots until you run \"shuntctl cluster rebalance\".\n", stderr);
    cJSON *rows = rows_of_members(ctl, &node.view, shard);
    contact_close(&node);
    contact_close(&entry);
    return report_print(ctl, rows, "");
}
