#include "control/switchboard.h"

#include <sodium.h>

#include "base/allocate.h"
#include "base/buffer.h"
#include "base/list.h"
#include "base/log.h"

enum { MESSAGES_PER_PASS = 256 };

struct line {
    bool attached;
    struct mailbox mailbox;
};

struct switchboard {
    struct channel *channel;
    const struct switchboard_hooks *hooks;
    void *context;
    struct event *bell;
    uint64_t control_id;
    unsigned attached_count;
    unsigned pulses_awaited;
    bool closing;
    uint64_t last_pipe_id;
    struct list pipes;
    struct caller caller;
    struct line lines[];
};

struct pipe {
    struct list link;
    struct mailbox *mailbox;
    uint64_t id;
    const struct pipe_hooks *hooks;
    void *context;
    size_t unacknowledged; /* Sent to the core. */
    size_t unconsumed;     /* Received from it. */
};

static void tell(struct pipe *pipe, enum message_type type, uint64_t number, struct slice payload)
{
    mailbox_send(pipe->mailbox, (struct message){.type = type, .id = pipe->id, .number = number},
                 payload);
    mailbox_flush(pipe->mailbox);
}

static struct pipe *open_with(struct switchboard *switchboard, unsigned core, enum pipe_kind kind,
                              struct slice payload, const struct pipe_hooks *hooks, void *context)
{
    struct pipe *pipe = allocate(sizeof *pipe);
    uint64_t id = ++switchboard->last_pipe_id;
    *pipe = (struct pipe){
        .mailbox = &switchboard->lines[core].mailbox, .id = id, .hooks = hooks, .context = context};
    list_append(&switchboard->pipes, &pipe->link);
    tell(pipe, MESSAGE_PIPE_OPEN, kind, payload);
    return pipe;
}

struct pipe *pipe_open_to(struct switchboard *switchboard, unsigned core, enum pipe_kind kind,
                          const struct pipe_hooks *hooks, void *context)
{
    return open_with(switchboard, core, kind, SLICE(""), hooks, context);
}

struct pipe *pipe_open_primary(struct switchboard *switchboard, const struct primary_pipe *primary,
                               const struct pipe_hooks *hooks, void *context)
{
    return open_with(switchboard, switchboard->channel->shared->core_count - 1, PIPE_PRIMARY,
                     (struct slice){(const char *)primary, sizeof *primary}, hooks, context);
}

struct pipe *pipe_open(struct switchboard *switchboard, enum pipe_kind kind,
                       const struct pipe_hooks *hooks, void *context)
{
    unsigned core = (switchboard->last_pipe_id + 1) % switchboard->channel->shared->core_count;
    return pipe_open_to(switchboard, core, kind, hooks, context);
}

size_t pipe_room(const struct pipe *pipe)
{
    return LESSER(PIPE_WINDOW_BYTES - pipe->unacknowledged, (size_t)MESSAGE_PART_BYTES);
}

void pipe_write(struct pipe *pipe, struct slice bytes)
{
    pipe->unacknowledged += bytes.size;
    tell(pipe, MESSAGE_PIPE_DATA, 0, bytes);
}

size_t pipe_write_from(struct pipe *pipe, struct queue *queue)
{
    size_t before = queue->size;
    while (queue->size > 0 && pipe_room(pipe) > 0) {
        struct slice bytes = queue_front(queue);
        bytes.size = LESSER(bytes.size, pipe_room(pipe));
        pipe_write(pipe, bytes);
        queue_drop(queue, bytes.size);
    }
    return before - queue->size;
}

void pipe_end(struct pipe *pipe)
{
    tell(pipe, MESSAGE_PIPE_END, 0, SLICE(""));
}

void pipe_acknowledge(struct pipe *pipe)
{
    tell(pipe, MESSAGE_PIPE_ACK, pipe->unconsumed, SLICE(""));
    pipe->unconsumed = 0;
}

static void pipe_free(struct pipe *pipe)
{
    list_remove(&pipe->link);
    free(pipe);
}

void pipe_close(struct pipe *pipe)
{
    tell(pipe, MESSAGE_PIPE_CLOSE, 0, SLICE(""));
    pipe_free(pipe);
}

static void handle_pipe_message(struct switchboard *switchboard, const struct message *message,
                                struct slice payload)
{
    LIST_EACH (node, &switchboard->pipes) {
        struct pipe *pipe = CONTAINER_OF(node, struct pipe, link);
        if (pipe->id != message->id)
            continue;
        if (message->type == MESSAGE_PIPE_DATA) {
            pipe->unconsumed += payload.size;
            pipe->hooks->output(pipe->context, payload);
        } else if (message->type == MESSAGE_PIPE_ACK) {
            pipe->unacknowledged -= message->number;
            if (pipe->hooks->writable)
                pipe->hooks->writable(pipe->context);
        } else {
            pipe->hooks->closed(pipe->context);
            pipe_free(pipe);
        }
        return;
    }
}

struct caller switchboard_caller(const struct switchboard *switchboard)
{
    return switchboard->caller;
}

void switchboard_answer(struct switchboard *switchboard, struct caller caller, struct slice reply)
{
    switchboard_send_to(switchboard, caller.core,
                        (struct message){.type = MESSAGE_ANSWER, .id = caller.id}, reply);
}

void switchboard_add_caller(const struct switchboard *switchboard, struct buffer *callers)
{
    buffer_append(callers, &switchboard->caller, sizeof switchboard->caller);
}

void switchboard_answer_all(struct switchboard *switchboard, struct buffer *callers,
                            struct slice reply)
{
    for (size_t i = 0; i < callers->size / sizeof(struct caller); i++)
        switchboard_answer(switchboard, ((struct caller *)callers->data)[i], reply);
    buffer_free(callers);
}

static void answer_call(struct switchboard *switchboard, const struct line *line,
                        const struct message *message, struct slice payload)
{
    struct buffer args = {0};
    while (payload.size > 0) {
        struct slice arg = {payload.data + sizeof(uint32_t), load_u32(payload.data)};
        buffer_append(&args, &arg, sizeof arg);
        slice_advance(&payload, sizeof(uint32_t) + arg.size);
    }
    struct queue answer = {0};
    struct reply reply = {.queue = &answer, .protocol = (uint8_t)message->number};
    switchboard->caller = (struct caller){(unsigned)(line - switchboard->lines), message->id};
    switchboard->hooks->call(switchboard->context, (const struct slice *)args.data,
                             args.size / sizeof(struct slice), &reply);
    if (answer.size > 0) {
        char *bytes = allocate(answer.size);
        queue_peek(&answer, 0, bytes, answer.size);
        switchboard_answer(switchboard, switchboard->caller, (struct slice){bytes, answer.size});
        free(bytes);
    }
    queue_clear(&answer);
    buffer_free(&args);
}

static void handle(struct switchboard *switchboard, struct line *line,
                   const struct message *message, struct slice payload)
{
    if (message->type == MESSAGE_LOG) {
        log_write((enum log_level)message->number, "%.*s", (int)payload.size, payload.data);
    } else if (!line->attached) {
        line->attached = message->type == MESSAGE_ATTACH && message->id == switchboard->control_id;
        switchboard->attached_count += line->attached;
        if (switchboard->attached_count == switchboard->channel->shared->core_count &&
            !switchboard->closing)
            switchboard->hooks->attached(switchboard->context);
    } else if (message->type == MESSAGE_PULSE) {
        switchboard->pulses_awaited--;
    } else if (message->type == MESSAGE_INFO) {
        switchboard->hooks->info(switchboard->context, payload);
    } else if (message->type == MESSAGE_BROADCAST) {
        if (!switchboard->closing)
            switchboard->hooks->broadcast(switchboard->context, message, payload);
    } else if (message->type == MESSAGE_USERS) {
        if (!switchboard->closing)
            switchboard->hooks->users(switchboard->context, message, payload);
    } else if (message->type >= MESSAGE_REPLICA_OPEN && message->type <= MESSAGE_ACKS_WANTED) {
        if (!switchboard->closing)
            switchboard->hooks->replication(
                switchboard->context, (unsigned)(line - switchboard->lines), message, payload);
    } else if (message->type != MESSAGE_CALL) {
        handle_pipe_message(switchboard, message, payload);
    } else if (!switchboard->closing) {
        answer_call(switchboard, line, message, payload);
    }
}

/* True if anything happened. */
static bool serve_lines(struct switchboard *switchboard)
{
    bool any = false;
    for (unsigned core = 0; core < switchboard->channel->shared->core_count; core++) {
        struct line *line = &switchboard->lines[core];
        struct message message;
        struct slice payload;
        for (unsigned i = 0;
             i < MESSAGES_PER_PASS && mailbox_receive(&line->mailbox, &message, &payload); i++) {
            handle(switchboard, line, &message, payload);
            any = true;
        }
        if (mailbox_needs_flush(&line->mailbox))
            mailbox_flush(&line->mailbox);
    }
    return any;
}

static void on_bell(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct switchboard *switchboard = context;
    channel_disarm_bell(switchboard->channel, BELL_CONTROL, true);
    serve_lines(switchboard);
    channel_arm_bell(switchboard->channel, BELL_CONTROL);
    /* If there may be more, ringing our own bell brings us back after the loop's other events. */
    if (serve_lines(switchboard))
        channel_ring_bell(switchboard->channel, BELL_CONTROL);
}

struct switchboard *switchboard_open(struct event_base *base, struct channel *channel,
                                     const struct switchboard_hooks *hooks, void *context)
{
    unsigned core_count = channel->shared->core_count;
    struct switchboard *switchboard =
        allocate_zeroed(sizeof *switchboard + core_count * sizeof(struct line));
    switchboard->channel = channel;
    switchboard->hooks = hooks;
    switchboard->context = context;
    list_init(&switchboard->pipes);
    randombytes_buf(&switchboard->control_id, sizeof switchboard->control_id);
    switchboard->control_id |= 1;

    for (unsigned core = 0; core < core_count; core++) {
        struct mailbox *mailbox = &switchboard->lines[core].mailbox;
        mailbox_open(mailbox, channel, core, SIDE_CONTROL);
        mailbox_send(mailbox,
                     (struct message){.type = MESSAGE_ATTACH, .id = switchboard->control_id},
                     SLICE(""));
    }
    switchboard->bell = event_new(base, channel->bell_fds[BELL_CONTROL], EV_READ | EV_PERSIST,
                                  on_bell, switchboard);
    event_add(switchboard->bell, NULL);
    event_active(switchboard->bell, EV_READ, 0);
    return switchboard;
}

void switchboard_send_to(struct switchboard *switchboard, unsigned core, struct message message,
                         struct slice payload)
{
    mailbox_send(&switchboard->lines[core].mailbox, message, payload);
    mailbox_flush(&switchboard->lines[core].mailbox);
}

void switchboard_send(struct switchboard *switchboard, struct message message, struct slice payload)
{
    switchboard_send_to(switchboard, 0, message, payload);
}

bool switchboard_take_pulse(struct switchboard *switchboard)
{
    if (switchboard->pulses_awaited > 0)
        return false;
    switchboard->pulses_awaited = switchboard->channel->shared->core_count;
    for (unsigned core = 0; core < switchboard->pulses_awaited; core++)
        switchboard_send_to(switchboard, core, (struct message){.type = MESSAGE_PULSE}, SLICE(""));
    return true;
}

void switchboard_close(struct switchboard *switchboard)
{
    switchboard->closing = true;
    serve_lines(switchboard);
    LIST_EACH (node, &switchboard->pipes) {
        struct pipe *pipe = CONTAINER_OF(node, struct pipe, link);
        pipe->hooks->closed(pipe->context);
        pipe_free(pipe);
    }
    for (unsigned core = 0; core < switchboard->channel->shared->core_count; core++)
        mailbox_close(&switchboard->lines[core].mailbox);
    event_free(switchboard->bell);
    free(switchboard);
}
