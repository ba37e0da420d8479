#include "tools/bench/load.h"

#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "base/allocate.h"
#include "base/clock.h"
#include "base/log.h"
#include "tools/bench/router.h"

#define SECOND_NS UINT64_C(1000000000)

enum {
    SILENCE_LIMIT_S = 30,
    /* An open loop that is catching up sends this many pipelines between looks at the replies. */
    OVERDUE_AT_ONCE = 32,
    /* An open loop is behind if a turn, or a stretch with no rest, takes longer. */
    BEHIND_NS = 1000 * 1000,
};

/* The flag orders nothing. */
static bool has_failed(const struct load *load)
{
    return atomic_load_explicit(load->has_failed, memory_order_relaxed);
}

void load_fail(struct load *load, const struct pool *pool, const char *format, ...)
{
    if (atomic_exchange(load->has_failed, true))
        return;
    char message[400], address[IP_TEXT_LIMIT];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    struct endpoint server = pool ? pool->endpoint : load->options->server;
    log_error("%s:%u: %s", ip_format(server.address, address), server.port, message);
}

static void flush(struct load *load)
{
    if (unlikely(!list_is_empty(&load->unopened)))
        pool_open_some(load);
    load->wire->flush(load->wire);
}

/* Long enough for a NIC's link to come up. */
static void finish_handshakes(struct load *load)
{
    uint64_t heard_ns = load->now_ns = clock_monotonic_ns(), steps = load->steps;
    while ((load->handshakes > 0 || !list_is_empty(&load->unopened)) && !has_failed(load)) {
        load->wire->receive(load->wire);
        flush(load);
        if (load->steps != steps) {
            steps = load->steps;
            heard_ns = load->now_ns;
        } else if (load->now_ns - heard_ns > SILENCE_LIMIT_S * SECOND_NS) {
            load_fail(load, NULL, "can't connect: no answer from it%s for %d seconds",
                      load->router ? ", or from a node that it names," : "", SILENCE_LIMIT_S);
        }
    }
}

struct load *load_open(const struct options *options, unsigned core, struct dpdk_port *port,
                       atomic_bool *has_failed)
{
    struct load *load = allocate_aligned(sizeof *load);
    load->options = options;
    load->core = core;
    load->has_failed = has_failed;
    uint64_t stream = options->seed * CORE_LIMIT + core;
    load->draw.random = random_next(&stream);
    list_init(&load->unopened);
    load->wire = port ? dpdk_wire_open(load, port) : socket_wire_open(load);
    if (!load->wire) {
        *has_failed = true;
        return load;
    }
    if (options->cluster)
        load->router = router_new(load, options->server);
    else
        load->pool =
            pool_new(load, options->server, (unsigned)load_share(load, options->connections));
    finish_handshakes(load);
    return load;
}

void load_close(struct load *load)
{
    if (load->router)
        router_free(load->router);
    if (load->pool)
        pool_free(load, load->pool);
    if (load->wire)
        load->wire->close(load->wire);
    free(load);
}

void load_idle(struct load *load)
{
    if (load->wire && !has_failed(load)) {
        load->wire->receive(load->wire);
        load->wire->flush(load->wire);
    }
    sched_yield();
}

static NOINLINE void send_custom(struct load *load, struct connection *connection, unsigned count)
{
    const struct workload *workload = load->phase.workload;
    for (unsigned i = 0; i < count; i++)
        custom_write(workload->custom, workload_draw_key(workload, &load->draw),
                     connection->output);
    load_send(load, connection, count * workload->custom->commands);
}

static void send_requests(struct load *load, struct connection *connection, unsigned count,
                          const struct workload *workload, struct draw *draw)
{
    for (unsigned i = 0; i < count; i++) {
        uint64_t key = workload_draw_key(workload, draw);
        request_init(&connection->requests[i], workload->values, workload_draw_verb(workload, draw),
                     key);
    }
    requests_write(connection->requests, count, workload->values, connection->output);
    load_send(load, connection, count);
}

/* Flattened, so that a lone request gets code of its own, with no loops or calls. */
static __attribute__((flatten, noinline)) void dispatch(struct load *load)
{
    struct pool *pool = load->pool;
    const struct workload *workload = load->phase.workload;
    unsigned allowed = schedule_is_open(&load->schedule) ? OVERDUE_AT_ONCE : pool->count;
    uint64_t due_ns;
    for (unsigned count; allowed > 0 && !list_is_empty(&pool->idle) &&
                         (count = schedule_take(&load->schedule, load->now_ns, &due_ns));
         allowed--) {
        struct connection *connection = pool_take_idle(pool);
        connection->due_ns = due_ns;
        if (unlikely(workload->custom)) {
            send_custom(load, connection, count);
        } else if (count == 1) {
            send_requests(load, connection, 1, workload, &load->draw);
        } else {
            /* On copies, which can stay in registers. */
            const struct workload shape = *workload;
            struct draw draw = load->draw;
            send_requests(load, connection, count, &shape, &draw);
            load->draw = draw;
        }
    }
}

/* Only a reply can give a connection more to send, so the replay ends when none is awaited. */
static void dispatch_replay(struct load *load)
{
    LIST_EACH (node, &load->pool->idle) {
        struct connection *connection = CONTAINER_OF(node, struct connection, link);
        unsigned count = replay_write(load->phase.replay, connection->index, connection->output);
        if (count > 0) {
            list_remove(node);
            connection->due_ns = load->now_ns;
            load_send(load, connection, count);
        }
    }
    if (load->busy == 0)
        load->schedule.left = 0;
}

static void send_what_is_due(struct load *load)
{
    if (load->router)
        router_dispatch(load->router);
    else if (unlikely(load->phase.replay))
        dispatch_replay(load);
    else
        dispatch(load);
    flush(load);
}

static unsigned commands_in_request(const struct load *load)
{
    const struct workload *workload = load->phase.workload;
    return workload && workload->custom ? workload->custom->commands : 1;
}

/* When a turn finds nothing, every busy connection's pipeline is with the server, which can't run
 * out of work before it has answered about as many commands again. So it can have been kept waiting
 * only in a stretch with many replies and no such turn. Half as many counts, to be safe. An open
 * loop leaves the server idle on purpose, so there the stretch must also be long. */
static void note_caught_up(struct load *load)
{
    bool is_open = schedule_is_open(&load->schedule);
    uint64_t outstanding =
        (uint64_t)load->caught_up.busy * load->phase.pipeline * commands_in_request(load);
    uint64_t stretch_ns = load->now_ns - load->caught_up.at_ns;
    if (load->results.requests - load->caught_up.requests > outstanding / 2 &&
        (!is_open || stretch_ns > BEHIND_NS))
        load->results.client_bound_ns += stretch_ns;
    load->caught_up.at_ns = load->now_ns;
    load->caught_up.requests = load->results.requests;
    load->caught_up.busy = load->busy;
}

static void finish_turn(struct load *load, uint64_t began_ns)
{
    send_what_is_due(load);
    /* Such a turn, in which the thread may have lost its CPU, made all that came due in it late. */
    if (unlikely(load->now_ns - began_ns > BEHIND_NS) && schedule_is_open(&load->schedule)) {
        load->results.client_bound_ns += load->now_ns - began_ns;
        load->caught_up.at_ns += load->now_ns - began_ns;
    }
    if (!load->has_received)
        note_caught_up(load);
}

static void take_turn(struct load *load)
{
    uint64_t began_ns = load->now_ns;
    load->has_received = false;
    load->wire->receive(load->wire);
    if (unlikely(load->now_ns >= load->schedule.end_ns))
        load->results.unsent += schedule_expire(&load->schedule, load->now_ns,
                                                commands_in_request(load), &load->results.latency);
    finish_turn(load, began_ns);
}

static void begin_phase(struct load *load, const struct phase *phase)
{
    load->phase = *phase;
    bool is_plain =
        phase->workload && !phase->workload->custom && !phase->reconnect && !load->router;
    load->plain_values = is_plain ? phase->workload->values : NULL;
    load->draw.next_to_fill = load->core;
    load->draw.fill_step = load->options->core_count;
    memset(&load->results, 0, sizeof load->results);
    if (load->router)
        router_begin(load->router);

    load->now_ns = clock_monotonic_ns();
    uint64_t count = phase->count ? load_share(load, phase->count) : UINT64_MAX;
    double rate = phase->rate / load->options->core_count;
    load->results.offered_rate = rate * commands_in_request(load);
    if (rate > 0)
        schedule_open(&load->schedule, count, phase->pipeline, load->now_ns, rate,
                      random_next(&load->draw.random));
    else
        schedule_closed(&load->schedule, count, phase->pipeline, load->now_ns,
                        phase->count || phase->replay ? UINT64_MAX : phase->duration_ns);
    load->caught_up.requests = 0;
    load->has_received = false;
    /* However short the phase, it sends something. */
    finish_turn(load, load->now_ns);
}

/* The first core speaks for all. A terminal gets one line that is rewritten, and a file a line each
 * second. */
static void show_progress(const struct load *load, bool on_terminal)
{
    const struct phase *phase = &load->phase;
    double elapsed_ns = (double)(load->now_ns - load->schedule.start_ns);
    double cores = load->options->core_count;
    double share = phase->replay  ? trace_progress(replay_trace(phase->replay))
                   : phase->count ? 1 - (double)load->schedule.left * cores / (double)phase->count
                                  : elapsed_ns / (double)phase->duration_ns;
    fprintf(stderr, "%s: %3.0f%%, %.0f requests a second%s", phase->label,
            LESSER(GREATER(share, 0.0), 1.0) * 100,
            (double)load->results.requests * cores * 1e9 / elapsed_ns,
            on_terminal ? "\033[K\r" : "\n");
}

static bool awaits_server(const struct load *load)
{
    return load->busy > 0 || (load->router && !router_is_empty(load->router));
}

void load_run(struct load *load, const struct phase *phase)
{
    begin_phase(load, phase);
    bool on_terminal = load->core == 0 && isatty(STDERR_FILENO);
    uint64_t interval_ns = on_terminal ? SECOND_NS / 4 : SECOND_NS;
    uint64_t shown_ns = load->now_ns, heard_ns = load->now_ns, heard_requests = 0;
    while ((load->schedule.left > 0 || awaits_server(load)) && !has_failed(load)) {
        take_turn(load);
        if (likely(load->now_ns - shown_ns < interval_ns))
            continue;
        shown_ns = load->now_ns;
        if (load->core == 0)
            show_progress(load, on_terminal);
        if (load->results.requests != heard_requests ||
            (!awaits_server(load) && load->handshakes == 0)) {
            heard_requests = load->results.requests;
            heard_ns = load->now_ns;
        } else if (load->now_ns - heard_ns > SILENCE_LIMIT_S * SECOND_NS) {
            load_fail(load, NULL, "no reply for %d seconds", SILENCE_LIMIT_S);
        }
    }
    note_caught_up(load);
    load->results.elapsed_ns = load->now_ns - load->schedule.start_ns;
    if (on_terminal)
        fputs("\033[K", stderr);
    finish_handshakes(load);
}
