/* An Ethernet frame in someone else's memory. */
#pragma once

#include <stdint.h>
#include <string.h>

enum {
    FRAME_BURST = 32,
    FRAME_MTU = 1500,
    FRAME_LARGEST_MTU = 9000,
};

enum frame_flag {
    /* Another core received it and passed it on, so it is never passed on again. */
    FRAME_FORWARDED = 1 << 0,
    /* The device found its IP and TCP checksums right. */
    FRAME_VERIFIED = 1 << 1,
    /* To send, with OFFLOAD_CHECKSUM: a TCP frame whose IP and TCP checksum fields are zero, and
     * are the link's to fill. The frame's layout is given. */
    FRAME_UNSUMMED = 1 << 2,
    /* Not from the wire: one core's stack wrote it for the others'. */
    FRAME_NOTE = 1 << 3,
};

/* What a port's links can do for the stack, on every core. */
enum offload {
    OFFLOAD_CHECKSUM = 1 << 0,
    /* Comes only with the above. */
    OFFLOAD_SEGMENTATION = 1 << 1,
};

struct frame {
    uint8_t *data;
    uint32_t size; /* In a blank frame, how much it can hold: at least a full frame at the MTU. */
    uint16_t flags;
    /* If not zero, with OFFLOAD_SEGMENTATION: the link cuts the payload to this size. */
    uint16_t segment_size;
    /* The headers' sizes, for FRAME_UNSUMMED. An IP header of 40 bytes is IPv6's. */
    uint8_t ethernet_size, ip_size, tcp_size;
};

/* Copies everything but where it lies. */
static inline void frame_copy(struct frame *to, const struct frame *from)
{
    uint8_t *data = memcpy(to->data, from->data, from->size);
    *to = *from;
    to->data = data;
}
