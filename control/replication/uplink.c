#include "control/replication/uplink.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/allocate.h"
#include "base/clock.h"
#include "base/log.h"
#include "control/cluster/following.h"
#include "control/dial.h"
#include "control/load/loader.h"
#include "control/replication/download.h"
#include "control/replication/greeting.h"
#include "control/replication/state.h"

enum {
    LINE_LIMIT = 1024,
    READ_BYTES = 256 * 1024,
    /* Past this much that hasn't been applied, the primary is left to keep the rest. */
    INPUT_LIMIT_BYTES = 64 * 1024 * 1024,
    ACK_INTERVAL_US = 1000 * 1000,
    /* While the offset is moving. */
    BUSY_ACK_INTERVAL_US = 90 * 1000,
};

enum step {
    STEP_DIALLING,
    STEP_GREETING,
    STEP_AWAITING_VERDICT,
    STEP_AWAITING_SNAPSHOT,
    STEP_DOWNLOADING,
    STEP_AWAITING_QUIET, /* A snapshot of our own must not see the load. */
    STEP_LOADING,
    STEP_STREAMING,
};

struct uplink {
    struct replication *replication;
    struct host_port primary;
    enum step step;
    struct dial *dial;
    int fd; /* Or -1. */
    struct event *readable;
    bool has_hung_up, was_asked_to_end;
    struct queue input;
    uint64_t heard_at_us;
    struct greeting greeting;
    uint64_t epoch; /* In a cluster, the primary's. */

    struct position offered; /* Where the snapshot stands. */
    struct download download;
    struct loader *loader;

    struct pipe *pipe;
    bool has_ended_pipe;
    struct buffer complaint; /* The core's, about a command. */
    uint64_t given_offset;   /* Up to which the pipe has been fed. */
    bool owes_ack;
    uint64_t acked, synced, acked_at_us;
};

static void hang_up(struct uplink *link)
{
    if (link->dial)
        dial_cancel(link->dial);
    if (link->fd >= 0) {
        event_free(link->readable);
        close(link->fd);
    }
    link->dial = NULL;
    link->fd = -1;
    link->has_hung_up = true;
    replication_wake(link->replication);
}

/* The same trouble at each retry is logged once. */
static PRINTF(2, 3) void fail(struct uplink *link, const char *format, ...)
{
    char *last = link->replication->link_error, why[sizeof link->replication->link_error];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(why, sizeof why, format, arguments);
    va_end(arguments);
    for (char *letter = why; *letter; letter++)
        *letter = (char)(*letter >= ' ' && *letter <= '~' ? *letter : ' ');
    if (strcmp(why, last) != 0)
        log_warning("the link to primary %s:%" PRId64 " is down: %s", link->primary.host,
                    link->primary.port, why);
    memcpy(last, why, sizeof why);
    hang_up(link);
}

/* Trying again would only make the primary take one snapshot after another. */
static void halt(struct uplink *link)
{
    if (link->was_asked_to_end)
        return;
    link->replication->is_halted = true;
    log_error("replication has stopped; mend the cause, and %s for a full sync",
              link->epoch ? "restart this node" : "send REPLICAOF again");
}

/* All that is sent is short, so a full socket means that the primary has stopped reading. */
static void say(struct uplink *link, struct slice bytes)
{
    if (link->fd >= 0 &&
        send(link->fd, bytes.data, bytes.size, MSG_NOSIGNAL) != (ssize_t)bytes.size)
        shutdown(link->fd, SHUT_RDWR);
}

static void say_and_free(struct uplink *link, struct buffer *commands)
{
    say(link, buffer_slice(commands));
    buffer_free(commands);
}

static void feed(void *context)
{
    struct uplink *link = context;
    link->given_offset += pipe_write_from(link->pipe, &link->input);
    if (link->fd >= 0 && link->input.size < INPUT_LIMIT_BYTES)
        event_add(link->readable, NULL);
    if (link->has_hung_up && link->input.size == 0 && !link->has_ended_pipe) {
        link->has_ended_pipe = true;
        pipe_end(link->pipe);
    }
}

static void note_complaint(void *context, struct slice bytes)
{
    struct uplink *link = context;
    buffer_append(&link->complaint, bytes.data, link->complaint.size < LINE_LIMIT ? bytes.size : 0);
    pipe_acknowledge(link->pipe);
}

static void on_pipe_closed(void *context)
{
    struct uplink *link = context;
    link->pipe = NULL;
    if (link->complaint.size > 0) {
        struct slice command = {link->complaint.data + 1, link->complaint.size - 2};
        fail(link, "it sent a command that can't be applied: %.*s",
             SLICE_PRINT(command, LINE_LIMIT));
        /* Part of a transaction may have been. */
        history_renew(link->replication);
        following_note_data(link->replication->control->cluster, 0);
        link->replication->has_no_past = true;
        if (link->complaint.data[0] != PRIMARY_DRIFTED)
            halt(link);
    } else if (!link->has_hung_up) {
        fail(link, "a client closed it");
    }
    replication_wake(link->replication);
}

static const struct pipe_hooks pipe_hooks = {note_complaint, feed, on_pipe_closed};

static void begin_streaming(struct uplink *link)
{
    struct replication *replication = link->replication;
    link->step = STEP_STREAMING;
    link->given_offset = replication->backlog.end;
    link->owes_ack = true;
    link->heard_at_us = clock_monotonic_us();
    if (!link->has_hung_up)
        replication->link_error[0] = '\0';
    link->pipe = pipe_open_primary(
        replication->control->switchboard,
        &(struct primary_pipe){link->primary, (uint8_t)replication->database}, &pipe_hooks, link);
    feed(link);
    replication_wake(replication);
}

static void take_aux(void *context, struct slice name, struct slice value)
{
    if (slice_is(name, "repl-stream-db"))
        position_take_aux(&((struct uplink *)context)->offered, name, value);
}

static void on_loaded(void *context, bool loaded)
{
    struct uplink *link = context;
    struct replication *replication = link->replication;
    struct control *control = replication->control;
    loader_close(link->loader);
    link->loader = NULL;
    download_discard(&link->download);
    replication->is_emptied = !loaded;
    if (loaded) {
        memcpy(replication->lineage.id, link->offered.id, sizeof link->offered.id);
        replication->has_no_past = false;
        following_note_data(control->cluster, link->epoch);
        /* One more for the flush, since the snapshot may be empty. */
        dump_count_changes(&control->dump, control->channel.shared->load.keys_loaded + 1);
        history_start(replication, link->offered.offset, link->offered.database);
        log_notice("the full sync has loaded, at offset %" PRIu64, link->offered.offset);
    } else {
        fail(link, "its snapshot can't be loaded; the log says why");
        halt(link);
    }
    aof_resume(&control->aof);
    status_publish(replication);
    control->channel.shared->status.phase = PHASE_SERVING;
    if (loaded)
        begin_streaming(link);
}

static void begin_loading(struct uplink *link)
{
    static const char *const paths[] = {FILE_FROM_PRIMARY};
    struct replication *replication = link->replication;
    struct control *control = replication->control;
    aof_suspend(&control->aof);
    following_note_data(control->cluster, 0);
    history_renew(replication);
    history_start(replication, 0, 0);
    replication->has_no_past = true;
    link->step = STEP_LOADING;
    link->loader = loader_start(control->base, control->switchboard, &control->channel,
                                &(struct load_order){.paths = paths,
                                                     .path_count = LENGTH(paths),
                                                     .replaces = true,
                                                     .aux = take_aux,
                                                     .finished = on_loaded,
                                                     .context = link});
}

static void take_verdict(struct uplink *link, struct slice line)
{
    struct replication *replication = link->replication;
    enum verdict verdict = greeting_read_verdict(line, &link->offered);
    if (verdict == VERDICT_CONTINUE && replication->has_no_past)
        verdict = VERDICT_REFUSED;
    if (verdict == VERDICT_FULL) {
        log_notice("primary %s:%" PRId64 " is making a snapshot for a full sync",
                   link->primary.host, link->primary.port);
        replicas_drop(replication, "this server is getting a full sync");
        link->step = STEP_AWAITING_SNAPSHOT;
    } else if (verdict == VERDICT_CONTINUE) {
        log_notice("primary %s:%" PRId64 " resumes at offset %" PRIu64, link->primary.host,
                   link->primary.port, replication->backlog.end);
        if (link->offered.id[0] && strcmp(link->offered.id, replication->lineage.id) != 0)
            history_branch(replication, link->offered.id);
        begin_streaming(link);
    } else {
        fail(link, "it answered PSYNC with %.*s", SLICE_PRINT(line, LINE_LIMIT));
    }
    failover_note_answer(replication, verdict != VERDICT_REFUSED);
}

static void take_line(struct uplink *link, struct slice line)
{
    struct replication *replication = link->replication;
    const char *refused;
    if (link->step == STEP_AWAITING_VERDICT) {
        take_verdict(link, line);
    } else if (link->step == STEP_AWAITING_SNAPSHOT) {
        link->step = STEP_DOWNLOADING;
        if (!download_begin(&link->download, line))
            fail(link, "its snapshot, \"%.*s\", can't be received in " FILE_FROM_PRIMARY ": %m",
                 SLICE_PRINT(line, 100));
    } else if ((refused = greeting_take_reply(&link->greeting, line))) {
        fail(link, "it refused %s: %.*s", refused, SLICE_PRINT(line, LINE_LIMIT));
    } else if (link->greeting.replies_left == 0) {
        struct position position = history_position(replication);
        struct buffer psync = {0};
        greeting_write_psync(replication->has_no_past ? NULL : &position,
                             replication->failover == FAILOVER_SWITCHING, &psync);
        say_and_free(link, &psync);
        link->step = STEP_AWAITING_VERDICT;
    }
}

/* False if there is no whole one yet. Blank ones only show that the primary is alive. */
static bool read_line(struct uplink *link)
{
    char text[LINE_LIMIT];
    size_t size = LESSER(link->input.size, sizeof text);
    queue_peek(&link->input, 0, text, size);
    const char *end = memchr(text, '\n', size);
    if (!end) {
        if (size == sizeof text)
            fail(link, "it doesn't speak Redis's protocol");
        return false;
    }
    struct slice line = {text, (size_t)(end - text)};
    queue_drop(&link->input, line.size + 1);
    line.size -= line.size > 0 && end[-1] == '\r';
    if (line.size > 0)
        take_line(link, line);
    return true;
}

static void take_input(struct uplink *link)
{
    while (link->step < STEP_DOWNLOADING && !link->has_hung_up && link->input.size > 0 &&
           read_line(link))
        continue;
    if (link->step == STEP_DOWNLOADING && !link->has_hung_up) {
        enum download_progress progress = download_take(&link->download, &link->input);
        if (progress == DOWNLOAD_FINISHED)
            link->step = STEP_AWAITING_QUIET;
        else if (progress == DOWNLOAD_FAILED)
            fail(link, "its snapshot can't be written to " FILE_FROM_PRIMARY ": %m");
    }
    if (link->pipe)
        feed(link);
    else
        replication_wake(link->replication);
}

static void on_readable(evutil_socket_t fd, short what, void *context)
{
    (void)what;
    struct uplink *link = context;
    char bytes[READ_BYTES];
    ssize_t size = recv(fd, bytes, sizeof bytes, 0);
    if (size < 0 && (errno == EAGAIN || errno == EINTR))
        return;
    if (size <= 0) {
        fail(link, "%s", size == 0 ? "it closed the connection" : strerrordesc_np(errno));
        return;
    }
    link->heard_at_us = clock_monotonic_us();
    REPLICATION_COUNT(link->replication, total_net_repl_input_bytes, (uint64_t)size);
    queue_append(&link->input, bytes, (size_t)size);
    take_input(link);
    if (link->fd >= 0 && link->input.size >= INPUT_LIMIT_BYTES)
        event_del(link->readable);
}

static void on_dialled(void *context, int fd, const char *why)
{
    struct uplink *link = context;
    struct control *control = link->replication->control;
    link->dial = NULL;
    if (fd < 0) {
        fail(link, "can't connect: %s", why);
        return;
    }
    link->fd = fd;
    link->readable = event_new(control->base, fd, EV_READ | EV_PERSIST, on_readable, link);
    event_add(link->readable, NULL);
    link->step = STEP_GREETING;
    link->heard_at_us = clock_monotonic_us();
    struct buffer commands = {0};
    greeting_write(&link->greeting, &control->config, &commands);
    struct following following = following_of(control->cluster);
    link->epoch = following.epoch;
    if (following.node_id)
        greeting_name_nodes(&link->greeting, following.node_id, following.primary_id, &commands);
    say_and_free(link, &commands);
    replication_wake(link->replication);
}

struct uplink *uplink_open(struct replication *replication)
{
    struct uplink *link = allocate(sizeof *link);
    *link = (struct uplink){.replication = replication,
                            .primary = replication->settings->primary,
                            .fd = -1,
                            .download.fd = -1};
    link->dial =
        dial_start(replication->control->base, link->primary.host, (uint16_t)link->primary.port,
                   replication->config->timeout_s * 1000, on_dialled, link);
    return link;
}

void uplink_abort(struct uplink *link)
{
    hang_up(link);
    loader_close(link->loader);
    if (link->pipe)
        pipe_close(link->pipe);
    download_discard(&link->download);
    queue_clear(&link->input);
    buffer_free(&link->complaint);
    replication_lose_link(link->replication, link->step == STEP_STREAMING, link->was_asked_to_end);
    free(link);
}

void uplink_end(struct uplink *link)
{
    link->was_asked_to_end = true;
    hang_up(link);
}

bool uplink_is_up(const struct uplink *link)
{
    return link->step == STEP_STREAMING && !link->has_hung_up;
}

void uplink_note_applied(struct uplink *link, struct slice bytes)
{
    /* A value that holds the word costs one needless ack. */
    link->owes_ack |= memmem(bytes.data, bytes.size, "\r\nGETACK\r\n", 10) != NULL;
}

static void acknowledge(struct uplink *link)
{
    const struct replication *replication = link->replication;
    uint64_t offset = replication->backlog.end, now_us = replication->now_us;
    uint64_t synced = replication->control->channel.shared->status.synced_stream_offset;
    bool has_moved =
        link->step == STEP_STREAMING && (offset != link->acked || synced != link->synced);
    if (!link->owes_ack &&
        now_us < link->acked_at_us + (has_moved ? BUSY_ACK_INTERVAL_US : ACK_INTERVAL_US))
        return;
    link->owes_ack = false;
    link->acked_at_us = now_us;
    if (link->step != STEP_STREAMING) {
        say(link, SLICE("\n"));
        return;
    }
    struct buffer ack = {0};
    greeting_write_ack(link->acked = offset, link->synced = synced, &ack);
    say_and_free(link, &ack);
}

static bool is_quiet(const struct control *control)
{
    const struct snapshot_order *order = snapshotter_current(control->snapshotter);
    return !order || order->purpose == SNAPSHOT_FOR_AOF; /* aof_suspend() cancels that. */
}

void uplink_step(struct uplink *link)
{
    struct replication *replication = link->replication;
    if (link->step == STEP_AWAITING_QUIET && !link->was_asked_to_end) {
        if (is_quiet(replication->control))
            begin_loading(link);
    } else if (link->has_hung_up && !link->loader && !link->pipe) {
        uplink_abort(link);
        return;
    }
    if (link->pipe)
        feed(link);
    if (link->fd < 0)
        return;
    if (link->step >= STEP_AWAITING_QUIET)
        acknowledge(link);
    /* It isn't silent while we aren't listening. */
    if (link->step == STEP_AWAITING_QUIET || link->loader || link->input.size >= INPUT_LIMIT_BYTES)
        link->heard_at_us = replication->now_us;
    if (replication->now_us >
        link->heard_at_us + (uint64_t)replication->config->timeout_s * US_PER_S)
        fail(link, "it has been silent for repl-timeout");
}

void uplink_describe(const struct uplink *link, struct replication_status *status)
{
    status->link = link->has_hung_up                     ? LINK_DOWN
                   : link->step == STEP_DIALLING         ? LINK_DIALLING
                   : link->step < STEP_AWAITING_SNAPSHOT ? LINK_GREETING
                   : link->step < STEP_STREAMING         ? LINK_SYNCING
                                                         : LINK_UP;
    status->link_heard_at_us = link->heard_at_us;
    status->sync_total_bytes = link->step >= STEP_DOWNLOADING ? link->download.size : -1;
    status->sync_read_bytes = (int64_t)link->download.written;
    if (link->step != STEP_STREAMING)
        return;
    status->link_unapplied_bytes =
        link->given_offset + link->input.size - link->replication->backlog.end;
    if (link->has_hung_up && !link->was_asked_to_end)
        status->link_lost_at_us = link->replication->now_us;
}
