/* Conversations that go well, or wrong in the usual ways, for the frame target to start from. */
#include "tests/fuzz/frame_script.h"

struct script {
    struct buffer bytes;
    unsigned peer;
    struct envelope envelope;
    bool is_plain; /* The peer uses no TCP options. */
};

struct segment {
    uint8_t flags, choices;
    int16_t seq, ack;
    uint16_t size;
    bool shuts_window;
    int16_t sack_at; /* If not zero, where a SACK block begins. */
    unsigned keep;
};

#define PUT(script, ...)                                            \
    buffer_append(&(script)->bytes, (const uint8_t[]){__VA_ARGS__}, \
                  sizeof((const uint8_t[]){__VA_ARGS__}))

#define SEGMENT(script, ...) put_segment(script, (struct segment){__VA_ARGS__})

enum { OFFERED_MSS = 1460, MSS = OFFERED_MSS - 12 /* For the timestamp. */ };

static void put_segment(struct script *script, struct segment segment)
{
    PUT(script, STEP_SEGMENT | segment.keep, script->peer, segment.flags, segment.choices);
    fuzz_put(&script->bytes, (uint16_t)segment.seq, 2);
    fuzz_put(&script->bytes, (uint16_t)segment.ack, 2);
    fuzz_put(&script->bytes, segment.shuts_window ? 0 : UINT16_MAX, 2);
    fuzz_put(&script->bytes, segment.size, 2);
    if (script->is_plain)
        PUT(script, 0);
    else if (segment.flags & TCP_SYN)
        PUT(script, WITH_MSS | WITH_SCALE | WITH_SACK_PERMITTED | WITH_TIMESTAMP, OFFERED_MSS >> 8,
            OFFERED_MSS & 0xff, 2, 1, 0);
    else if (segment.sack_at)
        PUT(script, WITH_TIMESTAMP | WITH_SACK, 1, 0, 1, (uint16_t)segment.sack_at >> 8,
            segment.sack_at & 0xff, MSS >> 8, MSS & 0xff);
    else
        PUT(script, WITH_TIMESTAMP, 1, 0);
}

static void put_icmp(struct script *script, unsigned keep, const void *message, uint8_t size)
{
    PUT(script, STEP_ICMP | keep, script->peer, keep != 0, size);
    buffer_append(&script->bytes, message, size);
}

/* The peer asks for the stack's address, or answers for its own. */
static void put_discovery(struct script *script, bool asks)
{
    const struct envelope *envelope = &script->envelope;
    if (ip_is_v4(envelope->from)) {
        struct arp_packet arp = {
            htons(ARP_ETHERNET),
            htons(ETHER_TYPE_IPV4),
            sizeof(struct mac),
            sizeof(uint32_t),
            htons(asks ? ARP_REQUEST : ARP_REPLY),
            envelope->from_mac,
            ip_to_v4(envelope->from),
            .target_ip = ip_to_v4(envelope->to),
        };
        PUT(script, STEP_RAW, script->peer, ETHER_TYPE_ARP >> 8, ETHER_TYPE_ARP & 0xff, sizeof arp);
        buffer_append(&script->bytes, &arp, sizeof arp);
        return;
    }
    const uint32_t solicited_and_overriding = htonl(3U << 29);
    struct ON_WIRE {
        struct icmp_header header;
        struct ip_address target;
        uint8_t option, option_units;
        struct mac mac;
    } message = {{ICMPV6_SOLICITATION}, envelope->to, 1, 1, envelope->from_mac};
    if (!asks) {
        message.header =
            (struct icmp_header){ICMPV6_ADVERTISEMENT, .rest = solicited_and_overriding};
        message.target = envelope->from;
        message.option = 2;
    }
    put_icmp(script, 0, &message, sizeof message);
}

static void accept_connection(struct script *script)
{
    put_discovery(script, true);
    SEGMENT(script, TCP_SYN);
    PUT(script, STEP_WAIT, 100, 3);
    SEGMENT(script, TCP_ACK);
}

static void talk_to_the_host(struct script *script)
{
    bool v4 = ip_is_v4(script->envelope.from);
    PUT(script, STEP_ANNOUNCE);
    put_discovery(script, true);
    const uint8_t echo[16] = {v4 ? ICMP_ECHO_REQUEST : ICMPV6_ECHO_REQUEST};
    put_icmp(script, 0, echo, sizeof echo);
    /* A listener query comes after a hop-by-hop header, and with a hop limit of 1. */
    const uint8_t query[28] = {ICMPV6_LISTENER_QUERY};
    put_icmp(script, KEEP_BURST, query, sizeof query);
    PUT(script, STEP_EXTEND | KEEP_BURST, IPPROTO_HOPOPTS, 0, 5, 2, 0, 0, 1, 0);
    PUT(script, STEP_SPOIL, script->envelope.vlan ? 25 : 21, 255 ^ 1, FRAME_VERIFIED);
    SEGMENT(script, TCP_ACK, .size = 10, .keep = KEEP_BURST);
    PUT(script, STEP_CUT, 60, STEP_WAIT_FOR_OUTPUT, 4);
}

static void exchange_and_close(struct script *script)
{
    accept_connection(script);
    SEGMENT(script, TCP_ACK | TCP_PSH, .size = 30, .keep = KEEP_OUTPUT);
    PUT(script, STEP_SEND, 0, 0, 20);
    SEGMENT(script, TCP_ACK | TCP_FIN);
    PUT(script, STEP_CLOSE, 0);
    SEGMENT(script, TCP_ACK);
}

static void close_first_and_reuse(struct script *script)
{
    accept_connection(script);
    PUT(script, STEP_SEND | KEEP_OUTPUT, 0, 2, 0, STEP_CLOSE, 0);
    SEGMENT(script, TCP_ACK);
    SEGMENT(script, TCP_ACK | TCP_FIN);
    SEGMENT(script, TCP_ACK | TCP_FIN, .seq = -1);
    SEGMENT(script, TCP_SYN, .seq = 5000);
    SEGMENT(script, TCP_ACK);
    SEGMENT(script, TCP_RST);
}

static void receive_out_of_order(struct script *script)
{
    accept_connection(script);
    SEGMENT(script, TCP_ACK | TCP_FIN, .seq = 3 * MSS, .size = MSS, .keep = KEEP_BURST);
    SEGMENT(script, TCP_ACK, .seq = MSS, .size = MSS);
    PUT(script, STEP_BACKLOG, 0, 0xff, 0, 0);
    SEGMENT(script, TCP_ACK, .seq = -100, .size = MSS + 200);
    PUT(script, STEP_BACKLOG, 0, 0, 0, 0);
    SEGMENT(script, TCP_ACK, .size = MSS);
}

static void lose_what_is_sent(struct script *script)
{
    accept_connection(script);
    PUT(script, STEP_SEND, 0, 0x60, 0, STEP_WAIT, 100, 3);
    for (int i = 1; i <= 4; i++)
        SEGMENT(script, TCP_ACK, ACK_FROM_OWN_LAST, .sack_at = (int16_t)(i * MSS));
    SEGMENT(script, TCP_ACK, ACK_FROM_OWN_LAST, .ack = 5 * MSS, .sack_at = -5 * MSS);
    PUT(script, STEP_WAIT_FOR_OUTPUT, 4);
    SEGMENT(script, TCP_ACK);
    PUT(script, STEP_TOO_BIG, script->peer, 1280 >> 8, 0, STEP_WAIT_FOR_OUTPUT, 31);
}

static void answer_late_then_never(struct script *script)
{
    accept_connection(script);
    PUT(script, STEP_SEND, 0, 0x20, 0, STEP_WAIT, 100, 3);
    SEGMENT(script, TCP_ACK, ACK_FROM_OWN_LAST, .sack_at = MSS);
    PUT(script, STEP_WAIT_FOR_OUTPUT, 3);
    SEGMENT(script, TCP_ACK);
    /* Long enough for the stack to try smaller segments. */
    PUT(script, STEP_SEND, 0, 0x20, 0, STEP_WAIT_FOR_OUTPUT, 5);
    SEGMENT(script, TCP_ACK, ACK_FROM_OWN_LAST, .ack = 500);
    PUT(script, STEP_WAIT_FOR_OUTPUT, 31);
}

static void shut_the_window_and_fall_silent(struct script *script)
{
    PUT(script, STEP_KEEPALIVE, 5);
    accept_connection(script);
    SEGMENT(script, TCP_ACK, .shuts_window = true);
    PUT(script, STEP_SEND, 0, 4, 0, STEP_WAIT_FOR_OUTPUT, 4);
    SEGMENT(script, TCP_ACK);
    SEGMENT(script, TCP_ACK);
    PUT(script, STEP_WAIT_FOR_OUTPUT, 20, STEP_ABORT, 0);
}

static void connect_out(struct script *script)
{
    PUT(script, STEP_CONNECT, script->peer);
    put_discovery(script, false);
    SEGMENT(script, TCP_SYN | TCP_ACK);
    PUT(script, STEP_SEND, 0, 8, 0, STEP_CLOSE, 0);
    SEGMENT(script, TCP_ACK | TCP_FIN, .ack = -1);
    SEGMENT(script, TCP_ACK);
}

/* With tight limits, the second handshake goes by a cookie. */
static void crowd_the_handshake(struct script *script)
{
    unsigned peer = script->peer;
    script->peer = 5;
    SEGMENT(script, TCP_SYN);
    script->peer = peer;
    exchange_and_close(script);
}

/* A seed for each kind of conversation, under a few settings and with a few peers. */
void fuzz_make_seeds(void)
{
    static void (*const conversations[])(struct script *) = {
        talk_to_the_host,
        exchange_and_close,
        close_first_and_reuse,
        connect_out,
        receive_out_of_order,
        lose_what_is_sent,
        shut_the_window_and_fall_silent,
        crowd_the_handshake,
        answer_late_then_never,
    };
    static const struct {
        unsigned settings, peer;
        bool is_plain;
    } variants[] = {
        {0, 0, false},
        {SETTING_TIGHT_LIMITS, 0, true},
        {SETTING_VLAN | SETTING_TIGHT_LIMITS, 1, false},
        {SETTING_JUMBO | SETTING_SEGMENTATION, 2, false},
        {SETTING_CHECKSUM_OFFLOAD | SETTING_NO_GATEWAYS, 4, true},
    };
    for (size_t i = 0; i < LENGTH(conversations); i++) {
        for (size_t j = 0; j < LENGTH(variants); j++) {
            struct net_config config = script_config(variants[j].settings);
            struct script script = {.peer = variants[j].peer,
                                    .envelope = script_peer(variants[j].peer, &config).envelope,
                                    .is_plain = variants[j].is_plain};
            PUT(&script, variants[j].settings);
            fuzz_put(&script.bytes, 1000000000, 8);
            conversations[i](&script);
            fuzz_add_seed(&script.bytes);
        }
    }
}
