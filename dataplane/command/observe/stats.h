/* What each core counts of each command, and of errors by their code.
 *
 * Reading the clock twice would add a tenth to a GET, so once a command has run a few times only
 * one call in TIMED_ONE_IN is timed, and stands for those since the last. Any call that reports
 * much work is timed as well, from the start of its turn, so the slow log misses nothing that
 * matters. */
#pragma once

#include "dataplane/command/call.h"

enum {
    TIMED_ONE_IN = 64,
    ALWAYS_TIMED_CALLS = 256,
    DURATION_BUCKETS = 32, /* Bucket n counts calls of up to 2^n microseconds. */
};

struct command_stats {
    _Alignas(CACHE_LINE) struct counter calls;
    uint64_t untimed;
    struct counter total_us, rejected, failed;
    struct counter durations[DURATION_BUCKETS];
};

struct command_totals {
    uint64_t calls, total_us, rejected, failed;
    uint64_t durations[DURATION_BUCKETS], timed;
};

void stats_open(struct worker *worker);
void stats_close(struct worker *worker);

/* This core's, and what all share. */
void stats_reset(struct worker *worker);

static inline struct command_stats *stats_of(const struct worker *worker,
                                             const struct command *command)
{
    return &worker->command_stats[command_number(command)];
}

/* Over all cores. */
struct command_totals stats_total(const struct server *server, const struct command *command);

void stats_note_duration(struct command_stats *stats, uint64_t duration_us, uint64_t weight);

/* Counts the error that was last written to `reply`. */
void stats_note_error(struct worker *worker, struct reply *reply);

/* INFO's sections. */
void stats_write_commands(struct worker *worker, struct buffer *out);
void stats_write_latencies(struct worker *worker, struct buffer *out);
void stats_write_errors(struct worker *worker, struct buffer *out);
