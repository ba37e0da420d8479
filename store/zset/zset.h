/* Sorted sets. A small one is packed within its entry (packed_zset.h). One that outgrows the
 * thresholds becomes a large one (large_zset.h) for good.
 *
 * Every kind of range is first turned into ranks, which count from zero at the lowest score. No
 * score is NaN. Where a function reads `entry`, NULL stands for an empty set. */
#pragma once

#include "store/keyspace.h"
#include "store/zset/large_zset.h"
#include "store/zset/packed_zset.h"

/* The ranks from `first` on. */
struct zset_span {
    size_t first, count;
};

size_t zset_count(const struct entry *entry);

/* Where a member is or would go. It holds until the set changes. */
struct zset_place {
    struct slice name;
    uint64_t hash;
    bool found;
    double score;
    size_t rank;          /* In a packed set. */
    struct entry *member; /* In a large one. */
};

/* Fills in the place, and returns whether the member is there. */
bool zset_find(const struct entry *entry, struct slice name, struct zset_place *place);

/* Of a member that was found. */
size_t zset_rank(const struct entry *entry, const struct zset_place *place);

/* Readies a key, which may be missing, for `count` members. The caller must not leave it empty. */
void zset_reserve(struct access *access, struct key *key, size_t count);

/* Gives a key that is packed or missing the large form. */
void zset_enlarge(struct access *access, struct key *key, size_t expected);

/* Adds the member or changes its score, and creates the set if need be. */
void zset_set(struct access *access, struct key *key, const struct zset_place *place, double score);

/* Removes a member that was found. */
void zset_remove(struct access *access, struct key *key, const struct zset_place *place);

void zset_remove_span(struct access *access, struct key *key, struct zset_span span,
                      struct pacer pacer);

/* An entry that takes over `set` as it is. */
struct entry *zset_adopt(struct access *access, struct slice name, struct large_zset *set);

/* Packs a detached key's large set if the thresholds allow. */
void zset_pack_if_small(struct access *access, struct key *key);

struct score_bound {
    double score;
    bool exclusive;
};

struct name_bound {
    struct slice name;
    bool exclusive;
    int infinity; /* -1 is before every name and 1 after, in place of the above. */
};

struct zset_span zset_span_by_score(const struct entry *entry, struct score_bound min,
                                    struct score_bound max);

/* Leaves out the `skip` members that a walk in that direction would meet first. */
struct zset_span zset_span_skip(struct zset_span span, size_t skip, bool reverse);

/* The same for a range of names. That is meant for equal scores. If they differ, a packed set gives
 * what Redis's does, which depends on the direction and `skip`, and a large one gives some span. */
struct zset_span zset_span_by_name(const struct entry *entry, struct name_bound min,
                                   struct name_bound max, size_t skip, bool reverse);

/* A walk over a set that doesn't change meanwhile. */
struct zset_walk {
    size_t left;
    ptrdiff_t step;
    ptrdiff_t position; /* A rank in `packed`, or a slot in `leaf`. */
    const char *packed;
    const struct rank_node *leaf;
};

struct zset_walk zset_walk(const struct entry *entry, struct zset_span span, bool reverse);

static inline struct zset_walk zset_walk_all(const struct entry *entry, bool reverse)
{
    return zset_walk(entry, (struct zset_span){0, zset_count(entry)}, reverse);
}

/* False at the end. The member's bytes last until the set changes. */
bool zset_next(struct zset_walk *walk, struct element *element);

/* The member of a rank that exists. */
struct element zset_at(const struct entry *entry, size_t rank);
