#include "control/bringup.h"

#include <inttypes.h>

#include "base/log.h"
#include "control/control.h"
#include "control/service.h"

static void announce(const struct control *control)
{
    const struct start_settings *start = &control->config.settings.start;
    char address[IP_TEXT_LIMIT];
    ip_format(start->network.addresses.items[0].address, address);
    if (start->network.port == 0 || start->network.nic.kind == NIC_MEMIF)
        log_notice("Ready to accept connections on %s",
                   start->network.port ? start->network.nic.name : "the operator's socket");
    else
        log_notice("Ready to accept connections. Try: redis-cli -h %s -p %" PRId64, address,
                   start->network.port);
}

static bool admit_operators(struct control *control)
{
    const struct config *config = &control->config;
    if (!config->unixsocket[0])
        return true;
    if (!control->socket)
        control->socket =
            operator_socket_open(control->base, config->unixsocket, (mode_t)config->unixsocketperm);
    if (control->socket)
        operator_socket_serve(control->socket, control->switchboard);
    return control->socket != NULL;
}

static void serve(struct control *control)
{
    if (settings_have_map(&control->config.settings.start) &&
        !(control->cluster = cluster_open(control))) {
        control_stop(control, EXIT_FAILURE);
        return;
    }
    replication_attach(control->replication, &control->startup.position);
    control->channel.shared->status.phase = PHASE_SERVING;
    control->has_served = true;
    control->failed_starts = 0;
    announce(control);
    service_ready();
}

static void on_aof_opened(void *context, bool opened)
{
    struct control *control = context;
    if (opened) {
        serve(control);
        return;
    }
    log_error("can't serve without an AOF; mend that, or start with \"appendonly no\"");
    control_stop(control, EXIT_FAILURE);
}

static void on_loaded(void *context, bool loaded)
{
    struct control *control = context;
    enum startup_source source = control->startup.source;
    enum aof_origin origin = source == SOURCE_NOTHING    ? AOF_ORIGIN_NOTHING
                             : source == SOURCE_MANIFEST ? AOF_ORIGIN_MANIFEST
                                                         : AOF_ORIGIN_OTHER_FILE;
    if (loaded)
        aof_open(&control->aof, origin, on_aof_opened, control);
    else
        control_stop(control, EXIT_FAILURE);
}

void bringup_send_users(void *context)
{
    struct control *control = context;
    struct user_text *users = &control->users;
    bool is_fresh = control->channel.shared->status.phase == PHASE_STARTING;
    switchboard_send(
        control->switchboard,
        (struct message){.type = MESSAGE_USERS, .id = users->password_serial, .number = is_fresh},
        is_fresh ? buffer_slice(&users->text) : SLICE(""));
    user_text_forget_versions(users);
}

void bringup_take_users(void *context, const struct message *message, struct slice text)
{
    struct control *control = context;
    const struct config *config = &control->config;
    if (message->number == 0) {
        user_text_complain(config, text);
        control_stop(control, EXIT_FAILURE);
        return;
    }
    user_text_keep(&control->users, message->number, (uint8_t)message->id, text);
    if (control->restarts == 0 && control->channel.shared->status.phase == PHASE_STARTING)
        user_text_mark_filed(&control->users);
    if (!admit_operators(control))
        control_stop(control, EXIT_FAILURE);
    else if (control->channel.shared->status.phase == PHASE_SERVING)
        serve(control);
    else
        startup_load(&control->startup, control->base, control->switchboard, &control->channel,
                     on_loaded, control);
}
