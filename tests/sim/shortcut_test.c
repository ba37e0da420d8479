/* The request path's shortcuts must leave what the plain ways leave: the same replies, counters and
 * log. A client that has CLIENT NO-TOUCH on never takes shortcut.h's or quick_get.h's, and an
 * inline command is neither parsed in place nor logged by copying. */
#include "dataplane/command/observe/stats.h"
#include "tests/support/rig.h"
#include "tests/support/test.h"

/* `?` stands for a digit. */
static const char *const scripts[] = {
    "GET k?",
    "GET k?",
    "get k?",
    "SET k? v?",
    "SETRANGE k? 99999 x",
    "SET k? ?",
    "set k? w? PX 2?",
    "SET k? v NX GET",
    "INCR k?",
    "APPEND k? ????",
    "GETDEL k?",
    "DEL k?",
    "TTL k?",
    "STRLEN k?",
    "RPUSH k? a? b?",
    "LPOP k?",
    "LRANGE k? 0 -1",
    "HSET k? f? v?",
    "HGET k? f?",
    "TYPE k?",
    "GET",
    "SELECT ?",
    "MULTI",
    "EXEC",
    "EXEC",
    "WATCH k?",
    "MGET k? k?",
    "SETRANGE k? 7? x",
    "PEXPIRE k? ?",
    "CLIENT REPLY SKIP",
};

struct side {
    struct rig *rig;
    struct rig_client client;
    struct buffer replies, aof;
};

static void write_command(uint64_t *random, struct buffer *as_line, struct buffer *as_resp)
{
    char line[32];
    size_t size = 0, count = 1;
    for (const char *at = scripts[random_below(random, LENGTH(scripts))]; *at; at++) {
        line[size++] = (char)(*at == '?' ? '0' + (char)random_below(random, 3) : *at);
        count += *at == ' ';
    }
    buffer_printf(as_line, "%.*s\r\n", (int)size, line);
    buffer_printf(as_resp, "*%zu\r\n", count);
    for (struct slice rest = {line, size}; rest.size > 0;) {
        struct slice word = slice_take_until(&rest, ' ');
        buffer_printf(as_resp, "$%zu\r\n%.*s\r\n", word.size, (int)word.size, word.data);
    }
}

static void converse(struct side *side, struct slice commands)
{
    struct slice mark = SLICE("$4\r\nmark\r\n");
    rig_send(side->rig, &side->client, commands);
    rig_send(side->rig, &side->client, SLICE("PING\r\nDISCARD\r\nECHO mark\r\n"));
    for (size_t start = side->replies.size;; start = side->replies.size) {
        while (!rig_take_reply(&side->client, &side->replies))
            rig_step(side->rig);
        if (slice_equal((struct slice){side->replies.data + start, side->replies.size - start},
                        mark))
            return;
    }
}

/* So that deadlines are the same on both sides, however many steps each takes. */
static int64_t now_ms = 1700000000000;

static int64_t stopped_clock_ms(void *context)
{
    (void)context;
    return now_ms;
}

static void play(struct side *side, uint64_t seed, bool is_plain)
{
    *side = (struct side){.rig = rig_new(1 + seed % 2, 4096, FSYNC_NO, seed)};
    rig_server(side->rig)->platform.unix_ms = stopped_clock_ms;
    rig_connect(side->rig, &side->client, 0);
    converse(side, is_plain ? SLICE("CLIENT NO-TOUCH ON\r\n") : SLICE("CLIENT NO-TOUCH OFF\r\n"));
    struct buffer as_lines = {0}, as_resp = {0};
    for (unsigned round = 0; round < 20; round++, as_lines.size = as_resp.size = 0) {
        for (unsigned i = 0; i < 25; i++)
            write_command(&seed, &as_lines, &as_resp);
        converse(side, buffer_slice(is_plain ? &as_lines : &as_resp));
    }
    rig_read_aof(side->rig, &side->aof);
    buffer_free(&as_lines);
    buffer_free(&as_resp);
}

enum { COUNTS = 9 };

static void count(const struct side *side, uint64_t counts[static COUNTS])
{
    *counts++ = RIG_TOTAL(side->rig, total_commands_processed);
    *counts++ = RIG_TOTAL(side->rig, total_writes_applied);
    *counts++ = RIG_TOTAL(side->rig, total_error_replies);
    *counts++ = RIG_TOTAL(side->rig, keyspace_hits);
    *counts++ = RIG_TOTAL(side->rig, keyspace_misses);
    struct command_totals gets = stats_total(rig_server(side->rig), command_find(SLICE("get")));
    *counts++ = gets.calls;
    *counts++ = gets.failed;
    *counts++ = RIG_TOTAL(side->rig, commands_steered);
    *counts = RIG_TOTAL(side->rig, commands_borrowed);
}

TEST(the_shortcuts_leave_the_same_replies_counters_and_log)
{
    for (uint64_t seed = test_seed(), end = seed + 10; seed < end; seed++) {
        struct side sides[2];
        uint64_t counts[2][COUNTS];
        for (int is_plain = 0; is_plain < 2; is_plain++) {
            play(&sides[is_plain], seed, is_plain);
            count(&sides[is_plain], counts[is_plain]);
            rig_free(sides[is_plain].rig);
        }
        assert_slice_equal(buffer_slice(&sides[0].replies), buffer_slice(&sides[1].replies));
        assert_slice_equal(buffer_slice(&sides[0].aof), buffer_slice(&sides[1].aof));
        assert_true(sides[0].aof.size > 0);
        assert_memory_equal(counts[0], counts[1], sizeof counts[0]);
        for (struct side *side = sides; side < sides + 2; side++) {
            buffer_free(&side->client.received);
            buffer_free(&side->replies);
            buffer_free(&side->aof);
        }
    }
}

TEST(a_get_misses_a_key_that_has_expired_and_is_still_there)
{
    struct side side = {.rig = rig_new(1, 4096, FSYNC_NO, test_seed())};
    rig_server(side.rig)->platform.unix_ms = stopped_clock_ms;
    rig_connect(side.rig, &side.client, 0);
    converse(&side, SLICE("SET k v PX 5\r\n"));
    /* Upkeep can't take a latch that has a reader. */
    struct latch *latch = &rig_server(side.rig)->store->partitions[partition_of(SLICE("k"))].latch;
    assert_true(latch_try(latch, false, RANK_NEWCOMER, true));
    now_ms += 5;
    converse(&side, SLICE("GET k\r\n"));
    now_ms++;
    converse(&side, SLICE("GET k\r\n"));
    assert_int_equal(RIG_TOTAL(side.rig, keyspace_hits), 1);
    assert_int_equal(RIG_TOTAL(side.rig, keyspace_misses), 1);
    assert_int_equal(RIG_TOTAL(side.rig, expired_keys), 0);
    latch_release(latch, false, true);
    rig_free(side.rig);
    buffer_free(&side.client.received);
    buffer_free(&side.replies);
}

RUN_TESTS(cmocka_unit_test(the_shortcuts_leave_the_same_replies_counters_and_log),
          cmocka_unit_test(a_get_misses_a_key_that_has_expired_and_is_still_there))
