#include "store/index.h"

#include <stdio.h>

#include "tests/support/store_fixture.h"
#include "tests/support/test.h"

enum { NAMES = 6000 };

struct model {
    struct store_fixture *fixture;
    struct index index;
    struct entry *entries[NAMES];
    unsigned visits[NAMES];
};

static struct slice name_of(char text[static 16], unsigned number)
{
    return (struct slice){text, (size_t)snprintf(text, 16, "%u", number)};
}

static void set_present(struct model *model, unsigned number, bool present)
{
    char text[16];
    struct slice name = name_of(text, number);
    struct heap *heap = &model->fixture->heap;
    struct entry **entry = &model->entries[number];
    assert_ptr_equal(index_find(&model->index, name, hash_of(name)), *entry);
    if (present && !*entry) {
        *entry = entry_new(heap, TYPE_STRING, name, sizeof number, NO_DEADLINE);
        memcpy(entry_value(*entry), &number, sizeof number);
        index_insert(&model->index, heap, *entry, hash_of(name));
    } else if (!present && *entry) {
        index_remove(&model->index, heap, *entry, hash_of(name));
        heap_free(heap, *entry);
        *entry = NULL;
    }
}

static void count_visit(void *context, struct entry *entry)
{
    ((struct model *)context)->visits[load_u32(entry_value(entry))]++;
}

static void finish(struct model *model)
{
    for (unsigned number = 0; number < NAMES; number++)
        set_present(model, number, false);
    assert_null(model->index.table.buckets);
    store_fixture_free(model->fixture);
}

TEST(a_scan_visits_each_lasting_entry_once_while_the_table_resizes)
{
    static struct model model;
    uint64_t random = test_seed();
    model.fixture = store_fixture_new();
    for (unsigned number = 0; number < 100; number++)
        set_present(&model, number, true);
    uint32_t cursor = 0, smallest = UINT32_MAX, largest = 0;
    unsigned top = 100, steps_while_resizing = 0;
    bool growing = true;
    do {
        cursor = index_scan(&model.index, cursor, count_visit, &model);
        steps_while_resizing += index_is_resizing(&model.index);
        for (uint64_t changes = random_below(&random, 600); changes > 0; changes--) {
            set_present(&model, growing ? top++ : --top, growing);
            growing ^= top == 100 || top == NAMES;
        }
        smallest = LESSER(smallest, model.index.table.size);
        largest = GREATER(largest, model.index.table.size);
    } while (cursor != 0);

    assert_true(steps_while_resizing > 0 && largest > 4 * smallest);
    for (unsigned number = 0; number < NAMES; number++)
        assert_in_range(model.visits[number], number < 100, 1);
    finish(&model);
}

TEST(agrees_with_a_model_and_steps_through_every_entry)
{
    static struct model model;
    uint64_t random = test_seed();
    model.fixture = store_fixture_new();
    for (unsigned round = 0; round < 200; round++) {
        unsigned percent = round / 25 % 2 ? 1 : 90;
        for (unsigned i = 0; i < 997; i++)
            set_present(&model, (unsigned)random_below(&random, NAMES),
                        random_below(&random, 100) < percent);
        memset(model.visits, 0, sizeof model.visits);
        size_t cursor = 0;
        for (struct entry *entry; (entry = index_next(&model.index, &cursor));)
            count_visit(&model, entry);
        for (unsigned number = 0; number < NAMES; number++)
            assert_int_equal(model.visits[number], model.entries[number] != NULL);
    }
    finish(&model);
}

static void count_entry(void *count, struct entry *entry)
{
    (void)entry;
    ++*(size_t *)count;
}

static void check_whole(const struct index *index)
{
    size_t stepped = 0, scanned = 0, cursor = 0;
    for (struct entry *entry; (entry = index_next(index, &cursor)); stepped++)
        assert_ptr_equal(index_find(index, entry_key(entry), hash_of(entry_key(entry))), entry);
    index_scan_range(index, 0, UINT32_MAX, count_entry, &scanned);
    assert_int_equal(stepped, index->count);
    assert_int_equal(scanned, index->count);
}

static void fill_watching_the_zeroing(size_t reserved)
{
    struct store_fixture *fixture = store_fixture_new();
    struct index index = {0};
    if (reserved > 0)
        index_reserve(&index, &fixture->heap, reserved);
    unsigned zeroing_steps = 0;
    for (unsigned number = 0; number < 40000; number++) {
        char text[16];
        struct slice name = name_of(text, number);
        uint32_t dirty = index.old.dirty;
        assert_null(index_find(&index, name, hash_of(name)));
        index_insert(&index, &fixture->heap,
                     entry_new(&fixture->heap, TYPE_STRING, name, 0, NO_DEADLINE), hash_of(name));
        if (dirty == 0)
            continue;
        assert_in_range(dirty - index.old.dirty, 1, 64);
        if (zeroing_steps++ % 64 == 0)
            check_whole(&index);
    }
    assert_true(zeroing_steps > 64);
    check_whole(&index);
    garbage_add_index(&fixture->garbage, &index);
    store_fixture_free(fixture);
}

TEST(a_large_new_table_is_zeroed_a_little_with_each_change)
{
    fill_watching_the_zeroing(0);
    fill_watching_the_zeroing(200000);
}

/* How many buckets a lookup may have to pass. */
static unsigned longest_run(const struct table *table)
{
    unsigned longest = 0;
    for (uint32_t i = 0, run = 0; i < table->size && !table->dirty; i++) {
        run = table->buckets[i].overflowed ? run + 1 : 0;
        longest = GREATER(longest, run);
    }
    return longest;
}

TEST(deleting_along_a_scattered_scan_meets_each_entry_and_leaves_no_long_run)
{
    static struct model model;
    model.fixture = store_fixture_new();
    for (unsigned number = 0; number < NAMES; number++)
        set_present(&model, number, true);
    uint32_t cursor = 0;
    do {
        cursor = index_scan_scattered(&model.index, cursor, count_visit, &model);
        for (unsigned number = 100; number < NAMES; number++) {
            if (model.visits[number] && model.entries[number])
                set_present(&model, number, false);
        }
        assert_true(longest_run(&model.index.table) < 50 || model.index.count > NAMES / 4);
    } while (cursor != 0);
    for (unsigned number = 0; number < NAMES; number++)
        assert_int_equal(model.visits[number], 1);
    finish(&model);
}

struct copy {
    struct index index;
    struct heap *heap;
    uint64_t run_total, look_count;
};

static void copy_entry(void *context, struct entry *entry)
{
    struct copy *copy = context;
    index_insert(&copy->index, copy->heap, entry, hash_of(entry_key(entry)));
    copy->run_total += longest_run(&copy->index.table);
    copy->look_count++;
}

/* In order of position the mean is about 150. */
TEST(copying_in_the_order_that_clients_see_leaves_no_long_runs)
{
    static struct model model;
    model.fixture = store_fixture_new();
    for (unsigned number = 0; number < NAMES; number++)
        set_present(&model, number, true);
    struct copy stepped = {.heap = &model.fixture->heap}, scanned = stepped;
    size_t cursor = 0;
    for (struct entry *entry; (entry = index_next(&model.index, &cursor));)
        copy_entry(&stepped, entry);
    for (uint32_t at = 0; (at = index_scan_scattered(&model.index, at, copy_entry, &scanned));)
        continue;
    struct copy *copies[] = {&stepped, &scanned};
    for (size_t i = 0; i < LENGTH(copies); i++) {
        assert_int_equal(copies[i]->index.count, NAMES);
        assert_in_range(copies[i]->run_total / copies[i]->look_count, 0, 80);
        index_free(&copies[i]->index, copies[i]->heap);
    }
    finish(&model);
}

TEST(random_choices_are_even)
{
    static struct model model;
    uint64_t random = test_seed();
    model.fixture = store_fixture_new();
    for (unsigned number = 0; number < 50; number++)
        set_present(&model, number, true);
    for (unsigned i = 0; i < 50000; i++)
        count_visit(&model, index_random(&model.index, &random));
    for (unsigned number = 0; number < 50; number++)
        assert_in_range(model.visits[number], 800, 1200);
    finish(&model);
}

TEST(names_with_one_hash_are_told_apart_by_any_byte_at_any_size)
{
    struct store_fixture *fixture = store_fixture_new();
    char text[80] = {0};
    for (size_t size = 1; size < sizeof text; size++) {
        struct index index = {0};
        struct slice name = {text, size};
        struct entry *entry = entry_new(&fixture->heap, TYPE_STRING, name, 0, NO_DEADLINE);
        index_insert(&index, &fixture->heap, entry, 1);
        assert_ptr_equal(index_find(&index, name, 1), entry);
        assert_null(index_find(&index, name, 2));
        assert_null(index_find(&index, (struct slice){text, size - 1}, 1));
        for (size_t at = 0; at < size; text[at++] = 0) {
            text[at] = 1;
            assert_null(index_find(&index, name, 1));
        }
        garbage_add_index(&fixture->garbage, &index);
    }
    store_fixture_free(fixture);
}

RUN_TESTS(cmocka_unit_test(a_scan_visits_each_lasting_entry_once_while_the_table_resizes),
          cmocka_unit_test(deleting_along_a_scattered_scan_meets_each_entry_and_leaves_no_long_run),
          cmocka_unit_test(copying_in_the_order_that_clients_see_leaves_no_long_runs),
          cmocka_unit_test(agrees_with_a_model_and_steps_through_every_entry),
          cmocka_unit_test(a_large_new_table_is_zeroed_a_little_with_each_change),
          cmocka_unit_test(names_with_one_hash_are_told_apart_by_any_byte_at_any_size),
          cmocka_unit_test(random_choices_are_even))
