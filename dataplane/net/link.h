/* One receive and transmit queue, as the code that drives a stack sees it. A DPDK port provides it,
 * and so can a test. One thread uses it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "dataplane/net/frame.h"

/* Received frames, lent until they are released. Two bursts may be out at once. */
struct burst {
    size_t count;
    struct frame frames[FRAME_BURST];
    void *handles[FRAME_BURST];
};

struct link {
    void (*receive)(struct link *link, struct burst *burst);
    void (*release)(struct link *link, struct burst *burst);
    /* Offers blank frames, and returns how many: none while the device is backed up. */
    size_t (*reserve)(struct link *link, struct frame **blanks);
    /* Sends the first `count` of them. What the device won't take yet is kept and tried again. */
    void (*send)(struct link *link, size_t count);
    /* Frames are being kept: call reserve() soon, even with nothing to send. */
    bool backed_up;
    /* For now nothing arrives, and what is sent is dropped: a memif peer has left, or the device is
     * being reset. */
    bool is_cut_off;
    /* Rises each time that the link comes back, or the device is reset: time to announce. */
    unsigned generation;
};
