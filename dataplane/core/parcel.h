/* Copies of frames on their way from one core to another, so that no frame pool is shared. Any core
 * may post to a lane, and one takes from it. */
#pragma once

#include "base/allocate.h"
#include "dataplane/client/inbox.h"
#include "dataplane/net/frame.h"

enum { PARCELS_WAITING_LIMIT = 8192 };

/* It is freed with free(). */
struct parcel {
    struct letter letter;
    struct frame frame;
    uint8_t data[];
};

/* All zeros is an empty one. */
struct parcel_lane {
    struct inbox inbox;
    _Atomic size_t waiting; /* It orders nothing. */
};

/* With a blank frame of `size` bytes. */
static inline struct parcel *parcel_new(size_t size)
{
    struct parcel *parcel = allocate(sizeof *parcel + size);
    parcel->frame = (struct frame){.data = parcel->data, .size = (uint32_t)size};
    return parcel;
}

static inline bool parcel_lane_is_full(const struct parcel_lane *lane)
{
    return atomic_load_explicit(&lane->waiting, memory_order_relaxed) >= PARCELS_WAITING_LIMIT;
}

static inline void parcel_post(struct parcel_lane *lane, struct parcel *parcel)
{
    atomic_fetch_add_explicit(&lane->waiting, 1, memory_order_relaxed);
    inbox_post(&lane->inbox, &parcel->letter);
}

/* Posts a copy of a received frame. False if the lane is full. */
static inline bool parcel_forward(struct parcel_lane *lane, const struct frame *frame)
{
    if (parcel_lane_is_full(lane))
        return false;
    struct parcel *parcel = parcel_new(frame->size);
    frame_copy(&parcel->frame, frame);
    parcel->frame.flags |= FRAME_FORWARDED;
    parcel_post(lane, parcel);
    return true;
}

/* The oldest, or NULL. */
static inline struct parcel *parcel_take(struct parcel_lane *lane)
{
    struct letter *letter = inbox_take(&lane->inbox);
    if (!letter)
        return NULL;
    atomic_fetch_sub_explicit(&lane->waiting, 1, memory_order_relaxed);
    return CONTAINER_OF(letter, struct parcel, letter);
}
