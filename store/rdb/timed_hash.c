#include "store/rdb/timed_hash.h"

#include "store/hash/hash.h"
#include "store/members.h"
#include "store/rdb/pack.h"

/* The latest that Redis's files can hold, which is beyond what its commands take. */
#define REDIS_DEADLINE_LIMIT_MS (((int64_t)1 << 48) - 1)
#define VALKEY_NO_DEADLINE ((int64_t)-1)

#define BAD_DEADLINE "a field's deadline is out of range"

/* Redis expects the exact minimum, and only a bound is kept. */
static int64_t find_soonest_ms(struct rdb_writer *writer, const struct entry *hash)
{
    int64_t soonest_ms = NO_BOUND;
    if (entry_has_object(hash)) {
        size_t cursor = 0;
        for (const struct entry *field;
             (field = index_next(&timed_fields_of(hash)->timed, &cursor));) {
            soonest_ms = LESSER(soonest_ms, entry_deadline(field));
            rdb_writer_pace(writer, 1);
        }
        return soonest_ms;
    }
    struct members_walk walk = members_walk(hash);
    for (struct member member; members_next(&walk, &member);) {
        if (member.deadline_ms != NO_DEADLINE)
            soonest_ms = LESSER(soonest_ms, member.deadline_ms);
    }
    return soonest_ms;
}

void rdb_write_timed_hash(struct rdb_writer *writer, const struct entry *hash)
{
    int64_t soonest_ms = find_soonest_ms(writer, hash);
    struct members_walk walk = members_walk(hash);
    rdb_write_int64(writer, soonest_ms);
    rdb_write_length(writer, walk.left);
    for (struct member member; members_next(&walk, &member);) {
        rdb_write_length(writer, member.deadline_ms == NO_DEADLINE
                                     ? 0
                                     : (uint64_t)(member.deadline_ms - soonest_ms) + 1);
        rdb_write_string(writer, member.name);
        rdb_write_string(writer, member.value);
    }
}

struct load {
    struct rdb_reader *reader;
    struct access *access;
    struct key *key;
    int64_t base_ms; /* The deadline that is written as 1. */
    struct buffer scratch, value_scratch;
};

static bool add(struct load *load, struct element element)
{
    element.deadline_ms = LESSER(element.deadline_ms, FIELD_DEADLINE_LIMIT_MS);
    return hash_kind.add(load->access, load->key, &element) ||
           rdb_fail(load->reader, "a collection has a member twice");
}

static bool read_pair(struct load *load, struct element *element)
{
    return rdb_read_string(load->reader, &load->scratch, &element->member) &&
           rdb_read_string(load->reader, &load->value_scratch, &element->value);
}

static bool read_redis_field(struct load *load)
{
    struct element element = {0};
    uint64_t offset;
    if (!rdb_read_length(load->reader, &offset))
        return false;
    if (offset > 0) {
        if (__builtin_add_overflow(load->base_ms, offset - 1, &element.deadline_ms) ||
            element.deadline_ms <= 0 || element.deadline_ms > REDIS_DEADLINE_LIMIT_MS)
            return rdb_fail(load->reader, BAD_DEADLINE);
    }
    return read_pair(load, &element) && add(load, element);
}

static bool read_valkey_field(struct load *load)
{
    struct element element = {0};
    int64_t deadline_ms;
    if (!read_pair(load, &element) || !rdb_read_int64(load->reader, &deadline_ms))
        return false;
    if (deadline_ms < VALKEY_NO_DEADLINE)
        return rdb_fail(load->reader, BAD_DEADLINE);
    if (deadline_ms != VALKEY_NO_DEADLINE)
        element.deadline_ms = GREATER(deadline_ms, (int64_t)1);
    return add(load, element);
}

static bool read_counted(struct load *load, bool (*read_field)(struct load *load))
{
    uint64_t count;
    if (!rdb_read_length(load->reader, &count))
        return false;
    for (; count > 0; count--) {
        if (!read_field(load))
            return false;
    }
    return true;
}

static bool read_listpack(struct load *load)
{
    struct slice bytes;
    struct pack pack;
    if (!rdb_read_string(load->reader, &load->scratch, &bytes) ||
        !pack_open_listpack(&pack, load->reader, bytes))
        return false;
    while (!pack_is_done(&pack)) {
        struct pack_item name, value;
        int64_t deadline_ms;
        if (!pack_next(&pack, &name) || !pack_next(&pack, &value) ||
            !pack_next_integer(&pack, &deadline_ms))
            return false;
        if (deadline_ms < 0 || deadline_ms > REDIS_DEADLINE_LIMIT_MS)
            return rdb_fail(load->reader, BAD_DEADLINE);
        if (!add(load, (struct element){name.text, value.text, .deadline_ms = deadline_ms}))
            return false;
    }
    return true;
}

static bool read_form(struct load *load, enum rdb_type type)
{
    if (load->reader->vendor == RDB_VENDOR_VALKEY)
        return read_counted(load, read_valkey_field);
    if (type >= RDB_TIMED_HASH && !rdb_read_int64(load->reader, &load->base_ms))
        return false;
    return type == RDB_TIMED_HASH || type == RDB_EARLY_TIMED_HASH
               ? read_counted(load, read_redis_field)
               : read_listpack(load);
}

bool rdb_read_timed_hash(struct rdb_reader *reader, enum rdb_type type, struct access *access,
                         struct key *key)
{
    struct load load = {reader, access, key, .base_ms = 1};
    bool is_sound = read_form(&load, type);
    buffer_free(&load.scratch);
    buffer_free(&load.value_scratch);
    return is_sound;
}
