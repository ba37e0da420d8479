/* shunt-feed: runs poll cores on prepared frames, so that no CPU is needed for a client and no time
 * goes on a port. It is for `make bench`, the instruction budget and profiling, and isn't
 * installed. */
#include <err.h>
#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>
#include <valgrind/callgrind.h>

#include "base/clock.h"
#include "tools/feed/crowd.h"
#include "tools/feed/stand.h"

enum {
    MERGED_AT_ONCE_BYTES = 256 * 1024,
    /* A core that has answered nothing for so many turns never will. */
    STALLED_TURNS = 100 * 1000 * 1000,
};

struct run {
    struct options options;
    struct stand stand;
    pthread_barrier_t barrier;
    atomic_uint fed_count; /* How often a feeder has had all its replies. */
};

/* One core's thread. */
struct feeder {
    _Alignas(CACHE_LINE) struct run *run;
    unsigned index, rounds;
    pthread_t thread;
    struct core *core;
    struct crowd *crowd;
    uint64_t wall_ns, cpu_us;
};

static void take_turn(struct feeder *feeder)
{
    core_turn(feeder->core);
    if (feeder->index == 0 && feeder->run->options.logs)
        stand_merge(&feeder->run->stand, MERGED_AT_ONCE_BYTES);
}

/* With `races`, all stop once one has made its requests, so that none runs alone at the end. */
static void feed(struct feeder *feeder, const struct deck *deck, int64_t pipeline, int64_t count,
                 bool races)
{
    struct run *run = feeder->run;
    unsigned cores = (unsigned)run->options.cores, fed_before = cores * feeder->rounds++;
    crowd_deal(feeder->crowd, deck, (unsigned)pipeline, (uint64_t)count);
    pthread_barrier_wait(&run->barrier);
    uint64_t began_ns = clock_monotonic_ns(), began_cpu_us = clock_thread_cpu_us();
    for (uint64_t stalls = 0; !crowd_is_done(feeder->crowd);) {
        uint64_t answered = crowd_answered(feeder->crowd);
        take_turn(feeder);
        stalls = crowd_answered(feeder->crowd) == answered ? stalls + 1 : 0;
        if (stalls == STALLED_TURNS)
            errx(1, "core %u has stopped answering", feeder->index);
        if (races && run->fed_count > fed_before)
            crowd_hush(feeder->crowd);
    }
    feeder->wall_ns = clock_monotonic_ns() - began_ns;
    feeder->cpu_us = clock_thread_cpu_us() - began_cpu_us;
    for (run->fed_count++; run->fed_count < fed_before + cores;)
        take_turn(feeder);
}

static void *run_feeder(void *argument)
{
    struct feeder *feeder = argument;
    const struct options *options = &feeder->run->options;
    struct stand *stand = &feeder->run->stand;
    feeder->crowd = crowd_new(&stand->group, feeder->index, (unsigned)options->connections);
    feeder->core = core_new(&stand->group, feeder->index, crowd_link(feeder->crowd));

    struct deck_rules rules = {(size_t)options->keys,
                               store_shard_start(stand->server.store, feeder->index),
                               store_shard_start(stand->server.store, feeder->index + 1),
                               .set_percent = 100, .seed = feeder->index};
    struct deck fill = deck_new(rules);
    rules.set_percent = (unsigned)options->set_percent;
    rules.seed += CORE_LIMIT;
    if (!options->is_steered) {
        rules.first_partition = 0;
        rules.end_partition = PARTITION_COUNT;
    }
    struct deck load = deck_new(rules);
    if (load.count == 0)
        errx(2, "none of the keys is in the shard of core %u", feeder->index);

    feed(feeder, &fill, CROWD_PIPELINE_LIMIT, (int64_t)fill.count, false);
    feed(feeder, &load, options->pipeline, options->requests / 5, false);
    CALLGRIND_START_INSTRUMENTATION;
    feed(feeder, &load, options->pipeline, options->requests, true);
    CALLGRIND_STOP_INSTRUMENTATION;
    deck_free(&fill);
    deck_free(&load);
    return NULL;
}

/* On the CPUs that this process may use, from the last. */
static void start_feeders(struct run *run, struct feeder *feeders)
{
    cpu_set_t allowed, one;
    sched_getaffinity(0, sizeof allowed, &allowed);
    pthread_barrier_init(&run->barrier, NULL, (unsigned)run->options.cores);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    for (unsigned index = 0, cpu = 0; index < run->options.cores; index++) {
        do
            cpu = (cpu + CPU_SETSIZE - 1) % CPU_SETSIZE;
        while (!CPU_ISSET(cpu, &allowed));
        CPU_ZERO(&one);
        CPU_SET(cpu, &one);
        pthread_attr_setaffinity_np(&attributes, sizeof one, &one);
        feeders[index] = (struct feeder){.run = run, .index = index};
        errno = pthread_create(&feeders[index].thread, &attributes, run_feeder, &feeders[index]);
        if (errno)
            err(1, "can't start a thread");
    }
}

int main(int argc, char **argv)
{
    static struct run run;
    static struct feeder feeders[CORE_LIMIT];
    run.options = options_parse(argc, argv);
    stand_open(&run.stand, &run.options);
    start_feeders(&run, feeders);

    uint64_t requests = 0, wall_ns = 0, cpu_us = 0;
    for (struct feeder *feeder = feeders; feeder < feeders + run.options.cores; feeder++) {
        pthread_join(feeder->thread, NULL);
        requests += crowd_answered(feeder->crowd);
        wall_ns = GREATER(wall_ns, feeder->wall_ns);
        cpu_us += feeder->cpu_us;
    }
    stand_check(&run.stand);
    printf("{\"requests\": %" PRIu64 ", \"requests_per_second\": %.0f, \"cpu_ns_each\": %.2f, "
           "\"borrowed_share\": %.3f, \"parked_for_latch\": %" PRIu64 "}\n",
           requests, (double)requests * 1e9 / (double)wall_ns,
           (double)cpu_us * 1e3 / (double)requests,
           (double)STAND_TOTAL(&run.stand, commands_borrowed) /
               (double)STAND_TOTAL(&run.stand, total_commands_processed),
           STAND_TOTAL(&run.stand, parked_for_latch));
    fflush(stdout);
    /* Freeing the store would only make the stop slow. */
    _exit(EXIT_SUCCESS);
}
