#include "tools/ctl/activity.h"

#include <math.h>
#include <stdio.h>

#include "base/clock.h"
#include "control/stats/info_text.h"

enum { BUCKETS = 32 };

void reading_take(struct reading *reading, struct session *session)
{
    struct slice text = session_info(session, "default cores histograms");
    reading->info.size = 0;
    buffer_append(&reading->info, text.data, text.size);
    reading->at_us = clock_monotonic_us();
}

/* The same text at two times. */
struct span {
    struct slice before, after;
};

static struct span narrow(struct span span, const char *prefix, unsigned core)
{
    char name[64];
    snprintf(name, sizeof name, "%s%u", prefix, core);
    return (struct span){info_find(span.before, name), info_find(span.after, name)};
}

/* A counter that has gone back was reset, or its data plane restarted. */
static double growth(struct span span, struct slice (*find)(struct slice, const char *),
                     const char *name)
{
    double before = info_number(find(span.before, name)),
           after = info_number(find(span.after, name));
    return after >= before ? after - before : after;
}

static double share(double part, double whole)
{
    return whole > 0 ? fmin(part / whole, 1) : -1;
}

static double percentile_us(const double *counts, double wanted)
{
    double total = 0, seen = 0;
    for (int i = 0; i < BUCKETS; i++)
        total += counts[i];
    for (int i = 0; total > 0 && i < BUCKETS; i++) {
        if ((seen += counts[i]) >= wanted * total)
            return ldexp(1, i);
    }
    return -1;
}

static void measure_latency(struct core_activity *core, struct span histogram, double *all_counts)
{
    double counts[BUCKETS];
    for (int i = 0; i < BUCKETS; i++) {
        char bound[16];
        snprintf(bound, sizeof bound, "%u", 1U << i);
        all_counts[i] += counts[i] = growth(histogram, info_find_pair, bound);
    }
    core->p50_us = percentile_us(counts, 0.5);
    core->p99_us = percentile_us(counts, 0.99);
}

static struct core_activity measure_core(struct span line, double seconds)
{
    double hits = growth(line, info_find_pair, "hits");
    return (struct core_activity){
        .load_ratio = share(growth(line, info_find_pair, "busy_us"), seconds * 1e6),
        .hit_ratio = share(hits, hits + growth(line, info_find_pair, "misses")),
        .log_ring_ratio = share(info_number(info_find_pair(line.after, "log_ring_bytes")),
                                info_number(info_find_pair(line.after, "log_ring_capacity"))),
        .commands = growth(line, info_find_pair, "commands") / seconds,
        .frames_received = growth(line, info_find_pair, "frames_received") / seconds,
        .frames_sent = growth(line, info_find_pair, "frames_sent") / seconds,
        .frames_dropped = growth(line, info_find_pair, "frames_dropped") / seconds,
        .keys = info_number(info_find_pair(line.after, "keys")),
        .queued_bytes = info_number(info_find_pair(line.after, "message_ring_bytes")) +
                        info_number(info_find_pair(line.after, "inbox_bytes")),
    };
}

void activity_between(struct activity *activity, const struct reading *before,
                      const struct reading *after)
{
    struct span info = {buffer_slice(&before->info), buffer_slice(&after->info)};
    double seconds = (double)(after->at_us - before->at_us + 1) / 1e6;
    *activity = (struct activity){
        .core_count = (unsigned)fmin(info_figure(info.after, "cores"), CORE_LIMIT),
        .input_bytes = growth(info, info_find, "total_net_input_bytes") / seconds,
        .output_bytes = growth(info, info_find, "total_net_output_bytes") / seconds,
        .evictions = growth(info, info_find, "evicted_keys") / seconds,
        .expirations = growth(info, info_find, "expired_keys") / seconds,
        .errors = growth(info, info_find, "total_error_replies") / seconds,
    };
    struct core_activity *all = &activity->all;
    double counts[BUCKETS] = {0};
    for (unsigned i = 0; i < activity->core_count; i++) {
        struct core_activity *core = &activity->cores[i];
        *core = measure_core(narrow(info, "poll_core_", i), seconds);
        measure_latency(core, narrow(info, "usec_on_core_", i), counts);
        all->load_ratio += core->load_ratio / activity->core_count;
        all->log_ring_ratio = fmax(all->log_ring_ratio, core->log_ring_ratio);
        all->commands += core->commands;
        all->frames_received += core->frames_received;
        all->frames_sent += core->frames_sent;
        all->frames_dropped += core->frames_dropped;
        all->keys += core->keys;
        all->queued_bytes += core->queued_bytes;
    }
    double hits = growth(info, info_find, "keyspace_hits");
    all->hit_ratio = share(hits, hits + growth(info, info_find, "keyspace_misses"));
    all->p50_us = percentile_us(counts, 0.5);
    all->p99_us = percentile_us(counts, 0.99);
}
