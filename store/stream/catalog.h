/* Items of one size, in order of id or of name: a stream's blocks, its groups, their consumers and
 * their pending entries.
 *
 * It is a B+tree shaped for a queue. Items stand within the leaves, so a pending entry costs no
 * allocation. Both end leaves are at hand, so adding at the back and removing at the front take
 * amortized constant time, and leaves that fill in order stay full. A lone leaf starts small, since
 * most consumers hold little.
 *
 * Items move: a change to a catalog spoils its cursors and all pointers to its items. */
#pragma once

#include "store/heap.h"
#include "store/stream/id.h"

/* Every item begins with one. A name's bytes must last as long as its item. */
union catalog_key {
    struct stream_id id;
    struct slice name;
};

#define BY_ID(value) ((union catalog_key){.id = (value)})
#define BY_NAME(value) ((union catalog_key){.name = (value)})

/* An item for something that lives elsewhere. */
struct catalog_link {
    union catalog_key key;
    void *target;
};

struct catalog {
    struct catalog_node *root, *first, *last;
    size_t count, node_count;
    uint16_t item_size, node_bytes;
    bool by_name;
};

enum { CATALOG_NODE_BYTES = 1024 };

#define CATALOG_OF(type) \
    ((struct catalog){.item_size = sizeof(type), .node_bytes = CATALOG_NODE_BYTES})
#define CATALOG_OF_NAMES                                        \
    ((struct catalog){.item_size = sizeof(struct catalog_link), \
                      .node_bytes = CATALOG_NODE_BYTES,         \
                      .by_name = true})

struct catalog_cursor {
    struct catalog_node *leaf;
    size_t slot;
};

/* These return an item and leave the cursor on it, or return NULL. */
void *catalog_first(const struct catalog *catalog, struct catalog_cursor *cursor);
void *catalog_last(const struct catalog *catalog, struct catalog_cursor *cursor);
void *catalog_next(struct catalog_cursor *cursor);
void *catalog_previous(struct catalog_cursor *cursor);
void *catalog_find(const struct catalog *catalog, union catalog_key key,
                   struct catalog_cursor *cursor);
/* The first item at or after `key`, and the last at or before it. */
void *catalog_ceiling(const struct catalog *catalog, union catalog_key key,
                      struct catalog_cursor *cursor);
void *catalog_floor(const struct catalog *catalog, union catalog_key key,
                    struct catalog_cursor *cursor);

/* By counting leaves from the first, so step on from it rather than ask for each rank. */
void *catalog_at(const struct catalog *catalog, size_t rank, struct catalog_cursor *cursor);

struct mover;

/* Moves the cursor's leaf out of doomed memory, with the inner nodes that begin with it. The cursor
 * follows, and its item is returned. */
void *catalog_compact_leaf(struct catalog *catalog, struct mover *mover,
                           struct catalog_cursor *cursor);

/* The item with `key`. If there was none, it is added, and is zeros after its key. */
void *catalog_put(struct catalog *catalog, struct heap *heap, union catalog_key key);

void catalog_remove(struct catalog *catalog, struct heap *heap, struct catalog_cursor cursor);

/* Empties the catalog, a leaf for each unit of `*budget`. True once it is empty. */
bool catalog_release(struct catalog *catalog, struct heap *heap, size_t *budget);

/* What an item that is a link leads to. No item leads to NULL. */
static inline void *catalog_target(const struct catalog_link *link)
{
    return link ? link->target : NULL;
}

/* For stepping through a catalog of links. */
static inline void *catalog_first_target(const struct catalog *catalog,
                                         struct catalog_cursor *cursor)
{
    return catalog_target(catalog_first(catalog, cursor));
}

static inline void *catalog_next_target(struct catalog_cursor *cursor)
{
    return catalog_target(catalog_next(cursor));
}
