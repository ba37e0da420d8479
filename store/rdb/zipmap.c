/* A small hash, before Redis 2.6:
 *
 *     pairs (1 byte) | field's size | field | value's size | spare (1) | value | padding ... | 0xff
 *
 * `spare` is the size of the padding. */
#include "store/rdb/pack.h"

enum {
    LONG = 0xfe, /* A size follows in four bytes, or the pairs are uncounted. */
    END = 0xff,
};

static bool read_item(struct pack *pack, struct pack_item *item)
{
    bool is_value = pack->seen % 2 == 1;
    size_t size, spare = 0;
    struct slice padding;
    if (!pack_take_unsigned(pack, 1, &size) || size == END ||
        (size == LONG && (!pack_take_unsigned(pack, 4, &size) || size < LONG)))
        return false;
    return (!is_value || pack_take_unsigned(pack, 1, &spare)) &&
           pack_take(pack, size, &item->text) && pack_take(pack, spare, &padding);
}

bool pack_open_zipmap(struct pack *pack, struct rdb_reader *reader, struct slice bytes)
{
    *pack = (struct pack){.reader = reader, .read = read_item};
    if (bytes.size < 2)
        return pack_begin(pack, false);
    size_t pairs = (uint8_t)bytes.data[0];
    pack->count = pairs == LONG ? PACK_UNCOUNTED : 2 * pairs;
    pack->rest = (struct slice){bytes.data + 1, bytes.size - 2};
    return pack_begin(pack, (uint8_t)bytes.data[bytes.size - 1] == END);
}
