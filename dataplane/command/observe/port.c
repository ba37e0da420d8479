/* SHUNT.CONNECTIONS and SHUNT.CAPTURE: what `ss` and `tcpdump` can't see once DPDK has the port. */
#include <stdio.h>

#include "base/allocate.h"
#include "base/clock.h"
#include "dataplane/client/capture.h"
#include "dataplane/client/pending.h"
#include "dataplane/command/help.h"
#include "dataplane/net/survey.h"

enum { CHAINS_PER_CALL = 512 };

struct census_tour {
    struct tour tour;
    size_t cursor;
    bool has_more;
    unsigned core;
    size_t count;
    struct queue rows;
};

static void reply_endpoint(struct reply *reply, const char *name, struct ip_address address,
                           uint16_t port)
{
    char text[IP_TEXT_LIMIT], endpoint[IP_TEXT_LIMIT + sizeof "[]:65535"];
    snprintf(endpoint, sizeof endpoint, ip_is_v4(address) ? "%s:%u" : "[%s]:%u",
             ip_format(address, text), port);
    reply_field(reply, name, slice_of(endpoint));
}

static void add_row(void *context, const struct connection_facts *facts)
{
    struct census_tour *census = context;
    struct reply *reply =
        &(struct reply){.queue = &census->rows, .protocol = census->tour.protocol};
    census->count++;
    reply_map(reply, 13);
    reply_field_integer(reply, "core", census->core);
    reply_endpoint(reply, "local", facts->local, facts->local_port);
    reply_endpoint(reply, "remote", facts->remote, facts->remote_port);
    reply_field(reply, "state", slice_of(facts->state));
    reply_field_integer(reply, "rtt_us", facts->rtt_us);
    reply_field_integer(reply, "rto_us", facts->rto_us);
    reply_field_integer(reply, "mss", facts->mss);
    reply_field_integer(reply, "cwnd_bytes", facts->congestion_window);
    reply_field_integer(reply, "send_window_bytes", facts->send_window);
    reply_field_integer(reply, "receive_window_bytes", facts->receive_window);
    reply_field_integer(reply, "unacked_bytes", (int64_t)facts->unacknowledged_bytes);
    reply_field_integer(reply, "queued_bytes", (int64_t)facts->queued_bytes);
    reply_field_integer(reply, "retransmissions", facts->retransmissions);
}

static void take_census(struct worker *worker, struct tour *tour)
{
    struct census_tour *census = (struct census_tour *)tour;
    census->core = worker->index;
    census->has_more |= net_survey(worker->net, census->cursor, CHAINS_PER_CALL, add_row, census);
}

static void report_census(struct tour *tour, struct reply *reply)
{
    struct census_tour *census = (struct census_tour *)tour;
    reply_array(reply, 2);
    reply_bulk_integer(reply, census->has_more ? (int64_t)census->cursor + CHAINS_PER_CALL : 0);
    reply_array(reply, census->count);
    queue_splice(reply->queue, &census->rows);
    queue_clear(&census->rows);
}

static void connections(struct call *call)
{
    int64_t cursor;
    if (!call_integer_within(call, 1, 0, UINT32_MAX, &cursor))
        return;
    struct census_tour *census = allocate(sizeof *census);
    *census = (struct census_tour){{.visit = take_census, .finish = report_census}, (size_t)cursor};
    tour_start(call->client, call_pending_place(call), &census->tour);
}

struct capture_tour {
    struct tour tour;
    uint64_t owner;
    bool is_refused;
    uint32_t keep_bytes;
    int64_t began_us;
    uint64_t dropped;
    struct buffer bytes; /* The filter, or the frames. */
};

static bool owns_capture(const struct worker *worker, const struct capture_tour *errand)
{
    return worker->capture && worker->capture->owner == errand->owner;
}

static void begin_here(struct worker *worker, struct tour *tour)
{
    struct capture_tour *errand = (struct capture_tour *)tour;
    errand->is_refused =
        errand->is_refused ||
        !capture_begin(worker, errand->owner, errand->keep_bytes, buffer_slice(&errand->bytes));
}

static void fetch_here(struct worker *worker, struct tour *tour)
{
    struct capture_tour *errand = (struct capture_tour *)tour;
    if (owns_capture(worker, errand)) {
        capture_fetch(worker, errand->began_us, &errand->bytes);
        errand->dropped += worker->capture->dropped;
    } else {
        errand->is_refused = true;
    }
}

static void end_here(struct worker *worker, struct tour *tour)
{
    if (owns_capture(worker, (struct capture_tour *)tour))
        capture_end(worker);
}

static void report_capture(struct tour *tour, struct reply *reply)
{
    struct capture_tour *errand = (struct capture_tour *)tour;
    if (errand->is_refused) {
        reply_error(reply, tour->visit == begin_here
                               ? "ERR another capture is running"
                               : "ERR this client has no capture, or left it unread for too long");
    } else if (tour->visit == fetch_here) {
        reply_array(reply, 2);
        reply_bulk(reply, buffer_slice(&errand->bytes));
        reply_integer(reply, (int64_t)errand->dropped);
    } else {
        reply_ok(reply);
    }
    buffer_free(&errand->bytes);
}

static void run_errand(struct call *call, struct capture_tour errand)
{
    errand.tour.finish = report_capture;
    errand.owner = call->client->id;
    struct capture_tour *copy = memcpy(allocate(sizeof errand), &errand, sizeof errand);
    tour_start(call->client, call_pending_place(call), &copy->tour);
}

static void capture_start(struct call *call)
{
    int64_t keep_bytes;
    /* Over the port it would capture its own replies, and show others' passwords to the network. */
    if (!call->client->is_piped) {
        reply_error(call->reply, "ERR a capture can be taken only on the operator's socket");
    } else if (!capture_filter_is_safe(call->args[3])) {
        reply_error(call->reply, "ERR the filter is not a valid BPF program");
    } else if (call_integer_within(call, 2, 1, INT32_MAX, &keep_bytes)) {
        struct capture_tour errand = {{.visit = begin_here}, .keep_bytes = (uint32_t)keep_bytes};
        buffer_append(&errand.bytes, call->args[3].data, call->args[3].size);
        run_errand(call, errand);
    }
}

/* Later frames wait for the next call, so that none is older than those of the call before. */
static void capture_read(struct call *call)
{
    run_errand(call, (struct capture_tour){{.visit = fetch_here}, .began_us = clock_unix_us()});
}

static void capture_stop(struct call *call)
{
    run_errand(call, (struct capture_tour){{.visit = end_here}});
}

#define FOR_OPERATORS (ADMIN | PRIVILEGED | NOSCRIPT | LOADING | STALE | ALLOW_BUSY)

// clang-format off
static const struct command capture_subcommands[] = {
    {"shunt.capture|read", capture_read, 2, NO_KEYS, FOR_OPERATORS, 0,
     "", "Gives the frames since the last call as pcap records, and how many have been dropped."},
    {"shunt.capture|start", capture_start, 4, NO_KEYS, FOR_OPERATORS, 0,
     "snap-length bpf-program", "Begins copying the port's frames, for `shuntctl capture`."},
    {"shunt.capture|stop", capture_stop, 2, NO_KEYS, FOR_OPERATORS, 0, "", "Ends the capture."},
    HELP_ROW("shunt.capture", 0),
    {0},
};

const struct command port_commands[] = {
    {"shunt.capture", NULL, -2, .flags = PRIVILEGED, .summary = "Copies the port's frames.",
     .subcommands = capture_subcommands},
    {"shunt.connections", connections, 2, NO_KEYS, FOR_OPERATORS, 0,
     "cursor", "Lists TCP connections, some at a time, as SCAN does keys."},
    {0},
};
// clang-format on
