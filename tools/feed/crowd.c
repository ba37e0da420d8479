#include "tools/feed/crowd.h"

#include <err.h>
#include <valgrind/callgrind.h>

#include "base/allocate.h"
#include "base/list.h"
#include "dataplane/net/checksum.h"
#include "dataplane/net/tcp_options.h"

enum { FRAME_ROOM = 2048 + CACHE_LINE };

/* The options are those that Linux sends. */
struct ON_WIRE headers {
    struct ethernet_header ethernet;
    struct ipv4_header ip;
    struct tcp_header tcp;
    uint32_t timestamp_prefix, tsval, tsecr;
};
static const uint8_t syn_options[] = {TCP_OPTION_MSS,
                                      4,
                                      1460 >> 8,
                                      1460 & 0xff,
                                      TCP_OPTION_SACK_PERMITTED,
                                      2,
                                      TCP_OPTION_WINDOW_SCALE,
                                      3,
                                      7,
                                      TCP_OPTION_END,
                                      TCP_OPTION_END,
                                      TCP_OPTION_END};

static const struct mac crowd_mac = {{2, 0, 0, 0, 0, 1}};

struct member {
    struct list ready;
    uint16_t port;
    bool is_connected;
    uint32_t snd_nxt, rcv_nxt, ts_recent;
    uint32_t replies_begin; /* The sequence number of the first that it awaits. */
    size_t position;        /* Of their cards. */
};

struct crowd {
    struct link link;
    const struct net_config *server;
    struct ip_address address;
    bool owes_arp, has_lent;
    struct list ready;

    const struct deck *deck;
    size_t position;
    unsigned pipeline;
    uint64_t wanted, asked, answered;

    struct frame blanks[FRAME_BURST];
    struct member *by_port[UINT16_MAX + 1];
    _Alignas(CACHE_LINE) uint8_t inward[FRAME_BURST][FRAME_ROOM], outward[FRAME_BURST][FRAME_ROOM];
    struct member members[];
};

static struct crowd *crowd_of(struct link *link)
{
    return CONTAINER_OF(link, struct crowd, link);
}

static uint32_t server_ip(const struct crowd *crowd)
{
    return ip_to_v4(crowd->server->addresses.items[0].address);
}

static size_t write_arp_reply(const struct crowd *crowd, uint8_t *frame)
{
    struct ethernet_header *ethernet = (void *)frame;
    *ethernet = (struct ethernet_header){crowd->server->mac, crowd_mac, htons(ETHER_TYPE_ARP)};
    *(struct arp_packet *)(ethernet + 1) =
        (struct arp_packet){htons(ARP_ETHERNET),      htons(ETHER_TYPE_IPV4), sizeof(struct mac),
                            sizeof(uint32_t),         htons(ARP_REPLY),       crowd_mac,
                            ip_to_v4(crowd->address), crowd->server->mac,     server_ip(crowd)};
    return sizeof *ethernet + sizeof(struct arp_packet);
}

/* Around the `size` bytes that stand after the headers: requests, or a SYN's other options. */
static size_t write_headers(const struct crowd *crowd, const struct member *member, uint8_t *frame,
                            size_t size)
{
    struct headers *headers = (void *)frame;
    size_t tcp_size = sizeof headers->tcp + TIMESTAMP_SIZE + size;
    size_t header_size = member->is_connected ? tcp_size - size : tcp_size;
    *headers = (struct headers){
        {crowd->server->mac, crowd_mac, htons(ETHER_TYPE_IPV4)},
        {IPV4_PLAIN, .total_size = htons((uint16_t)(sizeof headers->ip + tcp_size)),
         .ttl = IPV4_TTL, .protocol = IPPROTO_TCP, .source = ip_to_v4(crowd->address),
         .destination = server_ip(crowd)},
        {htons(member->port), htons(crowd->server->listen_port), htonl(member->snd_nxt),
         htonl(member->rcv_nxt), (uint8_t)(header_size / 4 << 4),
         member->is_connected ? TCP_ACK | TCP_PSH : TCP_SYN, .window = UINT16_MAX},
        htonl(TIMESTAMP_PREFIX),
        htonl(1),
        member->ts_recent};
    return sizeof headers->ethernet + sizeof headers->ip + tcp_size;
}

static void write_checksums(const struct frame *frame)
{
    struct headers *headers = (void *)frame->data;
    size_t size = frame->size - offsetof(struct headers, tcp);
    uint64_t pseudo_sum = (uint64_t)headers->ip.source + headers->ip.destination +
                          htons(IPPROTO_TCP) + htons((uint16_t)size);
    headers->ip.checksum = checksum_of(&headers->ip, sizeof headers->ip);
    headers->tcp.checksum = checksum_finish(checksum_add_bytes(pseudo_sum, &headers->tcp, size));
}

static size_t write_segment(struct crowd *crowd, struct member *member, uint8_t *frame)
{
    char *payload = (char *)frame + sizeof(struct headers);
    if (!member->is_connected) {
        memcpy(payload, syn_options, sizeof syn_options);
        return write_headers(crowd, member, frame, sizeof syn_options);
    }
    size_t size =
        (size_t)(deck_write_requests(crowd->deck, crowd->position, crowd->pipeline, payload) -
                 payload);
    size_t frame_size = write_headers(crowd, member, frame, size);
    member->snd_nxt += (uint32_t)size;
    member->replies_begin = member->rcv_nxt;
    member->position = crowd->position;
    crowd->position += crowd->pipeline;
    if (crowd->position >= crowd->deck->count)
        crowd->position %= crowd->deck->count;
    crowd->asked += crowd->pipeline;
    return frame_size;
}

static size_t write_burst(struct crowd *crowd, struct frame *frames)
{
    if (crowd->owes_arp) {
        crowd->owes_arp = false;
        frames[0] = (struct frame){crowd->inward[0], write_arp_reply(crowd, crowd->inward[0])};
        return 1;
    }
    size_t count = 0;
    for (; count < FRAME_BURST && crowd->asked < crowd->wanted && !list_is_empty(&crowd->ready);
         count++) {
        struct member *member = LIST_FRONT(&crowd->ready, struct member, ready);
        list_remove(&member->ready);
        uint8_t *frame = crowd->inward[count];
        frames[count] = (struct frame){frame, (uint32_t)write_segment(crowd, member, frame)};
    }
    /* Afterwards, since reading back what was just written would stall. */
    for (size_t i = 0; i < count; i++)
        write_checksums(&frames[i]);
    return count;
}

static void receive(struct link *link, struct burst *burst)
{
    CALLGRIND_TOGGLE_COLLECT;
    struct crowd *crowd = crowd_of(link);
    burst->count = crowd->has_lent ? 0 : write_burst(crowd, burst->frames);
    crowd->has_lent |= burst->count > 0;
    CALLGRIND_TOGGLE_COLLECT;
}

static void release(struct link *link, struct burst *burst)
{
    (void)burst;
    crowd_of(link)->has_lent = false;
}

static size_t reserve(struct link *link, struct frame **blanks)
{
    *blanks = crowd_of(link)->blanks;
    return FRAME_BURST;
}

static void read_replies(struct crowd *crowd, struct member *member, struct slice bytes)
{
    char due[CROWD_PIPELINE_LIMIT * DECK_VALUE_BYTES];
    size_t offset = member->rcv_nxt - member->replies_begin;
    size_t size =
        (size_t)(deck_write_replies(crowd->deck, member->position, crowd->pipeline, due) - due);
    if (offset + bytes.size > size || memcmp(bytes.data, due + offset, bytes.size) != 0)
        errx(1, "the reply was\n%.*s\nand should have been\n%.*s", (int)bytes.size, bytes.data,
             (int)(size - offset), due + offset);
    member->rcv_nxt += (uint32_t)bytes.size;
    if (offset + bytes.size == size) {
        crowd->answered += crowd->pipeline;
        list_append(&crowd->ready, &member->ready);
    }
}

static void read_frame(struct crowd *crowd, const struct frame *frame)
{
    const struct headers *headers = (const void *)frame->data;
    if (headers->ethernet.type == htons(ETHER_TYPE_ARP)) {
        crowd->owes_arp = true;
        return;
    }
    struct member *member = crowd->by_port[ntohs(headers->tcp.destination_port)];
    if (!member || headers->tcp.flags & (TCP_RST | TCP_FIN))
        errx(1, "the core ended a connection, or wrote to another core's");
    size_t start = offsetof(struct headers, tcp) + (size_t)(headers->tcp.size_in_words >> 4) * 4;
    member->ts_recent = headers->tsval;
    if (!member->is_connected) {
        member->is_connected = true;
        member->snd_nxt++;
        member->rcv_nxt = ntohl(headers->tcp.seq) + 1;
        list_append(&crowd->ready, &member->ready);
    } else if (frame->size > start && ntohl(headers->tcp.seq) == member->rcv_nxt) {
        /* Anything else is a bare ACK, or was sent again while this thread had no CPU. */
        read_replies(crowd, member,
                     (struct slice){(const char *)frame->data + start, frame->size - start});
    }
}

static void send_frames(struct link *link, size_t count)
{
    CALLGRIND_TOGGLE_COLLECT;
    struct crowd *crowd = crowd_of(link);
    for (size_t i = 0; i < count; i++) {
        read_frame(crowd, &crowd->blanks[i]);
        crowd->blanks[i] = (struct frame){crowd->outward[i], FRAME_ROOM};
    }
    CALLGRIND_TOGGLE_COLLECT;
}

struct crowd *crowd_new(const struct core_group *group, unsigned core, unsigned size)
{
    struct crowd *crowd = allocate_aligned(sizeof *crowd + size * sizeof(struct member));
    struct ip_prefix server = group->net.addresses.items[0];
    crowd->link = (struct link){receive, release, reserve, send_frames};
    crowd->server = &group->net;
    crowd->address = ip_first_host(server);
    list_init(&crowd->ready);
    for (size_t i = 0; i < FRAME_BURST; i++)
        crowd->blanks[i] = (struct frame){crowd->outward[i], FRAME_ROOM};

    struct flow flow = {crowd->address, .local_port = group->net.listen_port};
    for (struct member *member = crowd->members; member < crowd->members + size;) {
        if (++flow.remote_port == 0)
            errx(1, "there aren't the ports for %u connections to each core", size);
        if (rss_core(&group->rss, server.address, &flow) != core)
            continue;
        member->port = flow.remote_port;
        list_append(&crowd->ready, &member->ready);
        crowd->by_port[flow.remote_port] = member++;
    }
    return crowd;
}

struct link *crowd_link(struct crowd *crowd)
{
    return &crowd->link;
}

void crowd_deal(struct crowd *crowd, const struct deck *deck, unsigned pipeline, uint64_t count)
{
    crowd->position = deck == crowd->deck ? crowd->position : 0;
    crowd->deck = deck;
    crowd->pipeline = pipeline;
    crowd->wanted = count;
    crowd->asked = crowd->answered = 0;
}

void crowd_hush(struct crowd *crowd)
{
    crowd->wanted = 0;
}

bool crowd_is_done(const struct crowd *crowd)
{
    return crowd->answered == crowd->asked && crowd->asked >= crowd->wanted;
}

uint64_t crowd_answered(const struct crowd *crowd)
{
    return crowd->answered;
}
