/* Running a handler under observation: statistics, SLOWLOG, LATENCY, MONITOR and tracking. */
#pragma once

#include "dataplane/command/observe/stats.h"

/* Below this threshold the slow log asks for more than sampling gives, and every call is timed. */
enum { EXACT_TIMING_BELOW_US = 1000 };

/* Whether the command's next call is to be timed, however little work it reports. */
static inline bool observe_picks(const struct worker *worker, const struct command_stats *stats)
{
    return stats->untimed >= TIMED_ONE_IN - 1 || counter_get(&stats->calls) < ALWAYS_TIMED_CALLS ||
           (uint64_t)worker->settings.slowlog_log_slower_than_us < EXACT_TIMING_BELOW_US;
}

static inline uint64_t observe_clock_us(const struct worker *worker)
{
    const struct platform *platform = &worker->server->platform;
    return platform->monotonic_us(platform->context);
}

/* Ends the timing of the call's current command. */
void observe_duration(struct call *call, struct command_stats *stats, uint64_t began_us,
                      bool was_picked);

static inline bool observe_is_monitored(const struct worker *worker)
{
    return unlikely(atomic_load_explicit(&worker->server->monitored_cores, memory_order_relaxed));
}

/* The arguments that MONITOR and the slow log hide. */
bool observe_is_secret(const struct call *call, size_t position);

void monitor_feed(struct call *call);

/* A client's address and name, in the form that slowlog_add() takes. */
void slowlog_describe_caller(const struct client *client, struct buffer *out);
void slowlog_add(struct call *call, struct slice caller, uint64_t duration_us);
void latency_add(struct worker *worker, const char *event, uint64_t duration_us);

/* Runs the call's current command. */
void call_run_handler(struct call *call);
