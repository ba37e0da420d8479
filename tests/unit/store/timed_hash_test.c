/* Hashes with field deadlines against a model, in both forms and through upkeep. */
#include <stdio.h>

#include "store/footprint.h"
#include "store/hash/expiry.h"
#include "store/hash/hash.h"
#include "store/members.h"
#include "tests/support/store_fixture.h"
#include "tests/support/test.h"

enum { HASHES = 3, FIELDS = 150, LONGEST_VALUE = 5000 };

struct model {
    struct {
        bool exists;
        size_t size;
        int64_t deadline_ms;
    } fields[FIELDS];
};

static char filler[LONGEST_VALUE + FIELDS];

static void add_work(void *total, size_t work)
{
    *(size_t *)total += work;
}

static struct slice name_of(char text[static 32], const char *prefix, size_t number)
{
    return (struct slice){text, (size_t)snprintf(text, 32, "%s%zu", prefix, number)};
}

/* They share a partition. */
static struct key find(struct store_fixture *fixture, char text[static 32], size_t number)
{
    struct key key = key_of(name_of(text, "{h}", number), 0);
    keyspace_find(&fixture->access, &key);
    return key;
}

static void check(struct store_fixture *fixture, const struct model *models)
{
    size_t timed_hashes = 0;
    for (const struct model *model = models; model < models + HASHES; model++) {
        char text[32], name[32];
        const struct entry *hash = find(fixture, text, (size_t)(model - models)).entry;
        size_t count = 0, timed = 0, expired = 0;
        for (size_t i = 0; i < FIELDS; i++) {
            struct field field;
            assert_int_equal(hash_find(hash, name_of(name, "", i), &field),
                             model->fields[i].exists);
            if (!model->fields[i].exists)
                continue;
            assert_slice_equal(field.value, ((struct slice){filler + i, model->fields[i].size}));
            assert_int_equal(field.deadline_ms, model->fields[i].deadline_ms);
            count++;
            timed += field.deadline_ms != NO_DEADLINE;
            expired += hash_is_past(field.deadline_ms, fixture->now_ms);
        }
        assert_int_equal(hash ? members_count(hash) : 0, count);
        assert_int_equal(hash && entry_is_timed_hash(hash), timed > 0);
        int64_t horizon_ms = hash_horizon_ms(&fixture->access, hash);
        assert_int_equal(horizon_ms ? hash_count_expired(hash, horizon_ms,
                                                         (struct pacer){add_work, &(size_t){0}})
                                    : 0,
                         expired);
        timed_hashes += timed > 0;
    }
    assert_int_equal(store_census(fixture->store, 0).timed_hashes, timed_hashes);
}

/* Returns how many slices it took. */
static size_t tend(struct store_fixture *fixture)
{
    unsigned number = partition_of(SLICE("h"));
    size_t slices = 0;
    for (; partition_soonest_ms(&fixture->store->partitions[number]) < fixture->now_ms; slices++) {
        size_t before = fixture->expired_field_count;
        keyspace_tend(&fixture->access, number, true);
        assert_in_range(fixture->expired_field_count - before, 0, 400);
    }
    return slices;
}

static void expire(struct store_fixture *fixture, struct model *models)
{
    size_t expected = fixture->expired_field_count;
    for (struct model *model = models; model < models + HASHES; model++) {
        for (size_t i = 0; i < FIELDS; i++) {
            if (model->fields[i].exists &&
                hash_is_past(model->fields[i].deadline_ms, fixture->now_ms)) {
                model->fields[i].exists = false;
                expected++;
            }
        }
    }
    tend(fixture);
    assert_int_equal(fixture->expired_field_count, expected);
}

static void change(struct store_fixture *fixture, struct model *models, uint64_t *random,
                   size_t field_count, size_t longest)
{
    char text[32], name[32];
    size_t number = random_below(random, HASHES), i = random_below(random, field_count);
    struct model *model = &models[number];
    struct key key = find(fixture, text, number);
    struct field field;
    bool found = hash_find(key.entry, name_of(name, "", i), &field);
    int64_t deadline_ms = random_below(random, 2)
                              ? fixture->now_ms + (int64_t)random_below(random, 300)
                              : NO_DEADLINE;
    size_t choice = random_below(random, 600);
    if (choice == 0 && key.entry) {
        keyspace_delete(&fixture->access, &key, EVENT(GENERIC, "del"));
        *model = (struct model){0};
        return;
    }
    if (found && choice < 100) {
        assert_true(hash_remove(&fixture->access, &key, field.name));
        model->fields[i].exists = false;
    } else if (found && choice < 300) {
        hash_set_deadline(&fixture->access, &key, &field, deadline_ms);
    } else {
        model->fields[i].exists = true;
        model->fields[i].size = random_below(random, longest + 1);
        hash_put_until(&fixture->access, &key, &field,
                       (struct slice){filler + i, model->fields[i].size}, NULL, deadline_ms);
    }
    model->fields[i].deadline_ms = deadline_ms;
    keyspace_changed(&fixture->access, &key, EVENT(HASH, "hset"));
}

TEST(follows_the_model_in_every_form)
{
    /* Few fields, so that the last deadline often goes; many; an entry that fills; blobs. */
    static const struct {
        size_t fields, longest;
        int64_t packed_entries, packed_bytes;
    } shapes[] = {{3, 8, 512, 64},           {3, 8, 0, 0},
                  {FIELDS, 8, 512, 64},      {FIELDS, 8, 40, 64},
                  {FIELDS, 2600, 512, 3000}, {20, LONGEST_VALUE, 512, 64}};
    uint64_t random = test_seed();
    for (size_t i = 0; i < sizeof filler; i++)
        filler[i] = (char)random_next(&random);
    for (size_t shape = 0; shape < LENGTH(shapes); shape++) {
        struct store_fixture *fixture = store_fixture_new();
        fixture->packing.hash_entries = shapes[shape].packed_entries;
        fixture->packing.hash_value_bytes = shapes[shape].packed_bytes;
        struct model models[HASHES] = {0};
        for (size_t step = 1; step <= test_setting("SHUNT_STEPS", 4000); step++) {
            change(fixture, models, &random, shapes[shape].fields, shapes[shape].longest);
            if (step % 40 > 0)
                continue;
            fixture->now_ms += (int64_t)random_below(&random, 20);
            store_fixture_next(fixture, true);
            check(fixture, models);
            expire(fixture, models);
            check(fixture, models);
        }
        assert_true(fixture->expired_field_count > 0);
        store_fixture_free(fixture);
    }
}

static void put(struct store_fixture *fixture, size_t hash, size_t number, int64_t deadline_ms)
{
    char text[32], name[32];
    struct key key = find(fixture, text, hash);
    hash_kind.add(&fixture->access, &key,
                  &(struct element){name_of(name, "", number), SLICE("v"), 0, deadline_ms});
}

TEST(fields_that_share_a_deadline_go_in_slices)
{
    enum { COUNT = 20000 };
    for (size_t hashes = 1; hashes <= COUNT; hashes *= COUNT) {
        struct store_fixture *fixture = store_fixture_new();
        for (size_t i = 0; i < COUNT; i++)
            put(fixture, i % hashes, i, fixture->now_ms);
        assert_int_equal(tend(fixture), 0);
        fixture->now_ms++;
        store_fixture_next(fixture, true);
        assert_in_range(tend(fixture), COUNT / 400, COUNT / 10);
        assert_int_equal(fixture->expired_field_count, COUNT);
        assert_int_equal(store_census(fixture->store, 0).keys, 0);
        store_fixture_free(fixture);
    }
}

TEST(expired_fields_are_counted_without_looking_at_the_rest)
{
    enum { COUNT = 100000 };
    struct store_fixture *fixture = store_fixture_new();
    for (size_t i = 0; i <= COUNT; i++)
        put(fixture, 0, i, fixture->now_ms + (int64_t)i - 1);
    /* The tree grew from the first field's bound. Expiring that field makes each bound exact. */
    tend(fixture);
    char text[32];
    const struct entry *hash = find(fixture, text, 0).entry;
    for (size_t count = 1; count <= COUNT; count *= 10) {
        size_t work = 0;
        assert_int_equal(hash_count_expired(hash, fixture->now_ms + (int64_t)count,
                                            (struct pacer){add_work, &work}),
                         count);
        assert_in_range(work, count, LESSER(100 * count, (size_t)2 * COUNT));
    }
    store_fixture_free(fixture);
}

TEST(one_deadline_in_a_large_hash_costs_little_and_then_nothing)
{
    struct store_fixture *fixture = store_fixture_new();
    for (size_t i = 0; i < 20000; i++)
        put(fixture, 0, i, NO_DEADLINE);
    int64_t plain_bytes = heap_used_bytes(&fixture->heap);
    put(fixture, 0, 0, fixture->now_ms);
    assert_in_range(heap_used_bytes(&fixture->heap) - plain_bytes, 1, 512);
    put(fixture, 0, 0, NO_DEADLINE);
    assert_int_equal(heap_used_bytes(&fixture->heap), plain_bytes);
    store_fixture_free(fixture);
}

TEST(the_footprint_includes_both_levels_of_the_tree_of_deadlines)
{
    struct store_fixture *fixture = store_fixture_new();
    for (size_t i = 0; i < 40000; i++)
        put(fixture, 0, i, fixture->now_ms);
    char text[32];
    const struct entry *hash = find(fixture, text, 0).entry;
    assert_non_null(timed_fields_of(hash)->due->below);
    size_t used = (size_t)heap_used_bytes(&fixture->heap);
    assert_in_range(footprint_of(hash, SIZE_MAX, UNPACED), used - 512, used);
    store_fixture_free(fixture);
}

RUN_TESTS(cmocka_unit_test(the_footprint_includes_both_levels_of_the_tree_of_deadlines),
          cmocka_unit_test(follows_the_model_in_every_form),
          cmocka_unit_test(fields_that_share_a_deadline_go_in_slices),
          cmocka_unit_test(expired_fields_are_counted_without_looking_at_the_rest),
          cmocka_unit_test(one_deadline_in_a_large_hash_costs_little_and_then_nothing))
