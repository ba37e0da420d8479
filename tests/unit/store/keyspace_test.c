#include "store/keyspace.h"

#include <stdio.h>

#include "store/string.h"
#include "tests/support/store_fixture.h"
#include "tests/support/test.h"

static struct key find(struct store_fixture *fixture, struct slice name)
{
    struct key key = key_of(name, 0);
    keyspace_find(&fixture->access, &key);
    return key;
}

TEST(a_reader_leaves_an_expired_key_and_a_writer_deletes_it)
{
    struct store_fixture *fixture = store_fixture_new();
    struct key key = find(fixture, SLICE("k"));
    string_set(&fixture->access, &key, SLICE("v"), NULL, fixture->now_ms);
    assert_non_null(find(fixture, SLICE("k")).entry);

    fixture->now_ms++;
    store_fixture_next(fixture, false);
    assert_null(find(fixture, SLICE("k")).entry);
    assert_int_equal(store_census(fixture->store, 0).keys, 1);
    store_fixture_next(fixture, true);
    assert_null(find(fixture, SLICE("k")).entry);
    assert_int_equal(store_census(fixture->store, 0).keys, 0);
    assert_int_equal(fixture->last_event.class, EVENT_EXPIRED);
    store_fixture_free(fixture);
}

enum { NAMES = 4000 };

TEST(tending_deletes_exactly_the_keys_that_are_due)
{
    static int64_t deadlines[NAMES]; /* -1 if the key is missing. */
    uint64_t random = test_seed();
    struct store_fixture *fixture = store_fixture_new();
    unsigned partition = partition_of(SLICE("{tag}"));
    memset(deadlines, 0xff, sizeof deadlines);
    for (unsigned round = 0; round < 300; round++) {
        for (unsigned i = round % 100 < 40 ? 400 : 3; i > 0; i--) {
            char text[16];
            uint64_t number = random_below(&random, NAMES), how = random_below(&random, 50);
            struct key key = find(
                fixture, (struct slice){text, (size_t)sprintf(text, "{tag}%u", (unsigned)number)});
            deadlines[number] =
                how == 0 ? NO_DEADLINE : fixture->now_ms + (int64_t)random_below(&random, 300);
            if (how < 10 && key.entry)
                keyspace_set_deadline(&fixture->access, &key, deadlines[number]);
            else
                string_set(&fixture->access, &key, (struct slice){text, how % 5}, NULL,
                           deadlines[number]);
        }
        fixture->now_ms += 10;
        store_fixture_next(fixture, true);
        while (partition_soonest_ms(&fixture->store->partitions[partition]) < fixture->now_ms)
            keyspace_tend(&fixture->access, partition, true);

        struct census expected = {0}, census = store_census(fixture->store, 0);
        for (unsigned number = 0; number < NAMES; number++) {
            expected.deadlines += deadlines[number] >= fixture->now_ms;
            expected.keys +=
                deadlines[number] >= fixture->now_ms || deadlines[number] == NO_DEADLINE;
        }
        assert_int_equal(census.keys, expected.keys);
        assert_int_equal(census.deadlines, expected.deadlines);
    }
    store_fixture_free(fixture);
}

TEST(keys_that_share_a_tag_expire_in_small_slices)
{
    enum { KEYS = 90000, TIMES = 30 };
    struct store_fixture *fixture = store_fixture_new();
    unsigned number = partition_of(SLICE("{tag}"));
    const struct partition *partition = &fixture->store->partitions[number];
    int64_t start_ms = fixture->now_ms;
    for (unsigned i = 0; i < KEYS; i++) {
        char text[16];
        struct key key = find(fixture, (struct slice){text, (size_t)sprintf(text, "{tag}%u", i)});
        string_set(&fixture->access, &key, SLICE("v"), NULL, start_ms + i % TIMES);
    }
    const struct deadlines *top = partition->keysets[0].due;
    assert_non_null(top->below);
    assert_in_range(heap_block_size(top), 1, 32 * KIB);
    for (unsigned time = 1; time <= TIMES; time++) {
        fixture->now_ms = start_ms + time;
        store_fixture_next(fixture, true);
        while (partition_soonest_ms(partition) < fixture->now_ms) {
            fixture->change_count = 0;
            keyspace_tend(&fixture->access, number, true);
            assert_in_range(fixture->change_count, 0, 512);
        }
        assert_int_equal(store_census(fixture->store, 0).keys, KEYS - time * (KEYS / TIMES));
    }
    store_fixture_free(fixture);
}

TEST(keys_that_share_a_deadline_leave_the_rest_evenly_spread)
{
    enum { KEYS = 40000 };
    struct store_fixture *fixture = store_fixture_new();
    struct key key;
    for (unsigned i = 0; i < KEYS; i++) {
        char text[16];
        key = find(fixture, (struct slice){text, (size_t)sprintf(text, "{tag}%u", i)});
        string_set(&fixture->access, &key, SLICE("v"), NULL, fixture->now_ms);
    }
    fixture->now_ms++;
    store_fixture_next(fixture, true);
    const struct index *index = &store_keyset(fixture->store, &key)->index;
    while (index->count > KEYS / 2)
        keyspace_tend(&fixture->access, key.partition, true);
    size_t low = 0, cursor = 0;
    for (const struct entry *entry; (entry = index_next(index, &cursor));)
        low += hash_position(hash_of(entry_key(entry))) < UINT32_MAX / 2;
    assert_in_range(low, KEYS / 8, 3 * KEYS / 8);
    store_fixture_free(fixture);
}

TEST(a_shared_string_is_copied_before_it_changes)
{
    struct store_fixture *fixture = store_fixture_new();
    struct key key = find(fixture, SLICE("k"));
    string_open(&fixture->access, &key, BLOB_SMALLEST)[0] = 'a';
    struct blob *held = blob_hold(string_blob(key.entry));
    string_open(&fixture->access, &key, 0)[0] = 'b';
    assert_int_equal(held->data[0], 'a');
    assert_int_equal(string_get(key.entry).data[0], 'b');
    blob_release(held);
    store_fixture_free(fixture);
}

RUN_TESTS(cmocka_unit_test(a_reader_leaves_an_expired_key_and_a_writer_deletes_it),
          cmocka_unit_test(tending_deletes_exactly_the_keys_that_are_due),
          cmocka_unit_test(keys_that_share_a_tag_expire_in_small_slices),
          cmocka_unit_test(keys_that_share_a_deadline_leave_the_rest_evenly_spread),
          cmocka_unit_test(a_shared_string_is_copied_before_it_changes))
