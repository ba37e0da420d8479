/* Runs a burst's input in stages, so that its cache misses overlap: parse everything, hash the keys
 * and prefetch their buckets, prefetch their entries, and only then execute, in order. */
#pragma once

#include "dataplane/command/dispatch.h"
#include "dataplane/net/frame.h"

enum {
    BATCH_COMMANDS = 64,
    BATCH_ARGS = 1024,
};

/* Some of a client's stream, lent until the batch has run. */
struct piece {
    struct client *client;
    struct slice bytes;
};

struct staged {
    struct client *client;
    struct request *request; /* `in_place`, or one that this owns. */
    struct plan plan;
    struct request in_place;
};

struct batch {
    size_t piece_count, next_piece;
    size_t staged_count, next_staged;
    size_t arg_count;
    bool from_backlog; /* The one piece is the front of its client's own input queue. */
    struct piece pieces[FRAME_BURST];
    struct staged staged[BATCH_COMMANDS];
    struct slice args[BATCH_ARGS];
    struct call call;
};

void batch_open(struct batch *batch, struct worker *worker);
void batch_close(struct batch *batch);

/* Adds at most one piece for each frame of a burst. */
static inline void batch_add(struct batch *batch, struct client *client, struct slice bytes)
{
    batch->pieces[batch->piece_count++] = (struct piece){client, bytes};
}

/* Adds bytes that aren't lent. They are copied, and run in a later turn. */
void batch_add_copy(struct batch *batch, struct client *client, struct slice bytes);

void batch_run(struct batch *batch);

/* Gives each client that had work left over from an earlier turn a slice of time, oldest first.
 * False if none of them could do anything. */
bool batch_run_ready(struct batch *batch);

/* The running command is about to yield: hands all that hasn't run to its clients, so that the
 * nested turn can run it. */
void batch_spill(struct batch *batch);
