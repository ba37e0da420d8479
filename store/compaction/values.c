#include "store/compaction/values.h"

#include "store/filter/filter.h"
#include "store/hash/timed.h"
#include "store/list/chain.h"
#include "store/stream/group.h"
#include "store/zset/large_zset.h"

/* Moves the entry's object if this is the first call for it, and returns the object. */
static void *compact_object(struct entry *entry, struct mover *mover, struct bookmark *bookmark)
{
    if (bookmark->stage == 0) {
        entry_set_object(entry, mover_move(mover, entry_object(entry)));
        bookmark->stage++;
    }
    return entry_object(entry);
}

bool compact_string(struct entry *entry, struct mover *mover, struct bookmark *bookmark)
{
    (void)bookmark;
    struct blob *blob = entry_object(entry);
    bool is_done = mover_move_blob(mover, &blob);
    entry_set_object(entry, blob);
    return is_done;
}

/* `*done` counts the block's cells. */
static bool compact_cells(struct cell_block *block, struct mover *mover, size_t *done)
{
    enum { CELLS_PER_WORK = 8 };
    if (!block->may_have_blobs || *done >= block->count)
        return true;
    char *cell = (char *)cells_seek(block_cells(block), *done);
    for (; *done < block->count; ++*done, cell += cell_size(cell, 1)) {
        struct blob *blob = cell_item(cell).blob;
        if (!blob)
            continue;
        if (mover->budget == 0 || !mover_move_blob(mover, &blob))
            return false;
        cell_set_blob(cell, blob);
        mover_spend(mover, 1);
    }
    mover_spend(mover, block->count / CELLS_PER_WORK);
    return true;
}

bool compact_list(struct entry *entry, struct mover *mover, struct bookmark *bookmark)
{
    bool is_first = bookmark->stage == 0;
    struct chain *chain = compact_object(entry, mover, bookmark);
    if (is_first) {
        ptrdiff_t spare = chain->blocks - chain->slots;
        chain->slots = mover_move(mover, chain->slots);
        chain->blocks = chain->slots + spare;
    }
    for (; bookmark->outer < chain->block_count; bookmark->outer++, bookmark->inner = 0) {
        struct cell_block *block = &chain->blocks[bookmark->outer];
        if (mover->budget == 0 || !compact_cells(block, mover, &bookmark->inner))
            return false;
        block->bytes = mover_move(mover, block->bytes);
        mover_spend(mover, 1);
    }
    return true;
}

bool mend_string(void *context, struct mover *mover, struct entry *member, const struct entry *old)
{
    (void)context, (void)old;
    return !entry_has_object(member) || compact_string(member, mover, NULL);
}

bool compact_members(struct entry *entry, struct mover *mover, struct bookmark *bookmark)
{
    return index_compact(compact_object(entry, mover, bookmark), mover, &bookmark->index,
                         mend_string, NULL);
}

static bool mend_timed_field(void *timed, struct mover *mover, struct entry *field,
                             const struct entry *old)
{
    if (old && old != field && entry_deadline(field) != NO_DEADLINE)
        index_replace(timed, old, field, hash_of(entry_key(field)));
    return mend_string(NULL, mover, field, old);
}

bool compact_timed_hash(struct entry *entry, struct mover *mover, struct bookmark *bookmark)
{
    struct timed_fields *fields = compact_object(entry, mover, bookmark);
    if (bookmark->stage == 1) {
        if (!index_compact(&fields->index, mover, &bookmark->index, mend_timed_field,
                           &fields->timed))
            return false;
        *bookmark = (struct bookmark){.stage = 2};
    }
    return index_compact_table(&fields->timed, mover, &bookmark->index) &&
           deadlines_compact(&fields->due, mover, &bookmark->outer);
}

static struct entry *move_scored_member(void *index, struct mover *mover, struct entry *member)
{
    struct entry *moved = mover_move(mover, member);
    if (moved != member)
        index_replace(index, member, moved, hash_of(entry_key(moved)));
    return moved;
}

bool compact_zset(struct entry *entry, struct mover *mover, struct bookmark *bookmark)
{
    struct large_zset *set = compact_object(entry, mover, bookmark);
    if (!index_compact_table(&set->index, mover, &bookmark->index))
        return false;
    while (bookmark->outer < set->index.count) {
        if (mover->budget == 0)
            return false;
        bookmark->outer = rank_tree_compact_leaf(&set->tree, mover, bookmark->outer,
                                                 move_scored_member, &set->index);
    }
    return true;
}

/* Goes on from `*id`, which is the least again at the end. */
static bool compact_by_id(struct catalog *catalog, bool has_links, struct mover *mover,
                          struct stream_id *id)
{
    struct catalog_cursor at;
    for (void *item = catalog_ceiling(catalog, BY_ID(*id), &at); item; item = catalog_next(&at)) {
        if (mover->budget == 0) {
            *id = ((union catalog_key *)item)->id;
            return false;
        }
        if (at.slot == 0)
            item = catalog_compact_leaf(catalog, mover, &at);
        if (has_links) {
            struct catalog_link *link = item;
            link->target = mover_move(mover, link->target);
        }
        mover_spend(mover, 1);
    }
    *id = STREAM_ID_MIN;
    return true;
}

/* What the link under the cursor leads to. A catalog's leaves are moved as they are come to. */
static void *follow(struct catalog *catalog, struct mover *mover, struct catalog_cursor *at,
                    void *link)
{
    return catalog_target(at->slot == 0 ? catalog_compact_leaf(catalog, mover, at) : link);
}

/* Part 0 of a group is its pending entries, and the others are its consumers. The records of groups
 * and consumers are fixed, since names and pending entries point into them. */
static bool compact_group(struct stream_group *group, struct mover *mover,
                          struct bookmark *bookmark)
{
    if (bookmark->inner == 0) {
        if (mover->budget == 0 || !compact_by_id(&group->pending, false, mover, &bookmark->id))
            return false;
        mover_spend(mover, 1);
        bookmark->inner++;
    }
    struct catalog_cursor at;
    for (void *link = catalog_at(&group->consumers, bookmark->inner - 1, &at); link;
         link = catalog_next(&at), bookmark->inner++) {
        if (mover->budget == 0)
            return false;
        struct consumer *consumer = follow(&group->consumers, mover, &at, link);
        if (!compact_by_id(&consumer->pending_ids, false, mover, &bookmark->id))
            return false;
        mover_spend(mover, 1);
    }
    return true;
}

bool compact_stream(struct entry *entry, struct mover *mover, struct bookmark *bookmark)
{
    struct stream *stream = compact_object(entry, mover, bookmark);
    if (bookmark->stage == 1) {
        if (!compact_by_id(&stream->blocks, true, mover, &bookmark->id))
            return false;
        bookmark->stage++;
    }
    struct catalog_cursor at;
    for (void *link = catalog_at(&stream->groups, bookmark->outer, &at); link;
         link = catalog_next(&at), bookmark->outer++, bookmark->inner = 0) {
        if (!compact_group(follow(&stream->groups, mover, &at, link), mover, bookmark))
            return false;
    }
    return true;
}

bool compact_filter(struct entry *entry, struct mover *mover, struct bookmark *bookmark)
{
    struct filter *filter = compact_object(entry, mover, bookmark);
    for (; bookmark->outer < filter->page_count; bookmark->outer++) {
        if (mover->budget == 0)
            return false;
        struct filter_page *page = &filter->pages[bookmark->outer];
        page->bytes = mover_move(mover, page->bytes);
        mover_spend(mover, 1);
    }
    filter->pages = mover_move(mover, filter->pages);
    filter->layers = mover_move(mover, filter->layers);
    return true;
}
