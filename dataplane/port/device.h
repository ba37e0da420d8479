/* What differs between the kinds of port. Private to port/. */
#pragma once

#include "dataplane/port/port.h"

struct port_queue;

enum {
    DEVICE_LIMIT = CORE_LIMIT,
    DEVARGS_LIMIT = 320,
    PLAIN_MTU = 1500,
    /* An Ethernet header with a VLAN tag. */
    FRAME_HEADER_BYTES = 18,
};

/* What EAL is to be asked for. Most kinds are one device with several queues. */
struct device_plan {
    uint16_t device_count;
    unsigned queue_limit;         /* For each device. */
    unsigned descriptors, frames; /* For each queue. */
    bool copies_frames;           /* With the CPU, so a frame may span two pages. */
    char devargs[DEVICE_LIMIT][DEVARGS_LIMIT];
};

/* All but `plan` may be NULL. A function that fails logs the cause and the remedy. */
struct device_kind {
    /* Checks what can be checked before EAL starts. If it fails it leaves nothing behind. */
    bool (*plan)(const struct port_config *config, struct device_plan *plan);
    /* Once the devices run. It may give the queues their `wake_fd`. */
    bool (*started)(const struct port_config *config, struct port_queue *queues, unsigned count);
    /* Undoes `plan`, and `started` if that was reached, before the devices are closed. */
    void (*closing)(const struct port_config *config);
    /* Asked now and then by the watch. NULL for a kind that looks after its own link. */
    bool (*link_is_up)(const struct port_config *config);
    void (*link_returned)(const struct port_config *config);
    /* The virtual drivers' offloads are software too, and slower than the stack's. */
    bool is_pci;
    /* The device's MAC is really its far end's, or random, so the port derives one from its IP. */
    bool invents_mac;
    bool has_receive_interrupts;
};

extern const struct device_kind tap_kind, af_packet_kind, af_xdp_kind, memif_kind, pci_kind;

/* The size of a receive buffer. It holds a frame and whatever a driver puts before it, and is a
 * power of two because some devices round down to one. */
static inline unsigned device_buffer_bytes(const struct port_config *config)
{
    enum { DRIVER_HEADER_BYTES = 96 };
    unsigned bytes = 2048;
    while (bytes < DRIVER_HEADER_BYTES + FRAME_HEADER_BYTES + config->mtu)
        bytes *= 2;
    return bytes;
}
