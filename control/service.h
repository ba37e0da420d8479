/* How the host knows of the server: its pid file, and what it tells systemd. */
#pragma once

#include "control/config/config.h"

/* As in Redis, a pid file that can't be written is only logged. */
void service_begin(const struct config *config);

/* Commands are being answered. */
void service_ready(void);

void service_end(const struct config *config);
