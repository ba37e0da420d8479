#include "store/stream/catalog.h"

#include "store/compaction/mover.h"

/* An inner node's items are links to its children, each under exactly the least key beneath it, so
 * that no name is referred to once its item has gone. The exception is the first link of each
 * level, whose key is never looked at and so never kept up. */
struct catalog_node {
    struct catalog_node *parent, *previous, *next;
    uint16_t count, capacity, item_size;
    bool is_leaf;
    _Alignas(8) char items[];
};

static void *item_at(const struct catalog_node *node, size_t slot)
{
    return (char *)node->items + slot * node->item_size;
}

static union catalog_key *key_at(const struct catalog_node *node, size_t slot)
{
    return item_at(node, slot);
}

static struct catalog_node *child_at(const struct catalog_node *node, size_t slot)
{
    return ((struct catalog_link *)item_at(node, slot))->target;
}

static size_t slot_in_parent(const struct catalog_node *node)
{
    size_t slot = 0;
    while (child_at(node->parent, slot) != node)
        slot++;
    return slot;
}

static ALWAYS_INLINE bool is_less(const struct catalog *catalog, const union catalog_key *a,
                                  const union catalog_key *b)
{
    if (!catalog->by_name)
        return stream_id_less(a->id, b->id);
    int order = memcmp(a->name.data, b->name.data, LESSER(a->name.size, b->name.size));
    return order < 0 || (order == 0 && a->name.size < b->name.size);
}

/* The first slot from `low` on whose key is greater, or else the count. */
static size_t slot_after(const struct catalog *catalog, const struct catalog_node *node, size_t low,
                         const union catalog_key *key)
{
    for (size_t high = node->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (is_less(catalog, key, key_at(node, middle)))
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

/* Where an item would go if it came just after `key`. The catalog must not be empty. */
static struct catalog_cursor place_after(const struct catalog *catalog,
                                         const union catalog_key *key)
{
    struct catalog_node *node = catalog->last;
    if (!is_less(catalog, key, key_at(node, node->count - 1)))
        return (struct catalog_cursor){node, node->count};
    if (is_less(catalog, key, key_at(node, 0))) {
        node = catalog->first;
        if (is_less(catalog, key_at(node, node->count - 1), key))
            node = catalog->root;
        while (!node->is_leaf)
            node = child_at(node, slot_after(catalog, node, 1, key) - 1);
    }
    return (struct catalog_cursor){node, slot_after(catalog, node, 0, key)};
}

void *catalog_first(const struct catalog *catalog, struct catalog_cursor *cursor)
{
    *cursor = (struct catalog_cursor){catalog->first, 0};
    return cursor->leaf ? item_at(cursor->leaf, 0) : NULL;
}

void *catalog_last(const struct catalog *catalog, struct catalog_cursor *cursor)
{
    struct catalog_node *leaf = catalog->last;
    *cursor = (struct catalog_cursor){leaf, leaf ? leaf->count - 1 : 0};
    return leaf ? item_at(leaf, cursor->slot) : NULL;
}

void *catalog_next(struct catalog_cursor *cursor)
{
    if (++cursor->slot == cursor->leaf->count) {
        *cursor = (struct catalog_cursor){cursor->leaf->next, 0};
        if (!cursor->leaf)
            return NULL;
    }
    return item_at(cursor->leaf, cursor->slot);
}

void *catalog_previous(struct catalog_cursor *cursor)
{
    if (cursor->slot == 0) {
        if (!cursor->leaf->previous)
            return NULL;
        cursor->leaf = cursor->leaf->previous;
        cursor->slot = cursor->leaf->count;
    }
    return item_at(cursor->leaf, --cursor->slot);
}

void *catalog_floor(const struct catalog *catalog, union catalog_key key,
                    struct catalog_cursor *cursor)
{
    if (!catalog->root)
        return NULL;
    *cursor = place_after(catalog, &key);
    return catalog_previous(cursor);
}

void *catalog_find(const struct catalog *catalog, union catalog_key key,
                   struct catalog_cursor *cursor)
{
    union catalog_key *item = catalog_floor(catalog, key, cursor);
    return item && !is_less(catalog, item, &key) ? item : NULL;
}

void *catalog_ceiling(const struct catalog *catalog, union catalog_key key,
                      struct catalog_cursor *cursor)
{
    union catalog_key *item = catalog_floor(catalog, key, cursor);
    if (!item)
        return catalog_first(catalog, cursor);
    return is_less(catalog, item, &key) ? catalog_next(cursor) : item;
}

void *catalog_at(const struct catalog *catalog, size_t rank, struct catalog_cursor *cursor)
{
    if (rank >= catalog->count)
        return NULL;
    struct catalog_node *leaf = catalog->first;
    for (; rank >= leaf->count; leaf = leaf->next)
        rank -= leaf->count;
    *cursor = (struct catalog_cursor){leaf, rank};
    return item_at(leaf, rank);
}

static size_t full_capacity(const struct catalog *catalog, size_t item_size)
{
    return (catalog->node_bytes - sizeof(struct catalog_node)) / item_size;
}

static struct catalog_node *new_node(struct catalog *catalog, struct heap *heap, bool is_leaf)
{
    uint16_t item_size = is_leaf ? catalog->item_size : sizeof(struct catalog_link);
    uint16_t capacity = catalog->root ? full_capacity(catalog, item_size) : 1;
    struct catalog_node *node = heap_allocate(heap, sizeof *node + (size_t)capacity * item_size);
    *node = (struct catalog_node){.capacity = capacity, .item_size = item_size, .is_leaf = is_leaf};
    catalog->node_count++;
    return node;
}

static struct catalog_node *widen_lone_leaf(struct catalog *catalog, struct heap *heap)
{
    struct catalog_node *leaf = catalog->root;
    leaf->capacity = LESSER((size_t)4 * leaf->capacity, full_capacity(catalog, leaf->item_size));
    leaf = heap_reallocate(heap, leaf, sizeof *leaf + (size_t)leaf->capacity * leaf->item_size);
    return catalog->root = catalog->first = catalog->last = leaf;
}

/* Moves the items of `from`, starting at `slot`, to the end of `to`. */
static void move_items(struct catalog_node *to, struct catalog_node *from, size_t slot)
{
    size_t count = from->count - slot;
    memcpy(item_at(to, to->count), item_at(from, slot), count * to->item_size);
    for (size_t i = 0; !to->is_leaf && i < count; i++)
        child_at(to, to->count + i)->parent = to;
    to->count += count;
    from->count = slot;
}

/* Makes room for an item at `slot` of a full node. The caller links the new node to its parent. */
static struct catalog_node *split(struct catalog *catalog, struct heap *heap,
                                  struct catalog_node *node, size_t slot)
{
    if (!node->parent) {
        node->parent = catalog->root = new_node(catalog, heap, false);
        *(struct catalog_link *)item_at(node->parent, node->parent->count++) =
            (struct catalog_link){.target = node};
    }
    struct catalog_node *right = new_node(catalog, heap, node->is_leaf);
    move_items(right, node, !node->next && slot == node->count ? slot : node->count / 2U);
    right->previous = node;
    right->next = node->next;
    if (node->next)
        node->next->previous = right;
    node->next = right;
    if (catalog->last == node)
        catalog->last = right;
    return right;
}

/* Opens a slot and writes its key. `*right` is what a split added, or NULL. */
static struct catalog_cursor open_slot(struct catalog *catalog, struct heap *heap,
                                       struct catalog_node *node, size_t slot,
                                       union catalog_key key, struct catalog_node **right)
{
    *right = node->count == node->capacity ? split(catalog, heap, node, slot) : NULL;
    if (*right && slot >= node->count) {
        slot -= node->count;
        node = *right;
    }
    if (slot < node->count)
        memmove(item_at(node, slot + 1), item_at(node, slot),
                (node->count - slot) * node->item_size);
    node->count++;
    *key_at(node, slot) = key;
    return (struct catalog_cursor){node, slot};
}

void *catalog_put(struct catalog *catalog, struct heap *heap, union catalog_key key)
{
    struct catalog_cursor at = {0};
    if (catalog->root)
        at = place_after(catalog, &key);
    else
        at.leaf = catalog->root = catalog->first = catalog->last = new_node(catalog, heap, true);
    if (at.slot > 0 && !is_less(catalog, key_at(at.leaf, at.slot - 1), &key))
        return item_at(at.leaf, at.slot - 1);
    if (at.leaf->count == at.leaf->capacity &&
        at.leaf->capacity < full_capacity(catalog, catalog->item_size))
        at.leaf = widen_lone_leaf(catalog, heap);

    struct catalog_node *right;
    at = open_slot(catalog, heap, at.leaf, at.slot, key, &right);
    while (right) {
        struct catalog_node *child = right, *left = right->previous;
        struct catalog_cursor above = open_slot(
            catalog, heap, left->parent, slot_in_parent(left) + 1, *key_at(child, 0), &right);
        ((struct catalog_link *)item_at(above.leaf, above.slot))->target = child;
        child->parent = above.leaf;
    }
    catalog->count++;
    union catalog_key *item = item_at(at.leaf, at.slot);
    memset(item + 1, 0, catalog->item_size - sizeof *item);
    return item;
}

static void close_slot(struct catalog_node *node, size_t slot)
{
    node->count--;
    memmove(item_at(node, slot), item_at(node, slot + 1), (node->count - slot) * node->item_size);
    /* The node may have a new least key, and so may its ancestors. */
    for (; slot == 0 && node->count > 0 && node->previous; node = node->parent) {
        slot = slot_in_parent(node);
        *key_at(node->parent, slot) = *key_at(node, 0);
    }
}

/* Frees a node whose items have gone, and returns its parent. */
static struct catalog_node *discard(struct catalog *catalog, struct heap *heap,
                                    struct catalog_node *node)
{
    struct catalog_node *parent = node->parent;
    if (parent)
        close_slot(parent, slot_in_parent(node));
    else
        catalog->root = NULL;
    if (node->previous)
        node->previous->next = node->next;
    if (node->next)
        node->next->previous = node->previous;
    if (catalog->first == node)
        catalog->first = node->next;
    if (catalog->last == node)
        catalog->last = node->previous;
    catalog->node_count--;
    heap_free(heap, node);
    return parent;
}

/* Some room is left, so that a merge isn't undone by the next addition. */
static bool can_merge(const struct catalog_node *left, const struct catalog_node *right)
{
    return left && right && left->parent == right->parent &&
           left->count + right->count <= left->capacity * 3 / 4;
}

/* After `node` has lost items: merges it with a sibling if it is sparse, and so on upward. */
static void settle(struct catalog *catalog, struct heap *heap, struct catalog_node *node)
{
    while (node && node->count <= node->capacity / 4) {
        if (node->count > 0) {
            if (can_merge(node, node->next))
                node = node->next;
            else if (!can_merge(node->previous, node))
                break;
            move_items(node->previous, node, 0);
        }
        node = discard(catalog, heap, node);
    }
    while ((node = catalog->root) && !node->is_leaf && node->count == 1) {
        struct catalog_node *child = child_at(node, 0);
        discard(catalog, heap, node);
        child->parent = NULL;
        catalog->root = child;
    }
}

void catalog_remove(struct catalog *catalog, struct heap *heap, struct catalog_cursor cursor)
{
    catalog->count--;
    close_slot(cursor.leaf, cursor.slot);
    settle(catalog, heap, cursor.leaf);
}

bool catalog_release(struct catalog *catalog, struct heap *heap, size_t *budget)
{
    for (; catalog->last && *budget > 0; --*budget) {
        catalog->count -= catalog->last->count;
        catalog->last->count = 0;
        settle(catalog, heap, catalog->last);
    }
    return !catalog->last;
}

static struct catalog_node *move_node(struct catalog *catalog, struct mover *mover,
                                      struct catalog_node *old)
{
    struct catalog_link *link = old->parent ? item_at(old->parent, slot_in_parent(old)) : NULL;
    struct catalog_node *node = mover_move(mover, old);
    if (node == old)
        return node;
    if (link)
        link->target = node;
    else
        catalog->root = node;
    if (node->previous)
        node->previous->next = node;
    else if (node->is_leaf)
        catalog->first = node;
    if (node->next)
        node->next->previous = node;
    else if (node->is_leaf)
        catalog->last = node;
    for (size_t slot = 0; !node->is_leaf && slot < node->count; slot++)
        child_at(node, slot)->parent = node;
    return node;
}

void *catalog_compact_leaf(struct catalog *catalog, struct mover *mover,
                           struct catalog_cursor *cursor)
{
    struct catalog_node *node = cursor->leaf = move_node(catalog, mover, cursor->leaf);
    while (node->parent && child_at(node->parent, 0) == node)
        node = move_node(catalog, mover, node->parent);
    return item_at(cursor->leaf, cursor->slot);
}
