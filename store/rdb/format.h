/* The numbers of Redis's RDB format. */
#pragma once

#include <stdint.h>

enum {
    /* Redis 7.0's, which every later server loads. */
    RDB_VERSION_WRITTEN = 10,
    /* Redis 7.4's, the first whose hashes may have field deadlines. */
    RDB_VERSION_TIMED_HASHES = 12,
    /* Redis 8.8's. */
    RDB_VERSION_NEWEST = 14,
    /* Valkey 9's. Up to 11 the two vendors' versions are the same. */
    RDB_VERSION_VALKEY = 80,
};

/* They give different meanings to the types from 22 on, and to opcode 243. */
enum rdb_vendor {
    RDB_VENDOR_REDIS,
    RDB_VENDOR_VALKEY,
};

/* The byte before a value, which gives its type and its form. */
enum rdb_type {
    RDB_STRING = 0,
    RDB_LIST = 1,
    RDB_SET = 2,
    RDB_ZSET_TEXT_SCORES = 3,
    RDB_HASH = 4,
    RDB_ZSET = 5,
    RDB_MODULE_BEFORE_RELEASE = 6,
    RDB_MODULE = 7,
    RDB_HASH_ZIPMAP = 9,
    RDB_LIST_ZIPLIST = 10,
    RDB_SET_INTSET = 11,
    RDB_ZSET_ZIPLIST = 12,
    RDB_HASH_ZIPLIST = 13,
    RDB_LIST_OF_ZIPLISTS = 14,
    RDB_STREAM_1 = 15,
    RDB_HASH_LISTPACK = 16,
    RDB_ZSET_LISTPACK = 17,
    RDB_LIST_OF_LISTPACKS = 18,
    RDB_STREAM_2 = 19, /* Adds the first and last deleted IDs, and counts of entries. */
    /* From version 11. */
    RDB_SET_LISTPACK = 20,
    RDB_STREAM_3 = 21, /* Adds a consumer's active time. */
    RDB_VALKEY_TIMED_HASH = 22,
    /* Redis's, from version 12. The early two are of 7.4's release candidates. */
    RDB_EARLY_TIMED_HASH = 22,
    RDB_EARLY_TIMED_HASH_LISTPACK = 23,
    RDB_TIMED_HASH = 24,
    RDB_TIMED_HASH_LISTPACK = 25,
    /* Redis's, from version 13. */
    RDB_STREAM_4 = 26, /* Adds what idempotent producers have sent. */
    RDB_STREAM_5 = 27, /* Adds the pending entries that XNACK has released. */
    RDB_ARRAY = 28,
};

/* The version that a file or a payload needs if it holds a type that Shunt writes. */
static inline unsigned rdb_version_for(uint8_t type)
{
    return type == RDB_TIMED_HASH ? RDB_VERSION_TIMED_HASHES : RDB_VERSION_WRITTEN;
}

/* In a file, what may stand in place of a type. */
enum rdb_opcode {
    RDB_OP_KEY_METADATA = 243, /* Redis's. */
    RDB_OP_SLOT_IMPORT = 243,  /* Valkey's. */
    RDB_OP_SLOT_INFO = 244,
    RDB_OP_FUNCTION = 245,
    RDB_OP_FUNCTION_BEFORE_RELEASE = 246,
    RDB_OP_MODULE_AUX = 247,
    RDB_OP_IDLE = 248,
    RDB_OP_FREQ = 249,
    RDB_OP_AUX = 250,
    RDB_OP_RESIZEDB = 251,
    RDB_OP_EXPIRETIME_MS = 252,
    RDB_OP_EXPIRETIME = 253,
    RDB_OP_SELECTDB = 254,
    RDB_OP_EOF = 255,
};

/* The first byte of a length, or of a string that isn't a length and then its bytes. */
enum rdb_prefix {
    RDB_LENGTH_14_BITS = 0x40, /* Below this, the byte is the length. */
    RDB_LENGTH_32_BITS = 0x80,
    RDB_LENGTH_64_BITS = 0x81,
    RDB_STRING_INT8 = 0xc0,
    RDB_STRING_INT16 = 0xc1,
    RDB_STRING_INT32 = 0xc2,
    RDB_STRING_LZF = 0xc3,
};

/* In place of the size of a score's text, with no text after it. */
enum { RDB_SCORE_NAN = 253, RDB_SCORE_INFINITY = 254, RDB_SCORE_MINUS_INFINITY = 255 };
