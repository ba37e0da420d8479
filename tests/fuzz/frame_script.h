/* The frame target's inputs, which frame_fuzz.c runs and frame_seeds.c writes: a byte of enum
 * script_setting, eight of starting time, then steps. Operands' sizes are in brackets. */
#pragma once

#include "tests/fuzz/frame_peer.h"

enum script_setting {
    SETTING_VLAN = 1 << 0,
    SETTING_JUMBO = 1 << 1,
    SETTING_CHECKSUM_OFFLOAD = 1 << 2,
    SETTING_SEGMENTATION = 1 << 3,
    SETTING_TIGHT_LIMITS = 1 << 4,
    SETTING_NO_GATEWAYS = 1 << 5,
};

enum script_step {
    /* These add a frame to the burst. Each begins with a peer (1). */
    STEP_SEGMENT, /* As frame_peer.h gives it. */
    STEP_ICMP,    /* Whether it goes to all nodes (1), a size (1), the message. */
    STEP_TOO_BIG, /* An MTU (2). It quotes what the peer last heard. */
    STEP_RAW,     /* An EtherType (2), a size (1), the packet. */
    /* These alter the burst's last frame. */
    STEP_SPOIL,  /* An offset (1), bits to flip there (1), and enum frame_flag (1). */
    STEP_CUT,    /* A size (1). */
    STEP_EXTEND, /* A protocol (1), and seven bytes of IPv6 extension header. */
    /* The owner's calls. The first four begin with one of its connections (1). */
    STEP_SEND,    /* A size (2). */
    STEP_BACKLOG, /* A size (3). */
    STEP_CLOSE,
    STEP_ABORT,
    STEP_CONNECT,   /* A peer (1). */
    STEP_KEEPALIVE, /* Seconds (1). */
    STEP_ANNOUNCE,
    STEP_WAIT,            /* Microseconds (1), and a shift for them (1). */
    STEP_WAIT_FOR_OUTPUT, /* How many times (1). */
    STEP_COUNT,

    /* A step is followed by delivering the burst and taking the output, unless it has these. */
    KEEP_BURST = 1 << 7,
    KEEP_OUTPUT = 1 << 6,
};

enum { PEER_COUNT = 7, LISTEN_PORT = 6379, VLAN_ID = 7 };

extern const struct mac script_stack_mac;

struct net_config script_config(unsigned settings);

struct frame_peer script_peer(unsigned index, const struct net_config *config);
