#include "store/index.h"

#include <assert.h>

#include "base/bits.h"
#include "base/random.h"
#include "store/compaction/mover.h"

_Static_assert(sizeof(struct bucket) == CACHE_LINE, "a bucket is one cache line");

/* A table grows by three eighths at this many entries a bucket, and shrinks to 1/4 below one. */
enum { LOAD_MOST = 7 };

/* Enough to finish any resize before the new table can fill. */
enum { BUCKETS_MOVED_PER_CHANGE = 4 };

enum {
    ZEROED_AT_ONCE = 1024,
    ZEROED_PER_BUCKET_MOVED = 16,
    /* What can be zeroed in the time that a table of ZEROED_AT_ONCE takes to fill. */
    RESERVED_MOST =
        ZEROED_AT_ONCE * (LOAD_MOST - 1) * BUCKETS_MOVED_PER_CHANGE * ZEROED_PER_BUCKET_MOVED,
};

enum { RUN_BUCKETS = 4 };

struct place {
    struct bucket *bucket;
    unsigned slot;
};

static unsigned occupied(const struct bucket *bucket)
{
    return bucket_match(bucket, 0) ^ ((1U << BUCKET_SLOTS) - 1);
}

static unsigned lowest(unsigned slots)
{
    return (unsigned)__builtin_ctz(slots);
}

static void store_address(struct place place, const struct entry *entry)
{
    uintptr_t address = (uintptr_t)entry;
    assert(address >> 48 == 0);
    memcpy(place.bucket->addresses[place.slot], &address, 6);
}

static struct bucket *home_of(const struct table *table, uint64_t hash)
{
    return &table->buckets[table_home(table->size, hash_position(hash))];
}

static struct bucket *after(const struct table *table, const struct bucket *bucket)
{
    return bucket + 1 == table->buckets + table->size ? table->buckets
                                                      : (struct bucket *)bucket + 1;
}

/* Finds the entry at `address` if that is given, and otherwise the one with `key`. */
static ALWAYS_INLINE struct place probe(const struct table *table, uint64_t hash, struct slice key,
                                        const struct entry *address)
{
    if (!table->buckets || table->dirty)
        return (struct place){0};
    struct bucket *home = home_of(table, hash), *bucket = home;
    do {
        for (unsigned slots = bucket_match(bucket, hash_tag(hash)); slots; slots &= slots - 1) {
            const struct entry *entry = bucket_entry(bucket, lowest(slots));
            if (address ? entry == address : slice_equal(entry_key(entry), key))
                return (struct place){bucket, lowest(slots)};
        }
    } while (bucket->overflowed && (bucket = after(table, bucket)) != home);
    return (struct place){0};
}

static NOINLINE struct entry *search(const struct index *index, struct slice key, uint64_t hash)
{
    struct place place = probe(&index->table, hash, key, NULL);
    if (unlikely(!place.bucket))
        place = probe(&index->old, hash, key, NULL);
    return place.bucket ? bucket_entry(place.bucket, place.slot) : NULL;
}

/* For sizes of eight or more. */
static ALWAYS_INLINE bool words_equal(const char *a, const char *b, size_t size)
{
    size_t at = 0;
    do {
        if (load_u64(a + at) != load_u64(b + at))
            return false;
    } while ((at += 8) + 8 < size);
    return load_u64(a + size - 8) == load_u64(b + size - 8);
}

/* Most keys are the first match in their own bucket. That case calls nothing, and so saves no
 * registers. */
struct entry *index_find(const struct index *index, struct slice key, uint64_t hash)
{
    const struct table *table = &index->table;
    if (likely(table->buckets && !table->dirty && key.size - 8 <= 56)) {
        const struct bucket *home = home_of(table, hash);
        unsigned slots = bucket_match(home, hash_tag(hash));
        if (slots) {
            struct entry *entry = bucket_entry(home, lowest(slots));
            if (likely(entry->key_size == key.size &&
                       words_equal(entry_key(entry).data, key.data, key.size)))
                return entry;
        } else if (!home->overflowed && !index_is_resizing(index)) {
            return NULL;
        }
    }
    return search(index, key, hash);
}

static struct entry *probe_by_hash(const struct table *table, uint64_t hash)
{
    if (!table->buckets || table->dirty)
        return NULL;
    struct bucket *home = home_of(table, hash), *bucket = home;
    do {
        for (unsigned slots = bucket_match(bucket, hash_tag(hash)); slots; slots &= slots - 1) {
            struct entry *entry = bucket_entry(bucket, lowest(slots));
            if (hash_position(hash_of(entry_key(entry))) == hash_position(hash))
                return entry;
        }
    } while (bucket->overflowed && (bucket = after(table, bucket)) != home);
    return NULL;
}

struct entry *index_find_by_hash(const struct index *index, uint64_t hash)
{
    struct entry *entry = probe_by_hash(&index->table, hash);
    return entry ? entry : probe_by_hash(&index->old, hash);
}

static struct place locate(struct index *index, const struct entry *entry, uint64_t hash,
                           struct table **table)
{
    assert(entry);
    *table = &index->table;
    struct place place = probe(*table, hash, (struct slice){0}, entry);
    if (!place.bucket) {
        *table = &index->old;
        place = probe(*table, hash, (struct slice){0}, entry);
    }
    assert(place.bucket);
    return place;
}

static void table_insert(struct table *table, struct entry *entry, uint64_t hash)
{
    struct bucket *bucket = home_of(table, hash);
    unsigned free_slots;
    while (!(free_slots = bucket_match(bucket, 0))) {
        bucket->overflowed += bucket->overflowed < UINT8_MAX;
        bucket = after(table, bucket);
    }
    bucket->tags[lowest(free_slots)] = hash_tag(hash);
    store_address((struct place){bucket, lowest(free_slots)}, entry);
}

static void table_free(struct table *table, struct heap *heap)
{
    counter_add(&heap->table_bytes, -(int64_t)(table->size * sizeof(struct bucket)));
    heap_free(heap, table->buckets);
    *table = (struct table){0};
}

/* Zeroes more of the table that is to come, and puts it to use if that was the last. */
static void prepare(struct index *index, size_t buckets)
{
    struct table next = index->old;
    buckets = LESSER(buckets, (size_t)next.dirty);
    memset(next.buckets + next.size - next.dirty, 0, buckets * sizeof(struct bucket));
    next.dirty -= (uint32_t)buckets;
    if (next.dirty > 0) {
        index->old = next;
        return;
    }
    index->old = index->table;
    index->table = next;
    index->moved = 0;
}

/* The table takes all of the block that it gets. */
static void begin_resize(struct index *index, struct heap *heap, size_t least)
{
    size_t bytes = heap_size_for(heap, least * sizeof(struct bucket));
    uint32_t size = (uint32_t)(bytes / sizeof(struct bucket));
    index->old = (struct table){heap_allocate_dirty_lines(heap, bytes), size, size};
    index->moved = size;
    counter_add(&heap->table_bytes, (int64_t)bytes);
    prepare(index, ZEROED_AT_ONCE);
}

static void prefetch_entries(const struct bucket *bucket)
{
    for (unsigned slots = occupied(bucket); slots; slots &= slots - 1)
        prefetch(bucket_entry(bucket, lowest(slots)));
}

void index_resize_step(struct index *index, struct heap *heap, size_t buckets)
{
    struct table *old = &index->old;
    if (old->dirty) {
        prepare(index, LESSER(buckets, (size_t)old->size) * ZEROED_PER_BUCKET_MOVED);
        return;
    }
    uint32_t end = (uint32_t)LESSER(index->moved + buckets, (size_t)old->size);
    for (uint32_t i = index->moved; i < end; i++)
        prefetch_entries(&old->buckets[i]);
    for (; index->moved < end; index->moved++) {
        struct bucket *bucket = &old->buckets[index->moved];
        for (unsigned slots = occupied(bucket); slots; slots &= slots - 1) {
            struct entry *entry = bucket_entry(bucket, lowest(slots));
            table_insert(&index->table, entry, hash_of(entry_key(entry)));
        }
        /* Its overflow count stays, for the entries beyond it that haven't moved yet. */
        memset(bucket->tags, 0, sizeof bucket->tags);
    }
    if (index->moved == old->size)
        table_free(old, heap);
}

void index_reserve(struct index *index, struct heap *heap, size_t count)
{
    assert(!index->table.buckets);
    size_t size = LESSER(count / (LOAD_MOST - 1) + 1, (size_t)RESERVED_MOST);
    if (size > ZEROED_AT_ONCE)
        begin_resize(index, heap, ZEROED_AT_ONCE);
    begin_resize(index, heap, size);
}

size_t index_capacity(const struct index *index)
{
    return (size_t)index->table.size * LOAD_MOST;
}

static size_t grown_size(const struct index *index)
{
    return (size_t)index->table.size * 11 / 8 + 1;
}

size_t index_growth_bytes(const struct index *index, const struct heap *heap)
{
    return heap_size_for(heap, grown_size(index) * sizeof(struct bucket));
}

void index_insert(struct index *index, struct heap *heap, struct entry *entry, uint64_t hash)
{
    if (!index_is_resizing(index) && index->count >= index_capacity(index))
        begin_resize(index, heap, grown_size(index));
    if (index_is_resizing(index))
        index_resize_step(index, heap, BUCKETS_MOVED_PER_CHANGE);
    table_insert(&index->table, entry, hash);
    index->count++;
}

void index_replace(struct index *index, const struct entry *old, struct entry *entry, uint64_t hash)
{
    struct table *table;
    store_address(locate(index, old, hash, &table), entry);
}

void index_remove(struct index *index, struct heap *heap, const struct entry *entry, uint64_t hash)
{
    struct table *table;
    struct place place = locate(index, entry, hash, &table);
    place.bucket->tags[place.slot] = 0;
    for (struct bucket *passed = home_of(table, hash); passed != place.bucket;
         passed = after(table, passed))
        passed->overflowed -= passed->overflowed < UINT8_MAX;

    if (--index->count == 0) {
        index_free(index, heap);
        return;
    }
    if (!index_is_resizing(index) && index->count < index->table.size)
        begin_resize(index, heap, index->table.size / 4 + 1);
    if (index_is_resizing(index))
        index_resize_step(index, heap, BUCKETS_MOVED_PER_CHANGE);
}

/* Visits the entries whose positions are from `first` to `last`, wherever they overflowed to. */
static void table_scan(const struct table *table, uint32_t first, uint32_t last,
                       index_visitor *visit, void *context)
{
    if (!table->buckets || table->dirty)
        return;
    const struct bucket *bucket = &table->buckets[table_home(table->size, first)];
    uint32_t homes = table_home(table->size, last) - table_home(table->size, first) + 1;
    for (uint32_t seen = 1; seen <= table->size; seen++, bucket = after(table, bucket)) {
        prefetch_entries(bucket);
        for (unsigned slots = occupied(bucket); slots; slots &= slots - 1) {
            struct entry *entry = bucket_entry(bucket, lowest(slots));
            uint32_t position = hash_position(hash_of(entry_key(entry)));
            if (position >= first && position <= last)
                visit(context, entry);
        }
        if (seen >= homes && !bucket->overflowed)
            break;
    }
}

void index_scan_range(const struct index *index, uint32_t first, uint32_t last,
                      index_visitor *visit, void *context)
{
    table_scan(&index->table, first, last, visit, context);
    table_scan(&index->old, first, last, visit, context);
}

static uint64_t first_position(uint32_t size, uint32_t bucket)
{
    return (((uint64_t)bucket << 32) + size - 1) / size;
}

uint32_t index_scan(const struct index *index, uint32_t cursor, index_visitor *visit, void *context)
{
    uint32_t size = index->table.size;
    if (size == 0)
        return 0;
    uint32_t next = (uint32_t)first_position(size, table_home(size, cursor) + 1); /* Or 0. */
    index_scan_range(index, cursor, next - 1, visit, context);
    return next;
}

/* The low `depth` bits of `number`, backwards. */
static uint32_t low_bits_reversed(uint32_t number, unsigned depth)
{
    return (uint32_t)((uint64_t)bits_reversed(number) << depth >> 32);
}

/* The positions are cut into 2^depth ranges. The cursor's low bits keep the depth, and the rest is
 * how many positions have been passed. */
uint32_t index_scan_scattered(const struct index *index, uint32_t cursor, index_visitor *visit,
                              void *context)
{
    enum { DEPTH_BITS = 5, DEPTH_MASK = (1 << DEPTH_BITS) - 1, ENTRIES_PER_RANGE = 16 };
    if (index->count == 0)
        return 0;
    unsigned depth = cursor ? cursor & DEPTH_MASK
                            : 31 - (unsigned)__builtin_clz(index->count / ENTRIES_PER_RANGE | 1);
    depth = LESSER(depth, 32U - DEPTH_BITS);
    uint32_t passed = cursor & ~(uint32_t)DEPTH_MASK, within = UINT32_MAX >> depth;
    uint32_t range = low_bits_reversed((uint32_t)((uint64_t)passed << depth >> 32), depth);
    uint32_t first = (uint32_t)((uint64_t)range << (32 - depth)) | (passed & within);
    uint32_t size = index->table.size;
    uint32_t bucket_last = (uint32_t)(first_position(size, table_home(size, first) + 1) - 1);
    uint32_t last = LESSER(bucket_last | DEPTH_MASK, first | within);
    index_scan_range(index, first, last, visit, context);
    passed += last - first + 1;
    return passed ? passed | depth : 0;
}

/* Numbers the buckets of both tables as one run, leaving out those that have been moved. */
static size_t live_buckets(const struct index *index)
{
    return (size_t)index->table.size +
           (index_is_resizing(index) ? index->old.size - index->moved : 0);
}

static const struct bucket *live_bucket(const struct index *index, size_t number)
{
    if (number < index->table.size)
        return &index->table.buckets[number];
    return &index->old.buckets[index->moved + (number - index->table.size)];
}

/* Runs of a few buckets come in scattered order. NULL if this turn falls beyond the table. */
static const struct bucket *bucket_in_turn(const struct index *index, size_t turn, unsigned depth)
{
    size_t number = (size_t)low_bits_reversed((uint32_t)(turn / RUN_BUCKETS), depth) * RUN_BUCKETS +
                    turn % RUN_BUCKETS;
    return number < live_buckets(index) ? live_bucket(index, number) : NULL;
}

/* The cursor is a turn, above the slots of its bucket that are still to come. */
struct entry *index_next(const struct index *index, size_t *cursor)
{
    size_t total = live_buckets(index), turn = *cursor >> BUCKET_SLOTS;
    unsigned depth =
        total > RUN_BUCKETS ? 64 - (unsigned)__builtin_clzll((total - 1) / RUN_BUCKETS) : 0;
    unsigned slots = *cursor % (1 << BUCKET_SLOTS);
    const struct bucket *bucket = slots ? bucket_in_turn(index, turn - 1, depth) : NULL;
    for (; !slots; turn++) {
        if (turn >= (size_t)RUN_BUCKETS << depth)
            return NULL;
        if ((bucket = bucket_in_turn(index, turn + 2 * RUN_BUCKETS, depth)))
            prefetch(bucket);
        if ((bucket = bucket_in_turn(index, turn + 2, depth)))
            prefetch_entries(bucket);
        bucket = bucket_in_turn(index, turn, depth);
        slots = bucket ? occupied(bucket) : 0;
    }
    *cursor = turn << BUCKET_SLOTS | (slots & (slots - 1));
    return bucket_entry(bucket, lowest(slots));
}

struct entry *index_random(const struct index *index, uint64_t *random)
{
    assert(index->count > 0);
    /* Shrinking keeps a good share of the slots filled, so a few draws find one. */
    for (;;) {
        uint64_t draw = random_below(random, live_buckets(index) * BUCKET_SLOTS);
        const struct bucket *bucket = live_bucket(index, draw / BUCKET_SLOTS);
        if (bucket->tags[draw % BUCKET_SLOTS])
            return bucket_entry(bucket, (unsigned)(draw % BUCKET_SLOTS));
    }
}

static void move_table(struct index *index, struct mover *mover)
{
    /* A resize counts both tables, and a second larger one could push keys out. */
    const size_t rehashed_most_bytes = 4 * MIB;
    struct table *table = &index->table;
    size_t bytes = table->size * sizeof(struct bucket);
    if (bytes > MOVED_AT_ONCE_BYTES && bytes <= rehashed_most_bytes && mover->may_grow &&
        heap_is_doomed(table->buckets))
        begin_resize(index, mover->heap, table->size);
    else
        table->buckets = mover_move(mover, table->buckets);
}

bool index_compact_table(struct index *index, struct mover *mover, struct index_bookmark *bookmark)
{
    while (index_is_resizing(index) || !bookmark->table_is_done) {
        if (mover->budget == 0)
            return false;
        if (index_is_resizing(index)) {
            index_resize_step(index, mover->heap, BUCKETS_MOVED_PER_CHANGE);
            mover_spend(mover, (size_t)BUCKETS_MOVED_PER_CHANGE * BUCKET_SLOTS);
        } else {
            move_table(index, mover);
            bookmark->table_is_done = true;
        }
    }
    return true;
}

static bool compact_bucket(struct bucket *bucket, struct mover *mover,
                           struct index_bookmark *bookmark, index_mender *mend, void *context)
{
    for (unsigned slots = occupied(bucket) >> bookmark->slot << bookmark->slot; slots;
         slots &= slots - 1) {
        bookmark->slot = lowest(slots);
        if (mover->budget == 0)
            return false;
        struct entry *entry = bucket_entry(bucket, bookmark->slot), *old = NULL;
        if (!bookmark->is_within_entry) {
            old = entry;
            entry = mover_move(mover, old);
            if (entry != old)
                store_address((struct place){bucket, bookmark->slot}, entry);
        }
        bookmark->is_within_entry = !mend(context, mover, entry, old);
        if (bookmark->is_within_entry)
            return false;
        mover_spend(mover, 1);
    }
    bookmark->slot = 0;
    bookmark->is_within_entry = false;
    return true;
}

bool index_compact(struct index *index, struct mover *mover, struct index_bookmark *bookmark,
                   index_mender *mend, void *context)
{
    enum { PREFETCH_AHEAD = 2 };
    if (!index_compact_table(index, mover, bookmark))
        return false;
    const struct table *table = &index->table;
    for (uint32_t number = (uint32_t)(bookmark->position * table->size >> 32); number < table->size;
         number++) {
        if (number + PREFETCH_AHEAD < table->size)
            prefetch_entries(&table->buckets[number + PREFETCH_AHEAD]);
        if (mover->budget == 0 ||
            !compact_bucket(&table->buckets[number], mover, bookmark, mend, context)) {
            bookmark->position = first_position(table->size, number);
            return false;
        }
        mover_spend(mover, 1);
    }
    bookmark->position = (uint64_t)1 << 32;
    return true;
}

void index_free(struct index *index, struct heap *heap)
{
    table_free(&index->table, heap);
    table_free(&index->old, heap);
    *index = (struct index){0};
}
