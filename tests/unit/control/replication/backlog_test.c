#include "control/replication/backlog.h"

#include "base/compiler.h"
#include "control/replication/milestones.h"
#include "tests/support/test.h"

static char byte_at(uint64_t offset)
{
    return (char)(offset * 0x9e3779b97f4a7c15 >> 56);
}

TEST(gives_back_each_byte_by_its_offset)
{
    static char bytes[300000];
    uint64_t random = test_seed();
    struct backlog backlog = {0};
    for (unsigned round = 0; round < 600; round++) {
        if (round % 200 == 0)
            backlog_reset(&backlog, random_below(&random, UINT64_C(1) << 40));
        size_t size = random_below(&random, random_below(&random, 4) ? 1000 : sizeof bytes);
        for (size_t i = 0; i < size; i++)
            bytes[i] = byte_at(backlog.end + i);
        backlog_append(&backlog, (struct slice){bytes, size});
        uint64_t held = backlog.end - backlog.start;
        assert_in_range(backlog_memory_bytes(&backlog), held, held + 128 * KIB);
        for (uint64_t offset = backlog.start + random_below(&random, held + 1);
             offset < backlog.end;) {
            struct slice run = backlog_at(&backlog, offset);
            assert_in_range(run.size, 1, backlog.end - offset);
            assert_int_equal(run.data[0], byte_at(offset));
            offset += run.size;
            assert_int_equal(run.data[run.size - 1], byte_at(offset - 1));
        }
        if (random_below(&random, 10) == 0)
            backlog_trim(&backlog, backlog.end - random_below(&random, 2) * held / 2);
    }
    backlog_reset(&backlog, 0);
}

/* Here a stamp is its own offset. One replica has stalled, so that nothing can be forgotten. */
TEST(milestones_never_claim_too_much_and_keep_up_with_a_lagging_replica)
{
    enum { STEP = 100, LAG = 3000 * STEP };
    struct milestones milestones;
    milestones_open(&milestones, 2);
    for (uint64_t offset = 0; offset < 100 * LAG; offset += STEP) {
        milestones_add(&milestones, offset, (uint64_t[]){0, offset});
        assert_in_range(milestones.count, 1, MILESTONE_LIMIT);
        assert_int_equal(milestones_find(&milestones, offset)[1], offset);
        uint64_t acked = offset - LESSER(offset, (uint64_t)LAG);
        assert_in_range(milestones_find(&milestones, acked)[1], acked - LESSER(acked, offset / 50),
                        acked);
    }
    milestones_forget(&milestones, 100 * LAG);
    assert_int_equal(milestones.count, 1);
    assert_null(milestones_find(&milestones, 0));
    milestones_close(&milestones);
}

RUN_TESTS(cmocka_unit_test(gives_back_each_byte_by_its_offset),
          cmocka_unit_test(milestones_never_claim_too_much_and_keep_up_with_a_lagging_replica))
