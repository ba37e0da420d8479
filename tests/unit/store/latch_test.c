#include "store/latch.h"

#include "tests/support/test.h"

TEST(marks_turn_away_only_those_of_lower_rank)
{
    struct latch latch = {0};
    assert_true(latch_try(&latch, false, RANK_NEWCOMER, false));
    assert_false(latch_try(&latch, true, RANK_TOKEN, false));
    latch_mark(&latch, LATCH_WANTED);
    assert_false(latch_try(&latch, false, RANK_NEWCOMER, false));
    latch_mark(&latch, LATCH_CLAIMED);
    latch_release(&latch, false, false);
    assert_false(latch_try(&latch, true, RANK_PARKED, false));
    assert_true(latch_try(&latch, true, RANK_TOKEN, false));
    latch_release(&latch, true, false);
    assert_int_equal(latch.word, 0);
}

TEST(a_latch_spreads_where_readers_meet_and_a_writer_waits_for_the_seats)
{
    struct latch latch = {0};
    static struct latch_seat seats[2];
    assert_true(latch_try(&latch, false, RANK_NEWCOMER, false));
    assert_false(latch_try_seat(&latch, &seats[1]));
    assert_true(latch_try(&latch, false, RANK_NEWCOMER, false));
    latch_release(&latch, false, false);
    latch_release(&latch, false, false);

    assert_true(latch_try_seat(&latch, &seats[1]));
    assert_false(latch_try_seat(&latch, &seats[1]));
    assert_int_equal(latch.word, LATCH_SPREAD);
    latch_mark(&latch, LATCH_WANTED);
    assert_false(latch_try_seat(&latch, &seats[0]));

    assert_true(latch_try(&latch, true, RANK_PARKED, false));
    assert_false(latch_try_seat(&latch, &seats[0]));
    assert_false(latch_gather(&latch, seats, 2));
    latch_leave_seat(&seats[1]);
    assert_true(latch_gather(&latch, seats, 2));
    latch_release(&latch, true, false);
    assert_int_equal(latch.word, 0);
}

RUN_TESTS(cmocka_unit_test(marks_turn_away_only_those_of_lower_rank),
          cmocka_unit_test(a_latch_spreads_where_readers_meet_and_a_writer_waits_for_the_seats))
