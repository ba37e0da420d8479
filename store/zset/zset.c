#include "store/zset/zset.h"

#include "store/compaction/values.h"

size_t zset_count(const struct entry *entry)
{
    if (!entry)
        return 0;
    if (!entry_has_object(entry))
        return packed_zset_count(entry_value(entry));
    const struct large_zset *set = entry_object(entry);
    return set->index.count;
}

bool zset_find(const struct entry *entry, struct slice name, struct zset_place *place)
{
    *place = (struct zset_place){.name = name, .hash = hash_of(name)};
    if (entry && entry_has_object(entry)) {
        const struct large_zset *set = entry_object(entry);
        place->member = index_find(&set->index, name, place->hash);
        place->found = place->member != NULL;
        if (place->found)
            place->score = member_score(place->member);
    } else if (entry) {
        place->found = packed_zset_find(entry_value(entry), name, place->hash, &place->rank);
        if (place->found)
            place->score = packed_zset_at(entry_value(entry), place->rank).score;
    }
    return place->found;
}

size_t zset_rank(const struct entry *entry, const struct zset_place *place)
{
    if (!entry_has_object(entry))
        return place->rank;
    const struct large_zset *set = entry_object(entry);
    return rank_tree_rank(&set->tree, place->member);
}

static struct entry *new_packed(struct heap *heap, struct slice name, size_t size,
                                int64_t deadline_ms)
{
    struct entry *entry = entry_new(heap, TYPE_ZSET, name, size, deadline_ms);
    packed_zset_init(entry_value(entry));
    return entry;
}

void zset_enlarge(struct access *access, struct key *key, size_t expected)
{
    struct large_zset *set =
        large_zset_new(access->heap, GREATER(expected, zset_count(key->entry)));
    struct element element;
    for (struct zset_walk walk = zset_walk_all(key->entry, false); zset_next(&walk, &element);)
        large_zset_add(set, access->heap, element.member, hash_of(element.member), element.score);
    int64_t deadline_ms = key->entry ? entry_deadline(key->entry) : NO_DEADLINE;
    keyspace_put(access, key,
                 entry_new_object(access->heap, TYPE_ZSET, key->name, set, deadline_ms));
}

void zset_reserve(struct access *access, struct key *key, size_t count)
{
    if (count > (size_t)access->packing->zset_entries &&
        !(key->entry && entry_has_object(key->entry)))
        zset_enlarge(access, key, count);
}

/* Adds the member, which isn't in the set, if that can stay packed. */
static bool add_packed(struct access *access, struct key *key, const struct zset_place *place,
                       double score)
{
    size_t size = packed_zset_growth(place->name, score) +
                  (key->entry ? packed_zset_size(entry_value(key->entry)) : PACKED_ZSET_EMPTY_SIZE);
    if (size > ENTRY_VALUE_LIMIT)
        return false;
    if (!place->found && (zset_count(key->entry) >= (size_t)access->packing->zset_entries ||
                          place->name.size > (size_t)access->packing->zset_value_bytes))
        return false;
    if (!key->entry)
        keyspace_put(access, key, new_packed(access->heap, key->name, size, NO_DEADLINE));
    packed_zset_insert(keyspace_resize(access, key, size), place->name, place->hash, score);
    return true;
}

void zset_set(struct access *access, struct key *key, const struct zset_place *place, double score)
{
    if (!key->entry || !entry_has_object(key->entry)) {
        if (key->entry && place->found)
            packed_zset_remove(entry_value(key->entry), place->rank, 1);
        if (add_packed(access, key, place, score))
            return;
        zset_enlarge(access, key, zset_count(key->entry) + 1);
    }
    struct large_zset *set = entry_object(key->entry);
    if (place->member)
        rank_tree_rescore(&set->tree, access->heap, place->member, score);
    else
        large_zset_add(set, access->heap, place->name, place->hash, score);
}

static void remove_packed(struct access *access, struct key *key, struct zset_span span)
{
    char *set = entry_value(key->entry);
    packed_zset_remove(set, span.first, span.count);
    keyspace_resize(access, key, packed_zset_size(set));
}

void zset_remove(struct access *access, struct key *key, const struct zset_place *place)
{
    if (place->member)
        large_zset_remove(entry_object(key->entry), access->heap, place->member, place->hash);
    else
        remove_packed(access, key, (struct zset_span){place->rank, 1});
}

void zset_remove_span(struct access *access, struct key *key, struct zset_span span,
                      struct pacer pacer)
{
    if (!entry_has_object(key->entry)) {
        remove_packed(access, key, span);
        return;
    }
    if (span.count == zset_count(key->entry)) {
        /* The members are then freed as garbage, after the latch is released. */
        keyspace_put(access, key,
                     new_packed(access->heap, key->name, PACKED_ZSET_EMPTY_SIZE,
                                entry_deadline(key->entry)));
        return;
    }
    while (span.count > 0) {
        size_t removed =
            large_zset_remove_some(entry_object(key->entry), access->heap, span.first, span.count);
        span.count -= removed;
        pacer.pace(pacer.context, 2 * removed);
    }
}

struct entry *zset_adopt(struct access *access, struct slice name, struct large_zset *set)
{
    return entry_new_object(access->heap, TYPE_ZSET, name, set, NO_DEADLINE);
}

void zset_pack_if_small(struct access *access, struct key *key)
{
    if (zset_count(key->entry) > (size_t)access->packing->zset_entries)
        return;
    size_t size = PACKED_ZSET_EMPTY_SIZE;
    struct element element;
    for (struct zset_walk walk = zset_walk_all(key->entry, false); zset_next(&walk, &element);) {
        size += packed_zset_growth(element.member, element.score);
        if (size > ENTRY_VALUE_LIMIT ||
            element.member.size > (size_t)access->packing->zset_value_bytes)
            return;
    }
    struct entry *packed = new_packed(access->heap, key->name, size, NO_DEADLINE);
    for (struct zset_walk walk = zset_walk_all(key->entry, false); zset_next(&walk, &element);)
        packed_zset_insert(entry_value(packed), element.member, hash_of(element.member),
                           element.score);
    keyspace_put(access, key, packed);
}

static const char *encoding(const struct entry *entry)
{
    return entry_has_object(entry) ? "skiplist" : "listpack";
}

static void each(const struct entry *entry, element_visitor *visit, void *context)
{
    struct element element;
    for (struct zset_walk walk = zset_walk_all(entry, false); zset_next(&walk, &element);)
        visit(context, &element);
}

static bool add(struct access *access, struct key *key, const struct element *element)
{
    struct zset_place place;
    if (zset_find(key->entry, element->member, &place))
        return false;
    zset_set(access, key, &place, element->score);
    return true;
}

const struct value_kind zset_kind = {
    .name = "zset",
    .encoding = encoding,
    .release = large_zset_release,
    .compact = compact_zset,
    .count = zset_count,
    .each = each,
    .add = add,
};
