/* How TCP's files call each other. Private to net/. */
#pragma once

#include "dataplane/net/ip.h"
#include "dataplane/net/tcp.h"
#include "dataplane/net/tcp_options.h"

enum {
    TCP_RECEIVE_WINDOW = 1024 * 1024,
    TCP_RECEIVE_SCALE = 5,
    TCP_CWND_LIMIT = 4 * 1024 * 1024,
    TCP_OUR_OPTIONS = HAS_SCALE | HAS_SACK_PERMITTED | HAS_TIMESTAMP,
    /* A timestamp's tick is about a millisecond. */
    TCP_CLOCK_BITS = 10,
};

/* A received segment, with its fields in host byte order. */
struct segment {
    struct flow flow;
    uint64_t hash; /* The connection table's. */
    uint32_t seq, ack;
    uint16_t window;
    uint8_t flags;
    bool was_predicted; /* Its headers are as prediction.h says. */
    struct tcp_options options;
    struct slice payload;
    const struct frame *frame;
};

static inline bool segment_is_bare_syn(const struct segment *segment)
{
    return (segment->flags & (TCP_SYN | TCP_ACK | TCP_RST | TCP_FIN)) == TCP_SYN;
}

/* Whether it has data or a FIN, which its sender will repeat until they are acknowledged. */
static inline bool segment_has_text(const struct segment *segment)
{
    return segment->payload.size > 0 || segment->flags & TCP_FIN;
}

/* tcp.c: a connection's life. */

/* Where a flow's sequence numbers and timestamps begin, if it opens now. */
struct tcp_origin {
    uint32_t iss, ts_offset;
};
struct tcp_origin tcp_origin(const struct net *net, const struct flow *flow);

struct tcb *tcb_new(struct net *net, const struct flow *flow, enum tcp_state state,
                    struct tcp_origin origin);
/* Enters CLOSED. The owner is told; a connection that has none is freed. */
void tcb_end(struct net *net, struct tcb *tcb);
/* Resets the peer first. */
void tcb_reset(struct net *net, struct tcb *tcb);

static inline void tcb_wake(struct net *net, struct tcb *tcb)
{
    if (!list_is_linked(&tcb->ready))
        list_append(&net->ready, &tcb->ready);
}

static inline void tcb_notify(struct net *net, struct tcb *tcb)
{
    if (tcb->owned)
        net->hooks->notify(net->context, tcb);
}

static inline void tcb_owe_ack(struct net *net, struct tcb *tcb)
{
    tcb->acks_owed |= !tcb->acks_owed;
    tcb_wake(net, tcb);
}

static inline bool tcb_is_in_handshake(const struct tcb *tcb)
{
    return tcb->state == TCP_SYN_SENT || tcb->state == TCP_SYN_RECEIVED;
}

/* A peer that may not exist asked for it. */
static inline bool tcb_is_half_open(const struct tcb *tcb)
{
    return tcb->state == TCP_SYN_RECEIVED && !tcb->is_active;
}

/* Whether a FIN follows the send queue, and is not yet acknowledged. */
static inline bool tcb_has_fin(const struct tcb *tcb)
{
    return tcb->state >= TCP_FIN_WAIT_1 && tcb->state <= TCP_LAST_ACK;
}

/* What header prediction needs of a connection, in either direction. */
static inline bool tcb_is_untroubled(const struct tcb *tcb)
{
    return tcb->state == TCP_ESTABLISHED && tcb->agreed & HAS_TIMESTAMP &&
           !((uintptr_t)tcb->recovery | (uintptr_t)tcb->reassembly);
}

static inline uint32_t tcb_flight(const struct tcb *tcb)
{
    return tcb->snd_nxt - tcb->snd_una;
}

static inline uint32_t tcp_clock(const struct net *net, uint32_t ts_offset)
{
    return (uint32_t)(net->now_us >> TCP_CLOCK_BITS) + ts_offset;
}

/* What a packet of `mtu` bytes has left after the plain headers. */
static inline uint16_t tcp_mss_for(enum ip_family family, unsigned mtu)
{
    return (uint16_t)(mtu - ip_header_size(family) - sizeof(struct tcp_header));
}

/* tcp_input.c */
void tcp_input(struct net *net, const struct segment *segment);
/* RFC 5961 section 7: owes an ACK, unless one was lately sent for the same kind of reason. */
void tcp_challenge(struct net *net, struct tcb *tcb);

/* tcp_handshake.c */
/* For a segment that matches no connection. If it completes one from a cookie, that is returned, in
 * SYN-RECEIVED. */
struct tcb *tcp_input_unknown(struct net *net, const struct segment *segment);
void tcp_input_syn_sent(struct net *net, struct tcb *tcb, const struct segment *segment);
void tcp_input_repeated_syn(struct net *net, struct tcb *tcb, const struct segment *segment);
/* For an ACK in SYN-RECEIVED. False if it isn't the right one. */
bool tcp_finish_handshake(struct net *net, struct tcb *tcb, const struct segment *segment);

/* syn_cookie.c */
/* The initial sequence number that stands for a SYN with these options, among them an MSS. */
uint32_t syn_cookie_make(struct net *net, const struct segment *syn,
                         const struct tcp_options *options);
/* If the segment acknowledges a recent cookie, gives the options of its SYN. */
bool syn_cookie_check(const struct net *net, const struct segment *ack,
                      struct tcp_options *options);

/* time_wait.c */
/* Frees the connection, and keeps what TIME-WAIT needs of it. */
void time_wait_enter(struct net *net, struct tcb *tcb);
bool time_wait_holds(struct net *net, const struct flow *flow);
/* False if the flow isn't in TIME-WAIT, or the segment is a SYN that has ended that. Then `iss` is
 * moved past the old connection's numbers. */
bool time_wait_input(struct net *net, const struct segment *segment, uint32_t *iss);

/* orphan.c: connections that their owner has closed. */
/* May reset other orphans, to keep within the limits. */
void orphan_adopt(struct net *net, struct tcb *tcb);
void orphan_note_progress(struct net *net, struct tcb *tcb);
void orphan_forget(struct net *net, struct tcb *tcb);
/* Resets those that have made no progress for too long. Returns when it is next due. */
uint64_t orphan_expire(struct net *net);

/* tcp_output.c */
/* Fills frames for one connection. Fewer than `count` means that it has no more for now. */
size_t tcp_output(struct net *net, struct tcb *tcb, struct frame *frames, size_t count);
/* The window that could be advertised now, were there no earlier promise. */
uint32_t tcp_free_window(const struct tcb *tcb);
/* From the peer's MSS and the path's MTU. */
void tcp_choose_mss(struct net *net, struct tcb *tcb);

/* tcp_timer.c */
enum {
    TCP_FIRST_RTO_US = 1000 * 1000,
    TCP_LONGEST_RTO_US = 60 * 1000 * 1000,
    TCP_SHORTEST_RTO_US = 200 * 1000,
};
void tcp_timer_fired(struct net *net, struct tcb *tcb);
/* Has the timer fire by the time that the peer will have been silent for too long. */
void tcp_arm_keepalive(struct net *net, struct tcb *tcb);

static inline void tcp_set_deadline(struct net *net, struct tcb *tcb, enum tcp_deadline deadline,
                                    uint64_t due_us)
{
    tcb->deadline = (uint8_t)deadline;
    tcb->deadline_us = due_us;
    wheel_arm_by(&net->wheel, &tcb->timer, due_us);
}

/* RFC 6298 section 5.5: the timeout doubles with each failure. */
static inline uint64_t tcp_timeout_us(const struct tcb *tcb, unsigned doublings)
{
    return LESSER((uint64_t)tcb->rto_us << doublings, (uint64_t)TCP_LONGEST_RTO_US);
}

/* RFC 8985 section 7.2. A lone segment's ACK may be delayed, by 40 ms on Linux. The RFC allows for
 * 200 ms; a peer that takes so long costs one needless segment. */
static inline uint64_t tcp_probe_delay_us(const struct tcb *tcb)
{
    return 2 * (uint64_t)tcb->srtt_us + (tcb_flight(tcb) <= tcb->mss ? 50 * 1000 : 2 * 1000);
}

static inline bool tcp_can_probe(const struct tcb *tcb)
{
    return tcb->agreed & HAS_SACK_PERMITTED && tcb->srtt_us > 0;
}

/* Starts the clock on what is in flight, none of it in doubt. */
static inline void tcp_await_ack(struct net *net, struct tcb *tcb)
{
    uint64_t probe_us = tcp_probe_delay_us(tcb);
    if (likely(tcp_can_probe(tcb) && probe_us < tcb->rto_us))
        tcp_set_deadline(net, tcb, DEADLINE_PROBE, net->now_us + probe_us);
    else
        tcp_set_deadline(net, tcb, DEADLINE_RETRANSMIT,
                         net->now_us + tcp_timeout_us(tcb, tcb->backoff));
}

/* The timed segment has arrived. RFC 6298 section 2, with a floor that suits a data centre better
 * than its one second. */
static ALWAYS_INLINE void tcp_sample_rtt(const struct net *net, struct tcb *tcb)
{
    uint32_t sample =
        LESSER((uint32_t)net->now_us - tcb->timed_at_us, (uint32_t)TCP_LONGEST_RTO_US) + 1;
    if (unlikely(tcb->srtt_us == 0)) {
        tcb->srtt_us = tcb->min_rtt_us = sample;
        tcb->rttvar_us = sample / 2;
    } else {
        uint32_t error = GREATER(tcb->srtt_us, sample) - LESSER(tcb->srtt_us, sample);
        tcb->rttvar_us = (3 * tcb->rttvar_us + error) / 4;
        tcb->srtt_us = (7 * tcb->srtt_us + sample) / 8;
        tcb->min_rtt_us = LESSER(tcb->min_rtt_us, sample);
    }
    tcb->rto_us = tcb->srtt_us + GREATER(4 * tcb->rttvar_us, (uint32_t)TCP_SHORTEST_RTO_US);
    tcb->timing = false;
    tcb->backoff = 0;
}

/* congestion.c: CUBIC. */
void congestion_start(struct tcb *tcb);
void congestion_grow(struct tcb *tcb, uint32_t acked);
void congestion_on_loss(struct tcb *tcb);
/* After congestion_on_loss(), for the same loss or an earlier one. */
void congestion_on_timeout(struct tcb *tcb);

/* snd_una has already advanced by `acked`. */
static inline void congestion_on_ack(struct tcb *tcb, uint32_t acked)
{
    /* RFC 9438 section 5.8: a window that the sender didn't fill has proved nothing. */
    if (unlikely(2 * (tcb_flight(tcb) + acked) >= tcb->cwnd))
        congestion_grow(tcb, acked);
}

/* Takes an ACK of `acked` more bytes while nothing is in doubt. snd_una has already advanced. */
static ALWAYS_INLINE void tcp_progress(struct net *net, struct tcb *tcb, uint32_t acked)
{
    if (tcb->timing && !seq_before(tcb->snd_una, tcb->timed_seq))
        tcp_sample_rtt(net, tcb);
    congestion_on_ack(tcb, acked);
    if (likely(tcb_flight(tcb) == 0))
        tcb->deadline = DEADLINE_NONE;
    else
        tcp_await_ack(net, tcb);
}
