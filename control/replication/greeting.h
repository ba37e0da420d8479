/* What a replica says to its primary, and how it reads the answers. No I/O. */
#pragma once

#include "control/config/config.h"
#include "control/replication/position.h"

struct greeting {
    unsigned replies_left;
    bool awaits_auth, names_nodes;
};

/* All that comes before PSYNC, which may be sent only once every reply is in. */
void greeting_write(struct greeting *greeting, const struct config *config, struct buffer *out);

/* In a cluster, this follows it. */
void greeting_name_nodes(struct greeting *greeting, const char *node_id, const char *primary_id,
                         struct buffer *out);

/* What the reply has refused, or NULL. Any other option may be unknown to the primary. */
const char *greeting_take_reply(struct greeting *greeting, struct slice line);

/* With no position, it asks for a full sync. */
void greeting_write_psync(const struct position *position, bool is_failover, struct buffer *out);

enum verdict {
    VERDICT_FULL,     /* The position is the snapshot's. */
    VERDICT_CONTINUE, /* It has only an id, if the primary gave one. */
    VERDICT_REFUSED,
};

enum verdict greeting_read_verdict(struct slice line, struct position *position);

/* `synced` is zero without an AOF. */
void greeting_write_ack(uint64_t applied, uint64_t synced, struct buffer *out);
