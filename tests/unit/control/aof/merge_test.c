/* Records of every shape go through tiny rings, while the merge is killed again and again. The file
 * and the replication stream must be what a plain model makes of them. */
#include "control/aof/merge.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "control/file.h"
#include "control/mapping.h"
#include "dataplane/channel/record.h"
#include "tests/support/test.h"

enum { CORES = 3, RING_BYTES = 256 };

/* What one reader should get. */
struct expected {
    struct buffer bytes;
    int database;
    bool in_transaction;
};

struct bench {
    char folder[32], path[48];
    struct channel channel;
    struct merge merge;
    uint64_t random, stamp;
    bool is_plain; /* The next record is one that the merge can take whole, if it is all there. */
    struct buffer stream;
    struct expected aof, replicas;
};

static void feed(void *context, struct slice bytes, const struct checkpoint *at)
{
    struct bench *bench = context;
    if (bytes.size == 0 && at->stream.offset < bench->stream.size)
        bench->stream.size = at->stream.offset;
    buffer_append(&bench->stream, bytes.data, bytes.size);
    assert_int_equal(at->stream.offset, bench->stream.size);
}

static void open_merge(struct bench *bench)
{
    assert_int_equal(merge_open(&bench->merge, &bench->channel), MERGE_OPENED);
    bench->merge.tap = (struct merge_tap){feed, bench};
}

static void bench_open(struct bench *bench, uint64_t seed)
{
    *bench = (struct bench){"/dev/shm/shunt-test-XXXXXX", .random = seed, .aof.database = -1,
                            .replicas.database = -1};
    assert_non_null(mkdtemp(bench->folder));
    static const struct settings settings = {.start.network.cores.count = CORES};
    assert_true(channel_create(&bench->channel, bench->folder, &settings, RING_BYTES));
    bench->channel.shared->log_readers = LOG_AOF | LOG_REPLICAS;
    snprintf(bench->path, sizeof bench->path, "%s/aof", bench->folder);
    open_merge(bench);
    merge_switch_file(&bench->merge, open(bench->path, O_RDWR | O_CREAT, 0600), bench->path);
}

static void check_and_close(struct bench *bench)
{
    struct mapping file;
    assert_true(mapping_open(&file, bench->path));
    assert_slice_equal(file.contents, buffer_slice(&bench->aof.bytes));
    assert_slice_equal(buffer_slice(&bench->stream), buffer_slice(&bench->replicas.bytes));
    mapping_close(&file);
    merge_close(&bench->merge);
    channel_close(&bench->channel);
    unlink(bench->path);
    channel_remove(bench->folder);
    buffer_free(&bench->stream);
    buffer_free(&bench->aof.bytes);
    buffer_free(&bench->replicas.bytes);
}

/* Takes a step or dies in the middle of a write, or neither. */
static void stir(struct bench *bench)
{
    uint64_t choice = random_below(&bench->random, 8);
    if (choice < 3) {
        assert_true(merge_step(&bench->merge) >= 0);
    } else if (choice == 3) {
        bench->channel.shared->writing_to += 10;
        assert_true(file_write_at(bench->merge.fd, SLICE("*3\r\n$"), bench->merge.checkpoint.size));
        merge_close(&bench->merge);
        open_merge(bench);
    }
}

/* In pieces of any size but the first, which is `least` or more. */
static void publish(struct bench *bench, unsigned core, struct slice bytes, size_t least)
{
    struct ring *ring = &bench->channel.shared->lanes[core].log;
    for (; bytes.size > 0; stir(bench)) {
        size_t size = LESSER(bytes.size, least + random_below(&bench->random, RING_BYTES / 2));
        if (ring_head(ring) - ring_tail(ring) + size > RING_BYTES)
            continue;
        ring_write(ring, ring_head(ring), bytes.data, size);
        ring_publish(ring, ring_head(ring) + size);
        slice_advance(&bytes, size);
        least = 1;
    }
}

static void expect_part(struct expected *expected, struct record part, bool is_transaction,
                        struct slice effects)
{
    int database = part.first_database;
    if (expected->database != database)
        buffer_printf(&expected->bytes, "*2\r\n$6\r\nSELECT\r\n$%d\r\n%d\r\n", database > 9 ? 2 : 1,
                      database);
    if (is_transaction && !expected->in_transaction)
        buffer_printf(&expected->bytes, "*1\r\n$5\r\nMULTI\r\n");
    expected->in_transaction = is_transaction;
    expected->database = part.last_database;
    buffer_append(&expected->bytes, effects.data, effects.size);
}

static void expect_end(struct expected *expected)
{
    if (expected->in_transaction)
        buffer_printf(&expected->bytes, "*1\r\n$4\r\nEXEC\r\n");
    expected->in_transaction = false;
}

/* Appends a header and effects to `out`. */
static void make_part(struct bench *bench, bool is_transaction, struct buffer *out)
{
    struct buffer effects = {0};
    buffer_printf(&effects, "<%0*" PRIu64 ">",
                  (int)random_below(&bench->random, bench->is_plain ? 40 : 300), bench->stamp);
    struct record part = {.size = effects.size,
                          .first_database = 11 * random_below(&bench->random, 2),
                          .last_database = 11 * random_below(&bench->random, 2),
                          .flags = random_below(&bench->random, 4)};
    if (bench->is_plain)
        part = (struct record){.size = effects.size};
    if (!(part.flags & RECORD_NOT_FOR_AOF))
        expect_part(&bench->aof, part, is_transaction, buffer_slice(&effects));
    if (!(part.flags & RECORD_NOT_FOR_REPLICAS))
        expect_part(&bench->replicas, part, is_transaction, buffer_slice(&effects));
    buffer_append(out, &part, sizeof part);
    buffer_append(out, effects.data, effects.size);
    buffer_free(&effects);
}

/* Returns its core. */
static unsigned make_record(struct bench *bench, struct buffer *out)
{
    unsigned core = (unsigned)random_below(&bench->random, CORES);
    bench->is_plain = random_below(&bench->random, 2);
    bool is_transaction = !bench->is_plain && random_below(&bench->random, 2);
    bool is_in_parts = !bench->is_plain && random_below(&bench->random, 2);
    struct record record = {.flags = RECORD_IN_PARTS};
    out->size = 0;
    buffer_append(out, &record, is_in_parts ? sizeof record : 0);
    for (uint64_t parts = is_in_parts ? 2 + random_below(&bench->random, 3) : 1; parts > 0; parts--)
        make_part(bench, is_transaction, out);
    expect_end(&bench->aof);
    expect_end(&bench->replicas);

    memcpy(&record, out->data, sizeof record);
    record.stamp = bench->stamp = stamp_after(bench->stamp, core);
    record.size = out->size - sizeof record;
    record.flags |= is_transaction ? RECORD_TRANSACTION : 0;
    memcpy(out->data, &record, sizeof record);
    return core;
}

static void make_cut(struct bench *bench)
{
    struct {
        struct record record;
        uint64_t id;
    } cut = {{.size = sizeof cut.id, .flags = RECORD_CUT}, random_next(&bench->random)};
    cut.record.stamp = bench->stamp = stamp_after(bench->stamp, 0);
    publish(bench, 0, (struct slice){(const char *)&cut, sizeof cut}, sizeof cut);
    while (bench->merge.checkpoint.cut_id != cut.id)
        stir(bench);
    assert_int_equal(bench->merge.checkpoint.stream.offset, bench->replicas.bytes.size);
    bench->replicas.database = -1;
}

TEST(each_reader_gets_each_whole_record_once_and_no_unfinished_one)
{
    struct buffer record = {0};
    for (uint64_t seed = test_seed(), end = seed + 100; seed < end; seed++) {
        struct bench bench;
        bench_open(&bench, seed);
        for (int i = 0; i < 60; i++) {
            unsigned core = make_record(&bench, &record);
            publish(&bench, core, buffer_slice(&record), sizeof(struct record));
            if (random_below(&bench.random, 10) == 0)
                make_cut(&bench);
        }
        size_t aof_size = bench.aof.bytes.size, stream_size = bench.replicas.bytes.size;
        unsigned core = make_record(&bench, &record);
        record.size -= 1 + random_below(&bench.random, record.size - sizeof(struct record));
        publish(&bench, core, buffer_slice(&record), sizeof(struct record));
        bench.aof.bytes.size = aof_size;
        bench.replicas.bytes.size = stream_size;
        assert_true(merge_drain(&bench.merge));
        check_and_close(&bench);
    }
    buffer_free(&record);
}

static void put(struct bench *bench, const void *bytes, size_t size)
{
    struct ring *ring = &bench->channel.shared->lanes[0].log;
    ring_write(ring, ring_head(ring), bytes, size);
    ring_publish(ring, ring_head(ring) + size);
}

static void put_header(struct bench *bench, size_t size, unsigned flags)
{
    bench->stamp = stamp_after(bench->stamp, 0);
    put(bench, &(struct record){bench->stamp, size, .flags = flags}, sizeof(struct record));
}

#define SELECT_0 "*2\r\n$6\r\nSELECT\r\n$1\r\n0\r\n"

TEST(an_interjection_waits_for_the_open_record_and_precedes_the_next)
{
    struct bench bench;
    bench_open(&bench, 0);
    put_header(&bench, 4, 0);
    put(&bench, "ab", 2);
    assert_true(merge_step(&bench.merge) > 0);
    buffer_printf(&bench.merge.interjection, "PING");
    put(&bench, "cd", 2);
    put_header(&bench, 2, RECORD_VERBATIM | RECORD_NOT_FOR_AOF);
    put(&bench, "ef", 2);
    assert_true(merge_drain(&bench.merge));
    buffer_printf(&bench.aof.bytes, SELECT_0 "abcd");
    buffer_printf(&bench.replicas.bytes, SELECT_0 "abcdPINGef");
    check_and_close(&bench);
}

TEST(a_file_that_is_left_ends_at_a_whole_record_and_the_stream_goes_on)
{
    struct bench bench;
    bench_open(&bench, 0);
    put_header(&bench, 2, 0);
    put(&bench, "ab", 2);
    put_header(&bench, 4, 0);
    put(&bench, "cd", 2);
    assert_true(merge_step(&bench.merge) > 0);
    merge_leave_file(&bench.merge);
    put(&bench, "ef", 2);
    assert_true(merge_drain(&bench.merge));
    buffer_printf(&bench.aof.bytes, SELECT_0 "ab");
    buffer_printf(&bench.replicas.bytes, SELECT_0 "abcdef");
    check_and_close(&bench);
}

RUN_TESTS(cmocka_unit_test(each_reader_gets_each_whole_record_once_and_no_unfinished_one),
          cmocka_unit_test(an_interjection_waits_for_the_open_record_and_precedes_the_next),
          cmocka_unit_test(a_file_that_is_left_ends_at_a_whole_record_and_the_stream_goes_on))
