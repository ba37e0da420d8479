/* What has become of each byte in flight. It keeps spans of bytes with one fate, not segments, so
 * its size follows the number of holes, and segmentation offload needs nothing special.
 *
 * RACK needs the order in which bytes were sent. Within a round they go in sequence, and a new
 * round begins whenever the sender steps back, so (round, sequence number) gives that order
 * exactly. The reordering window runs from when a span is seen to have been overtaken, which is
 * never sooner than RFC 8985's reckoning from its send time. So a board can be opened at the first
 * sign of loss, with no record of what went before. */
#pragma once

#include "base/counter.h"
#include "dataplane/net/sequence.h"

/* At the limit, neighbouring spans are joined and the worse fate kept. */
enum { SCOREBOARD_SPAN_LIMIT = 256 };

struct scoreboard {
    struct span *spans; /* In sequence, with no gaps. */
    unsigned count, capacity;
    uint32_t sacked, lost; /* Bytes. */
    bool in_doubt;         /* Not everything is in flight for the first time. */
    uint32_t round, round_end;
    uint32_t rack_round, rack_end; /* The last sent of what has arrived. */
    uint32_t highest;              /* The end of the highest that has. */
    struct counter *coarsenings;
};

/* What one ACK reports. Times are the clock's low 32 bits. */
struct delivery {
    uint32_t now_us, min_rtt_us;
    uint32_t echo_age_us; /* What it acknowledges was sent at least so long ago. */
    uint32_t highest;     /* The board's, before this ACK. */

    /* Results. */
    bool any;
    bool acked_resent; /* The cumulative ACK covered a retransmission. */
    bool reordered;
};

void scoreboard_open(struct scoreboard *board, struct seq_range flight,
                     struct counter *coarsenings);
void scoreboard_close(struct scoreboard *board);

/* For new data. Every other range must lie within the board, and not be empty. */
void scoreboard_append(struct scoreboard *board, struct seq_range sent, uint32_t now_us);
void scoreboard_resend(struct scoreboard *board, struct seq_range sent, uint32_t now_us);

void scoreboard_ack(struct scoreboard *board, uint32_t ack, struct delivery *delivery);
void scoreboard_sack(struct scoreboard *board, struct seq_range block, struct delivery *delivery);

/* Marks what has been overtaken for `window_us`. Returns how soon more will have been, or zero. */
uint32_t scoreboard_find_losses(struct scoreboard *board, uint32_t now_us, uint32_t window_us);

void scoreboard_lose(struct scoreboard *board, struct seq_range range);
void scoreboard_lose_all(struct scoreboard *board, bool even_sacked);

/* What was taken for lost is in flight after all. */
void scoreboard_reprieve(struct scoreboard *board);

/* Up to `size` bytes: the lowest that are lost, and the highest not known to have arrived. */
bool scoreboard_first_lost(const struct scoreboard *board, uint32_t size, struct seq_range *range);
struct seq_range scoreboard_tail(const struct scoreboard *board, uint32_t size);
