/* The Internet checksum (RFC 1071). Partial sums have 64 bits, and no byte order. */
#pragma once

#include "base/compiler.h"
#include "base/slice.h"

/* In assembly, since GCC won't keep a carry in the flag: in C these take several times the
 * instructions. */
static ALWAYS_INLINE uint64_t checksum_add(uint64_t sum, uint64_t word)
{
    __asm__("addq %1, %0; adcq $0, %0" : "+r"(sum) : "rm"(word) : "cc");
    return sum;
}

static ALWAYS_INLINE uint64_t checksum_add_32_bytes(uint64_t sum, const uint8_t *at)
{
    __asm__("addq (%1), %0; adcq 8(%1), %0; adcq 16(%1), %0; adcq 24(%1), %0; adcq $0, %0"
            : "+&r"(sum)
            : "r"(at), "m"(*(const uint8_t(*)[32])at)
            : "cc");
    return sum;
}

/* Adds bytes that begin at an even offset of whatever is being summed. */
static ALWAYS_INLINE uint64_t checksum_add_bytes(uint64_t sum, const void *data, size_t size)
{
    const uint8_t *at = data, *end = at + size;
    if (size < 8) {
        uint64_t word = 0;
        while (end > at)
            word = word << 8 | *--end;
        return checksum_add(sum, word);
    }
    for (const uint8_t *stop = at + (size & ~(size_t)31); at != stop; at += 32)
        sum = checksum_add_32_bytes(sum, at);
    if (size & 16) {
        sum = checksum_add(checksum_add(sum, load_u64(at)), load_u64(at + 8));
        at += 16;
    }
    if (size & 8)
        sum = checksum_add(sum, load_u64(at));
    return size & 7 ? checksum_add(sum, load_u64(end - 8) >> (-8 * size & 63)) : sum;
}

/* The checksum field's value. Over bytes that include a correct field, it is zero. */
static inline uint16_t checksum_finish(uint64_t sum)
{
    uint32_t half = (uint32_t)((sum + (sum << 32 | sum >> 32)) >> 32);
    return (uint16_t) ~((half + (half << 16 | half >> 16)) >> 16);
}

static inline uint16_t checksum_of(const void *data, size_t size)
{
    return checksum_finish(checksum_add_bytes(0, data, size));
}
