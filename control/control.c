#include "control/control.h"

#include <signal.h>

#include "base/log.h"
#include "control/service.h"
#include "control/supervisor.h"

void control_stop(struct control *control, int exit_status)
{
    control->exit_status |= exit_status;
    event_base_loopbreak(control->base);
}

void control_apply_config(struct control *control)
{
    log_set_level((enum log_level)control->config.loglevel);
    dump_derive_settings(control);
    surveyor_configure(control->surveyor, &control->config.settings);
    replication_derive_settings(control->replication);
    aof_apply_config(&control->aof); /* This publishes the settings. */
    replication_wake(control->replication);
}

static void on_signal(evutil_socket_t number, short what, void *context)
{
    (void)what;
    shutdown_on_signal(context, number);
}

static bool open_metrics(struct control *control)
{
    const char *address = control->config.metrics;
    if (*address)
        control->metrics = endpoint_open(control->base, address, &control->switchboard);
    return control->metrics || !*address;
}

int control_run(struct control *control)
{
    control->dataplane = NO_PROCESS;
    log_set_level((enum log_level)control->config.loglevel);
    if (!home_enter(&control->home, &control->config) ||
        !user_text_open(&control->users, &control->config))
        return EXIT_FAILURE;

    if (!log_set_file(control->config.logfile)) {
        log_error("can't write logfile %s: %m", control->config.logfile);
        return EXIT_FAILURE;
    }
    config_announce(&control->config);
    service_begin(&control->config);

    control->base = event_base_new();
    aof_init(&control->aof, control->base, &control->config, &control->channel);
    if (!(control->replication = replication_open(control)))
        return EXIT_FAILURE;
    struct event *signals[] = {evsignal_new(control->base, SIGTERM, on_signal, control),
                               evsignal_new(control->base, SIGINT, on_signal, control)};
    for (size_t i = 0; i < LENGTH(signals); i++)
        event_add(signals[i], NULL);

    if (open_metrics(control) && supervisor_start(control))
        event_base_dispatch(control->base);
    else
        control->exit_status = EXIT_FAILURE;

    /* The operator's connections close last, so that whoever sent SHUTDOWN finds it finished. */
    if (control->socket)
        operator_socket_hold_open(control->socket);
    if (!supervisor_stop(control))
        control->exit_status = EXIT_FAILURE;
    if (control->socket)
        operator_socket_close(control->socket);
    for (size_t i = 0; i < LENGTH(signals); i++)
        event_free(signals[i]);
    if (control->metrics)
        endpoint_close(control->metrics);
    replication_close(control->replication);
    user_text_close(&control->users);
    event_base_free(control->base);
    service_end(&control->config);
    if (control->exit_status == EXIT_SUCCESS)
        log_notice("stopped");
    return control->exit_status;
}
