/* Checks received frames, and sorts them by protocol. */
#include <assert.h>

#include "dataplane/net/icmp.h"
#include "dataplane/net/tcp_private.h"

enum { EXTENSION_HEADER_LIMIT = 4 };

static COLD bool drop_for_checksum(struct net *net, const struct segment *segment,
                                   const struct tcp_header *header, uint64_t pseudo_sum)
{
    /* A sender that counts on a device to finish the sum leaves the pseudo-header's there. */
    if ((header->checksum ^ checksum_finish(pseudo_sum)) != UINT16_MAX)
        return DROP(net, dropped_checksum);
    net_warn(net, NET_UNFINISHED_CHECKSUM, segment->flow.remote);
    return DROP(net, dropped_checksum_unfinished);
}

static ALWAYS_INLINE void read_tcp_header(const struct tcp_header *header, unsigned local,
                                          struct segment *segment)
{
    /* One store, since it is read back as one word. */
    uint64_t rest = ntohs(header->source_port) | (uint64_t)ntohs(header->destination_port) << 16 |
                    (uint64_t)local << 32;
    memcpy((char *)&segment->flow + sizeof segment->flow.remote, &rest, sizeof rest);
    segment->seq = ntohl(header->seq);
    segment->ack = ntohl(header->ack);
    segment->window = ntohs(header->window);
    segment->flags = header->flags;
}

static ALWAYS_INLINE void read_ipv4_source(const struct ipv4_header *header,
                                           struct segment *segment)
{
    const uint64_t words[] = {0, (uint64_t)header->source << 32 | htonl(0xffff)};
    memcpy(&segment->flow.remote, words, sizeof words);
}

/* The segment already has its frame and its remote address. */
static ALWAYS_INLINE bool parse_tcp(struct net *net, unsigned local, uint64_t pseudo_sum,
                                    struct slice bytes, struct segment *segment)
{
    const struct tcp_header *header = (const void *)bytes.data;
    if (unlikely(bytes.size < sizeof *header))
        return DROP(net, dropped_malformed);
    size_t header_size = (size_t)(header->size_in_words >> 4) * 4;
    if (unlikely(header_size < sizeof *header || header_size > bytes.size))
        return DROP(net, dropped_malformed);
    if (!(segment->frame->flags & FRAME_VERIFIED) &&
        unlikely(checksum_finish(checksum_add_bytes(pseudo_sum, bytes.data, bytes.size)) != 0))
        return drop_for_checksum(net, segment, header, pseudo_sum);

    read_tcp_header(header, local, segment);
    segment->payload = (struct slice){bytes.data + header_size, bytes.size - header_size};
    tcp_options_parse(&segment->options, (const uint8_t *)(header + 1),
                      header_size - sizeof *header);
    return true;
}

/* An IPv6 address could end in the same four bytes, so the family is checked too. */
static ALWAYS_INLINE unsigned find_local_v4(const struct net *net, uint32_t word)
{
    unsigned local = 0;
    while (local < net->local_count && unlikely(ip_to_v4(net->locals[local].address) != word ||
                                                !ip_is_v4(net->locals[local].address)))
        local++;
    return local;
}

static ALWAYS_INLINE bool parse_ipv4(struct net *net, struct slice bytes, struct segment *segment)
{
    const struct ipv4_header *header = (const void *)bytes.data;
    if (unlikely(bytes.size < sizeof *header))
        return DROP(net, dropped_malformed);
    size_t header_size = (size_t)(header->version_and_size & 0xf) * 4;
    size_t size = ntohs(header->total_size);
    if (unlikely(header->version_and_size >> 4 != 4 || header_size < sizeof *header ||
                 size < header_size || size > bytes.size))
        return DROP(net, dropped_malformed);
    unsigned local = find_local_v4(net, header->destination);
    if (unlikely(local == net->local_count))
        return DROP(net, dropped_not_ours);
    if (!(segment->frame->flags & FRAME_VERIFIED) &&
        unlikely(header_size == sizeof *header ? checksum_of(header, sizeof *header)
                                               : checksum_of(header, header_size)))
        return DROP(net, dropped_checksum);
    if (unlikely(header->fragment & htons(IPV4_FRAGMENT_BITS)))
        return DROP(net, dropped_fragment);

    /* The IP header says where the packet ends: a short frame has been padded. */
    struct slice payload = {bytes.data + header_size, size - header_size};
    if (likely(header->protocol == IPPROTO_TCP)) {
        read_ipv4_source(header, segment);
        return parse_tcp(
            net, local,
            ipv4_pseudo_sum(header->source, header->destination, IPPROTO_TCP, payload.size),
            payload, segment);
    }
    if (header->protocol != IPPROTO_ICMP)
        return DROP(net, dropped_not_ours);
    icmp_input(net, &(struct packet){segment->frame, ip_from_v4(header->source),
                                     ip_from_v4(header->destination), local, header->ttl, payload});
    return false;
}

/* RFC 8200 section 4. Leaves `protocol` and `payload` at what follows them. */
static COLD bool skip_extension_headers(struct net *net, uint8_t *protocol, struct slice *payload)
{
    for (unsigned count = 0; *protocol != IPPROTO_TCP && *protocol != IPPROTO_ICMPV6; count++) {
        if (*protocol == IPPROTO_FRAGMENT)
            return DROP(net, dropped_fragment);
        if (*protocol != IPPROTO_HOPOPTS && *protocol != IPPROTO_DSTOPTS &&
            *protocol != IPPROTO_ROUTING)
            return DROP(net, dropped_not_ours);
        const uint8_t *header = (const uint8_t *)payload->data;
        if (count == EXTENSION_HEADER_LIMIT || payload->size < 8 ||
            payload->size < 8 + 8 * (size_t)header[1])
            return DROP(net, dropped_malformed);
        /* A route with segments left ends elsewhere. */
        if (*protocol == IPPROTO_ROUTING && header[3] != 0)
            return DROP(net, dropped_not_ours);
        *protocol = header[0];
        slice_advance(payload, 8 + 8 * (size_t)header[1]);
    }
    return true;
}

static NOINLINE bool parse_ipv6(struct net *net, struct slice bytes, struct segment *segment)
{
    const struct ipv6_header *header = (const void *)bytes.data;
    /* A mapped address would pass for an IPv4 peer's. */
    if (bytes.size < sizeof *header || (uint8_t)bytes.data[0] >> 4 != 6 ||
        ntohs(header->payload_size) > bytes.size - sizeof *header || ip_is_v4(header->source) ||
        ip_is_v4(header->destination))
        return DROP(net, dropped_malformed);
    unsigned local = net_find_local(net, header->destination);
    if (local == net->local_count && !discovery_is_our_group(net, header->destination))
        return DROP(net, dropped_not_ours);

    uint8_t protocol = header->next_header;
    struct slice payload = {bytes.data + sizeof *header, ntohs(header->payload_size)};
    if (unlikely(protocol != IPPROTO_TCP) && !skip_extension_headers(net, &protocol, &payload))
        return false;
    if (unlikely(protocol == IPPROTO_ICMPV6)) {
        icmp_input(net, &(struct packet){segment->frame, header->source, header->destination, local,
                                         header->hop_limit, payload});
        return false;
    }
    if (unlikely(local == net->local_count || segment->frame->data[0] & 1))
        return DROP(net, dropped_not_ours);
    segment->flow.remote = header->source;
    return parse_tcp(
        net, local,
        ipv6_pseudo_sum(&header->source, &header->destination, IPPROTO_TCP, payload.size), payload,
        segment);
}

/* True for a TCP segment. Anything else is dealt with here. */
static NOINLINE bool parse_frame(struct net *net, const struct frame *frame,
                                 struct segment *segment)
{
    if (unlikely(frame->flags & FRAME_NOTE)) {
        path_input_note(net, frame);
        return false;
    }
    const struct ethernet_header *header = (const void *)frame->data;
    if (unlikely(frame->size < sizeof *header + sizeof(struct vlan_tag)))
        return DROP(net, dropped_malformed);
    struct slice packet = {(const char *)(header + 1), frame->size - sizeof *header};
    uint16_t type = header->type, vlan = 0;
    if (unlikely(type == htons(ETHER_TYPE_VLAN))) {
        const struct vlan_tag *tag = (const void *)packet.data;
        vlan = ntohs(tag->control) & VLAN_ID_BITS;
        type = tag->type;
        slice_advance(&packet, sizeof *tag);
    }
    if (unlikely(vlan != net->config.vlan))
        return DROP(net, dropped_other_vlan);

    bool to_us = memcmp(&header->destination, &net->config.mac, sizeof(struct mac)) == 0;
    segment->frame = frame;
    segment->was_predicted = false;
    if (likely(type == htons(ETHER_TYPE_IPV4) && to_us))
        return parse_ipv4(net, packet, segment);
    if (!to_us && !mac_is_group(header->destination))
        return DROP(net, dropped_not_ours);
    if (type == htons(ETHER_TYPE_IPV6))
        return parse_ipv6(net, packet, segment);
    if (type != htons(ETHER_TYPE_ARP))
        return DROP(net, dropped_not_ours);
    arp_input(net, frame, packet);
    return false;
}

static ALWAYS_INLINE bool is_summed_right(const struct usual_headers *headers, size_t payload_size)
{
    /* The pseudo-header's addresses stand just before the TCP header, as they would in it. */
    const uint8_t *addresses = (const uint8_t *)headers + offsetof(struct usual_headers, ip.source);
    size_t tcp_size = sizeof *headers - offsetof(struct usual_headers, tcp) + payload_size;
    uint64_t sum = ipv4_pseudo_sum(0, 0, IPPROTO_TCP, tcp_size);
    sum = checksum_add_32_bytes(checksum_add(sum, load_u64(addresses)), addresses + 8);
    return !(checksum_finish(checksum_add_bytes(sum, headers + 1, payload_size)) |
             checksum_of(&headers->ip, sizeof headers->ip));
}

static ALWAYS_INLINE bool parse_as_predicted(const struct net *net, const struct frame *frame,
                                             struct segment *segment)
{
    const struct usual_headers *headers = (const void *)frame->data;
    if (unlikely(!net->predicts || frame->flags & FRAME_NOTE || frame->size < sizeof *headers ||
                 !prediction_holds(&net->prediction, headers)))
        return false;
    size_t payload_size =
        sizeof headers->ethernet + ntohs(headers->ip.total_size) - sizeof *headers;
    if (unlikely(payload_size > frame->size - sizeof *headers) ||
        (!(frame->flags & FRAME_VERIFIED) && unlikely(!is_summed_right(headers, payload_size))))
        return false;
    segment->frame = frame;
    segment->was_predicted = true;
    read_ipv4_source(&headers->ip, segment);
    read_tcp_header(&headers->tcp, 0, segment);
    segment->payload = (struct slice){(const char *)(headers + 1), payload_size};
    tcp_options_read_timestamp(&segment->options, (const uint8_t *)(&headers->tcp + 1));
    return true;
}

static NOINLINE void prefetch_beyond_tcbs(const struct net *net, const struct segment *segments,
                                          size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const struct tcb *tcb = net->table.chains[segments[i].hash & net->table.mask];
        if (tcb && flow_equal(&tcb->flow, &segments[i].flow))
            tcb_prefetch_beyond(tcb);
        else if (tcb)
            tcb_prefetch(tcb->next_in_table);
    }
    for (size_t i = 0; i < count; i++) {
        const struct tcb *first = net->table.chains[segments[i].hash & net->table.mask];
        const struct tcb *tcb =
            tcb_table_find_hashed(&net->table, &segments[i].flow, segments[i].hash);
        if (tcb && tcb != first)
            tcb_prefetch_beyond(tcb);
    }
}

void net_input(struct net *net, const struct frame *frames, size_t count)
{
    assert(count <= FRAME_BURST);
    counter_add(&net->counters->frames_received, (int64_t)count);

    /* In stages, so that the burst's cache misses overlap. */
    struct segment segments[FRAME_BURST];
    size_t found = 0;
    for (size_t i = 0; i < count; i++) {
        struct segment *segment = &segments[found];
        if (!parse_as_predicted(net, &frames[i], segment) && !parse_frame(net, &frames[i], segment))
            continue;
        found++;
        segment->hash = tcb_table_hash(&net->table, &segment->flow);
        prefetch(&net->table.chains[segment->hash & net->table.mask]);
    }
    for (size_t i = 0; i < found; i++)
        tcb_prefetch(net->table.chains[segments[i].hash & net->table.mask]);
    if (unlikely(tcb_table_outgrows_cache(&net->table)) && found > 0)
        prefetch_beyond_tcbs(net, segments, found);
    for (size_t i = 0; i < found; i++)
        tcp_input(net, &segments[i]);
}
