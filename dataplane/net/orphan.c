/* Connections that their owner has closed, and that have yet to finish. No client limit covers them
 * any more, so they have limits of their own: in number, in bytes, and in time without progress. */
#include "base/allocate.h"
#include "dataplane/net/tcp_private.h"

#define PATIENCE_US (120 * SECOND_US)

struct orphan {
    struct list link;
    struct tcb *tcb;
    size_t bytes;
    uint64_t progress_us;
};

static struct orphan *most_stalled(const struct net *net)
{
    return LIST_FRONT(&net->orphans, struct orphan, link);
}

void orphan_adopt(struct net *net, struct tcb *tcb)
{
    /* The newest is spared whatever its size: it may be one large reply that is being read. */
    const struct net_limits *limits = &net->config.limits;
    while (net->orphan_count >= limits->orphans ||
           (tcb->pushed > 0 && net->orphan_bytes > limits->orphan_bytes)) {
        NET_COUNT(net, tcp_orphans_evicted);
        tcb_reset(net, most_stalled(net)->tcb);
    }
    tcb->orphan = allocate(sizeof *tcb->orphan);
    *tcb->orphan = (struct orphan){.tcb = tcb};
    net->orphan_count++;
    orphan_note_progress(net, tcb);
    net_plan_chores(net, net->now_us + PATIENCE_US);
}

void orphan_note_progress(struct net *net, struct tcb *tcb)
{
    struct orphan *orphan = tcb->orphan;
    net->orphan_bytes += tcb->pushed - orphan->bytes;
    orphan->bytes = tcb->pushed;
    orphan->progress_us = net->now_us;
    list_remove(&orphan->link);
    list_append(&net->orphans, &orphan->link);
}

void orphan_forget(struct net *net, struct tcb *tcb)
{
    if (!tcb->orphan)
        return;
    net->orphan_count--;
    net->orphan_bytes -= tcb->orphan->bytes;
    list_remove(&tcb->orphan->link);
    free(tcb->orphan);
}

uint64_t orphan_expire(struct net *net)
{
    while (!list_is_empty(&net->orphans)) {
        const struct orphan *orphan = most_stalled(net);
        if (net->now_us < orphan->progress_us + PATIENCE_US)
            return orphan->progress_us + PATIENCE_US;
        NET_COUNT(net, tcp_orphans_timed_out);
        tcb_reset(net, orphan->tcb);
    }
    return NEVER;
}
