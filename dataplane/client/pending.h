/* Replies that come later, from control or from the other cores. Their client waits meanwhile, and
 * holds no latch. Within EXEC each has a gap in the transaction's reply, which is held until all
 * are filled. */
#pragma once

#include "dataplane/client/client.h"

enum pending_place {
    PENDING_NEXT,   /* It is the client's next reply. */
    PENDING_IN_GAP, /* Other replies will be written after it. */
    PENDING_UNWANTED,
    PENDING_ASIDE, /* The client has its reply already, which is held until this is answered. */
};

/* Turns control's answer, unless that is an error, into the client's reply. */
typedef void answer_handler(struct client *client, struct slice answer, struct reply *reply);

/* Has control run a command. `then` may be NULL. */
void pending_ask_control(struct client *client, enum pending_place place, const struct slice *args,
                         size_t count, answer_handler *then);

/* Has the client wait for pending_answer() to be given the returned id. */
uint64_t pending_reserve(struct client *client, enum pending_place place);

/* `reply` is finished RESP. Nothing happens if the client has gone. */
void pending_answer(struct worker *worker, uint64_t id, struct slice reply);

/* Answers with an error all that control was asked. */
void pending_fail_control(struct worker *worker);

void pending_forget(struct client *client);

/* A question that visits every core in turn, and comes back to answer its client. It begins a
 * larger struct, from malloc. */
struct tour {
    struct mail mail;
    void (*visit)(struct worker *worker, struct tour *tour);
    /* Back on the first core: writes the reply, and frees what the tour holds. */
    void (*finish)(struct tour *tour, struct reply *reply);
    unsigned origin;
    uint8_t protocol;
    uint64_t pending_id;
};

void tour_start(struct client *client, enum pending_place place, struct tour *tour);

/* A tour that carries nothing, and answers OK. */
void tour_start_plain(struct client *client, enum pending_place place,
                      void (*visit)(struct worker *worker, struct tour *tour));
