#include "dataplane/channel/channel.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/log.h"
#include "dataplane/channel/publication.h"

#define MAGIC UINT64_C(0x4e4843544e554853) /* "SHUNTCHN" */

/* Raise the first number when a meaning changes. A change of size raises the version by itself. */
#define VERSION (UINT64_C(1) << 48 | sizeof(struct channel_layout) << 24 | sizeof(struct lane))

#define FILE_NAME "channel"

enum { MESSAGE_RING_BYTES = 256 * 1024 };

static bool has_bell(const struct channel_layout *shared, unsigned bell)
{
    return bell < shared->core_count || bell >= CORE_LIMIT;
}

static const char *bell_name(char name[static 16], unsigned bell)
{
    snprintf(name, 16, "bell-%u", bell);
    return name;
}

/* Anyone may create a folder on tmpfs, and one made by another user would let them forge writes. */
static int open_folder(const char *folder)
{
    int fd = open(folder, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    if (fd >= 0 &&
        (fstat(fd, &status) != 0 || status.st_uid != geteuid() || status.st_mode & 077)) {
        close(fd);
        errno = EPERM;
        return -1;
    }
    return fd;
}

static bool map(struct channel *channel, size_t size)
{
    void *memory =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, channel->fd, 0);
    channel->shared = memory == MAP_FAILED ? NULL : memory;
    return channel->shared != NULL;
}

static bool open_bells(struct channel *channel, int folder_fd)
{
    for (unsigned bell = 0; bell < BELL_COUNT; bell++) {
        char name[16];
        if (!has_bell(channel->shared, bell))
            continue;
        mkfifoat(folder_fd, bell_name(name, bell), 0600);
        channel->bell_fds[bell] = openat(folder_fd, name, O_RDWR | O_NONBLOCK | O_CLOEXEC);
        if (channel->bell_fds[bell] < 0)
            return false;
    }
    return true;
}

static void reset(struct channel *channel)
{
    channel->shared = NULL;
    channel->fd = -1;
    for (unsigned bell = 0; bell < BELL_COUNT; bell++)
        channel->bell_fds[bell] = -1;
}

static char *place_ring(struct ring *ring, char *bytes, size_t capacity)
{
    ring->capacity = capacity;
    ring->offset = (uint64_t)(bytes - (char *)ring);
    return bytes + capacity;
}

static size_t snapshot_ring_bytes(size_t log_bytes)
{
    return LESSER(log_bytes, (size_t)SNAPSHOT_RING_BYTES);
}

static void format(struct channel *channel, size_t size, const struct settings *settings,
                   size_t log_bytes)
{
    struct channel_layout *shared = channel->shared;
    shared->version = VERSION;
    shared->size = size;
    shared->core_count = settings->start.network.cores.count;
    char *bytes = (char *)&shared->lanes[shared->core_count];
    for (struct lane *lane = shared->lanes; lane < &shared->lanes[shared->core_count]; lane++) {
        bytes = place_ring(&lane->log, bytes, log_bytes);
        bytes = place_ring(&lane->to_core, bytes, MESSAGE_RING_BYTES);
        bytes = place_ring(&lane->to_control, bytes, MESSAGE_RING_BYTES);
        bytes = place_ring(&lane->snapshot, bytes, snapshot_ring_bytes(log_bytes));
        bytes = place_ring(&lane->samples, bytes, SAMPLE_RING_BYTES);
    }
    place_ring(&shared->snapshot.scribe_ring, bytes, snapshot_ring_bytes(log_bytes));
    channel_publish_settings(channel, settings);
    /* Last, so that a file whose maker was killed is seen to be unfinished. */
    __atomic_store_n(&shared->magic, MAGIC, __ATOMIC_RELEASE);
}

bool channel_create(struct channel *channel, const char *folder, const struct settings *settings,
                    size_t log_bytes)
{
    reset(channel);
    size_t size = sizeof(struct channel_layout) + snapshot_ring_bytes(log_bytes) +
                  settings->start.network.cores.count *
                      (sizeof(struct lane) + log_bytes + snapshot_ring_bytes(log_bytes) +
                       (size_t)2 * MESSAGE_RING_BYTES + SAMPLE_RING_BYTES);
    int folder_fd = mkdir(folder, 0700) == 0 || errno == EEXIST ? open_folder(folder) : -1;
    if (folder_fd >= 0)
        channel->fd = openat(folder_fd, FILE_NAME, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    /* Allocated now, since a full tmpfs would otherwise show itself as SIGBUS in a poll core. */
    bool made =
        channel->fd >= 0 && fallocate(channel->fd, 0, 0, (off_t)size) == 0 && map(channel, size);
    if (made) {
        format(channel, size, settings, log_bytes);
        uint64_t *id = &channel->shared->id;
        made = getrandom(id, sizeof *id, 0) == sizeof *id && open_bells(channel, folder_fd);
    }
    if (!made) {
        log_error("can't create the channel in %s (%zu MB): %m; set channel-dir to a tmpfs that "
                  "this user may write and that has the room",
                  folder, size / MIB + 1);
        channel_close(channel);
        channel_remove(folder);
    }
    if (folder_fd >= 0)
        close(folder_fd);
    return made;
}

static enum channel_opened open_within(struct channel *channel, const char *folder, int folder_fd)
{
    channel->fd = openat(folder_fd, FILE_NAME, O_RDWR | O_CLOEXEC);
    if (channel->fd < 0 && errno == ENOENT)
        return CHANNEL_ABSENT;
    uint64_t head[3] = {0}; /* The magic, version and size. */
    if (channel->fd >= 0 && pread(channel->fd, head, sizeof head, 0) >= 0) {
        if (head[0] == 0)
            return CHANNEL_ABSENT;
        if (head[0] != MAGIC || head[1] != VERSION) {
            log_error("the channel in %s was left by another version of Shunt and may hold writes "
                      "that the AOF lacks; start that version and shut it down cleanly",
                      folder);
            return CHANNEL_UNUSABLE;
        }
        if (map(channel, head[2]) && open_bells(channel, folder_fd))
            return CHANNEL_OPENED;
    }
    log_error("can't open the channel in %s: %m", folder);
    return CHANNEL_UNUSABLE;
}

enum channel_opened channel_open(struct channel *channel, const char *folder)
{
    reset(channel);
    int folder_fd = open_folder(folder);
    if (folder_fd < 0) {
        if (errno == ENOENT)
            return CHANNEL_ABSENT;
        log_error("can't open the channel in %s: %m; it must be a folder of mode 0700 that belongs "
                  "to the user who runs the server",
                  folder);
        return CHANNEL_UNUSABLE;
    }
    enum channel_opened opened = open_within(channel, folder, folder_fd);
    close(folder_fd);
    if (opened != CHANNEL_OPENED)
        channel_close(channel);
    return opened;
}

void channel_close(struct channel *channel)
{
    if (channel->shared)
        munmap(channel->shared, channel->shared->size);
    if (channel->fd >= 0)
        close(channel->fd);
    for (unsigned bell = 0; bell < BELL_COUNT; bell++) {
        if (channel->bell_fds[bell] >= 0)
            close(channel->bell_fds[bell]);
    }
    reset(channel);
}

void channel_remove(const char *folder)
{
    int folder_fd = open_folder(folder);
    if (folder_fd < 0)
        return;
    unlinkat(folder_fd, FILE_NAME, 0);
    for (unsigned bell = 0; bell < BELL_COUNT; bell++) {
        char name[16];
        unlinkat(folder_fd, bell_name(name, bell), 0);
    }
    close(folder_fd);
    rmdir(folder);
}

static struct flock lock_for(enum channel_side side)
{
    return (struct flock){.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = side, .l_len = 1};
}

bool channel_claim(struct channel *channel, enum channel_side side)
{
    struct flock lock = lock_for(side);
    return fcntl(channel->fd, F_SETLK, &lock) == 0;
}

pid_t channel_holder(const struct channel *channel, enum channel_side side)
{
    struct flock lock = lock_for(side);
    if (fcntl(channel->fd, F_GETLK, &lock) != 0 || lock.l_type == F_UNLCK)
        return 0;
    /* The kernel gives 0 for a process in another PID namespace. */
    return lock.l_pid > 0 ? lock.l_pid : -1;
}

static void copy_settings(void *to, const void *from)
{
    memcpy(to, from, sizeof(struct settings));
}

void channel_publish_settings(struct channel *channel, const struct settings *settings)
{
    struct channel_layout *shared = channel->shared;
    publication_write(&shared->settings_version, shared->settings, sizeof *settings, copy_settings,
                      settings);
}

uint64_t channel_read_settings(const struct channel *channel, struct settings *settings)
{
    const struct channel_layout *shared = channel->shared;
    return publication_read(&shared->settings_version, shared->settings, sizeof *settings,
                            copy_settings, settings);
}

uint64_t channel_changes(const struct channel *channel)
{
    uint64_t changes = 0;
    for (unsigned core = 0; core < channel->shared->core_count; core++)
        changes += counter_get(&channel->shared->lanes[core].changes);
    return changes;
}

int channel_arm_bell(struct channel *channel, unsigned bell)
{
    atomic_store_explicit(&channel->shared->bells[bell].sleeping, true, memory_order_relaxed);
    /* Pairs with the fence in channel_ring_bell(): one side or the other sees the other's store. */
    atomic_thread_fence(memory_order_seq_cst);
    return channel->bell_fds[bell];
}

void channel_disarm_bell(struct channel *channel, unsigned bell, bool rang)
{
    char rings[64];
    atomic_store_explicit(&channel->shared->bells[bell].sleeping, false, memory_order_relaxed);
    while (rang && read(channel->bell_fds[bell], rings, sizeof rings) == sizeof rings)
        continue;
}

void channel_ring_bell(struct channel *channel, unsigned bell)
{
    _Atomic bool *sleeping = &channel->shared->bells[bell].sleeping;
    atomic_thread_fence(memory_order_seq_cst);
    if (atomic_load_explicit(sleeping, memory_order_relaxed) && atomic_exchange(sleeping, false)) {
        /* It fails only if the FIFO is full, which wakes the sleeper just as well. */
        ssize_t written = write(channel->bell_fds[bell], "", 1);
        (void)written;
    }
}
