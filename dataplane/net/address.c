#include "dataplane/net/address.h"

#include <arpa/inet.h>
#include <stdio.h>

#include "base/number.h"

typedef unsigned __int128 uint128;

bool ip_parse(const char *text, struct ip_address *address)
{
    struct in_addr v4;
    if (inet_pton(AF_INET, text, &v4) == 1) {
        *address = ip_from_v4(v4.s_addr);
        return true;
    }
    /* An IPv4 address has one spelling, so that a prefix's length has one meaning. */
    return inet_pton(AF_INET6, text, address->bytes) == 1 && !ip_is_v4(*address);
}

static unsigned bits_in(struct ip_address address)
{
    return ip_is_v4(address) ? 32 : 128;
}

bool ip_parse_prefix(const char *text, struct ip_prefix *prefix)
{
    const char *slash = strchr(text, '/');
    if (!slash || slash - text >= IP_TEXT_LIMIT)
        return false;
    char address[IP_TEXT_LIMIT];
    snprintf(address, sizeof address, "%.*s", (int)(slash - text), text);
    int64_t length;
    if (!ip_parse(address, &prefix->address) ||
        !number_parse_integer(slice_of(slash + 1), &length) || length < 1 ||
        length > bits_in(prefix->address))
        return false;
    prefix->length = (uint8_t)length;
    return true;
}

const char *ip_format(struct ip_address address, char out[static IP_TEXT_LIMIT])
{
    return ip_is_v4(address) ? inet_ntop(AF_INET, address.bytes + 12, out, IP_TEXT_LIMIT)
                             : inet_ntop(AF_INET6, address.bytes, out, IP_TEXT_LIMIT);
}

static uint128 to_number(struct ip_address address)
{
    return (uint128)__builtin_bswap64(load_u64(address.bytes)) << 64 |
           __builtin_bswap64(load_u64(address.bytes + 8));
}

static struct ip_address from_number(uint128 number)
{
    const uint64_t halves[] = {__builtin_bswap64((uint64_t)(number >> 64)),
                               __builtin_bswap64((uint64_t)number)};
    struct ip_address address;
    memcpy(address.bytes, halves, sizeof address);
    return address;
}

/* The bits that tell one host on the subnet from another. */
static uint128 host_mask(struct ip_prefix prefix)
{
    return ((uint128)1 << (bits_in(prefix.address) - prefix.length)) - 1;
}

bool ip_prefix_contains(struct ip_prefix prefix, struct ip_address address)
{
    return ip_is_v4(prefix.address) == ip_is_v4(address) &&
           ((to_number(prefix.address) ^ to_number(address)) & ~host_mask(prefix)) == 0;
}

struct ip_address ip_first_host(struct ip_prefix prefix)
{
    /* RFC 3021 and RFC 6164: a subnet of two has no address for the network. */
    uint128 hosts = host_mask(prefix);
    return from_number((to_number(prefix.address) & ~hosts) | (hosts > 1));
}

bool ip_is_host(struct ip_prefix prefix, struct ip_address address)
{
    if (!ip_is_v4(address))
        return to_number(address) > 1 && address.bytes[0] != 0xff;
    uint8_t first = address.bytes[12];
    if (first == 0 || first == 127 || first >= 224)
        return false;
    uint128 hosts = host_mask(prefix), host = to_number(address) & hosts;
    return hosts <= 1 || !ip_prefix_contains(prefix, address) || (host != 0 && host != hosts);
}

struct ip_prefix ip_link_local(struct mac mac)
{
    const uint8_t *id = mac.bytes;
    return (struct ip_prefix){
        {{0xfe, 0x80, [8] = id[0] ^ 2, id[1], id[2], 0xff, 0xfe, id[3], id[4], id[5]}}, 64};
}

bool address_list_has(const struct address_list *addresses, enum ip_family family)
{
    for (unsigned i = 0; i < addresses->count; i++) {
        if (ip_family(addresses->items[i].address) == family)
            return true;
    }
    return false;
}
