/* One command's use of the store: the latches that it holds, all shared or all exclusive, and its
 * one reading of the clock. Latches belong to the access, not to the core that runs it. */
#pragma once

#include "store/eviction/usage.h"
#include "store/garbage.h"
#include "store/packing.h"

struct access;
struct frozen;

/* What a change is called in keyspace notifications, and the class that selects it. */
enum event_class {
    EVENT_GENERIC = 1 << 0,
    EVENT_STRING = 1 << 1,
    EVENT_LIST = 1 << 2,
    EVENT_SET = 1 << 3,
    EVENT_HASH = 1 << 4,
    EVENT_ZSET = 1 << 5,
    EVENT_EXPIRED = 1 << 6,
    EVENT_EVICTED = 1 << 7,
    EVENT_STREAM = 1 << 8,
    EVENT_MISS = 1 << 9,
    EVENT_MODULE = 1 << 10,
    EVENT_NEW = 1 << 11,
    /* A change that is announced to no subscriber. */
    EVENT_SILENT = 1 << 12,
};

struct event {
    enum event_class class;
    const char *name;
    /* The value proper is as it was, so WATCH takes no notice: a consumer group changed, say. */
    bool incidental;
};

#define EVENT(class, name) ((struct event){EVENT_##class, name, false})
#define INCIDENTAL_EVENT(class, name) ((struct event){EVENT_##class, name, true})

/* How the store reaches the layers above it. */
struct access_hooks {
    /* Every change to a key ends here, under its latch. */
    void (*changed)(struct access *access, const struct key *key, struct event event);
    /* A key has come into being, and will be announced as changed too. */
    void (*created)(struct access *access, const struct key *key);
    /* A hash's field is about to be removed for its deadline. The key is announced afterwards. */
    void (*field_expired)(struct access *access, const struct key *key, struct slice name);
    /* A database has been flushed or swapped, under every latch. */
    void (*replaced)(struct access *access, unsigned database);
    /* A key's lease is gone, under its latch. See soft.h. */
    void (*lease_ended)(struct access *access, const struct key *key);
    /* The token's holder is waiting for a latch: do something else for a moment. */
    void (*wait)(struct access *access);
    /* If not NULL: long work that has no pacer of its own reports here, and may yield. */
    void (*pace)(struct access *access, size_t work);
    int64_t (*read_clock_ms)(struct access *access);
    /* Puts an entry into the running snapshot, without waiting. If it is big, that goes on after
     * the call, and what is returned says when it is over. See walk.h. */
    struct frozen *(*save)(struct access *access, const struct entry *entry, unsigned database);
    /* The snapshot has been given more, or is reading the value that is about to change. */
    void (*await_snapshot)(struct access *access, struct frozen *frozen);
};

struct access {
    struct store *store;
    struct heap *heap;
    struct garbage *garbage;
    const struct access_hooks *hooks;
    const struct packing *packing;
    struct evictor *evictor; /* The core's. */
    struct usage *usage;     /* That evictor's. */
    struct latch_seat *seat; /* The core's, or NULL if it is to use none. */
    int64_t now_ms;          /* Zero until it is asked for. */
    bool alone;              /* The store has one core. */
    bool exclusive;
    bool is_seated; /* That is how it holds its first latch. */
    bool has_token;
    bool leaves_idle;       /* Its lookups don't count as uses: CLIENT NO-TOUCH. */
    bool ignores_deadlines; /* Replaying a log, whose own deletions say when keys went. */
    bool leaves_expired;    /* On a read-only replica, or while writes are held. */
    uint16_t count;
    uint64_t wanted[PARTITION_COUNT / 64];
    uint16_t partitions[PARTITION_COUNT];
};

void access_init(struct access *access, struct garbage *garbage, const struct access_hooks *hooks);

static inline bool access_covers(const struct access *access, unsigned partition)
{
    return access->wanted[partition / 64] >> (partition % 64) & 1;
}

/* Whether it deletes what it finds to have expired, or only passes over it. */
static inline bool access_may_expire(const struct access *access)
{
    return access->exclusive && !access->leaves_expired;
}

/* Names a partition for access_latch(). */
static inline void access_want(struct access *access, unsigned partition)
{
    if (access_covers(access, partition))
        return;
    access->wanted[partition / 64] |= (uint64_t)1 << (partition % 64);
    access->partitions[access->count++] = (uint16_t)partition;
}

bool access_outwait_seats(struct access *access, struct latch *latch, enum latch_rank rank);

/* Follows each latch_try() that succeeds. False if the latch had to be given up after all. */
static inline bool access_settle(struct access *access, struct latch *latch, enum latch_rank rank)
{
    return !access->exclusive || likely(!latch_is_spread(latch)) ||
           access_outwait_seats(access, latch, rank);
}

/* One attempt at its first latch, which a reader may take by its seat. */
static ALWAYS_INLINE bool access_try_first(struct access *access, unsigned partition,
                                           enum latch_rank rank)
{
    struct latch *latch = &access->store->partitions[partition].latch;
    if (access->alone)
        return latch_try(latch, access->exclusive, rank, true);
    if (!access->exclusive && access->seat && latch_try_seat(latch, access->seat))
        return access->is_seated = true;
    return latch_try(latch, access->exclusive, rank, false) && access_settle(access, latch, rank);
}

bool access_latch_all(struct access *access, enum latch_rank rank);

/* Takes every wanted latch, or, if one stays busy through a short spin, none: then it is false, and
 * the wants are forgotten. */
static inline bool access_latch(struct access *access, bool exclusive, enum latch_rank rank)
{
    access->exclusive = exclusive;
    return (likely(access->count == 1) &&
            likely(access_try_first(access, access->partitions[0], rank))) ||
           access_latch_all(access, rank);
}

/* Begins an access to one partition, as a newcomer, if its latch is free this instant. */
static ALWAYS_INLINE bool access_try_one(struct access *access, unsigned partition, bool exclusive)
{
    access->exclusive = exclusive;
    if (unlikely(!access_try_first(access, partition, RANK_NEWCOMER)))
        return false;
    access->wanted[partition / 64] = (uint64_t)1 << (partition % 64);
    access->partitions[0] = (uint16_t)partition;
    access->count = 1;
    return true;
}

/* Begins an access for the token's holder, which latches partitions as it meets them. */
static inline void access_begin_with_token(struct access *access, bool exclusive)
{
    access->exclusive = exclusive;
    access->has_token = true;
}

/* One attempt at a latch, for the token's holder. If it fails, everyone else is turned away from
 * that latch until the holder gets it or withdraws. */
bool access_claim(struct access *access, unsigned partition);
void access_withdraw_claim(struct access *access, unsigned partition);

void access_wait_for(struct access *access, unsigned partition);

/* The partition, which must be latched already unless the access has the token. */
static inline struct partition *access_enter(struct access *access, unsigned partition)
{
    if (unlikely(!access_covers(access, partition)))
        access_wait_for(access, partition);
    return &access->store->partitions[partition];
}

/* Adds a latch if it can be had without waiting, which needs no token. */
bool access_try_enter(struct access *access, unsigned partition);

/* Begins an exclusive access to one partition, if that is free this instant. */
bool access_try_alone(struct access *access, unsigned partition);

/* Latches every partition. Needs the token. */
void access_enter_all(struct access *access);

static ALWAYS_INLINE void access_release(struct access *access, unsigned partition, bool is_seated)
{
    if (is_seated)
        latch_leave_seat(access->seat);
    else
        latch_release(&access->store->partitions[partition].latch, access->exclusive,
                      access->alone);
    access->wanted[partition / 64] = 0;
}

/* A glance shares one latch, if that is free this instant, and keeps no record of it. So its holder
 * may read that partition for itself, but may neither yield nor pass the access on. */
static ALWAYS_INLINE bool access_begin_glance(struct access *access, unsigned partition)
{
    access->exclusive = false;
    return access_try_first(access, partition, RANK_NEWCOMER);
}

static ALWAYS_INLINE void access_end_glance(struct access *access, unsigned partition)
{
    if (access->is_seated)
        latch_leave_seat(access->seat);
    else
        latch_release(&access->store->partitions[partition].latch, false, access->alone);
    access->is_seated = false;
}

/* Releases the latches, and readies the access for its next use. */
static inline void access_end(struct access *access)
{
    if (likely(access->count > 0))
        access_release(access, access->partitions[0], access->is_seated);
    for (unsigned i = 1; unlikely(i < access->count); i++)
        access_release(access, access->partitions[i], false);
    access->count = 0;
    access->is_seated = false;
    access->now_ms = 0;
    access->has_token = false;
}

/* Hands the latches to `to`, which holds none, and ends `from`. */
void access_move(struct access *to, struct access *from);

/* Unix time, read once and after latching, so that no key is seen to expire and then to live. */
static inline int64_t access_now_ms(struct access *access)
{
    if (access->now_ms == 0)
        access->now_ms = access->hooks->read_clock_ms(access);
    return access->now_ms;
}
