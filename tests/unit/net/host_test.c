/* Below TCP: frames, VLANs, neighbours, ICMP and the path's MTU. */
#include "tests/support/stage.h"

static struct ip_address address_of(const char *text)
{
    struct ip_address address;
    assert_true(ip_parse(text, &address));
    return address;
}

static struct stage *open_connected(enum ip_family family, struct net_config config)
{
    struct stage *stage = stage_open(family, config);
    stage->mss = 8940;
    stage_introduce(stage);
    stage_connect(stage);
    return stage;
}

TEST(prefixes_work_alike_in_both_families)
{
    static const char *const rows[][2] = {{"198.18.0.77/24", "198.18.0.1"},
                                          {"198.18.0.77/31", "198.18.0.76"},
                                          {"2001:2::77/64", "2001:2::1"},
                                          {"2001:2::77/127", "2001:2::76"}};
    struct ip_prefix prefix;
    char text[IP_TEXT_LIMIT];
    for (size_t i = 0; i < LENGTH(rows); i++) {
        assert_true(ip_parse_prefix(rows[i][0], &prefix));
        assert_string_equal(ip_format(ip_first_host(prefix), text), rows[i][1]);
        for (size_t j = 0; j < LENGTH(rows); j++)
            assert_int_equal(ip_prefix_contains(prefix, address_of(rows[j][1])),
                             j == i || (i % 2 == 0 && j == i + 1));
    }
    assert_false(ip_parse_prefix("198.18.0.2/33", &prefix) ||
                 ip_parse_prefix("2001:2::2/129", &prefix) ||
                 ip_parse_prefix("::ffff:198.18.0.2/24", &prefix));
}

TEST(padding_is_not_data_and_a_cut_frame_is_malformed)
{
    for (enum ip_family family = 0; family < FAMILY_COUNT; family++) {
        struct stage *stage = open_connected(family, (struct net_config){0});
        uint8_t frame[PACKET_LIMIT] = {0};
        size_t size = stage_write_segment(stage, frame, (struct said){.size = 1});
        for (size_t cut = 0; cut < size; cut++)
            stage_input(stage, frame, cut, 0);
        assert_int_equal(COUNT(stage, dropped_malformed), size);
        stage_input(stage, frame, size + 7, 0);
        assert_int_equal(stage->received, 1);
        stage_close(stage);
    }
}

TEST(tells_an_unfinished_checksum_from_a_wrong_one_and_trusts_the_device)
{
    struct stage *stage = open_connected(FAMILY_V4, (struct net_config){0});
    uint8_t frame[PACKET_LIMIT];
    size_t size = stage_write_segment(stage, frame, (struct said){.size = 8});
    struct tcp_header *tcp = (void *)packet_layout(frame).transport;
    tcp->checksum ^= 1;
    stage_input(stage, frame, size, 0);
    /* c612 + 0001 + c612 + 0002, protocol 6, and 40 bytes. */
    tcp->checksum = htons(0x8c56);
    stage_input(stage, frame, size, 0);
    stage_input(stage, frame, size, 0);
    assert_true(COUNT(stage, dropped_checksum) == 1 &&
                COUNT(stage, dropped_checksum_unfinished) == 2);
    assert_true(stage->warnings[NET_UNFINISHED_CHECKSUM] == 1 && stage->received == 0);
    stage_input(stage, frame, size, FRAME_VERIFIED);
    assert_int_equal(stage->received, 8);
    stage_close(stage);
}

TEST(fills_a_large_blank_with_whole_segments_for_the_device_to_cut)
{
    struct stage *stage = open_connected(
        FAMILY_V6,
        (struct net_config){.vlan = 5, .offloads = OFFLOAD_CHECKSUM | OFFLOAD_SEGMENTATION});
    stage_push(stage, 6000);
    struct frame frame = {stage->last, 5000};
    assert_int_equal(net_output(stage->net, &frame, 1), 1);
    assert_true(frame.flags == FRAME_UNSUMMED && frame.segment_size == 1428);
    assert_true(frame.ethernet_size == 18 && frame.ip_size == 40 && frame.tcp_size == 32);
    assert_int_equal(frame.size, 18 + 40 + 32 + 3 * 1428);
    EXPECT(stage, "4284:6000");
    stage_close(stage);
}

TEST(serves_our_vlan_and_no_other)
{
    static const uint16_t vlans[] = {0, 7, 8};
    for (size_t ours = 0; ours < 2; ours++) {
        struct stage *stage =
            open_connected((enum ip_family)ours, (struct net_config){.vlan = vlans[ours]});
        for (size_t i = 0; i < LENGTH(vlans); i++) {
            stage->envelope.vlan = vlans[i];
            SAY(stage, .size = 5);
            EXPECT(stage, i == ours ? "ack 5" : "");
        }
        assert_int_equal(COUNT(stage, dropped_other_vlan), 2);
        stage_close(stage);
    }
}

TEST(an_ipv6_packet_cannot_claim_an_ipv4_source)
{
    struct stage *stage = stage_open(FAMILY_V6, (struct net_config){0});
    stage->envelope.from = address_of("198.18.0.1");
    SAY(stage, .flags = TCP_SYN);
    EXPECT(stage, "");
    assert_int_equal(COUNT(stage, dropped_malformed), 1);
    stage_close(stage);
}

TEST(announces_every_address_twice)
{
    struct stage *stage = stage_open(FAMILY_V4, (struct net_config){0});
    const char *all = "here is 198.18.0.2, groups, here is 2001:2::2, here is fe80::ff:fe00:2";
    net_announce(stage->net);
    EXPECT(stage, all);
    EXPECT_AFTER(stage, 2000, all);
    assert_string_equal(stage_await(stage, 100 * SECOND_US), "");
    stage_close(stage);
}

TEST(serves_its_link_local_address)
{
    struct stage *stage = stage_open(FAMILY_V6, (struct net_config){0});
    stage->envelope.from = address_of("fe80::1");
    stage->envelope.to = address_of("fe80::ff:fe00:2");
    stage_introduce(stage);
    stage_connect(stage);
    assert_true(ip_equal(net_local_address(stage->net, &stage->tcb->flow), stage->envelope.to));
    stage_close(stage);
}

TEST(an_answer_that_reaches_another_core_serves_this_one)
{
    for (enum ip_family family = 0; family < FAMILY_COUNT; family++) {
        struct stage *stage = stage_open(family, (struct net_config){0}),
                     *other = stage_open(family, (struct net_config){0});
        other->sibling = stage;
        stage_connect(stage);
        stage_push(stage, 10);
        EXPECT(stage, family == FAMILY_V4 ? "who has 198.18.0.1" : "who has 2001:2::1");
        stage_tell(other, true);
        EXPECT(stage, "0:10");
        stage_introduce(other);
        EXPECT(stage, "");
        stage_close(other);
        stage_close(stage);
    }
}

TEST(follows_a_neighbour_that_announces_a_new_mac)
{
    for (enum ip_family family = 0; family < FAMILY_COUNT; family++) {
        struct stage *stage = open_connected(family, (struct net_config){0});
        stage->envelope.from_mac.bytes[4] = 9;
        stage_tell(stage, false);
        stage_push(stage, 10);
        EXPECT(stage, "0:10");
        assert_memory_equal(stage->last, &stage->envelope.from_mac, sizeof(struct mac));
        stage_close(stage);
    }
}

TEST(probes_an_old_neighbour_and_finds_one_that_moved_in_silence)
{
    struct stage *stage = open_connected(FAMILY_V4, (struct net_config){0});
    stage_wait(stage, 31 * SECOND_US);
    stage_push(stage, 10);
    const char *output;
    unsigned probes = 0;
    while (*(output = stage_await(stage, 5 * SECOND_US)) && !strstr(output, "who has 198.18.0.1"))
        probes += strstr(output, "probe 198.18.0.1") != NULL;
    assert_int_equal(probes, 3);
    stage->envelope.from_mac.bytes[4] = 9;
    stage_tell(stage, true);
    assert_string_equal(stage_await(stage, 5 * SECOND_US), "0:10");
    assert_memory_equal(stage->last, &stage->envelope.from_mac, sizeof(struct mac));
    stage_close(stage);
}

TEST(another_subnet_is_reached_through_its_familys_gateway)
{
    struct gateways gateways = {{[FAMILY_V6] = address_of("fe80::1")}};
    for (enum ip_family family = 0; family < FAMILY_COUNT; family++) {
        struct stage *stage = stage_open(family, (struct net_config){.gateways = gateways});
        stage->envelope.from = address_of(family == FAMILY_V4 ? "198.19.0.1" : "2001:2:0:1::1");
        SAY(stage, .flags = TCP_SYN, .seq = -1U);
        EXPECT(stage, family == FAMILY_V4 ? "" : "syn");
        assert_int_equal(COUNT(stage, dropped_no_route), family == FAMILY_V4);
        SAY(stage, .size = 1);
        EXPECT(stage, family == FAMILY_V4 ? "reset" : "who has fe80::1");
        stage_close(stage);
    }
}

TEST(reports_another_host_with_our_address_once)
{
    for (enum ip_family family = 0; family < FAMILY_COUNT; family++) {
        struct stage *stage = stage_open(family, (struct net_config){0});
        stage->envelope.from = stage->envelope.to;
        stage_tell(stage, false);
        stage_tell(stage, false);
        assert_true(COUNT(stage, address_conflicts) == 2 &&
                    stage->warnings[NET_ADDRESS_CONFLICT] == 1);
        stage_close(stage);
    }
}

TEST(echo_is_answered_at_a_limited_rate)
{
    for (enum ip_family family = 0; family < FAMILY_COUNT; family++) {
        struct stage *stage = stage_open(family, (struct net_config){0});
        uint8_t frame[PACKET_LIMIT];
        struct icmp_header request = {family == FAMILY_V4 ? ICMP_ECHO_REQUEST
                                                          : ICMPV6_ECHO_REQUEST};
        size_t size = packet_write(frame, &stage->envelope,
                                   family == FAMILY_V4 ? IPPROTO_ICMP : IPPROTO_ICMPV6, &request,
                                   sizeof request);
        for (unsigned i = 0; i < 60; i++) {
            stage_input(stage, frame, size, 0);
            EXPECT(stage, i < 50 ? "echo" : "");
        }
        assert_int_equal(COUNT(stage, dropped_icmp_rate), 10);
        stage_close(stage);
    }
}

/* A router's complaint about the last frame that `stage` sent arrives at `to`. */
static void complain(struct stage *stage, struct stage *to, unsigned mtu)
{
    uint8_t frame[PACKET_LIMIT];
    stage_input(to, frame, packet_write_too_big(frame, stage->last, mtu), 0);
}

TEST(icmp_lowers_the_mtu_on_every_core_for_ten_minutes)
{
    for (enum ip_family family = 0; family < FAMILY_COUNT; family++) {
        struct net_config jumbo = {.mtu = 9000};
        struct stage *stage = open_connected(family, jumbo), *other = open_connected(family, jumbo);
        unsigned mtu = 2000 + 32 + (unsigned)ip_header_size(family);
        stage->sibling = other;
        stage_push(stage, 3000);
        EXPECT(stage, "0:3000");
        complain(stage, stage, mtu);
        EXPECT(stage, "0:2000, 2000:3000");
        assert_int_equal(COUNT(stage, tcp_recoveries), 0);

        stage_push(other, 3000);
        EXPECT(other, "0:2000, 2000:3000");
        SAY(other, .ack = 3000);
        stage_wait(other, 600 * SECOND_US);
        stage_tell(other, true);
        stage_push(other, 3000);
        EXPECT(other, "3000:6000");
        stage_close(stage);
        stage_close(other);
    }
}

TEST(icmp_is_believed_only_about_bytes_in_flight_and_by_their_core)
{
    struct stage *stage = open_connected(FAMILY_V4, (struct net_config){0}),
                 *other = stage_open(FAMILY_V4, (struct net_config){0});
    stage_push(stage, 1400);
    EXPECT(stage, "0:1400");
    other->steers_away = true;
    complain(stage, other, 1000);
    assert_int_equal(other->steered, 1);
    complain(stage, stage, 575);
    complain(stage, stage, 1500);
    SAY(stage, .ack = 1400);
    complain(stage, stage, 1000);
    assert_int_equal(COUNT(stage, dropped_icmp_invalid), 3);
    assert_int_equal(COUNT(stage, path_mtu_reductions) + COUNT(other, path_mtu_reductions), 0);
    stage_close(other);
    stage_close(stage);
}

/* Sends 1,400 bytes over a path that drops packets of more than 1,280. */
static void cross_black_hole(struct stage *stage, uint32_t start)
{
    stage_push(stage, 1400);
    do
        assert_true(*stage_await(stage, 10 * SECOND_US));
    while (stage->last_size > 14 + 1280);
    SAY(stage, .ack = start + 1228);
    stage_output(stage);
    SAY(stage, .ack = start + 1400);
}

TEST(a_black_hole_is_believed_the_second_time_and_shared)
{
    struct stage *stage = open_connected(FAMILY_V4, (struct net_config){0}),
                 *other = open_connected(FAMILY_V4, (struct net_config){0});
    stage->sibling = other;
    cross_black_hole(stage, 0);
    assert_int_equal(COUNT(stage, path_black_holes), 0);
    cross_black_hole(stage, 1400);
    assert_int_equal(COUNT(stage, path_black_holes), 1);
    stage_push(other, 1400);
    EXPECT(other, "0:1228, 1228:1400");
    stage_close(stage);
    stage_close(other);
}

RUN_TESTS(cmocka_unit_test(prefixes_work_alike_in_both_families),
          cmocka_unit_test(padding_is_not_data_and_a_cut_frame_is_malformed),
          cmocka_unit_test(tells_an_unfinished_checksum_from_a_wrong_one_and_trusts_the_device),
          cmocka_unit_test(fills_a_large_blank_with_whole_segments_for_the_device_to_cut),
          cmocka_unit_test(serves_our_vlan_and_no_other),
          cmocka_unit_test(an_ipv6_packet_cannot_claim_an_ipv4_source),
          cmocka_unit_test(announces_every_address_twice),
          cmocka_unit_test(serves_its_link_local_address),
          cmocka_unit_test(an_answer_that_reaches_another_core_serves_this_one),
          cmocka_unit_test(follows_a_neighbour_that_announces_a_new_mac),
          cmocka_unit_test(probes_an_old_neighbour_and_finds_one_that_moved_in_silence),
          cmocka_unit_test(another_subnet_is_reached_through_its_familys_gateway),
          cmocka_unit_test(reports_another_host_with_our_address_once),
          cmocka_unit_test(echo_is_answered_at_a_limited_rate),
          cmocka_unit_test(icmp_lowers_the_mtu_on_every_core_for_ten_minutes),
          cmocka_unit_test(icmp_is_believed_only_about_bytes_in_flight_and_by_their_core),
          cmocka_unit_test(a_black_hole_is_believed_the_second_time_and_shared))
