/* A core's frames, in and out. It joins the core's own queue, if it has one, to the other cores:
 * a frame that arrived on the wrong queue is passed to its connection's core, and a core without a
 * queue sends through one that has. */
#pragma once

#include "dataplane/client/worker.h"
#include "dataplane/core/parcel.h"
#include "dataplane/net/link.h"
#include "dataplane/net/net.h"

/* Only the two lanes and `warned` are for other cores to touch. */
struct relay {
    struct parcel_lane arriving, leaving;
    struct worker *worker;
    struct link *device; /* NULL if the port has no queue for this core. */
    struct relay *const *relays;
    unsigned queue_count;
    bool device_first;
    bool has_announced;
    unsigned announced_generation;
    _Atomic unsigned warned; /* The first core's stands for the port: a bit for each warning. */
};

struct relay_burst {
    struct burst burst;
    bool from_device;
};

void relay_open(struct relay *relay, struct worker *worker, struct link *device,
                struct relay *const *relays, unsigned queue_count);
void relay_close(struct relay *relay);

void relay_receive(struct relay *relay, struct relay_burst *received);
void relay_release(struct relay *relay, struct relay_burst *received);

/* Gives `core` a copy of a received frame, or drops it if that core is too far behind. */
void relay_forward(struct relay *relay, unsigned core, const struct frame *frame);

/* True for just one call with each warning, on whichever core. */
bool relay_is_first_to_warn(struct relay *relay, enum net_warning warning);

/* Tells the stack of changes to the link and the settings. Then sends a bounded amount of its
 * output, and of other cores'. True if there was any. */
bool relay_transmit(struct relay *relay, struct net *net);

/* Whether frames are waiting, for the stack or for the device. */
bool relay_has_work(const struct relay *relay);
