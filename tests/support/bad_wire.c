#include "tests/support/bad_wire.h"

#include <stdio.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/allocate.h"
#include "base/compiler.h"
#include "base/random.h"
#include "tests/support/packet.h"

enum { ETHERNET_MINIMUM = 60 };

struct passage {
    uint64_t arrival_us, order;
    unsigned to;
    uint32_t size;
    uint16_t flags;
    uint8_t data[];
};

static bool is_sooner(const struct passage *a, const struct passage *b)
{
    return a->arrival_us != b->arrival_us ? a->arrival_us < b->arrival_us : a->order < b->order;
}

static struct passage *post(struct bad_wire *wire, unsigned to, const uint8_t *data, size_t size,
                            uint64_t arrival_us)
{
    size_t padded = GREATER(size, (size_t)ETHERNET_MINIMUM);
    struct passage *passage = allocate(offsetof(struct passage, data) + padded);
    memcpy(passage, &(struct passage){arrival_us, wire->sent_count++, to, (uint32_t)padded},
           offsetof(struct passage, data));
    memcpy(passage->data, data, size);
    memset(passage->data + size, 0xa5, padded - size);
    if (wire->count == wire->capacity) {
        wire->capacity = 2 * wire->capacity + 64;
        wire->heap = reallocate(wire->heap, wire->capacity * sizeof *wire->heap);
    }
    size_t place = wire->count++;
    for (; place > 0 && is_sooner(passage, wire->heap[(place - 1) / 2]); place = (place - 1) / 2)
        wire->heap[place] = wire->heap[(place - 1) / 2];
    wire->heap[place] = passage;
    return passage;
}

static struct passage *take_soonest(struct bad_wire *wire)
{
    struct passage **heap = wire->heap, *soonest = heap[0], *last = heap[--wire->count];
    size_t place = 0;
    for (size_t child; (child = 2 * place + 1) < wire->count; place = child) {
        child += child + 1 < wire->count && is_sooner(heap[child + 1], heap[child]);
        if (!is_sooner(heap[child], last))
            break;
        heap[place] = heap[child];
    }
    heap[place] = last;
    return soonest;
}

static bool befalls(struct bad_wire *wire, unsigned thousandths, uint64_t now_us)
{
    return thousandths && now_us < wire->faults.calm_from_us &&
           random_below(&wire->random, 1000) < thousandths;
}

static void strip_options(const struct bad_wire *wire, uint8_t *data, size_t size,
                          const struct layout *layout)
{
    if (layout->protocol != IPPROTO_TCP ||
        !(((struct tcp_header *)layout->transport)->flags & TCP_SYN))
        return;
    for (unsigned kind = TCP_OPTION_MSS; kind <= TCP_OPTION_TIMESTAMP; kind++) {
        uint8_t *option = wire->faults.stripped_options >> kind & 1
                              ? packet_find_option(layout, (uint8_t)kind)
                              : NULL;
        if (option)
            memset(option, TCP_OPTION_NOP, option[1]);
    }
    packet_finish(data, size);
}

static void trace(const char *event, unsigned end, uint8_t *data, uint64_t now_us)
{
    struct layout layout = packet_layout(data);
    const struct tcp_header *tcp = (const void *)layout.transport;
    if (layout.protocol == IPPROTO_TCP)
        printf("%.6f %u %s %u>%u flags %02x seq %u ack %u window %u size %zu\n",
               (double)now_us / 1e6, end, event, ntohs(tcp->source_port),
               ntohs(tcp->destination_port), tcp->flags, ntohl(tcp->seq), ntohl(tcp->ack),
               ntohs(tcp->window), layout.transport_size - (size_t)(tcp->size_in_words >> 4) * 4);
}

static void carry(struct bad_wire *wire, unsigned from, uint8_t *data, size_t size, uint64_t now_us)
{
    const struct wire_faults *faults = &wire->faults;
    struct layout layout = packet_layout(data);
    wire->digest = XXH3_64bits_withSeed(data, size, wire->digest + now_us);
    if (wire->traces)
        trace("sends", from, data, now_us);
    if ((now_us >= faults->outage_from_us && now_us < faults->outage_until_us) ||
        befalls(wire, faults->loss[from], now_us))
        return;
    if (faults->narrow_mtu && now_us >= faults->narrow_from_us &&
        data + size - layout.network > faults->narrow_mtu) {
        uint8_t answer[PACKET_LIMIT];
        if (faults->narrow_sends_icmp)
            post(wire, from, answer, packet_write_too_big(answer, data, faults->narrow_mtu),
                 now_us + faults->delay_us);
        return;
    }
    strip_options(wire, data, size, &layout);
    for (unsigned copy = 0; copy == 0 || befalls(wire, faults->duplication, now_us); copy++) {
        uint64_t late_us = copy > 0 || befalls(wire, faults->reordering, now_us)
                               ? random_below(&wire->random, faults->lateness_us)
                               : 0;
        struct passage *passage =
            post(wire, !from, data, size, now_us + faults->delay_us + late_us);
        /* One byte, and past the IP header's length, so that the checksums are sure to catch it. */
        size_t first = (size_t)(layout.network - data) + 8;
        if (layout.transport && befalls(wire, faults->corruption, now_us))
            passage->data[first + random_below(&wire->random, size - first)] ^=
                (uint8_t)(1 + random_below(&wire->random, 255));
        else if (wire->configs[!from].offloads && layout.protocol == IPPROTO_TCP)
            passage->flags = FRAME_VERIFIED;
    }
}

static const char *offload(struct bad_wire *wire, unsigned from, const struct frame *frame,
                           size_t limit, uint64_t now_us)
{
    struct layout layout = packet_layout(frame->data);
    const struct tcp_header *header = (const void *)layout.transport;
    size_t headers = (size_t)frame->ethernet_size + frame->ip_size + frame->tcp_size;
    size_t payload = frame->size - headers,
           step = frame->segment_size ? frame->segment_size : payload;
    if (!(wire->configs[from].offloads &
          (frame->segment_size ? OFFLOAD_SEGMENTATION : OFFLOAD_CHECKSUM)))
        return "an offload that the device hasn't";
    if (layout.protocol != IPPROTO_TCP || layout.network != frame->data + frame->ethernet_size ||
        layout.transport != layout.network + frame->ip_size || header->checksum != 0 ||
        frame->tcp_size != (header->size_in_words >> 4) * 4 ||
        layout.transport_size != frame->tcp_size + payload)
        return "a frame that isn't laid out as it says";
    if (headers + step > limit)
        return "segments larger than the MTU";
    size_t offset = 0;
    do {
        uint8_t piece[PACKET_LIMIT];
        size_t size = LESSER(step, payload - offset);
        memcpy(piece, frame->data, headers);
        memcpy(piece + headers, frame->data + headers + offset, size);
        struct tcp_header *tcp = (void *)(piece + headers - frame->tcp_size);
        tcp->seq = htonl(ntohl(tcp->seq) + (uint32_t)offset);
        offset += size;
        if (offset < payload)
            tcp->flags &= (uint8_t) ~(TCP_FIN | TCP_PSH);
        packet_finish(piece, headers + size);
        carry(wire, from, piece, headers + size, now_us);
    } while (offset < payload);
    return NULL;
}

const char *bad_wire_collect(struct bad_wire *wire, unsigned end, struct net *net, size_t limit,
                             uint64_t now_us)
{
    static uint8_t room[FRAME_BURST][UINT16_MAX];
    struct frame frames[FRAME_BURST];
    size_t full = net_frame_limit(net);
    size_t blank = wire->configs[end].offloads & OFFLOAD_SEGMENTATION
                       ? full + random_below(&wire->random, UINT16_MAX - full)
                       : full;
    /* A device's blanks say whatever they said when they were last sent. */
    for (size_t i = 0; i < limit; i++)
        frames[i] = (struct frame){room[i], (uint32_t)blank, FRAME_UNSUMMED, 1};
    size_t count = net_output(net, frames, limit);
    for (struct frame *frame = frames; frame < frames + count; frame++) {
        const char *fault = NULL;
        if (frame->size > blank)
            fault = "a frame larger than its blank";
        else if (frame->flags & FRAME_UNSUMMED)
            fault = offload(wire, end, frame, full, now_us);
        else if (frame->size > full || frame->segment_size || !packet_is_summed_right(frame->data))
            fault = "a frame larger than the MTU, or with a wrong checksum";
        else
            carry(wire, end, frame->data, frame->size, now_us);
        if (fault)
            return fault;
    }
    return NULL;
}

void bad_wire_deliver(struct bad_wire *wire, unsigned end, struct net *net, uint64_t now_us)
{
    struct passage *passages[FRAME_BURST];
    struct frame frames[FRAME_BURST];
    size_t count = 0;
    for (; count < FRAME_BURST && bad_wire_next_us(wire) <= now_us && wire->heap[0]->to == end;
         count++) {
        struct passage *passage = passages[count] = take_soonest(wire);
        frames[count] = (struct frame){passage->data, passage->size, passage->flags};
        if (wire->traces)
            trace("gets ", end, passage->data, now_us);
    }
    if (count > 0)
        net_input(net, frames, count);
    while (count > 0)
        free(passages[--count]);
}

uint64_t bad_wire_next_us(const struct bad_wire *wire)
{
    return wire->count ? wire->heap[0]->arrival_us : UINT64_MAX;
}

void bad_wire_close(struct bad_wire *wire)
{
    while (wire->count > 0)
        free(wire->heap[--wire->count]);
    free(wire->heap);
}
