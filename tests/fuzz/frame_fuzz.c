/* Drives one network stack with the frames, owner's calls and time that an input spells out (see
 * frame_script.h). Beside what the sanitizers see, it checks that every frame sent is well formed,
 * that both streams keep their order, that output ends, and that only owners hear of connections.
 *
 * Links: dataplane/net tests/support/packet.c tests/fuzz/frame_*.c
 */
#include "base/allocate.h"
#include "dataplane/net/tcp.h"
#include "tests/fuzz/frame_script.h"

enum {
    STEP_LIMIT = 400,
    QUEUED_LIMIT = 128 * 1024,
    BLANK_COUNT = 3,
    SEGMENTED_FRAME_LIMIT = 32 * 1024,
    /* Far more than all that can be queued, in the smallest segments. */
    OUTPUT_ROUND_LIMIT = 1000000,
    /* Time costs the timer wheel a step for each tick. This outlasts the stack's longest timer. */
    RUN_LIMIT_US = 30 * 60 * 1000 * 1000,
    SILENCE_LIMIT_US = 100 * 1000 * 1000,
};

struct owned {
    struct tcb *tcb; /* NULL once it has been released. */
    size_t sent;
    bool has_received;
    uint8_t next_byte;
};

struct run {
    struct slice input;
    struct net *net;
    struct net_counters counters;
    uint64_t now_us, end_us;
    struct frame_peer peers[PEER_COUNT];
    struct owned owned[STEP_LIMIT];
    size_t owned_count;
    /* Once bytes have been altered or made up, what is received follows no pattern. */
    bool is_spoilt;
    struct frame burst[FRAME_BURST];
    size_t burst_count;
    uint8_t *blanks[BLANK_COUNT];
    size_t blank_size;
};

static void adopt(void *context, struct tcb *tcb)
{
    struct run *run = context;
    run->owned[run->owned_count].tcb = tcb;
    tcb->owner = &run->owned[run->owned_count++];
    for (struct frame_peer *peer = run->peers; peer < run->peers + PEER_COUNT; peer++)
        peer->is_anchored &= memcmp(&peer->flow, &tcb->flow, sizeof tcb->flow) != 0;
}

static void notify(void *context, struct tcb *tcb)
{
    (void)context;
    FUZZ_CHECK(tcb->owner && ((const struct owned *)tcb->owner)->tcb == tcb);
}

static void receive(void *context, struct tcb *tcb, struct slice bytes, bool lent)
{
    (void)lent;
    notify(context, tcb);
    FUZZ_CHECK(bytes.size > 0 && tcp_is_open(tcb) && !tcp_is_at_end(tcb));
    struct owned *owned = tcb->owner;
    uint8_t first = owned->has_received ? owned->next_byte : (uint8_t)bytes.data[0], wrong = 0;
    for (size_t i = 0; i < bytes.size; i++)
        wrong |= (uint8_t)bytes.data[i] ^ (uint8_t)(first + i);
    FUZZ_CHECK(!wrong || ((const struct run *)context)->is_spoilt);
    owned->has_received = true;
    owned->next_byte = (uint8_t)(first + bytes.size);
}

static const struct net_hooks hooks = {.accept = adopt, .receive = receive, .notify = notify};

static void hear(struct run *run, const struct frame *frame)
{
    FUZZ_CHECK(frame->size <= (frame->segment_size ? run->blank_size : net_frame_limit(run->net)));
    FUZZ_CHECK(mac_equal(((struct ethernet_header *)frame->data)->source, script_stack_mac));
    struct layout layout = packet_layout(frame->data);
    FUZZ_CHECK(layout.vlan == run->peers[0].envelope.vlan);
    if (layout.type == ETHER_TYPE_ARP)
        return;
    FUZZ_CHECK(layout.transport &&
               layout.transport + layout.transport_size == frame->data + frame->size);
    FUZZ_CHECK(frame->flags & FRAME_UNSUMMED || packet_is_summed_right(frame->data));
    for (unsigned i = 0; layout.protocol == IPPROTO_TCP && i < PEER_COUNT; i++)
        frame_peer_hear(&run->peers[i], frame);
}

static void take_output(struct run *run)
{
    for (unsigned round = 0; net_has_output(run->net); round++) {
        FUZZ_CHECK(round < OUTPUT_ROUND_LIMIT);
        struct frame frames[BLANK_COUNT];
        for (size_t i = 0; i < BLANK_COUNT; i++)
            frames[i] = (struct frame){run->blanks[i], (uint32_t)run->blank_size};
        size_t count = net_output(run->net, frames, 1 + round % BLANK_COUNT);
        for (size_t i = 0; i < count; i++)
            hear(run, &frames[i]);
    }
}

static void deliver_burst(struct run *run)
{
    net_input(run->net, run->burst, run->burst_count);
    while (run->burst_count > 0)
        free(run->burst[--run->burst_count].data);
}

static void add_frame(struct run *run, const uint8_t *data, size_t size, uint16_t flags)
{
    if (run->burst_count == FRAME_BURST)
        deliver_burst(run);
    run->burst[run->burst_count++] = (struct frame){
        fuzz_copy_exactly((struct slice){(const char *)data, size}), (uint32_t)size, flags};
}

static struct frame_peer *take_peer(struct run *run)
{
    return &run->peers[fuzz_take(&run->input, 1) % PEER_COUNT];
}

static size_t write_icmp(struct run *run, const struct frame_peer *peer, uint8_t *frame)
{
    struct envelope envelope = peer->envelope;
    bool v4 = ip_is_v4(envelope.to);
    if (fuzz_take(&run->input, 1) % 2 && !v4) {
        envelope.to = (struct ip_address){{0xff, 0x02, [15] = 1}};
        envelope.to_mac = (struct mac){{0x33, 0x33, 0, 0, 0, 1}};
    }
    struct slice message = fuzz_take_bytes(&run->input, fuzz_take(&run->input, 1));
    return packet_write(frame, &envelope, v4 ? IPPROTO_ICMP : IPPROTO_ICMPV6, message.data,
                        message.size);
}

static size_t write_raw(struct run *run, const struct frame_peer *peer, uint8_t *frame)
{
    uint16_t type = (uint16_t)fuzz_take(&run->input, 2);
    struct slice packet = fuzz_take_bytes(&run->input, fuzz_take(&run->input, 1));
    run->is_spoilt |= type != ETHER_TYPE_ARP;
    uint8_t *at = packet_write_ethernet(frame, &peer->envelope, type);
    return (size_t)((uint8_t *)mempcpy(at, packet.data, packet.size) - frame);
}

static void step_frame(struct run *run, enum script_step step)
{
    struct frame_peer *peer = take_peer(run);
    uint8_t frame[PACKET_LIMIT];
    size_t size = 0;
    if (step == STEP_SEGMENT) {
        size = frame_peer_write(peer, &run->input, frame);
    } else if (step == STEP_TOO_BIG) {
        unsigned mtu = (unsigned)fuzz_take(&run->input, 2);
        if (packet_layout(peer->last_heard).transport)
            size = packet_write_too_big(frame, peer->last_heard, mtu);
    } else {
        size = step == STEP_ICMP ? write_icmp(run, peer, frame) : write_raw(run, peer, frame);
    }
    if (size > 0)
        add_frame(run, frame, size, 0);
}

/* The transport's checksum doesn't cover extension headers, so it stays right. */
static size_t extend(struct run *run, uint8_t *frame, size_t size)
{
    uint8_t extension[8];
    for (size_t i = 0; i < sizeof extension; i++)
        extension[i] = (uint8_t)fuzz_take(&run->input, 1);
    size_t start = sizeof(struct ethernet_header) +
                   (run->peers[0].envelope.vlan ? sizeof(struct vlan_tag) : 0);
    size_t end = start + sizeof(struct ipv6_header);
    if (size < end || size + sizeof extension > PACKET_LIMIT)
        return size;
    struct ipv6_header *header = (void *)(frame + start);
    memmove(frame + end + sizeof extension, frame + end, size - end);
    memcpy(frame + end, extension, sizeof extension);
    frame[end] = header->next_header;
    header->next_header = extension[0];
    header->payload_size = htons((uint16_t)(ntohs(header->payload_size) + sizeof extension));
    return size + sizeof extension;
}

static void step_alter(struct run *run, enum script_step step)
{
    if (run->burst_count == 0)
        return;
    struct frame last = run->burst[--run->burst_count];
    uint8_t frame[PACKET_LIMIT];
    memcpy(frame, last.data, last.size);
    free(last.data);
    run->is_spoilt = true;
    if (step == STEP_SPOIL) {
        size_t offset = fuzz_take(&run->input, 1) % last.size;
        frame[offset] ^= (uint8_t)fuzz_take(&run->input, 1);
        last.flags = (uint16_t)(fuzz_take(&run->input, 1) & (FRAME_VERIFIED | FRAME_FORWARDED));
    } else if (step == STEP_CUT) {
        last.size = 1 + (uint32_t)(fuzz_take(&run->input, 1) % last.size);
    } else {
        last.size = (uint32_t)extend(run, frame, last.size);
    }
    add_frame(run, frame, last.size, last.flags);
}

static void send_bytes(struct run *run, struct owned *owned, size_t size)
{
    uint8_t period[OWNER_PERIOD];
    struct queue *queue = tcp_send_queue(owned->tcb);
    if (queue->size > QUEUED_LIMIT)
        return;
    for (size_t i = 0; i < OWNER_PERIOD; i++)
        period[i] = (uint8_t)((owned->sent + i) % OWNER_PERIOD);
    for (size_t done = 0; done < size; done += OWNER_PERIOD)
        queue_append(queue, period, LESSER(size - done, sizeof period));
    owned->sent += size;
    tcp_push(run->net, owned->tcb);
}

static void step_connection(struct run *run, enum script_step step)
{
    /* Counted from the newest, so that steps keep their meaning when others are put before them. */
    size_t age = fuzz_take(&run->input, 1);
    size_t size = fuzz_take(&run->input, step == STEP_SEND ? 2 : step == STEP_BACKLOG ? 3 : 0);
    if (run->owned_count == 0)
        return;
    struct owned *owned = &run->owned[run->owned_count - 1 - age % run->owned_count];
    struct tcb *tcb = owned->tcb;
    if (!tcb)
        return;
    if (step == STEP_SEND) {
        send_bytes(run, owned, size);
    } else if (step == STEP_BACKLOG) {
        tcp_set_backlog(run->net, tcb, size);
    } else {
        owned->tcb = NULL;
        (step == STEP_CLOSE ? tcp_close : tcp_abort)(run->net, tcb);
    }
}

static void wait_until(struct run *run, uint64_t until_us)
{
    run->now_us = LESSER(GREATER(run->now_us, until_us), run->end_us);
    net_advance(run->net, run->now_us);
}

static void wait_for_output(struct run *run, size_t count)
{
    for (uint64_t wait_us = 1; count > 0 && wait_us < SILENCE_LIMIT_US; wait_us *= 4) {
        wait_until(run, GREATER(run->now_us + wait_us, net_next_timer_us(run->net)));
        if (net_has_output(run->net)) {
            take_output(run);
            count--;
            wait_us = 1;
        }
    }
}

static void step_stack(struct run *run, enum script_step step)
{
    if (step == STEP_CONNECT) {
        struct tcb *tcb = tcp_connect(run->net, &take_peer(run)->flow);
        if (tcb)
            adopt(run, tcb);
    } else if (step == STEP_KEEPALIVE) {
        net_set_keepalive(run->net, (uint32_t)fuzz_take(&run->input, 1));
    } else if (step == STEP_ANNOUNCE) {
        net_announce(run->net);
    } else if (step == STEP_WAIT) {
        uint64_t amount = fuzz_take(&run->input, 1);
        wait_until(run, run->now_us + (amount << fuzz_take(&run->input, 1) % 23));
    } else {
        wait_for_output(run, fuzz_take(&run->input, 1) % 32);
    }
}

static void take_step(struct run *run)
{
    unsigned byte = (unsigned)fuzz_take(&run->input, 1);
    enum script_step step = byte % KEEP_OUTPUT % STEP_COUNT;
    if (step < STEP_SPOIL)
        step_frame(run, step);
    else if (step < STEP_SEND)
        step_alter(run, step);
    else if (step < STEP_CONNECT)
        step_connection(run, step);
    else
        step_stack(run, step);
    if (!(byte & KEEP_BURST))
        deliver_burst(run);
    if (!(byte & KEEP_OUTPUT))
        take_output(run);
}

void fuzz_run(struct slice input)
{
    struct net_config config = script_config((unsigned)fuzz_take(&input, 1));
    struct run *run = allocate_zeroed(sizeof *run);
    run->now_us = fuzz_take(&input, 8) % ((uint64_t)1 << 50);
    run->end_us = run->now_us + RUN_LIMIT_US;
    run->input = input;
    run->net = net_new(&config, &hooks, run, &run->counters, run->now_us);
    for (unsigned i = 0; i < PEER_COUNT; i++)
        run->peers[i] = script_peer(i, &config);
    run->blank_size =
        config.offloads & OFFLOAD_SEGMENTATION ? SEGMENTED_FRAME_LIMIT : net_frame_limit(run->net);
    for (size_t i = 0; i < BLANK_COUNT; i++)
        run->blanks[i] = allocate(run->blank_size);

    for (unsigned steps = 0; steps < STEP_LIMIT && run->input.size > 0; steps++)
        take_step(run);
    deliver_burst(run);
    for (size_t i = 0; i < run->owned_count; i++) {
        struct tcb *tcb = run->owned[i].tcb;
        FUZZ_CHECK(!tcb || tcp_is_lost(tcb) || tcp_send_queue(tcb)->size == 0 ||
                   net_has_unacknowledged(run->net));
    }

    /* net_free() frees the connections that live, and a lost one is its owner's to release. */
    for (struct owned *owned = run->owned; owned < run->owned + run->owned_count; owned++) {
        if (owned->tcb && tcp_is_lost(owned->tcb))
            tcp_abort(run->net, owned->tcb);
    }
    net_free(run->net);
    for (size_t i = 0; i < BLANK_COUNT; i++)
        free(run->blanks[i]);
    free(run);
}
