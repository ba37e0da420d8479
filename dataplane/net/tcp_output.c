/* Decides what a connection sends. Every transmission fills a fresh frame from the send queue. */
#include <assert.h>

#include "dataplane/net/reassembly.h"
#include "dataplane/net/recovery.h"
#include "dataplane/net/tcp_segment.h"

uint32_t tcp_free_window(const struct tcb *tcb)
{
    uint32_t window = TCP_RECEIVE_WINDOW - tcb->backlog;
    /* RFC 9293 section 3.8.6.2.2: a sliver of a window would only draw slivers of data. */
    return window < tcb->mss ? 0 : LESSER(window, (uint32_t)UINT16_MAX << tcb->rcv_scale);
}

static ALWAYS_INLINE uint16_t advertise(struct tcb *tcb)
{
    uint32_t window = GREATER(tcp_free_window(tcb), tcb->rcv_edge - tcb->rcv_nxt);
    tcb->rcv_edge = tcb->rcv_nxt + window;
    return (uint16_t)(window >> tcb->rcv_scale);
}

static ALWAYS_INLINE size_t headers_size(const struct net *net, const struct tcb *tcb)
{
    return tcp_headers_size(net, tcb->family, tcb->agreed & HAS_TIMESTAMP);
}

/* Adds what every segment of the connection says, and finishes the frame. */
static ALWAYS_INLINE void emit_as(struct net *net, struct tcb *tcb, struct frame *frame,
                                  enum ip_family family, struct outgoing out)
{
    out.ack = tcb->last_ack_sent = tcb->rcv_nxt;
    out.tsval = tcp_clock(net, tcb->ts_offset);
    out.tsecr = tcb->ts_recent;
    bool offloaded = net->config.offloads & OFFLOAD_CHECKSUM;
    frame->flags = frame->segment_size = 0;
    if (offloaded) {
        frame->flags = FRAME_UNSUMMED;
        frame->segment_size = out.payload_size > tcb->mss ? tcb->mss : 0;
        frame->ethernet_size = net->ethernet_size;
        frame->ip_size = (uint8_t)ip_header_size(family);
        frame->tcp_size = (uint8_t)(sizeof(struct tcp_header) +
                                    (out.has_timestamp ? TIMESTAMP_SIZE : 0) + out.options_size);
    }
    frame->size =
        tcp_write_headers(net, frame->data, tcb->next_hop, &tcb->flow, family, out, !offloaded);
}

static ALWAYS_INLINE void emit(struct net *net, struct tcb *tcb, struct frame *frame,
                               struct outgoing out)
{
    out.has_timestamp = tcb->agreed & HAS_TIMESTAMP;
    emit_as(net, tcb, frame, tcb->family, out);
}

static ALWAYS_INLINE void emit_data(struct net *net, struct tcb *tcb, struct frame *frame,
                                    size_t offset, size_t size, bool fin)
{
    const struct chunk *head = tcb->send.head;
    bool is_in_head = head && offset + size <= (size_t)(head->end - head->start);
    queue_peek(&tcb->send, offset, frame->data + headers_size(net, tcb), size);
    uint8_t flags = TCP_ACK | (offset + size == tcb->pushed ? TCP_PSH : 0) | (fin ? TCP_FIN : 0);
    emit(net, tcb, frame,
         (struct outgoing){.seq = tcb->snd_una + (uint32_t)offset,
                           .window = advertise(tcb),
                           .flags = flags,
                           .payload_size = size,
                           .original = is_in_head ? head->start + offset : NULL});
    /* Only a bare ACK carries SACK blocks, or counts as a duplicate. */
    if (likely(!tcb->reassembly && !tcb->has_duplicate))
        tcb->acks_owed = 0;
}

static void emit_ack(struct net *net, struct tcb *tcb, struct frame *frame, uint32_t seq)
{
    struct seq_range blocks[SACK_BLOCK_LIMIT];
    unsigned count = 0, limit = SACK_BLOCK_LIMIT - !!(tcb->agreed & HAS_TIMESTAMP);
    if (tcb->has_duplicate)
        blocks[count++] = tcb->duplicate;
    tcb->has_duplicate = false;
    if (tcb->reassembly && tcb->agreed & HAS_SACK_PERMITTED)
        count += reassembly_report(tcb, blocks + count, limit - count);
    size_t size = tcp_options_write_sacks(frame->data + headers_size(net, tcb), blocks, count);
    emit(net, tcb, frame,
         (struct outgoing){
             .seq = seq, .window = advertise(tcb), .flags = TCP_ACK, .options_size = size});
}

static ALWAYS_INLINE void start_timing(const struct net *net, struct tcb *tcb)
{
    tcb->timing = true;
    tcb->timed_seq = tcb->snd_nxt;
    tcb->timed_at_us = (uint32_t)net->now_us;
}

static COLD size_t output_syn(struct net *net, struct tcb *tcb, struct frame *frame)
{
    if (!(tcb->due & DUE_SYN) && !tcb->acks_owed)
        return 0;
    tcb->due = tcb->acks_owed = 0;
    size_t size =
        tcp_options_write_syn(frame->data + headers_size(net, tcb), tcb->agreed,
                              tcp_mss_for(tcb->family, net->config.mtu), TCP_RECEIVE_SCALE);
    emit(net, tcb, frame,
         (struct outgoing){.seq = tcb->snd_una,
                           .window = UINT16_MAX,
                           .flags = tcb->state == TCP_SYN_SENT ? TCP_SYN : TCP_SYN | TCP_ACK,
                           .options_size = size});
    if (tcb_flight(tcb) == 0) {
        tcb->snd_nxt++;
        start_timing(net, tcb);
    } else {
        NET_COUNT(net, tcp_retransmitted);
        tcb->retransmissions++;
        tcb->timing = false;
    }
    return 1;
}

/* The most data that a blank frame can carry. */
static ALWAYS_INLINE size_t capacity(const struct net *net, const struct tcb *tcb,
                                     const struct frame *blank)
{
    if (!(net->config.offloads & OFFLOAD_SEGMENTATION))
        return tcb->mss;
    size_t room = LESSER(blank->size, (uint32_t)UINT16_MAX) - headers_size(net, tcb);
    return room - room % tcb->mss;
}

static ALWAYS_INLINE uint32_t room_at_peer(const struct tcb *tcb)
{
    return tcb->snd_wnd - LESSER(tcb_flight(tcb), tcb->snd_wnd);
}

/* How much of the `unsent` bytes the windows let go now. */
static ALWAYS_INLINE size_t sendable(const struct tcb *tcb, size_t unsent)
{
    uint32_t flight = tcb_flight(tcb), room = tcb->cwnd - LESSER(flight, tcb->cwnd);
    if (unlikely(tcb->recovery)) {
        if (tcb->due & DUE_PROBE)
            return LESSER(unsent, (size_t)LESSER(room_at_peer(tcb), (uint32_t)tcb->mss));
        room = recovery_room(tcb);
    }
    room = LESSER(room, room_at_peer(tcb));
    if (likely(room >= unsent))
        return unsent;
    assert(tcb->mss > 0);
    /* RFC 9293 section 3.8.6.2.1: no slivers while an ACK is coming that will make more room. */
    return flight > 0 || room >= tcb->mss ? room - room % tcb->mss : room;
}

static ALWAYS_INLINE void note_new(struct net *net, struct tcb *tcb, uint32_t size)
{
    bool was_idle = tcb_flight(tcb) == 0;
    tcb->snd_nxt += size;
    if (!tcb->timing)
        start_timing(net, tcb);
    if (likely(was_idle)) {
        tcb->timeouts = 0;
        tcp_await_ack(net, tcb);
    } else if (unlikely(tcb->recovery)) {
        recovery_note_new(net, tcb, (struct seq_range){tcb->snd_nxt - size, tcb->snd_nxt});
    } else if (tcb->deadline == DEADLINE_PROBE &&
               net->now_us + tcp_probe_delay_us(tcb) < tcb->deadline_us) {
        tcp_await_ack(net, tcb);
    }
}

/* Sends the next new bytes, with the FIN if it follows them. False if that is nothing. */
static ALWAYS_INLINE bool output_new(struct net *net, struct tcb *tcb, struct frame *frame)
{
    size_t offset = tcb_flight(tcb);
    if (offset >= tcb->pushed + tcb_has_fin(tcb))
        return false;
    size_t size = LESSER(sendable(tcb, tcb->pushed - offset), capacity(net, tcb, frame));
    bool fin = unlikely(tcb_has_fin(tcb)) && offset + size == tcb->pushed;
    if (size == 0 && !fin)
        return false;
    emit_data(net, tcb, frame, offset, size, fin);
    note_new(net, tcb, (uint32_t)size + fin);
    return true;
}

static NOINLINE size_t output_repairs(struct net *net, struct tcb *tcb, struct frame *frames,
                                      size_t count)
{
    bool has_new = tcb_flight(tcb) < tcb->pushed && room_at_peer(tcb) > 0;
    size_t filled = 0;
    for (struct seq_range repair;
         filled < count && recovery_take_repair(net, tcb, has_new, &repair);) {
        size_t offset = repair.start - tcb->snd_una, end = repair.end - tcb->snd_una;
        bool fin = end > tcb->pushed;
        emit_data(net, tcb, &frames[filled++], offset, end - offset - fin, fin);
    }
    return filled;
}

static NOINLINE size_t output_acks(struct net *net, struct tcb *tcb, struct frame *frames,
                                   size_t count)
{
    size_t filled = 0;
    if (tcb->due & DUE_KNOCK && filled < count) {
        /* An old sequence number draws an ACK, and with it the peer's window. */
        emit_ack(net, tcb, &frames[filled++], tcb->snd_una - 1);
        tcb->due &= (uint8_t)~DUE_KNOCK;
    }
    /* The peer would refuse a sequence number beyond a window that it has shrunk. */
    bool overshot = tcb_flight(tcb) > tcb->snd_wnd + tcb_has_fin(tcb);
    for (; tcb->acks_owed && filled < count; tcb->acks_owed--)
        emit_ack(net, tcb, &frames[filled++],
                 overshot ? tcb->snd_una + tcb->snd_wnd : tcb->snd_nxt);
    return filled;
}

void tcp_choose_mss(struct net *net, struct tcb *tcb)
{
    unsigned mtu = path_mtu(net, tcb->flow.remote), old = tcb->mss;
    if (tcb->recovery)
        mtu = LESSER(mtu, recovery_trial_mtu(tcb));
    tcb->mss = (uint16_t)(LESSER(tcb->peer_mss, tcp_mss_for(tcb->family, mtu)) -
                          (tcb->agreed & HAS_TIMESTAMP ? TIMESTAMP_SIZE : 0));
    tcb->cwnd = GREATER(tcb->cwnd, (uint32_t)tcb->mss);
    if (tcb->mss < old && tcb_flight(tcb) > tcb->mss)
        recovery_on_smaller_mss(net, tcb);
}

static void persist(struct net *net, struct tcb *tcb)
{
    tcb->timeouts = 0;
    tcp_set_deadline(net, tcb, DEADLINE_PERSIST, net->now_us + tcp_timeout_us(tcb, 0));
}

static COLD bool find_route(struct net *net, struct tcb *tcb)
{
    /* It answers the way that its SYN came, so that a flood of them draws no flood of ARP. */
    if (tcb_is_half_open(tcb))
        return true;
    if (!neighbour_resolve(net, tcb->flow.remote, &tcb->next_hop)) {
        list_append(&net->unresolved, &tcb->ready);
        if (tcb->deadline == DEADLINE_NONE)
            persist(net, tcb);
        return false;
    }
    tcb->route_version = net->route_version;
    if (!tcb_is_in_handshake(tcb))
        tcp_choose_mss(net, tcb);
    return true;
}

static NOINLINE size_t output_any(struct net *net, struct tcb *tcb, struct frame *frames,
                                  size_t count)
{
    if (unlikely(tcb->route_version != net->route_version) && !find_route(net, tcb))
        return 0;
    if (unlikely(tcb_is_in_handshake(tcb)))
        return output_syn(net, tcb, frames);

    size_t filled = unlikely(tcb->recovery) ? output_repairs(net, tcb, frames, count) : 0;
    while (filled < count && output_new(net, tcb, &frames[filled]))
        filled++;
    if (unlikely(tcb->deadline <= DEADLINE_KEEPALIVE) && tcb->pushed > 0)
        persist(net, tcb);
    if (unlikely(tcb->acks_owed | tcb->due))
        filled += output_acks(net, tcb, frames + filled, count - filled);
    return filled;
}

/* Nothing is in flight, and all that has been pushed lies together and may go in one segment. */
static ALWAYS_INLINE bool is_as_predicted(const struct net *net, const struct tcb *tcb)
{
    return net->predicts && tcb->family == FAMILY_V4 && tcb_is_untroubled(tcb) &&
           !(tcb->has_duplicate | tcb->due) && tcb->route_version == net->route_version &&
           tcb_flight(tcb) == 0 && tcb->pushed - 1 < tcb->mss && tcb->pushed <= tcb->cwnd &&
           tcb->pushed <= tcb->snd_wnd &&
           tcb->pushed <= (size_t)(tcb->send.head->end - tcb->send.head->start);
}

ALWAYS_INLINE size_t tcp_output(struct net *net, struct tcb *tcb, struct frame *frames,
                                size_t count)
{
    if (unlikely(!is_as_predicted(net, tcb)))
        return output_any(net, tcb, frames, count);
    const struct outgoing out = {.seq = tcb->snd_una,
                                 .window = advertise(tcb),
                                 .flags = TCP_ACK | TCP_PSH,
                                 .has_timestamp = true,
                                 .payload_size = tcb->pushed,
                                 .original = tcb->send.head->start};
    tcb->acks_owed = 0;
    note_new(net, tcb, (uint32_t)out.payload_size);
    copy_bytes(frames->data + sizeof(struct usual_headers), out.original, out.payload_size);
    emit_as(net, tcb, frames, FAMILY_V4, out);
    return 1;
}
