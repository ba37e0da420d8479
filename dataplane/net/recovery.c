#include "dataplane/net/recovery.h"

#include "base/allocate.h"
#include "dataplane/net/scoreboard.h"

enum {
    DUPLICATE_THRESHOLD = 3,
    PROBE_LIMIT = 3,
    /* RFC 8985 section 6.2, step 4. */
    REORDER_LIFE = 16,
};

/* One reduction of the congestion window, which lasts until all that was then in flight arrives. */
enum episode {
    EPISODE_NONE,
    EPISODE_FAST,
    EPISODE_TIMEOUT,
};

struct recovery {
    struct scoreboard board;
    struct tcb *tcb;
    struct list hurried;
    uint64_t timeout_us;
    unsigned probes; /* Since the last progress. A timeout uses up the rest. */
    /* Without SACK: each stands for a segment that has left the network. */
    uint32_t duplicate_acks;

    enum episode episode;
    uint32_t recover;
    uint64_t began_us;
    bool can_undo;
    uint32_t prior_cwnd;
    struct cubic prior_cubic;

    unsigned trial_mtu;
    bool on_trial; /* Nothing has been acknowledged since that was lowered. */
};

static bool has_sack(const struct tcb *tcb)
{
    return tcb->agreed & HAS_SACK_PERMITTED;
}

static void restart_timeout(const struct net *net, struct tcb *tcb)
{
    tcb->recovery->timeout_us = net->now_us + tcp_timeout_us(tcb, tcb->backoff);
}

static struct recovery *open_recovery(struct net *net, struct tcb *tcb)
{
    if (tcb->recovery)
        return tcb->recovery;
    tcb->recovery = allocate(sizeof *tcb->recovery);
    *tcb->recovery = (struct recovery){.tcb = tcb, .trial_mtu = FRAME_LARGEST_MTU};
    scoreboard_open(&tcb->recovery->board, (struct seq_range){tcb->snd_una, tcb->snd_nxt},
                    &net->counters->tcp_scoreboards_coarsened);
    restart_timeout(net, tcb);
    return tcb->recovery;
}

void recovery_close(struct tcb *tcb)
{
    struct recovery *recovery = tcb->recovery;
    if (!recovery)
        return;
    if (recovery->trial_mtu != FRAME_LARGEST_MTU)
        tcb->route_version = 0;
    list_remove(&recovery->hurried);
    scoreboard_close(&recovery->board);
    free(recovery);
    tcb->recovery = NULL;
    tcb->due &= (uint8_t) ~(DUE_PROBE | DUE_REPAIR);
}

static void begin_episode(const struct net *net, struct tcb *tcb, enum episode episode)
{
    struct recovery *recovery = tcb->recovery;
    if (recovery->episode == EPISODE_NONE) {
        recovery->began_us = net->now_us;
        recovery->can_undo = true;
        recovery->prior_cwnd = tcb->cwnd;
        recovery->prior_cubic = tcb->cubic;
        congestion_on_loss(tcb);
        if (tcb->reorder_life > 0 && --tcb->reorder_life == 0)
            tcb->reorder_quarters = 0;
    }
    recovery->episode = episode;
    recovery->recover = tcb->snd_nxt;
    tcb->probe_in_doubt = false;
    tcb->due |= DUE_REPAIR;
}

static void begin_fast_recovery(struct net *net, struct tcb *tcb)
{
    if (tcb->recovery->episode != EPISODE_NONE)
        return;
    NET_COUNT(net, tcp_recoveries);
    begin_episode(net, tcb, EPISODE_FAST);
}

/* RFC 8985 section 6.2, step 4. */
static uint32_t reorder_window_us(const struct tcb *tcb)
{
    const struct recovery *recovery = tcb->recovery;
    if (tcb->reorder_quarters == 0 &&
        (recovery->episode != EPISODE_NONE ||
         recovery->board.sacked >= (uint32_t)DUPLICATE_THRESHOLD * tcb->mss))
        return 0;
    return (uint32_t)LESSER((uint64_t)GREATER(tcb->reorder_quarters, 1) * tcb->min_rtt_us / 4,
                            tcb->srtt_us);
}

static void set_next_deadline(struct net *net, struct tcb *tcb, uint32_t reorder_wait_us)
{
    struct recovery *recovery = tcb->recovery;
    /* Unlike RFC 8985, this probes during recovery too, and again at doubling intervals, as QUIC
     * does. Where a timeout is a thousand round trips, one lost probe shouldn't cost one. */
    uint64_t probe_us = recovery->probes < PROBE_LIMIT && tcp_can_probe(tcb)
                            ? net->now_us + (tcp_probe_delay_us(tcb) << recovery->probes)
                            : NEVER;
    uint64_t reorder_us = reorder_wait_us ? net->now_us + reorder_wait_us : NEVER;
    if (reorder_us < recovery->timeout_us) {
        tcp_set_deadline(net, tcb, DEADLINE_REORDER, reorder_us);
        if (reorder_wait_us < WHEEL_TICK_US) {
            list_remove(&recovery->hurried);
            list_append(&net->hurried, &recovery->hurried);
            net_plan_chores(net, reorder_us);
        }
    } else if (probe_us < recovery->timeout_us) {
        tcp_set_deadline(net, tcb, DEADLINE_PROBE, probe_us);
    } else {
        tcp_set_deadline(net, tcb, DEADLINE_RETRANSMIT, recovery->timeout_us);
    }
}

static void find_losses(struct net *net, struct tcb *tcb)
{
    struct scoreboard *board = &tcb->recovery->board;
    uint32_t lost = board->lost;
    uint32_t wait_us =
        has_sack(tcb) ? scoreboard_find_losses(board, (uint32_t)net->now_us, reorder_window_us(tcb))
                      : 0;
    if (board->lost > lost)
        begin_fast_recovery(net, tcb);
    set_next_deadline(net, tcb, wait_us);
    tcb_wake(net, tcb);
}

/* RFC 2883 section 5. */
static bool reports_duplicate(const struct segment *segment)
{
    struct seq_range first = tcp_options_sack(&segment->options, 0);
    if (seq_before(first.start, segment->ack))
        return true;
    if (segment->options.sack_count < 2)
        return false;
    struct seq_range second = tcp_options_sack(&segment->options, 1);
    return !seq_before(first.start, second.start) && !seq_after(first.end, second.end);
}

static void note_reordering(struct tcb *tcb, bool widen)
{
    /* At most one step for each recovery, which is about one for each round trip. */
    if (tcb->reorder_quarters == 0 ||
        (widen && tcb->reorder_life < REORDER_LIFE && tcb->reorder_quarters < UINT8_MAX))
        tcb->reorder_quarters++;
    tcb->reorder_life = REORDER_LIFE;
}

/* RFC 8985 section 7.4.2: a probe that arrived once, and not twice, repaired a loss. */
static void judge_probe(struct net *net, struct tcb *tcb, bool arrived_twice)
{
    if (arrived_twice) {
        tcb->probe_in_doubt = false;
    } else if (seq_after(tcb->snd_una, tcb->probe_end)) {
        tcb->probe_in_doubt = false;
        NET_COUNT(net, tcp_recoveries);
        congestion_on_loss(tcb);
    }
}

/* The least time ago that the segment which drew this ACK can have been sent. Zero if unknown. */
static uint32_t echo_age_us(const struct net *net, const struct tcb *tcb,
                            const struct segment *segment)
{
    if (!(tcb->agreed & segment->options.present & HAS_TIMESTAMP))
        return 0;
    uint32_t ticks = tcp_clock(net, tcb->ts_offset) - segment->options.tsecr;
    return ticks == 0 || ticks > UINT32_MAX >> TCP_CLOCK_BITS ? 0 : (ticks - 1) << TCP_CLOCK_BITS;
}

static struct delivery take_delivery(struct net *net, struct tcb *tcb,
                                     const struct segment *segment, unsigned first_block,
                                     unsigned block_count)
{
    struct scoreboard *board = &tcb->recovery->board;
    struct delivery delivery = {.now_us = (uint32_t)net->now_us,
                                .min_rtt_us = tcb->min_rtt_us,
                                .echo_age_us = echo_age_us(net, tcb, segment),
                                .highest = board->highest};
    scoreboard_ack(board, tcb->snd_una, &delivery);
    if (tcb->timing && !seq_before(tcb->snd_una, tcb->timed_seq)) {
        /* If it waited behind a hole, its time says nothing of the path. */
        if (!delivery.acked_resent)
            tcp_sample_rtt(net, tcb);
        tcb->timing = false;
    }
    for (unsigned i = first_block; i < block_count; i++) {
        struct seq_range block = tcp_options_sack(&segment->options, i);
        uint32_t start = block.start - tcb->snd_una, end = block.end - tcb->snd_una;
        if (start == 0 || start >= end || end > tcb_flight(tcb))
            continue;
        scoreboard_sack(board, block, &delivery);
        if (tcb->timing && seq_after(tcb->timed_seq, block.start) &&
            !seq_after(tcb->timed_seq, block.end))
            tcp_sample_rtt(net, tcb);
    }
    if (delivery.reordered)
        note_reordering(tcb, false);
    return delivery;
}

/* The first ACK of a retransmission shows, by its timestamp, which copy arrived (RFC 3522). */
static void judge_episode(struct net *net, struct tcb *tcb, const struct delivery *delivery)
{
    struct recovery *recovery = tcb->recovery;
    if (recovery->can_undo && recovery->episode != EPISODE_NONE &&
        delivery->echo_age_us > net->now_us - recovery->began_us) {
        NET_COUNT(net, tcp_recoveries_undone);
        tcb->cwnd = recovery->prior_cwnd;
        tcb->cubic = recovery->prior_cubic;
        recovery->episode = EPISODE_NONE;
        recovery->duplicate_acks = 0;
        scoreboard_reprieve(&recovery->board);
    } else {
        /* Karn's rule keeps the doubled timeout only while it might have been too short. */
        if (tcb->agreed & HAS_TIMESTAMP || recovery->on_trial)
            tcb->backoff = 0;
        if (recovery->on_trial)
            path_suspect(net, tcb->flow.remote, recovery->trial_mtu, recovery->began_us);
    }
    recovery->can_undo = recovery->on_trial = false;
}

static void lose_first_segment(struct tcb *tcb)
{
    uint32_t size = LESSER(tcb_flight(tcb), (uint32_t)tcb->mss);
    scoreboard_lose(&tcb->recovery->board, (struct seq_range){tcb->snd_una, tcb->snd_una + size});
    tcb->due |= DUE_REPAIR;
}

/* RFC 6582. Limited transmit (RFC 3042) follows from recovery_room(). */
static void follow_new_reno(struct net *net, struct tcb *tcb, uint32_t acked, bool duplicate)
{
    struct recovery *recovery = tcb->recovery;
    if (acked > 0 && recovery->episode == EPISODE_FAST) {
        recovery->duplicate_acks -= LESSER((acked - 1) / tcb->mss, recovery->duplicate_acks);
        lose_first_segment(tcb);
    } else if (acked > 0) {
        recovery->duplicate_acks = 0;
    } else if (duplicate && recovery->episode != EPISODE_TIMEOUT &&
               recovery->duplicate_acks < DUPLICATE_THRESHOLD + tcb_flight(tcb) / tcb->mss &&
               ++recovery->duplicate_acks == DUPLICATE_THRESHOLD &&
               recovery->episode == EPISODE_NONE) {
        begin_fast_recovery(net, tcb);
        lose_first_segment(tcb);
    }
}

static void advance_episode(struct net *net, struct tcb *tcb, uint32_t acked,
                            const struct delivery *delivery)
{
    struct recovery *recovery = tcb->recovery;
    if (delivery->acked_resent)
        judge_episode(net, tcb, delivery);
    if (recovery->episode != EPISODE_FAST)
        congestion_on_ack(tcb, acked);
    if (!seq_before(tcb->snd_una, recovery->recover))
        recovery->episode = EPISODE_NONE;
    tcb->timeouts = 0;
    restart_timeout(net, tcb);
}

void recovery_on_ack(struct net *net, struct tcb *tcb, const struct segment *segment,
                     uint32_t acked, bool duplicate)
{
    unsigned block_count =
        has_sack(tcb) && segment->options.present & HAS_SACK ? segment->options.sack_count : 0;
    bool arrived_twice = block_count > 0 && reports_duplicate(segment);
    if (tcb->probe_in_doubt)
        judge_probe(net, tcb, arrived_twice);
    else if (arrived_twice)
        note_reordering(tcb, true);
    if (!tcb->recovery && (tcb_flight(tcb) == 0 || (block_count == arrived_twice && !duplicate))) {
        if (acked > 0)
            tcp_progress(net, tcb, acked);
        return;
    }

    struct recovery *recovery = open_recovery(net, tcb);
    struct delivery delivery = take_delivery(net, tcb, segment, arrived_twice, block_count);
    if (acked > 0)
        advance_episode(net, tcb, acked, &delivery);
    if (!has_sack(tcb))
        follow_new_reno(net, tcb, acked, duplicate);
    if (acked > 0 && recovery->episode == EPISODE_NONE && !recovery->board.in_doubt) {
        recovery_close(tcb);
        tcp_progress(net, tcb, 0);
    } else if (acked > 0 || delivery.any) {
        recovery->probes = 0;
        tcb->due &= (uint8_t)~DUE_PROBE;
        find_losses(net, tcb);
    }
}

void recovery_on_probe_time(struct net *net, struct tcb *tcb)
{
    NET_COUNT(net, tcp_tail_probes);
    open_recovery(net, tcb)->probes++;
    tcb->due |= DUE_PROBE;
    tcb->timing = false;
    set_next_deadline(net, tcb, 0);
}

void recovery_on_reorder_time(struct net *net, struct tcb *tcb)
{
    find_losses(net, tcb);
}

uint64_t recovery_hurry(struct net *net)
{
    struct list waiting;
    list_init(&waiting);
    list_splice(&waiting, &net->hurried);
    uint64_t next_us = NEVER;
    LIST_EACH (node, &waiting) {
        struct tcb *tcb = CONTAINER_OF(node, struct recovery, hurried)->tcb;
        list_remove(node);
        if (tcb->deadline != DEADLINE_REORDER)
            continue;
        if (tcb->deadline_us <= net->now_us) {
            find_losses(net, tcb);
        } else {
            list_append(&net->hurried, node);
            next_us = LESSER(next_us, tcb->deadline_us);
        }
    }
    return next_us;
}

/* RFC 4821 section 7.7: repeated timeouts may mean a path that drops large packets in silence. */
static void try_smaller_packets(struct tcb *tcb)
{
    unsigned mtu = tcb->timeouts >= 5   ? ip_smallest_mtu(tcb->family)
                   : tcb->timeouts >= 3 ? IPV6_SMALLEST_MTU
                   : tcb->timeouts >= 2 ? FRAME_MTU
                                        : FRAME_LARGEST_MTU;
    uint32_t size = LESSER(tcb_flight(tcb), (uint32_t)tcb->mss) +
                    (tcb->agreed & HAS_TIMESTAMP ? TIMESTAMP_SIZE : 0);
    if (size > tcp_mss_for(tcb->family, mtu) && tcb->snd_wnd > 0) {
        tcb->recovery->trial_mtu = mtu;
        tcb->recovery->on_trial = true;
        /* A different packet is a first attempt, of a kind. */
        tcb->backoff = LESSER(tcb->backoff, (uint8_t)1);
    }
}

void recovery_on_timeout(struct net *net, struct tcb *tcb)
{
    NET_COUNT(net, tcp_retransmission_timeouts);
    struct recovery *recovery = open_recovery(net, tcb);
    begin_episode(net, tcb, EPISODE_TIMEOUT);
    congestion_on_timeout(tcb);
    /* RFC 2018 section 8: the peer may have discarded what it once reported. */
    scoreboard_lose_all(&recovery->board, tcb->timeouts > 1);
    recovery->duplicate_acks = 0;
    recovery->probes = PROBE_LIMIT;
    try_smaller_packets(tcb);
    restart_timeout(net, tcb);
    set_next_deadline(net, tcb, 0);
}

void recovery_on_smaller_mss(struct net *net, struct tcb *tcb)
{
    scoreboard_lose_all(&open_recovery(net, tcb)->board, false);
    tcb->timing = false;
}

unsigned recovery_trial_mtu(const struct tcb *tcb)
{
    return tcb->recovery->trial_mtu;
}

/* RFC 6675's cwnd - pipe. */
static uint32_t room_in_network(const struct tcb *tcb)
{
    const struct recovery *recovery = tcb->recovery;
    uint32_t pipe = tcb_flight(tcb) - recovery->board.sacked - recovery->board.lost;
    pipe -= LESSER(recovery->duplicate_acks * tcb->mss, pipe);
    return tcb->cwnd - LESSER(pipe, tcb->cwnd);
}

uint32_t recovery_room(const struct tcb *tcb)
{
    return tcb->recovery->board.lost > 0 ? 0 : room_in_network(tcb);
}

bool recovery_take_repair(struct net *net, struct tcb *tcb, bool has_new, struct seq_range *repair)
{
    struct recovery *recovery = tcb->recovery;
    if (scoreboard_first_lost(&recovery->board, tcb->mss, repair)) {
        if (!(tcb->due & (DUE_PROBE | DUE_REPAIR)) &&
            room_in_network(tcb) < repair->end - repair->start)
            return false;
    } else if (tcb->due & DUE_PROBE && !has_new) {
        /* RFC 8985 section 7.3. */
        *repair = scoreboard_tail(&recovery->board, tcb->mss);
        tcb->probe_in_doubt = recovery->episode == EPISODE_NONE;
        tcb->probe_end = tcb->snd_nxt;
    } else {
        tcb->due &= (uint8_t)~DUE_REPAIR;
        return false;
    }
    tcb->due &= (uint8_t) ~(DUE_PROBE | DUE_REPAIR);
    scoreboard_resend(&recovery->board, *repair, (uint32_t)net->now_us);
    /* Karn: its ACK could be for either copy. */
    if (seq_after(tcb->timed_seq, repair->start) && !seq_after(tcb->timed_seq, repair->end))
        tcb->timing = false;
    NET_COUNT(net, tcp_retransmitted);
    tcb->retransmissions++;
    return true;
}

void recovery_note_new(struct net *net, struct tcb *tcb, struct seq_range sent)
{
    scoreboard_append(&tcb->recovery->board, sent, (uint32_t)net->now_us);
    tcb->due &= (uint8_t)~DUE_PROBE;
}
