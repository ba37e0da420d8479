/* Reads and writes TCP's options. */
#pragma once

#include "base/compiler.h"
#include "dataplane/net/headers.h"
#include "dataplane/net/sequence.h"

enum tcp_option_bit {
    HAS_MSS = 1 << 0,
    HAS_SCALE = 1 << 1,
    HAS_SACK_PERMITTED = 1 << 2,
    HAS_SACK = 1 << 3,
    HAS_TIMESTAMP = 1 << 4,
};

enum {
    /* The layout of RFC 7323 appendix A, which nearly every segment has. */
    TIMESTAMP_PREFIX = TCP_OPTION_NOP << 24 | TCP_OPTION_NOP << 16 | TCP_OPTION_TIMESTAMP << 8 | 10,
    TIMESTAMP_SIZE = 12,
    SACK_BLOCK_LIMIT = 4,
    LARGEST_SCALE = 14,
};

/* A field means something only if its bit is present. */
struct tcp_options {
    uint8_t present;
    uint8_t scale, sack_count;
    uint16_t mss;
    uint32_t tsval, tsecr;
    const uint8_t *sacks;
};

/* Takes what stands before the first option that makes no sense. */
void tcp_options_parse_any(struct tcp_options *options, const uint8_t *bytes, size_t size);

/* For options that are TIMESTAMP_PREFIX and its values. */
static inline void tcp_options_read_timestamp(struct tcp_options *options, const uint8_t *bytes)
{
    options->present = HAS_TIMESTAMP;
    options->tsval = ntohl(load_u32(bytes + 4));
    options->tsecr = ntohl(load_u32(bytes + 8));
}

static inline void tcp_options_parse(struct tcp_options *options, const uint8_t *bytes, size_t size)
{
    if (likely(size == TIMESTAMP_SIZE && load_u32(bytes) == htonl(TIMESTAMP_PREFIX))) {
        tcp_options_read_timestamp(options, bytes);
    } else if (size == 0) {
        options->present = 0;
    } else {
        tcp_options_parse_any(options, bytes, size);
    }
}

static inline struct seq_range tcp_options_sack(const struct tcp_options *options, unsigned index)
{
    const uint8_t *block = options->sacks + index * sizeof(struct seq_range);
    return (struct seq_range){ntohl(load_u32(block)), ntohl(load_u32(block + 4))};
}

/* These return the size, a multiple of four. The timestamp is written with the header. */
size_t tcp_options_write_syn(uint8_t *out, unsigned offered, uint16_t mss, uint8_t scale);
size_t tcp_options_write_sacks(uint8_t *out, const struct seq_range *blocks, unsigned count);
