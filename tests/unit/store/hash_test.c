#include "store/hash.h"

#include "base/allocate.h"
#include "base/random.h"
#include "tests/support/test.h"

TEST(slots_are_redis_clusters)
{
    assert_int_equal(slot_of(SLICE("123456789")), 0x31c3);
    assert_int_equal(slot_of(SLICE("foo")), 12182);
    assert_int_equal(slot_of(SLICE("a long prefix {foo} and {bar}")), 12182);
    assert_int_equal(slot_of(SLICE("foo{{bar}}zap")), slot_of(SLICE("{bar")));
    assert_int_not_equal(slot_of(SLICE("foo{}{bar}")), slot_of(SLICE("bar")));
}

static unsigned slot_bit_by_bit(const char *name, size_t size)
{
    size_t open = 0, close;
    while (open < size && name[open] != '{')
        open++;
    for (close = open; close < size && name[close] != '}';)
        close++;
    bool is_tagged = close < size && close > open + 1;
    unsigned crc = 0;
    for (size_t i = is_tagged ? open + 1 : 0; i < (is_tagged ? close : size); i++) {
        crc ^= (unsigned)(uint8_t)name[i] << 8;
        for (unsigned bit = 0; bit < 8; bit++)
            crc = crc << 1 ^ (crc & 0x8000 ? 0x11021 : 0);
    }
    return crc % SLOT_COUNT;
}

/* Each name has an allocation of its own size, so that ASan sees a read past either end. */
TEST(a_name_of_any_size_with_braces_anywhere_gets_the_slot_of_the_definition)
{
    uint64_t random = test_seed();
    for (unsigned round = 0; round < 50000; round++) {
        size_t size = 1 + round % 100;
        char *name = allocate(size);
        for (size_t i = 0; i < size; i++)
            name[i] = (char)random_next(&random);
        for (uint64_t braces = random_below(&random, 4); braces > 0; braces--)
            name[random_below(&random, size)] = "{}"[braces % 2];
        assert_int_equal(slot_of((struct slice){name, size}), slot_bit_by_bit(name, size));
        free(name);
    }
    assert_int_equal(slot_of((struct slice){0}), 0);
}

RUN_TESTS(cmocka_unit_test(slots_are_redis_clusters),
          cmocka_unit_test(a_name_of_any_size_with_braces_anywhere_gets_the_slot_of_the_definition))
