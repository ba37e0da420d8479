/* af_packet and af_xdp: ports that borrow a kernel interface through a socket. */
#include <linux/capability.h>
#include <linux/ethtool.h>
#include <linux/if_packet.h>
#include <linux/sockios.h>
#include <stdio.h>
#include <unistd.h>

#include "base/host.h"
#include "base/interfaces.h"
#include "base/log.h"
#include "dataplane/port/device.h"
#include "dataplane/port/interface.h"
#include "dataplane/port/queue.h"

enum {
    AF_PACKET_QUEUE_LIMIT = 16,
    RING_BYTES = 16 << 20,
    SMALLEST_RING_FRAMES = 32,
    /* The driver's sockets are among the first that the process opens. */
    DESCRIPTOR_SEARCH_LIMIT = 1024,
};

/* While it is open, the interface accepts what the kernel wouldn't ask it for. */
static int membership = -1;

static bool check_interface(const struct port_config *config)
{
    const char *name = config->nic.name;
    struct ifreq flags = {0}, mtu = {0};
    if (!interface_ioctl(name, SIOCGIFFLAGS, &flags) || !interface_ioctl(name, SIOCGIFMTU, &mtu))
        return log_failure("there is no interface named %s; see \"ip link\"", name);
    if (!(flags.ifr_flags & IFF_UP))
        return log_failure("%s is down; run \"ip link set %s up\"", name, name);
    return (unsigned)mtu.ifr_mtu >= config->mtu ||
           log_failure("%s has an MTU of %d; run \"ip link set %s mtu %u\", or lower \"mtu\"", name,
                       mtu.ifr_mtu, name, config->mtu);
}

static bool ask_ethtool(const char *name, void *command)
{
    return interface_ioctl(name, SIOCETHTOOL, &(struct ifreq){.ifr_data = command});
}

static void warn_of_merging(const char *name)
{
    struct ethtool_value gro = {.cmd = ETHTOOL_GGRO}, flags = {.cmd = ETHTOOL_GFLAGS};
    if ((ask_ethtool(name, &gro) && gro.data) ||
        (ask_ethtool(name, &flags) && flags.data & ETH_FLAG_LRO))
        log_warning("%s merges received frames into ones too large for af_packet, so large "
                    "requests will crawl; run \"ethtool -K %s gro off lro off\"",
                    name, name);
}

static bool plan_af_packet(const struct port_config *config, struct device_plan *plan)
{
    const char *name = config->nic.name;
    if (!check_interface(config))
        return false;
    if (!host_has_capability(CAP_NET_RAW))
        return log_failure("no permission to use af_packet on %s: that needs CAP_NET_RAW; run as "
                           "root",
                           name);
    /* The driver locks two rings for each queue. */
    size_t queues = LESSER(config->core_count, (unsigned)AF_PACKET_QUEUE_LIMIT);
    size_t frame_bytes = device_buffer_bytes(config), frames = RING_BYTES / frame_bytes;
    for (; !host_may_lock(2 * queues * frames * frame_bytes); frames /= 2) {
        if (frames == SMALLEST_RING_FRAMES)
            return log_failure("no permission to lock %zu KB of memory for af_packet on %s; raise "
                               "\"ulimit -l\", or grant CAP_IPC_LOCK",
                               2 * queues * frames * frame_bytes / KIB, name);
    }
    if (frames < RING_BYTES / frame_bytes)
        log_notice("\"ulimit -l\" keeps the rings on %s to %zu frames", name, frames);
    warn_of_merging(name);

    *plan = (struct device_plan){.device_count = 1,
                                 .queue_limit = (unsigned)queues,
                                 .descriptors = 64,
                                 .frames = 1023,
                                 .copies_frames = true};
    snprintf(plan->devargs[0], DEVARGS_LIMIT,
             "net_af_packet0,iface=%s,qpairs=%zu,framecnt=%zu,framesz=%zu,blocksz=%zu", name,
             queues, frames, frame_bytes, GREATER(frame_bytes, (size_t)getpagesize()));
    return true;
}

static unsigned receive_queues_of(const char *name)
{
    struct ethtool_channels channels = {.cmd = ETHTOOL_GCHANNELS};
    if (!ask_ethtool(name, &channels))
        return 1;
    return GREATER(channels.combined_count + channels.rx_count, 1U);
}

static bool plan_af_xdp(const struct port_config *config, struct device_plan *plan)
{
    const char *name = config->nic.name;
    if (config->mtu > PLAIN_MTU)
        return log_failure("af_xdp can't carry an mtu above %d; lower \"mtu\", or use af_packet or "
                           "a PCI device",
                           PLAIN_MTU);
    /* It takes every frame that arrives. */
    struct buffer why = {0};
    if (!interface_is_spare(name, &why)) {
        log_error("%s", why.data);
        buffer_free(&why);
        return false;
    }
    if (!check_interface(config))
        return false;
    if (!host_has_capability(CAP_NET_ADMIN) || !host_has_capability(CAP_NET_RAW) ||
        !host_has_capability(CAP_SYS_ADMIN))
        return log_failure("no permission to use af_xdp on %s: that needs CAP_NET_ADMIN, "
                           "CAP_NET_RAW and CAP_SYS_ADMIN; run as root",
                           name);
    /* Frames on a queue without a socket would go to the kernel, unseen. */
    unsigned queues = receive_queues_of(name);
    if (queues > config->core_count)
        return log_failure("%s has %u receive queues, and af_xdp needs a core for each; give more "
                           "cores, or run \"ethtool -L %s combined %u\"",
                           name, queues, name, config->core_count);
    /* XDP, unlike a packet socket, isn't told of a tag that the device took off. */
    struct ethtool_value flags = {.cmd = ETHTOOL_GFLAGS};
    if (config->vlan && ask_ethtool(name, &flags) && flags.data & ETH_FLAG_RXVLAN)
        return log_failure("%s strips VLAN tags before af_xdp sees them; run \"ethtool -K %s "
                           "rxvlan off\"",
                           name, name);

    *plan = (struct device_plan){
        .device_count = queues, .queue_limit = 1, .descriptors = 2048, .frames = 8191};
    for (unsigned i = 0; i < queues; i++)
        snprintf(plan->devargs[i], DEVARGS_LIMIT,
                 "net_af_xdp%u,iface=%s,start_queue=%u,queue_count=1,busy_budget=0", i, name, i);
    return true;
}

/* The drivers offer no interrupts and don't show their sockets, but they open one for each queue,
 * in order. If any other is found, which is whose isn't known, and idle cores nap instead. */
static void find_wake_fds(int family, struct port_queue *queues, unsigned count)
{
    int found[CORE_LIMIT + 1];
    unsigned found_count = 0;
    for (int fd = 0; fd < DESCRIPTOR_SEARCH_LIMIT && found_count <= count; fd++) {
        int domain;
        socklen_t size = sizeof domain;
        if (getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &domain, &size) == 0 && domain == family)
            found[found_count++] = fd;
    }
    for (unsigned i = 0; i < count && found_count == count; i++)
        queues[i].wake_fd = found[i];
}

/* Neighbour discovery needs multicast, and a VLAN needs the device's filter out of the way. */
static bool widen_filter(const struct port_config *config)
{
    if (!address_list_has(&config->addresses, FAMILY_V6) && !config->vlan)
        return true;
    struct packet_mreq request = {.mr_ifindex = (int)if_nametoindex(config->nic.name),
                                  .mr_type = config->vlan ? PACKET_MR_PROMISC : PACKET_MR_ALLMULTI};
    membership = socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0);
    return (membership >= 0 && setsockopt(membership, SOL_PACKET, PACKET_ADD_MEMBERSHIP, &request,
                                          sizeof request) == 0) ||
           log_failure("can't have %s accept %s: %m", config->nic.name,
                       config->vlan ? "tagged frames" : "multicast");
}

static bool af_packet_started(const struct port_config *config, struct port_queue *queues,
                              unsigned count)
{
    find_wake_fds(AF_PACKET, queues, count);
    /* With a full ring and a full send buffer, the driver would wait. So the ring fills first. */
    int bytes = 2 * RING_BYTES;
    for (unsigned i = 0; i < count; i++) {
        if (setsockopt(queues[i].wake_fd, SOL_SOCKET, SO_SNDBUFFORCE, &bytes, sizeof bytes) != 0)
            setsockopt(queues[i].wake_fd, SOL_SOCKET, SO_SNDBUF, &bytes, sizeof bytes);
    }
    return widen_filter(config);
}

static bool af_xdp_started(const struct port_config *config, struct port_queue *queues,
                           unsigned count)
{
    find_wake_fds(AF_XDP, queues, count);
    return widen_filter(config);
}

static void closing(const struct port_config *config)
{
    (void)config;
    if (membership >= 0)
        close(membership);
}

const struct device_kind af_packet_kind = {.plan = plan_af_packet,
                                           .started = af_packet_started,
                                           .closing = closing,
                                           .link_is_up = interface_is_running};
const struct device_kind af_xdp_kind = {.plan = plan_af_xdp,
                                        .started = af_xdp_started,
                                        .closing = closing,
                                        .link_is_up = interface_is_running};
