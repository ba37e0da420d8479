#include "store/list/chain.h"

enum { SPARE_SLOTS = 1, SLOTS_PER_STEP = 1024 };

static size_t size_of(const struct cell_block *block)
{
    return block->end - block->start;
}

static bool fits(const struct chain_rules *rules, size_t size, size_t count)
{
    return (size <= rules->limits.bytes && count <= rules->limits.count) || count <= 1;
}

static struct cell_block *outermost(const struct chain *chain, enum side side)
{
    return &chain->blocks[side == SIDE_HEAD ? 0 : chain->block_count - 1];
}

/* An empty block, which is filled from its start. It makes use of the allocator's rounding. */
static struct cell_block block_new(struct heap *heap, size_t capacity)
{
    char *bytes = heap_allocate(heap, capacity);
    return (struct cell_block){.bytes = bytes, .capacity = (uint32_t)heap_block_size(bytes)};
}

static void block_append(struct cell_block *block, struct cells cells, bool may_have_blobs)
{
    size_t size = (size_t)(cells.end - cells.start);
    memcpy(block->bytes + block->end, cells.start, size);
    block->end += (uint32_t)size;
    block->count += (uint16_t)cells.count;
    block->may_have_blobs |= may_have_blobs;
}

/* Moves the cells to an allocation of `capacity` bytes, at `start` within it. */
static void block_move(struct cell_block *block, struct heap *heap, size_t capacity, size_t start)
{
    struct cell_block moved = block_new(heap, capacity);
    moved.first = block->first;
    moved.start = moved.end = (uint32_t)start;
    block_append(&moved, block_cells(block), block->may_have_blobs);
    heap_free(heap, block->bytes);
    *block = moved;
}

/* Returns the work done, in frees. */
static size_t block_free(struct cell_block *block, struct heap *heap)
{
    struct cells cells = block_cells(block);
    size_t blobs = block->may_have_blobs ? cells_release(cells.start, cells.end) : 0;
    heap_free(heap, block->bytes);
    return 1 + blobs;
}

static void pace_step(const struct chain_rules *rules)
{
    if (rules->access->hooks->pace)
        rules->access->hooks->pace(rules->access,
                                   SLOTS_PER_STEP * sizeof(struct cell_block) / CACHE_LINE);
}

/* As memmove(), in steps. */
static void copy_slots(const struct chain_rules *rules, struct cell_block *to,
                       const struct cell_block *from, size_t count)
{
    bool backward = (uintptr_t)to > (uintptr_t)from;
    for (; count > SLOTS_PER_STEP; count -= SLOTS_PER_STEP) {
        size_t at = backward ? count - SLOTS_PER_STEP : 0;
        memmove(to + at, from + at, SLOTS_PER_STEP * sizeof *to);
        to += backward ? 0 : SLOTS_PER_STEP;
        from += backward ? 0 : SLOTS_PER_STEP;
        pace_step(rules);
    }
    memmove(to, from, count * sizeof *to);
}

/* Centres the blocks in a new array, with room in proportion to their number. */
static void move_slots(struct chain *chain, const struct chain_rules *rules)
{
    size_t spare = chain->block_count / 2 + SPARE_SLOTS;
    chain->slot_count = chain->block_count + 2 * spare;
    struct cell_block *slots = heap_allocate(rules->heap, chain->slot_count * sizeof *slots);
    if (chain->slots) {
        copy_slots(rules, slots + spare, chain->blocks, chain->block_count);
        heap_free(rules->heap, chain->slots);
    }
    chain->slots = slots;
    chain->blocks = slots + spare;
}

static void add_block(struct chain *chain, const struct chain_rules *rules, size_t at,
                      struct cell_block block)
{
    size_t after = chain->block_count - at;
    bool toward_head = at < after;
    if (toward_head ? chain->blocks == chain->slots
                    : chain->blocks + chain->block_count == chain->slots + chain->slot_count)
        move_slots(chain, rules);
    if (toward_head) {
        chain->blocks--;
        copy_slots(rules, chain->blocks, chain->blocks + 1, at);
    } else {
        copy_slots(rules, chain->blocks + at + 1, chain->blocks + at, after);
    }
    chain->blocks[at] = block;
    chain->block_count++;
}

/* Closes up the slots of `count` blocks that have been freed. */
static void drop_slots(struct chain *chain, const struct chain_rules *rules, size_t at,
                       size_t count)
{
    if (count == 0)
        return;
    chain->block_count -= count;
    size_t after = chain->block_count - at;
    if (at < after) {
        copy_slots(rules, chain->blocks + count, chain->blocks, at);
        chain->blocks += count;
    } else {
        copy_slots(rules, chain->blocks + at, chain->blocks + at + count, after);
    }
    if (chain->slot_count > 4 * (chain->block_count + SPARE_SLOTS))
        move_slots(chain, rules);
}

/* For when the blocks from `from` up to `to` have changed. One side keeps its numbers. */
static void renumber(struct chain *chain, const struct chain_rules *rules, size_t from, size_t to)
{
    struct cell_block *blocks = chain->blocks;
    if (from < chain->block_count - to) {
        for (size_t i = to; i-- > 0;) {
            blocks[i].first = blocks[i + 1].first - blocks[i].count;
            if ((i + 1) % SLOTS_PER_STEP == 0)
                pace_step(rules);
        }
    } else {
        for (size_t i = GREATER(from, (size_t)1); i < chain->block_count; i++) {
            blocks[i].first = blocks[i - 1].first + blocks[i - 1].count;
            if (i % SLOTS_PER_STEP == 0)
                pace_step(rules);
        }
    }
}

/* One block in place of several, whose cells take `size` bytes. */
static struct cell_block join(struct heap *heap, struct cell_block *blocks, size_t count,
                              size_t size)
{
    struct cell_block joined = block_new(heap, size);
    for (struct cell_block *block = blocks; block < blocks + count; block++) {
        block_append(&joined, block_cells(block), block->may_have_blobs);
        heap_free(heap, block->bytes);
    }
    return joined;
}

/* Mends the blocks from `from` up to `to`, which may be empty, sparse or wrongly numbered. */
static void mend(struct chain *chain, const struct chain_rules *rules, size_t from, size_t to,
                 const struct pacer *pacer)
{
    from -= from > 0;
    to += to < chain->block_count;
    struct cell_block *blocks = chain->blocks;
    size_t kept = from;
    for (size_t first = from, next; first < to; first = next) {
        size_t size = size_of(&blocks[first]), count = blocks[first].count;
        if (count == 0) {
            heap_free(rules->heap, blocks[first].bytes);
            next = first + 1;
            continue;
        }
        for (next = first + 1;
             next < to && fits(rules, size + size_of(&blocks[next]), count + blocks[next].count);
             next++) {
            size += size_of(&blocks[next]);
            count += blocks[next].count;
        }
        bool is_sound = next == first + 1 && size >= blocks[first].capacity / 2;
        blocks[kept++] =
            is_sound ? blocks[first] : join(rules->heap, &blocks[first], next - first, size);
        if (pacer)
            pacer->pace(pacer->context, next - first + (is_sound ? 0 : size / CACHE_LINE));
    }
    drop_slots(chain, rules, kept, to - kept);
    renumber(chain, rules, from, kept);
}

struct chain *chain_new(const struct chain_rules *rules, struct cells cells)
{
    struct heap *heap = rules->heap;
    struct chain *chain = heap_allocate_zeroed(heap, sizeof *chain);
    move_slots(chain, rules);
    if (cells.count > 0) {
        struct cell_block block = block_new(heap, (size_t)(cells.end - cells.start));
        block_append(&block, cells, false);
        add_block(chain, rules, 0, block);
        chain->count = cells.count;
    }
    return chain;
}

bool chain_release(struct garbage *garbage, void *object, size_t *cursor, size_t *budget)
{
    struct chain *chain = object;
    while (*cursor < chain->block_count) {
        if (*budget == 0)
            return false;
        struct cell_block *block = &chain->blocks[*cursor];
        if (block->may_have_blobs && block->start < block->end) {
            const char *cell = block->bytes + block->start;
            block->start += (uint32_t)cell_size(cell, 1);
            *budget -= cells_release(cell, cell_after(cell));
        } else {
            *budget -= block_free(block, garbage->heap);
            ++*cursor;
        }
    }
    heap_free(garbage->heap, chain->slots);
    heap_free(garbage->heap, chain);
    return true;
}

struct cell_block *chain_find(const struct chain *chain, size_t *index)
{
    struct cell_block *block = chain->blocks, *last = outermost(chain, SIDE_TAIL);
    int64_t number = block->first + (int64_t)*index;
    if (number >= last->first) {
        block = last;
    } else if (*index >= block->count) {
        for (size_t left = chain->block_count; left > 1; left -= left / 2)
            block += block[left / 2].first <= number ? left / 2 : 0;
    }
    *index = (size_t)(number - block->first);
    return block;
}

static void add_outermost(struct chain *chain, const struct chain_rules *rules, enum side side,
                          size_t size)
{
    struct heap *heap = rules->heap;
    int64_t first = 0;
    if (chain->block_count > 0) {
        struct cell_block *full = outermost(chain, side);
        first = side == SIDE_HEAD ? full->first : full->first + full->count;
        /* The next block is likely to fill as far as this one did. */
        size = GREATER(size, size_of(full));
        if (size_of(full) < full->capacity / 4 * 3)
            block_move(full, heap, size_of(full), 0);
    }
    struct cell_block block = block_new(heap, size);
    block.first = first;
    block.start = block.end = side == SIDE_HEAD ? block.capacity : 0;
    add_block(chain, rules, side == SIDE_HEAD ? 0 : chain->block_count, block);
}

/* Gives the outermost block room for a cell of `size` bytes, or adds one that has it. */
static NOINLINE void make_room(struct chain *chain, const struct chain_rules *rules, enum side side,
                               size_t size)
{
    struct cell_block *block = chain->block_count > 0 ? outermost(chain, side) : NULL;
    size_t needed = block ? size_of(block) + size : size, limit = rules->limits.bytes;
    /* A move has to gain enough room to pay for itself, or a queue would move at every push. */
    if (!block || !fits(rules, needed, block->count + 1U) ||
        (block->capacity >= limit && needed > limit / 4 * 3)) {
        add_outermost(chain, rules, side, size);
        return;
    }
    size_t capacity = LESSER(needed + needed / 2, limit), spare = capacity - needed;
    size_t behind = chain->block_count == 1 ? spare / 2 : 0;
    block_move(block, rules->heap, capacity, side == SIDE_HEAD ? size + spare - behind : behind);
}

static bool has_room(const struct chain *chain, const struct chain_rules *rules, enum side side,
                     size_t size)
{
    if (chain->block_count == 0)
        return false;
    const struct cell_block *block = outermost(chain, side);
    return size <= (side == SIDE_HEAD ? block->start : block->capacity - block->end) &&
           fits(rules, size_of(block) + size, block->count + 1U);
}

void chain_push(struct chain *chain, const struct chain_rules *rules, enum side side,
                struct item item)
{
    uint32_t size = (uint32_t)cell_size_for(item);
    if (unlikely(!has_room(chain, rules, side, size)))
        make_room(chain, rules, side, size);
    struct cell_block *block = outermost(chain, side);
    if (side == SIDE_HEAD) {
        block->start -= size;
        block->first--;
    } else {
        block->end += size;
    }
    cell_write(block->bytes + (side == SIDE_HEAD ? block->start : block->end - size), rules->heap,
               item);
    block->may_have_blobs |= item_is_large(item);
    block->count++;
    chain->count++;
}

/* Removes some of a block's cells, and not all. */
static void trim_block(struct cell_block *block, enum side side, size_t count)
{
    struct cells cells = block_cells(block);
    const char *cut = cells_seek(cells, side == SIDE_HEAD ? count : cells.count - count);
    if (side == SIDE_HEAD) {
        cells.end = cut;
        block->start = (uint32_t)(cut - block->bytes);
        block->first += (int64_t)count;
    } else {
        cells.start = cut;
        block->end = (uint32_t)(cut - block->bytes);
    }
    block->count -= (uint16_t)count;
    if (unlikely(block->may_have_blobs))
        cells_release(cells.start, cells.end);
}

/* Pops leave the two outermost blocks as large as they were, which tells only if they are all. */
static bool is_drained(const struct chain *chain)
{
    if (chain->block_count == 0 || chain->block_count > 2)
        return false;
    const struct cell_block *head = outermost(chain, SIDE_HEAD),
                            *tail = outermost(chain, SIDE_TAIL);
    return size_of(head) + size_of(tail) < (head->capacity + tail->capacity) / 4;
}

void chain_trim(struct chain *chain, const struct chain_rules *rules, enum side side, size_t count,
                struct pacer pacer)
{
    chain->count -= count;
    size_t freed = 0;
    for (; count > 0; freed++) {
        struct cell_block *block =
            &chain->blocks[side == SIDE_HEAD ? freed : chain->block_count - 1 - freed];
        if (likely(count < block->count)) {
            trim_block(block, side, count);
            break;
        }
        count -= block->count;
        size_t scanned = block->may_have_blobs ? block->count : 0;
        pacer.pace(pacer.context, scanned + 4 * block_free(block, rules->heap));
    }
    drop_slots(chain, rules, side == SIDE_HEAD ? 0 : chain->block_count - freed, freed);
    if (unlikely(is_drained(chain)))
        mend(chain, rules, 0, chain->block_count, NULL);
}

/* Turns the `removed` bytes at `offset` among a block's cells into `added`, and returns where. */
static char *splice(struct cell_block *block, struct heap *heap, size_t offset, size_t removed,
                    size_t added)
{
    size_t rest = size_of(block) - offset - removed, size = offset + added + rest;
    if (block->start + size > block->capacity)
        block_move(block, heap, GREATER(size, size_of(block)), 0);
    char *at = block->bytes + block->start + offset;
    if (added != removed)
        memmove(at + added, at + removed, rest);
    block->end = block->start + (uint32_t)size;
    return at;
}

/* Leaves the block at `at` its first `index` cells, which end at `cut`, and follows it with a block
 * for `item` and one for the cells in `rest`. */
static void split_around(struct chain *chain, const struct chain_rules *rules, size_t at,
                         size_t index, const char *cut, struct item item, struct cells rest)
{
    struct heap *heap = rules->heap;
    struct cell_block *block = &chain->blocks[at];
    struct cell_block middle = block_new(heap, cell_size_for(item));
    cell_write(middle.bytes, heap, item);
    middle.end = (uint32_t)cell_size_for(item);
    middle.count = 1;
    middle.may_have_blobs = item_is_large(item);
    struct cell_block last = block_new(heap, GREATER(rest.end - rest.start, (ptrdiff_t)1));
    block_append(&last, rest, block->may_have_blobs);
    block->end = (uint32_t)(cut - block->bytes);
    block->count = (uint16_t)index;
    add_block(chain, rules, at + 1, middle);
    add_block(chain, rules, at + 2, last);
}

void chain_put(struct chain *chain, const struct chain_rules *rules, size_t index, bool replaces,
               struct item item)
{
    struct cell_block *block = chain_find(chain, &index);
    size_t at = (size_t)(block - chain->blocks);
    struct cells cells = block_cells(block);
    const char *cut = cells_seek(cells, index), *rest = replaces ? cell_after(cut) : cut;
    size_t removed = (size_t)(rest - cut), added = cell_size_for(item);
    cells_release(cut, rest);
    chain->count += !replaces;

    if (!fits(rules, size_of(block) - removed + added, cells.count + !replaces)) {
        split_around(chain, rules, at, index, cut, item,
                     (struct cells){rest, cells.end, cells.count - index - replaces});
        mend(chain, rules, at, at + 3, NULL);
        return;
    }
    cell_write(splice(block, rules->heap, (size_t)(cut - cells.start), removed, added), rules->heap,
               item);
    block->may_have_blobs |= item_is_large(item);
    block->count += !replaces;
    if (!replaces)
        renumber(chain, rules, at, at + 1);
    else if (size_of(block) < block->capacity / 4)
        mend(chain, rules, at, at + 1, NULL);
}

size_t chain_remove(struct chain *chain, const struct chain_rules *rules, struct slice unwanted,
                    enum side side, size_t most, struct pacer pacer)
{
    size_t removed = 0, from = SIZE_MAX, to = 0;
    for (size_t i = 0; i < chain->block_count && removed < most; i++) {
        size_t at = side == SIDE_HEAD ? i : chain->block_count - 1 - i;
        struct cell_block *block = &chain->blocks[at];
        size_t size = size_of(block);
        pacer.pace(pacer.context, block->count + size / CACHE_LINE);
        size_t found =
            cells_remove(block->bytes + block->start, &size, unwanted, side, most - removed);
        if (found == 0)
            continue;
        block->end = block->start + (uint32_t)size;
        block->count -= (uint16_t)found;
        removed += found;
        from = LESSER(from, at);
        to = GREATER(to, at + 1);
    }
    chain->count -= removed;
    if (removed > 0)
        mend(chain, rules, from, to, &pacer);
    return removed;
}
