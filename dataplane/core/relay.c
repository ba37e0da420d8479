#include "dataplane/core/relay.h"

#include "dataplane/client/capture.h"

enum { BURSTS_PER_TURN = 4 };

void relay_open(struct relay *relay, struct worker *worker, struct link *device,
                struct relay *const *relays, unsigned queue_count)
{
    relay->worker = worker;
    relay->device = device;
    relay->relays = relays;
    relay->queue_count = queue_count;
}

void relay_close(struct relay *relay)
{
    capture_end(relay->worker);
    for (struct parcel *parcel;
         (parcel = parcel_take(&relay->arriving)) || (parcel = parcel_take(&relay->leaving));)
        free(parcel);
}

void relay_receive(struct relay *relay, struct relay_burst *received)
{
    struct burst *burst = &received->burst;
    /* Forwarded frames and the device's take turns, so that neither starves the other. */
    received->from_device =
        relay->device && (inbox_is_empty(&relay->arriving.inbox) || (relay->device_first ^= true));
    if (likely(received->from_device)) {
        relay->device->receive(relay->device, burst);
        if (unlikely(relay->worker->capture))
            capture_frames(relay->worker, burst->frames, burst->count);
        return;
    }
    struct parcel *parcel;
    for (burst->count = 0;
         burst->count < FRAME_BURST && (parcel = parcel_take(&relay->arriving));) {
        burst->frames[burst->count] = parcel->frame;
        burst->handles[burst->count++] = parcel;
    }
}

void relay_release(struct relay *relay, struct relay_burst *received)
{
    if (likely(received->from_device)) {
        relay->device->release(relay->device, &received->burst);
        return;
    }
    for (size_t i = 0; i < received->burst.count; i++)
        free(received->burst.handles[i]);
}

void relay_forward(struct relay *relay, unsigned core, const struct frame *frame)
{
    if (!parcel_forward(&relay->relays[core]->arriving, frame)) {
        WORKER_COUNT(relay->worker, frames_forward_dropped);
        return;
    }
    WORKER_COUNT(relay->worker, frames_forwarded);
    worker_wake(relay->worker, core);
}

static bool transmit_by_proxy(struct relay *relay, struct net *net)
{
    unsigned proxy = relay->worker->index % relay->queue_count;
    struct parcel_lane *lane = &relay->relays[proxy]->leaving;
    size_t sent = 0;
    for (; sent < (size_t)BURSTS_PER_TURN * FRAME_BURST && net_has_output(net) &&
           !parcel_lane_is_full(lane);
         sent++) {
        struct parcel *parcel = parcel_new(net_frame_limit(net));
        if (net_output(net, &parcel->frame, 1) == 0) {
            free(parcel);
            break;
        }
        parcel_post(lane, parcel);
        worker_wake(relay->worker, proxy);
    }
    return sent > 0;
}

static size_t fill_for_others(struct relay *relay, struct frame *blanks, size_t count)
{
    size_t filled = 0;
    for (struct parcel *parcel; filled < count && (parcel = parcel_take(&relay->leaving));
         filled++) {
        frame_copy(&blanks[filled], &parcel->frame);
        free(parcel);
    }
    return filled;
}

bool relay_is_first_to_warn(struct relay *relay, enum net_warning warning)
{
    /* It orders nothing. */
    unsigned bit = 1U << warning;
    return !(atomic_fetch_or_explicit(&relay->relays[0]->warned, bit, memory_order_relaxed) & bit);
}

static void follow_changes(struct relay *relay, struct net *net)
{
    net_set_keepalive(net, (uint32_t)relay->worker->settings.connections.tcp_keepalive_s);
    if (relay->worker->index == 0 && relay->device &&
        unlikely(!relay->has_announced ||
                 relay->announced_generation != relay->device->generation)) {
        relay->has_announced = true;
        relay->announced_generation = relay->device->generation;
        net_announce(net);
    }
}

bool relay_transmit(struct relay *relay, struct net *net)
{
    follow_changes(relay, net);
    struct link *device = relay->device;
    if (unlikely(!device))
        return transmit_by_proxy(relay, net);
    size_t sent = 0;
    for (unsigned round = 0; round < BURSTS_PER_TURN; round++) {
        if (!net_has_output(net) && inbox_is_empty(&relay->leaving.inbox) && !device->backed_up)
            break;
        struct frame *blanks;
        size_t count = device->reserve(device, &blanks);
        if (count == 0)
            break;
        size_t filled = fill_for_others(relay, blanks, (count + 1) / 2);
        filled += net_output(net, blanks + filled, count - filled);
        if (unlikely(relay->worker->capture))
            capture_frames(relay->worker, blanks, filled);
        device->send(device, filled);
        sent += filled;
    }
    return sent > 0;
}

bool relay_has_work(const struct relay *relay)
{
    return !inbox_is_empty(&relay->arriving.inbox) || !inbox_is_empty(&relay->leaving.inbox) ||
           (relay->device && relay->device->backed_up);
}
