#include "store/footprint.h"

#include "store/filter/filter.h"
#include "store/hash/timed.h"
#include "store/list/chain.h"
#include "store/stream/group.h"
#include "store/string.h"
#include "store/zset/large_zset.h"

/* A branch is nearly twice a leaf's size, and has about twenty children. */
enum { LEAF_BYTES_PER_BRANCH_BYTE = 11 };

struct sample {
    size_t limit;
    struct pacer pacer;
    size_t count, bytes;
};

/* Adds a part that stands for `count` of the whole. False once there are enough. */
static bool sample_add(struct sample *sample, size_t count, size_t bytes)
{
    sample->count += count;
    sample->bytes += bytes;
    sample->pacer.pace(sample->pacer.context, 4);
    return --sample->limit > 0;
}

static size_t sample_scale(const struct sample *sample, size_t count)
{
    return sample->count ? (size_t)((unsigned __int128)sample->bytes * count / sample->count) : 0;
}

static size_t of_entry(const struct entry *entry)
{
    return heap_block_size(entry) +
           (entry_has_object(entry) ? heap_block_size(entry_object(entry)) : 0);
}

static size_t of_index(const struct index *index, struct sample members)
{
    size_t cursor = 0;
    const struct entry *member = index_next(index, &cursor);
    while (member && sample_add(&members, 1, of_entry(member)))
        member = index_next(index, &cursor);
    return heap_block_size(index->table.buckets) + heap_block_size(index->old.buckets) +
           sample_scale(&members, index->count);
}

static size_t of_timed_hash(const struct timed_fields *fields, struct sample sample)
{
    return of_index(&fields->index, sample) + heap_block_size(fields->timed.table.buckets) +
           heap_block_size(fields->timed.old.buckets) + deadlines_bytes(fields->due);
}

static size_t of_zset(const struct large_zset *set, struct sample sample)
{
    struct sample leaves = sample;
    const struct rank_node *leaf = rank_tree_seek(&set->tree, 0).node;
    while (leaf && sample_add(&leaves, leaf->count, heap_block_size(leaf)))
        leaf = leaf->next;
    size_t leaf_bytes = sample_scale(&leaves, set->index.count);
    return of_index(&set->index, sample) + leaf_bytes + leaf_bytes / LEAF_BYTES_PER_BRANCH_BYTE;
}

static size_t of_cell_block(const struct cell_block *block)
{
    size_t bytes = heap_block_size(block->bytes);
    struct cells cells = block_cells(block);
    for (const char *cell = cells.start; block->may_have_blobs && cell < cells.end;
         cell = cell_after(cell))
        bytes += heap_block_size(cell_item(cell).blob);
    return bytes;
}

static size_t of_chain(const struct chain *chain, struct sample blocks)
{
    const struct cell_block *block = chain->blocks, *end = block + chain->block_count;
    while (block < end && sample_add(&blocks, block->count, of_cell_block(block)))
        block++;
    return heap_block_size(chain->slots) + sample_scale(&blocks, chain->count);
}

static size_t of_catalog(const struct catalog *catalog)
{
    return catalog->node_count * heap_block_size(catalog->root);
}

typedef size_t measurer(const void *target, struct sample sample);

/* A catalog of links, with what they lead to. */
static size_t of_links(const struct catalog *catalog, measurer *measure, struct sample sample)
{
    struct sample targets = sample;
    struct catalog_cursor cursor;
    const void *target = catalog_first_target(catalog, &cursor);
    while (target && sample_add(&targets, 1,
                                heap_block_size(target) + (measure ? measure(target, sample) : 0)))
        target = catalog_next_target(&cursor);
    return of_catalog(catalog) + sample_scale(&targets, catalog->count);
}

static size_t of_consumer(const void *target, struct sample sample)
{
    (void)sample;
    const struct consumer *consumer = target;
    return of_catalog(&consumer->pending_ids);
}

static size_t of_group(const void *target, struct sample sample)
{
    const struct stream_group *group = target;
    return of_catalog(&group->pending) + of_links(&group->consumers, of_consumer, sample);
}

static size_t of_stream(const struct stream *stream, struct sample sample)
{
    return of_links(&stream->blocks, NULL, sample) + of_links(&stream->groups, of_group, sample);
}

size_t footprint_of(const struct entry *entry, size_t samples, struct pacer pacer)
{
    struct sample sample = {samples, pacer};
    if (!entry_has_object(entry) || entry->type == TYPE_STRING)
        return of_entry(entry);
    const void *object = entry_object(entry);
    if (filter_is(entry))
        return heap_block_size(entry) + filter_memory_bytes(object);
    if (entry_is_timed_hash(entry))
        return of_entry(entry) + of_timed_hash(object, sample);
    return of_entry(entry) + (entry->type == TYPE_LIST     ? of_chain(object, sample)
                              : entry->type == TYPE_ZSET   ? of_zset(object, sample)
                              : entry->type == TYPE_STREAM ? of_stream(object, sample)
                                                           : of_index(object, sample));
}
