#include "control/aof/rewrite.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "control/aof/folder.h"
#include "dataplane/channel/record.h"

bool rewrite_can_start(const struct rewrite *rewrite)
{
    return rewrite->stage == REWRITE_IDLE &&
           aof_writer_rotation(rewrite->writer) != ROTATION_SWITCHED;
}

bool rewrite_is_running(const struct rewrite *rewrite)
{
    return rewrite->stage == REWRITE_QUEUED
               ? snapshotter_current(rewrite->snapshotter) == &rewrite->order
               : rewrite->stage != REWRITE_IDLE;
}

static void clean_up(struct rewrite *rewrite)
{
    aof_writer_withdraw(rewrite->writer);
    if (rewrite->order.path[0])
        folder_discard(rewrite->names, rewrite->order.path);
    rewrite->stage = REWRITE_IDLE;
}

static void finish(struct rewrite *rewrite, int error)
{
    clean_up(rewrite);
    rewrite->finished(rewrite->context, error);
}

static bool prepare_files(struct rewrite *rewrite)
{
    struct channel_layout *shared = rewrite->channel->shared;
    const struct aof_names *names = rewrite->names;
    char base_path[AOF_PATH_LIMIT];
    if ((shared->status.aof.state != AOF_ON &&
         !folder_prepare(names, rewrite->config->dbfilename)) ||
        !folder_choose_path(names, LISTING_BASE, base_path))
        return false;
    /* A rewrite that was killed may have left one, and the disk needs the room. */
    unlink(base_path);
    memcpy(rewrite->order.path, base_path, sizeof base_path);
    if (shared->status.aof.state == AOF_OFF)
        return true;

    char path[AOF_PATH_LIMIT];
    int fd = folder_create_increment(names, path);
    if (fd < 0)
        return false;
    memcpy(rewrite->increment_path, path, sizeof path);
    rewrite->order.cut_id = clock_monotonic_ns();
    aof_writer_rotate_at(rewrite->writer, rewrite->order.cut_id, fd, path);
    shared->log_readers |= LOG_AOF;
    return true;
}

static void begin(void *context)
{
    struct rewrite *rewrite = context;
    rewrite->stage = REWRITE_SAVING;
    counter_set(&rewrite->channel->shared->status.aof.rewrite_began_us, clock_monotonic_us());
    if (prepare_files(rewrite))
        return;
    int error = errno;
    log_error("can't begin a rewrite of the AOF in %s/%s: %m", rewrite->config->dir,
              rewrite->names->folder);
    snapshotter_cancel(rewrite->snapshotter, &rewrite->order);
    finish(rewrite, error);
}

static void on_saved(void *context, int error)
{
    struct rewrite *rewrite = context;
    rewrite->stage = REWRITE_SAVED;
    if (error)
        finish(rewrite, error);
    else
        rewrite_advance(rewrite);
}

void rewrite_start(struct rewrite *rewrite)
{
    struct aof_status *status = &rewrite->channel->shared->status.aof;
    counter_add(&status->rewrites, 1);
    counter_set(&status->rewrite_began_us, clock_monotonic_us());
    rewrite->stage = REWRITE_QUEUED;
    rewrite->increment_path[0] = '\0';
    rewrite->order = (struct snapshot_order){
        .purpose = SNAPSHOT_FOR_AOF, .begin = begin, .finished = on_saved, .context = rewrite};
    snapshotter_submit(rewrite->snapshotter, &rewrite->order);
}

static void *install(void *argument)
{
    struct rewrite *rewrite = argument;
    const char *increment_path = rewrite->increment_path[0] ? rewrite->increment_path : NULL;
    rewrite->install_errno = 0;
    if (!folder_install(rewrite->names, rewrite->order.path, increment_path,
                        rewrite->keeps_history)) {
        rewrite->install_errno = errno;
        log_error("can't write %s: %m", rewrite->names->manifest);
    }
    rewrite->is_installed = true;
    eventfd_write(rewrite->event_fd, 1);
    return NULL;
}

void rewrite_advance(struct rewrite *rewrite)
{
    if (rewrite->stage == REWRITE_INSTALLING && rewrite->is_installed) {
        pthread_join(rewrite->installer, NULL);
        finish(rewrite, rewrite->install_errno);
    } else if (rewrite->stage == REWRITE_SAVED &&
               (!rewrite->increment_path[0] ||
                aof_writer_rotation(rewrite->writer) == ROTATION_DONE)) {
        rewrite->stage = REWRITE_INSTALLING;
        rewrite->is_installed = false;
        rewrite->keeps_history = rewrite->config->aof_disable_auto_gc;
        int error = pthread_create(&rewrite->installer, NULL, install, rewrite);
        if (error) {
            log_error("can't start a thread for the AOF's rewrite: %s", strerrordesc_np(error));
            finish(rewrite, error);
        }
    }
}

void rewrite_abandon(struct rewrite *rewrite)
{
    if (rewrite->stage == REWRITE_IDLE)
        return;
    if (rewrite->stage == REWRITE_QUEUED || rewrite->stage == REWRITE_SAVING)
        snapshotter_cancel(rewrite->snapshotter, &rewrite->order);
    else if (rewrite->stage == REWRITE_INSTALLING)
        pthread_join(rewrite->installer, NULL);
    clean_up(rewrite);
}
