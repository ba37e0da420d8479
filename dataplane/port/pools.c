#include "dataplane/port/pools.h"

#include <rte_errno.h>
#include <rte_mbuf.h>

#include "base/log.h"
#include "dataplane/port/queue.h"

enum {
    POOL_CACHE = 256,
    /* A full transmit ring, a full cache and a burst. */
    SEGMENTED_BLANKS = 2 * TRANSMIT_DESCRIPTOR_LIMIT - 1,
    /* An mbuf, its headroom, and the pool's header and padding. */
    FRAME_OVERHEAD_BYTES = 512,
    TABLES_MB = 32,
};

bool pools_suit_segmentation(const struct port_config *config)
{
    return 2 * (config->mtu + FRAME_HEADER_BYTES) <= SEGMENTED_BLANK_BYTES;
}

size_t pools_total_bytes(const struct port_config *config, const struct device_plan *plan,
                         bool segments)
{
    size_t queues = (size_t)plan->device_count * LESSER(plan->queue_limit, config->core_count);
    size_t each = (size_t)plan->frames * (device_buffer_bytes(config) + FRAME_OVERHEAD_BYTES);
    if (segments)
        each += (size_t)SEGMENTED_BLANKS * (SEGMENTED_BLANK_BYTES + FRAME_OVERHEAD_BYTES);
    return TABLES_MB * MIB + queues * (each + MIB);
}

static struct rte_mempool *create(const struct device_plan *plan, unsigned count, unsigned bytes,
                                  int node)
{
    static unsigned made;
    char name[RTE_MEMPOOL_NAMESIZE];
    snprintf(name, sizeof name, "frames-%u", made++);
    /* Kept within small pages, each frame would begin one, and all would share a few cache sets. */
    return rte_mempool_create(name, count, sizeof(struct rte_mbuf) + RTE_PKTMBUF_HEADROOM + bytes,
                              POOL_CACHE, sizeof(struct rte_pktmbuf_pool_private),
                              rte_pktmbuf_pool_init, NULL, rte_pktmbuf_init, NULL, node,
                              plan->copies_frames ? RTE_MEMPOOL_F_NO_IOVA_CONTIG : 0);
}

bool pools_create(struct port_queue *queue, const struct port_config *config,
                  const struct device_plan *plan, bool segments, int node)
{
    queue->receive_pool = create(plan, plan->frames, device_buffer_bytes(config), node);
    queue->blank_bytes = segments ? SEGMENTED_BLANK_BYTES : config->mtu + FRAME_HEADER_BYTES;
    queue->blank_pool = segments && queue->receive_pool
                            ? create(plan, SEGMENTED_BLANKS, SEGMENTED_BLANK_BYTES, node)
                            : queue->receive_pool;
    return queue->blank_pool ||
           log_failure("can't allocate frames for %s: %s; free some memory, or give fewer cores",
                       config->nic.name, rte_strerror(rte_errno));
}
