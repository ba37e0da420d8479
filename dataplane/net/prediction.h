/* Header prediction. Nearly every frame is one connection's next request, which acknowledges all of
 * the last reply, and nearly every reply fits one frame. input.c, tcp_input.c and tcp_output.c each
 * try that case first, and in any doubt leave the frame, untouched, to the general code, which they
 * must otherwise equal. tests/sim/tcp_test.c compares the two. Private to net/. */
#pragma once

#include <smmintrin.h>

#include "dataplane/net/tcp_options.h"

/* No VLAN tag, no IP options, and of TCP's only the timestamp. */
struct ON_WIRE usual_headers {
    struct ethernet_header ethernet;
    struct ipv4_header ip;
    struct tcp_header tcp;
    uint32_t timestamp_prefix, tsval, tsecr;
};

/* The bits of a frame's first 64 bytes that are known beforehand, and what they will be. */
struct prediction {
    __m128i known[4], expected[4];
};

/* For segments to `address`, in network byte order, with ACK set and no other flag but PSH. */
static inline void prediction_init(struct prediction *prediction, struct mac mac, uint32_t address)
{
    const struct usual_headers known = {
        .ethernet = {{{0xff, 0xff, 0xff, 0xff, 0xff, 0xff}}, .type = UINT16_MAX},
        .ip = {.version_and_size = UINT8_MAX,
               .fragment = htons(IPV4_FRAGMENT_BITS),
               .protocol = UINT8_MAX,
               .destination = UINT32_MAX},
        .tcp = {.size_in_words = 0xf0, .flags = (uint8_t)~TCP_PSH},
        .timestamp_prefix = UINT32_MAX};
    const struct usual_headers expected = {
        .ethernet = {mac, .type = htons(ETHER_TYPE_IPV4)},
        .ip = {.version_and_size = IPV4_PLAIN, .protocol = IPPROTO_TCP, .destination = address},
        .tcp = {.size_in_words = (sizeof known.tcp + TIMESTAMP_SIZE) / 4 << 4, .flags = TCP_ACK},
        .timestamp_prefix = htonl(TIMESTAMP_PREFIX)};
    memcpy(prediction->known, &known, sizeof prediction->known);
    memcpy(prediction->expected, &expected, sizeof prediction->expected);
}

static ALWAYS_INLINE bool prediction_holds(const struct prediction *prediction,
                                           const struct usual_headers *headers)
{
    __m128i surprises = _mm_setzero_si128();
#pragma GCC unroll 4
    for (size_t i = 0; i < LENGTH(prediction->known); i++) {
        __m128i bytes = _mm_loadu_si128((const void *)((const char *)headers + sizeof bytes * i));
        surprises |= (bytes & prediction->known[i]) ^ prediction->expected[i];
    }
    return _mm_testz_si128(surprises, surprises);
}
