/* No step of freeing, resizing or compacting does work in proportion to the data. The work is
 * counted in blocks and bytes, which no load on the machine can change. */
#include <stdio.h>

#include "store/compaction/partition.h"
#include "store/stream/group.h"
#include "store/string.h"
#include "tests/support/store_fixture.h"
#include "tests/support/test.h"

enum { BUDGET = 8 };

static struct slice numbered(char text[static 32], size_t number)
{
    return (struct slice){text, (size_t)snprintf(text, 32, "{tag}%zu", number)};
}

static struct key find(struct store_fixture *fixture, struct slice name)
{
    struct key key = key_of(name, 0);
    keyspace_find(&fixture->access, &key);
    return key;
}

static size_t element_count(void)
{
    return test_setting("SHUNT_ELEMENTS", 60000);
}

static struct key build(struct store_fixture *fixture, enum value_type type)
{
    struct key key = find(fixture, SLICE("big"));
    for (size_t i = 0, count = element_count(); i < count; i++) {
        char text[32];
        struct element element = {numbered(text, i), SLICE("value"), (double)i};
        value_kinds[type]->add(&fixture->access, &key, &element);
    }
    return key;
}

enum ending { DELETED, OVERWRITTEN, EXPIRED, FLUSHED, ENDING_COUNT };

/* Eviction deletes. */
static void end(struct store_fixture *fixture, struct key *key, enum ending ending)
{
    struct access *access = &fixture->access;
    if (ending == DELETED) {
        keyspace_delete(access, key, EVENT(GENERIC, "del"));
    } else if (ending == OVERWRITTEN) {
        string_set(access, key, SLICE("v"), NULL, NO_DEADLINE);
    } else if (ending == EXPIRED) {
        keyspace_set_deadline(access, key, fixture->now_ms++);
        store_fixture_next(fixture, true);
        keyspace_tend(access, key->partition, true);
    } else {
        keyspace_flush(access, 0);
    }
}

/* What is in use, but for the index tables, which are one block each. */
static int64_t member_bytes(const struct store_fixture *fixture)
{
    return heap_used_bytes(&fixture->heap) - (int64_t)counter_get(&fixture->heap.table_bytes);
}

TEST(a_large_collection_is_freed_a_few_blocks_at_a_time_however_it_ends)
{
    static const enum value_type types[] = {TYPE_HASH, TYPE_SET, TYPE_ZSET, TYPE_LIST};
    for (size_t i = 0; i < LENGTH(types) * ENDING_COUNT; i++) {
        struct store_fixture *fixture = store_fixture_new();
        fixture->packing.list_size = 16;
        struct key key = build(fixture, types[i / ENDING_COUNT]);
        int64_t whole = member_bytes(fixture);
        end(fixture, &key, i % ENDING_COUNT);
        size_t long_slices = 0;
        for (int64_t before = whole;; garbage_collect(&fixture->garbage, BUDGET)) {
            long_slices += before - member_bytes(fixture) > 64 * 1024;
            before = member_bytes(fixture);
            if (garbage_is_empty(&fixture->garbage))
                break;
        }
        /* A list's array of blocks is one block too, which goes last. */
        assert_int_equal(long_slices, types[i / ENDING_COUNT] == TYPE_LIST);
        assert_true(whole > 512 * 1024 && member_bytes(fixture) < 1024);
        store_fixture_free(fixture);
    }
}

TEST(an_index_of_keys_that_share_a_tag_is_resized_a_few_buckets_at_a_time)
{
    struct store_fixture *fixture = store_fixture_new();
    struct key tag = key_of(SLICE("{tag}"), 0);
    const struct index *index = &store_keyset(fixture->store, &tag)->index;
    size_t count = element_count(), steps = 0;
    for (size_t i = 0; i < 2 * count; i++) {
        char text[32];
        struct key key = find(fixture, numbered(text, i % count));
        struct index before = *index;
        if (i < count)
            string_set(&fixture->access, &key, SLICE("v"), NULL, NO_DEADLINE);
        else
            keyspace_delete(&fixture->access, &key, EVENT(GENERIC, "del"));
        if (index->table.buckets != before.table.buckets && index->count > 0) {
            /* A new table is put to use with nearly all of the old one still to move. */
            assert_true(index->moved <= 4 && (index_is_resizing(index) || before.table.size <= 4));
        } else if (index_is_resizing(&before) && !before.old.dirty && index->count > 0) {
            assert_in_range(index->moved - before.moved, 1, 4);
            steps++;
        }
    }
    assert_true(steps > count / 20);
    store_fixture_free(fixture);
}

TEST(compaction_walks_a_large_collection_within_its_budget)
{
    static const enum value_type types[] = {TYPE_HASH, TYPE_ZSET, TYPE_LIST};
    for (size_t i = 0; i < LENGTH(types); i++) {
        struct store_fixture *fixture = store_fixture_new();
        fixture->packing.list_size = 1;
        struct key key = build(fixture, types[i]);
        struct mover mover = {.heap = &fixture->heap, .may_grow = true};
        struct partition_bookmark bookmark = {0};
        size_t slices = 0;
        for (bool is_through = false; !is_through; slices++) {
            mover.budget = BUDGET;
            mover.moved_blocks = 0;
            is_through = compact_partition(fixture->store, key.partition, &mover, &bookmark);
            assert_in_range(mover.moved_blocks, 0, 64);
        }
        assert_true(slices > element_count() / 64);
        const struct entry *entry = find(fixture, SLICE("big")).entry;
        assert_int_equal(value_kind_of(entry)->count(entry), element_count());
        store_fixture_free(fixture);
    }
}

TEST(compaction_takes_a_slice_of_a_streams_groups_or_consumers_at_a_time)
{
    enum { COUNT = 20000, WORK = 512 };
    struct store_fixture *fixture = store_fixture_new();
    struct heap *heap = &fixture->heap;
    struct key key = find(fixture, SLICE("big"));
    keyspace_put(&fixture->access, &key, stream_new(heap, key.name));
    struct stream_group *group =
        group_create(stream_of(key.entry), heap, SLICE("first"), STREAM_ID_MIN, 0);
    char text[32];
    for (size_t i = 0; i < COUNT; i++) {
        group_create(stream_of(key.entry), heap, numbered(text, i), STREAM_ID_MIN, 0);
        group_add_consumer(group, heap, numbered(text, i), 0);
    }

    struct mover mover = {.heap = heap, .may_grow = true};
    struct partition_bookmark bookmark = {0};
    size_t slices = 0;
    for (bool is_through = false; !is_through; slices++) {
        mover.budget = WORK;
        is_through = compact_partition(fixture->store, key.partition, &mover, &bookmark);
    }
    assert_in_range(slices, 2 * COUNT / WORK, 4 * COUNT / WORK);
    const struct stream *stream = stream_of(find(fixture, SLICE("big")).entry);
    for (size_t i = 0; i < COUNT; i++) {
        assert_non_null(group_find(stream, numbered(text, i)));
        assert_non_null(group_find_consumer(group, numbered(text, i)));
    }
    store_fixture_free(fixture);
}

RUN_TESTS(cmocka_unit_test(compaction_takes_a_slice_of_a_streams_groups_or_consumers_at_a_time),
          cmocka_unit_test(a_large_collection_is_freed_a_few_blocks_at_a_time_however_it_ends),
          cmocka_unit_test(an_index_of_keys_that_share_a_tag_is_resized_a_few_buckets_at_a_time),
          cmocka_unit_test(compaction_walks_a_large_collection_within_its_budget))
