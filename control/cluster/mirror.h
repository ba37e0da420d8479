/* A copy of the cluster's keys in etcd: read whole, and then kept up by a watch. It may lag, but it
 * only moves forward, a whole transaction at a time. */
#pragma once

#include "control/cluster/etcd.h"
#include "control/cluster/record.h"

struct mirror;

/* `changed` is called after each change. Pointers into the mirror last until then. */
struct mirror *mirror_open(struct etcd *etcd, const char *cluster_name,
                           struct cluster_counters *counters, void (*changed)(void *context),
                           void *context);
void mirror_close(struct mirror *mirror);

/* Call it often: it starts again whatever has failed. */
void mirror_step(struct mirror *mirror);

/* Something shows that the watch has missed a change. */
void mirror_reload(struct mirror *mirror);

/* Zero until it has been read. */
int64_t mirror_revision(const struct mirror *mirror);

/* A revision that every node's mirror will reach. The one above may be another user's of etcd.
 * A whole read can't date deletions, so until the next change this may be from before one. */
int64_t mirror_last_change(const struct mirror *mirror);

/* In order of id. NULL past the last. */
const struct shard *mirror_shard_at(const struct mirror *mirror, size_t index);
const struct presence *mirror_presence_at(const struct mirror *mirror, size_t index);

#define SHARD_EACH(each, mirror)                                          \
    for (const struct shard *(each) = mirror_shard_at(mirror, 0); (each); \
         (each) = mirror_shard_after(mirror, each))
const struct shard *mirror_shard_after(const struct mirror *mirror, const struct shard *shard);

/* Each of these is NULL if there is none. */
const struct shard *mirror_shard(const struct mirror *mirror, const char *id);
const struct shard *mirror_shard_of(const struct mirror *mirror, const char *node_id);
const struct presence *mirror_presence(const struct mirror *mirror, const char *node_id);

enum outcome {
    OUTCOME_DONE,     /* And the mirror shows it. */
    OUTCOME_CONFLICT, /* Nothing was changed, since a record is newer than its `revision`. */
    OUTCOME_UNKNOWN, /* etcd didn't answer. It may be done yet, until one of the records changes. */
};

typedef void outcome_handler(void *context, enum outcome outcome);

/* Changes to records, all or none, if each still has the revision that it was copied at. */
struct proposal {
    const struct shard *shards[2]; /* The second may be NULL. One with no members is deleted. */
    bool needs_whole_map;          /* No other shard may be newer than the mirror, either. */
    outcome_handler *handler;      /* Called later, from the event loop. */
    void *context;
};

void mirror_propose(struct mirror *mirror, struct proposal proposal);

/* Reads a shard's record from etcd's leader. `shard` is NULL if that failed or there is none. */
typedef void shard_handler(void *context, const struct shard *shard);
void mirror_read_afresh(struct mirror *mirror, const char *id, shard_handler *handler,
                        void *context);

/* Writes a node's presence under its lease, if its `revision` is still the last. */
void mirror_put_presence(struct mirror *mirror, const struct presence *presence,
                         outcome_handler *handler, void *context);
