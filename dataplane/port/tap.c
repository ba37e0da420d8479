/* A TAP device that the port creates and gives a host address. It goes with the process. */
#include <arpa/inet.h>
#include <ifaddrs.h>
#include <linux/capability.h>
#include <rte_ethdev.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/host.h"
#include "base/log.h"
#include "dataplane/port/device.h"
#include "dataplane/port/interface.h"
#include "dataplane/port/queue.h"

enum {
    /* At start the driver lists two descriptors for each queue in an array of eight. */
    QUEUE_LIMIT = 4,
    /* At the kernel's default of 1,000, a few full windows overflow it silently. */
    QUEUE_LENGTH = 16384,
    PREDECESSOR_WAIT_US = 3 * 1000 * 1000,
};

/* DPDK would otherwise add its queues to the existing device, and take some of its traffic. */
static bool wait_until_absent(const char *name)
{
    for (uint64_t start_us = clock_monotonic_us(); if_nametoindex(name); clock_sleep_us(20000)) {
        if (clock_monotonic_us() - start_us > PREDECESSOR_WAIT_US)
            return log_failure("the interface %s already exists; stop the server that owns it, or "
                               "choose another name with \"nic tap:NAME\"",
                               name);
    }
    return true;
}

/* None, unless it is IPv4 or IPv6. */
static struct ip_address address_of(const struct sockaddr *socket_address)
{
    struct ip_address address = {0};
    if (socket_address && socket_address->sa_family == AF_INET)
        address = ip_from_v4(((const struct sockaddr_in *)socket_address)->sin_addr.s_addr);
    else if (socket_address && socket_address->sa_family == AF_INET6)
        memcpy(&address, &((const struct sockaddr_in6 *)socket_address)->sin6_addr, sizeof address);
    return address;
}

static bool subnets_are_free(const struct address_list *subnets)
{
    struct ifaddrs *all;
    if (getifaddrs(&all) != 0)
        return log_failure("can't list this host's addresses: %m");
    bool are_free = true;
    for (const struct ifaddrs *one = all; one; one = one->ifa_next) {
        struct ip_address taken = address_of(one->ifa_addr);
        if (ip_is_none(taken) || ip_is_link_local(taken))
            continue;
        char text[IP_TEXT_LIMIT];
        for (unsigned i = 0; i < subnets->count && are_free; i++) {
            if (ip_prefix_contains(subnets->items[i], taken))
                are_free = log_failure("%s already has %s, which is in the TAP's subnet; choose "
                                       "another subnet with \"address\"",
                                       one->ifa_name, ip_format(taken, text));
        }
    }
    freeifaddrs(all);
    return are_free;
}

static bool plan(const struct port_config *config, struct device_plan *plan)
{
    if (config->mtu > PLAIN_MTU)
        return log_failure("a TAP can't carry an mtu above %d; lower \"mtu\", or use af_packet, "
                           "memif or a PCI device",
                           PLAIN_MTU);
    if (!host_has_capability(CAP_NET_ADMIN))
        return log_failure("no permission to create the TAP device %s: that needs CAP_NET_ADMIN; "
                           "run as root, or inside \"unshare -Urn\"",
                           config->nic.name);
    if (access("/dev/net/tun", R_OK | W_OK) != 0)
        return log_failure("can't open /dev/net/tun: %m; a TAP needs that device, and permission "
                           "to read and write it");
    if (!wait_until_absent(config->nic.name) || !subnets_are_free(&config->addresses))
        return false;
    /* With a real-time signal to spare the driver raises one for each frame, halving the rate. */
    for (int number = SIGRTMIN; number <= SIGRTMAX; number++)
        signal(number, SIG_IGN);

    *plan = (struct device_plan){.device_count = 1,
                                 .queue_limit = QUEUE_LIMIT,
                                 .descriptors = 64,
                                 .frames = 1023,
                                 .copies_frames = true};
    snprintf(plan->devargs[0], DEVARGS_LIMIT, "net_tap0,iface=%s", config->nic.name);
    return true;
}

static bool address_host_side(const struct port_config *config)
{
    for (unsigned i = 0; i < config->addresses.count; i++) {
        struct ip_prefix ours = config->addresses.items[i];
        struct ip_prefix hosts = {ip_first_host(ours), ours.length};
        char text[IP_TEXT_LIMIT];
        ip_format(hosts.address, text);
        if (!interface_add_address(config->nic.name, hosts))
            return log_failure("can't give the host's side of %s the address %s: %m%s",
                               config->nic.name, text,
                               ip_is_v4(ours.address) ? "" : "; is IPv6 disabled on this host?");
    }
    return true;
}

static bool started(const struct port_config *config, struct port_queue *queues, unsigned count)
{
    const char *name = config->nic.name;
    for (unsigned i = 0; i < count && config->sleeps; i++)
        queues[i].wake_fd = rte_eth_dev_rx_intr_ctl_q_get_fd(0, (uint16_t)i);
    if (!interface_ioctl(name, SIOCSIFTXQLEN, &(struct ifreq){.ifr_qlen = QUEUE_LENGTH}) ||
        !interface_ioctl(name, SIOCSIFMTU, &(struct ifreq){.ifr_mtu = (int)config->mtu}))
        return log_failure("can't set up the host's side of %s: %m", name);
    if (config->vlan)
        log_notice("the host's side of %s is untagged; to reach VLAN %u, move its addresses to "
                   "\"ip link add link %s type vlan id %u\"",
                   name, config->vlan, name, config->vlan);
    return address_host_side(config);
}

/* The kernel drops an interface's IPv6 addresses when it is set down. */
static void link_returned(const struct port_config *config)
{
    if (!config->vlan)
        address_host_side(config);
}

const struct device_kind tap_kind = {.plan = plan,
                                     .started = started,
                                     .link_is_up = interface_is_running,
                                     .link_returned = link_returned,
                                     .invents_mac = true,
                                     .has_receive_interrupts = true};
