/* Control's half of dataplane/command/replication/barrier.c. */
#include <inttypes.h>

#include "base/log.h"
#include "control/replication/state.h"

static void on_output(void *context, struct slice bytes)
{
    log_error("a core refused a barrier: %.*s", SLICE_PRINT(bytes, 200));
    pipe_acknowledge(((struct replication *)context)->barrier.pipe);
}

static void on_closed(void *context)
{
    struct replication *replication = context;
    replication->barrier.pipe = NULL;
    replication_wake(replication);
}

static const struct pipe_hooks hooks = {on_output, .closed = on_closed};

void barrier_raise(struct replication *replication)
{
    struct barrier *barrier = &replication->barrier;
    struct buffer steps = {0};
    barrier->cut_id = history_new_cut_id();
    buffer_printf(&steps, "REPLCONF BARRIER SETTLE\r\nREPLCONF BARRIER %s %" PRIu64 "\r\n",
                  replication->role_has_changed ? "ROLE" : "CUT", barrier->cut_id);
    if (replication->role_has_changed && settings_say_replica(replication->settings))
        buffer_printf(&steps, "REPLCONF BARRIER UNBLOCK\r\n");
    replication->needs_barrier = replication->role_has_changed = false;
    barrier->pipe = pipe_open(replication->control->switchboard, PIPE_LOADER, &hooks, replication);
    pipe_write(barrier->pipe, buffer_slice(&steps));
    pipe_end(barrier->pipe);
    buffer_free(&steps);
}

void barrier_abandon(struct replication *replication)
{
    if (replication->barrier.pipe)
        pipe_close(replication->barrier.pipe);
    replication->barrier = (struct barrier){0};
}
