#include "store/rdb/value.h"

#include <math.h>

#include "store/draft.h"
#include "store/filter/filter.h"
#include "store/rdb/filter.h"
#include "store/rdb/pack.h"
#include "store/rdb/skip.h"
#include "store/rdb/stream.h"
#include "store/rdb/timed_hash.h"
#include "store/string.h"

enum rdb_type rdb_type_of(const struct entry *entry)
{
    static const enum rdb_type types[TYPE_COUNT] = {
        [TYPE_STRING] = RDB_STRING, [TYPE_LIST] = RDB_LIST,     [TYPE_SET] = RDB_SET,
        [TYPE_ZSET] = RDB_ZSET,     [TYPE_HASH] = RDB_HASH,     [TYPE_STREAM] = RDB_STREAM_2,
        [TYPE_BLOOM] = RDB_MODULE,  [TYPE_CUCKOO] = RDB_MODULE,
    };
    return entry_is_timed_hash(entry) ? RDB_TIMED_HASH : types[entry->type];
}

static void write_member(void *writer, const struct element *element)
{
    rdb_write_string(writer, element->member);
}

static void write_member_and_score(void *writer, const struct element *element)
{
    rdb_write_string(writer, element->member);
    rdb_write_int64(writer, (int64_t)load_u64(&element->score));
}

static void write_field_and_value(void *writer, const struct element *element)
{
    rdb_write_string(writer, element->member);
    rdb_write_string(writer, element->value);
}

void rdb_write_value(struct rdb_writer *writer, const struct entry *entry)
{
    if (entry->type == TYPE_STRING) {
        rdb_write_string(writer, string_get(entry));
    } else if (entry->type == TYPE_STREAM) {
        rdb_write_stream(writer, entry);
    } else if (filter_is(entry)) {
        rdb_write_filter(writer, entry);
    } else if (entry_is_timed_hash(entry)) {
        rdb_write_timed_hash(writer, entry);
    } else {
        const struct value_kind *kind = value_kind_of(entry);
        rdb_write_length(writer, kind->count(entry));
        kind->each(entry,
                   entry->type == TYPE_ZSET   ? write_member_and_score
                   : entry->type == TYPE_HASH ? write_field_and_value
                                              : write_member,
                   writer);
    }
}

/* A value on its way in. */
struct load {
    struct rdb_reader *reader;
    struct access *access;
    enum rdb_type type;
    const struct form *form;
    struct key key;
    struct draft *draft; /* Of a list, set, sorted set or hash. */
    struct buffer scratch, value_scratch;
};

struct form {
    enum value_type type;
    bool (*read)(struct load *load);
    pack_opener *open;
};

/* A list's node holds a listpack, or one large element. */
enum { NODE_PLAIN = 1, NODE_PACKED = 2 };

enum { SMALL_ELEMENT_BYTES = 3 };

static const char member_twice[] = "a collection has a member twice";

static bool add(struct load *load, const struct element *element)
{
    if (isnan(element->score))
        return rdb_fail(load->reader, "a score is not a number");
    return draft_add(load->draft, element) || rdb_fail(load->reader, member_twice);
}

static bool parse_score(struct load *load, struct slice text, double *score)
{
    return number_parse_double(text, score) || rdb_fail(load->reader, "a score is not a number");
}

static bool read_score(struct load *load, double *score)
{
    struct slice bytes;
    uint8_t size;
    if (load->type == RDB_ZSET) {
        if (!rdb_read_raw(load->reader, sizeof *score, &bytes))
            return false;
        memcpy(score, bytes.data, sizeof *score);
        return true;
    }
    if (!rdb_read_byte(load->reader, &size))
        return false;
    if (size < RDB_SCORE_NAN)
        return rdb_read_raw(load->reader, size, &bytes) && parse_score(load, bytes, score);
    *score = size == RDB_SCORE_INFINITY         ? INFINITY
             : size == RDB_SCORE_MINUS_INFINITY ? -INFINITY
                                                : NAN;
    return true;
}

static bool read_element(struct load *load)
{
    enum value_type type = load->form->type;
    struct element element = {0};
    return rdb_read_string(load->reader, &load->scratch, &element.member) &&
           (type != TYPE_HASH ||
            rdb_read_string(load->reader, &load->value_scratch, &element.value)) &&
           (type != TYPE_ZSET || read_score(load, &element.score)) && add(load, &element);
}

static bool read_packed_element(struct load *load, struct pack *pack)
{
    enum value_type type = load->form->type;
    struct pack_item first, second;
    if (!pack_next(pack, &first) ||
        ((type == TYPE_HASH || type == TYPE_ZSET) && !pack_next(pack, &second)))
        return false;
    struct element element = {.member = first.text};
    if (type == TYPE_HASH)
        element.value = second.text;
    return (type != TYPE_ZSET || parse_score(load, second.text, &element.score)) &&
           add(load, &element);
}

static bool read_pack(struct load *load)
{
    struct slice bytes;
    struct pack pack;
    if (!rdb_read_string(load->reader, &load->scratch, &bytes) ||
        !load->form->open(&pack, load->reader, bytes))
        return false;
    while (!pack_is_done(&pack)) {
        if (!read_packed_element(load, &pack))
            return false;
    }
    return true;
}

static bool read_node(struct load *load)
{
    uint64_t holds = NODE_PACKED;
    if (load->type == RDB_LIST_OF_LISTPACKS && !rdb_read_length(load->reader, &holds))
        return false;
    if (holds == NODE_PACKED)
        return read_pack(load);
    if (holds != NODE_PLAIN)
        return rdb_fail(load->reader, "a list has a node of an unknown kind");
    struct element element = {0};
    return rdb_read_string(load->reader, &load->scratch, &element.member) &&
           (element.member.size > 0 || rdb_fail(load->reader, "a list has an empty node")) &&
           add(load, &element);
}

/* A count, and then that many elements or, if the form has packs, nodes. */
static bool read_counted(struct load *load)
{
    uint64_t count;
    if (!rdb_read_length(load->reader, &count))
        return false;
    /* The count is believed only as far as the bytes that are left could bear it out. */
    if (!load->form->open)
        draft_expect(load->draft, LESSER(count, load->reader->rest.size / SMALL_ELEMENT_BYTES));
    for (; count > 0; count--) {
        if (!(load->form->open ? read_node(load) : read_element(load)))
            return false;
    }
    return true;
}

static bool read_string(struct load *load)
{
    struct slice value;
    if (!rdb_read_string(load->reader, &load->scratch, &value))
        return false;
    string_set(load->access, &load->key, value, NULL, NO_DEADLINE);
    return true;
}

static bool read_stream(struct load *load)
{
    return rdb_read_stream(load->reader, load->type, load->access, &load->key);
}

static bool read_timed_hash(struct load *load)
{
    return rdb_read_timed_hash(load->reader, load->type, load->access, &load->key);
}

static bool read_filter(struct load *load)
{
    return rdb_read_filter(load->reader, load->access, &load->key);
}

static const struct form forms[] = {
    [RDB_STRING] = {TYPE_STRING, read_string},
    [RDB_LIST] = {TYPE_LIST, read_counted},
    [RDB_LIST_ZIPLIST] = {TYPE_LIST, read_pack, pack_open_ziplist},
    [RDB_LIST_OF_ZIPLISTS] = {TYPE_LIST, read_counted, pack_open_ziplist},
    [RDB_LIST_OF_LISTPACKS] = {TYPE_LIST, read_counted, pack_open_listpack},
    [RDB_SET] = {TYPE_SET, read_counted},
    [RDB_SET_INTSET] = {TYPE_SET, read_pack, pack_open_intset},
    [RDB_SET_LISTPACK] = {TYPE_SET, read_pack, pack_open_listpack},
    [RDB_ZSET] = {TYPE_ZSET, read_counted},
    [RDB_ZSET_TEXT_SCORES] = {TYPE_ZSET, read_counted},
    [RDB_ZSET_ZIPLIST] = {TYPE_ZSET, read_pack, pack_open_ziplist},
    [RDB_ZSET_LISTPACK] = {TYPE_ZSET, read_pack, pack_open_listpack},
    [RDB_HASH] = {TYPE_HASH, read_counted},
    [RDB_HASH_ZIPMAP] = {TYPE_HASH, read_pack, pack_open_zipmap},
    [RDB_HASH_ZIPLIST] = {TYPE_HASH, read_pack, pack_open_ziplist},
    [RDB_HASH_LISTPACK] = {TYPE_HASH, read_pack, pack_open_listpack},
    [RDB_EARLY_TIMED_HASH] = {TYPE_HASH, read_timed_hash},
    [RDB_EARLY_TIMED_HASH_LISTPACK] = {TYPE_HASH, read_timed_hash},
    [RDB_TIMED_HASH] = {TYPE_HASH, read_timed_hash},
    [RDB_TIMED_HASH_LISTPACK] = {TYPE_HASH, read_timed_hash},
    [RDB_MODULE] = {.read = read_filter},
    [RDB_STREAM_1] = {TYPE_STREAM, read_stream},
    [RDB_STREAM_2] = {TYPE_STREAM, read_stream},
    [RDB_STREAM_3] = {TYPE_STREAM, read_stream},
    [RDB_STREAM_4] = {TYPE_STREAM, read_stream},
    [RDB_STREAM_5] = {TYPE_STREAM, read_stream},
};

struct entry *rdb_read_value(struct rdb_reader *reader, uint8_t type, struct access *access,
                             struct slice name)
{
    if (type >= LENGTH(forms) || !forms[type].read ||
        (type == RDB_MODULE && !rdb_is_at_filter(*reader)) ||
        (type > RDB_VALKEY_TIMED_HASH && reader->vendor == RDB_VENDOR_VALKEY)) {
        rdb_fail_on_type(reader, type);
        return NULL;
    }
    struct load load = {reader, access, type, &forms[type], key_detached(name)};
    struct draft draft;
    load.draft = &draft;
    draft_open(&draft, access, &load.key, load.form->type);
    bool is_sound = load.form->read(&load) &&
                    (draft_finish(&draft) || rdb_fail(reader, member_twice)) &&
                    (load.key.entry || rdb_fail(reader, rdb_empty_collection));
    buffer_free(&load.scratch);
    buffer_free(&load.value_scratch);
    if (is_sound)
        return load.key.entry;
    if (load.key.entry)
        garbage_add_entry(access->garbage, load.key.entry);
    return NULL;
}
