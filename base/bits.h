/* Rearranging the bits of a word. */
#pragma once

#include <stdint.h>

/* Counting with the bits backwards spreads evenly over the range from the start. */
static inline uint32_t bits_reversed(uint32_t bits)
{
    bits = (bits & 0x55555555) << 1 | (bits >> 1 & 0x55555555);
    bits = (bits & 0x33333333) << 2 | (bits >> 2 & 0x33333333);
    bits = (bits & 0x0f0f0f0f) << 4 | (bits >> 4 & 0x0f0f0f0f);
    return __builtin_bswap32(bits);
}
