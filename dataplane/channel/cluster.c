#include "dataplane/channel/cluster.h"

#include <stddef.h>
#include <string.h>

#include "dataplane/channel/publication.h"

static void copy_map(void *copy, const void *original)
{
    struct cluster_map *to = copy;
    const struct cluster_map *from = original;
    memcpy(to, from, offsetof(struct cluster_map, nodes));
    memcpy(to->nodes, from->nodes,
           LESSER(to->node_count, (uint16_t)NODE_LIMIT) * sizeof *to->nodes);
}

void cluster_board_publish(struct cluster_board *board, const struct cluster_map *map)
{
    publication_write(&board->map_version, board->maps, sizeof *map, copy_map, map);
}

uint64_t cluster_board_read(const struct cluster_board *board, struct cluster_map *map)
{
    return publication_read(&board->map_version, board->maps, sizeof *map, copy_map, map);
}
