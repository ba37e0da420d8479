#include "store/hash.h"

#include <immintrin.h>
#include <sys/random.h>

#include "base/compiler.h"

uint64_t hash_secret;

/* CRC-16/XMODEM's polynomial P, less its x^16. Below, bits are coefficients. */
enum { POLYNOMIAL = 0x1021 };

static uint16_t crc_table[256];

__attribute__((constructor)) static void prepare(void)
{
    if (getrandom(&hash_secret, sizeof hash_secret, 0) != sizeof hash_secret)
        abort();
    for (unsigned byte = 0; byte < 256; byte++) {
        unsigned crc = byte << 8;
        for (unsigned bit = 0; bit < 8; bit++)
            crc = (crc << 1) ^ (crc & 0x8000 ? POLYNOMIAL : 0);
        crc_table[byte] = (uint16_t)crc;
    }
}

static unsigned crc_bytewise(struct slice name)
{
    unsigned crc = 0;
    for (size_t i = 0; i < name.size; i++)
        crc = ((crc << 8) & 0xffff) ^ crc_table[(uint8_t)name.data[i] ^ (crc >> 8)];
    return crc;
}

#define CARRYLESS __attribute__((target("pclmul")))

/* A shuffle that makes one big-endian number of a vector's first `count` bytes. */
static __m128i first_bytes(size_t count)
{
    /* An index that goes negative selects zero. */
    static const int8_t indexes[32] = {15, 14, 13, 12, 11, 10, 9,  8,  7,  6,  5,
                                       4,  3,  2,  1,  0,  -1, -1, -1, -1, -1, -1,
                                       -1, -1, -1, -1, -1, -1, -1, -1, -1, -1};
    return _mm_loadu_si128((const void *)(indexes + 16 - count));
}

/* Multiplies each half of `number` by the same half of `factors`, and adds the two. */
static CARRYLESS __m128i multiply_halves(__m128i number, __m128i factors)
{
    return _mm_clmulepi64_si128(number, factors, 0x00) ^
           _mm_clmulepi64_si128(number, factors, 0x11);
}

/* The CRC of 16 bytes, which is `number` * x^16 mod P, by Barrett's reduction. All is scaled by
 * x^48, so that what has to be divided comes out as the high half. */
static CARRYLESS unsigned reduce(__m128i number)
{
    const __v2du x16_and_x80 = {(uint64_t)POLYNOMIAL << 48, (uint64_t)0xeb23 << 48};
    const __v2du x80_over_p = {0x11303471a041b343}; /* Less its x^64. */
    __m128i dividend = multiply_halves(number, (__m128i)x16_and_x80);
    __m128i quotient = dividend ^ _mm_clmulepi64_si128(dividend, (__m128i)x80_over_p, 0x01);
    return (uint16_t)_mm_extract_epi16(
        dividend ^ _mm_clmulepi64_si128(quotient, (__m128i)x16_and_x80, 0x01), 3);
}

/* For eight bytes or more. Leading zeros change nothing, so the short block comes first. It notes
 * in passing whether there is an opening brace, which saves most names a second pass. */
static CARRYLESS ALWAYS_INLINE unsigned crc_carryless(struct slice name, bool *has_brace)
{
    const __m128i brace = _mm_set1_epi8('{');
    const char *at = name.data, *end = at + name.size;
    if (name.size < 16) {
        uint64_t rest = load_u64(end - 8) >> 8 >> 8 * (15 - name.size);
        __m128i bytes = (__m128i)(__v2du){load_u64(at), rest};
        *has_brace = _mm_movemask_epi8(_mm_cmpeq_epi8(bytes, brace));
        return reduce(_mm_shuffle_epi8(bytes, first_bytes(name.size)));
    }
    size_t first_size = (name.size - 1) % 16 + 1;
    __m128i bytes = _mm_loadu_si128((const void *)at), braces = _mm_cmpeq_epi8(bytes, brace);
    __m128i number = _mm_shuffle_epi8(bytes, first_bytes(first_size));
    for (at += first_size; at < end; at += 16) {
        const __v2du x128_and_x192 = {0xaefc, 0x650b}; /* Mod P. */
        bytes = _mm_loadu_si128((const void *)at);
        braces |= _mm_cmpeq_epi8(bytes, brace);
        number = multiply_halves(number, (__m128i)x128_and_x192) ^
                 _mm_shuffle_epi8(bytes, first_bytes(16));
    }
    *has_brace = _mm_movemask_epi8(braces);
    return reduce(number);
}

static bool suits_carryless(struct slice name)
{
    return name.size >= 8 && likely(__builtin_cpu_supports("pclmul"));
}

static CARRYLESS NOINLINE unsigned slot_of_any(struct slice name)
{
    const char *open = name.size > 0 ? memchr(name.data, '{', name.size) : NULL;
    const char *close = open ? memchr(open, '}', (size_t)(name.data + name.size - open)) : NULL;
    if (close && close > open + 1)
        name = (struct slice){open + 1, (size_t)(close - open - 1)};
    return (suits_carryless(name) ? crc_carryless(name, &(bool){false}) : crc_bytewise(name)) %
           SLOT_COUNT;
}

CARRYLESS unsigned slot_of(struct slice name)
{
    if (!suits_carryless(name))
        return slot_of_any(name);
    bool has_brace;
    unsigned crc = crc_carryless(name, &has_brace);
    return has_brace ? slot_of_any(name) : crc % SLOT_COUNT;
}
