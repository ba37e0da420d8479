/* Control's end of the message rings, in its event loop: it attaches to the cores, carries pipes to
 * them, and answers the commands that they forward. */
#pragma once

#include <event2/event.h>

#include "dataplane/channel/mailbox.h"
#include "dataplane/resp/reply.h"

struct switchboard;

struct switchboard_hooks {
    /* Every core has answered, so the port is being served. */
    void (*attached)(void *context);
    /* The answer to a MESSAGE_USERS. */
    void (*users)(void *context, const struct message *message, struct slice payload);
    /* A forwarded command. If it writes no reply, the client gets none. */
    void (*call)(void *context, const struct slice *args, size_t count, struct reply *reply);
    /* The answer to a MESSAGE_INFO. */
    void (*info)(void *context, struct slice text);
    /* A message about replicas. */
    void (*replication)(void *context, unsigned core, const struct message *message,
                        struct slice payload);
    void (*broadcast)(void *context, const struct message *message, struct slice payload);
};

struct switchboard *switchboard_open(struct event_base *base, struct channel *channel,
                                     const struct switchboard_hooks *hooks, void *context);

void switchboard_send_to(struct switchboard *switchboard, unsigned core, struct message message,
                         struct slice payload);

/* To the first core. */
void switchboard_send(struct switchboard *switchboard, struct message message,
                      struct slice payload);

/* Whether every core has answered since this was last true. If so, they are asked again. */
bool switchboard_take_pulse(struct switchboard *switchboard);

/* A client that is waiting for the answer to a forwarded command. */
struct caller {
    unsigned core;
    uint64_t id;
};

/* Within the `call` hook: who is asking, for a command that will be answered later. */
struct caller switchboard_caller(const struct switchboard *switchboard);

/* `reply` is finished RESP. The client may have gone. */
void switchboard_answer(struct switchboard *switchboard, struct caller caller, struct slice reply);

/* The same for a list of struct caller. Answering frees the list. */
void switchboard_add_caller(const struct switchboard *switchboard, struct buffer *callers);
void switchboard_answer_all(struct switchboard *switchboard, struct buffer *callers,
                            struct slice reply);

/* Delivers what the cores have sent, then closes every pipe. Not to be called from a hook. */
void switchboard_close(struct switchboard *switchboard);

/* A byte stream to a core, which treats it as a client. */
struct pipe;

struct pipe_hooks {
    /* Output. The core sends a window's worth, and then waits for pipe_acknowledge(). */
    void (*output)(void *context, struct slice bytes);
    /* pipe_room() has grown. It may be NULL. */
    void (*writable)(void *context);
    /* The core has closed it. The pipe is gone when this returns. */
    void (*closed)(void *context);
};

struct pipe *pipe_open_to(struct switchboard *switchboard, unsigned core, enum pipe_kind kind,
                          const struct pipe_hooks *hooks, void *context);

/* To each core in turn. */
struct pipe *pipe_open(struct switchboard *switchboard, enum pipe_kind kind,
                       const struct pipe_hooks *hooks, void *context);

struct pipe *pipe_open_primary(struct switchboard *switchboard, const struct primary_pipe *primary,
                               const struct pipe_hooks *hooks, void *context);

/* How much the next pipe_write() may be given. */
size_t pipe_room(const struct pipe *pipe);
void pipe_write(struct pipe *pipe, struct slice bytes);

/* Moves as much of the queue as there is room for, and says how much. */
size_t pipe_write_from(struct pipe *pipe, struct queue *queue);

/* No more input: the core closes the pipe once it has answered everything. */
void pipe_end(struct pipe *pipe);

/* All output so far has been dealt with. */
void pipe_acknowledge(struct pipe *pipe);

/* Drops the pipe at once, calling no hook. */
void pipe_close(struct pipe *pipe);
