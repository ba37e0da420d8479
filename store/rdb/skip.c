#include "store/rdb/skip.h"

#include "store/rdb/module.h"

/* A layout is a letter for each part, in order:
 *
 *     s  a string          l  a length          8  eight bytes          t  a score as text
 *     (  a count, and then that many of what lies up to the matching ) */
#define STREAM_BLOCKS "(ss)lll"
#define STREAM_PENDING "(888l)"
#define STREAM_PRODUCERS "(s(sll))"

static const char *const common_layouts[] = {
    [RDB_STRING] = "s",
    [RDB_LIST] = "(s)",
    [RDB_SET] = "(s)",
    [RDB_ZSET_TEXT_SCORES] = "(st)",
    [RDB_HASH] = "(ss)",
    [RDB_ZSET] = "(s8)",
    [RDB_HASH_ZIPMAP] = "s",
    [RDB_LIST_ZIPLIST] = "s",
    [RDB_SET_INTSET] = "s",
    [RDB_ZSET_ZIPLIST] = "s",
    [RDB_HASH_ZIPLIST] = "s",
    [RDB_LIST_OF_ZIPLISTS] = "(s)",
    [RDB_STREAM_1] = (STREAM_BLOCKS "(sll" STREAM_PENDING "(s8(88)))"),
    [RDB_HASH_LISTPACK] = "s",
    [RDB_ZSET_LISTPACK] = "s",
    [RDB_LIST_OF_LISTPACKS] = "(ls)",
    [RDB_STREAM_2] = (STREAM_BLOCKS "lllll(slll" STREAM_PENDING "(s8(88)))"),
    [RDB_SET_LISTPACK] = "s",
    [RDB_STREAM_3] = (STREAM_BLOCKS "lllll(slll" STREAM_PENDING "(s88(88)))"),
};

static const char *const vendor_layouts[][RDB_STREAM_5 + 1] = {
    [RDB_VENDOR_REDIS] = {[RDB_EARLY_TIMED_HASH] = "(lss)",
                          [RDB_EARLY_TIMED_HASH_LISTPACK] = "s",
                          [RDB_TIMED_HASH] = "8(lss)",
                          [RDB_TIMED_HASH_LISTPACK] = "8s",
                          [RDB_STREAM_4] = STREAM_BLOCKS "lllll(slll" STREAM_PENDING "(s88(88)))"
                                                         "ll" STREAM_PRODUCERS "ll",
                          [RDB_STREAM_5] =
                              STREAM_BLOCKS "lllll(slll" STREAM_PENDING "(s88(88))(88))"
                                            "ll" STREAM_PRODUCERS "ll"},
    [RDB_VENDOR_VALKEY] = {[RDB_VALKEY_TIMED_HASH] = "(ss8)"},
};

static bool skip_text_score(struct rdb_reader *reader)
{
    uint8_t size;
    struct slice bytes;
    return rdb_read_byte(reader, &size) &&
           (size >= RDB_SCORE_NAN || rdb_read_raw(reader, size, &bytes));
}

static const char *closing_bracket(const char *opening)
{
    for (int depth = 1; depth > 0; depth += (*opening == '(') - (*opening == ')'))
        opening++;
    return opening;
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as the layouts above.
static bool skip_layout(struct rdb_reader *reader, const char *layout)
{
    for (bool is_sound = true; is_sound; layout++) {
        struct slice bytes;
        uint64_t count;
        switch (*layout) {
        case 's':
            is_sound = rdb_skip_string(reader);
            break;
        case 'l':
            is_sound = rdb_read_length(reader, &count);
            break;
        case '8':
            is_sound = rdb_read_raw(reader, 8, &bytes);
            break;
        case 't':
            is_sound = skip_text_score(reader);
            break;
        case '(':
            for (is_sound = rdb_read_length(reader, &count); is_sound && count > 0; count--) {
                is_sound = skip_layout(reader, layout + 1);
                rdb_reader_pace(reader, 1);
            }
            layout = closing_bracket(layout);
            break;
        default:
            return true;
        }
    }
    return false;
}

bool rdb_skip_value(struct rdb_reader *reader, uint8_t type)
{
    uint64_t identity;
    if (type == RDB_MODULE)
        return rdb_read_length(reader, &identity) && rdb_skip_module_items(reader);
    const char *layout = type < LENGTH(common_layouts)      ? common_layouts[type]
                         : type < LENGTH(vendor_layouts[0]) ? vendor_layouts[reader->vendor][type]
                                                            : NULL;
    return layout ? skip_layout(reader, layout) : rdb_fail_on_type(reader, type);
}

bool rdb_skip_stream_producers(struct rdb_reader *reader, uint64_t *producer_count)
{
    if (!skip_layout(reader, "ll"))
        return false;
    struct rdb_reader ahead = *reader;
    *producer_count = 0;
    rdb_read_length(&ahead, producer_count);
    return skip_layout(reader, STREAM_PRODUCERS "ll");
}

bool rdb_fail_on_type(struct rdb_reader *reader, uint8_t type)
{
    uint64_t identity;
    char name[RDB_MODULE_NAME_BYTES + 1];
    if (type == RDB_MODULE || type == RDB_MODULE_BEFORE_RELEASE)
        return rdb_read_length(reader, &identity) &&
               rdb_fail_with(reader, "it has the module type %s, which Shunt lacks",
                             rdb_module_name(identity, name));
    if (type == RDB_ARRAY && reader->vendor == RDB_VENDOR_REDIS)
        return rdb_fail(reader, "it is an array, a type which Shunt lacks");
    return rdb_fail_with(reader, "its type, number %u, is unknown", type);
}
