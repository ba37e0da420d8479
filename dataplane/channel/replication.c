#include "dataplane/channel/replication.h"

#include <stddef.h>
#include <string.h>

#include "dataplane/channel/publication.h"

static void copy_status(void *copy, const void *original)
{
    struct replication_status *to = copy;
    const struct replication_status *from = original;
    memcpy(to, from, offsetof(struct replication_status, replicas));
    memcpy(to->replicas, from->replicas,
           LESSER(to->replica_count, (unsigned)REPLICA_LIMIT) * sizeof *to->replicas);
}

void board_publish_status(struct replication_board *board, const struct replication_status *status)
{
    publication_write(&board->status_version, board->statuses, sizeof *status, copy_status, status);
}

void board_read_status(const struct replication_board *board, struct replication_status *status)
{
    publication_read(&board->status_version, board->statuses, sizeof *status, copy_status, status);
}
