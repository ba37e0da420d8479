#include "control/service.h"

#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "base/log.h"

void service_begin(const struct config *config)
{
    if (!config->pidfile[0])
        return;
    FILE *file = fopen(config->pidfile, "we");
    if (file)
        fprintf(file, "%d\n", getpid());
    if (!file || fclose(file) != 0)
        log_warning("can't write pidfile %s: %m", config->pidfile);
}

void service_ready(void)
{
    sd_notify(0, "READY=1\nSTATUS=Ready to accept connections");
}

void service_end(const struct config *config)
{
    sd_notify(0, "STOPPING=1");
    if (config->pidfile[0])
        unlink(config->pidfile);
}
