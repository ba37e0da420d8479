#include "control/users.h"

#include "base/random.h"
#include "tests/support/test.h"

enum { USERS = 6, VERSIONS = 40 };

static const char *const names[USERS] = {"a", "a!", "ab", "b", "user", "\xc3\xa9"};

/* A user's rule is the version that last set it, and 0 if there is no such user. */
static void describe(const unsigned *rules, unsigned first, unsigned end, struct buffer *out)
{
    out->size = 0;
    for (unsigned user = first; user < end; user++) {
        if (rules[user])
            buffer_printf(out, "user %s ~%u\n", names[user], rules[user]);
    }
}

TEST(changes_give_the_same_text_in_whatever_order_they_arrive)
{
    uint64_t random = test_seed();
    for (unsigned round = 0; round < 500; round++) {
        unsigned rules[VERSIONS + 1][USERS] = {0}, changed[VERSIONS + 1], order[VERSIONS] = {0};
        for (unsigned version = 1; version <= VERSIONS; version++) {
            memcpy(rules[version], rules[version - 1], sizeof rules[0]);
            changed[version] = (unsigned)(random_next(&random) % USERS);
            rules[version][changed[version]] = random_next(&random) % 3 ? version : 0;
            size_t place = random_next(&random) % version;
            order[version - 1] = order[place];
            order[place] = version;
        }
        struct user_text users = {0};
        struct buffer text = {0};
        for (unsigned i = 0; i < VERSIONS; i++) {
            unsigned version = order[i], user = changed[version];
            if (version == 1 || random_next(&random) % 16 == 0) {
                describe(rules[version], 0, USERS, &text);
                user_text_keep(&users, version, 0, buffer_slice(&text));
            } else {
                describe(rules[version], user, user + 1, &text);
                user_text_amend(&users, version, slice_of(names[user]), buffer_slice(&text));
            }
        }
        describe(rules[VERSIONS], 0, USERS, &text);
        assert_slice_equal(buffer_slice(&users.text), buffer_slice(&text));
        buffer_free(&text);
        user_text_close(&users);
    }
}

RUN_TESTS(cmocka_unit_test(changes_give_the_same_text_in_whatever_order_they_arrive))
