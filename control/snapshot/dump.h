/* The dump: when it is saved, who waits for that, and what follows from a failure. */
#pragma once

#include "control/replication/position.h"
#include "control/snapshot/snapshotter.h"
#include "control/switchboard.h"

struct control;

enum dump_kind {
    DUMP_NONE,
    DUMP_IN_BACKGROUND,
    DUMP_AWAITED, /* By SAVE or FLUSHALL. */
    DUMP_LAST,
};

/* Lasts for one data plane's life, and needs its snapshotter and switchboard. */
struct dump {
    struct control *control;
    struct event *timer;
    enum dump_kind kind; /* Of the one that has been ordered. */
    struct snapshot_order order;
    struct position_aux position;
    uint64_t changes; /* At its cut. */
    uint64_t saved_us, tried_us;
    struct buffer awaiting_cut, awaiting_end; /* Of struct caller. */
    void (*after_last)(struct control *control, int error);
};

void dump_open(struct dump *dump, struct control *control);

/* After the snapshotter has closed. */
void dump_close(struct dump *dump);

/* Works out the settings that follow from the rules and from how the last save went. */
void dump_derive_settings(struct control *control);

/* Counts towards the rules what the cores don't: a load from a file that isn't kept. */
void dump_count_changes(struct dump *dump, uint64_t count);

/* Runs SAVE, BGSAVE or control's share of FLUSHALL. False if the command is none of these. */
bool dump_answer_command(struct dump *dump, const struct slice *args, struct reply *reply);

/* Cancels every other snapshot, and takes one after which no write is served. */
void dump_save_last(struct dump *dump, void (*then)(struct control *control, int error));

/* Gives up the one that has been ordered, if any. */
void dump_cancel(struct dump *dump);
