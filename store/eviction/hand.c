#include "store/eviction/hand.h"

#include "base/bits.h"
#include "base/random.h"

enum {
    MOST_KEYS_PER_RANGE = 16,
    KEYS_PER_ROUND = 12 * PARTITION_COUNT,
};

static unsigned populated(const struct store *store, unsigned partition)
{
    return atomic_load_explicit(&store->eviction.populated[partition], memory_order_relaxed);
}

static uint64_t count_in_scope(const struct keyset *keyset, enum scope scope)
{
    return counter_get(scope == SCOPE_ALL ? &keyset->keys : &keyset->deadlines);
}

uint64_t scope_count(enum scope scope, const struct store *store)
{
    uint64_t count = 0;
    for (unsigned partition = 0; partition < PARTITION_COUNT; partition++) {
        for (unsigned bits = populated(store, partition); bits; bits &= bits - 1)
            count +=
                count_in_scope(&store->partitions[partition].keysets[__builtin_ctz(bits)], scope);
    }
    return count;
}

void hand_count_keys(struct hand *hand, struct store *store)
{
    uint64_t keys = scope_count(SCOPE_ALL, store);
    hand->keys_in_scope = hand->scope == SCOPE_ALL ? keys : scope_count(hand->scope, store);
    atomic_store_explicit(&store->eviction.key_count, keys, memory_order_relaxed);
}

/* The keyset has 2^depth ranges. */
static unsigned depth_of(const struct keyset *keyset)
{
    uint64_t keys = counter_get(&keyset->keys);
    return keys <= MOST_KEYS_PER_RANGE
               ? 0
               : 64 - (unsigned)__builtin_clzll((keys - 1) / MOST_KEYS_PER_RANGE);
}

/* Most of its ranges have no key in scope, so its tree of deadlines leads to those that do. */
static bool is_sparse(const struct keyset *keyset, enum scope scope)
{
    return count_in_scope(keyset, scope) < counter_get(&keyset->keys) / MOST_KEYS_PER_RANGE;
}

static uint64_t ranges_owed(struct hand *hand, const struct keyset *keyset)
{
    if (count_in_scope(keyset, hand->scope) == 0)
        return 0;
    /* Rounded at random, which is fair to keysets whose share is under one range. */
    uint64_t whole = GREATER(hand->keys_in_scope, (uint64_t)KEYS_PER_ROUND);
    uint64_t ranges = is_sparse(keyset, hand->scope) ? count_in_scope(keyset, hand->scope)
                                                     : (uint64_t)1 << depth_of(keyset);
    return (ranges * KEYS_PER_ROUND + random_below(&hand->random, whole)) / whole;
}

bool hand_advance(struct hand *hand, struct store *store)
{
    while (hand->ranges_left == 0) {
        if (hand->databases_left) {
            hand->database = (unsigned)__builtin_ctz(hand->databases_left);
            hand->databases_left &= hand->databases_left - 1;
            hand->ranges_left =
                ranges_owed(hand, &store->partitions[hand->partition].keysets[hand->database]);
            continue;
        }
        if (hand->partition == PARTITION_COUNT - 1 || hand->keys_in_scope == 0) {
            hand_count_keys(hand, store);
            if (hand->keys_in_scope == 0)
                return false;
        }
        hand->partition = (hand->partition + 1) % PARTITION_COUNT;
        hand->databases_left = populated(store, hand->partition);
    }
    return true;
}

void hand_visit(struct hand *hand, struct access *access, index_visitor *visit, void *context)
{
    struct keyset *keyset = &access->store->partitions[hand->partition].keysets[hand->database];
    if (count_in_scope(keyset, hand->scope) == 0) {
        hand_skip(hand);
        return;
    }
    hand->ranges_left--;
    uint32_t *visits = &access->store->eviction.partitions[hand->partition].visits[hand->database];
    uint32_t position = bits_reversed((*visits)++), within = UINT32_MAX >> depth_of(keyset);
    if (is_sparse(keyset, hand->scope))
        deadlines_visit_one(&keyset->due, access->heap, &keyset->index, position, visit, context);
    else
        index_scan_range(&keyset->index, position & ~within, position | within, visit, context);
}
