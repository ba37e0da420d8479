#include "control/shutdown.h"

#include <errno.h>
#include <signal.h>

#include "base/log.h"
#include "control/control.h"

#define ERROR_CALLED_OFF "ERR Errors trying to SHUTDOWN. Check logs."

static void stop(struct control *control, int exit_status)
{
    buffer_free(&control->shutdown.callers);
    control_stop(control, exit_status);
}

static void call_off(struct control *control)
{
    switchboard_answer_all(control->switchboard, &control->shutdown.callers,
                           SLICE("-" ERROR_CALLED_OFF "\r\n"));
    control->shutdown = (struct shutdown){0};
    replication_resume(control->replication);
}

static bool aof_has_everything(const struct control *control)
{
    const struct control_status *status = &control->channel.shared->status;
    return status->aof.state == AOF_ON && !status->aof_errno;
}

static void on_saved(struct control *control, int error)
{
    const struct shutdown *shutdown = &control->shutdown;
    if (error == 0 || error == ECANCELED) {
        stop(control, error ? EXIT_FAILURE : EXIT_SUCCESS);
    } else if (shutdown->options & SHUTDOWN_FORCE) {
        log_warning("stopping without the dump, as FORCE allows");
        stop(control, EXIT_SUCCESS);
    } else if (shutdown->is_signalled && aof_has_everything(control)) {
        /* Nobody is there to be told, and a service manager would only follow with SIGKILL. */
        log_warning("stopping without the dump, since the AOF has every write");
        stop(control, EXIT_SUCCESS);
    } else {
        log_error("the shutdown is called off, since the dump can't be saved; SHUTDOWN NOSAVE or "
                  "FORCE overrides that");
        call_off(control);
    }
}

static bool is_serving(const struct control *control)
{
    return control->snapshotter && control->channel.shared->status.phase == PHASE_SERVING;
}

/* A start would load an older AOF, or none, in place of one that has no base yet. */
static bool lacks_aof_base(const struct control *control)
{
    return is_serving(control) && control->channel.shared->status.aof.state == AOF_STARTING;
}

static void save_and_stop(void *context);

static void on_aof_base(void *context, bool written)
{
    struct control *control = context;
    if (!control->shutdown.is_under_way)
        return;
    if (written) {
        save_and_stop(control);
        return;
    }
    log_error("the shutdown is called off, since the AOF has no base; FORCE overrides that");
    call_off(control);
}

static void save_and_stop(void *context)
{
    struct control *control = context;
    unsigned options = control->shutdown.options;
    if (lacks_aof_base(control) && !(options & SHUTDOWN_FORCE)) {
        log_notice("waiting for the AOF's first base");
        aof_await_base(&control->aof, on_aof_base, control);
        return;
    }
    /* Half a load must never take the dump's place, nor what a crash has left. */
    if (is_serving(control) && !control->config.settings.replication.has_lost_data &&
        !(options & SHUTDOWN_NOSAVE) &&
        (options & SHUTDOWN_SAVE || control->config.saving.rules.count > 0)) {
        if (control->dump.kind != DUMP_LAST)
            dump_save_last(&control->dump, on_saved);
        return;
    }
    if (control->snapshotter)
        dump_cancel(&control->dump);
    stop(control, EXIT_SUCCESS);
}

static void begin(struct control *control, unsigned options)
{
    control->shutdown.is_under_way = true;
    control->shutdown.options |= options;
    int64_t wait_s = control->shutdown.options & SHUTDOWN_NOW
                         ? 0
                         : control->config.replication.shutdown_timeout_s;
    replication_quiesce(control->replication, wait_s * 1000, save_and_stop, control);
}

static void abort_command(struct control *control, struct reply *reply)
{
    if (!control->shutdown.is_under_way) {
        reply_error(reply, "ERR No shutdown in progress.");
        return;
    }
    log_notice("a client called off the shutdown");
    if (control->dump.kind == DUMP_LAST)
        dump_cancel(&control->dump);
    call_off(control);
    reply_ok(reply);
}

void shutdown_command(struct control *control, const struct slice *args, size_t count,
                      struct reply *reply)
{
    unsigned options = 0;
    bool aborts = false, is_sound = true;
    for (size_t i = 0; i < count; i++) {
        options |= shutdown_option_named(args[i]);
        aborts |= slice_is(args[i], "abort");
        is_sound &= shutdown_option_named(args[i]) || slice_is(args[i], "abort");
    }
    if (!is_sound || (options & SHUTDOWN_SAVE && options & SHUTDOWN_NOSAVE) ||
        (aborts && options)) {
        reply_error(reply, "ERR syntax error");
    } else if (aborts) {
        abort_command(control, reply);
    } else if (control->channel.shared->status.aof_errno && !(options & SHUTDOWN_FORCE)) {
        log_warning("SHUTDOWN refused, since the AOF can't be written; FORCE overrides that");
        reply_error(reply, ERROR_CALLED_OFF);
    } else if (lacks_aof_base(control) && !(options & SHUTDOWN_FORCE)) {
        log_warning("SHUTDOWN refused, since the AOF has no base yet; FORCE overrides that");
        reply_error(reply, ERROR_CALLED_OFF);
    } else {
        log_notice("a client asked for a shutdown");
        switchboard_add_caller(control->switchboard, &control->shutdown.callers);
        begin(control, options);
    }
}

void shutdown_on_signal(struct control *control, int number)
{
    const struct saving_config *saving = &control->config.saving;
    if (number == SIGINT && control->shutdown.is_under_way) {
        log_warning("received SIGINT during a shutdown; stopping without waiting");
        control->exit_status = EXIT_FAILURE;
        begin(control, SHUTDOWN_NOSAVE | SHUTDOWN_NOW | SHUTDOWN_FORCE);
        return;
    }
    log_notice("received SIG%s; shutting down", sigabbrev_np(number));
    control->shutdown.is_signalled = true;
    begin(control, number == SIGINT ? saving->on_sigint : saving->on_sigterm);
}
