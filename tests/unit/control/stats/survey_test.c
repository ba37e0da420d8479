#include "control/stats/survey.h"

#include <math.h>

#include "control/stats/miniature.h"
#include "tests/support/test.h"

enum { KEY_BYTES = 1000, ALLKEYS_LRU = 1 };

static const struct eviction_settings lru = {ALLKEYS_LRU, 5, 10, 1};
static uint64_t now_us;

static void tell(struct survey *survey, enum sample_kind kind, uint64_t key, uint64_t deadline_us)
{
    survey_add(survey, &(struct key_sample){.hash = random_next(&key),
                                            .at_us = ++now_us,
                                            .deadline_us = deadline_us,
                                            .bytes = KEY_BYTES,
                                            .kind = kind});
}

/* Under uniform reads, any policy's hit ratio is the share of the keys that fit. The real cache
 * here is direct-mapped, and has far more keys than the survey can follow. */
TEST(every_policy_predicts_uniform_reads_from_a_bounded_sample)
{
    enum { HELD = 10000, KEYS = 5 * HELD, WARMING = 4 * KEYS, READS = 2 * KEYS };
    static uint64_t held[HELD];
    uint64_t random = test_seed();
    for (int policy = ALLKEYS_LRU; !eviction_policy(policy)->is_volatile; policy++) {
        struct survey *survey =
            survey_new(&(struct eviction_settings){policy, 5, 10, 1}, (int64_t)HELD * KEY_BYTES);
        survey_set_threshold(survey, SAMPLE_EVERYTHING / (policy == ALLKEYS_LRU ? 1 : 4));
        memset(held, 0xff, sizeof held);
        for (unsigned i = 0; i < WARMING + READS; i++) {
            if (i == WARMING)
                survey_reset(survey);
            uint64_t key = random_below(&random, KEYS), *place = &held[key % HELD];
            survey_add_reads(survey, *place == key, *place != key);
            tell(survey, *place == key ? SAMPLE_HIT : SAMPLE_MISS, key, 0);
            if (*place != key && *place != UINT64_MAX)
                tell(survey, SAMPLE_EVICTED, *place, 0);
            if (*place != key)
                tell(survey, SAMPLE_WRITTEN, *place = key, 0);
        }
        assert_true(survey_threshold(survey) < SAMPLE_EVERYTHING);
        struct curve_point points[CURVE_POINTS];
        assert_true(survey_curve(survey, points));
        for (size_t i = 0; i < CURVE_POINTS; i++)
            assert_true(fabs(points[i].hit_ratio - (double)points[i].bytes / KEY_BYTES / KEYS) <
                        0.03);
        survey_free(survey);
    }
}

static double gain_from_rereading(const struct eviction_settings *settings, uint64_t life_us)
{
    enum { KEYS = 2000 };
    struct survey *survey = survey_new(settings, (int64_t)KEYS / 2 * KEY_BYTES);
    for (uint64_t key = 0; key < KEYS; key++)
        tell(survey, SAMPLE_WRITTEN, key, life_us ? now_us + life_us : 0);
    for (uint64_t key = 0; key < KEYS / 4; key++) {
        tell(survey, SAMPLE_EVICTED, key, 0);
        tell(survey, SAMPLE_MISS, key, 0);
        survey_add_reads(survey, 0, 1);
    }
    struct curve_point points[CURVE_POINTS];
    assert_true(survey_curve(survey, points));
    survey_free(survey);
    return points[CURVE_POINTS - 1].hit_ratio;
}

TEST(more_memory_keeps_evicted_keys_only_until_their_deadlines)
{
    assert_true(gain_from_rereading(&lru, 0) == 1);
    assert_true(gain_from_rereading(&lru, 1000000) == 1);
    assert_true(gain_from_rereading(&lru, 100) == 0);
}

TEST(a_volatile_miniature_keeps_the_keys_that_have_no_deadline)
{
    for (int policy = ALLKEYS_LRU; policy < EVICTION_POLICY_COUNT; policy++) {
        struct miniature *cache = miniature_new(&(struct eviction_settings){policy, 5, 10, 1});
        miniature_resize(cache, 100);
        for (unsigned key = 0; key < 5000; key++)
            miniature_put(cache, key, 1, key < 50 ? 0 : 1000000, key);
        unsigned kept = 0;
        for (unsigned key = 0; key < 50; key++)
            kept += miniature_holds(cache, key);
        assert_int_equal(miniature_key_count(cache), 100);
        assert_true(kept == 50 || !eviction_policy(policy)->is_volatile);
        miniature_free(cache);
    }
}

RUN_TESTS(cmocka_unit_test(every_policy_predicts_uniform_reads_from_a_bounded_sample),
          cmocka_unit_test(more_memory_keeps_evicted_keys_only_until_their_deadlines),
          cmocka_unit_test(a_volatile_miniature_keeps_the_keys_that_have_no_deadline))
