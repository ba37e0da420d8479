#include "tools/feed/stand.h"

#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sched.h>
#include <sys/mman.h>
#include <valgrind/valgrind.h>

#include "base/clock.h"
#include "control/config/config.h"
#include "dataplane/channel/record.h"
#include "dataplane/snapshot/snapshot.h"
#include "store/memory/pages.h"
#include "tools/feed/deck.h"

enum {
    COUNTED_REQUESTS_PER_US = 4,
    SYNC_INTERVAL_US = 1000 * 1000,
};

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,performance-no-int-to-ptr)
void *__real_mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset);
void *__wrap_mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset);

/* Valgrind finds room for a mapping only within the first 128 GB, and the store asks for more. */
void *__wrap_mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
    static uintptr_t last_region;
    if (RUNNING_ON_VALGRIND && size > REGION_BYTES) {
        address = (void *)(last_region += 4 * REGION_BYTES);
        flags |= MAP_FIXED;
    }
    return __real_mmap(address, size, protection, flags, fd, offset);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,performance-no-int-to-ptr)

static uint64_t real_us(void *context)
{
    (void)context;
    return clock_monotonic_us();
}

static uint64_t counted_us(void *context)
{
    return 1000000 + STAND_TOTAL(context, total_commands_processed) / COUNTED_REQUESTS_PER_US;
}

static int64_t unix_ms(void *context)
{
    const struct stand *stand = context;
    return 1700000000000 + (int64_t)(stand->server.platform.monotonic_us(context) / 1000);
}

static void give_way(void *context)
{
    (void)context;
    sched_yield();
}

/* It is unlinked at once, and lasts as long as it is open. */
static void open_channel(struct stand *stand, const struct settings *settings, bool logs)
{
    char folder[] = "/dev/shm/shunt-feed-XXXXXX";
    if (!mkdtemp(folder))
        err(1, "can't make a folder in /dev/shm");
    if (!channel_create(&stand->channel, folder, settings, CHANNEL_LOG_BYTES))
        exit(EXIT_FAILURE);
    channel_remove(folder);
    merge_open(&stand->merge, &stand->channel);
    if (logs) {
        merge_switch_file(&stand->merge, open("/dev/null", O_RDWR | O_CLOEXEC), "/dev/null");
        stand->channel.shared->log_readers = LOG_AOF;
    }
    stand->channel.shared->status.phase = PHASE_SERVING;
}

void stand_open(struct stand *stand, const struct options *options)
{
    static struct config config;
    unsigned core_count = (unsigned)options->cores;
    config_init(&config);
    struct network_settings *network = &config.settings.start.network;
    network->nic.kind = NIC_MEMIF;
    if (!config_finish(&config))
        exit(EXIT_FAILURE);
    network->cores.count = (uint16_t)core_count;
    config.settings.appendfsync = FSYNC_EVERYSEC;
    config.settings.maxclients = core_count * options->connections;
    config.settings.hot_and_big_keys = options->tracks_keys;
    open_channel(stand, &config.settings, options->logs);

    if (RUNNING_ON_VALGRIND)
        hash_secret = 1;
    stand->server = (struct server){
        .store = store_new(core_count),
        .channel = &stand->channel,
        .platform = {RUNNING_ON_VALGRIND ? counted_us : real_us, unix_ms, give_way, stand},
        .core_count = core_count};
    if (!stand->server.store)
        err(1, "can't reserve address space for the store");
    snapshot_open(&stand->server);
    stand->group = (struct core_group){.server = &stand->server,
                                       .net = {.mac = {{2, 0, 0, 0, 0, 2}},
                                               .addresses = network->addresses,
                                               .listen_port = (uint16_t)network->port,
                                               .secret = "no secret at all"},
                                       .rss = {RSS_SOFTWARE_TABLE_SIZE, core_count},
                                       .queue_count = core_count};
}

void stand_merge(struct stand *stand, size_t least_bytes)
{
    struct channel_layout *shared = stand->channel.shared;
    const struct checkpoint *at = &stand->merge.checkpoint;
    size_t waiting_bytes = 0;
    for (unsigned core = 0; core < shared->core_count; core++)
        waiting_bytes += ring_head(&shared->lanes[core].log) - at->tails[core];
    /* However little there is, since writers park once a sync is overdue. */
    uint64_t now_us = stand->server.platform.monotonic_us(stand);
    if (waiting_bytes < least_bytes && now_us < shared->status.synced_as_of_us + SYNC_INTERVAL_US)
        return;
    if (merge_step(&stand->merge) < 0)
        err(1, "can't merge the log");
    shared->status.synced_as_of_us = now_us;
}

void stand_check(struct stand *stand)
{
    while (merge_has_input(&stand->merge))
        stand_merge(stand, 0);
    uint64_t writes = STAND_TOTAL(stand, total_writes_applied);
    uint64_t size = stand->merge.checkpoint.size;
    if (stand->merge.fd >= 0 &&
        size != strlen("*2\r\n$6\r\nSELECT\r\n$1\r\n0\r\n") + writes * DECK_SET_BYTES)
        errx(1, "%" PRIu64 " writes left %" PRIu64 " bytes in the log", writes, size);
}

uint64_t stand_total(const struct stand *stand, size_t offset)
{
    uint64_t total = 0;
    for (unsigned core = 0; core < stand->server.core_count; core++)
        total += counter_get(
            (const void *)((const char *)&stand->channel.shared->lanes[core].counters + offset));
    return total;
}
