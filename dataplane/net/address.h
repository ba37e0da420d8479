/* Link and network addresses. */
#pragma once

#include <netinet/in.h>

#include "base/slice.h"

struct mac {
    uint8_t bytes[6];
};

static inline bool mac_equal(struct mac a, struct mac b)
{
    return memcmp(&a, &b, sizeof a) == 0;
}

/* Multicast or broadcast. */
static inline bool mac_is_group(struct mac mac)
{
    return mac.bytes[0] & 1;
}

/* In network byte order. An IPv4 address is held as ::ffff:a.b.c.d, and all zeros is none. */
struct ip_address {
    uint8_t bytes[16];
};

struct ip_prefix {
    struct ip_address address;
    uint8_t length; /* As written: up to 32 for IPv4, and 128 for IPv6. */
};

enum {
    IP_TEXT_LIMIT = INET6_ADDRSTRLEN,
    ADDRESS_LIMIT = 8,
};

/* A host's own addresses, of either family. */
struct address_list {
    unsigned count;
    struct ip_prefix items[ADDRESS_LIMIT];
};

enum ip_family {
    FAMILY_V4,
    FAMILY_V6,
    FAMILY_COUNT,
};

/* A router, or none, for each family. */
struct gateways {
    struct ip_address of[FAMILY_COUNT];
};

/* `word` is in network byte order, as is ip_to_v4()'s result. */
static inline struct ip_address ip_from_v4(uint32_t word)
{
    struct ip_address address = {{[10] = 0xff, [11] = 0xff}};
    memcpy(address.bytes + 12, &word, sizeof word);
    return address;
}

static inline uint32_t ip_to_v4(struct ip_address address)
{
    return load_u32(address.bytes + 12);
}

static inline bool ip_is_v4(struct ip_address address)
{
    return load_u64(address.bytes) == 0 && load_u32(address.bytes + 8) == htonl(0xffff);
}

static inline enum ip_family ip_family(struct ip_address address)
{
    return ip_is_v4(address) ? FAMILY_V4 : FAMILY_V6;
}

/* IPv6's fe80::/10. */
static inline bool ip_is_link_local(struct ip_address address)
{
    return address.bytes[0] == 0xfe && (address.bytes[1] & 0xc0) == 0x80;
}

static inline bool ip_equal(struct ip_address a, struct ip_address b)
{
    return memcmp(&a, &b, sizeof a) == 0;
}

static inline bool ip_is_none(struct ip_address address)
{
    return ip_equal(address, (struct ip_address){0});
}

bool address_list_has(const struct address_list *addresses, enum ip_family family);

bool ip_parse(const char *text, struct ip_address *address);

/* Reads "198.18.0.2/24" or "2001:2::2/64". */
bool ip_parse_prefix(const char *text, struct ip_prefix *prefix);

/* Returns `out`. */
const char *ip_format(struct ip_address address, char out[static IP_TEXT_LIMIT]);

bool ip_prefix_contains(struct ip_prefix prefix, struct ip_address address);

/* The lowest address that a host on the subnet can have. */
struct ip_address ip_first_host(struct ip_prefix prefix);

/* Whether one host could have `address`, as seen from `prefix`: it isn't broadcast or multicast. */
bool ip_is_host(struct ip_prefix prefix, struct ip_address address);

/* The link-local address that goes with a MAC (RFC 4291 appendix A). */
struct ip_prefix ip_link_local(struct mac mac);
