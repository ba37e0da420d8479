/* A connection's state, in RFC 9293's names. Outside net/, touch only `owner` and `flow`. What only
 * loss needs is allocated when there is some. */
#pragma once

#include "base/queue.h"
#include "dataplane/net/net.h"
#include "dataplane/net/rate.h"
#include "dataplane/net/sequence.h"
#include "dataplane/net/wheel.h"

enum tcp_state {
    TCP_CLOSED,
    TCP_SYN_SENT,
    TCP_SYN_RECEIVED,
    TCP_ESTABLISHED,
    TCP_CLOSE_WAIT,
    TCP_FIN_WAIT_1,
    TCP_CLOSING,
    TCP_LAST_ACK,
    TCP_FIN_WAIT_2,
    TCP_TIME_WAIT, /* Only until the segment that led here has been dealt with: see time_wait.c. */
};

/* What a connection's one deadline is for. */
enum tcp_deadline {
    DEADLINE_NONE,
    DEADLINE_KEEPALIVE,
    DEADLINE_PERSIST,
    DEADLINE_PROBE,
    DEADLINE_REORDER,
    DEADLINE_RETRANSMIT,
};

/* What the next output must send, whatever the windows say. */
enum tcp_due {
    DUE_SYN = 1 << 0,
    DUE_KNOCK = 1 << 1, /* An empty segment that draws an ACK: for persist and keepalive. */
    DUE_PROBE = 1 << 2,
    DUE_REPAIR = 1 << 3,
};

/* CUBIC's variables, apart from the window. */
struct cubic {
    uint32_t ssthresh, w_max;
    double w_est;
    double elapsed_s; /* t - K */
};

struct tcb {
    struct tcb *next_in_table;
    struct flow flow;
    uint32_t snd_una;
    uint32_t snd_nxt; /* It never goes back: the scoreboard says what to send again. */
    uint32_t snd_wnd, snd_wl1;
    uint32_t rcv_nxt;
    uint32_t rcv_edge; /* The right edge of the window last advertised, which never recedes. */
    uint32_t ts_recent;
    uint8_t state;
    uint8_t snd_scale, rcv_scale;
    bool owned; /* The owner has it, and hears of it. */

    void *owner;
    struct queue send; /* From snd_una on. */
    size_t pushed;     /* How much of it may go. */
    uint32_t backlog;
    uint16_t mss; /* The most data in a segment, once the path and the timestamp are allowed for. */
    uint8_t acks_owed;
    uint8_t agreed; /* enum tcp_option_bit: what both SYNs had. */

    struct list ready; /* On the stack's list while it may have something to send. */
    struct mac next_hop;
    uint8_t family;
    uint8_t due;
    /* The stack's, when `next_hop` and `mss` were set. Zero to look again. */
    uint32_t route_version;
    uint32_t cwnd;
    uint32_t ts_offset, last_ack_sent;
    uint64_t heard_us;
    struct recovery *recovery;     /* NULL while nothing sent is in doubt. */
    struct reassembly *reassembly; /* NULL while nothing received is out of order. */

    uint32_t srtt_us, rttvar_us, rto_us, min_rtt_us;
    uint32_t timed_seq, timed_at_us;
    bool timing;
    uint8_t deadline;
    uint8_t backoff;     /* Doublings of the RTO, which last until it is known to be long enough. */
    uint8_t timeouts;    /* Since the last progress. */
    uint8_t unanswered;  /* Timeouts since the peer was last heard. */
    bool probe_in_doubt; /* A probe was a retransmission, and may have repaired a loss. */
    bool has_duplicate;  /* There is one to report by D-SACK. */
    /* For so many more, ACKs are sent twice, since the path is losing some. */
    uint8_t wary_segments;
    uint64_t deadline_us;
    struct timer timer;

    /* Requests and replies that lose nothing touch none of the rest. */
    struct cubic cubic;
    struct orphan *orphan; /* Set by tcp_close(). */
    uint32_t probe_end;
    uint32_t retransmissions;
    struct seq_range duplicate;
    uint16_t peer_mss;
    bool is_active; /* This end opened it. */
    /* RACK's window in quarters of a round trip; zero if none was seen. */
    uint8_t reorder_quarters;
    uint8_t reorder_life; /* Recoveries until that is forgotten. */
    struct rate challenge_rate;
};

enum { TCB_BUSY_SIZE = offsetof(struct tcb, cubic) };
_Static_assert(TCB_BUSY_SIZE == 4 * CACHE_LINE && sizeof(struct tcb) <= 5 * CACHE_LINE,
               "a connection's size counts toward the 1 KB that an idle one may cost");

static ALWAYS_INLINE void prefetch_lines(const void *start, size_t count)
{
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++)
        prefetch(
            (const void *)((uintptr_t)start + i * CACHE_LINE)); // NOLINT(performance-no-int-to-ptr)
}

/* It may be NULL. */
static ALWAYS_INLINE void tcb_prefetch(const struct tcb *tcb)
{
    prefetch_lines(tcb, TCB_BUSY_SIZE / CACHE_LINE);
}

/* What a request and its reply go on to touch: the start of its owner, and of its send queue. */
static ALWAYS_INLINE void tcb_prefetch_beyond(const struct tcb *tcb)
{
    prefetch_lines(tcb->owner, 4);
    prefetch_lines(tcb->send.head, 2);
}
