/* memif: frames through memory shared with one peer at a time, which connects to a Unix socket. The
 * driver never meets that peer: doorman.h says why. */
#include <errno.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/unix_socket.h"
#include "dataplane/port/doorman.h"
#include "dataplane/port/queue.h"

enum visit { VISIT_BEGUN, VISIT_ADMITTED, VISIT_REFUSED };

/* There is one port in a process. */
static struct {
    struct doorman doorman;
    /* Where the driver listens, or for a client the abstract name that it connects to. */
    char private_path[sizeof(struct sockaddr_un)];
    /* For peers, or in a client for the driver. */
    int listener;
    /* A client's connection, and what came of it. */
    int server;
    _Atomic enum visit visit;
} memif = {.server = -1};

static bool prepare_server(const char *path)
{
    memif.listener = unix_socket_listen(path, SOCK_SEQPACKET, 0600);
    if (memif.listener < 0)
        return false;
    /* The driver's socket is made and removed here once, which clears away a dead predecessor's and
     * says what is wrong with the path. */
    snprintf(memif.private_path, sizeof memif.private_path, "%s.in", path);
    int trial = unix_socket_listen(memif.private_path, SOCK_SEQPACKET, 0600);
    close(trial < 0 ? memif.listener : trial);
    unlink(trial < 0 ? path : memif.private_path);
    umask(077);
    return trial >= 0;
}

static bool prepare_client(const char *path)
{
    memif.server = unix_socket_connect(path, SOCK_SEQPACKET);
    if (memif.server < 0)
        return log_failure("can't reach the memif socket %s: %m; %s", path,
                           errno == EACCES ? "run as the server's user" : "is the server running?");
    /* Given no name, the kernel chooses an abstract one, which goes with the process. */
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    socklen_t size = sizeof address;
    memif.listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (bind(memif.listener, (struct sockaddr *)&address, sizeof address.sun_family) != 0 ||
        listen(memif.listener, 1) != 0 ||
        getsockname(memif.listener, (struct sockaddr *)&address, &size) != 0) {
        log_error("can't make a socket for the memif driver: %m");
        close(memif.listener);
        close(memif.server);
        return false;
    }
    snprintf(memif.private_path, sizeof memif.private_path, "%s", address.sun_path + 1);
    return true;
}

static bool plan(const struct port_config *config, struct device_plan *plan)
{
    bool is_client = config->is_client;
    if (!(is_client ? prepare_client : prepare_server)(config->nic.name))
        return false;
    /* An odd number of cache lines, so that frames' first lines don't share a few cache sets. */
    unsigned lines = (config->mtu + FRAME_HEADER_BYTES + CACHE_LINE - 1) / CACHE_LINE | 1;
    *plan = (struct device_plan){.device_count = 1,
                                 .queue_limit = CORE_LIMIT,
                                 .descriptors = 1024,
                                 .frames = 1023,
                                 .copies_frames = true};
    snprintf(plan->devargs[0], DEVARGS_LIMIT,
             "net_memif0,role=%s,socket=%s,socket-abstract=%s,bsize=%u,rsize=10",
             is_client ? "client" : "server", memif.private_path, is_client ? "yes" : "no",
             lines * CACHE_LINE);
    return true;
}

static void *receive_peers(void *unused)
{
    struct doorman *doorman = &memif.doorman;
    while (keeper_wait(&doorman->keeper, memif.listener, -1)) {
        int peer = accept4(memif.listener, NULL, NULL, SOCK_CLOEXEC);
        int driver = peer < 0 ? -1 : unix_socket_connect(memif.private_path, SOCK_SEQPACKET);
        if (driver < 0) {
            log_warning("can't pass a memif peer to the driver at %s: %m", memif.private_path);
            close(peer);
            keeper_wait(&doorman->keeper, -1, 1000);
            continue;
        }
        /* After the handshake, all that a peer can say is goodbye. */
        if (doorman_admit(doorman, peer, driver))
            keeper_wait(&doorman->keeper, peer, -1);
        doorman_dismiss(doorman, peer, driver);
    }
    return unused;
}

/* Anyone can connect to an abstract socket. The driver has by now, so this doesn't wait. */
static int accept_driver(void)
{
    for (int fd; (fd = accept4(memif.listener, NULL, NULL, SOCK_CLOEXEC)) >= 0; close(fd)) {
        struct ucred caller;
        socklen_t size = sizeof caller;
        if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &caller, &size) == 0 && caller.pid == getpid())
            return fd;
    }
    return -1;
}

static void *visit_server(void *unused)
{
    struct doorman *doorman = &memif.doorman;
    int driver = accept_driver();
    bool admitted = driver >= 0 && doorman_admit(doorman, memif.server, driver);
    memif.visit = admitted ? VISIT_ADMITTED : VISIT_REFUSED;
    if (admitted)
        keeper_wait(&doorman->keeper, memif.server, -1);
    if (driver >= 0) {
        doorman_dismiss(doorman, memif.server, driver);
        memif.server = -1;
    }
    return unused;
}

static bool started(const struct port_config *config, struct port_queue *queues, unsigned count)
{
    memif.doorman =
        (struct doorman){.queues = queues, .queue_count = count, .is_client = config->is_client};
    for (unsigned i = 0; i < count; i++)
        port_queue_start_closed(&queues[i]);
    if (!keeper_start(&memif.doorman.keeper, config->is_client ? visit_server : receive_peers,
                      NULL))
        return false;
    while (config->is_client && memif.visit == VISIT_BEGUN)
        clock_sleep_us(1000);
    return memif.visit != VISIT_REFUSED ||
           log_failure("%s didn't accept us; memif takes one peer at a time", config->nic.name);
}

static void closing(const struct port_config *config)
{
    keeper_stop(&memif.doorman.keeper);
    if (memif.server >= 0)
        close(memif.server);
    /* The driver removes its own socket. */
    if (!config->is_client)
        unlink(config->nic.name);
    close(memif.listener);
}

const struct device_kind memif_kind = {
    .plan = plan, .started = started, .closing = closing, .invents_mac = true};
