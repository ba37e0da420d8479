/* Segment arrival on a connection, in the order of RFC 9293 section 3.10.7.4. */
#include <stdlib.h>

#include "dataplane/net/reassembly.h"
#include "dataplane/net/recovery.h"

enum {
    DUPLICATE_ACKS_OWED_LIMIT = 32,
    /* For each connection. A limit that they shared would tell one peer about another's. */
    CHALLENGES_PER_SECOND = 10,
    CHALLENGE_BURST = 3,
};

/* RFC 7323 section 5.5. */
#define TIMESTAMP_LIFETIME_US (SECOND_US * 24 * 24 * 3600)

COLD void tcp_challenge(struct net *net, struct tcb *tcb)
{
    if (rate_allows(&tcb->challenge_rate, net->now_us, CHALLENGES_PER_SECOND, CHALLENGE_BURST)) {
        NET_COUNT(net, tcp_challenge_acks);
        tcb_owe_ack(net, tcb);
    } else {
        NET_COUNT(net, dropped_challenge_rate);
    }
}

/* Whether any part of the segment, or its place if it is empty, lies within the window. */
static bool is_acceptable(const struct tcb *tcb, const struct segment *segment)
{
    uint32_t size = (uint32_t)segment->payload.size;
    return segment->seq + size - tcb->rcv_nxt <= tcb->rcv_edge - tcb->rcv_nxt + size;
}

/* The peer is repeating itself, so our ACKs may be going astray. */
static COLD void note_repetition(struct tcb *tcb, uint32_t start, uint32_t end)
{
    tcb_note_duplicate(tcb, start, end);
    tcb->route_version = 0;
}

/* An empty segment's answer is limited, or two ends that disagree would answer for ever. */
static COLD void turn_away(struct net *net, struct tcb *tcb, const struct segment *segment)
{
    if (!segment_has_text(segment)) {
        tcp_challenge(net, tcb);
        return;
    }
    uint32_t end = segment->seq + (uint32_t)segment->payload.size + (segment->flags & TCP_FIN);
    if (seq_before(segment->seq, tcb->rcv_nxt) && !seq_after(end, tcb->rcv_nxt))
        note_repetition(tcb, segment->seq, end);
    tcb_owe_ack(net, tcb);
}

static COLD void input_fin_acknowledged(struct tcb *tcb)
{
    queue_clear(&tcb->send);
    tcb->state = tcb->state == TCP_LAST_ACK  ? TCP_CLOSED
                 : tcb->state == TCP_CLOSING ? TCP_TIME_WAIT
                                             : TCP_FIN_WAIT_2;
}

/* False if the rest of the segment is to be ignored. */
static COLD bool input_stray_ack(struct net *net, struct tcb *tcb, const struct segment *segment)
{
    /* RFC 5961 section 5.2: it may be old, but by no more than the peer's window could be. */
    uint32_t largest_window =
        LESSER((uint32_t)UINT16_MAX << tcb->snd_scale, (uint32_t)TCP_CWND_LIMIT);
    if (tcb->snd_una - segment->ack <= largest_window)
        return true;
    tcp_challenge(net, tcb);
    return DROP(net, dropped_bad_ack);
}

static void input_ack(struct net *net, struct tcb *tcb, const struct segment *segment)
{
    uint32_t acked = segment->ack - tcb->snd_una, old_window = tcb->snd_wnd;
    if (acked > 0 || !seq_before(segment->seq, tcb->snd_wl1)) {
        tcb->snd_wnd = (uint32_t)segment->window << tcb->snd_scale;
        tcb->snd_wl1 = segment->seq;
    }
    size_t bytes = LESSER((size_t)acked, tcb->pushed);
    if (acked > 0) {
        queue_drop(&tcb->send, bytes);
        tcb->pushed -= bytes;
        tcb->snd_una = segment->ack;
    }

    bool duplicate = unlikely(!(tcb->agreed & HAS_SACK_PERMITTED)) && acked == 0 &&
                     !segment_has_text(segment) && tcb->snd_wnd == old_window && old_window > 0;
    if (unlikely(tcb->recovery || tcb->probe_in_doubt || segment->options.present & HAS_SACK ||
                 duplicate))
        recovery_on_ack(net, tcb, segment, acked, duplicate);
    else if (acked > 0)
        tcp_progress(net, tcb, acked);

    if (unlikely(!tcb->owned) && acked > 0) {
        orphan_note_progress(net, tcb);
        if (acked > bytes)
            input_fin_acknowledged(tcb);
    }
    if (tcb->pushed > 0)
        tcb_wake(net, tcb);
}

static COLD void input_fin(struct net *net, struct tcb *tcb)
{
    tcb->rcv_nxt++;
    if (seq_before(tcb->rcv_edge, tcb->rcv_nxt))
        tcb->rcv_edge = tcb->rcv_nxt;
    reassembly_clear(net, tcb);
    tcb->state = tcb->state == TCP_ESTABLISHED  ? TCP_CLOSE_WAIT
                 : tcb->state == TCP_FIN_WAIT_1 ? TCP_CLOSING
                                                : TCP_TIME_WAIT;
    tcb_notify(net, tcb);
}

/* Takes bytes that begin at rcv_nxt. */
static ALWAYS_INLINE void deliver(struct net *net, struct tcb *tcb, struct slice bytes, bool fin,
                                  bool lent)
{
    tcb->rcv_nxt += (uint32_t)bytes.size;
    if (likely(bytes.size > 0 && tcb->owned))
        net->hooks->receive(net->context, tcb, bytes, lent);
    if (unlikely(fin))
        input_fin(net, tcb);
}

static NOINLINE void deliver_held(struct net *net, struct tcb *tcb)
{
    for (struct piece *piece; tcb->reassembly && (piece = reassembly_take(net, tcb));) {
        uint32_t old = tcb->rcv_nxt - piece->seq;
        if (old <= piece->size)
            deliver(net, tcb, (struct slice){piece->data + old, piece->size - old},
                    piece->size == 0, false);
        free(piece);
    }
}

/* One ACK answers a whole burst, so losing it would cost the sender a probe or a timeout. A path
 * that has lately lost something gets two, though never more than one for each segment. */
static COLD void owe_acks_warily(struct net *net, struct tcb *tcb)
{
    tcb->wary_segments--;
    tcb->acks_owed += tcb->acks_owed < (tcb->agreed & HAS_SACK_PERMITTED ? 2 : 1);
    tcb_wake(net, tcb);
}

static COLD void input_out_of_order(struct net *net, struct tcb *tcb, uint32_t seq,
                                    struct slice bytes, bool fin)
{
    if (bytes.size > 0 || fin)
        reassembly_hold(net, tcb, seq, bytes, fin);
    /* RFC 5681 section 4.2: without SACK, each gets an ACK of its own for the sender to count. */
    if (!(tcb->agreed & HAS_SACK_PERMITTED))
        tcb->acks_owed += tcb->acks_owed < DUPLICATE_ACKS_OWED_LIMIT;
    tcb->wary_segments = UINT8_MAX;
    owe_acks_warily(net, tcb);
}

/* True if the owner was given bytes. */
static bool input_text(struct net *net, struct tcb *tcb, const struct segment *segment)
{
    if (unlikely(tcb->state != TCP_ESTABLISHED && tcb->state != TCP_FIN_WAIT_1 &&
                 tcb->state != TCP_FIN_WAIT_2)) {
        turn_away(net, tcb, segment);
        return DROP(net, dropped_unexpected);
    }
    struct slice bytes = segment->payload;
    bool fin = segment->flags & TCP_FIN;
    if (unlikely(bytes.size > tcb->rcv_edge - segment->seq)) {
        NET_COUNT(net, dropped_out_of_window);
        bytes.size = tcb->rcv_edge - segment->seq;
        fin = false;
    }
    if (unlikely(segment->seq != tcb->rcv_nxt)) {
        if (seq_after(segment->seq, tcb->rcv_nxt)) {
            input_out_of_order(net, tcb, segment->seq, bytes, fin);
            return false;
        }
        note_repetition(tcb, segment->seq, tcb->rcv_nxt);
        slice_advance(&bytes, tcb->rcv_nxt - segment->seq);
    }

    if (unlikely(tcb->wary_segments))
        owe_acks_warily(net, tcb);
    else
        tcb_owe_ack(net, tcb);
    deliver(net, tcb, bytes, fin, true);
    if (unlikely(tcb->reassembly))
        deliver_held(net, tcb);
    return bytes.size > 0;
}

/* RFC 5961 section 3: only an exact match resets, so that a blind guess can't. */
static COLD void input_reset(struct net *net, struct tcb *tcb, const struct segment *segment)
{
    if (segment->seq == tcb->rcv_nxt) {
        NET_COUNT(net, tcp_resets_received);
        tcb_end(net, tcb);
        return;
    }
    NET_COUNT(net, dropped_unexpected);
    if (segment->seq - tcb->rcv_nxt <= tcb->rcv_edge - tcb->rcv_nxt)
        tcp_challenge(net, tcb);
}

/* The checks that come before anything in the segment is believed. */
static bool admit(struct net *net, struct tcb *tcb, const struct segment *segment)
{
    /* RFC 7323 section 5.3. As Linux does, this lets in a segment that has no timestamp. */
    bool stamped = tcb->agreed & segment->options.present & HAS_TIMESTAMP;
    if (stamped && unlikely(seq_before(segment->options.tsval, tcb->ts_recent)) &&
        net->now_us - tcb->heard_us < TIMESTAMP_LIFETIME_US) {
        turn_away(net, tcb, segment);
        return DROP(net, dropped_old_timestamp);
    }
    if (unlikely(!is_acceptable(tcb, segment))) {
        turn_away(net, tcb, segment);
        return DROP(net, dropped_out_of_window);
    }
    if (unlikely(!(segment->flags & TCP_ACK)))
        return DROP(net, dropped_bad_ack);
    if (unlikely(tcb->state == TCP_SYN_RECEIVED) && !tcp_finish_handshake(net, tcb, segment))
        return false;
    if (unlikely(segment->ack - tcb->snd_una > tcb_flight(tcb)) &&
        !input_stray_ack(net, tcb, segment))
        return false;
    if (stamped && !seq_after(segment->seq, tcb->last_ack_sent))
        tcb->ts_recent = segment->options.tsval;
    tcb->heard_us = net->now_us;
    tcb->unanswered = 0;
    return true;
}

static NOINLINE void input_any(struct net *net, struct tcb *tcb, const struct segment *segment)
{
    if (unlikely(!tcb) && !(tcb = tcp_input_unknown(net, segment)))
        return;
    if (unlikely(tcb->state == TCP_SYN_SENT || segment->flags & (TCP_SYN | TCP_RST))) {
        if (tcb->state == TCP_SYN_SENT)
            tcp_input_syn_sent(net, tcb, segment);
        else if (segment->flags & TCP_RST)
            input_reset(net, tcb, segment);
        else
            tcp_input_repeated_syn(net, tcb, segment);
        return;
    }
    if (!admit(net, tcb, segment))
        return;

    /* RFC 1122 section 4.2.2.13: a peer that writes on must learn that nobody reads. The reset
     * waits until it has all that we sent, so that a last error reaches it. */
    if (unlikely(!tcb->owned) && tcb->state == TCP_FIN_WAIT_2 && segment->payload.size > 0 &&
        seq_after(segment->seq + (uint32_t)segment->payload.size, tcb->rcv_nxt)) {
        tcb_reset(net, tcb);
        return;
    }

    uint32_t snd_una = tcb->snd_una;
    if (likely(segment->ack - snd_una <= tcb_flight(tcb)))
        input_ack(net, tcb, segment);
    if (!(segment_has_text(segment) && input_text(net, tcb, segment)) && tcb->snd_una != snd_una)
        tcb_notify(net, tcb);
    if (unlikely(tcb->state == TCP_TIME_WAIT))
        time_wait_enter(net, tcb);
    else if (unlikely(tcb->state == TCP_CLOSED))
        tcb_end(net, tcb);
}

/* The next bytes, within the window, with an ACK for all that has been pushed. */
static ALWAYS_INLINE bool is_as_predicted(const struct tcb *tcb, const struct segment *segment)
{
    return segment->was_predicted && tcb_is_untroubled(tcb) &&
           !(tcb->probe_in_doubt | tcb->wary_segments) && segment->seq == tcb->rcv_nxt &&
           segment->seq == tcb->last_ack_sent &&
           segment->payload.size - 1 < tcb->rcv_edge - tcb->rcv_nxt &&
           segment->ack == tcb->snd_nxt && tcb->pushed > 0 && tcb->pushed == tcb_flight(tcb) &&
           !seq_before(segment->options.tsval, tcb->ts_recent);
}

ALWAYS_INLINE void tcp_input(struct net *net, const struct segment *segment)
{
    struct tcb *tcb = tcb_table_find_hashed(&net->table, &segment->flow, segment->hash);
    if (unlikely(!tcb || !is_as_predicted(tcb, segment))) {
        input_any(net, tcb, segment);
        return;
    }
    uint32_t acked = tcb_flight(tcb);
    tcb->ts_recent = segment->options.tsval;
    tcb->heard_us = net->now_us;
    tcb->unanswered = 0;
    tcb->snd_wnd = (uint32_t)segment->window << tcb->snd_scale;
    tcb->snd_wl1 = segment->seq;
    queue_drop(&tcb->send, acked);
    tcb->pushed = 0;
    tcb->snd_una = tcb->snd_nxt;
    tcp_progress(net, tcb, acked);
    tcb_owe_ack(net, tcb);
    deliver(net, tcb, segment->payload, false, true);
}
